"""The clone analysis from Python."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import layout_of_all_cells
from cytoshift.clones.design.inputs import CloneInputs, TableSource, join_inputs
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels, make_plan
from cytoshift.clones.design.subsets import refuse_subset_of_genes
from cytoshift.clones.results.cell_types import compare_within_types
from cytoshift.clones.results.checks import null_checks
from cytoshift.clones.results.gather import COLUMNS, clear_of_results, finished_chunks, run_tests
from cytoshift.clones.results.outcome import gather_results
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.engine import joined
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import run_shard
from cytoshift.config.clone_inputs import Kind, PairInputs
from cytoshift.config.clones import ClonesCall
from cytoshift.errors import UserError
from cytoshift.io.annotation import genes_near_sites, read_gene_starts, read_sites
from cytoshift.io.clones.genes import match_genes
from cytoshift.io.clones.pairs import PairList, read_theta
from cytoshift.io.matrices.h5ad import anndata_matrix
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.io.tables.table import Table
from cytoshift.results.clones import CloneAnalysis
from cytoshift.threads import using_cores

log = logging.getLogger(__name__)

WhichPairs: TypeAlias = pd.DataFrame | str | Sequence[str] | pd.Index
Names = str | Sequence[str]


def compare_clones(
    adata: Any,
    assignments: pd.DataFrame | None = None,
    pairs: WhichPairs = "all",
    *,
    kind: Kind | None = None,
    controls: Names = (),
    covariates: Names = (),
    alterations: pd.DataFrame | None = None,
    cells: pd.DataFrame | None = None,
    clone_column: str | None = None,
    depth_column: str | None = None,
    layer: str | None = None,
    theta: float | pd.Series | pd.DataFrame | None = None,
    fdr: float | None = None,
    cores: int | None = None,
    **keys: Any,
) -> pd.DataFrame:
    """Which genes changed in a clone or guide?

    `adata` is an AnnData of cells x genes, with all its genes. `assignments` has a row for each cell of each clone,
    or is None to use a column of `adata.obs`. `pairs` has a row for each clone and gene, or is a list of genes to
    test in every clone, or is "all". The keywords are the keys of the config's `clones` section, with `seed` and
    `fdr`, and None stands for the default. Tables are given as DataFrames, and `theta` as a number or a Series by gene.
    It uses all cores unless `cores` says how many, and the results do not depend on that.
    """
    keys |= {"kind": kind, "controls": controls, "covariates": covariates, "alterations": alterations, "cells": cells}
    keys |= {"clone_column": clone_column, "depth_column": depth_column, "layer": layer, "theta": theta, "fdr": fdr}
    if keys.get("by") is not None:
        raise UserError("compare_clones: by gives a table of its own. Call analyse_clones, and read its by_type.")
    with using_cores(cores):
        experiment, labels, _, options = prepare_study(adata, assignments, pairs, keys)
        results = run_tests(experiment, labels.listed, options).pairs
    ((table, _),) = finished_chunks(lambda _: [results], {}, labels, options.fdr)
    return _as_given(table, pairs)


def analyse_clones(
    adata: Any,
    assignments: pd.DataFrame | None = None,
    pairs: WhichPairs = "all",
    *,
    kind: Kind | None = None,
    controls: Names = (),
    covariates: Names = (),
    alterations: pd.DataFrame | None = None,
    positive_controls: pd.DataFrame | None = None,
    by: str | None = None,
    cells: pd.DataFrame | None = None,
    clone_column: str | None = None,
    depth_column: str | None = None,
    layer: str | None = None,
    theta: float | pd.Series | pd.DataFrame | None = None,
    fdr: float | None = None,
    cores: int | None = None,
    **keys: Any,
) -> CloneAnalysis:
    """`compare_clones` with all else that the workflow gives: targets, null checks, controls and cell types."""
    keys |= {"kind": kind, "controls": controls, "covariates": covariates, "alterations": alterations, "cells": cells}
    keys |= {"clone_column": clone_column, "depth_column": depth_column, "layer": layer, "theta": theta, "fdr": fdr}
    keys |= {"positive_controls": positive_controls, "by": by}
    with using_cores(cores):
        return analyse_prepared(prepare_study(adata, assignments, pairs, keys), pairs)


def pairs_by_position(sites: str | Path, annotation: str | Path, window: int = PairInputs().window) -> pd.DataFrame:
    """Pairs of each clone in a BED file with the genes of a GTF file that start within `window` bases."""
    near = genes_near_sites(read_sites(Path(sites)), read_gene_starts(Path(annotation)), window, str(annotation))
    return near.rename(columns={"id": "gene"})


class PreparedStudy(NamedTuple):
    experiment: Experiment
    labels: Labels
    dispersion: pd.DataFrame
    options: ClonesCall


def prepare_study(
    adata: Any, assignments: pd.DataFrame | None, pairs: WhichPairs, keys: dict[str, Any]
) -> PreparedStudy:
    frames = {key: keys.pop(key, None) for key in ("cells", "positive_controls", "alterations")}
    everything = isinstance(pairs, str) and pairs == "all"
    of_genes = pd.api.types.is_list_like(pairs) and not isinstance(pairs, pd.DataFrame | dict)
    frames |= {"assignments": assignments, "pairs": None if everything or of_genes else pairs}
    theta_table = keys.pop("theta") if isinstance(keys.get("theta"), pd.Series | pd.DataFrame) else None
    options = ClonesCall.parse(keys, "compare_clones")

    matrix = anndata_matrix(adata, options)
    inputs = join_inputs(matrix, {key: _source(frame, key) for key, frame in frames.items()}, options, options)
    if of_genes:
        inputs = _with_genes(inputs, list(pairs), options)
    theta: float | np.ndarray | None = options.theta
    if theta_table is not None:
        frame = theta_table.rename("theta").to_frame() if isinstance(theta_table, pd.Series) else theta_table
        theta = read_theta(Table.from_frame(frame, "theta", index_as="gene"), matrix, options.gene_column)
    store = store_in_memory(matrix.slabs(), *matrix.shape)
    if not options.depth_column:
        refuse_subset_of_genes(adata, store.depth)

    plan = make_plan(inputs, store, options, options.published)
    for note in plan.labels.notes:
        log.warning(note)
    dispersion = dispersion_table(store, layout_of_all_cells(store, inputs.covariates), theta)
    experiment = Experiment(store, plan.comparison, dispersion["theta"].to_numpy())
    return PreparedStudy(experiment, plan.labels, dispersion, options)


def analyse_prepared(study: PreparedStudy, pairs: WhichPairs) -> CloneAnalysis:
    experiment, labels, dispersion, options = study
    parts = list(run_shard(experiment, labels.listed, options))
    raw, chunks = [part.pairs for part in parts], list[pd.DataFrame]()
    of_alterations = joined([part.alterations for part in parts])
    gathered = gather_results(experiment, labels, dispersion, lambda _: raw, of_alterations, options, chunks.append)
    checks = null_checks(experiment, labels, options, options.seed)
    by_type, types = None, None
    if options.by:
        by_type, types = compare_within_types(experiment, labels, options, options.fdr)
    return CloneAnalysis(_as_given(chunks[0], pairs), gathered.alterations, checks, gathered.summary, by_type, types)


def _with_genes(inputs: CloneInputs, genes: list[str], options: ClonesCall) -> CloneInputs:
    """Every clone, paired with each of these genes."""
    if not genes:
        raise UserError('pairs: the list of genes is empty. Name some genes, or give "all".')
    table = Table.from_frame(pd.DataFrame({"gene": genes}), "pairs")
    found = match_genes(table, "gene", inputs.matrix.genes, inputs.matrix.source)
    clone, place = Pairs.crossing(np.arange(len(inputs.clones.names)), np.arange(len(genes)))
    header = "clone" if options.clone_column == "gene" else options.clone_column
    frame = pd.DataFrame({header: inputs.clones.names[clone], "gene": table.frame["gene"].to_numpy()[place]})
    pairs = PairList(frame, header, "gene", clone, found[place])
    return replace(inputs, pairs=pairs, notes=inputs.notes + pairs.notes("pairs"))


def _as_given(table: pd.DataFrame, pairs: WhichPairs) -> pd.DataFrame:
    """The user's own columns and index come back as they were given."""
    if not isinstance(pairs, pd.DataFrame):
        return table
    own = clear_of_results(pairs)
    return pd.concat([own.reset_index(drop=True), table[COLUMNS]], axis=1).set_axis(own.index)


def _source(frame: Any, name: str) -> TableSource:
    return lambda _: None if frame is None else Table.from_frame(frame, name)
