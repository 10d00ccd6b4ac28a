"""Learning a network of discrete and Gaussian attributes together."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module

from ..counts import Counts
from ..dependence import Dependence
from ..errors import TanError
from ..estimate import estimate
from ..learn import Learned, refresh
from ..model import Model
from ..options import Options
from ..selection import select_attributes
from .estimate import Estimates
from .learn import learn_gaussians
from .moments import Moments
from .network import GaussianNetwork


@dataclass(frozen=True)
class Mixed:
    """The two parts of a model, and the moments that the Gaussian one rests on."""

    discrete: Learned
    network: GaussianNetwork | None  # None if no Gaussian attribute was selected
    moments: Moments


def learn_mixed(
    counts: Counts, moments: Moments, options: Options, earlier: Model | None = None
) -> Mixed:
    """Attributes of both sorts are selected by their counts. The kind's own learner then gets
    the discrete ones. In an update of an `earlier` model, only the known tables are at hand: its
    selection stays, and so does its discrete structure if some pairs were not stored."""
    left_out: dict[int, str] = {}
    if earlier and (options.select or options.max_redundancy):
        selected = list(earlier.used)
    else:
        selected, left_out = select_attributes(counts, options)
    estimates = Estimates(moments, options)
    varies = dict(zip(moments.plan.attributes, estimates.varies, strict=True))
    discrete = []
    gaussian = []
    for attribute in selected:
        if attribute not in varies:
            discrete.append(attribute)
        elif varies[attribute]:
            gaussian.append(attribute)
        else:
            left_out[attribute] = "its numbers have no spread"
    dependence = Dependence(counts, discrete)
    if options.root == counts.schema.target.name:
        raise TanError(f"the root must be an attribute, and {options.root!r} is the target")
    network = learn_gaussians(estimates, gaussian, dependence, options) if gaussian else None
    if options.root is not None and counts.schema.node(options.root) in varies:
        options = options.changed(root=None)
    if earlier and moments.plan.has_pairs and not set(dependence.pairs) <= counts.known.keys():
        dependence.pairs = [pair for pair in dependence.pairs if pair in counts.known]
        member = refresh(earlier.members[0], earlier.schema, counts, options, has_sample=False)
        return Mixed(Learned(member, dependence, left_out), network, moments)
    kind = options.kind if discrete else "nb"
    learner = import_module(f"..learners.{kind}", __package__).learn
    member = estimate(learner(dependence, options), counts, options)
    return Mixed(Learned(member, dependence, left_out), network, moments)
