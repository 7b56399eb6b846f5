"""The section on the cell types that clones favour."""

from collections.abc import Iterator

import pandas as pd

from cytoshift.report.charts.axes import fold_axis
from cytoshift.report.charts.estimates import WHY_GREY, estimates_panel
from cytoshift.report.charts.shapes import Chart
from cytoshift.report.charts.tiles import FOLD_CLASSES, tiles_panel
from cytoshift.report.findings.fates import heading, nouns, strongest
from cytoshift.report.findings.words import change_in_words, p_in_words
from cytoshift.report.section import Part, Section
from cytoshift.report.tables.table import Table
from cytoshift.results import fates as declared
from cytoshift.results.fates import FateAnalysis

MOST_TABLE_ROWS = 20_000
_MOST_NAMES = 25
_ESTIMATE = ("log2_odds_ratio", "lower", "upper")


def fates_section(result: FateAnalysis) -> Section:
    clone, alteration = nouns(result)
    parts = [Part(f"Each {clone}", [*_of_clones(result), _overall_table(result)])]
    if result.alterations is not None:
        items = [*_estimates("alterations", result.alterations, "alteration", alteration)]
        table = _effects_table("alterations", result.alterations, "alteration", alteration, len(result.alterations))
        parts.append(Part(f"Each {alteration}", [*items, table]))
    parts.append(Part("Cell types that arise together", list(_of_coupling(result.coupling))))
    parts.append(Part("Checks", [checks_table(result.null_checks)]))
    return Section("fates", heading(result), parts, _methods(result))


def checks_table(checks: pd.DataFrame) -> Table:
    caption = "Small p-values should be no more frequent than chance makes them. With few cells, they are rarer."
    title, shares = "Tests where nothing should be found", ["share_below_0.05", "share_below_0.001"]
    return Table("null-checks", title, caption, checks, declared.CHECK_COLUMNS, names=["check"], shares=shares)


def _of_clones(result: FateAnalysis) -> Iterator[Chart | Table]:
    clone, effects = nouns(result).clone, result.effects
    if names := list(strongest(effects)["clone"].drop_duplicates().head(_MOST_NAMES)):
        rows = effects[effects["clone"].isin(names)]
        cells = rows.groupby("cell_type", sort=False)[["observed", "expected"]].sum().sum(axis=1)
        types = list(cells.index[cells.index.isin(cells.nlargest(_MOST_NAMES).index)])
        tips = pd.DataFrame(
            {
                clone.capitalize(): rows["clone"],
                "Cell type": rows["cell_type"],
                "Cells": [f"{own:,} of {total:,}" for own, total in zip(rows["observed"], rows["n1"], strict=True)],
                "Expected": rows["expected"].round(1),
                "Odds": rows["log2_odds_ratio"].map(change_in_words),
                "Adjusted p-value": rows["p_adjusted"].map(p_in_words),
            }
        )
        yield Chart(
            "map",
            f"The {clone}s with the clearest bias",
            f"The odds of each cell type in a {clone}, against the cells that it is compared with. A colour without a "
            "dot may be chance.",
            [tiles_panel(tips, rows["log2_odds_ratio"], FOLD_CLASSES, names, types, rows["significant"])],
        )
    yield from _estimates("effects", effects, "clone", clone)
    yield _effects_table("effects", effects, "clone", clone, len(result.clones) * len(result.facts["types"]))


def _estimates(name: str, table: pd.DataFrame, header: str, noun: str) -> Iterator[Chart]:
    if len(top := strongest(table).head(_MOST_NAMES)):
        axis = fold_axis(top[list(_ESTIMATE)].to_numpy(), "Odds of being that type")
        yield Chart(
            name,
            f"The strongest evidence that {'an' if noun[0] == 'a' else 'a'} {noun} favours or avoids a type",
            f"Lines are 95% intervals. One that reaches the edge has no end, as all or none of the cells are of that "
            f"type. {WHY_GREY}",
            [estimates_panel(top, top[header] + ": " + top["cell_type"], columns=_ESTIMATE, axis=axis)],
        )


