"""Which of a clone analysis's lists of hits answers the user's question."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cytoshift.results.clones import (
    ALTERATIONS,
    LARGEST_TSV_ROWS,
    PAIRS,
    PAIRS_AS_TEXT,
    SIGNIFICANT_PAIRS,
    CloneResult,
    NullChecks,
)

if TYPE_CHECKING:
    import pandas as pd

_USUAL, _STRICTER = "p_adjusted", "p_adjusted_between"


class MainHits(NamedTuple):
    table: pd.DataFrame  # the list's strongest rows, all significant
    unit: str  # the headers of what was tested, and of the genes
    gene: str
    column: str  # of the adjusted p-values
    file: str
    found: int
    tested: int

    @property
    def of_alterations(self) -> bool:
        return self.file == ALTERATIONS.file

    @property
    def is_stricter(self) -> bool:
        """Whether a hit must also stand out from how much clones or guides differ anyway."""
        return self.column == _STRICTER


def main_hits(result: CloneResult, checks: NullChecks) -> MainHits:
    tally = result.facts["alterations"]
    if tally and tally["tested"]:
        return _of_alterations(result, checks, tally["tested"])
    return _of_pairs(result, checks)


def counts_by_alteration(result: CloneResult, column: str) -> pd.DataFrame:
    return result.hits_by_alteration[result.hits_by_alteration["judged_by"] == column]


def _of_alterations(result: CloneResult, checks: NullChecks, tested: int) -> MainHits:
    facts, table = result.facts, result.alterations
    if _STRICTER in table and (checks.controls_differ or facts["controls_differ_in_hits"]):
        hits = table[table[_STRICTER] < facts["fdr"]].sort_values(_STRICTER, kind="stable")
        found = int(counts_by_alteration(result, _STRICTER)[["down", "up"]].to_numpy().sum())
        return MainHits(hits, "alteration", "gene", _STRICTER, ALTERATIONS.file, found, tested)
    assert facts["alterations"]
    found = facts["alterations"]["found"]
    return MainHits(table[table["significant"]], "alteration", "gene", _USUAL, ALTERATIONS.file, found, tested)


def _of_pairs(result: CloneResult, checks: NullChecks) -> MainHits:
    facts, calls = result.facts, result.facts["calls"]
    unit, gene = facts["headers"]["clone"], facts["headers"]["gene"]
    # In a screen, shuffled pairs can fail by real effects alone, which are no reason to ask for more.
    differ_anyway = checks.controls_differ if facts["kind"] == "guides" else checks.clones_differ
    if differ_anyway and calls["between_tested"]:
        file = PAIRS_AS_TEXT.file if facts["pairs"] <= LARGEST_TSV_ROWS else PAIRS.file
        return MainHits(result.top_between, unit, gene, _STRICTER, file, calls["between"], calls["between_tested"])
    hits, found = result.top[result.top["significant"]], calls["down"] + calls["up"]
    return MainHits(hits, unit, gene, _USUAL, SIGNIFICANT_PAIRS.file, found, facts["statuses"].get("tested", 0))
