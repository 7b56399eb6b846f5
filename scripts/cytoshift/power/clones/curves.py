"""From planted changes' p-values to the study's cut-off, to power, and to the size that is needed."""

import math

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize import brentq, isotonic_regression

from cytoshift.multiple_testing import TARGET_POWER, adjust
from cytoshift.power.clones.setting import Family

_TINY = 1e-100
_NULL_EVENTS = 200
_MOST_GROWTH = 1e4


def cut_off(family: Family, real: np.ndarray, method: str, fdr: float) -> float:
    """The p-value below which one more real change is significant. `real` has those of typical real changes.

    A cut-off depends on how many pairs pass it. Where that is not known, it starts from all the real pairs and falls
    until the two agree, as the adjustment itself steps down from the largest p-value.
    """

    def passed_by(others: int) -> float:
        passing = min(others + 1, family.tests)
        return fdr * _TINY / adjust(np.r_[np.zeros(passing - 1), _TINY], method, family.tests - passing)[-1]

    if family.real is None:
        return passed_by(family.found or 0)
    found = round(family.real)
    while (fewer := round(family.real * (real < passed_by(found)).mean())) < found:
        found = fewer
    return passed_by(found)


def expected_calls(family: Family, planned: pd.DataFrame, cut: float) -> pd.DataFrame:
    """Too few unchanged pairs pass a strict cut-off to be counted, so their rate is scaled from a looser one."""
    unchanged, real = planned["pvalue"][planned["lfc"] == 0], planned["pvalue"][planned["lfc"] != 0]
    looser = max(cut, min(_NULL_EVENTS / len(unchanged), 1))
    false = (family.tests - (family.real or family.found or 0)) * (unchanged < looser).mean() * cut / looser
    calls = max(family.found or 0, false) if family.real is None else family.real * (real < cut).mean() + false
    return pd.DataFrame([{"calls": round(calls), "false_calls": round(false), "observed_fdr": false / max(calls, 1)}])


def power_by(tests: pd.DataFrame, keys: list[str], cut: float) -> pd.DataFrame:
    """The share of real changes that are found, with Wilson's 95% interval."""
    real = tests[tests["lfc"] != 0]
    table = real.assign(found=real["pvalue"] < cut).groupby(keys)["found"].agg(power="mean", tests="size").reset_index()
    power, slack = table["power"], 1.96**2 / table["tests"]
    half = np.sqrt(slack * power * (1 - power) + slack**2 / 4)
    return table.assign(
        lower=((power + slack / 2 - half) / (1 + slack)).clip(0),
        upper=((power + slack / 2 + half) / (1 + slack)).clip(upper=1),
    )


def rising(curve: pd.DataFrame, column: str = "power") -> np.ndarray:
    """One change's power by size, without the dips that chance makes."""
    return isotonic_regression(curve[column].to_numpy(), weights=curve["tests"].to_numpy(float)).x


def size_needed(sizes: np.ndarray, power: np.ndarray) -> float:
    """Where a rising curve reaches the target, read between the sizes. NaN if it does not."""
    if power[-1] < TARGET_POWER:
        return math.nan
    first = int(np.argmax(power >= TARGET_POWER))
    between = slice(max(first - 1, 0), first + 1)
    return math.ceil(np.exp(np.interp(TARGET_POWER, power[between], np.log(sizes[between]))) - 1e-9)


def growth_needed(tests: pd.DataFrame, cut: float) -> tuple[float, float, float]:
    """By what factor the whole experiment must grow for these tests to reach the target, with its 95% range.

    A test's z is its expected z plus noise of variance one, and only the first grows, with the root of the cells.
    """
    direction = np.sign(tests["estimate"].fillna(0) * tests["lfc"])
    z = (-special.ndtri(np.maximum(tests["pvalue"], _TINY) / 2) * direction).to_numpy()
    expected = z.mean() + (z - z.mean()) * math.sqrt(max(1 - 1 / max(z.var(), _TINY), 0))
    error = 1.96 * z.std() / math.sqrt(len(z))

    def growth(offset: float) -> float:
        def shortfall(factor: float) -> float:
            return special.ndtr(math.sqrt(factor) * (expected + offset) + special.ndtri(cut / 2)).mean() - TARGET_POWER

        if shortfall(_MOST_GROWTH) < 0:
            return math.nan
        return 1 if shortfall(1) >= 0 else brentq(shortfall, 1, _MOST_GROWTH)

    return growth(0), growth(error), growth(-error)
