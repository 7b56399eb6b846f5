"""Which clones show how much clones usually differ in a gene: the controls, or else those that did not change it.

Real effects would widen the spread and so hide each other. Without controls, each gene's log ratios are therefore
also fitted as a mixture: a typical majority, and a group of changed clones on either side. Only where that fits
far better than one normal distribution are the changed clones set aside.
"""

import numpy as np

from cytoshift.clones.test.between import FEWEST_CLONES, CloneMeans, inherited_variance

FEWEST_CONTROLS = 8
_CLEAR_GAIN = 10.0  # in log likelihood
_SEPARATION = 3.0  # the least distance of a changed group, in SDs of a typical clone
_TYPICAL_FROM = 0.2  # a doubtful clone stays, as cutting off the tails would narrow the spread
_STEPS, _STEPS_TO_SHOW_PROMISE = 10, 2


def typical_clones(means: CloneMeans, usable: np.ndarray, control: np.ndarray) -> np.ndarray:
    """Genes x clones."""
    if (usable & control).sum() >= FEWEST_CONTROLS:
        return np.broadcast_to(usable & control, means.log_ratio.shape)
    typical = np.tile(usable, (len(means.log_ratio), 1))
    if usable.sum() >= FEWEST_CLONES:
        own = means.of_clones(usable)
        genes = _wider_than_noise(own)
        typical[np.ix_(genes, usable)] = _majority(own.of_genes(genes))
    return typical


def _wider_than_noise(means: CloneMeans) -> np.ndarray:
    """By Cochran's Q. In the other genes there is no spread to narrow."""
    d, v = means
    q = ((d - np.average(d, 1, 1 / v, keepdims=True)) ** 2 / v).sum(1)
    return np.flatnonzero(q > d.shape[1] + 3 * np.sqrt(2 * d.shape[1]))


def _majority(means: CloneMeans) -> np.ndarray:
    """By expectation and maximisation. Arrays are groups (typical, down, up) x genes x clones."""
    d, v = means
    result, genes = np.ones(d.shape, bool), np.arange(len(d))
    plain = _plain_likelihood(means)
    noise = np.median(v, axis=1, keepdims=True)
    middle, sd = _densest_half(d)
    side = np.array([0, -1, 1])[:, None, None]
    centre = middle + side * _SEPARATION * sd
    tau2 = np.tile(np.maximum(sd**2 - noise, 0), (3, 1, 1))
    share = np.broadcast_to(np.where(side, 0.15, 0.7), centre.shape)
    for step in range(_STEPS):
        weight = 1 / (v + tau2)
        density = share * np.sqrt(weight) * np.exp(-0.5 * np.minimum(weight * (d - centre) ** 2, 1000))
        total = density.sum(0)
        belongs, gain = density / total, np.log(total).sum(1) - plain
        if step == _STEPS_TO_SHOW_PROMISE:
            kept = gain > _CLEAR_GAIN / 5
            genes, d, v, noise, plain, gain = (own[kept] for own in (genes, d, v, noise, plain, gain))
            belongs, weight = belongs[:, kept], weight[:, kept]

        share = belongs.mean(2, keepdims=True) + 1e-9
        pull = belongs * weight + 1e-12
        centre = np.average(np.broadcast_to(d, pull.shape), 2, pull, keepdims=True)
        tau2 = np.maximum(np.average((d - centre) ** 2 - v, 2, pull * weight, keepdims=True), 0)
        tau2 = np.maximum(tau2, tau2[0])
        least = _SEPARATION * np.sqrt(tau2[0] + noise)
        centre = centre[0] + side * np.maximum(side * (centre - centre[0]), least)

    typical = belongs[0] > _TYPICAL_FROM
    clear = (gain > _CLEAR_GAIN) & (typical.mean(1) > 0.5)
    result[genes[clear]] = typical[clear]
    return result


def _plain_likelihood(means: CloneMeans) -> np.ndarray:
    """Of one normal distribution, at its maximum."""
    d, v = means
    tau2 = inherited_variance(means, np.ones(1))
    for _ in range(3):
        weight = 1 / (v + tau2)
        squares = (d - np.average(d, 1, weight, keepdims=True)) ** 2
        tau2 = np.maximum(np.average(squares - v, 1, weight**2, keepdims=True), 0)
    return -0.5 * (np.log(v + tau2) + squares / (v + tau2)).sum(1)


def _densest_half(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each row's shortest half, and the SD of a normal distribution whose half is as wide."""
    ranked, half = np.sort(values, axis=1), values.shape[1] // 2
    widths = ranked[:, half:] - ranked[:, :-half]
    first = widths.argmin(1, keepdims=True)
    width = np.take_along_axis(widths, first, 1)
    return np.take_along_axis(ranked, first, 1) + width / 2, width / 1.349
