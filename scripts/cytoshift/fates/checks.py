"""The verdicts on tests where nothing should be found."""

import numpy as np
import pandas as pd

from cytoshift.clones.results.verdict import LOOSE, STRICT, judge, shares_below
from cytoshift.results.fates import CHECK_COLUMNS

# A check fails when p-values below a threshold are this many times too frequent, beyond chance.
_TOLERANCE = {LOOSE: 1.5, STRICT: 3.0}


def verdict_table(checks: dict[str, np.ndarray]) -> pd.DataFrame:
    """From each check's p-values, among which NaN is no test."""
    rows = []
    for name, pvalues in checks.items():
        tested = pvalues[~np.isnan(pvalues)]
        verdict = judge(tested, tolerance=_TOLERANCE, unit="tests").verdict
        rows.append({"check": name, "verdict": verdict, "tests": len(tested), **shares_below(tested)})
    return pd.DataFrame(rows, columns=list(CHECK_COLUMNS))
