"""The whole analysis of expansion, from each clone's cells in each sample to its tables."""

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.composition.design.contrasts import Contrast, level_orders
from cytoshift.config.expansion import ExpansionOptions
from cytoshift.fates.checks import verdict_table
from cytoshift.fates.expansion.checks import null_pvalues
from cytoshift.fates.expansion.diversity import diversity_table, equal_depth, overlap_table
from cytoshift.fates.expansion.inputs import CloneSizes
from cytoshift.fates.expansion.layout import Layout, lay_out
from cytoshift.fates.expansion.test import Changes, SizeTest
from cytoshift.fates.intervals import log2_effects
from cytoshift.multiple_testing import adjust
from cytoshift.results.expansion import COUNTING_ONLY, REPLICATES, ExpansionAnalysis, ExpansionFacts
from cytoshift.seeds import generator

_FEWEST_CLONES = 3  # of fewer, none is typical


def analyse(sizes: CloneSizes, options: ExpansionOptions, seed: int, fdr: float) -> ExpansionAnalysis:
    tables = [_untested(sizes, contrast) for contrast in sizes.contrasts]
    tests = []
    typical_changes: list[float | None] = [None] * len(tables)
    for layout in lay_out(sizes.design, sizes.contrasts):
        tested, test = _size_test(sizes.counts, layout, options.min_cells)
        for place, contrast in layout.contrasts.items():
            tables[place]["status"] = np.where(tested, "too few clones", "fewer cells than min_cells")
            if test is not None:
                _fill(tables[place], tested, test.changes(contrast), test.counting_only, fdr)
                typical_changes[place] = float(contrast @ test.typical_log_share / np.log(2))
        if test is not None:
            tests.append(test)

    rng, depth = generator(seed, "expansion"), equal_depth(sizes.counts)
    diversity = diversity_table(sizes.counts, depth, rng)
    diversity.insert(0, "sample", sizes.samples)
    diversity.insert(2, "cells_without_clone", sizes.without_clone)
    facts = ExpansionFacts(
        formula=options.formula,
        fdr=fdr,
        min_cells=options.min_cells,
        clones=len(sizes.names),
        depth=depth,
        dispersion=tests[0].typical_dispersion() if tests else None,
        typical_changes=typical_changes,
        notes=sizes.notes,
        warnings=sizes.warnings,
    )
    return ExpansionAnalysis(
        effects=pd.concat(tables, ignore_index=True),
        sizes=_sizes_table(sizes),
        samples=_samples_table(sizes, options),
        diversity=diversity,
        overlap=overlap_table(sizes.counts, sizes.samples, depth),
        null_checks=verdict_table(null_pvalues(tests[0], rng) if tests else {}),
        facts=facts,
    )


def _size_test(counts: sparse.csc_array, layout: Layout, min_cells: int) -> tuple[np.ndarray, SizeTest | None]:
    pooled = (counts @ sparse.csc_array(layout.pooling)).tocsr()
    tested = pooled.sum(1) >= min_cells
    if not tested.any() or np.count_nonzero(pooled.sum(1)) < _FEWEST_CLONES:
        return tested, None
    return tested, SizeTest(pooled[tested].toarray(), pooled[~tested].sum(0), layout)


def _untested(sizes: CloneSizes, contrast: Contrast) -> pd.DataFrame:
    labels = contrast.labels(sizes.design)
    table = pd.DataFrame(labels | {"clone": sizes.names, "cells": sizes.counts.sum(1).astype(int)})
    groups = contrast.groups(sizes.design)
    for side in ("level", "baseline"):
        table[f"share_in_{side}"] = np.nan
        if len(contrast.steps) == 1 and labels[side] in groups:
            cells = sizes.counts[:, groups[labels[side]]].sum(1)
            table[f"share_in_{side}"] = cells / cells.sum()
    table[["log2_fold_change", "lower", "upper", "pvalue", "p_adjusted"]] = np.nan
    return table.assign(significant=False, status="the samples cannot show this comparison", noise="")


def _fill(table: pd.DataFrame, tested: np.ndarray, changes: Changes, counting_only: np.ndarray, fdr: float) -> None:
    table.loc[tested, ["log2_fold_change", "lower", "upper"]] = np.column_stack(log2_effects(*changes))
    table.loc[tested, "pvalue"] = changes.pvalue
    table["p_adjusted"] = adjust(table["pvalue"].to_numpy())
    table["significant"] = table["p_adjusted"] < fdr
    shown = ~np.isnan(changes.pvalue)
    table.loc[tested, "status"] = np.where(shown, "tested", "no cell in the samples that are compared")
    table.loc[tested, "noise"] = np.select([~shown, counting_only], ["", COUNTING_ONLY], REPLICATES)


def _samples_table(sizes: CloneSizes, options: ExpansionOptions) -> pd.DataFrame:
    """In the order of the covariates' levels. A baseline in mid-course keeps its place."""
    orders = level_orders(sizes.design, options.model_copy(update={"baseline": {}}))
    ranks = [
        np.argsort(orders[name])[own.values] if name in orders else own.values
        for name, own in sizes.design.covariates.items()
    ]
    return sizes.design.table(sizes.samples).iloc[np.lexsort(ranks[::-1])]


def _sizes_table(sizes: CloneSizes) -> pd.DataFrame:
    entries = sizes.counts.tocsr().tocoo()
    return pd.DataFrame(
        {
            "clone": sizes.names[entries.row],
            "sample": sizes.samples[entries.col],
            "cells": entries.data.astype(int),
            "share": entries.data / sizes.counts.sum(0)[entries.col],
        }
    )
