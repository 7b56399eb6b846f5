"""The cells behind a pair, for a figure."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.clones.test.experiment import Experiment

_PLOTTED_CELLS = 400


class PairCells(NamedTuple):
    """Each has a column `cells`, which is "other cells" or "clone"."""

    counts: pd.DataFrame  # a sample of the cells, with counts scaled to the mean cell
    model: pd.DataFrame  # the model's mean, and the range that should hold 95% of cells


def pair_cells(experiment: Experiment, clone: int, gene: int, lfc: float, rng: np.random.Generator) -> PairCells:
    counts, expected = experiment.null_fit(gene)
    scaled, theta = counts * expected.mean() / expected, experiment.theta[gene]
    own = experiment.sets.cells_of(clone)
    others = np.setdiff1d(np.flatnonzero(experiment.layout.reference), own)
    usual = counts[others].sum() / expected[others].sum() * expected.mean()
    shown, model = [], []
    for side, cells, mean in (("other cells", others, usual), ("clone", own, usual * 2**lfc)):
        shown.append(pd.DataFrame({"cells": side, "count": scaled[rng.permutation(cells)[:_PLOTTED_CELLS]]}))
        lower, upper = np.ceil(special.nbdtrik([0.025, 0.975], theta, theta / (theta + mean)))
        model.append({"cells": side, "lfc": lfc, "mean": mean, "lower": lower, "upper": upper})
    return PairCells(pd.concat(shown, ignore_index=True), pd.DataFrame(model))
