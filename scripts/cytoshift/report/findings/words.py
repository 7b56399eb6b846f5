"""The shape of an answer, and numbers and lists in words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

LISTED = 6
OPENING_ROWS = 15  # of an answer's findings. More would bury what follows them
_STATUSES = {
    "fewer cells than min_n": "too few cells",
    "mean count below min_mu": "the gene has too few counts",
    "both means below min_x": "too few counts on both sides",
}


class Finding(NamedTuple):
    """A row of the table that the report opens with. It reads as a sentence from left to right."""

    subject: str  # "Tuft cells", or "Gzmb"
    comparison: str  # "in Day10 than in Control", or "in clone_20 than in other cells"
    lfc: float  # log2, like the ends of its 95% interval
    lower: float
    upper: float
    p_adjusted: float
    significant: bool = True  # or else it is plainly marked as a candidate
    note: str = ""  # "2.1% of cells in Control, 9.3% in Day10"


class Answer(NamedTuple):
    heading: str
    alarms: list[str]  # reasons not to trust the findings as they stand
    findings: list[str]  # the conclusion. Single results belong in `rows`
    checks: list[str]
    limits: list[str]
    study: Sequence[str] = ()  # the groups, samples, cells and threshold
    rows: Sequence[Finding] = ()  # the most important first


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listing(names: list[str]) -> str:
    if len(names) <= LISTED + 1:  # "and 1 more" would take the room of that name
        return ", ".join(names)
    return f"{', '.join(names[:LISTED])} and {len(names) - LISTED:,} more"


def folds(lfc: float) -> str:
    fold = 2 ** min(abs(lfc), 60)
    if fold > 1000:
        return "over 1,000-fold"
    if fold >= 9.95:
        return f"{fold:.0f}-fold"
    return f"{fold:.1f}-fold" if fold >= 1.15 else f"{fold:.2f}-fold"


def change_in_words(lfc: float) -> str:
    """Such as "3.1-fold higher"."""
    if math.isnan(lfc):
        return ""
    return f"{folds(lfc)} {'lower' if lfc < 0 else 'higher'}"


def interval_in_words(lower: float, upper: float) -> str:
    """Such as "1.8 to 5.2-fold higher", or "1.3-fold lower to 2.0-fold higher"."""
    if math.isnan(lower) or math.isnan(upper):
        return ""
    if lower < 0 <= upper:
        return f"{change_in_words(lower)} to {change_in_words(upper)}"
    least, most = sorted((lower, upper), key=abs)
    if abs(most) > math.log2(1000):
        return f"{change_in_words(least)}, or more"
    return f"{folds(least).removesuffix('-fold')} to {change_in_words(most)}"


def p_in_words(pvalue: float) -> str:
    if math.isnan(pvalue):
        return ""
    return f"{pvalue:.2g}" if pvalue >= 0.001 or pvalue == 0 else f"{pvalue:.1e}"


def status_in_words(status: str) -> str:
    """Why a row was not tested, without the keys of the config."""
    return _STATUSES.get(status, status)


def percent(share: float) -> str:
    if share == 0:
        return "0%"
    if share < 1e-4:
        return "under 0.01%"
    return f"{100 * share:.2g}%" if share < 0.0995 else f"{100 * share:.0f}%"


def threshold_in_words(fdr: float, adjust: str = "BH") -> str:
    """A sentence for `Answer.study`, on what "significant" promises."""
    if adjust == "none":
        return f"Significant means a p-value below {fdr:g}, with no allowance for the number of tests."
    if adjust in ("BH", "BY"):
        promise = f"the aim is that, on average, at most {100 * fdr:g}% of the significant results are false"
    else:
        promise = f"the chance that any significant result is false is at most {100 * fdr:g}%"
    return f"Significant means an adjusted p-value below {fdr:g}: {promise}."
