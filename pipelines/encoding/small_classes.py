"""Classes with too few rows to learn from, which a setting pools or drops."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.errors import TanError
from tan_core.schema import Variable

from ..config.learning import LearnSettings
from .profile import Profile


def small_classes(profile: Profile, settings: LearnSettings, known: Variable | None) -> list[str]:
    """Those below `min_class_rows`. The classes of a `known` target stay as they are."""
    if settings.min_class_rows == 1:
        return []
    small = []
    for label in profile.classes:
        if known and label in known.codes:
            if label in known.pooled:
                small.append(label)
        elif profile.class_rows[label] < settings.min_class_rows:
            small.append(label)
    left = len(profile.classes) - len(small) + (settings.small_classes == "pool")
    if small and left < 2 and not known:
        raise TanError(f"min_class_rows {settings.min_class_rows} leaves fewer than two classes")
    return small


def spellings_of(labels: Sequence[str], classes: Sequence[str], met: Sequence[str]) -> list[str]:
    """Those of the spellings `met` that stand for `labels`, which are some of all `classes`."""
    target = Variable("", "text", tuple(classes))
    wanted = {target.codes[label] for label in labels}
    return [spelling for spelling in met if target.text_code(spelling) in wanted]
