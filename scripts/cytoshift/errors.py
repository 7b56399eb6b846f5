"""The one class of error that users can fix, and a way to list many at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class UserError(ValueError):
    """A mistake in the input or the config. Each problem names the place, the cause and the fix."""

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {text}" for text in self.problems)])


class Problems:
    """Collects mistakes, so that the user sees all of them in one go."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, problem: str) -> None:
        self.found.append(problem)

    @contextmanager
    def collect(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.found.extend(prefix + problem for problem in error.problems)

    def raise_any(self) -> None:
        if self.found:
            raise UserError(*self.found)


def examples(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message."""
    first = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in first[:most]]
    return ", ".join([*shown, "..."] if len(first) > most else shown)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
