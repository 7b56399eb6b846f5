"""Tests an alteration that several clones carry, with the clones as the replicates."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from cytoshift.clones.design.plan import Labels
from cytoshift.clones.test import between, intervals
from cytoshift.clones.test.engine import Block, Pairs, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.status import STATUS_TEXT, Status
from cytoshift.config.clones import TestOptions
from cytoshift.multiple_testing import adjust

_COLUMNS = {
    "alteration": object, "gene": object, "n_clones": int, "n_other_clones": int, "lfc": float,
    "lfc_lower": float, "lfc_upper": float, "pvalue": float, "status": object,
}  # fmt: skip
_NONE = pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)


class AlterationTest:
    """Carriers are compared with the control clones or, without any, with all other clones."""

    def __init__(self, experiment: Experiment, labels: Labels, options: TestOptions) -> None:
        self.labels, self.alternative = labels, options.alternative
        if labels.alterations is None:
            return
        self.usable = usable_clones(experiment, options)
        control = labels.clones["control"].to_numpy()
        self.comparison = self.usable & (control if control.any() else True)
        alteration, self.names = pd.factorize(labels.alterations["alteration"])
        shape = (len(self.names), len(control))
        self.carriers = sparse.csr_array((np.ones(len(alteration)), (alteration, labels.alterations["clone"])), shape)
        self.carrying = (self.carriers @ self.usable).astype(int)
        self.others = (self.comparison.sum() - self.carriers @ self.comparison).astype(int)

    def run(self, block: Block, pairs: Pairs | None) -> pd.DataFrame:
        """A row for each alteration and each gene that is paired with any of its clones."""
        if self.labels.alterations is None or not len(block.genes):
            return _NONE
        wanted = np.ones((len(block.genes), len(self.names)))
        if pairs is not None:
            rows = block.rows
            paired = np.zeros((len(block.genes), len(self.usable)))
            paired[np.searchsorted(block.genes, pairs.gene[rows]), pairs.clone[rows]] = 1
            wanted = paired @ self.carriers.T
        gene, alteration = np.nonzero(wanted)
        carrying, others = self.carrying[alteration], self.others[alteration]
        with np.errstate(all="ignore"):
            compared = between.sets_against_others(block.clone_means, self.usable, self.carriers, self.comparison)
            replicated = (carrying >= 2) & (others >= 1) & (carrying + others >= 4)
            difference, se, df = (np.where(replicated, part[gene, alteration], np.nan) for part in compared)
            width = -special.stdtrit(df, intervals.tail(self.alternative)) * se
        lower, upper = intervals.one_sided(difference - width, difference + width, self.alternative)
        status = np.select(
            [~replicated, np.isnan(difference)], ["too few clones", STATUS_TEXT[Status.LOW_MEAN]], "tested"
        )
        columns = [
            self.names[alteration], self.labels.genes["id"].to_numpy()[block.genes[gene]], carrying, others,
            difference / np.log(2), lower / np.log(2), upper / np.log(2),
            intervals.pvalues(difference / se, self.alternative, df), status,
        ]  # fmt: skip
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))).astype(_COLUMNS)


def finish_alterations(parts: list[pd.DataFrame], method: str, fdr: float) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or [_NONE], ignore_index=True)
    table.insert(table.shape[1] - 1, "p_adjusted", adjust(table["pvalue"].to_numpy(), method))
    table.insert(table.shape[1] - 1, "significant", table["p_adjusted"] < fdr)
    return table
