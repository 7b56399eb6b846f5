"""Compares the samples with new ones drawn from the fitted model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.composition.fit.posterior import Posterior

_REPLICATES = 200
_OUTLYING_SD = 3.5
_MISFIT_RATIO = 1.5


def hyperbolic_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draws of unit variance from the model's distribution of sample effects."""
    grid = np.linspace(-25, 25, 2001)
    density = np.exp(-np.hypot(1, grid))
    density /= density.sum()
    return np.interp(rng.random(shape), np.cumsum(density) - density / 2, grid) / np.sqrt(density @ grid**2)


def check_predictions(posterior: Posterior, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of each type's variability, with its predictive check, and one of outlying samples."""
    counts = posterior.study.counts
    observed, cells = counts.to_numpy(), counts.sum(axis=1).to_numpy()
    expected, residual, square = (np.zeros(observed.shape) for _ in range(3))
    spreads = []
    for log_share, sd in _thinned_fits(posterior):
        typical = softmax(log_share, axis=1)
        replicate = rng.multinomial(cells, softmax(log_share + sd * hyperbolic_noise(rng, observed.shape), axis=1))
        seen, drawn = (_residuals(own, typical * cells[:, None]) for own in (observed, replicate))
        spreads.append([np.sqrt((own**2).mean(0)) for own in (seen, drawn)])
        expected, residual, square = expected + typical, residual + seen, square + drawn**2
    expected, residual, square = expected / len(spreads), residual / len(spreads), square / len(spreads)
    seen, drawn = np.array(spreads).transpose(1, 0, 2)

    variability = pd.DataFrame({"cell_type": counts.columns} | _standard_deviations(posterior))
    variability["observed_spread"], variability["predicted_spread"] = seen.mean(0), drawn.mean(0)
    variability["predicted_lower"], variability["predicted_upper"] = np.quantile(drawn, [0.025, 0.975], axis=0)
    variability["predictive_pvalue"] = ((drawn >= seen).sum(0) + 1) / (len(drawn) + 1)
    variability["exceeds_model"] = (variability["predictive_pvalue"] < 0.01) & (
        seen.mean(0) > _MISFIT_RATIO * drawn.mean(0)
    )

    z = residual / np.sqrt(np.maximum(square, 1 / (expected * cells[:, None] + 1)))
    sample, cell_type = np.nonzero(np.abs(z) > _OUTLYING_SD)
    outliers = pd.DataFrame(
        {
            "sample": counts.index[sample],
            "cell_type": counts.columns[cell_type],
            "count": observed[sample, cell_type],
            "proportion": (observed / cells[:, None])[sample, cell_type],
            "expected_proportion": expected[sample, cell_type],
            "z": z[sample, cell_type],
        }
    )
    return variability, outliers.sort_values("z", key=np.abs, ascending=False, ignore_index=True)


def _residuals(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Log ratios about each sample's median, so that one wild type does not make the others look wild."""
    ratio = np.log((counts + 0.5) / (expected + 0.5))
    return ratio - np.median(ratio, axis=1, keepdims=True) if counts.shape[1] > 4 else ratio


def _thinned_fits(posterior: Posterior) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For some draws: each sample's expected log shares, and the SD of its own effect."""
    design, types = posterior.study.design, posterior.study.counts.shape[1]
    draws = posterior.shape[1]
    positions = np.concatenate([chain["thinned_at"] + at * draws for at, chain in enumerate(posterior.chains)])
    step = max(len(positions) // _REPLICATES, 1)
    ends = np.cumsum([effect.levels * types for effect in design.random_effects], dtype=int)
    for at, values in zip(positions[::step], posterior.draws("random_effect")[::step], strict=True):
        log_share = design.matrix @ posterior.beta[at]
        for effect, own in zip(design.random_effects, np.split(values, ends)[:-1], strict=True):
            log_share += effect.loading[:, None] * own.reshape(types, -1).T[effect.level]
        yield log_share, posterior.sample_sd(at)


def _standard_deviations(posterior: Posterior) -> dict[str, np.ndarray]:
    design = posterior.study.design
    log_sds = {"sd": posterior.log_sigma} if design.overdispersed else {}
    log_sds |= {f"sd_{effect.name}": posterior.log_tau[:, at] for at, effect in enumerate(design.random_effects)}
    columns: dict[str, np.ndarray] = {}
    for name, log_sd in log_sds.items():
        quantiles = np.exp(np.quantile(log_sd, [0.5, 0.025, 0.975], axis=0))
        columns |= dict(zip((name, f"{name}_lower", f"{name}_upper"), quantiles, strict=True))
    return columns
