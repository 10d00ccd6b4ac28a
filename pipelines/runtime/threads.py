"""Running work on several threads or workers, in order and with bounded memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

# Calls a function on each tuple of arguments, here or on workers, and gives the results in order.
FanOut = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], Iterable[Any]]

# Each thread holds a batch, so this also bounds memory on a large machine.
MAX_THREADS = 16


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with only a few items under way at once. OMP_NUM_THREADS limits the threads."""
    rest = iter(items)
    first_two = list(islice(rest, 2))
    threads = min(pa.cpu_count(), MAX_THREADS)
    if len(first_two) < 2 or threads == 1:
        yield from map(work, chain(first_two, rest))
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first_two, rest):
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:  # one waits in line, so that no thread goes idle
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