def _effects_table(name: str, table: pd.DataFrame, header: str, noun: str, total: int) -> Table:
    rows = pd.concat([strongest(table), table[table["pvalue"].isna()]]).head(MOST_TABLE_ROWS)
    return Table(
        name,
        f"Every {noun} and cell type",
        "The strongest evidence comes first.",
        rows,
        declared.EFFECTS.columns if header == "clone" else declared.ALTERATIONS.columns,
        names=[header, "cell_type"],
        shown=["n_clones", "n1", "observed", "expected", *_ESTIMATE, "p_adjusted"],
        folds=_ESTIMATE,
        lacks=f"Rows with weaker evidence are in fates/{name}.tsv." if len(rows) < total else "",
    )


def _overall_table(result: FateAnalysis) -> Table:
    rows = result.clones.sort_values("pvalue", kind="stable").head(MOST_TABLE_ROWS)
    return Table(
        "clones",
        f"One test for each {nouns(result).clone}",
        "Does its mix of cell types differ at all from that of the cells that it is compared with?",
        rows,
        declared.CLONES.columns,
        names=["clone"],
        shown=["n1", "favoured_type", "p_adjusted", "status"],
        lacks="Rows with weaker evidence are in fates/clones.tsv." if len(rows) < len(result.clones) else "",
    )


def _of_coupling(coupling: pd.DataFrame) -> Iterator[Chart | Table]:
    if coupling.empty:
        return
    both = pd.concat([coupling, coupling.rename(columns={"cell_type": "other_type", "other_type": "cell_type"})])
    shared = both.groupby("cell_type", sort=False)["shared_clones"].sum()
    types = list(shared.index[shared.index.isin(shared.nlargest(_MOST_NAMES).index)])
    tips = both[["cell_type", "other_type", "shared_clones", "expected_clones"]].round(1)
    tips.columns = pd.Index([declared.COUPLING.columns[name].heading for name in tips])
    yield Chart(
        "coupling",
        "Clones that hold both of two cell types",
        "Against the number that clones of these sizes would give by chance. Related types come out higher. "
        "Where clones keep to one type, all pairs come out lower.",
        [tiles_panel(tips, both["log2_ratio"], FOLD_CLASSES, types, types, both["significant"])],
    )
    yield Table(
        "coupling",
        "Every pair of cell types",
        "The strongest evidence comes first.",
        coupling.sort_values("pvalue", kind="stable"),
        declared.COUPLING.columns,
        names=["cell_type", "other_type"],
        shown=["shared_clones", "expected_clones", "log2_ratio", "p_adjusted"],
        folds=["log2_ratio"],
    )


def _methods(result: FateAnalysis) -> list[str]:
    facts, clone = result.facts, nouns(result).clone
    strata = f", stratified by {' and '.join(facts['covariates'])}" if facts["covariates"] else ""
    text = [
        f"Each {clone} of at least {facts['min_cells']} cells was tested against {facts['against']} for each cell type "
        f"by Fisher's exact test{strata}. Odds ratios are conditional maximum-likelihood estimates, with mid-p 95% "
        "intervals. P-values were adjusted by the Benjamini-Hochberg method (Benjamini and Hochberg 1995), with the "
        "expected number of false positives summed from the tests' exact null distributions, at a false discovery rate "
        f"of {facts['fdr']:g}."
    ]
    if facts["set_aside"]:
        text.append(
            f"The {facts['set_aside']:,} cells of plainly biased {clone}s were left out of the comparison group."
        )
    if result.alterations is not None and facts["kind"] == "guides":
        text.append("Targets were tested in the same way, with the cells of their guides pooled.")
    elif result.alterations is not None:
        text.append(
            "Alterations were tested by a saddlepoint approximation to the permutation of whole clones, among clones "
            "of like size and origin, each scaled for its size and the correlation between its cells."
        )
    if len(result.coupling):
        text.append(
            "The number of clones that hold both of two cell types was compared with its expectation under a "
            "permutation of types that keeps every clone's size."
        )
    return [" ".join(text)]
