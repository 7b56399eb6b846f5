"""What the tables say, in sentences that each carry their assumptions."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.config.power import CompositionPower
from cytoshift.errors import examples
from cytoshift.power.composition.pilot import Pilot
from cytoshift.power.words import TARGET, change_words, joined, range_words, share_words

_MOST_TYPES_IN_FULL = 3
_MOST_TYPES_LISTED = 15


def statements(
    pilot: Pilot, power: CompositionPower, paired: bool, tables: dict[str, pd.DataFrame], fdr: float
) -> list[str]:
    needed = tables["composition_needed"]
    needed = needed[needed["cells"] == needed["cells"].max()]
    known = needed[~needed["cell_type"].isin(pilot.unseen)]
    samples = "paired samples a group" if paired else "samples a group"
    said = []
    if len(known):
        terms = f"at {known['cells'].iloc[0]:,} cells a sample, if no other type changes"
        if known["cell_type"].nunique() <= _MOST_TYPES_IN_FULL:
            said += [f"{_one_type(row, samples)}, {terms}." for _, row in known.iterrows()]
        else:
            said += [_every_type(rows, samples, terms) for _, rows in known.groupby("lfc")]
    said.append(_assumptions(pilot, power, paired, fdr))
    if unseen := [name for name in needed["cell_type"].unique() if name in pilot.unseen]:
        said.append(f"No size is given for {examples(unseen)}, of which the pilot has no cell in the baseline.")
    budget = tables["composition_budget"]
    return said + list(_budget(budget[~budget["cell_type"].isin(pilot.unseen)], power))


def _one_type(needed: pd.Series, samples: str) -> str:
    subject = f"{change_words(needed['lfc'])} in {needed['cell_type']} ({share_words(needed['proportion'])} of cells)"
    if math.isnan(needed["samples"]):
        return f"No feasible number of samples gives {TARGET} for {subject}"
    return f"{TARGET} for {subject} needs {needed['samples']:,.0f} {samples}{_range(needed)}"


def _every_type(needed: pd.DataFrame, samples: str, terms: str) -> str:
    ranked, where = needed.sort_values("samples", kind="stable"), ""
    if len(ranked) > _MOST_TYPES_LISTED:
        half = ranked["samples"].iloc[len(ranked) // 2]
        where = f" The table has all {len(ranked)} types"
        where += "." if math.isnan(half) else f", and {half:,.0f} samples serve half of them."
        ranked = needed.head(_MOST_TYPES_LISTED).sort_values("samples", kind="stable")
    sizes = [_size_of_type(row) for _, row in ranked.iterrows()]
    change = change_words(needed["lfc"].iloc[0])
    return f"{TARGET} for {change} needs this many {samples}, {terms}: {joined(sizes)}.{where}"


def _size_of_type(needed: pd.Series) -> str:
    if math.isnan(needed["samples"]):
        return f"no feasible number for {needed['cell_type']}"
    return f"{needed['samples']:,.0f} for {needed['cell_type']}{_range(needed)}"


def _range(needed: pd.Series) -> str:
    return range_words(needed["fewest"], needed["most"])


def _assumptions(pilot: Pilot, power: CompositionPower, paired: bool, fdr: float) -> str:
    tested = f"{len(pilot.share)} types tested at a false discovery rate of {fdr:g}"
    if not pilot.deviations:
        donors = f" and {power.donor_sd:g} between donors" if power.donor_sd else ""
        return (
            f"These sizes assume two groups, {tested}, and an SD of log abundance of {power.sd:g} between "
            f"samples{donors}. That SD is an assumption, not a measurement, and the sizes grow about as its square."
        )
    if pilot.named:
        planned = [pilot.label(at) for at in np.unique(pilot.planned)]
        where = planned[0] if len(planned) == 1 else f"the hardest, for each type, of {joined(planned)}"
        said = (
            f"These sizes are for a change in {where}, with {len(pilot.groups)} groups of that size "
            f"and {tested}. Each group varies as it does in the pilot."
        )
    else:
        said = f"These sizes are for two groups that vary as the pilot's samples do, with {tested}."
    said += " Where many types change at once, each is harder to find."
    if pilot.repeats > 1:
        said += f" A donor gives {pilot.repeats} samples to a group, so more samples means more donors."
    if paired and not pilot.donor_sd.any():
        said += " The pilot cannot show what pairing would gain, so no gain is assumed."
    return f"{said} A range holds 95% of what a pilot of this size leaves open: to be safe, plan for its upper end."


def _budget(table: pd.DataFrame, power: CompositionPower) -> Iterator[str]:
    if table.empty:
        return
    by_option = table.groupby(["samples", "cells"])["detectable_log2_fold_change"]
    typical = by_option.agg(lambda changes: np.exp(np.log(changes).mean()))
    options = [
        f"{2**change:.2f}-fold with {samples:,} samples a group of {cells:,} cells"
        for (samples, cells), change in typical.items()
    ]
    more_cells, more_samples = typical.iloc[0], typical.iloc[1:].min()
    advice = (
        "more samples are better than more cells"
        if more_samples < more_cells
        else "more cells are better than more samples"
    )
    yield (
        f"For a fixed budget, {advice}: the same money finds a typical type's rise of {joined(options)}. This assumes "
        f"that a further sample costs as much as {power.sample_cost:,.0f} cells. More reads do not help, once the "
        "types can be told apart."
    )
