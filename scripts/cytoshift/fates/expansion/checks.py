"""Comparisons in which no clone should be found, through the test of the real ones."""

from dataclasses import replace

import numpy as np

from cytoshift.fates.expansion.layout import Layout
from cytoshift.fates.expansion.test import SizeTest
from cytoshift.results.expansion import REDRAW_CHECK, SPLIT_CHECK

_MOST_CLONES = 3000


def null_pvalues(test: SizeTest, rng: np.random.Generator) -> dict[str, np.ndarray]:
    counts, layout = test.counts[rng.permutation(len(test.counts))[:_MOST_CLONES]], test.layout
    checks = {REDRAW_CHECK: _redrawn(counts, test.depths.log_depth, layout, rng)}
    if layout.spare_replicates >= 2:
        checks[SPLIT_CHECK] = _split_at_random(counts, layout, rng)
    return checks


def _redrawn(counts: np.ndarray, log_depth: np.ndarray, layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """Each clone's cells are dealt out again among the samples of their block."""
    edges = layout.block_start[1:-1]
    blocks = zip(np.split(counts, edges, axis=1), np.split(np.exp(log_depth), edges), strict=True)
    dealt = np.hstack([rng.multinomial(own.sum(1).astype(int), depth / depth.sum()) for own, depth in blocks])
    return _pvalues(dealt.astype(float), layout, next(iter(layout.contrasts.values())))


def _split_at_random(counts: np.ndarray, layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """A made-up covariate, unrelated to the formula's, sets replicates against each other."""
    block = np.repeat(np.arange(len(layout.block_start) - 1), np.diff(layout.block_start))
    covariate = rng.normal(size=len(block))
    covariate -= (np.bincount(block, covariate) / np.bincount(block))[block]
    covariate -= layout.design @ (covariate @ layout.design) / len(block)
    covariate /= covariate.std()
    widened = replace(layout, design=np.column_stack([layout.design, covariate]))
    return _pvalues(counts, widened, covariate / len(block))


def _pvalues(counts: np.ndarray, layout: Layout, contrast: np.ndarray) -> np.ndarray:
    return SizeTest(counts, np.zeros(counts.shape[1]), layout).changes(contrast).pvalue
