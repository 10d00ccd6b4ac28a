"""A model that is one true network, as a joint distribution over the class and the attributes.

It has one member, which is one network or, in a multinet, one for each class. A text is a further
child of the class. A prior override weighs each class, and leaves all else given the class alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .elimination import WORKING_CELLS
from .inference import ComponentScorer, code_type
from .model import Component, Model
from .schema import Floats, Ints
from .text import Tokens


class Joint:
    """Answers questions about rows whose codes are shaped (attributes, rows).

    With `keeps_zeros`, what a table calls impossible has a log of minus infinity. Otherwise it is
    merely very unlikely, as in scoring, so that every row gets an answer.
    """

    def __init__(self, model: Model, keeps_zeros: bool) -> None:
        self.model = model
        self.sizes = np.array(model.schema.sizes, code_type(model.schema.sizes))
        self.parts = []
        for component in model.members[0]:
            own = _with_true_logs(component) if keeps_zeros else component
            scorer = ComponentScorer(own, model.schema.sizes, as_odds=False, plans_each_row=True)
            self.parts.append(scorer)

    def unobserved_row(self) -> Ints:
        """The codes of one row of which nothing is known."""
        return self.sizes[:, None].copy()

    def logs(self, codes: Ints, tokens: Sequence[Tokens] = ()) -> Floats:
        """ln P(class, what is observed), shaped (classes, rows). Without tokens, no text is."""
        logs = self._network_logs(codes) + self._class_log_weights[:, None]
        for text, found in zip(self.model.texts, tokens, strict=False):
            logs += text.log_scores(found, codes.shape[1])
        return logs

    def distribution(self, attribute: int, codes: Ints, classes: Floats) -> Floats:
        """P(attribute | what is observed), shaped (levels, rows).

        The attribute must be unobserved. `classes` is P(class | what is observed), shaped
        (classes, rows).
        """
        unobserved = codes == self.sizes[:, None]
        chances = np.zeros((self.sizes[attribute], codes.shape[1]))
        for part in self.parts:
            given_class = part.eliminator.distribution(attribute, codes, unobserved)
            own = part.own_classes(classes.T).T
            chances += np.einsum("lkn,kn->ln", given_class, own)
        return chances

    def likeliest(self, attribute: int, codes: Ints, classes: Floats, levels: Ints) -> Ints:
        """For each row, the position in `levels` of the likeliest. See `distribution`."""
        step = max(WORKING_CELLS // (int(self.sizes[attribute]) * len(classes)), 1)
        best = np.empty(codes.shape[1], np.intp)
        for start in range(0, len(best), step):
            block = slice(start, start + step)
            chances = self.distribution(attribute, codes[:, block], classes[:, block])
            best[block] = chances[levels].argmax(axis=0)
        return best

    def _network_logs(self, codes: Ints) -> Floats:
        unobserved = codes == self.sizes[:, None]
        if not len(codes):  # a model of text alone still looks up its prior
            codes = np.zeros((1, codes.shape[1]), np.uint8)
        summed = unobserved if unobserved.any() else None
        return np.vstack([part(codes, summed) for part in self.parts])

    @cached_property
    def _class_log_weights(self) -> Floats:
        """The prior override's shift, scaled so that all probabilities still add up to one."""
        shift = self.model.prior_shift
        if self.model.prior is None:
            return shift
        shares = np.exp(self._network_logs(self.unobserved_row())[:, 0])
        return np.asarray(shift - np.log(shares @ np.exp(shift)))


def _with_true_logs(component: Component) -> Component:
    factors = []
    for factor in component.factors:
        logs = np.where(factor.table.probabilities > 0, factor.log_values, -np.inf)
        factors.append(replace(factor, log_values=logs))
    return replace(component, factors=tuple(factors))
