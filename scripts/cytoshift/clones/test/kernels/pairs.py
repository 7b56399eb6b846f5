"""The loop over genes and their pairs."""

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.effect import (
    CELLS,
    COUNTS,
    EXPECTED,
    PEARSON,
    TERMS,
    Clone,
    Gene,
    expand,
    fit_pair,
)
from cytoshift.clones.test.kernels.null_model import fit_null, load_gene
from cytoshift.clones.test.kernels.permutation import Pool, permutation_z, tail_floor
from cytoshift.clones.test.kernels.scores import BINS, Scores, empty_scores, fill_scores
from cytoshift.compiled import inner_kernel, kernel

# The rows of the output.
FIELDS = ("total", "rest_total", "fold", "information", "asymmetry", "pearson", "exposure", "edge", "z", "floor")
_TOTAL, _REST_TOTAL, _FOLD, _INFORMATION, _ASYMMETRY, _PEARSON, _EXPOSURE, _EDGE, _Z, _FLOOR = range(len(FIELDS))
_FEW_CELLS = 100


@kernel
def fit_genes(
    entries: np.ndarray,
    offsets: np.ndarray,
    genes: np.ndarray,
    thetas: np.ndarray,
    pair_start: np.ndarray,
    pair_clone: np.ndarray,
    layout: CellLayout,
    clones: Membership,
    permute: bool,
    clone_means: np.ndarray,
) -> np.ndarray:
    """FIELDS x pairs. A gene whose theta is NaN is only counted.

    `clone_means` (2 x genes x clones) gets every clone's log ratio to the null, and its variance.
    """
    cells, groups, strata = len(layout.depth), len(layout.group_start) - 1, len(layout.stratum_group)
    largest = max(np.diff(clones.start).max(), 1)
    gene = Gene(np.empty(cells), np.empty(cells), np.empty((groups, 3, TERMS)), np.empty((groups, 5)))
    scores = empty_scores(cells, strata)
    clone = Clone(
        np.empty(largest), np.empty(largest), np.empty(largest), np.zeros(groups + 1, np.int64),
        np.empty(groups, np.int64), np.empty(groups), np.empty(groups), np.empty(groups),
    )  # fmt: skip
    pool = Pool(
        np.empty(strata, np.int64), np.empty(strata), np.empty(strata),
        np.empty((strata, BINS)), np.empty(BINS),
    )  # fmt: skip
    ones = np.ones(largest)
    y, reference = gene.y, layout.reference
    out = np.full((len(FIELDS), len(pair_clone)), np.nan)

    for g in range(len(genes)):
        theta = thetas[g]
        load_gene(entries, offsets, genes[g], layout.position, y)
        gene_total = reference_total = pearson = count_step = 0.0
        for i in range(cells):
            gene_total += y[i]
            reference_total += y[i] * reference[i]
        fitted = gene_total > 0 and not np.isnan(theta)
        if fitted:
            fit_null(y, theta, layout, gene.m)
            expand(gene, theta, layout)
            pearson = gene.totals[:, PEARSON].sum()
            if permute:
                count_step = fill_scores(y, gene.m, theta, layout, scores)
            _fill_clone_means(y, gene.m, theta, pearson / gene.totals[:, CELLS].sum(), clones, clone_means[:, g])

        pairs = slice(pair_start[g], pair_start[g + 1])
        _count_pairs(y, reference, reference_total, clones, pair_clone[pairs], out[:, pairs])
        if fitted:
            _fit_pairs(
                gene,
                theta,
                pearson,
                scores,
                count_step,
                layout,
                clones,
                pair_clone[pairs],
                clone,
                pool,
                ones,
                out[:, pairs],
            )
    return out


@inner_kernel
def _count_pairs(
    y: np.ndarray,
    reference: np.ndarray,
    reference_total: float,
    clones: Membership,
    chosen: np.ndarray,
    out: np.ndarray,
) -> None:
    for pair, own in enumerate(chosen):
        total = inside = 0.0
        for cell in clones.cell[clones.start[own] : clones.start[own + 1]]:
            total += y[cell]
            inside += y[cell] * reference[cell]
        out[_TOTAL, pair], out[_REST_TOTAL, pair] = total, reference_total - inside


