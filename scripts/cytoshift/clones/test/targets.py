"""The targets of a screen. A target is tested with its guides' cells pooled, as if they were independent."""

import numpy as np
from scipy import special

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test.engine import Block, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import TestOptions

_AGREES_FROM = -special.ndtri(0.05)
_FROM_POOLED_TEST = ("n1", "n0", "lfc", "lfc_lower", "lfc_upper", "pvalue", "status")


class TargetTest:
    def __init__(self, experiment: Experiment, options: TestOptions) -> None:
        comparison = experiment.comparison
        self.guides, self.sizes = comparison.n_clones, comparison.sets.sizes
        self.carriers, usable = comparison.carriers, usable_clones(experiment, options)
        self.of_target = (self.carriers @ usable).astype(int)
        others = usable & comparison.control if comparison.against_controls else usable
        self.others = (others.sum() - self.carriers @ others).astype(int)

    def run(self, block: Block, wanted: Pairs) -> Columns:
        """`wanted` holds targets, and genes of the block. The block has their pairs, and those of their guides."""
        target, gene = wanted
        pooled = block.pairs.places(Pairs(self.guides + target, gene))
        columns = {"alteration": target, "gene": gene}
        columns |= {"n_clones": self.of_target[target], "n_other_clones": self.others[target]}
        columns |= {name: block.columns[name][pooled] for name in _FROM_POOLED_TEST}

        row, guide = self.carriers[target].nonzero()
        z = block.columns["z"][block.pairs.places(Pairs(guide, gene[row]))]
        support = z * np.sign(columns["lfc"])[row]
        tested = ~np.isnan(support)
        row, support, cells = row[tested], support[tested], self.sizes[guide[tested]]
        columns["guides_agreeing"] = np.bincount(row[support > _AGREES_FROM], minlength=len(target))
        columns["rests_on_one"] = _weakest_without_one(row, support, cells, len(target)) < _AGREES_FROM
        return columns


def _weakest_without_one(row: np.ndarray, z: np.ndarray, cells: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the least that Stouffer's combined z comes to when one of its guides is left out."""
    weighted = z * np.sqrt(cells)
    others, their_cells = (np.bincount(row, values, rows)[row] - values for values in (weighted, cells))
    weakest = np.full(rows, np.inf)
    np.minimum.at(weakest, row, others / np.sqrt(np.maximum(their_cells, 1)))
    return weakest
