"""The whole analysis of fates, from typed cells to its tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.clones.design.membership import Membership, membership
from cytoshift.config.fates import FateOptions
from cytoshift.fates.bias.alterations import FEWEST_CARRIERS, CloneLevelTests, clone_level_tests
from cytoshift.fates.bias.comparison import (
    Comparison,
    TypedCells,
    choose_comparison,
    compare_with,
    only_cells,
    tally,
    without_plainly_biased,
)
from cytoshift.fates.bias.coupling import coupling_table
from cytoshift.fates.bias.exact import ExactTests, adjust_exactly, exact_tests
from cytoshift.fates.bias.inputs import FateInputs
from cytoshift.fates.checks import verdict_table
from cytoshift.fates.intervals import log2_effects
from cytoshift.multiple_testing import adjust
from cytoshift.results.fates import CONTROL_CHECK, COUPLING, SHUFFLE_CHECK, FateAnalysis, FateFacts
from cytoshift.seeds import generator

_MOST_CHECKED_CLONES = 2000
_REPORTED_ROWS, _REPORTED_CLONES = 20_000, 100
_NO_COMPARISON = "no cells to compare with"
_FEW_CELLS = "fewer cells than min_cells"
_CONSTANT = "the type does not vary in its samples"


def analyse(inputs: FateInputs, options: FateOptions, seed: int, fdr: float) -> FateAnalysis:
    cells = inputs.cells
    everyone, against = choose_comparison(cells)
    comparison = everyone if cells.control.any() else without_plainly_biased(cells, everyone)
    tests = exact_tests(cells.clones, comparison, options.min_cells)
    status = _status(tests, cells.clones, options.min_cells)
    adjusted = adjust_exactly(tests.pvalue, tests.by_chance)
    effects = _effects_table("clone", cells.names, cells.types, tests, adjusted, status, fdr)

    alterations = None
    if inputs.alterations is not None:
        # Where clones are the replicates, the biased ones show how much clones differ, and must stay.
        pool = comparison if inputs.kind == "guides" else everyone
        alterations = _alterations_table(inputs, inputs.alterations, pool, options.min_cells, fdr)
    checks = {SHUFFLE_CHECK: _shuffled_pvalues(cells, comparison, options.min_cells, generator(seed, "fate checks"))}
    if cells.control.any():
        checks[CONTROL_CHECK] = tests.pvalue[cells.control].ravel()
    facts = FateFacts(
        kind=inputs.kind,
        against=against,
        covariates=inputs.covariates,
        fdr=fdr,
        min_cells=options.min_cells,
        cells=len(cells.stratum) + inputs.without_type,
        without_type=inputs.without_type,
        without_clone=len(cells.stratum) - len(np.unique(cells.clones.cell)),
        set_aside=int(everyone.counts.sum() - comparison.counts.sum()),
        types=list(cells.types),
        notes=[*inputs.notes, *_dominant_clones(cells, comparison, effects)],
    )
    return FateAnalysis(
        effects=effects,
        clones=_clones_table(cells, tests, status, fdr),
        alterations=alterations,
        # The cells of a guide are no kin, so that two types share one says nothing.
        coupling=coupling_table(cells, fdr)
        if inputs.kind == "clones"
        else pd.DataFrame(columns=list(COUPLING.columns)),
        null_checks=verdict_table(checks),
        facts=facts,
    )


def for_report(analysis: FateAnalysis) -> FateAnalysis:
    """Of effects that may be millions, the significant ones and all those of the clones with the most evidence."""
    effects, types = analysis.effects, len(analysis.facts["types"])
    smallest = effects["pvalue"].fillna(2).to_numpy().reshape(-1, types).min(1)
    leading = np.argsort(np.argsort(smallest, kind="stable")) < max(_REPORTED_ROWS // types, _REPORTED_CLONES)
    return replace(analysis, effects=effects[np.repeat(leading, types) | effects["significant"]])


def _status(tests: ExactTests, clones: Membership, min_cells: int) -> np.ndarray:
    """For each clone."""
    return np.select([clones.sizes < min_cells, tests.cells < min_cells], [_FEW_CELLS, _NO_COMPARISON], "tested")


def _effects_table(
    header: str,
    names: pd.Index,
    types: pd.Index,
    tests: ExactTests | CloneLevelTests,
    adjusted: np.ndarray,
    status: np.ndarray,
    fdr: float,
) -> pd.DataFrame:
    row, kind = np.divmod(np.arange(tests.pvalue.size), len(types))
    pvalue = tests.pvalue.ravel()
    estimate, lower, upper = log2_effects(
        tests.log_odds_ratio.ravel(), tests.lower.ravel(), tests.upper.ravel(), pvalue
    )
    statuses = status.astype(object)[row]
    statuses[(status == "tested")[row] & np.isnan(pvalue)] = _CONSTANT
    return pd.DataFrame(
        {
            header: names[row],
            "cell_type": types[kind],
            "n1": tests.cells[row],
            "observed": tests.observed.ravel(),
            "expected": tests.expected.ravel(),
            "log2_odds_ratio": estimate,
            "lower": lower,
            "upper": upper,
            "pvalue": pvalue,
            "p_adjusted": adjusted.ravel(),
            "significant": adjusted.ravel() < fdr,
            "status": statuses,
        }
    )


def _clones_table(cells: TypedCells, tests: ExactTests, status: np.ndarray, fdr: float) -> pd.DataFrame:
    adjusted = adjust_exactly(tests.overall_pvalue, tests.overall_by_chance)
    tested = ~np.isnan(adjusted)
    in_excess = np.where(tests.log_odds_ratio > 0, tests.pvalue, np.inf)
    favoured = np.where(adjusted < fdr, cells.types.to_numpy(object)[in_excess.argmin(1)], "")
    return pd.DataFrame(
        {
            "clone": cells.names,
            "control": cells.control,
            "n1": tests.cells,
            "n0": tests.others,
            "favoured_type": favoured,
            "pvalue": tests.overall_pvalue,
            "p_adjusted": adjusted,
            "significant": adjusted < fdr,
            "status": np.where((status == "tested") & ~tested, _CONSTANT, status),
        }
    )


def _alterations_table(
    inputs: FateInputs, carriers: pd.DataFrame, comparison: Comparison, min_cells: int, fdr: float
) -> pd.DataFrame:
    cells = inputs.cells
    alteration, names = pd.factorize(carriers["alteration"])
    carrier = carriers["clone"].to_numpy()
    tests: ExactTests | CloneLevelTests
    if inputs.kind == "guides":
        # Each cell took up its guide by itself, so the cells of a target's guides are pooled.
        members = np.concatenate([cells.clones.cells_of(clone) for clone in carrier])
        targets = membership(np.repeat(alteration, cells.clones.sizes[carrier]), members, len(names))
        tests = exact_tests(targets, comparison, min_cells)
        adjusted, status = adjust_exactly(tests.pvalue, tests.by_chance), _status(tests, targets, min_cells)
        carrying = np.bincount(alteration, cells.clones.sizes[carrier] > 0).astype(int)
    else:
        tests = clone_level_tests(cells, comparison, alteration, carrier)
        adjusted, carrying = adjust(tests.pvalue.ravel()), tests.carriers
        untestable = np.isnan(tests.pvalue).all(1)
        status = np.select(
            [carrying < FEWEST_CARRIERS, untestable], ["too few clones", "no clones to compare with"], "tested"
        )
    table = _effects_table("alteration", names, cells.types, tests, adjusted, status, fdr)
    table.insert(2, "n_clones", np.repeat(carrying, len(cells.types)))
    return table


def _shuffled_pvalues(
    cells: TypedCells, comparison: Comparison, min_cells: int, rng: np.random.Generator
) -> np.ndarray:
    """Of some clones, after the cell types were dealt out again within each stratum."""
    dealt = replace(cells, cell_type=cells.cell_type[np.argsort(cells.stratum + rng.random(len(cells.stratum)))])
    chosen = rng.permutation(np.flatnonzero(cells.clones.sizes >= min_cells))[:_MOST_CHECKED_CLONES]
    if not len(chosen):
        return np.empty(0)
    members = [cells.clones.cells_of(clone) for clone in chosen]
    clones = Membership(np.r_[0, np.cumsum(cells.clones.sizes[chosen])], np.concatenate(members))
    return exact_tests(clones, compare_with(dealt, comparison.reference > 0), min_cells).pvalue.ravel()


def _dominant_clones(cells: TypedCells, comparison: Comparison, effects: pd.DataFrame) -> list[str]:
    """A biased clone that fills much of the comparison makes its neighbours look biased the other way."""
    in_reference = tally(only_cells(cells.clones, comparison.reference > 0), cells.stratum, len(comparison.counts))
    share = (in_reference / np.maximum(comparison.counts.sum(1), 1)).tocsr().max(axis=1).toarray()
    biased = effects["significant"].to_numpy().reshape(len(share), -1).any(1)
    if biased.sum() < 2 or share[biased].max() < 0.2:
        return []
    largest = np.argmax(share * biased)
    return [
        f"{cells.names[largest]} is biased, and makes up {share[largest]:.0%} of the cells that its neighbours are "
        "compared with. They may seem to avoid a cell type only because it favours that type."
    ]
