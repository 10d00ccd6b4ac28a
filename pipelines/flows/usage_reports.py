"""Imports Prefect so that it reports nothing to its makers. It must come before any other import
of Prefect in this package.

In a terminal, Prefect reports five milestones, once each: its first import, flow, run, deployment
and schedule. Its one switch is the variable DO_NOT_TRACK, with which it notes a milestone in
PREFECT_HOME and sends nothing. tan has the same notes made, and leaves the environment as it was.
"""

import os
from contextlib import suppress
from importlib import import_module

SWITCH = "DO_NOT_TRACK"


def import_prefect_quietly() -> None:
    """A user's own value of the switch wins, whichever way it points."""
    if SWITCH in os.environ:
        return
    os.environ[SWITCH] = "1"  # the import is itself a milestone, and offers no other way
    try:
        import_module("prefect")
    finally:
        del os.environ[SWITCH]
    # These names are private to Prefect, so a test checks that the locked release stays silent.
    with suppress(ImportError):
        from prefect._internal.analytics import milestones

        for milestone in milestones.ALL_MILESTONES:
            if not milestones.has_reached_milestone(milestone):
                milestones.mark_milestone(milestone)


import_prefect_quietly()
