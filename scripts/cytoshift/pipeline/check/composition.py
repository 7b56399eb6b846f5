"""Reads the inputs of a composition analysis, and says what a run would do with them."""

from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.describe import describe_samples
from cytoshift.composition.design.replication import has_replicates
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.attempts import draws_after
from cytoshift.config.composition import Analysis
from cytoshift.config.run import Config
from cytoshift.config.simulation import require_types
from cytoshift.errors import examples
from cytoshift.io.composition.samples import read_samples
from cytoshift.pipeline.check.estimate import Checked, composition_cost
from cytoshift.report.findings.comparisons import Comparison


def check_composition(config: Config, name: str, analysis: Analysis) -> Checked:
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
        line = Comparison(**contrast.labels(design)).planned
        if not has_replicates(design, contrast.row(design)):
            line += ", but a group has no replicate, so nothing can be called"
        lines.append(f"{line}.")
    heading = f"{title}: {len(counts):,} samples, {counts.to_numpy().sum():,} cells, {counts.shape[1]} cell types."
    draws = draws_after(1, analysis.draws, counts.size)
    cost = composition_cost(len(counts), len(counts.columns), analysis.chains, draws, design.overdispersed)
    return Checked([heading, *(f"  {line}" for line in [*lines, *notes])], cost)
