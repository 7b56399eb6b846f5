"""The report's words, its choice of pairs to look up, and a screen's section."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from helpers import assigned, named_adata

from cytoshift import analyse_clones, figures
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.report.clones import pair_tables
from cytoshift.report.clones.cells import cells_by_pair
from cytoshift.report.clones.lookup import look_up
from cytoshift.report.clones.section import clone_parts
from cytoshift.report.findings.words import interval_in_words
from cytoshift.report.tables.table import Table

TARGET = "=T$1$"


@pytest.mark.parametrize(
    ("lower", "upper", "words"),
    [
        (1, 2, "2.0 to 4.0-fold higher"),
        (-3, -1, "2.0 to 8.0-fold lower"),
        (-1, 2, "2.0-fold lower to 4.0-fold higher"),
        (-np.inf, -2, "4.0-fold lower, or more"),
    ],
)
def test_an_interval_reads_from_the_smaller_change(lower, upper, words):
    assert interval_in_words(lower, upper) == words


def test_the_look_up_keeps_the_strongest_and_says_what_each_name_lacks():
    rows = pd.MultiIndex.from_product([list("abcde"), range(200)], names=["gene", "clone"]).to_frame(index=False)
    rows["pvalue"] = np.where(rows["gene"] == "c", np.nan, np.random.default_rng(0).random(len(rows)))
    rows["status"] = np.where(rows["gene"] == "c", "mean count below min_mu", "tested")
    found = look_up((rows[first : first + 70] for first in range(0, len(rows), 70)), ["gene"], 50)
    strongest = rows.nsmallest(50, "pvalue").sort_index()
    assert list(found.rows["pvalue"]) == list(strongest["pvalue"])
    assert found.tested == 800
    assert found.remarks["a"] == f"This file holds {sum(strongest['gene'] == 'a')} of the 200 tested pairs of a."
    assert found.remarks["c"] == "c was not tested: the gene has too few counts."


@pytest.fixture(scope="module")
def screen():
    """Ten guides of 40 cells, two to a target. One target silences g0, and another triples g1."""
    counts = np.random.default_rng(1).poisson(6, (400, 60))
    counts[:80, 0], counts[80:160, 1] = 0, 3 * counts[80:160, 1]
    guides = assigned(**{f"sg{guide}": range(40 * guide, 40 * guide + 40) for guide in range(10)})
    targets = pd.DataFrame({"guide": guides["clone"].unique(), "target": np.repeat([TARGET, *"UVW", "NT"], 2)})
    return analyse_clones(named_adata(counts), guides, "all", kind="guides", alterations=targets, controls=["NT"])


def test_a_screen_speaks_of_guides_and_targets(screen):
    drawn, texts = figures(screen), []
    assert {"hits", "hits-by-gene", "volcano", "top-hits"} <= set(drawn)
    for figure in drawn.values():
        svg = io.StringIO()
        figure.savefig(svg, format="svg")
        texts += re.findall("<!-- (.*) -->", svg.getvalue())
    assert "Cell of the target" in texts
    for part in clone_parts(screen.summary, screen.checks):
        texts += [part.title, *(f"{item.title} {item.caption}" for item in part.items)]
        tables = [item for item in part.items if isinstance(item, Table)]
        texts += [" ".join(table.column(name)) for table in tables for name in table.rows]
    assert [text for text in texts if re.search("clone|alteration", text, re.IGNORECASE)] == []


def test_a_hit_keeps_its_own_cells_and_those_of_the_controls(screen):
    hits = {(hit.clone, hit.gene): hit for hit in cells_by_pair(screen.summary.hit_cells, screen.summary.hit_model)}
    for name, cells in ((TARGET, 80), ("sg0", 40)):
        others, own, _, means = hits[name, "g0"].heights
        assert (len(others), list(own)) == (80, [0] * cells)
        assert np.expm1(means[0]) == pytest.approx(np.expm1(others).mean(), rel=0.03) == pytest.approx(6, rel=0.2)


def test_targets_are_looked_up_by_their_own_names_and_a_cut_table_says_so(screen, tmp_path, monkeypatch):
    write_tsv(tmp_path / "alterations.tsv", screen.alterations)
    screen.results.to_parquet(tmp_path / "results.parquet")
    monkeypatch.setattr(pair_tables, "_ROOM", 500)
    targets, guides = pair_tables.filled(pair_tables.pair_tables(screen.summary, None, []), [tmp_path])
    assert (list(targets.rows["alteration"]).count(TARGET), targets.lacks) == (60, "")
    assert len(targets.rows) + len(guides.rows) == 500
    assert f"the {len(guides.rows)} strongest of 600 tested pairs" in guides.lacks


def test_listed_pairs_find_their_cells_however_they_name_a_gene_or_target():
    counts = np.random.default_rng(2).poisson(6, (300, 40))
    counts[:60, 3] = 0
    adata = named_adata(counts)
    adata.var["gene_symbols"] = adata.var_names.str.replace("g", "Symbol")
    guides, targets = assigned(a=range(30), b=range(30, 60)), pd.DataFrame({"guide": ["a", "b"], "target": "T"})
    listed = pd.DataFrame({"clone": ["a", "T"], "gene": "g3"})
    analysis = analyse_clones(adata, guides, listed, kind="guides", alterations=targets)
    items = (item for part in clone_parts(analysis.summary, analysis.checks) for item in part.items)
    tables = {item.name: item for item in items if isinstance(item, Table)}
    assert {names: len(own[1]) for names, own in tables["pairs"].row_chart.heights.items()} == {
        ("a", "g3"): 30,
        ("T", "g3"): 60,
    }
    assert list(tables["alterations"].row_chart.heights) == [("T", "Symbol3")]


def test_an_alteration_shows_the_cells_of_all_its_clones():
    counts = np.random.default_rng(3).poisson(6, (300, 40))
    counts[:60, 3] = 0
    clones = assigned(**{f"k{clone}": range(20 * clone, 20 * clone + 20) for clone in range(15)})
    carriers = pd.DataFrame({"clone": ["k0", "k1", "k2"], "alteration": "loss"})
    summary = analyse_clones(named_adata(counts), clones, "all", alterations=carriers).summary
    first = cells_by_pair(summary.hit_cells, summary.hit_model)[0]
    _, own, ranges, means = first.heights
    assert (first.clone, first.gene, list(own)) == ("loss", "g3", [0] * 60)
    assert (means[1], ranges[3], ranges[4]) == (0, 0, 0)
