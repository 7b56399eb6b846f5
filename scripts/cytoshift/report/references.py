"""The works that a methods text may cite. The report lists those whose citation it finds in the text."""

from collections.abc import Sequence

_WORKS = {
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical "
    "and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    "Benjamini and Yekutieli 2001": "Benjamini Y, Yekutieli D (2001). The control of the false discovery rate in "
    "multiple testing under dependency. Annals of Statistics 29:1165-1188.",
    "Blanchard and Roquain 2009": "Blanchard G, Roquain E (2009). Adaptive false discovery rate control under "
    "independence and dependence. Journal of Machine Learning Research 10:2837-2871.",
    "Carpenter et al. 2017": "Carpenter B, Gelman A, Hoffman MD, Lee D, Goodrich B, Betancourt M, Brubaker M, Guo J, "
    "Li P, Riddell A (2017). Stan: a probabilistic programming language. Journal of Statistical Software 76(1):1-32. "
    "doi:10.18637/jss.v076.i01",
    "Geweke 1992": "Geweke J (1992). Evaluating the accuracy of sampling-based approaches to the calculation of "
    "posterior moments. In Bernardo JM, Berger JO, Dawid AP, Smith AFM (eds), Bayesian Statistics 4, 169-193. Oxford "
    "University Press.",
    "Hochberg 1988": "Hochberg Y (1988). A sharper Bonferroni procedure for multiple tests of significance. Biometrika "
    "75:800-802.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6:65-70.",
    "Karagiannis et al. 2023": "Karagiannis TT, Monti S, Sebastiani P (2023). Bayesian differential analysis of cell "
    "type proportions: opinion. Frontiers in Genetics 14:1205499. doi:10.3389/fgene.2023.1205499",
    "Maurano lab": "Maurano lab. decal: Differential Expression analysis of Clonal Alterations Local effects. "
    "R package and vignette, github.com/mauranolab/decal",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). Rank-normalization, "
    "folding, and localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16:667-718. "
    "doi:10.1214/20-BA1221",
}
_ADJUSTMENTS = {
    "BH": "the Benjamini-Hochberg method (Benjamini and Hochberg 1995), at a false discovery rate",
    "BY": "the Benjamini-Yekutieli method (Benjamini and Yekutieli 2001), at a false discovery rate",
    "holm": "Holm's method (Holm 1979), at a family-wise error rate",
    "hochberg": "Hochberg's method (Hochberg 1988), at a family-wise error rate",
    "bonferroni": "Bonferroni's method, at a family-wise error rate",
}


def cited(paragraphs: Sequence[str]) -> list[str]:
    return [work for citation, work in _WORKS.items() if any(citation in text for text in paragraphs)]


def adjustment(method: str, fdr: float) -> str:
    """What follows "p-values were"."""
    if method == "none":
        return f"not adjusted for multiple testing, and were significant below {fdr:g}"
    return f"adjusted by {_ADJUSTMENTS[method]} of {fdr:g}"
