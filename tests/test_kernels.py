"""What the compiled code promises: a store that gives back its counts, results that ignore their company, a cache."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assigned, named_adata
from scipy import sparse, stats

from cytoshift import compare_clones, limits
from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import lay_out_cells
from cytoshift.clones.design.totals import SetTotals, gene_counts
from cytoshift.clones.test.kernels.score_sums import score_sum_deviates
from cytoshift.compiled import compiled_sources
from cytoshift.io.matrices import store
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.transpose import read_entry, sort_by_gene
from cytoshift.locations import PACKAGE
from cytoshift.threads import using_cores


@pytest.mark.parametrize("order", ["by cell", "by gene", "shuffled"])
def test_the_store_gives_back_every_count(tmp_path, order):
    """With counts on both sides of what one word holds."""
    rng = np.random.default_rng(0)
    values = [0, 1, 2, 126, 127, 128, 255, 10_000_000]
    counts = rng.choice(values, (2500, 300), p=[0.2, 0.5, 0.25, *[0.01] * 5])
    counts[:, 7], counts[:, 8], counts[11] = 0, counts[:, 8] % 3, 0
    stored = sparse.csc_array(counts).tocoo() if order == "by gene" else sparse.coo_array(counts)
    entries = Entries(stored.row, stored.col, stored.data)
    if order == "shuffled":
        entries = entries.take(rng.permutation(stored.nnz))
    slabs = [entries.take(part) for part in (slice(0), slice(450_000), slice(450_000, None))]
    files = tmp_path / "counts.bin", tmp_path / "counts.npz"
    store.write_store(slabs, *counts.shape, *files)
    with using_cores(2):
        in_memory = store.store_in_memory(slabs, *counts.shape)

    for own in (store.open_store(*files), in_memory):
        position = np.arange(len(counts), dtype=np.int32)
        np.testing.assert_array_equal([gene_counts(own, gene, position) for gene in range(300)], counts.T)
        sets = Membership(np.array([0, 900, 2500]), np.r_[position[:900], position[500:2100]])
        totals = SetTotals(own, lay_out_cells(np.ones(len(counts))), sets).counts(np.arange(3, 300, 2))
        np.testing.assert_array_equal(totals.T, [counts[:900, 3::2].sum(0), counts[500:2100, 3::2].sum(0)])
        np.testing.assert_array_equal([own.depth, own.detected], [counts.sum(1), (counts > 0).sum(1)])
        np.testing.assert_array_equal([own.gene_total, own.gene_peak], [counts.sum(0), counts.max(0)])


def test_cells_far_apart_keep_their_numbers():
    """Gaps on both sides of what one word holds, up to the last cell that a matrix may have."""
    cell = np.r_[np.cumsum([0, 1, 511, 512, 513, 65_535, 65_536, 3]), limits.LIMITS["cells"] - 1]
    count = np.arange(1, len(cell) + 1)
    words = sort_by_gene(Entries(cell, np.zeros(len(cell)), count), 1).words
    own, at, found = 0, 0, []
    while at < len(words):
        own, value, at = read_entry(words.astype(np.uint64), np.uint64(at), np.uint64(own))
        found.append((own, value))
    assert found == list(zip(cell, count, strict=True))


@pytest.mark.parametrize("controls", [[], ["k0", "k1"]])
def test_a_pair_does_not_depend_on_the_other_genes_or_the_cores(monkeypatch, controls):
    """Genes are fitted eight at a time, and those of very different counts converge at different steps."""
    monkeypatch.setattr(store, "_BLOCK_WORDS", 8000)
    rng = np.random.default_rng(1)
    mean = rng.lognormal(0, 0.5, (1200, 1)) * rng.lognormal(0, 2, 60)
    mean[200:260] *= rng.choice([0, 1, 1, 30], 60)
    counts = rng.negative_binomial(2, 2 / (2 + mean))
    adata = named_adata(counts, depth=counts.sum(1) + 1, well=rng.choice(list("abc"), 1200), age=rng.normal(size=1200))
    clones = assigned(**{f"k{number}": range(100 * number, 100 * number + 60) for number in range(12)})
    keys = {"depth_column": "depth", "covariates": ["well", "age"], "controls": controls}
    everything = compare_clones(adata, clones, "all", cores=1, **keys)
    pd.testing.assert_frame_equal(compare_clones(adata, clones, "all", cores=3, **keys), everything, check_exact=True)

    some = everything.sample(40, random_state=0)
    listed = compare_clones(adata, clones, some[["clone", "gene"]].astype(str), **keys)
    assert listed["pvalue"].notna().sum() > 20
    for column in ("lfc", "z", "lfc_lower", "xb", "pvalue_between"):
        np.testing.assert_array_equal(listed[column], some[column], column)


@pytest.mark.parametrize("drawn", [20, 150])
def test_tails_agree_with_the_exact_distribution_of_a_sum(drawn):
    """Skewed scores in three strata, from where four cumulants give the tail to where the saddlepoint does."""
    rng = np.random.default_rng(2)
    size, largest = 600, 15
    score = np.minimum(rng.geometric(0.3, (3, size)) - 1, largest)
    exact = np.ones(1)
    for own in score:
        ways = np.zeros((drawn + 1, drawn * largest + 1))  # to take so many units, with such a sum
        ways[0, 0] = 1
        for value in own:
            ways[1:, value:] = ways[1:, value:] + ways[:-1, : ways.shape[1] - value]
        exact = np.convolve(exact, ways[-1] / ways[-1].sum())

    leanings = np.linspace(-5, 5, 41) / np.sqrt(drawn * (1 - drawn / size)) / 4
    keys = leanings[:, None, None] * score + rng.gumbel(size=(len(leanings), 3, size))
    units = np.sort(np.argsort(-keys)[:, :, :drawn]) + size * np.arange(3)[:, None]
    sets = Membership(3 * drawn * np.arange(len(leanings) + 1), units.ravel())
    z = score_sum_deviates(score.ravel(), sets, np.repeat(np.arange(3), size), np.ones(3 * size))
    sums = score.ravel()[units].sum((1, 2))
    tail = np.minimum(exact.cumsum(), exact[::-1].cumsum()[::-1])[sums]
    assert tail.min() < 1e-6
    np.testing.assert_allclose(stats.norm.sf(np.abs(z))[tail < 0.3], tail[tail < 0.3], rtol=0.1)


def test_an_edit_recompiles_only_the_kernels_that_use_it():
    test, calling = PACKAGE / "clones/test/kernels", PACKAGE / "clones/calling"
    sources = compiled_sources(test / "pairs.py")
    assert {test / "saddlepoint.py", test / "lanes.py", PACKAGE / "io/matrices/transpose.py"} <= sources
    assert not any(calling in path.parents for path in sources)
    assert not any(test in path.parents for path in compiled_sources(calling / "mixture.py"))


USES_A_KERNEL = """
import numpy as np
from cytoshift.io.matrices import transpose
from cytoshift.io.matrices.entries import Entries
assert transpose.sort_by_gene(Entries(*np.ones((3, 1), int)), 2).gene_total.tolist() == [0, 1]
print("cached" if transpose._sort.stats.cache_hits else "compiled")
"""


def test_a_read_only_cache_is_used(tmp_path):
    cache, empty, home = (tmp_path / name for name in ("cache", "empty", "home"))
    empty.mkdir()
    home.mkdir()
    # Root may write anywhere, unless it gives up that right.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to see a folder as read-only")

    def said(folder):
        environment = os.environ | {"CYTOSHIFT_CACHE": str(folder), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
        return subprocess.check_output([*unprivileged, sys.executable, "-c", USES_A_KERNEL], env=environment, text=True)

    assert said(cache) == "compiled\n"
    for path in (*cache.rglob("*"), cache, empty, home):
        path.chmod(0o555)
    assert said(cache) == "cached\n"
    assert said(empty) == "compiled\n"
    assert not [*empty.iterdir(), *home.iterdir()]


AFTER_SETUP = """
import importlib
from numba.core.dispatcher import Dispatcher
from cytoshift.cli.precompile import compile_kernels
from cytoshift.io.matrices.transpose import read_entry, sort_by_gene
from cytoshift.locations import PACKAGE
compile_kernels()
files = [path for path in PACKAGE.rglob("*.py") if "\\n@kernel" in path.read_text()]
modules = [importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)) for path in files]
kernels = {own for module in modules for own in vars(module).values() if isinstance(own, Dispatcher)}
assert len(kernels) > 10
within_others = {name for own in kernels for name in own.py_func.__code__.co_names}
print(*{own.__name__ for own in kernels if not own.stats.cache_hits} - within_others)
"""


@pytest.mark.slow
def test_setup_leaves_no_kernel_to_compile():
    """A kernel that is named here needs a call in `compile_kernels`."""
    for _ in ("fills the cache", "reads it"):
        not_from_cache = subprocess.check_output([sys.executable, "-c", AFTER_SETUP], text=True).split()
    assert not_from_cache == []
