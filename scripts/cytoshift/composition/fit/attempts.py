"""When to sample again, and for how long. The workflow and the Python function both follow this."""

from collections.abc import Callable

SMALL, LARGE = 2000, 20_000  # studies, in samples times cell types


def accepted_attempt(max_attempts: int, failures_of: Callable[[int], list[str]]) -> int:
    """The first attempt that fails no check, or else the last one allowed. Attempts are asked about in order."""
    for attempt in range(1, max_attempts + 1):
        if not failures_of(attempt):
            return attempt
    return max_attempts


def draws_after(attempt: int, draws: int | str, size: int) -> int:
    """How long each chain is after an attempt, for a study of `size` samples times cell types."""
    first = _default_draws(size) if isinstance(draws, str) else draws
    return first * 2 ** (attempt - 1)


def _default_draws(size: int) -> int:
    """The smallest studies mix the least well, and cost next to nothing.

    Larger ones have more R-hats to pass, but in the largest the posterior is so nearly normal that fewer draws do.
    """
    if size <= 400:
        return 1000
    return 800 if SMALL < size <= LARGE else 600
