"""Fates and expansion from Python."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from cytoshift.config.expansion import ExpansionCall
from cytoshift.config.fates import CloneCellOptions, FatesCall
from cytoshift.fates.bias import analysis as bias
from cytoshift.fates.bias import inputs as bias_inputs
from cytoshift.fates.cells import CloneSource, needed_columns
from cytoshift.fates.expansion import analysis as expansion
from cytoshift.fates.expansion import inputs as expansion_inputs
from cytoshift.io.tables.covariates import category_orders
from cytoshift.io.tables.table import Table
from cytoshift.results.expansion import COUNTING_ONLY, COUNTING_ONLY_WARNING, ExpansionAnalysis
from cytoshift.results.fates import FateAnalysis

if TYPE_CHECKING:
    from anndata import AnnData

log = logging.getLogger(__name__)

AssignmentFrames: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame] | None


def compare_fates(cells: "pd.DataFrame | AnnData", assignments: AssignmentFrames = None, **keys: Any) -> pd.DataFrame:
    """Which clones or guides favour or avoid a cell type? Gives a row for each clone and type.

    `cells` has a row for each cell, with its `clone`, its `cell_type` and any `covariates`. The clones may instead
    come as `assignments`, a table of cell and clone. The keywords are the keys of the config's `fates` section, with
    `seed` and `fdr`.
    """
    return analyse_fates(cells, assignments, **keys).effects


def analyse_fates(
    cells: "pd.DataFrame | AnnData",
    assignments: AssignmentFrames = None,
    *,
    alterations: pd.DataFrame | None = None,
    **keys: Any,
) -> FateAnalysis:
    """`compare_fates` with the workflow's other tables: one test for each clone, alterations, coupling and checks."""
    options = FatesCall.parse(keys, "compare_fates")
    table = _cell_table(cells, options, bias_inputs.wanted_columns(options))
    carriers = None if alterations is None else Table.from_frame(alterations, "alterations")
    inputs = bias_inputs.read_fate_inputs(table, _clone_source(assignments), carriers, options)
    analysis = bias.analyse(inputs, options, options.seed, options.fdr)

    facts = analysis.facts
    if facts["without_type"] or facts["without_clone"]:
        log.warning(
            f"{facts['without_type']:,} cells have no type and were left out. Of the others, "
            f"{facts['without_clone']:,} are in no clone. Clones were compared with {facts['against']}."
        )
    _report(facts["notes"], [], analysis.null_checks)
    return analysis


def compare_clone_sizes(
    cells: "pd.DataFrame | AnnData", assignments: AssignmentFrames = None, **keys: Any
) -> pd.DataFrame:
    """Which clones grew or shrank, relative to the typical clone? Gives a row for each comparison and clone.

    `cells` has a row for each cell, with its `clone`, its `sample` and the covariates of `formula`. The clones may
    instead come as `assignments`, and the covariates as `samples`. The keywords are the keys of the config's
    `expansion` section, with `seed` and `fdr`. Without replicates, this warns that only counting noise is allowed for.
    """
    return analyse_clone_sizes(cells, assignments, **keys).effects


def analyse_clone_sizes(
    cells: "pd.DataFrame | AnnData",
    assignments: AssignmentFrames = None,
    *,
    samples: pd.DataFrame | None = None,
    **keys: Any,
) -> ExpansionAnalysis:
    """`compare_clone_sizes` with the workflow's other tables: sizes, diversity, overlap and checks."""
    options = ExpansionCall.parse(keys, "compare_clone_sizes")
    table = _cell_table(cells, options, expansion_inputs.wanted_columns(options))
    sheet = None if samples is None else Table.from_frame(samples, "samples")
    orders = category_orders([cells, samples], options.model_options.columns)
    sizes = expansion_inputs.read_clone_sizes(table, _clone_source(assignments), sheet, options, orders)
    analysis = expansion.analyse(sizes, options, options.seed, options.fdr)

    if unassigned := sizes.without_clone.sum():
        log.warning(f"{unassigned:,} cells are in no clone, and were left out.")
    doubts = list(sizes.warnings)
    if (analysis.effects["noise"] == COUNTING_ONLY).any():
        doubts.append(COUNTING_ONLY_WARNING)
    _report(analysis.facts["notes"], doubts, analysis.null_checks)
    return analysis


def _cell_table(cells: "pd.DataFrame | AnnData", options: CloneCellOptions, wanted: Sequence[str]) -> Table:
    frame = cells if isinstance(cells, pd.DataFrame) else getattr(cells, "obs", cells)
    return Table.from_frame(frame, "cells", only=needed_columns(options, wanted))


def _clone_source(assignments: AssignmentFrames) -> CloneSource:
    if isinstance(assignments, Mapping):
        return {str(name): Table.from_frame(frame, f"assignments[{name!r}]") for name, frame in assignments.items()}
    return None if assignments is None else Table.from_frame(assignments, "assignments")


def _report(notes: list[str], doubts: list[str], checks: pd.DataFrame) -> None:
    for note in notes:
        if note not in doubts:
            log.warning(note)
    inflated = checks["check"][checks["verdict"] == "inflated"]
    for doubt in [*doubts, *(f"The null check '{name}' gives too many small p-values." for name in inflated)]:
        warnings.warn(doubt, UserWarning, stacklevel=3)
