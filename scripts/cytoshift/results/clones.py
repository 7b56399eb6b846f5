"""The results of testing clone and gene pairs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

from cytoshift.results.bundle import Bundle
from cytoshift.results.tables import LOWER, P_ADJUSTED, P_VALUE, SIGNIFICANT, STATUS, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

LARGEST_TSV_ROWS = 1_000_000
SHUFFLED, SIMULATED, RANDOM_SETS = "shuffled pairs", "simulated counts", "random cell sets"
ADJUSTED_FOR_TYPE = "all, adjusted for type"


class Words(NamedTuple):
    clone: str
    alteration: str


WORDS = {"clones": Words("clone", "alteration"), "guides": Words("guide", "target")}


def worded(text: str, kind: str) -> str:
    """The product's own text about clones and alterations, in a screen's words where it is one. Not for labels."""
    if kind == "guides":
        text = re.sub(r"\b([Aa])n alteration", r"\1 alteration", text)
    for old, new in zip(WORDS["clones"], WORDS[kind], strict=True):
        # Names of files and folders stay as they are.
        text = re.sub(rf"\b{old}(?=s?\b(?![/.]\w))", new, text)
        text = re.sub(rf"\b{old.capitalize()}(?=s?\b)", new.capitalize(), text)
    return text


def reference_words(kind: str, cells: int, against_controls: bool) -> str:
    if not against_controls:
        return "the other cells"
    return f"the {cells:,} cells with only control guides" if kind == "guides" else f"{cells:,} control cells"


GENE = Column("Gene", "The gene, by the name that your table or matrix gives it.")
LFC = Column("log2 fold change", "1 is a doubling and -1 a halving. With no count, what half a count would give.")
PAIR_NAMES = {
    "clone": Column("Clone", "The clone."),
    "gene": GENE,
    "symbol": Column("Symbol", "The gene's symbol, where the matrix has IDs too."),
}
PAIR_COLUMNS = {
    "n0": Column("Cells compared with", "The number of cells that the clone is compared with."),
    "n1": Column("Cells", "The number of the clone's cells."),
    "x0": Column("Mean count in the others", "The gene's mean count in the cells that the clone is compared with."),
    "x1": Column("Mean count", "The gene's mean count in the clone."),
    "mu": Column("Overall mean", "The gene's mean count over all the cells that were analysed."),
    "theta": Column("Theta", "The gene's negative-binomial dispersion. Larger is less variable."),
    "xb": Column("Fitted count", "The clone's fitted count, in a cell of mean depth."),
    "z": Column("z", "The test's result, in standard deviations from no change."),
    "lfc": LFC,
    "pvalue": P_VALUE,
    "p_adjusted": P_ADJUSTED,
    "lfc_lower": LOWER,
    "lfc_upper": UPPER,
    "significant": SIGNIFICANT,
    "status": STATUS,
    "pvalue_between": Column("p-value among clones", "Does it differ more than clones usually do? Needs 10 clones."),
    "p_adjusted_between": Column("Adjusted p-value among clones", "The same, corrected for the number of tests."),
}

PAIRS = ResultTable("results.parquet", "Every pair, skipped ones included.", PAIR_NAMES | PAIR_COLUMNS)
PAIRS_AS_TEXT = ResultTable("results.tsv", "The same table, up to a million rows.", depends_on_data=True)
SIGNIFICANT_PAIRS = ResultTable("significant.tsv", "Its significant rows.")
DISPERSION = ResultTable(
    "dispersion.tsv",
    "How much each gene varies from cell to cell.",
    {
        "gene": GENE,
        "mu": PAIR_COLUMNS["mu"],
        "raw_theta": Column("Own theta", "The gene's own estimate, for up to 2,000 genes."),
        "theta": Column("Theta", "The smoothed value that the tests use. Larger is less variable."),
    },
)
ALTERATIONS = ResultTable(
    "alterations.tsv",
    "Each alteration and gene, with clones as the replicates. In a screen, each target and gene, with cells pooled.",
    {
        "alteration": Column("Alteration", "What the clones share."),
        "gene": GENE,
        "symbol": PAIR_NAMES["symbol"],
        "n_clones": Column("Clones", "The number of its clones."),
        "n_other_clones": Column("Clones compared with", "The clones that they are compared with."),
        "n1": Column("Cells", "The number of its clones' cells."),
        "n0": Column("Cells compared with", "The number of cells that they are compared with."),
        "lfc": LFC,
        "lfc_lower": LOWER,
        "lfc_upper": UPPER,
        "pvalue": P_VALUE,
        "p_adjusted": P_ADJUSTED,
        "significant": SIGNIFICANT,
        "status": STATUS,
        "guides_agreeing": Column(
            "Guides that agree", "In a screen: the guides that show this change alone, at a one-sided p below 0.05."
        ),
        "rests_on_one": Column(
            "Rests on one guide", "In a screen: a hit that the other guides do not show, which may be off target."
        ),
        "p_adjusted_between": Column(
            "Adjusted p-value among guides",
            "For the hits of a screen with eight control guides or more: does it stand out from how much those differ?",
        ),
    },
    asked_by=lambda clones: clones.alterations,
)
BY_TYPE = ResultTable(
    "by_type.parquet",
    "With `by`: each pair that could be tested within a cell type, and across types adjusted for type.",
    {
        "clone": Column("Clone", "In a screen with targets, the target."),
        "gene": GENE,
        "symbol": PAIR_NAMES["symbol"],
        "cell_type": Column("Cell type", f"The cells that were compared, or `{ADJUSTED_FOR_TYPE}`."),
        **{name: PAIR_COLUMNS[name] for name in ("n1", "n0", "x1", "x0", "lfc", "lfc_lower", "lfc_upper", "pvalue")},
        "p_adjusted": Column(
            "Adjusted p-value", "Corrected over all single types together, or over the adjusted rows."
        ),
        "significant": SIGNIFICANT,
    },
    asked_by=lambda clones: clones.by,
)
SIGNIFICANT_BY_TYPE = ResultTable("by_type_significant.tsv", "Its significant rows.", asked_by=lambda clones: clones.by)
POSITIVE_CONTROLS = ResultTable(
    "positive_controls.tsv",
    "The pairs that are known to change, with the columns of the other pairs, and adjusted among them.",
    asked_by=lambda clones: clones.positive_controls,
)
EVALUATION = ResultTable(
    "evaluation.tsv",
    "With `expected_lfc` among the pairs: the calls against that truth.",
    {
        "true_positives": Column("Found", "Real changes that are significant."),
        "false_positives": Column("False calls", "Significant pairs with no real change."),
        "false_negatives": Column("Missed", "Real changes that are not significant."),
        "true_negatives": Column("Rightly passed over", "Unchanged pairs that are not significant."),
        "accuracy": Column("Accuracy", "The share of pairs that were judged rightly."),
        "precision": Column("Precision", "The share of significant pairs that are real."),
        "recall": Column("Recall", "The share of real changes that were found."),
        "f1": Column("F1", "The harmonic mean of precision and recall."),
        "observed_fdr": Column("Observed FDR", "False calls over all calls."),
    },
    depends_on_data=True,
)
EVALUATION_BY_EFFECT = ResultTable(
    "evaluation_by_effect.tsv",
    "With `expected_lfc`: the error of `lfc`, for each true effect.",
    {
        "expected_lfc": Column("True log2 fold change", "As the table of pairs gives it."),
        "pairs": Column("Pairs", "The tested pairs with this effect."),
        "share_called": Column("Share significant", "The share of them that is significant."),
        "bias": Column("Bias", "The mean of the estimate minus the truth."),
        "mse": Column("Mean squared error", "Of the estimate."),
        "rmse": Column("Typical error", "The root of the mean squared error."),
        "coverage": Column("Coverage", "The share of 95% intervals that hold the truth."),
        "lfc_q05": Column("5th percentile", "Of the estimates."),
        "lfc_median": Column("Median", "Of the estimates."),
        "lfc_q95": Column("95th percentile", "Of the estimates."),
    },
    depends_on_data=True,
)
NULL_CHECKS = ResultTable(
    "null_checks.tsv",
    "Tests where nothing should be found.",
    {
        "check": Column("Check", "Which check this is."),
        "verdict": Column("Verdict", "`passed`, `too few pairs`, or `inflated`, which is a real problem."),
        "pairs": Column("Pairs", "The number of pairs that it tested."),
        "share_below_0.05": Column("Share below 0.05", "Of their p-values. At most 5% is expected."),
        "share_below_0.001": Column("Share below 0.001", "Of their p-values. At most 0.1% is expected."),
        "discoveries": Column("False calls", "The pairs that would be significant."),
        "verdict_between": Column("Verdict among clones", "The same verdict, for `pvalue_between`."),
        "judged_at": Column("Judged at", "The threshold at which the check failed, or else 0.05."),
        "share_judged": Column("Share below it", "Of the p-values that the verdict rests on. No more is expected."),
    },
)
NULL_CHECK_PAIRS = ResultTable("null_check_pairs.tsv", "The pairs of those checks, with their z and p-values.")

CLONE_TABLES = (
    PAIRS,
    PAIRS_AS_TEXT,
    SIGNIFICANT_PAIRS,
    ALTERATIONS,
    BY_TYPE,
    SIGNIFICANT_BY_TYPE,
    POSITIVE_CONTROLS,
    NULL_CHECKS,
    NULL_CHECK_PAIRS,
    DISPERSION,
    EVALUATION,
    EVALUATION_BY_EFFECT,
)


class Tally(TypedDict):
    listed: int
    tested: int
    found: int


class CloneFacts(TypedDict):
    kind: str
    multiplicity: str
    against_controls: bool
    controls_differ_in_hits: bool  # a screen's control guides, beyond chance, in the genes of its targets' hits
    reference_cells: int
    batches: int
    headers: dict[str, str]  # of the clone and gene columns
    test: str
    alternative: str
    adjust: str
    fdr: float
    cells: int
    genes: int
    mean_depth: float
    pairs: int
    all_pairs: bool
    statuses: dict[str, int]
    calls: dict[str, int]
    positives: Tally | None
    alterations: Tally | None
    evaluation: dict[str, float | None] | None
    repairs: list[str]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class CloneResult(Bundle):
    """What is worth showing of a clone analysis, whose full table may hold millions of rows."""

    top: pd.DataFrame  # the tested pairs with the smallest p-values
    top_between: pd.DataFrame  # the strongest of those that are significant among clones
    background: pd.DataFrame  # a sample of the other tested pairs
    clones: pd.DataFrame
    dispersion: pd.DataFrame
    hit_cells: pd.DataFrame
    hit_model: pd.DataFrame
    alterations: pd.DataFrame
    # alteration, n_clones, n1, tested, down, up, in a screen rests_on_one, and the column that they were judged_by
    hits_by_alteration: pd.DataFrame
    positives: pd.DataFrame
    errors: pd.DataFrame  # of lfc, for each true effect; empty without `expected_lfc`
    facts: CloneFacts

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        top, clones, facts = parts["top"], parts["clones"], parts["facts"]
        in_controls = int(clones["cells"][clones["control"]].sum())
        facts = {"kind": "clones", "multiplicity": "low", "against_controls": in_controls > 0, "batches": 1} | facts
        facts |= {"reference_cells": in_controls or facts["cells"], "calls": facts["calls"] | {"in_controls": 0}}
        facts["controls_differ_in_hits"] = False
        between = top[top["p_adjusted_between"] < facts["fdr"]].sort_values("pvalue_between")
        by_alteration = top.iloc[:0, :0].reindex(columns=["alteration", "down", "up", "judged_by"])
        cells = {name: parts[name].assign(of_alteration=False) for name in ("hit_cells", "hit_model")}
        cells["hit_model"]["listed_as"] = ""
        return cls(**parts | cells | {"facts": facts}, top_between=between, hits_by_alteration=by_alteration)


@dataclass(frozen=True, repr=False)
class NullChecks(Bundle):
    verdicts: pd.DataFrame
    pairs: pd.DataFrame

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        verdicts = parts["verdicts"]
        loose, strict = verdicts["share_below_0.05"], verdicts["share_below_0.001"]
        in_tail = (verdicts["verdict"] == "inflated") & (loose < 0.0625)
        judged = {"judged_at": in_tail.map({True: 0.001, False: 0.05}), "share_judged": strict.where(in_tail, loose)}
        return cls(verdicts.assign(**judged), parts["pairs"])

    @property
    def clones_differ(self) -> bool:
        """Whether clones differ from each other in genes that their alterations should have left alone."""
        inflated = self.verdicts["check"][self.verdicts["verdict"] == "inflated"]
        return not inflated.isin([SIMULATED, RANDOM_SETS]).all()

    @property
    def controls_differ(self) -> bool:
        return self.clones_differ and SHUFFLED not in list(self.verdicts["check"])


class TypeFacts(TypedDict):
    types: int
    untyped_cells: int
    hits: int  # with cell type ignored
    explained: int
    found_adjusted: int
    found_within: int


@dataclass(frozen=True, repr=False)
class TypeResult(Bundle):
    """What is worth showing of the tests within cell types."""

    top: pd.DataFrame
    # The hits that cell type explains: clone, gene, lfc, pvalue, lfc_within, and the cell_type that does most to
    # explain each, with its share of the clone's cells and the usual one.
    explained: pd.DataFrame
    facts: TypeFacts


@dataclass(frozen=True, repr=False)
class CloneAnalysis:
    results: pd.DataFrame
    alterations: pd.DataFrame
    checks: NullChecks
    summary: CloneResult
    by_type: pd.DataFrame | None = None
    types: TypeResult | None = None
