"""The results of a composition analysis."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict

from cytoshift.results.bundle import Bundle
from cytoshift.results.tables import LOWER, P_ADJUSTED, P_VALUE, SIGNIFICANT, STATUS, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

CELL_TYPE = Column("Cell type", "The cell type, as your files name it.")
COMPARISON = {
    "term": Column("Covariate", "The covariate of the formula that is compared."),
    "level": Column("Group", "The group of interest. For a number, its unit, such as `per 10`."),
    "baseline": Column("Compared with", "The group that it is compared with."),
}
WITHIN = Column("Within", "The levels at which interacting covariates are held.")
_TEST = {"pvalue": P_VALUE, "p_adjusted": P_ADJUSTED, "significant": SIGNIFICANT}
LITTLE_CHANGED, CANDIDATE, INCONCLUSIVE = "little changed", "candidate", "inconclusive"
ROOT = "all cells"

COUNTS = ResultTable(
    "counts.tsv",
    "The counts that were analysed, with a column for each cell type.",
    {"sample": Column("Sample", "The sample's name.")},
)
EFFECTS = ResultTable(
    "effects.tsv",
    "The change in each cell type, for each comparison.",
    {
        **COMPARISON,
        "cell_type": CELL_TYPE,
        "log2_fold_change": Column("log2 fold change", "The change relative to the unchanged types. 1 is a doubling."),
        "lower": LOWER,
        "upper": UPPER,
        **_TEST,
        "within": WITHIN,
        "status": STATUS,
        "verdict": Column(
            "Verdict",
            "`higher` or `lower` if significant. Otherwise `little changed` if the interval lies within 1.5-fold, "
            "`candidate` if its own p-value is below 0.05, or else `inconclusive`.",
        ),
        "probability_up": Column(
            "Probability of a rise", "That the change is upwards, not downwards. Near one half, the data do not say."
        ),
        "samples_needed": Column(
            "Samples needed",
            "Samples a group (in all, for a number) for an 80% chance to find a change as large as this estimate. "
            "With a term such as `(1 | donor)`, it counts donors, each sampled as often as now.",
        ),
        "absent_from": Column(
            "Absent from", "A group with no cell of this type. The data then fix only the interval's end nearer zero."
        ),
        "detectable_log2_fold_change": Column(
            "Detectable rise (log2)", "The smallest rise that had an 80% chance to be found, were it the only change."
        ),
        "detectable_log2_fall": Column(
            "Detectable fall (log2)",
            "The same for a fall, which is harder to see in a rare type. Infinite where even its loss might be missed.",
        ),
        "proportion_baseline": Column("Share in the baseline", "The type's share of a typical baseline sample."),
        "proportion_level": Column("Share in the group", "The type's share of a typical sample of the group."),
        "difference": Column("Difference in share", "The group's share minus the baseline's."),
        "difference_lower": LOWER,
        "difference_upper": UPPER,
        "ratio": Column("Ratio of shares", "The group's share over the baseline's."),
        "ratio_lower": LOWER,
        "ratio_upper": UPPER,
        "proportion_pvalue": Column("p-value for the share", "For the share, which also moves when another type does."),
        "proportion_p_adjusted": Column("Adjusted p-value for the share", "The same, corrected for the many tests."),
    },
)
TERMS = ResultTable(
    "terms.tsv",
    "Whether each cell type differs among all the groups of a covariate, whichever is the baseline.",
    {"term": COMPARISON["term"], "cell_type": CELL_TYPE, **_TEST, "within": WITHIN, "status": STATUS},
)
OVERALL = ResultTable(
    "overall.tsv",
    "Whether the composition as a whole differs among the groups of each covariate.",
    {
        "term": COMPARISON["term"],
        "pvalue": Column("p-value", "The chance of such evidence if no cell type differed."),
        "significant": Column("Significant", "Whether the p-value is below the threshold, `fdr`."),
        "within": WITHIN,
        "status": STATUS,
    },
)
VARIABILITY_EFFECTS = ResultTable(
    "variability_effects.tsv",
    "Whether a cell type varies more from sample to sample in one group than in another.",
    {
        **COMPARISON,
        "cell_type": CELL_TYPE,
        "log2_sd_ratio": Column(
            "log2 ratio of SDs", "The group's SD of log abundance over the baseline's. 1 is twice."
        ),
        "lower": LOWER,
        "upper": UPPER,
        **_TEST,
        "status": STATUS,
    },
)
TREE = ResultTable(
    "tree.tsv",
    "With a tree of cell types: the change in each branch, within its parent.",
    {
        **COMPARISON,
        "node": Column("Branch", "A lineage or a cell type. An only child is left out, as it is all of its parent."),
        "parent": Column("Parent", f"The lineage that it is part of, or `{ROOT}`."),
        "log2_fold_change": Column(
            "log2 fold change", "The change relative to the parent's unchanged branches; of two, relative to the other."
        ),
        "lower": LOWER,
        "upper": UPPER,
        **_TEST,
        "within": WITHIN,
        "status": STATUS,
    },
    depends_on_data=True,
)
PROPORTIONS = ResultTable(
    "proportions.tsv",
    "A typical sample of each group, with a column for each categorical covariate.",
    {
        "cell_type": CELL_TYPE,
        "proportion": Column("Share", "The type's share of the sample's cells."),
        "lower": LOWER,
        "upper": UPPER,
    },
)
VARIABILITY = ResultTable(
    "variability.tsv",
    "How much each type varies between samples. `sd_donor` and the like give the same for each random effect.",
    {
        "cell_type": CELL_TYPE,
        "sd": Column("SD between samples", "The SD of natural-log abundance between samples of one group."),
        "sd_lower": LOWER,
        "sd_upper": UPPER,
        "observed_spread": Column("Observed spread", "How far the real samples lie from the fit."),
        "predicted_spread": Column("Predicted spread", "How far samples simulated from the model lie from it."),
        "predicted_lower": LOWER,
        "predicted_upper": UPPER,
        "predictive_pvalue": Column("Predictive check", "The share of simulated studies that vary as much."),
        "exceeds_model": Column("Exceeds the model", "Whether the samples vary far more than the model allows."),
    },
)
OUTLIERS = ResultTable(
    "outliers.tsv",
    "Samples that lie more than 3.5 predicted SDs from the fit, for a cell type.",
    {
        "sample": Column("Sample", "The sample's name."),
        "cell_type": CELL_TYPE,
        "count": Column("Cells", "The sample's cells of this type."),
        "proportion": Column("Share", "Their share of the sample."),
        "expected_proportion": Column("Expected share", "The share that the fit expects."),
        "z": Column("Distance (SDs)", "How many predicted SDs apart the two are."),
    },
)
DIAGNOSTICS = ResultTable(
    "diagnostics.tsv",
    "Whether the sampler converged.",
    {
        "parameter": Column("Quantity", "What was estimated."),
        "rhat": Column("R-hat", "How much the runs of the sampler disagree. The limit is 1.01, or 1.05 for an SD."),
        "ess_bulk": Column("Effective draws", "The number of independent draws that the estimate is worth."),
        "ess_tail": Column("Effective draws, tails", "The same, for the ends of its interval."),
        "geweke_z": Column("Geweke's z", "The start of a run against its end, for the run that drifts most."),
    },
)
POSTERIOR = ResultTable("posterior.nc", "The draws, for `arviz.from_netcdf`.")

# Each of these is the field of `CompositionResult` that has its name.
FIT_TABLES = (EFFECTS, TERMS, OVERALL, VARIABILITY_EFFECTS, TREE, PROPORTIONS, VARIABILITY, OUTLIERS, DIAGNOSTICS)
COMPOSITION_TABLES = (COUNTS, *FIT_TABLES, POSTERIOR)


def without_rows(table: ResultTable) -> pd.DataFrame:
    """One of the tables of tests, where nothing was tested."""
    import pandas as pd

    types = dict.fromkeys(("log2_fold_change", "log2_sd_ratio", "lower", "upper", "pvalue", "p_adjusted"), "float")
    types["significant"] = "bool"
    return pd.DataFrame({name: pd.Series(dtype=types.get(name, "object")) for name in table.columns})


class CompositionFacts(TypedDict):
    model: str
    levels: dict[str, list[str]]  # of each factor, in the order that they are shown
    drawn_by: list[str]  # the one or two factors that figures are split by
    individuals: NotRequired[str | None]
    random: list[str]
    chains: int
    draws: int
    attempt: int
    divergences: int
    geweke_limit: float
    failures: list[str]
    fdr: float
    notes: list[str]


@dataclass(frozen=True)
class Diagnosis(Bundle):
    table: pd.DataFrame
    divergences: int
    geweke_limit: float
    failures: list[str]
    attempt: int
    merely_short: bool  # whether carrying the same chains on would mend the failures


@dataclass(frozen=True, repr=False)
class CompositionResult(Bundle):
    counts: pd.DataFrame
    samples: pd.DataFrame
    effects: pd.DataFrame
    terms: pd.DataFrame
    overall: pd.DataFrame
    variability_effects: pd.DataFrame
    tree: pd.DataFrame
    proportions: pd.DataFrame
    groups: pd.DataFrame
    curves: pd.DataFrame
    variability: pd.DataFrame
    outliers: pd.DataFrame
    diagnostics: pd.DataFrame
    traces: pd.DataFrame
    facts: CompositionFacts
    posterior: Any = field(default=None, compare=False)  # an xarray.DataTree, as ArviZ reads it

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        later = {table.name: without_rows(table) for table in (TERMS, OVERALL, VARIABILITY_EFFECTS, TREE)}
        return cls(**later, **parts)

    @property
    def individuals(self) -> str | None:
        """The column of `samples` that says which of them come from the same donor or animal."""
        return self.facts.get("individuals")

    @property
    def converged(self) -> bool:
        return not self.facts["failures"]

    def __repr__(self) -> str:
        return (
            f"<CompositionResult: {len(self.counts)} samples x {self.counts.shape[1]} cell types, "
            f"{self.effects['significant'].sum()} of {len(self.effects)} effects significant, "
            f"{'converged' if self.converged else 'NOT converged'}>"
        )
