"""What the comparison of clone sizes found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from cytoshift.report.findings.comparisons import Comparison
from cytoshift.report.findings.fates import checks_in_words, named
from cytoshift.report.findings.words import (
    LISTED,
    Answer,
    Finding,
    change_in_words,
    counted,
    listing,
    percent,
    threshold_in_words,
)
from cytoshift.results.expansion import COUNTING_ONLY, COUNTING_ONLY_WARNING, SPLIT_CHECK, ExpansionAnalysis

if TYPE_CHECKING:
    import pandas as pd

HEADING = "Clones that grew or shrank"
_ROWS = 30
_NAMED_COMPARISONS = 3
_DOMINANT_SHARE, _DOMINANT_CELLS = 0.25, 25


def comparisons(result: ExpansionAnalysis) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each comparison's rows, with words that follow "larger" or "smaller"."""
    for labels, rows in result.effects.groupby(list(Comparison._fields), sort=False):
        yield Comparison(*labels).than, rows


def expansion_answer(result: ExpansionAnalysis) -> Answer:
    facts, diversity = result.facts, result.diversity
    study = [
        f"{counted(facts['clones'], 'clone')} with {counted(diversity['cells'].sum(), 'cell')}, in "
        f"{counted(len(diversity), 'sample')}. Each change is relative to that of the typical clone."
    ]
    if unassigned := diversity["cells_without_clone"].sum():
        study.append(f"Without a clone, and left out: {counted(unassigned, 'cell')}.")
    findings, rows, unchanged = [], [], []
    for (comparison, table), typical in zip(comparisons(result), facts["typical_changes"], strict=True):
        if (table["status"] == "tested").any() and not table["significant"].any():
            unchanged.append(comparison)
        else:
            findings.append(" ".join([_verdict(comparison, table), *_of_shares(table, typical)]))
        rows += [
            _row(comparison, row) for row in table[table["significant"]].nsmallest(_ROWS, "pvalue").to_dict("records")
        ]
    return Answer(
        HEADING,
        alarms=_alarms(result),
        findings=findings + _nothing_found(unchanged) + _of_diversity(result) + _of_largest(result),
        checks=checks_in_words(result.null_checks),
        limits=_limits(result),
        study=[*study, threshold_in_words(facts["fdr"])],
        rows=sorted(rows, key=lambda row: (row.p_adjusted, -abs(row.lfc)))[:_ROWS],
    )


def _verdict(comparison: str, table: pd.DataFrame) -> str:
    tested = (table["status"] == "tested").sum()
    if not tested:
        return f"No clone could be tested {comparison.replace(' than ', ' against ')}: {table['status'].mode()[0]}."
    change = table["log2_fold_change"][table["significant"]]
    return (
        f"Of {counted(tested, 'tested clone')}, {(change > 0).sum():,} came out larger and {(change < 0).sum():,} "
        f"smaller {comparison}."
    )


def _nothing_found(comparisons: list[str]) -> list[str]:
    if not comparisons:
        return []
    which = ", or ".join(comparisons[:_NAMED_COMPARISONS])
    if more := len(comparisons[_NAMED_COMPARISONS:]):
        which += f", or in {counted(more, 'more comparison')}"
    return [f"No clone is clearly larger or smaller {which}."]


def _of_shares(table: pd.DataFrame, typical: float | None) -> list[str]:
    """Where a few clones take over, a change against the typical clone is far from the change in share."""
    if typical is None or not table["significant"].any():
        return []
    grown = table[table["significant"] & (table["log2_fold_change"] > 0)]
    losing = (grown["log2_fold_change"] + typical < 0).sum()
    if abs(typical) < 1 and not losing:
        return []
    said = [f"The typical clone's share of the cells is {change_in_words(typical)}."]
    if losing:
        said.append(f"So {losing:,} of those that count as larger lost share too, only less.")
    leading = grown[grown["share_in_level"] > grown["share_in_baseline"]].nlargest(LISTED, "share_in_level")
    if leading["share_in_level"].sum() > 0.5:
        before, after = (percent(leading[f"share_in_{side}"].sum()) for side in ("baseline", "level"))
        said.append(
            f"Taking over, from {before} of the cells to {after}: {listing(list(map(named, leading['clone'])))}."
        )
    return said


def _row(comparison: str, row: Mapping[str, Any]) -> Finding:
    note = f"{row['cells']:,} cells in all"
    if row["share_in_level"] >= 0 and row["share_in_baseline"] >= 0:
        note = f"{percent(row['share_in_level'])} of the cells in clones, against {percent(row['share_in_baseline'])}"
    estimate = (row["log2_fold_change"], row["lower"], row["upper"], row["p_adjusted"])
    return Finding(f"Size of {named(row['clone'])} relative to the typical clone", comparison, *estimate, note=note)


def _of_diversity(result: ExpansionAnalysis) -> list[str]:
    seen = result.diversity.dropna(subset="clones_at_depth").set_index("sample")["clones_at_depth"]
    if len(seen) < 2:
        return []
    return [
        f"With each sample cut down to {counted(result.facts['depth'], 'cell')}, sample {seen.idxmax()} shows the "
        f"most clones ({seen.max():,.0f}) and sample {seen.idxmin()} the fewest ({seen.min():,.0f})."
    ]


def _of_largest(result: ExpansionAnalysis) -> list[str]:
    """Only a sample of some size can show that a clone dominates."""
    sizes = result.sizes[result.sizes["cells"] >= _DOMINANT_CELLS]
    if sizes.empty or sizes["share"].max() < _DOMINANT_SHARE:
        return []
    row = sizes.loc[sizes["share"].idxmax()]
    return [
        f"In sample {row['sample']}, {named(row['clone'])} alone has {percent(row['share'])} of the cells in clones."
    ]


def _alarms(result: ExpansionAnalysis) -> list[str]:
    alarms = list(result.facts["warnings"])
    if (result.effects["noise"][result.effects["significant"]] == COUNTING_ONLY).any():
        alarms.append(COUNTING_ONLY_WARNING)
    for check in result.null_checks.query("verdict == 'inflated'")["check"]:
        if check == SPLIT_CHECK:
            alarms.append(
                "Replicates that are set against each other give too many small p-values, so some of these results may "
                "be false. The samples may differ in something that the formula leaves out, such as donor or batch."
            )
        else:
            alarms.append("Shuffled cells give too many small p-values, so some of these results may be false.")
    return alarms


def _limits(result: ExpansionAnalysis) -> list[str]:
    facts, effects, diversity = result.facts, result.effects, result.diversity
    limits = [
        "Sequencing shows shares, not numbers of cells. If most clones shrank, one that kept its size counts as grown."
    ]
    if small := effects["clone"][effects["cells"] < facts["min_cells"]].nunique():
        limits.append(f"Not tested: {counted(small, 'clone')} with fewer than {facts['min_cells']} cells in all.")
    for name in result.samples.select_dtypes(float):
        if (effects["term"] == name).any():
            limits.append(
                f"{name} is taken as a number, so the test is of a steady trend, and misses a clone that rises and "
                f"falls. To compare its values one by one, set categorical: [{name}]."
            )
            if result.samples[name].is_unique:
                limits.append(
                    f"Each value of {name} has one sample, so a trend is judged against the scatter around it. If "
                    "these are one culture followed over time, chance drift makes trends too, which a repeat of the "
                    "experiment would not show."
                )
    if len(shallow := diversity["sample"][diversity["clones_at_depth"].isna()]):
        limits.append(f"Too few cells to compare their diversity: the samples {listing(list(shallow))}.")
    return limits + [note for note in facts["notes"] if note not in facts["warnings"]]
