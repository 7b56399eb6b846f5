"""What an analysis of clones or guides found."""

import pandas as pd

from cytoshift.report.findings.clone_checks import alarms, checks
from cytoshift.report.findings.words import (
    Answer,
    Finding,
    counted,
    listing,
    percent,
    status_in_words,
    threshold_in_words,
)
from cytoshift.results.clones import (
    BY_TYPE,
    WORDS,
    CloneFacts,
    CloneResult,
    NullChecks,
    TypeResult,
    reference_words,
    worded,
)
from cytoshift.results.main_hits import MainHits, counts_by_alteration, main_hits

_ROWS = 30
_CANDIDATES = 8
_ROWS_OF_ONE = 3  # so that one strong clone or target does not fill the table
_USED = ("n1", "x1", "n_clones", "n_other_clones", "guides_agreeing", "rests_on_one")
HEADINGS = {"clones": "Gene expression in clones", "guides": "Gene expression in the screen"}


def clones_answer(result: CloneResult, nulls: NullChecks, types: TypeResult | None = None) -> Answer:
    facts, hits = result.facts, main_hits(result, nulls)
    rows, findings = _strongest(hits, result), _conclusion(result, hits)
    if types:
        rows = _with_explanations(rows, types)
        findings += _cell_types(types, _leading(rows), facts)
        rows = rows.sort_values("cell_type", key=pd.notna, kind="stable")  # changes in the genes themselves come first
    return Answer(
        HEADINGS[facts["kind"]],
        alarms(result, nulls, hits),
        findings,
        checks(result, nulls, hits),
        _limits(facts),
        _study(result),
        [_finding(row, facts, hits) for _, row in _leading(rows).iterrows()],
    )


def _study(result: CloneResult) -> list[str]:
    facts, words = result.facts, WORDS[result.facts["kind"]]
    clones = result.clones[result.clones["cells"] > 0]
    held = counted(len(clones), words.clone)
    if controls := int(clones["control"].sum()):
        held += f" ({controls:,} of them controls)" if controls > 1 else " (one of them a control)"
    reference = reference_words(facts["kind"], facts["reference_cells"], facts["against_controls"])
    within = f", within each of {facts['batches']:,} batches" if facts["batches"] > 1 else ""
    return [
        f"{counted(facts['cells'], 'cell')} and {held}. Each {words.clone} was compared with {reference}{within}.",
        threshold_in_words(facts["fdr"], facts["adjust"]),
    ]


def _conclusion(result: CloneResult, hits: MainHits) -> list[str]:
    facts, calls, words = result.facts, result.facts["calls"], WORDS[result.facts["kind"]]
    if not hits.tested:
        return ["No pair could be tested. The reasons are counted below."]
    by_alteration, by_cell = hits.of_alterations, calls["down"] + calls["up"]
    tested = counted(hits.tested, f"{words.alteration if by_alteration else words.clone} and gene pair")
    where = f" They are in {hits.file}, with {hits.column} below {facts['fdr']:g}." if hits.found else ""
    stricter, found = hits.is_stricter, f"{hits.found:,}" if hits.found else "None"
    if by_alteration and stricter:
        assert facts["alterations"]
        return [
            f"With each target's guides pooled, {found.lower()} of {tested} changed by significantly more than the "
            f"control guides differ.{where}",
            f"Against the other cells alone, {facts['alterations']['found']:,} did, but control guides give hits like "
            "the weaker of those too.",
            *_by_alteration(result, hits),
        ]
    if by_alteration:
        how = "With each target's guides pooled" if facts["kind"] == "guides" else "With clones as the replicates"
        return [f"{how}, {hits.found:,} of {tested} changed significantly.{where}", *_by_alteration(result, hits)]
    if stricter:
        return [
            f"{found} of {tested} changed by significantly more than {words.clone}s usually differ.{where}",
            f"Against the other cells alone, {by_cell:,} did, which inherited differences are enough to cause.",
        ]
    directions = f": {calls['down']:,} lower and {calls['up']:,} higher" if hits.found else ""
    said = [f"{hits.found:,} of {tested} changed significantly{directions}.{where}"]
    if calls["in_controls"]:
        said.append(
            f"Control {words.clone}s, where no change is expected, account for {calls['in_controls']:,} of them."
        )
    if facts["alterations"]:
        said.append(f"No {words.alteration} could be tested as a whole; alterations.tsv gives the reasons.")
    return said


def _by_alteration(result: CloneResult, hits: MainHits) -> list[str]:
    table, noun = counts_by_alteration(result, hits.column), WORDS[result.facts["kind"]].alteration
    genes = table["down"] + table["up"]
    if not genes.any():
        return []
    named = [f"{name} ({count:,})" for name, count in zip(table["alteration"], genes, strict=True) if count]
    said = [f"{len(named):,} of {counted(len(table), noun)} changed at least one gene: {listing(named)}."]
    if "rests_on_one" in table and (doubtful := int(table["rests_on_one"].sum())):
        said.append(
            f"In {doubtful:,} of the hits, the evidence comes from a single guide. "
            "That guide may have acted on something other than its target, or the others may have failed."
        )
    return said


