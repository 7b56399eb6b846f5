"""What the tables say, in sentences that each carry their assumptions."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.config.power import ClonePower
from cytoshift.power.clones.curves import rising, size_needed
from cytoshift.power.clones.screen import LOG_SIZE_SD, counted_guides
from cytoshift.power.clones.setting import Setting
from cytoshift.power.words import TARGET, chance_words, change_words, joined, range_words, share_words

_CLEAR_GAIN = 0.04  # in power; less is within the simulation's own error


def statements(
    setting: Setting,
    power: ClonePower,
    tables: dict[str, pd.DataFrame],
    curves: pd.DataFrame,
    least_mean: float,
    cut: float,
) -> list[str]:
    needed, unit = tables["clones_needed"], _unit(setting, power)
    genes = f"genes with a mean count of {least_mean:g} or more"
    terms = f"in {genes}, among {setting.family.tests:,} tests {_real_pairs(setting)}"
    said = [f"{_size(setting, row, curves, unit)}, {terms}." for _, row in needed.iterrows()]
    said.append(_assumptions(setting, power, unit, cut))
    if "clones_by_carriers" in tables:
        said.append(_carriers(setting, tables["clones_by_carriers"], terms))
    planned = f"{_span(setting.sizes)} cells a {unit}"
    chances = joined([f"{chance_words(row.power_now)} for {change_words(row.lfc)}" for row in needed.itertuples()])
    whose = "As this study stands, mostly" if setting.source == "study" and not power.clone_size else "As planned,"
    said.append(f"{whose} with {planned}, power is {chances}, in {genes}.")
    said += _expression(tables["clones_by_expression"], needed, planned)
    said += _budget(tables["clones_budget"], power, unit)
    said += _screen(setting, power, needed, terms)
    return said


def _unit(setting: Setting, power: ClonePower) -> str:
    comparison = setting.experiment.comparison
    if comparison.kind == "guides":
        return "target" if comparison.pools_targets else "guide"
    return "target" if power.moi else "clone"


def _span(sizes: np.ndarray) -> str:
    return f"{sizes[0]:,}" if sizes[0] == sizes[-1] else f"{sizes[0]:,} to {sizes[-1]:,}"


def _real_pairs(setting: Setting) -> str:
    tests, real, found = setting.family
    if real is not None:
        return f"of which {share_words(real / tests)} are real changes"
    return f"with {found:,} other hits" if found != 1 else "with 1 other hit"


def _size(setting: Setting, needed: pd.Series, curves: pd.DataFrame, unit: str) -> str:
    change, largest = change_words(needed["lfc"]), curves[curves["lfc"] == needed["lfc"]].iloc[-1]
    if math.isnan(needed["clone_size"]):
        reached = f"{largest['clone_size']:,.0f} cells a {unit} give {chance_words(largest['power'])}"
        return f"More cells will not bring {TARGET} for {change}: {reached}"
    said = f"{TARGET} for {change} needs {needed['clone_size']:,.0f} cells a {unit}"
    said += range_words(needed["fewest"], needed["most"])
    if needed["clone_size"] > largest["clone_size"]:
        compared = setting.experiment.layout.reference.sum() * needed["clone_size"] / largest["clone_size"]
        said += f" and {compared:,.0f} to compare them with"
    return said


def _assumptions(setting: Setting, power: ClonePower, unit: str, cut: float) -> str:
    comparison = setting.experiment.comparison
    cells = int(comparison.layout.reference.sum())
    counts = {
        "study": "this study's own counts",
        "matrix": "the matrix's own counts",
        "parameters": f"simulated counts (depth {power.depth:,g}, theta {power.theta:g})",
    }[setting.source]
    compared = f"a {unit} is compared with {cells:,} {'control' if comparison.against_controls else 'other'} cells"
    if setting.call == "between":
        compared = f"a {unit} must stand out among {setting.other_clones:,} others"
    elif setting.beyond_controls:
        compared = "a target must stand out from the differences among the control guides"
    elif setting.call == "alterations":
        compared = f"an alteration's {setting.carriers:,} clones are compared with {setting.other_clones:,} others"
    if comparison.layout.groups > 1:
        compared += f", within {comparison.layout.groups:,} batches"
    said = f"These figures come from changes planted in {counts}, where {compared} and needs a p-value below {cut:.2g}."
    if setting.call != "cells" and setting.clone_sd is not None:
        return f"{said} Clones are taken to inherit differences with an SD of {setting.clone_sd:g}."
    if setting.call != "cells":
        return f"{said} {unit.capitalize()}s inherit differences as large as this study's."
    if unit == "clone":
        return f"{said} They assume that clones inherit no other differences."
    return f"{said} The change is the mean over all its cells, with any in which the guide did not work."


def _carriers(setting: Setting, table: pd.DataFrame, terms: str) -> str:
    parts = []
    for lfc, curve in table.groupby("lfc"):
        clones = size_needed(curve["n_clones"].to_numpy(), rising(curve))
        if math.isnan(clones):
            last = curve.iloc[-1]
            parts.append(f"{last['n_clones']:.0f} give only {chance_words(last['power'])} for {change_words(lfc)}")
        else:
            parts.append(f"{clones:.0f} give {TARGET} for {change_words(lfc)}")
    size = round(np.median(setting.sizes))
    return f"Of clones of {size:,} cells that carry one alteration, {joined(parts)}, {terms}."


def _expression(table: pd.DataFrame, needed: pd.DataFrame, planned: str) -> Iterator[str]:
    lfc = needed["lfc"][(needed["power_now"] - 0.5).abs().idxmin()]  # where expression matters most
    levels = table[table["lfc"] == lfc]
    if len(levels) > 1:
        chances = [f"{chance_words(row.power)} at {float(f'{row.mean_count:.2g}'):g}" for row in levels.itertuples()]
        yield f"Power depends on a gene's mean count. For {change_words(lfc)} with {planned}, it is {joined(chances)}."


def _budget(table: pd.DataFrame, power: ClonePower, unit: str) -> Iterator[str]:
    if len(table) < 2:
        return
    best, now = table.loc[table["power"].idxmax()], table[table["relative_depth"] == 1].iloc[0]
    if best["power"] - now["power"] < _CLEAR_GAIN:
        advice = "the present depth is about the best"
    elif best["relative_depth"] < 1:
        advice = "more cells are better than more reads"
    else:
        advice = "more reads are better than more cells"
    options = [
        f"{row.clone_size:,} cells a {unit} at {row.relative_depth:.0%} of the depth give {chance_words(row.power)}"
        for row in table.itertuples()
    ]
    yield (
        f"For a fixed budget, {advice}: for {change_words(now['lfc'])}, {joined(options)}. This assumes that "
        f"sequencing is {power.sequencing_share:.0%} of a cell's cost, and that counts grow in step with reads, which "
        "they do not in a saturated library."
    )


def _screen(setting: Setting, power: ClonePower, needed: pd.DataFrame, terms: str) -> Iterator[str]:
    known = needed.dropna(subset="total_cells")
    if known.empty:
        return
    totals = joined([f"{row.total_cells:,.0f} for {change_words(row.lfc)}" for row in known.itertuples()])
    if setting.cells_per_member is None:
        uneven = f"targets' sizes typically differ {math.exp(LOG_SIZE_SD):.1f}-fold from the median"
    else:
        uneven = "their sizes are as uneven as in this study"
    if power.moi:
        cells = (
            f"the multiplicity is {power.moi:g} and cells without a guide are not sequenced, so that 100 cells count "
            f"as {100 * counted_guides(power.moi):,.0f} towards targets"
        )
    else:
        cells = "guides and unassigned cells are spread as they are here"
    controls = f"The totals hold {setting.control_cells:,} control cells, as now." if setting.control_cells else ""
    yield (
        f"For a mean of {TARGET} over {setting.units:,} {_unit(setting, power)}s, the cells to sequence in all are "
        f"{totals}, {terms}. This assumes that {uneven}, and that {cells}. "
        f"{controls or 'Any control cells come on top.'}"
    )
