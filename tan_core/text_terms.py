"""The terms of text columns on sampled rows, each without its own counts, for fitting weights."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .copies import independence
from .counts import Counts
from .model import Member
from .sample import Sample, draw, patterns_per_class
from .schema import Floats, Ints, Schema
from .softmax_fit import Penalty, Terms
from .text import TextFactor
from .weighted_text import BANDS, LONG_TEXT, SLICES, TERMS, WeightedText, slices

# A sampled text is the bytes of an array of these, one for each of up to LONG_TEXT occurrences.
# `times` is how often the whole text has the token, which is what must be left out of its counts.
OCCURRENCE = np.dtype([("hash", "<u4"), ("times", "<u4")])
BLOCK_CELLS = 2**22  # occurrences times classes worked on at a time, at most

# The ridge penalty, chosen by cross-validation on training rows.
RIDGE = 1.0
CENTRE = 0.3


def token_hashes(tokens: Sequence[str]) -> Ints:
    """Names for tokens that do not depend on a vocabulary, so that samples can be merged."""
    return np.fromiter(map(zlib.crc32, map(str.encode, tokens)), np.uint32, len(tokens))


def unweighted(texts: Sequence[TextFactor], counts: Counts) -> tuple[WeightedText, ...]:
    """The texts as they are before their weights are fitted."""
    if not texts:
        return ()
    sample = draw(counts.source.sample(), counts[()], patterns_per_class(counts.schema))
    unit = independence(sample, counts.schema).unit
    return tuple(WeightedText.of(text, counts[()], unit) for text in texts)


def with_weights(texts: Sequence[TextFactor], members: Sequence[Member]) -> tuple[TextFactor, ...]:
    """The texts with the mean of the members' weights, as a model averages its members' logs."""
    found = [member[0].text_weights for member in members if member[0].text_weights is not None]
    if not found:
        return tuple(texts)
    weighted: list[TextFactor] = []
    for text, weights in zip(texts, np.mean(found, axis=0), strict=True):
        if not isinstance(text, WeightedText) or len(weights) != TERMS:
            raise ValueError(f"the weights of {text.name!r} are not whole")
        weighted.append(replace(text, weights=weights))
    return tuple(weighted)


def text_penalty(texts: int, firmness: float, lean: float) -> Penalty:
    """The ridge on the terms of so many columns. `lean` moves its centre toward full weight."""
    is_ratio = np.tile(np.arange(TERMS) < TERMS - 1, texts)
    centre = np.where(is_ratio, CENTRE + lean * (1 - CENTRE), 0.0)
    return Penalty(np.full(len(is_ratio), RIDGE * firmness), centre, non_negative=is_ratio)


def held_out_terms(texts: Sequence[WeightedText], sample: Sample, schema: Schema) -> Terms:
    """Every column's terms as log odds, shaped (texts * TERMS, classes - 1, rows)."""
    classes = schema.target.size
    terms = np.empty((len(texts), TERMS, classes - 1, len(sample)), np.float32)
    if texts:
        assert sample.texts is not None
        # Tokens are counted on all rows, so a bootstrap replicate's copies are not theirs.
        counted = sample if sample.originals is None else replace(sample, copies=sample.originals)
        own = independence(counted, schema).own
        step = max(BLOCK_CELLS // (LONG_TEXT * classes), 1)
        for text, sampled, values in zip(texts, sample.texts, terms, strict=True):
            vocabulary = _Vocabulary(text)
            for start in range(0, len(sample), step):
                rows = slice(start, start + step)
                found = vocabulary.held_out_counts(sampled[rows], sample.labels[rows], own[rows])
                values[..., rows] = _terms(text, *found, len(own[rows]))
    return terms.reshape(len(texts) * TERMS, classes - 1, len(sample))


class _Vocabulary:
    """A text's token counts, looked up by hash."""

    def __init__(self, text: WeightedText) -> None:
        hashes = token_hashes(text.vocabulary)
        order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[order]
        self._counts = np.ascontiguousarray(text.counts[order].T)

    def held_out_counts(
        self, sampled: Sequence[bytes] | np.ndarray, labels: Ints, own: Floats
    ) -> tuple[Ints, Floats]:
        """Each known occurrence's row, and its token's counts in the other rows, by class."""
        occurrences = np.frombuffer(b"".join(sampled), OCCURRENCE)
        lengths = np.fromiter(map(len, sampled), np.intp) // OCCURRENCE.itemsize
        rows = np.repeat(np.arange(len(lengths)), lengths)
        places = np.searchsorted(self._hashes, occurrences["hash"])
        is_known = self._hashes.take(places, mode="clip") == occurrences["hash"]
        rows = rows[is_known]
        counts = self._counts.take(places[is_known], axis=1)
        counts[labels[rows], np.arange(len(rows))] -= own[rows] * occurrences["times"][is_known]
        return rows, np.maximum(counts, 0)


def _terms(text: WeightedText, owners: Ints, counts: Floats, rows: int) -> Floats:
    """Shaped (TERMS, classes - 1, rows), from what `held_out_counts` gives."""
    is_elsewhere = text.frequencies(counts) > 0  # to a new row, the others would be unknown tokens
    owners = owners[is_elsewhere]
    counts = counts.compress(is_elsewhere, axis=1)
    cells = text.bands(counts) * rows + owners
    terms = np.empty((TERMS, len(counts) - 1, rows))
    by_slice = terms[:-1].reshape(SLICES, BANDS, -1, rows)
    for of_slice, part in zip(by_slice, slices(text.ratios(counts)), strict=True):
        for label, log_odds in enumerate(part[1:] - part[0]):
            of_slice[:, label] = np.bincount(cells, log_odds, BANDS * rows).reshape(BANDS, rows)
    lengths = np.bincount(owners, minlength=rows)
    terms[-1] = np.outer(text.length_ratios[1:] - text.length_ratios[0], lengths)
    return np.asarray(terms / text.divisors(lengths))
