"""Whether the chains converged, judged on what is reported."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.fit.geweke import geweke_z
from cytoshift.composition.fit.mixing import mixing
from cytoshift.composition.fit.posterior import Monitored, Posterior
from cytoshift.results.composition import Diagnosis


class Limits(NamedTuple):
    rhat: float
    ess: int


# Every effect, p-value and proportion is made of the coefficients. The SDs are only described, to two digits.
COEFFICIENT_LIMITS = Limits(1.01, 400)
SD_LIMITS = Limits(1.05, 100)
# Beyond this the chains are in different places, and more of the same draws would not bring them together.
_STUCK_RHAT = 1.1
_GEWEKE_FALSE_ALARMS = 0.002


def diagnose(posterior: Posterior, attempt: int) -> Diagnosis:
    return diagnose_draws(posterior.monitored(), int(posterior.draws("divergent__").sum()), attempt)


def diagnose_draws(monitored: Monitored, divergences: int, attempt: int) -> Diagnosis:
    with np.errstate(all="ignore"):
        by_chain = np.stack([geweke_z(chain) for chain in monitored.values])
        table = pd.DataFrame({"parameter": monitored.names, **mixing(monitored.values)._asdict()})
    table["geweke_z"] = np.take_along_axis(by_chain, np.abs(by_chain).argmax(0)[None], 0)[0]
    # Sound chains give many z values, each with a standard error from a short stretch of draws.
    degrees = max(monitored.values.shape[1] / 70, 3)
    geweke_limit = float(-special.stdtrit(degrees, _GEWEKE_FALSE_ALARMS / 2 / by_chain.size))

    rhat_limit, ess_limit = np.where(monitored.is_sd[:, None], SD_LIMITS, COEFFICIENT_LIMITS).T
    rhat, ess, drift = table["rhat"], table[["ess_bulk", "ess_tail"]].min(axis=1), table["geweke_z"].abs()
    checks = [
        ("R-hat is {:.3f}, above {:g}", rhat, rhat_limit, rhat / rhat_limit),
        ("the effective sample size is {:.0f}, below {:g}", ess, ess_limit, ess_limit / ess),
        ("Geweke's z is {:.1f}, beyond {:.1f}", drift, np.full(len(table), geweke_limit), drift / geweke_limit),
    ]
    failures = []
    for wording, value, limit, excess in checks:
        excess = excess.fillna(np.inf)
        if failed := (excess > 1).sum():
            worst = excess.idxmax()
            others = f" (and for {failed - 1} more)" if failed > 1 else ""
            failures.append(f"{wording.format(value[worst], limit[worst])}, for {monitored.names[worst]}{others}")
    if divergences:
        failures.append(f"{divergences} transitions diverged")
    merely_short = not divergences and bool((rhat <= _STUCK_RHAT).all())
    return Diagnosis(table, divergences, geweke_limit, failures, attempt, merely_short)
