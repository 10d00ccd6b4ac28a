"""How a failure is told to Prefect, which stores in clear whatever it hears."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect.logging import get_run_logger
from prefect.states import Failed

from tan_core.errors import TanError

from ..runtime.secrets import one_line, without_password


def result_or_failure(work: Callable[[], Any]) -> Any:
    """For the body of a task or flow, whose caller still gets the exception.

    Were it raised here, Prefect would log a traceback, which buries a message that names the
    cause, and would store any password in the text.
    """
    try:
        return work()
    except TanError as error:
        return Failed(message=one_line(error), data=error)
    except OSError as error:
        return Failed(message=one_line(error), data=_masked(error))
    except Exception as error:
        get_run_logger().error("%s", without_password(traceback.format_exc()))
        return Failed(message=one_line(f"{type(error).__name__}: {error}"), data=_masked(error))


@contextmanager
def without_empty_tracebacks() -> Iterator[None]:
    """After a task's last try Prefect logs a traceback, or `NoneType: None` if there is none."""

    def drop_if_empty(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1] is None:
            record.exc_info = None
        return True

    logger = logging.getLogger("prefect.task_runs")
    logger.addFilter(drop_if_empty)
    try:
        yield
    finally:
        logger.removeFilter(drop_if_empty)


def _masked(error: Exception) -> Exception:
    """The error itself, unless its text holds a password."""
    text = without_password(str(error))
    if text == str(error):
        return error
    return OSError(text) if isinstance(error, OSError) else RuntimeError(text)
