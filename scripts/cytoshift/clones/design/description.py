"""Who will be compared with whom, in words, for `cytoshift check`."""

import numpy as np

from cytoshift.clones.design.inputs import CloneInputs, count_pairs
from cytoshift.clones.design.plan import roster_of
from cytoshift.clones.design.roster import assign_roles
from cytoshift.errors import examples
from cytoshift.results.clones import reference_words, worded


def describe_comparison(inputs: CloneInputs) -> list[str]:
    roster, covariates = roster_of(inputs), inputs.covariates
    roles, kind = assign_roles(roster, covariates.described), roster.kind
    lines = [f"Will test {count_pairs(inputs):,} pairs, in {roles.analysed.sum():,} cells."]
    if kind == "guides":
        usual = "one target" if roles.multiplicity == "low" else "several targets"
        lines.append(f"A screen at {roles.multiplicity} multiplicity: most cells with a guide have {usual}.")
    reference = reference_words(kind, int(roles.reference.sum()), roles.against_controls)
    batches = len(np.unique(covariates.group[roles.analysed]))
    within = f", within {batches:,} batches" if batches > 1 else ""
    lines.append(worded("Each clone", kind) + f" is compared with {reference}{within}.")
    if roster.control.sum() > 1:
        lines.append(
            worded(f"The {roster.control.sum():,} control clones are tested too, as a check: ", kind)
            + f"{examples(inputs.clones.names[roster.control])}."
        )
    if alterations := np.count_nonzero(roster.carriers.sum(1)):
        how = "with their guides' cells pooled" if kind == "guides" else "with their clones as the replicates"
        lines.append(worded(f"{alterations:,} alterations are tested {how}.", kind))
    if covariates.cell_type is not None:
        lines.append(f"Pairs are also tested within each cell type: {examples(covariates.cell_type.categories)}.")
    return lines + roles.notes
