"""The verdicts on tests where nothing should be found."""

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.results.fates import CHECK_COLUMNS

_FEWEST_TESTS = 50
# A check fails when, at either threshold, p-values are this many times too frequent, beyond chance.
_INFLATED = {0.05: 1.5, 0.001: 3.0}


def verdict_table(checks: dict[str, np.ndarray]) -> pd.DataFrame:
    """From each check's p-values, among which NaN is no test."""
    rows = []
    for name, pvalues in checks.items():
        tested = pvalues[~np.isnan(pvalues)]
        shares = {f"share_below_{level}": (tested < level).sum() / max(len(tested), 1) for level in _INFLATED}
        rows.append({"check": name, "verdict": _verdict(tested), "tests": len(tested), **shares})
    return pd.DataFrame(rows, columns=list(CHECK_COLUMNS))


def _verdict(pvalues: np.ndarray) -> str:
    if len(pvalues) < _FEWEST_TESTS:
        return "too few tests"
    chances = [
        special.bdtrc((pvalues < level).sum() - 1, len(pvalues), level * factor) for level, factor in _INFLATED.items()
    ]
    return "inflated" if min(chances) < 0.005 else "passed"
