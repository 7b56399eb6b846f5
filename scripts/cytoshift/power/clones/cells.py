"""Real cells and genes to plant changes in."""

from typing import NamedTuple, Self

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import gene_counts
from cytoshift.clones.results.beyond_controls import ControlGuides, Spread
from cytoshift.clones.test.between import inherited_variance
from cytoshift.clones.test.dispersion import as_theta, gene_dispersions
from cytoshift.clones.test.engine import pair_blocks, usable_clones
from cytoshift.clones.test.typical import typical_clones
from cytoshift.power.clones.setting import Setting

# Beyond this many cells for each one of a set, more cells to compare with add no power.
_REFERENCE_PER_CELL = 20
_REFERENCE_CELLS = (8000, 40_000)
_OTHER_CELLS = 4000
_FEWEST_IN_STRATUM = 50
_LARGEST_MEAN = 5e6


class Sample(NamedTuple):
    """Some of a study's cells and genes."""

    cells: np.ndarray  # their places in the study's layout
    counts: np.ndarray  # cells x genes
    expected: np.ndarray  # the same
    mean: np.ndarray  # for each gene, in the whole study
    theta: np.ndarray  # what the test takes it to be
    own_theta: np.ndarray
    inherited_sd: np.ndarray
    control_spread: Spread | None
    relative_depth: float = 1

    def at_depth(self, factor: float, rng: np.random.Generator) -> Self:
        counts = rescaled(self.counts, factor, self.expected, self.own_theta, rng)
        return self._replace(
            counts=counts, expected=self.expected * factor, mean=self.mean * factor, relative_depth=factor
        )


def take_sample(setting: Setting, genes: np.ndarray, rng: np.random.Generator) -> Sample:
    """`genes` may repeat."""
    experiment, layout = setting.experiment, setting.experiment.layout
    distinct, column = np.unique(genes, return_inverse=True)
    cells = _enough_cells(layout, int(setting.sizes.max()), rng)
    counts = np.column_stack([gene_counts(experiment.store, gene, layout.position)[cells] for gene in distinct])
    group, depth = layout.group[cells], layout.depth[cells]
    in_group = group == np.arange(layout.groups)[:, None]
    rate = (in_group @ counts) / (in_group @ depth)[:, None]
    return Sample(
        cells,
        counts.astype(np.int32)[:, column],
        (depth[:, None] * rate[group])[:, column],
        experiment.comparison.gene_mean[genes],
        experiment.theta[genes],
        as_theta(gene_dispersions(experiment.store, layout, distinct))[column],
        _inherited_sd(setting, distinct)[column],
        ControlGuides(experiment, setting.options).spread(genes) if setting.beyond_controls else None,
    )


def rescaled(
    counts: np.ndarray, fold: float | np.ndarray, expected: np.ndarray, theta: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The counts that the same cells would have given at `fold` times their rates.

    For a fall, each molecule is kept with that chance. For a rise, a cell gains Poisson counts in proportion to its
    own rate, which is gamma distributed given its count. Both keep a negative binomial's theta, and real outliers.
    """
    result = counts.astype(np.int32)
    fold, theta = np.broadcast_to(fold, counts.shape), np.broadcast_to(theta, counts.shape)
    falls, rises = (fold < 1) & (counts > 0), fold > 1
    result[falls] = rng.binomial(counts[falls], fold[falls])
    mean, theta = expected[rises], theta[rises]
    rate = rng.standard_gamma(theta + counts[rises]) * mean / (theta + mean)
    result[rises] += rng.poisson(np.minimum((fold[rises] - 1) * rate, _LARGEST_MEAN)).astype(np.int32)
    return result


def draw_sets(
    layout: CellLayout, models: Membership, cells: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For sets of these sizes, one after another, each member's place among `cells`.

    A set spreads over the batches as one of the models does. Within a batch, strata are as likely as they are among
    all the models' cells. Sets of one size share out even quantiles, so chance cannot move their mean depth.
    """
    stratum, strata = layout.stratum[cells], len(layout.stratum_group)
    weight = np.bincount(layout.stratum[models.cell], minlength=strata)[stratum] / np.bincount(stratum)[stratum]
    cumulative = np.r_[0, np.cumsum(weight)]
    edges = cumulative[np.searchsorted(cells, layout.group_start)]

    model = np.repeat(rng.integers(len(models.sizes), size=len(sizes)), sizes)
    group = layout.group[models.cell[models.start[model] + rng.integers(models.sizes[model])]]
    size_of_set, quantile = np.repeat(sizes, sizes), np.empty(len(group))
    for size in np.unique(sizes):
        count = np.count_nonzero(size_of_set == size)
        quantile[size_of_set == size] = (rng.permutation(count) + rng.uniform(0.01, 0.99, count)) / count
    return np.searchsorted(cumulative, edges[group] + quantile * np.diff(edges)[group]) - 1


def _enough_cells(layout: CellLayout, largest_set: int, rng: np.random.Generator) -> np.ndarray:
    """From every stratum, so that the comparison keeps its batches."""
    reference = layout.reference > 0
    wanted = np.clip(_REFERENCE_PER_CELL * largest_set, *_REFERENCE_CELLS)
    of_reference = np.maximum(
        wanted / reference.sum(), _FEWEST_IN_STRATUM / np.maximum(np.bincount(layout.stratum, reference), 1)
    )
    chance = np.where(reference, of_reference[layout.stratum], _OTHER_CELLS / max((~reference).sum(), 1))
    return np.flatnonzero(rng.random(len(chance)) < chance)


def _inherited_sd(setting: Setting, genes: np.ndarray) -> np.ndarray:
    """Only a test among clones has to overcome what they inherit."""
    if setting.call == "cells":
        return np.zeros(len(genes))
    if setting.clone_sd is not None:
        return np.full(len(genes), setting.clone_sd)
    experiment = setting.experiment
    usable, variances = usable_clones(experiment, setting.options), []
    for block in pair_blocks(experiment, Pairs.crossing(np.zeros(1, int), genes), setting.options):
        typical = typical_clones(block.clone_means, usable, experiment.comparison.control)
        variances.append(inherited_variance(block.clone_means, typical)[:, 0])
    return np.sqrt(np.nan_to_num(np.concatenate(variances)))
