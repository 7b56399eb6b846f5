"""The methods text, written from what the run did."""

from cytoshift.results.clones import CloneResult
from cytoshift.results.composition import CompositionResult
from cytoshift.results.run import RunResults

REFERENCES = (
    "Karagiannis TT, Monti S, Sebastiani P (2023). Bayesian differential analysis of cell type proportions: opinion. "
    "Frontiers in Genetics 14:1205499. doi:10.3389/fgene.2023.1205499",
    "Maurano lab. decal: Differential Expression analysis of Clonal Alterations Local effects. R package and vignette, "
    "github.com/mauranolab/decal",
)
_ADJUSTMENTS = {
    "BH": "the Benjamini-Hochberg method",
    "BY": "the Benjamini-Yekutieli method",
    "holm": "Holm's method",
    "hochberg": "Hochberg's method",
    "bonferroni": "Bonferroni's method",
    "none": "no method",
}
_REPAIRS = {
    "libraries": "Clones were compared within sequencing libraries",
    "depth": "Abundant genes that a clone had clearly changed were left out of its cells' depth",
}


def methods_text(results: RunResults) -> list[str]:
    record = results.provenance
    config, versions = record["config"], record["versions"]
    paragraphs = [f"The analysis used cytoshift {versions['cytoshift'].partition('+')[0]}, with seed {record['seed']}."]
    for name, fit in results.composition.items():
        section = config["composition"]["analyses"][name] if name else config["composition"]
        paragraphs.append(
            f"Analysis {name}: " * bool(name) + _composition(fit, section["formula"], versions["cmdstan"])
        )
    if results.clones:
        paragraphs.append(_clones(results.clones, config["clones"]))
    if "clones" in results.power:
        paragraphs.append(
            "Power in clones was the share of planted changes that the same test called in negative-binomial "
            "simulations."
        )
    if "composition" in results.power:
        paragraphs.append(
            "Power for cell-type abundance was the share of simulated two-group studies in which a planted change "
            "was called, using a normal approximation to the posterior."
        )
    return paragraphs


def _composition(fit: CompositionResult, formula: str, cmdstan: str) -> str:
    facts = fit.facts
    variation = (
        "extended with a heavy-tailed effect of each sample on each cell type, whose variance was partly pooled over "
        "types and groups"
        if facts["model"] == "overdispersed"
        else "as published, without variation between samples"
    )
    return (
        f"Counts of {fit.counts.shape[1]} cell types in {len(fit.counts):,} samples were modelled by Bayesian "
        f"multinomial regression without a reference cell type (Karagiannis et al. 2023), {variation}, with the "
        f"formula {formula}. {facts['chains']} chains of {facts['draws']:,} draws were sampled with CmdStan {cmdstan} "
        "and checked by rank-normalised R-hat, effective sample size, divergences and Geweke's diagnostic. A cell "
        "type's effect was its change in log abundance minus a robust mean of the other types' changes. Two-sided "
        "p-values came from its posterior mean and SD, and were adjusted within each term by the Benjamini-Hochberg "
        f"method, with a threshold of {facts['fdr']:g}."
    )


def _clones(result: CloneResult, section: dict[str, object]) -> str:
    facts = result.facts
    covariates = section["covariates"]
    dispersions = "given" if "theta" in section else "estimated by maximum likelihood and smoothed against expression"
    test = (
        "The clone's summed, capped score residuals were compared with those of random cells of like depth and "
        "covariates, by a saddlepoint approximation to the permutation distribution"
        if facts["test"] == "calibrated"
        else "The clone's coefficient was tested by decal's Wald test"
    )
    return (
        f"In {facts['cells']:,} cells, each clone was compared with "
        f"{'the control clones' if section['controls'] else 'all other cells'} by negative-binomial regression of UMI "
        "counts with depth as an offset, after decal (Maurano lab)"
        + (f", adjusting for {', '.join(covariates)}" if isinstance(covariates, list) and covariates else "")
        + "".join(f". {_REPAIRS[name]}" for name in facts["repairs"])
        + f". Dispersions were {dispersions}. "
        f"{test} ({facts['alternative']}). Genes with a mean count below {section['min_mu']:g} and clones of fewer "
        f"than {section['min_n']} cells were skipped. P-values were adjusted over all pairs by "
        f"{_ADJUSTMENTS[facts['adjust']]}, with a threshold of {facts['fdr']:g}."
    )
