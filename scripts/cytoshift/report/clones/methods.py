"""The methods text of a clone analysis."""

from collections.abc import Mapping
from typing import Any

from cytoshift.report.references import adjustment
from cytoshift.results.clones import CloneResult

_REPAIRS = {
    "libraries": "Clones were compared within sequencing libraries.",
    "depth": "Abundant genes that a clone had clearly changed were left out of its cells' depth.",
}


def clone_methods(result: CloneResult, config: Mapping[str, Any]) -> list[str]:
    facts = result.facts
    others = "the control clones" if config["controls"] else "all other cells"
    covariates = f", adjusting for {', '.join(config['covariates'])}" if config["covariates"] else ""
    dispersions = "given" if "theta" in config else "estimated by maximum likelihood and smoothed against expression"
    test = (
        "The clone's summed, capped score residuals were compared with those of random cells of like depth and "
        "covariates, by a saddlepoint approximation to the permutation distribution"
        if facts["test"] == "calibrated"
        else "The clone's coefficient was tested by decal's Wald test"
    )
    sentences = [
        f"In {facts['cells']:,} cells, each clone was compared with {others} by negative-binomial regression of UMI "
        f"counts with depth as an offset, after decal (Maurano lab){covariates}.",
        *(_REPAIRS[name] for name in facts["repairs"]),
        f"Dispersions were {dispersions}.",
        f"{test} ({facts['alternative']}).",
        f"Genes with a mean count below {config['min_mu']:g} and clones of fewer than {config['min_n']} cells were "
        "skipped.",
        f"Over all pairs, p-values were {adjustment(facts['adjust'], facts['fdr'])}.",
    ]
    return [" ".join(sentences)]
