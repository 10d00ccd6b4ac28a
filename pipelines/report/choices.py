"""In words: which rows a model read, and how it turns probabilities into predictions."""

from __future__ import annotations

from ..config.source import SourceSettings
from ..registry.trained import Trained


def describe_filter(settings: SourceSettings) -> str | None:
    """The condition and window that chose the rows; None if all were read."""
    words = []
    if settings.query:
        words.append(f"the query {settings.query}")
    if settings.where:
        words.append(f"where {settings.where}")
    dates = settings.date_column or "partitions"
    end = settings.as_of or "the day of the run"
    if settings.since:
        words.append(f"{dates} from {settings.since}")
    if settings.until:
        words.append(f"{dates} up to {settings.until}")
    if settings.last_days:
        words.append(f"{dates} in the {settings.last_days} days up to {end}")
    if settings.days_left_out:
        words.append(f"without the {settings.days_left_out} days up to {end}")
    return "; ".join(words) or None


def describe_decision(trained: Trained) -> str:
    """The threshold or costs by which a class is predicted."""
    settings = trained.settings
    if settings.cost:
        costs = [f"{actual} as {said} costs {cost:g}" for actual, said, cost in settings.cost]
        return f"the class of least expected cost: predicting {'; '.join(costs)}; other errors 1"
    if trained.positive is None:
        return "the likeliest class"
    positive = trained.model.schema.classes[trained.positive]
    return f"{positive} when its probability is above a threshold of {settings.threshold or 0.5:g}"


def describe_prior(trained: Trained) -> str:
    """The class shares that the probabilities assume."""
    if trained.lineage.imported_from:
        return "the network's own"
    if not trained.settings.prior:
        return "the class shares of the training rows"
    shares = [f"{name} {share:g}" for name, share in trained.settings.prior.items()]
    return f"set to {', '.join(shares)}, in place of the training rows' shares"
