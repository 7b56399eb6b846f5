"""How well the calls match the truth, where the pairs table has `expected_lfc`."""

import numpy as np
import pandas as pd

from cytoshift.io.clones.pairs import EXPECTED


def evaluate(results: pd.DataFrame) -> tuple[dict[str, float | None], pd.DataFrame]:
    """The confusion matrix with its rates, over the tested pairs; and the error of lfc for each true effect."""
    tested = results.dropna(subset=["pvalue", EXPECTED])
    real, called = tested[EXPECTED] != 0, tested["significant"]
    hits, false_calls, misses = (
        int((real & called).sum()),
        int((~real & called).sum()),
        int((real & ~called).sum()),
    )

    def rate(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    rates = {
        "true_positives": hits,
        "false_positives": false_calls,
        "false_negatives": misses,
        "true_negatives": int((~real & ~called).sum()),
        "accuracy": rate(int((real == called).sum()), len(tested)),
        "precision": rate(hits, hits + false_calls),
        "recall": rate(hits, hits + misses),
        "f1": rate(2 * hits, 2 * hits + false_calls + misses),
        "observed_fdr": rate(false_calls, hits + false_calls),
    }
    error = (tested["lfc"] - tested[EXPECTED]).replace([np.inf, -np.inf], np.nan)
    covered = tested[EXPECTED].between(tested["lfc_lower"], tested["lfc_upper"])
    # Effects that vary from pair to pair are grouped to the nearest half.
    truth = tested[EXPECTED] if tested[EXPECTED].nunique() <= 25 else (tested[EXPECTED] * 2).round() / 2
    errors = (
        pd.DataFrame({"called": called, "error": error, "square": error**2, "covered": covered, "lfc": tested["lfc"]})
        .groupby(truth)
        .agg(
            pairs=("called", "size"),
            share_called=("called", "mean"),
            bias=("error", "mean"),
            mse=("square", "mean"),
            coverage=("covered", "mean"),
            lfc_q05=("lfc", lambda lfc: lfc.quantile(0.05)),
            lfc_median=("lfc", "median"),
            lfc_q95=("lfc", lambda lfc: lfc.quantile(0.95)),
        )
    )
    errors.insert(4, "rmse", np.sqrt(errors["mse"]))
    return rates, errors.reset_index()
