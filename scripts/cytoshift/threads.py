"""Work on several cores. The Python functions ask for it; a step of the workflow has the one core that it was given."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import TypeVar

from threadpoolctl import threadpool_limits

from cytoshift.errors import UserError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A new thread starts from the default, so work that is already shared out is not shared out again.
_cores = ContextVar("cores", default=1)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cores_to_use(cores: int | None) -> int:
    if cores is not None and not (isinstance(cores, Integral) and cores >= 1):
        raise UserError(f"cores: expected a whole number of 1 or more, but it is {cores!r}. Leave it out to use all.")
    return cores or available_cores()


@contextmanager
def using_cores(cores: int | None) -> Iterator[None]:
    """Lets `in_parallel` use this many cores, or all of them.

    BLAS gets one, as its idle threads would spin on the others, and its rounding depends on their number.
    """
    token = _cores.set(cores_to_use(cores))
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        _cores.reset(token)


def in_parallel(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `map`, in order. It takes only a few items ahead, so they can be large."""
    cores = _cores.get()
    if cores == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores) as pool:
        waiting: deque[Future[_Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            while waiting and (len(waiting) > 2 * cores or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
