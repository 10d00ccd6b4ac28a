"""Free text as tokens: lower-case Unicode words, and for Chinese and Japanese, which put no
spaces between words, single characters and pairs of them."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from tan_core.text import Tokens

from ..config.learning import ColumnSettings

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED_RUN = f"[{_UNSPACED}]+"
_WORD = rf"[\w--[{_UNSPACED}]]+"
_ASCII_WORD = "[a-z0-9_]+"  # what _WORD matches in lower-case ASCII, but faster
ENGLISH = """a about all am an and any are as at be been but by can did do does for from had has
have he her him his how i if in into is it its me my of on or our she so some than that the their
them then there these they this those to us was we were what when which who will with would you
your"""

# Every frame here has a `row` and a `token`. At first the token is the row's whole text.
_TOKEN = pl.col("token")


@dataclass(frozen=True)
class Tokeniser:
    """Splits texts into tokens, alike in training, scoring and the audit."""

    stop_words: tuple[str, ...]
    min_length: int  # of a word; characters and their pairs always count
    presence: bool  # whether a token counts only once in a row

    @classmethod
    def of(cls, settings: ColumnSettings) -> Tokeniser:
        """The tokeniser that the settings describe."""
        stop_words: set[str] = set()
        for entry in settings.stop_words:
            words = ENGLISH if entry == "english" else entry.lower()
            stop_words.update(words.split())
        presence = settings.tokens == "presence"
        return cls(tuple(sorted(stop_words)), settings.min_token_length, presence)

    def __call__(self, array: pa.Array) -> pl.DataFrame:
        """A `row` and a `token` for each occurrence. A null text has none."""
        texts = pl.Series("token", array).cast(pl.String).to_frame().with_row_index("row")
        is_ascii = _TOKEN.str.len_bytes() == _TOKEN.str.len_chars()
        plain = texts.filter(is_ascii).with_columns(_TOKEN.str.to_lowercase())
        normalised = _TOKEN.str.normalize("NFKC").str.to_lowercase()
        other = texts.filter(~is_ascii).with_columns(normalised)

        words = pl.concat([_matches(plain, _ASCII_WORD), _matches(other, _WORD)])
        if self.min_length > 1:
            words = words.filter(_TOKEN.str.len_chars() >= self.min_length)
        found = pl.concat([words, _characters_and_pairs(other)])
        if self.stop_words:
            found = found.filter(~_TOKEN.is_in(list(self.stop_words)))
        if self.presence:
            found = found.unique(maintain_order=True)
        return found

    def encode(self, array: pa.Array, vocabulary: pl.Enum) -> Tokens:
        """The occurrences of the vocabulary's tokens, by their positions in it."""
        positions = _TOKEN.cast(vocabulary, strict=False).to_physical()
        known = self(array).with_columns(positions).drop_nulls()
        return Tokens(known["row"].to_numpy(), known["token"].to_numpy())


def _matches(texts: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """A row for each match of the pattern."""
    return texts.with_columns(_TOKEN.str.extract_all(pattern)).explode("token").drop_nulls()


def _characters_and_pairs(texts: pl.DataFrame) -> pl.DataFrame:
    """Each character of the scripts without spaces, and each pair of neighbouring ones."""
    runs = _matches(texts, _UNSPACED_RUN).with_row_index("run")
    characters = runs.with_columns(_TOKEN.str.split("")).explode("token")
    continues_run = pl.col("run") == pl.col("run").shift()
    pair = pl.when(continues_run).then(_TOKEN.shift() + _TOKEN)
    pairs = characters.select("row", pair.alias("token"))
    return pl.concat([characters.drop("run"), pairs]).drop_nulls()
