"""The section on clones that grew or shrank."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import names_across
from cytoshift.report.charts.colours import DOWN, WASH, colour
from cytoshift.report.charts.estimates import WHY_GREY, estimates_panel
from cytoshift.report.charts.shapes import Axis, Boxes, Chart, Mark, Panel
from cytoshift.report.charts.tiles import SHARE_CLASSES, tiles_panel
from cytoshift.report.fates.bias import MOST_TABLE_ROWS, checks_table
from cytoshift.report.findings.expansion import HEADING, comparisons
from cytoshift.report.findings.words import percent
from cytoshift.report.references import adjustment
from cytoshift.report.section import Part, Section
from cytoshift.report.tables.table import Table
from cytoshift.results import expansion as declared
from cytoshift.results.expansion import COUNTING_ONLY, REPLICATES, ExpansionAnalysis

_COLOURED_CLONES, _LISTED_CLONES = 12, 15
_MOST_PANELS = 8
_MOST_SAMPLES = 40
_HALF_BAR = 0.4


def expansion_section(result: ExpansionAnalysis) -> Section:
    parts = [
        Part("Changes", [_shares(result), *_estimates(result), _effects_table(result)]),
        Part("Diversity and overlap", list(_of_diversity(result))),
        Part("Checks", [checks_table(result.null_checks)] if len(result.null_checks) else []),
    ]
    return Section("expansion", HEADING, parts, _methods(result))


def _shown_samples(result: ExpansionAnalysis) -> tuple[list[str], str]:
    """The samples, and a sentence for the caption, if some had to be left out."""
    samples = list(result.samples.index)
    if len(samples) <= _MOST_SAMPLES:
        return samples, ""
    spread = np.linspace(0, len(samples) - 1, _MOST_SAMPLES).round().astype(int)
    return [samples[place] for place in spread], f" Shown are {_MOST_SAMPLES} of the {len(samples):,} samples."


def _shares(result: ExpansionAnalysis) -> Chart:
    samples, remark = _shown_samples(result)
    # By cells, so that a sample of ten cells does not decide which clones are shown.
    largest = result.sizes.groupby("clone", sort=False)["cells"].sum().nlargest(_COLOURED_CLONES).index
    shares = result.sizes[result.sizes["clone"].isin(largest)].pivot(index="clone", columns="sample", values="share")
    shares = shares.reindex(index=largest, columns=samples).fillna(0)
    layers = [(name, own.to_numpy(), colour(place)) for place, (name, own) in enumerate(shares.iterrows())]
    layers.append(("All other clones", np.maximum(1 - shares.sum().to_numpy(), 0), WASH))
    x, bottom = np.arange(len(samples)), np.zeros(len(samples))
    marks: list[Mark] = []
    for name, share, own_colour in layers:
        tips = pd.DataFrame({"Clone": name, "Sample": samples, "Share": map(percent, share)})
        top = bottom + 100 * share
        marks.append(Boxes(x - _HALF_BAR, x + _HALF_BAR, bottom, top, tips, colour=own_colour, key=str(name)))
        bottom = top
    panel = Panel(marks, names_across(samples, "Sample"), Axis("% of cells in clones", limits=(0, 100)), height=240)
    caption = f"When one clone takes over, the shares of all others fall, even if they did not shrink.{remark}"
    return Chart("shares", "The largest clones in each sample", caption, [panel])


def _estimates(result: ExpansionAnalysis) -> Iterator[Chart]:
    panels = []
    for comparison, table in islice(comparisons(result), _MOST_PANELS):
        if len(top := table.dropna(subset="pvalue").nsmallest(_LISTED_CLONES, "pvalue")):
            rings = (top["noise"] == COUNTING_ONLY, "No replicates: counting noise only")
            panels.append(estimates_panel(top, top["clone"], f"Size {comparison}", rings=rings))
    if panels:
        caption = f"Relative to the typical clone. Lines are 95% intervals. {WHY_GREY}"
        yield Chart("effects", "The clones with the strongest evidence of a change", caption, panels, columns=2)


def _effects_table(result: ExpansionAnalysis) -> Table:
    rows = result.effects.sort_values("pvalue", kind="stable").head(MOST_TABLE_ROWS)
    varying = [name for name in ("term", "level", "baseline", "within") if result.effects[name].nunique() > 1]
    shares = ["share_in_level", "share_in_baseline"]
    estimate = ["log2_fold_change", "lower", "upper"]
    return Table(
        "effects",
        "Every clone",
        "The strongest evidence comes first.",
        rows,
        declared.EFFECTS.columns,
        names=["clone", *varying],
        shown=["cells", *(name for name in shares if rows[name].notna().any()), *estimate, "p_adjusted", "noise"],
        folds=estimate,
        shares=shares,
        lacks="Rows with weaker evidence are in expansion/effects.tsv." if len(rows) < len(result.effects) else "",
    )


def _of_diversity(result: ExpansionAnalysis) -> Iterator[Chart | Table]:
    samples, remark = _shown_samples(result)
    depth = f"{result.facts['depth']:,} cells"
    deep = result.diversity.set_index("sample").loc[samples].dropna(subset="clones_at_depth")
    x, panels = np.arange(len(deep)), []
    for name in ("clones_at_depth", "effective_clones"):
        title = declared.DIVERSITY.columns[name].heading
        tips = pd.DataFrame({"Sample": deep.index, title: deep[name].round(1).to_numpy()})
        bars = Boxes(x - _HALF_BAR, x + _HALF_BAR, 0, deep[name], tips, colour=DOWN)
        panels.append(Panel([bars], names_across(deep.index, "Sample"), Axis("Clones", from_zero=True), title))
    caption = (
        f"Among {depth} of each sample, since more cells show more clones. The effective number counts equal clones "
        f"that would be as diverse: it falls when a few take over.{remark}"
    )
    yield Chart("diversity", "Clonal diversity", caption, panels, columns=2)

    pairs = result.overlap
    both = pd.concat([pairs, pairs.rename(columns={"sample": "other_sample", "other_sample": "sample"})])
    both = both[both["sample"].isin(deep.index) & both["other_sample"].isin(deep.index)]
    if len(both):
        overlap, names = both["jaccard_at_depth"], list(deep.index)
        tips = pd.DataFrame({"Sample": both["sample"], "Other": both["other_sample"], "Overlap": overlap.map(percent)})
        caption = f"Of the clones among {depth} of either sample, the share that is seen in both.{remark}"
        yield Chart(
            "overlap", "Clones that samples share", caption, [tiles_panel(tips, overlap, SHARE_CLASSES, names, names)]
        )
    yield Table(
        "diversity",
        "Each sample",
        f"Equal depth is {depth}.",
        result.diversity,
        declared.DIVERSITY.columns,
        names=["sample"],
        shares=["largest_share", "same_clone_chance"],
    )


def _methods(result: ExpansionAnalysis) -> list[str]:
    facts, noise = result.facts, set(result.effects["noise"])
    text = [
        f"The cell counts of each clone with at least {facts['min_cells']} cells were regressed on {facts['formula']} "
        "with a log link, with sample depths under which the typical clone is unchanged, and tested by likelihood "
        "ratio with a continuity correction."
    ]
    if REPLICATES in noise:
        text.append(
            "Counts were negative binomial. Each p-value was averaged over the clone's posterior dispersion, under a "
            "prior estimated from the clones of like size."
        )
    if COUNTING_ONLY in noise:
        text.append("Without replicates, counts were taken to be Poisson, which allows for no biological variation.")
    text.append(
        f"Within each comparison, p-values were {adjustment('BH', facts['fdr'])}. Diversity and overlap were rarefied "
        f"to {facts['depth']:,} cells a sample."
    )
    return [" ".join(text)]
