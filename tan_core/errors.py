"""Errors whose message is meant for the user."""


class TanError(ValueError):
    """Bad input or settings. The message names the cause."""

    exit_status = 2


class CheckFailed(TanError):
    """An audit, a release gate or a drift threshold failed."""

    exit_status = 3


class Unavailable(TanError):
    """A disk, server or network failed, so trying again may help."""
