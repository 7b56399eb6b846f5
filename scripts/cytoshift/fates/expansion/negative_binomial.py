"""Fits each clone's counts by a negative-binomial regression, at each of several dispersions.

    log mean = the sample's offset + the block's intercept + design @ coefficients,   variance = mean + phi * mean^2

A block is a donor, or the whole study. Blocks without a cell of the clone say nothing of it and are skipped, and the
other blocks' intercepts are eliminated from Newton's step. So a clonotype of one donor costs that donor's samples only.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.compiled import inner_kernel, kernel

# Keeps a coefficient finite where a clone has no cell in a condition. It is a prior with an SD of 22 log units.
RIDGE = 0.002
_LONGEST_STEP = 2.0
_CONVERGED = 1e-5


class Regression(NamedTuple):
    design: np.ndarray  # samples x coefficients, with the samples of a block together
    offset: np.ndarray
    block_start: np.ndarray


class Fits(NamedTuple):
    """Clones x dispersions."""

    log_likelihood: np.ndarray  # without the terms that the means do not enter
    log_evidence: np.ndarray  # for the dispersion: Cox and Reid's likelihood, which allows for the fitted means
    last: np.ndarray  # the last coefficient
    last_variance: np.ndarray
    means: np.ndarray  # clones x samples, at the last dispersion


class _Newton(NamedTuple):
    """Scratch space."""

    gradient: np.ndarray
    information: np.ndarray  # then its Cholesky factor
    step: np.ndarray
    block_centre: np.ndarray
    block_step: np.ndarray
    move: np.ndarray  # of each sample's log mean


@kernel
def fit_clones(counts: np.ndarray, regression: Regression, dispersions: np.ndarray) -> Fits:
    design, _, block_start = regression
    (samples, width), shape = design.shape, (len(counts), len(dispersions))
    blocks = len(block_start) - 1
    fits = Fits(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(counts.shape))
    newton = _Newton(
        np.empty(width),
        np.empty((width, width)),
        np.empty(width),
        np.empty((blocks, width)),
        np.empty(blocks),
        np.empty(samples),
    )
    log_mean, coefficients, present = np.empty(samples), np.empty(width), np.empty(blocks, np.int64)
    for clone in range(len(counts)):
        y = counts[clone]
        seen = present[: _start(y, regression, log_mean, present)]
        for column in range(width):
            coefficients[column] = 0.0
        for node, phi in enumerate(dispersions):
            height, log_determinant = _maximise(y, phi, regression, seen, log_mean, coefficients, newton)
            fits.log_likelihood[clone, node] = height
            fits.log_evidence[clone, node] = height + _without_means(y, phi) - log_determinant / 2
            if width:
                fits.last[clone, node] = coefficients[width - 1]
                fits.last_variance[clone, node] = 1 / newton.information[width - 1, width - 1] ** 2
        for block in seen:
            for sample in range(block_start[block], block_start[block + 1]):
                fits.means[clone, sample] = np.exp(log_mean[sample])
    return fits


@inner_kernel
def _start(y: np.ndarray, regression: Regression, log_mean: np.ndarray, present: np.ndarray) -> int:
    """Starts from no change. Lists the blocks that have a cell, and returns their number."""
    _, offset, block_start = regression
    seen = 0
    for block in range(len(block_start) - 1):
        total = exposure = 0.0
        for sample in range(block_start[block], block_start[block + 1]):
            total += y[sample]
        if total == 0:
            continue
        for sample in range(block_start[block], block_start[block + 1]):
            exposure += np.exp(offset[sample])
        for sample in range(block_start[block], block_start[block + 1]):
            log_mean[sample] = offset[sample] + np.log(total / exposure)
        present[seen] = block
        seen += 1
    return seen


@inner_kernel
def _maximise(
    y: np.ndarray,
    phi: float,
    regression: Regression,
    seen: np.ndarray,
    log_mean: np.ndarray,
    coefficients: np.ndarray,
    newton: _Newton,
) -> tuple[float, float]:
    """The highest log likelihood, and the log determinant of the information there. The likelihood is concave."""
    block_start = regression.block_start
    best, length = -np.inf, 0.0
    for _ in range(200):
        height, log_determinant, gain = _evaluate(y, phi, regression, seen, log_mean, coefficients, newton)
        if height < best - _CONVERGED:
            length /= 2
            taken = -length  # the last step was too long: go half of it back
        elif gain < _CONVERGED:
            break
        else:
            best = height
            length = taken = min(1.0, _LONGEST_STEP / _plan_step(regression, seen, newton))
        for column in range(len(coefficients)):
            coefficients[column] += taken * newton.step[column]
        for block in seen:
            for sample in range(block_start[block], block_start[block + 1]):
                log_mean[sample] += taken * newton.move[sample]
    return height, log_determinant


@inner_kernel
def _evaluate(
    y: np.ndarray,
    phi: float,
    regression: Regression,
    seen: np.ndarray,
    log_mean: np.ndarray,
    coefficients: np.ndarray,
    newton: _Newton,
) -> tuple[float, float, float]:
    """The log likelihood, the information's log determinant, and twice the rise that Newton's step promises.

    Eliminating a block's intercept amounts to centring its rows of the design at their weighted mean. Leaves the
    information's Cholesky factor L in `newton`, and the gradient multiplied by the inverse of L.
    """
    design, _, block_start = regression
    gradient, information, centre = newton.gradient, newton.information, newton.block_centre
    width = len(coefficients)
    height = log_determinant = gain = 0.0
    for i in range(width):
        height -= RIDGE * coefficients[i] ** 2 / 2
        gradient[i] = -RIDGE * coefficients[i]
        for j in range(i):
            information[i, j] = 0.0
        information[i, i] = RIDGE

    for block in seen:
        block_score = block_weight = 0.0
        for i in range(width):
            centre[block, i] = 0.0
        for sample in range(block_start[block], block_start[block + 1]):
            mean = np.exp(log_mean[sample])
            inflation = 1 + phi * mean
            height += y[sample] * log_mean[sample] - (y[sample] + 1 / phi) * np.log(inflation)
            score, weight = (y[sample] - mean) / inflation, mean * (1 + phi * y[sample]) / inflation**2
            block_score, block_weight = block_score + score, block_weight + weight
            for i in range(width):
                gradient[i] += score * design[sample, i]
                centre[block, i] += weight * design[sample, i]
                for j in range(i + 1):
                    information[i, j] += weight * design[sample, i] * design[sample, j]
        for i in range(width):
            centre[block, i] /= block_weight
            gradient[i] -= block_score * centre[block, i]
            for j in range(i + 1):
                information[i, j] -= block_weight * centre[block, i] * centre[block, j]
        newton.block_step[block] = block_score / block_weight
        log_determinant += np.log(block_weight)
        gain += block_score**2 / block_weight

    for i in range(width):
        for j in range(i + 1):
            rest = information[i, j]
            for k in range(j):
                rest -= information[i, k] * information[j, k]
            information[i, j] = np.sqrt(rest) if i == j else rest / information[j, j]
        for k in range(i):
            gradient[i] -= information[i, k] * gradient[k]
        gradient[i] /= information[i, i]
        log_determinant += 2 * np.log(information[i, i])
        gain += gradient[i] ** 2
    return height, log_determinant, gain


@inner_kernel
def _plan_step(regression: Regression, seen: np.ndarray, newton: _Newton) -> float:
    """Solves for Newton's step. Returns the furthest that it moves a sample's log mean."""
    design, _, block_start = regression
    step, factor = newton.step, newton.information
    for i in range(len(step) - 1, -1, -1):
        step[i] = newton.gradient[i]
        for k in range(i + 1, len(step)):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]
    furthest = 0.0
    for block in seen:
        for sample in range(block_start[block], block_start[block + 1]):
            move = newton.block_step[block]
            for i in range(len(step)):
                move += (design[sample, i] - newton.block_centre[block, i]) * step[i]
            newton.move[sample] = move
            furthest = max(furthest, abs(move))
    return furthest


@inner_kernel
def _without_means(y: np.ndarray, phi: float) -> float:
    """The terms of the log likelihood that hold the dispersion but not the means."""
    total, of_zero, log_phi = 0.0, math.lgamma(1 / phi), np.log(phi)
    for count in y:
        if count > 0:
            total += math.lgamma(count + 1 / phi) - of_zero + count * log_phi
    return total
