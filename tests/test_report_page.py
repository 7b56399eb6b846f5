"""The report of real studies, in both browsers, and the command that shows what it has no room for."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from browser import BROWSERS, Reader
from helpers import cytoshift, read_tsv, write_config

from cytoshift import UserError, figures, load_results
from cytoshift.report.clones.show import find_pairs
from cytoshift.report.findings.words import change_in_words

pytestmark = pytest.mark.xdist_group("report page")
CLONE, SAMPLE = '=1+1 <img src=x onerror="alert(1)">', "</script><b>&amp; %{x}"
PAIRS = "clones.pairs"
GUT = dict.fromkeys(("Stem", "TA", "TA.Early"), "Dividing") | dict.fromkeys(
    ("Goblet", "Tuft", "Endocrine"), "Secretory"
)
GUT |= dict.fromkeys(("Enterocyte", "Enterocyte.Progenitor"), "Absorptive")


@pytest.fixture(scope="module")
def results(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("facility")
    clones = read_tsv(shared / "clones/larry/clones.tsv").replace("clone_95", CLONE)
    clones.to_csv(folder / "clones.csv", index=False)
    analyses = {}
    for name, study, formula in (
        ("cohort", "pbmc_aging", "~ age_group"),
        ("mice", "haber_gut", "~ condition"),
        ("paired", "kang_paired", "~ stim + (1 | ind)"),
    ):
        analyses[name] = {"formula": formula, "chains": 2}
        for table in ("counts", "samples"):
            own = read_tsv(shared / "composition" / study / f"{table}.tsv").replace("s34", SAMPLE)
            own.to_csv(folder / f"{name}_{table}.csv", index=False)
            analyses[name][table] = f"{name}_{table}.csv"
    config = {
        "report": {"title": "<i>Title</i> {x}"},
        "composition": {"analyses": analyses},
        "clones": {"matrix": str(shared / "clones/larry"), "assignments": "clones.csv", "pairs": "all"},
    }
    (folder / "tree.csv").write_text("lineage,cell_type\n" + "".join(f"{own},{name}\n" for name, own in GUT.items()))
    analyses["mice"]["tree"] = "tree.csv"
    cytoshift("run", write_config(folder, config), cwd=folder)
    return folder / "results"


@pytest.fixture(scope="module")
def pairs(results):
    return pd.read_parquet(results / "clones/results.parquet").dropna(subset="pvalue").sort_values("pvalue")


@pytest.fixture(scope="module", params=BROWSERS)
def opened(request, results, tmp_path_factory):
    reader = Reader(request.param, results / "report.html", tmp_path_factory.mktemp(request.param))
    yield reader
    reader.driver.quit()


@pytest.fixture
def reader(opened):
    yield opened
    opened.run("document.querySelector('dialog').close()")
    assert opened.complaints == []
    addresses = set(re.findall(r"'url': '([^']*)", str(opened.requests)))
    assert {address for address in addresses if not address.startswith(("data:", "blob:"))} <= {opened.address}


def count(reader, table):
    return int(re.search(r"of ([\d,]+) rows", reader.texts(f"[data-name='{table}'] .dt-info")[0])[1].replace(",", ""))


def test_a_gene_gives_every_tested_clone_and_its_download_says_so(reader, pairs):
    assert {row["Gene"] for row in reader.search(PAIRS, "gzmb")} == {"Gzmb"}
    expected = pairs[pairs["gene"] == "Gzmb"].set_index("clone")
    assert count(reader, PAIRS) == len(expected) > 150
    path = reader.download(PAIRS)
    assert path.name == "clones.pairs.filtered-by-gzmb.tsv"
    saved = read_tsv(path).set_index("clone")
    assert f"'{CLONE}" in saved.index  # which a spreadsheet does not run
    saved = saved.rename({f"'{CLONE}": CLONE}).loc[expected.index]
    np.testing.assert_allclose(saved["lfc"], expected["lfc"], atol=0.011)
    np.testing.assert_allclose(saved["pvalue"], expected["pvalue"], rtol=0.05)
    assert reader.download("composition.mice.samples").name == "composition.mice.samples.unfiltered.tsv"


def test_an_untested_gene_is_told_from_a_typo(reader, results, pairs):
    skipped = min(set(read_tsv(results / "clones/dispersion.tsv")["gene"]) - set(pairs["gene"]))
    assert reader.search(PAIRS, skipped) == []
    assert reader.texts(f"[data-name='{PAIRS}'] .remark")[0].startswith(f"{skipped} was not tested: ")
    assert reader.search(PAIRS, "Gzmbb") == []
    assert reader.texts(f"[data-name='{PAIRS}'] .remark") == ["No row has the name “gzmbb”."]
    assert reader.search(PAIRS, "Gata1") or "not tested" in reader.texts(f"[data-name='{PAIRS}'] .remark")[0]


def test_words_and_whole_names_filter_as_a_reader_means_them(reader, results, pairs):
    effects = read_tsv(results / "composition/cohort/effects.tsv")
    for table, query, expected in (
        ("composition.cohort.effects", "up", effects["log2_fold_change"] > 0),
        ("composition.cohort.effects", "significant down", effects["significant"] & (effects["log2_fold_change"] < 0)),
        (PAIRS, "significant", pairs["significant"]),
        (PAIRS, "clone_20", pairs["clone"] == "clone_20"),
    ):
        reader.search(table, query)
        assert count(reader, table) == expected.sum() > 0, query
    assert {row["Clone"] for row in reader.search(PAIRS, "ne_204")} == {"clone_204"}


def test_a_heading_sorts_all_rows(reader, pairs):
    reader.search(PAIRS, "Gzmb")
    heading = reader.see(f"[data-name='{PAIRS}'] .explore th:nth-child(3)")
    for pick in ("idxmin", "idxmax"):
        heading.click()
        expected = pairs["clone"][getattr(pairs["lfc"][pairs["gene"] == "Gzmb"], pick)()]
        reader.wait(lambda: reader.rows(PAIRS)[0]["Clone"] == expected)  # noqa: B023
    heading.click()


def test_a_point_of_the_volcano_names_itself_and_opens_its_cells(reader, pairs):
    hit = pairs[pairs["clone"] == CLONE].iloc[0]
    tip = reader.point_at(reader.plot("clones.volcano"), ["onerror", f"Gene: {hit['gene']}<"])
    assert tip[:3] == [f"Clone: {CLONE}", f"Gene: {hit['gene']}", f"Change: {change_in_words(hit['lfc'])}"]
    reader.click_here()
    reader.see("dialog .plot .point")
    assert reader.texts("dialog h3") == [f"{CLONE} · {hit['gene']}"]
    assert len(reader.all("dialog .trace:nth-child(2) .point")) == hit["n1"]


def test_a_samples_dot_names_it_among_many(reader):
    tip = reader.point_at(reader.plot("composition.cohort.proportions", 1), ["/script"])
    assert tip[0] == f"Sample: {SAMPLE}"
    assert " of 248 " in tip[2]
    assert reader.texts("h1") == ["<i>Title</i> {x}"]
    assert reader.all("main b, main i, img[src=x]") == []


def test_the_weakest_hit_has_its_cells_and_any_other_pair_a_command(reader, pairs):
    weakest = pairs[pairs["significant"]].iloc[-1]
    reader.search(PAIRS, f"{weakest['clone']} {weakest['gene']}")
    reader.see(f"[data-name='{PAIRS}'] .explore td").click()
    reader.see("dialog .plot .point")
    assert len(reader.all("dialog .trace:nth-child(2) .point")) == weakest["n1"]
    reader.see("dialog button").click()
    reader.search(PAIRS, "clone_20 Gzmb")
    reader.see(f"[data-name='{PAIRS}'] .explore td").click()
    assert reader.texts("dialog pre") == ["cytoshift show RESULTS_FOLDER clone_20 Gzmb"]


def test_a_type_that_is_not_significant_has_a_verdict_in_folds(reader):
    rows = reader.search("composition.cohort.effects", "NK")
    assert len(rows) == 3
    verdicts = [row["Verdict"] for row in rows if not row["Verdict"].startswith("significant")]
    assert verdicts
    assert all(re.search(r"(little changed|inconclusive|candidate): .*\d-fold", verdict) for verdict in verdicts)


def test_groups_are_not_joined_but_pairs_are(reader):
    def strokes(figure):
        """How far each stroke of the first panel runs sideways."""
        lines = reader.run("return arguments[0].data.filter(own => own.mode == 'lines').map(own => own.x)", figure)
        steps = np.concatenate([np.diff(np.array(x, float)) for x in lines])
        return steps[~np.isnan(steps)]

    mice = reader.plot("composition.mice.proportions")
    assert list(strokes(mice)) == [0] * 4
    assert not reader.run("return arguments[0].querySelector('.barlayer .point')", mice)
    assert (strokes(reader.plot("composition.paired.proportions")) > 0.5).sum() == 8


def test_a_phone_has_a_menu_readable_figures_and_names_that_stay(reader):
    reader.resize(390)
    try:
        reader.see(".menu summary").click()
        reader.see(".menu a[href='#methods']").click()
        assert reader.run("return Math.abs(document.querySelector('#methods').getBoundingClientRect().top) < 100")
        for figure in ("composition.cohort.effects", "clones.volcano"):
            plot = reader.plot(figure)
            reader.wait(lambda: reader.run("return arguments[0]._fullLayout.width < 390", plot))  # noqa: B023
            label = reader.all(f"figure[data-name='{figure}'] .ytick text")[0]
            assert label.rect["height"] > 11
        reader.wait(lambda: reader.run("return document.documentElement.scrollWidth <= 390"))

        reader.search(PAIRS, "")
        body = reader.see(f"[data-name='{PAIRS}'] .dt-layout-table > div")
        edges = "return [...arguments[0].querySelector('tbody tr').cells].map(cell => cell.getBoundingClientRect().x)"
        before = reader.run(edges, body)
        assert before[2] < 260  # however long the names are
        reader.run("arguments[0].scrollLeft = 250", body)
        moved = np.subtract(before, reader.run(edges, body))
        np.testing.assert_allclose(moved[:3], [0, 0, 250], atol=1)
    finally:
        reader.resize(1280)


def test_print_has_every_hit_at_a_readable_size(reader, pairs):
    table = reader.printed("-layout").partition("Look up a gene")[2]
    for hit in pairs[pairs["significant"] & (pairs["clone"] != CLONE)].itertuples():
        assert re.search(rf"{hit.clone} +{hit.gene} ", table)
    boxes = re.findall(r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">clone_204<', reader.printed("-bbox"))
    assert min(float(bottom) - float(top) for top, bottom in boxes) > 7


def test_without_scripts_the_findings_hits_and_figures_show(results, pairs, tmp_path):
    reader = Reader("chromium", results / "report.html", tmp_path, scripts=False)
    try:
        assert not reader.all("html.scripted")
        assert "nCD4TC" in reader.all("#summary")[0].text
        hits = reader.all(f"[data-name='{PAIRS}'] tr.hit")
        assert len(hits) == pairs["significant"].sum()
        assert hits[-1].is_displayed()
        assert reader.all("figure img")[0].size["height"] > 100
    finally:
        reader.driver.quit()


def test_the_report_is_dated_cites_its_methods_and_names_no_folder(results, shared):
    html = re.sub(r'<script type="text/plain".*?</script>|base64,[^"]*', "", (results / "report.html").read_text())
    assert re.search(r'<time datetime="20\d\d-\d\d-\d\d">', html)
    assert str(results.parent) not in html
    assert str(shared.parent) not in html
    methods, references = html.partition('id="methods"')[2].split("<h3>References</h3>")
    for author in ("Carpenter", "Vehtari", "Geweke", "Benjamini", "Karagiannis"):
        assert author in methods
        assert f"<li>{author} " in references
    assert "Holm" not in references
    assert "Power" not in methods


def test_the_tree_shows_each_lineage_above_its_types(results):
    labels = [
        label.get_text() for label in figures(load_results(results))["composition.mice.tree"].axes[0].get_yticklabels()
    ]
    first = labels.index("Secretory")
    assert set(labels[first + 1 : first + 4]) == {"Goblet │", "Tuft │", "Endocrine │"}


def dots(figure):
    """Where the clone's cells are drawn."""
    return re.findall(r'x="([\d.]+)" y="([\d.]+)" style="fill: #0072b2"', figure.read_text())


