"""Which cell types arise from the same clones?

Large clones hold many types by chance. So the number of clones that hold both of two types is compared with what
it would be if the types were dealt out again among the clones' cells, within each stratum. A clone that takes n of a
stratum's N cells then misses r given cells with chance C(N - r, n) / C(N, n), and

    P(has both) = 1 - P(lacks one) - P(lacks the other) + P(lacks both).

The sum over clones is taken to be binomial, with the mean and variance that it would have if they were independent.
They compete for the same cells, so its real variance is smaller, and the p-values err on the safe side.
"""

import numpy as np
import pandas as pd
from scipy import sparse, special

from cytoshift.fates.bias.comparison import TypedCells, tally
from cytoshift.multiple_testing import adjust

MOST_TYPES = 100
_IMPOSSIBLE = -1e3  # the log of a chance of zero, which stays finite in a product


def coupling_table(cells: TypedCells, fdr: float) -> pd.DataFrame:
    """A row for each pair of the commonest types. Clones of one cell can share nothing, and take no part."""
    several = cells.clones.sizes >= 2
    strata, types = cells.stratum.max() + 1, len(cells.types)
    dealt = cells.clones.cell[np.repeat(several, cells.clones.sizes)]
    counts = np.bincount(cells.stratum[dealt] * types + cells.cell_type[dealt], minlength=strata * types)
    counts = counts.reshape(strata, types)
    kept = np.sort(np.argsort(-counts.sum(0), kind="stable")[: min(MOST_TYPES, np.count_nonzero(counts.sum(0)))])
    has = tally(cells.clones, cells.cell_type, types)[several][:, kept].sign()
    first, second = np.triu_indices(len(kept), 1)
    shared = (has.T @ has).toarray()[first, second]
    mean, variance = _moments_by_chance(tally(cells.clones, cells.stratum, strata)[several], counts, kept)

    pvalue = _binomial_pvalues(shared, mean, variance)
    adjusted = adjust(pvalue)
    return pd.DataFrame(
        {
            "cell_type": cells.types[kept[first]],
            "other_type": cells.types[kept[second]],
            "shared_clones": shared.astype(int),
            "expected_clones": mean,
            "log2_ratio": np.log2((shared + 0.5) / (mean + 0.5)),
            "pvalue": pvalue,
            "p_adjusted": adjusted,
            "significant": adjusted < fdr,
        }
    )


def _moments_by_chance(
    in_strata: sparse.csr_array, counts: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Clones that take as many cells from the same stratum share that factor, which is worked out once.
    (stratum, drawn), draw = np.unique([in_strata.indices, in_strata.data.astype(int)], axis=1, return_inverse=True)
    makes = sparse.csr_array((np.ones(draw.size), draw.ravel(), in_strata.indptr), (in_strata.shape[0], len(drawn)))
    total, drawn = counts.sum(1)[stratum, None], drawn[:, None]
    log_factorial = special.gammaln(np.arange(counts.sum() + 1) + 1)

    def chance_of_missing(marked: np.ndarray) -> np.ndarray:
        rest = total - marked[stratum]
        ways = log_factorial[rest] - log_factorial[np.maximum(rest - drawn, 0)]
        all_ways = log_factorial[total] - log_factorial[total - drawn]
        return np.exp(makes @ np.where(rest >= drawn, ways - all_ways, _IMPOSSIBLE))

    of_type = counts[:, kept]
    lacks = chance_of_missing(of_type)
    means, variances = [np.empty(0)], [np.empty(0)]
    for one in range(len(kept) - 1):
        lacks_both = chance_of_missing(of_type[:, [one]] + of_type[:, one + 1 :])
        has_both = np.clip(1 - lacks[:, [one]] - lacks[:, one + 1 :] + lacks_both, 0, 1)
        means.append(has_both.sum(0))
        variances.append((has_both * (1 - has_both)).sum(0))
    return np.concatenate(means), np.concatenate(variances)


def _binomial_pvalues(count: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Two-sided. The binomial has the given moments; a count past its end is taken to be at the end."""
    mean = np.maximum(mean, 1e-9)
    chance = np.clip(1 - variance / mean, 1e-9, 1 - 1e-9)
    trials = mean / chance
    count = np.minimum(count, np.ceil(trials))
    at_least = np.where(count > 0, special.betainc(np.maximum(count, 1), trials - count + 1, chance), 1)
    at_most = np.where(count < trials, special.betaincc(count + 1, np.maximum(trials - count, 1e-9), chance), 1)
    return np.where(variance > 1e-6, np.clip(2 * np.minimum(at_least, at_most), 1e-100, 1), 1)
