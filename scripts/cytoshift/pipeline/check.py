"""Reads every input of a config, and either lists all its problems or says what a run would do."""

import tempfile
from pathlib import Path

from cytoshift.clones.design.called import with_calls
from cytoshift.config.calling import CallingJob
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis
from cytoshift.config.power import Power
from cytoshift.config.run import Config
from cytoshift.config.simulation import EIGHT_TYPES, require_types
from cytoshift.errors import Problems, UserError, examples
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.steps.clones import shard_count


def check_config(config: Config, read_counts: bool = True) -> list[str]:
    """A run reads the clones' counts next, to store them, so it needs them here only to complete a list of problems."""
    problems, found = Problems(), []
    for name, analysis in config.analyses.items():
        with problems.collect(f"analysis {name}: " if name else ""):
            found += _check_composition(config, name, analysis)
    with problems.collect():
        if config.analyses:
            from cytoshift.composition.fit.cmdstan import named_cmdstan

            named_cmdstan(config.cmdstan)
    with problems.collect():
        planned = _check_power(config, config.power) if config.power else []
    with tempfile.TemporaryDirectory() as scratch:
        clones, calls, clones_known = config.clones, Path(scratch), config.clones is None
        with problems.collect():
            if clones:
                lines, clones_known = _check_clones(clones, read_counts or bool(problems.found), calls)
                found += lines
                clones = with_calls(clones, calls)
        if clones_known and (config.fates or config.expansion):
            from cytoshift.pipeline.check_fates import check_expansion, check_fates

            with problems.collect():
                found += check_fates(config.fates, clones) if config.fates else []
            with problems.collect():
                found += check_expansion(config.expansion, clones) if config.expansion else []
    problems.raise_any()
    return found + planned


def _check_power(config: Config, power: Power) -> list[str]:
    kinds = [kind for kind in ("clones", "composition") if getattr(power, kind)]
    problems, found = Problems(), [f"Power: will simulate {' and '.join(kinds)}."]
    for kind, unused in config.unused_power_keys.items():
        if given := getattr(power, kind).changed(*sorted(unused)):
            found.append(f"  Your data take the place of {examples(given)} in power.{kind}, which will not be used.")
    with problems.collect():
        if power.clones and power.clones.matrix:
            from cytoshift.io.matrices.matrix import open_matrix

            totals = open_matrix(MatrixInputs(matrix=power.clones.matrix)).cell_totals()
            found.append(f"  Clones will be modelled on {len(totals):,} cells of mean depth {totals.mean():,.0f}.")
    with problems.collect():
        if (study := power.composition) and config.pilot is None:
            require_types(study.proportions or EIGHT_TYPES, study.cell_types, "power.composition.cell_types")
    problems.raise_any()
    return found


def _check_composition(config: Config, name: str, analysis: Analysis) -> list[str]:
    from cytoshift.composition.design.contrasts import build_contrasts
    from cytoshift.composition.design.describe import describe_samples
    from cytoshift.composition.design.replication import has_replicates
    from cytoshift.composition.design.study import build_study
    from cytoshift.io.composition.samples import read_samples

    study, notes = build_study(read_samples(analysis, analysis.columns), analysis, analysis.baseline)
    design, counts = study.design, study.counts
    if config.power and config.power.composition and config.pilot == name:
        require_types(counts.columns, config.power.composition.cell_types, "power.composition.cell_types")
    title = f"Composition ({name})" if name else "Composition"
    lines = [
        f"Cell types: {examples(counts.columns, 60)}.",
        *describe_samples(study),
        f"Will fit {analysis.formula} with the {analysis.model} model, in {analysis.chains} chains.",
    ]
    for contrast in build_contrasts(design, analysis):
        labels = contrast.labels(design)
        line = "Will test {term}: {level} against {baseline}".format(**labels)
        if labels["within"]:
            line += f", within {labels['within']}"
        if not has_replicates(design, contrast.row(design)):
            line += ", but a group has no replicate, so nothing can be called"
        lines.append(f"{line}.")
    heading = f"{title}: {len(counts):,} samples, {counts.to_numpy().sum():,} cells, {counts.shape[1]} cell types."
    return [heading, *(f"  {line}" for line in [*lines, *notes])]


def _check_clones(clones: Clones, read_counts: bool, calls: Path) -> tuple[list[str], bool]:
    """Also says whether the cells' clones are known. Calls go to the folder `calls`, but only if counts are read."""
    from cytoshift.clones.design.description import describe_comparison
    from cytoshift.clones.design.inputs import read_clone_files, read_given_theta, refuse_empty_droplets
    from cytoshift.io.matrices.matrix import open_matrix

    problems = Problems()
    with problems.collect():
        matrix = open_matrix(clones)
    if not any(path.exists() for path in input_files(clones)):
        problems.add("clones: none of its files exists. If the study has no clones, delete that section.")
    if problems.found:
        tables = set(input_files(clones)) - set(input_files(clones, "matrix"))
        raise UserError(
            *problems.found,
            *(f"{path}: no such file. Correct the path." for path in sorted(tables) if not path.exists()),
        )
    calling = []
    if clones.assignments is None:
        from cytoshift.clones.calling.check import try_calling
        from cytoshift.clones.calling.sources import source_of

        if source := source_of(matrix, job := CallingJob(**clones.only(CallingJob))):
            if not read_counts and all(path.exists() for path in input_files(clones)):
                return [f"Clones: {matrix.shape[0]:,} cells, whose guides or clones are yet to be called."], False
            calling = try_calling(matrix, job, source, calls)
    with problems.collect():
        inputs = read_clone_files(matrix, with_calls(clones, calls))
        comparison = describe_comparison(inputs)
    with problems.collect():
        read_given_theta(matrix, clones.theta, clones.gene_column)
    if read_counts or problems.found:
        with problems.collect():
            totals = matrix.cell_totals()
        if not problems.found:
            refuse_empty_droplets(inputs, totals)
    problems.raise_any()
    lines = [
        f"Clones: {matrix.shape[0]:,} cells, {matrix.shape[1]:,} genes, {len(inputs.clones.names):,} {inputs.kind}.",
        *(f"  {line}" for line in calling),
        f"  {inputs.clones.describe()}",
        *(f"  {line}" for line in inputs.covariates.readings),
        *(f"  {line}" for line in comparison),
        f"  Will use the {clones.test} test. Jobs that share the pairs: {shard_count(clones)}.",
        *(f"  {note}" for note in inputs.notes),
    ]
    return lines, True
