"""The answer of a composition analysis: the study, its findings, and how far to trust them."""

import pandas as pd

from cytoshift.report.findings.abundance import abundance_findings, opening_rows
from cytoshift.report.findings.words import Answer, counted, listing, threshold_in_words
from cytoshift.results.composition import CompositionResult


def composition_answer(name: str, fit: CompositionResult) -> Answer:
    heading = f"Cell-type abundance: {name}" if name else "Cell-type abundance"
    if not fit.converged:
        return Answer(heading, _alarms(fit), [], [], _limits(fit), _study(fit))
    findings, rows = abundance_findings(fit), opening_rows(fit)
    return Answer(heading, _alarms(fit), findings, [_convergence(fit)], _limits(fit), _study(fit), rows)


def _study(fit: CompositionResult) -> list[str]:
    cells, samples = fit.counts.sum(axis=1), fit.samples
    whose = f" from {samples[fit.individuals].nunique():,} individuals ({fit.individuals})" if fit.individuals else ""
    sentences = [
        f"{counted(len(cells), 'sample')}{whose} with {cells.sum():,.0f} cells "
        f"(typically {cells.median():,.0f} a sample), in {fit.counts.shape[1]} cell types."
    ]
    for factor, levels in fit.facts["levels"].items():
        if factor in set(fit.effects["term"]):
            sizes = [f"{level} ({_group_size(samples[samples[factor] == level], fit.individuals)})" for level in levels]
            sentences.append(f"Samples by {factor}: {listing(sizes)}.")
    return [" ".join(sentences), threshold_in_words(fit.facts["fdr"])]


def _group_size(samples: pd.DataFrame, individuals: str | None) -> str:
    if individuals and samples[individuals].duplicated().any():
        return f"{len(samples):,}, from {counted(samples[individuals].nunique(), 'individual')}"
    return f"{len(samples):,}"


def _misfits(fit: CompositionResult) -> str:
    types = list(fit.variability["cell_type"][fit.variability["exceeds_model"]])
    return f"Samples vary more than the model allows in {listing(types)}." if types else ""


def _alarms(fit: CompositionResult) -> list[str]:
    alarms = []
    if not fit.converged:
        alarms.append(
            f"The fit did not converge ({'; '.join(fit.facts['failures'])}), so nothing is marked significant."
        )
    if fit.facts["model"] == "multinomial" and (misfits := _misfits(fit)):
        alarms.append(
            f"{misfits} Its intervals are too narrow and many findings will be false: use model: overdispersed."
        )
    return alarms


def _convergence(fit: CompositionResult) -> str:
    return (
        f"The model was fitted {fit.facts['chains']} times over, and the fits agree: it converged (R-hat at most "
        f"{fit.diagnostics['rhat'].max():.3f}, no divergence, and Geweke's test passed)."
    )


def _limits(fit: CompositionResult) -> list[str]:
    limits = list(fit.facts["notes"])
    if len(fit.effects):
        limits.append(
            "Fold changes are measured against the cell types that did not change. Percentages are plain shares of "
            "all cells, which also move when another type does."
        )
    if fit.facts["model"] != "multinomial" and (misfits := _misfits(fit)):
        limits.append(f"{misfits} Look for a missing covariate.")
    if fit.counts.shape[1] <= 3:
        limits.append(
            "With so few cell types, a rise in one cannot be told from a fall in the others. Read the shares."
        )
    if len(fit.outliers):
        samples = listing(list(fit.outliers["sample"].unique()))
        limits.append(f"Unusual samples, each for at least one cell type: {samples}.")
    return limits
