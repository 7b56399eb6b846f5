"""Whether the chains converged."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.fit.geweke import geweke_z
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.results.composition import Diagnosis

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.23 announces its next version on import
    import arviz

RHAT_LIMIT = 1.01
ESS_LIMIT = 400
_GEWEKE_FALSE_ALARMS = 0.002


def as_arviz(tree: Any) -> Any:
    """ArviZ 1 works on an xarray tree as it is; ArviZ 0.23 has a class of its own."""
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree


def diagnose(posterior: Posterior, attempt: int) -> Diagnosis:
    return diagnose_draws(*posterior.monitored(), int(posterior.draws("divergent__").sum()), attempt)


def diagnose_draws(names: list[str], values: np.ndarray, divergences: int, attempt: int) -> Diagnosis:
    """`values` is chains x draws x parameters."""
    data = arviz.convert_to_dataset({"value": values})
    with np.errstate(all="ignore"):
        by_chain = np.stack([geweke_z(chain) for chain in values])
        table = pd.DataFrame(
            {
                "parameter": names,
                "rhat": arviz.rhat(data, method="rank")["value"].to_numpy(),
                "ess_bulk": arviz.ess(data, method="bulk")["value"].to_numpy(),
                "ess_tail": arviz.ess(data, method="tail", prob=(0.05, 0.95))["value"].to_numpy(),
                "geweke_z": np.take_along_axis(by_chain, np.abs(by_chain).argmax(0)[None], 0)[0],
            }
        )
    # Sound chains give many z values, each with a standard error from a short stretch of draws.
    limit = float(-special.stdtrit(max(values.shape[1] / 70, 3), _GEWEKE_FALSE_ALARMS / 2 / by_chain.size))
    failing = {
        f"R-hat is above {RHAT_LIMIT}": ~(table["rhat"] <= RHAT_LIMIT),
        f"the effective sample size is below {ESS_LIMIT}": ~(table[["ess_bulk", "ess_tail"]].min(axis=1) >= ESS_LIMIT),
        f"Geweke's z is beyond {limit:.1f}": ~(table["geweke_z"].abs() <= limit),
    }
    failures = [f"{text} for {bad.sum()} of {len(table)} parameters" for text, bad in failing.items() if bad.any()]
    failures += [f"{divergences} transitions diverged"] * bool(divergences)
    return Diagnosis(table, divergences, limit, failures, attempt)
