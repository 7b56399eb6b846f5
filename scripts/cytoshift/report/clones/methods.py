"""The methods text of a clone analysis."""

from collections.abc import Mapping
from typing import Any

from cytoshift.report.references import adjustment
from cytoshift.results.clones import CloneFacts, CloneResult, reference_words, worded
from cytoshift.results.main_hits import MainHits

_REPAIRS = {
    "libraries": "Clones were compared within sequencing libraries.",
    "depth": "Where changed genes had moved a clone's total counts, its depth was taken from a robust mean over genes.",
    "responders": "Cells whose guides changed many genes were left out of those compared with.",
}
_AMONG_CLONES = "Each clone's log ratio was also set against the spread among clones, in a random-effects model."
_BEYOND_CONTROLS = (
    "As the control guides differed more than chance allows, each target's z-score was then divided by the root mean "
    "square of theirs in the same gene, and referred to a t distribution."
)


def clone_methods(result: CloneResult, hits: MainHits, config: Mapping[str, Any]) -> list[str]:
    facts, kind = result.facts, result.facts["kind"]
    others = reference_words(kind, facts["reference_cells"], facts["against_controls"])
    covariates = f", adjusting for {', '.join(config['covariates'])}" if config["covariates"] else ""
    dispersions = "given" if "theta" in config else "estimated by maximum likelihood and smoothed against expression"
    test = (
        "The clone's summed, capped score residuals were compared with those of random cells of like depth and "
        "covariates, by a saddlepoint approximation to the permutation distribution"
        if facts["test"] == "calibrated"
        else "The clone's coefficient was tested by decal's Wald test"
    )
    opening = (
        worded(f"In {facts['cells']:,} cells, each clone was compared with {others} by negative-binomial ", kind)
        + f"regression of UMI counts with depth as an offset, after decal (Maurano lab){covariates}."
    )
    sentences = [
        *(_REPAIRS[name] for name in facts["repairs"]),
        f"Dispersions were {dispersions}.",
        f"{test} ({facts['alternative']}).",
        f"Genes with a mean count below {config['min_mu']:g} and clones of fewer than {config['min_n']} cells were "
        "skipped.",
        *_design(facts, hits),
    ]
    if config.get("by"):
        sentences.append("The tests were repeated within each cell type, and over all types with type as a batch.")
    sentences.append(f"Over all pairs of each table, p-values were {adjustment(facts['adjust'], facts['fdr'])}.")
    return [f"{opening} {worded(' '.join(sentences), kind)}"]


def _design(facts: CloneFacts, hits: MainHits) -> list[str]:
    said, stricter = [], hits.is_stricter
    if facts["kind"] == "guides":
        if facts["multiplicity"] == "low":
            said.append("Cells with guides for more than one target were left out.")
        if facts["alterations"]:
            said.append("Each target was tested in the same way, with the cells of its guides pooled.")
        if stricter:
            said.append(_BEYOND_CONTROLS if hits.of_alterations else _AMONG_CLONES)
        return said
    if facts["calls"]["between_tested"]:
        said.append(_AMONG_CLONES)
    if facts["alterations"]:
        said.append("Alterations were tested by a weighted regression of the clones' log ratios, within batches.")
    return said
