"""The methods text of a composition analysis."""

from cytoshift.results.composition import CompositionResult


def composition_methods(fit: CompositionResult, formula: str, cmdstan: str) -> list[str]:
    facts = fit.facts
    sampling = (
        f"With Stan (CmdStan {cmdstan}; Carpenter et al. 2017), {facts['chains']} Markov chains of {facts['draws']:,} "
        "draws were sampled, and checked by rank-normalised R-hat and effective sample size (Vehtari et al. 2021), "
        "by divergences and by Geweke's diagnostic (Geweke 1992)."
    )
    if not fit.converged:
        sampling += " They failed these checks."
    sentences = [
        f"Counts of {fit.counts.shape[1]} cell types in {len(fit.counts):,} samples were modelled by Bayesian "
        f"multinomial regression without a reference cell type (Karagiannis et al. 2023), with the formula {formula}.",
        _priors(fit),
        sampling,
    ]
    if len(fit.effects):
        sentences += [_baselines(fit), _tests(fit)]
    return [" ".join(sentences)]


def _priors(fit: CompositionResult) -> str:
    if fit.facts["model"] == "multinomial":
        return "As published, the model had no variation between samples, and normal priors of SD 31.6 on coefficients."
    return (
        "The model was extended with an effect of each sample on each cell type, from a symmetric hyperbolic "
        "distribution whose log SD was partly pooled over types and groups, with priors learnt from sixteen public "
        "studies. Differences between groups had normal priors of SD 5 on the natural-log scale."
    )


def _baselines(fit: CompositionResult) -> str:
    compared = fit.effects.drop_duplicates(["term", "baseline"]).groupby("term", sort=False)["baseline"]
    return "The baseline was " + "; ".join(f"{' or '.join(own)} for {term}" for term, own in compared) + "."


def _tests(fit: CompositionResult) -> str:
    sentences = [
        "A cell type's effect was its change in log abundance minus a mean of the other types' changes, weighted by "
        "their precision and their probability of being unchanged. Two-sided p-values were twice the posterior "
        "probability of the opposite sign. Within each term they were weighted by precision and adjusted by an "
        "adaptive form (Blanchard and Roquain 2009) of the Benjamini-Hochberg method (Benjamini and Hochberg 1995), "
        f"at a false discovery rate of {fit.facts['fdr']:g}."
    ]
    if fit.effects.duplicated(["term", "cell_type"]).any():
        sentences.append(
            "Where a term had several comparisons, each type was first tested for any difference with a Wald test. If "
            "any type differed, effects were then tested both within each comparison and within the types that "
            "differed, allowing for the number of comparisons."
        )
    if fit.variability_effects["pvalue"].notna().any():
        sentences.append("Ratios of SDs between groups were tested in an approximate fit that left them unpooled.")
        if fit.facts["random"]:
            sentences.append(f"Those tests allowed for clustering by {' and '.join(fit.facts['random'])}.")
    if len(fit.tree):
        sentences.append("The children of each node of the tree were tested as a composition, in an approximate fit.")
    return " ".join(sentences)
