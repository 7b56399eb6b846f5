"""A yardstick for power: a simpler calibrated test, in plain NumPy.

Uncapped score residuals are compared with draws, with replacement, from ten depth strata, by a saddlepoint.
The larger of that p-value and the negative-binomial likelihood ratio's is reported.
"""

import numpy as np
from scipy import optimize, special, stats


def _rate(y, depth, theta):
    if not y.any():
        return 0.0
    guess = y.sum() / depth.sum()
    return optimize.brentq(
        lambda r: ((y - r * depth) / (theta + r * depth)).sum(), guess / 1e3, guess * 1e3, xtol=1e-14
    )


def _log_likelihood(y, depth, theta):
    mean = _rate(y, depth, theta) * depth
    return (special.xlogy(y, mean) - (y + theta) * np.log(theta + mean)).sum()


def guarded_pvalue(y, depth, theta, cells):
    inside = np.zeros(len(y), bool)
    inside[cells] = True
    split = sum(_log_likelihood(y[side], depth[side], theta) for side in (inside, ~inside))
    likelihood_ratio = stats.chi2.sf(2 * (split - _log_likelihood(y, depth, theta)), 1)

    mean = _rate(y, depth, theta) * depth
    residual = (y - mean) / (1 + mean / theta)
    stratum = np.searchsorted(np.quantile(depth, np.arange(1, 10) / 10), depth)
    pools = [(count, residual[stratum == s]) for s, count in enumerate(np.bincount(stratum[inside])) if count]
    observed = residual[inside].sum()

    def cumulants(tilt):
        total = np.zeros(3)
        for count, pool in pools:
            top = (tilt * pool).max()
            weight = np.exp(tilt * pool - top)
            centre = weight @ pool / weight.sum()
            total += count * np.array(
                [top + np.log(weight.mean()), centre, weight @ (pool - centre) ** 2 / weight.sum()]
            )
        return total

    if not cumulants(-500)[1] < observed < cumulants(500)[1]:
        return likelihood_ratio
    tilt = optimize.brentq(lambda t: cumulants(t)[1] - observed, -500, 500, xtol=1e-5)
    generating, _, variance = cumulants(tilt)
    w = np.sqrt(max(2 * (tilt * observed - generating), 1e-12))
    z = w + np.log(max(abs(tilt) * np.sqrt(variance), 1e-12) / w) / w if w > 0.1 else 0
    return max(min(2 * special.ndtr(-z), 1), likelihood_ratio)
