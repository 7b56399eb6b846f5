"""The steps that test clone and gene pairs."""

import math

from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import Clones, DispersionJob, PairsJob, Testing, TestOptions
from cytoshift.pipeline.inputs import files_read_as, input_files, megabytes
from cytoshift.pipeline.plan import Plan, tables_in
from cytoshift.results import clones as tables

# A gzipped matrix of this size, with all pairs, makes two shards. Beyond it, shards grow in both number and length.
_MEGABYTES_OF_TWO_SHARDS = 1200
_MEGABYTES_OF_ONE_SHARD = 5
_MOST_SHARDS = 64


def add_clone_steps(plan: Plan, clones: Clones) -> None:
    config, shards = plan.config, shard_count(clones)
    store = plan.add("store_counts", {"inputs": clones.only(MatrixInputs)}, files=files_read_as(clones, MatrixInputs))
    dispersions = plan.add(
        "estimate_dispersions",
        {"inputs": clones.only(DispersionJob)},
        files=files_read_as(clones, DispersionJob),
        after=[store],
        tables=tables_in("clones", clones, tables.DISPERSION),
    )
    pairs = plan.add(
        "list_pairs",
        {"inputs": clones.only(PairsJob), "published": clones.published},
        files=files_read_as(clones, PairsJob),
        after=[store, *plan.of_rule("call_assignments")],
    )
    experiment = [store, dispersions, pairs]
    tests = plan.add("test_shard", {"options": clones.only(TestOptions), "shard_count": shards}, after=experiment)
    plan.add(
        "gather_shards",
        {"options": clones.only(Testing) | {"seed": config.seed, "fdr": config.fdr}},
        after=[*experiment, tests],
        tables=tables_in(
            "clones", clones, tables.PAIRS, tables.SIGNIFICANT_PAIRS, tables.ALTERATIONS, tables.POSITIVE_CONTROLS
        ),
        bundle="clones",
    )
    plan.add(
        "check_nulls",
        {"options": clones.only(TestOptions), "seed": config.seed},
        after=experiment,
        tables=tables_in("clones", clones, tables.NULL_CHECKS, tables.NULL_CHECK_PAIRS),
        bundle="null_checks",
    )
    if clones.by:
        plan.add(
            "compare_cell_types",
            {"options": clones.only(Testing), "fdr": config.fdr},
            after=experiment,
            tables=tables_in("clones", clones, tables.BY_TYPE, tables.SIGNIFICANT_BY_TYPE),
            bundle="cell_types",
        )


def shard_count(clones: Clones) -> int:
    if clones.shards != "auto":
        return clones.shards
    size = megabytes(input_files(clones, "matrix"))
    if clones.pairs != "all":
        size /= 4  # listed pairs need only some of the genes
    if size < _MEGABYTES_OF_ONE_SHARD:
        return 1
    return min(2 * math.ceil(math.sqrt(size / _MEGABYTES_OF_TWO_SHARDS)), _MOST_SHARDS)