def _strongest(hits: MainHits, result: CloneResult) -> pd.DataFrame:
    """The hits that may be shown, each with its `name` and `gene_name`."""
    table = hits.table
    if hits.is_stricter and not hits.found:
        table = result.alterations if hits.of_alterations else result.top
        table = table[table["significant"]].head(_CANDIDATES)
    rows = table[[name for name in table if name.startswith(("lfc", "p_adjusted")) or name in _USED]]
    rows = rows.assign(name=table[hits.unit].astype(str), gene_name=table.get("symbol", table[hits.gene]).astype(str))
    if not hits.of_alterations:
        rows = rows[~rows["name"].isin(result.clones["clone"][result.clones["control"]])]
    return rows.drop_duplicates(["name", "gene_name"])


def _leading(rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) <= _ROWS:
        return rows
    return rows.groupby("name").head(max(_ROWS_OF_ONE, _ROWS // rows["name"].nunique())).head(_ROWS)


def _with_explanations(rows: pd.DataFrame, types: TypeResult) -> pd.DataFrame:
    """With the cell type that explains each hit, if one does."""
    # The user's pairs may name a gene by its ID or by its symbol.
    explained = types.explained.rename(columns={"clone": "name"})
    by_either = [explained.assign(gene_name=explained[column]) for column in ("gene", "symbol") if column in explained]
    reasons = pd.concat(by_either)[["name", "gene_name", "cell_type", "share", "usual"]].astype(
        {"name": str, "gene_name": str}
    )
    return rows.merge(reasons.drop_duplicates(["name", "gene_name"]), how="left")


def _finding(row: pd.Series, facts: CloneFacts, hits: MainHits) -> Finding:
    others = "control cells" if facts["against_controls"] else "other cells"
    notes = []
    if not hits.of_alterations:
        where = f"with guide {row['name']}" if facts["kind"] == "guides" else f"in {row['name']}"
        notes.append(counted(int(row["n1"]), "cell"))
    elif facts["kind"] == "guides":
        where = f"with {row['name']} targeted"
        notes.append(
            f"{int(row['n1']):,} cells; seen with {row['guides_agreeing']} of {counted(row['n_clones'], 'guide')}"
        )
        if row["rests_on_one"]:
            notes.append("it rests on one guide")
    else:
        where, others = f"in clones with {row['name']}", others.replace("cells", "clones")
        notes.append(f"{row['n_clones']} clones against {row['n_other_clones']}")
    if row.get("x1") == 0:
        notes.append("no count at all there")
    if pd.notna(row.get("cell_type")):
        notes.append(
            f"explained by cell type, as {percent(row['share'])} of these cells are {row['cell_type']}, "
            f"against {percent(row['usual'])} of the {others}"
        )
    bounds = row["lfc"], row["lfc_lower"], row["lfc_upper"]
    adjusted = row[hits.column]
    if adjusted >= facts["fdr"]:
        notes.append(f"it differs from the {others}, but {facts['kind']} often differ this much")
    comparison = f"{where} than in {others}"
    return Finding(row["gene_name"], comparison, *bounds, adjusted, adjusted < facts["fdr"], "; ".join(notes))


def _cell_types(types: TypeResult, leading: pd.DataFrame, facts: CloneFacts) -> list[str]:
    own, words, said = types.facts, WORDS[facts["kind"]], []
    noun = words.alteration if facts["kind"] == "guides" and facts["alterations"] else words.clone
    if own["hits"] and not own["explained"]:
        said.append(f"Cell type explains none of the {counted(own['hits'], 'pair')} that differ from the other cells.")
    elif own["hits"]:
        said.append(
            f"Cell type explains most of the change in {own['explained']:,} of the {counted(own['hits'], 'pair')} "
            f"that differ from the other cells. There the {noun} differs in its cells' fates, not in the gene."
        )
    if len(explained := leading.dropna(subset="cell_type")):
        by_type = explained.groupby("cell_type", sort=False)["gene_name"].unique()
        reasons = [f"{listing(list(genes))} (by the share of {name} cells)" for name, genes in by_type.items()]
        said.append(f"Among the strongest hits, the {noun}s' fates explain {'; '.join(reasons)}.")
    said.append(
        f"With cell type allowed for, {counted(own['found_adjusted'], 'pair')} changed significantly. Testing each "
        f"type on its own gave {counted(own['found_within'], 'hit')}. Both sets of tests are in {BY_TYPE.file}."
    )
    if own["untyped_cells"]:
        said.append(f"{counted(own['untyped_cells'], 'cell')} had no type, and took no part in those tests.")
    return said


def _limits(facts: CloneFacts) -> list[str]:
    skipped = {status: count for status, count in facts["statuses"].items() if status != "tested"}
    limits = []
    if skipped:
        commonest = max(skipped, key=lambda status: (skipped[status], status))
        reason = status_in_words(commonest)
        said = f"{counted(sum(skipped.values()), 'clone and gene pair')} could not be tested, most often: {reason}."
        limits.append(worded(said, facts["kind"]))
    limits += facts["notes"]
    if facts["test"] == "decal":
        limits.append("The published decal test misses a complete knock-out, and gives false hits on real counts.")
    return limits
