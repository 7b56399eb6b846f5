"""The shape of an answer, and numbers and lists in words."""

from typing import NamedTuple

LISTED = 6


class Answer(NamedTuple):
    heading: str
    alarms: list[str]  # reasons not to trust the findings as they stand
    findings: list[str]
    checks: list[str]
    limits: list[str]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(names: list[str]) -> str:
    return ", ".join(names[:LISTED]) + f" and {len(names) - LISTED:,} more" * (len(names) > LISTED)


def folds(lfc: float) -> str:
    fold = 2 ** min(abs(lfc), 60)
    decimals = 0 if fold >= 10 else 1 if fold >= 1.15 else 3
    return "over 1,000-fold" if fold > 1000 else f"{fold:.{decimals}f}-fold"


def percent(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.0f}%"
