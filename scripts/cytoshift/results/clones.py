"""The results of testing clone and gene pairs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypedDict

from cytoshift.results.bundle import Bundle
from cytoshift.results.tables import LOWER, P_ADJUSTED, P_VALUE, SIGNIFICANT, STATUS, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

LARGEST_TSV_ROWS = 1_000_000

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
    "x0": Column("Their mean count", "The gene's mean count in the cells that the clone is compared with."),
    "x1": Column("Mean count", "The gene's mean count in the clone."),
    "mu": Column("Overall mean", "The gene's mean count over all cells."),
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
    "Each alteration and gene, with clones as the replicates.",
    {
        "alteration": Column("Alteration", "What the clones share."),
        "gene": GENE,
        "n_clones": Column("Clones", "The clones that carry it."),
        "n_other_clones": Column("Clones compared with", "The clones that they are compared with."),
        "lfc": LFC,
        "lfc_lower": LOWER,
        "lfc_upper": UPPER,
        "pvalue": P_VALUE,
        "p_adjusted": P_ADJUSTED,
        "significant": SIGNIFICANT,
        "status": STATUS,
    },
    asked_by=lambda clones: clones.alterations,
)
POSITIVE_CONTROLS = ResultTable(
    "positive_controls.tsv",
    "The pairs that are known to change, with the columns of the other pairs.",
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
    },
)
NULL_CHECK_PAIRS = ResultTable("null_check_pairs.tsv", "The pairs of those checks, with their z and p-values.")

CLONE_TABLES = (
    PAIRS,
    PAIRS_AS_TEXT,
    SIGNIFICANT_PAIRS,
    ALTERATIONS,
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
    evaluation: dict[str, Any] | None
    repairs: list[str]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class CloneResult(Bundle):
    """What is worth showing of a clone analysis, whose full table may hold millions of rows."""

    top: pd.DataFrame  # the tested pairs with the smallest p-values
    background: pd.DataFrame  # a sample of the other tested pairs
    clones: pd.DataFrame
    dispersion: pd.DataFrame
    hit_cells: pd.DataFrame
    hit_model: pd.DataFrame
    alterations: pd.DataFrame
    positives: pd.DataFrame
    errors: pd.DataFrame  # of lfc, for each true effect; empty without `expected_lfc`
    facts: CloneFacts

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        return cls(**parts)


@dataclass(frozen=True, repr=False)
class NullChecks(Bundle):
    verdicts: pd.DataFrame
    pairs: pd.DataFrame

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        return cls(**parts)


@dataclass(frozen=True, repr=False)
class CloneAnalysis:
    results: pd.DataFrame
    alterations: pd.DataFrame
    checks: NullChecks
    summary: CloneResult