def test_show_gives_any_pair_with_its_cells_even_without_work(results, pairs, tmp_path):
    row = pairs[(pairs["clone"] == CLONE) & (pairs["gene"] == "Gzmb")].iloc[0]
    said = cytoshift("show", results, CLONE, "gzmb", "--output", "a.svg", cwd=tmp_path)
    assert re.search(f"Change +{change_in_words(row['lfc'])}", said.stdout)
    assert "read again" not in said.stderr
    assert len(dots(tmp_path / "a.svg")) == row["n1"] + 1  # and one in the key

    moved = shutil.copytree(results, tmp_path / "moved", ignore=shutil.ignore_patterns("work"))
    assert "read again" in cytoshift("show", moved, CLONE, "Gzmb", "--output", "b.svg", cwd=tmp_path).stderr
    assert dots(tmp_path / "b.svg") == dots(tmp_path / "a.svg")
    assert not (moved / "work").exists()

    assignments = results.parent / "clones.csv"
    away = assignments.rename(tmp_path / "away.csv")
    try:
        said = cytoshift("show", moved, CLONE, "Gzmb", cwd=tmp_path, status=1)
    finally:
        away.rename(assignments)
    assert "Change" in said.stdout
    assert f"{assignments}: it is missing" in said.stderr


def test_show_finds_all_pairs_of_one_name_and_helps_with_a_typo(results, pairs):
    run = load_results(results)
    (found,) = find_pairs(run, results / "clones", ["Gzmb"])
    assert list(found.rows["pvalue"].dropna()) == list(pairs["pvalue"][pairs["gene"] == "Gzmb"])
    with pytest.raises(UserError, match="The nearest: Gzmb"):
        find_pairs(run, results / "clones", ["clone_20", "Gzmbb"])