@inner_kernel
def _fit_pairs(
    gene: Gene, theta: float, pearson: float, scores: Scores, count_step: float, layout: CellLayout,
    clones: Membership, chosen: np.ndarray, clone: Clone, pool: Pool, ones: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """A `count_step` of zero leaves out the permutation test."""
    stratum, reference = layout.stratum, layout.reference
    for pair, own in enumerate(chosen):
        members = clones.cell[clones.start[own] : clones.start[own + 1]]
        runs, fold, edge = _load_clone(members, gene, layout, clone)
        if not runs:
            continue
        fold, information, asymmetry, change, exposure = fit_pair(
            gene, clone, runs, ones, theta, layout, fold, edge == 0
        )
        out[_FOLD, pair], out[_INFORMATION, pair], out[_ASYMMETRY, pair] = fold, information, asymmetry
        out[_PEARSON, pair], out[_EXPOSURE, pair], out[_EDGE, pair] = pearson + change, exposure, edge
        if count_step:
            z = out[_Z, pair] = permutation_z(members, scores, count_step, edge < 0, stratum, reference, pool)
            if abs(z) > 1 and len(members) <= _FEW_CELLS:
                out[_FLOOR, pair] = tail_floor(members, scores, stratum, reference, z > 0)


@inner_kernel
def _load_clone(members: np.ndarray, gene: Gene, layout: CellLayout, clone: Clone) -> tuple[int, float, int]:
    """Copies the clone's cells and sets starting rates. Returns its runs, a starting fold change, and an edge.

    The edge is -1 where the clone has no count and 1 where the other cells have none. The likelihood then
    has no maximum, and the fold change is the one that half a count more on both sides would give.
    """
    y, m, inside, run_start, run_group, rates, _, _ = clone
    gene_y, gene_m, _, totals = gene
    reference, group_start, stratum, stratum_group = (
        layout.reference, layout.group_start, layout.stratum, layout.stratum_group,
    )  # fmt: skip
    runs = at = 0
    above = below = 0.0
    while at < len(members):
        group = stratum_group[stratum[members[at]]]
        stop = run_start[runs]
        count = expected = 0.0
        rest_cells, rest_count, rest_expected = (
            totals[group, CELLS],
            totals[group, COUNTS],
            totals[group, EXPECTED],
        )
        while at < len(members) and members[at] < group_start[group + 1]:
            cell = members[at]
            y[stop], m[stop], inside[stop] = gene_y[cell], gene_m[cell], reference[cell]
            count, expected = count + y[stop], expected + m[stop]
            rest_cells -= inside[stop]
            rest_count -= inside[stop] * y[stop]
            rest_expected -= inside[stop] * m[stop]
            at, stop = at + 1, stop + 1
        if rest_cells > 0:
            # Mantel and Haenszel's ratio, which is close to the answer.
            share = expected / (expected + rest_expected)
            above, below = above + count * (1 - share), below + rest_count * share
            rates[runs] = (rest_count + 0.01 * expected) / (rest_expected + 0.01 * expected)
            run_group[runs], run_start[runs + 1] = group, stop
            runs += 1
    if above > 0 and below > 0:
        return runs, above / below, 0
    return runs if above + below > 0 else 0, (above + 0.5) / (below + 0.5), 1 if above > 0 else -1


@inner_kernel
def _fill_clone_means(
    y: np.ndarray, m: np.ndarray, theta: float, scale: float, clones: Membership, out: np.ndarray
) -> None:
    start, cell = clones
    for clone in range(len(start) - 1):
        count, expected, square = 0.5, 0.5, 0.0
        for at in range(start[clone], start[clone + 1]):
            count += y[cell[at]]
            expected += m[cell[at]]
            square += m[cell[at]] ** 2
        log_ratio = np.log(count / expected)
        # The Poisson part is the variance that makes a Wald statistic equal the likelihood ratio's.
        deviance = 2 * (count * log_ratio - count + expected)
        poisson = log_ratio**2 / deviance if deviance > 1e-6 else 1 / expected
        out[0, clone], out[1, clone] = log_ratio, scale * (poisson + square / (theta * expected**2))
