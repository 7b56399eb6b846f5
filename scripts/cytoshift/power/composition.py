"""Power of the composition model, by simulating two-group studies.

The approximate fit stands in for the sampler, and goes through the same tests as a real run.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.inference.calls import Caller
from cytoshift.config.base import Calling
from cytoshift.config.composition import ContrastOptions
from cytoshift.config.power import CompositionPower
from cytoshift.config.simulation import StudyParameters, require_types
from cytoshift.power.tables import TARGET_POWER, change_words, needed, power_by
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult
from cytoshift.seeds import generator
from cytoshift.simulate.composition import cell_types, draw_counts, groups_and_donors


class _Call(CompositionPower, Calling):
    pass


class ApproximateTest:
    """Adjusted p-values of every cell type, for studies of one shape."""

    def __init__(self, parameters: StudyParameters) -> None:
        self.group, self.donor = groups_and_donors(parameters)
        condition = Covariate("condition", tuple(parameters.groups), self.group)
        donors = Covariate("donor", tuple(map(str, range(self.donor.max() + 1))), self.donor)
        random = (donors,) if parameters.paired else ()
        design = Design(len(self.group), {"condition": condition}, (("condition",),), random, True)
        self.caller = Caller(design, build_contrasts(design, ContrastOptions()))

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return self.caller(counts)["condition"].p_adjusted[0]


def changed_types(types: pd.DataFrame, power: CompositionPower) -> list[str]:
    require_types(types.index, power.cell_types, "power.composition.cell_types")
    ranked = types["proportion"].sort_values(kind="stable").index
    return power.cell_types or list(dict.fromkeys(ranked[[len(ranked) // 8, len(ranked) // 2, -1]]))


def simulate_studies(types: pd.DataFrame, power: CompositionPower, samples: int, seed: int) -> pd.DataFrame:
    """The changed type's adjusted p-value in every simulated study with this many samples a group."""
    parts = []
    for cell_type, lfc, cells in product(changed_types(types, power), power.lfc, power.cells):
        rng = generator(seed, "composition power", samples, cell_type, str(lfc), cells)
        parameters = StudyParameters(samples=[samples], cells=cells, lfc={cell_type: lfc}, paired=power.paired)
        test, at = ApproximateTest(parameters), types.index.get_loc(cell_type)
        adjusted = [
            test(draw_counts(types, test.group, test.donor, parameters, rng))[at] for _ in range(power.replicates)
        ]
        described = {
            "cell_type": cell_type,
            "proportion": types["proportion"].iloc[at],
            "sd": types["sd"].iloc[at],
        }
        parts.append(pd.DataFrame(described | {"lfc": lfc, "cells": cells, "samples": samples, "p_adjusted": adjusted}))
    return pd.concat(parts, ignore_index=True)


def summarise_composition_power(parts: list[pd.DataFrame], paired: bool, fdr: float) -> PowerResult:
    studies = pd.concat(parts, ignore_index=True)
    table = power_by(
        studies.assign(called=studies["p_adjusted"] < fdr),
        ["cell_type", "proportion", "sd", "lfc", "cells", "samples"],
    )
    table = table.sort_values("proportion", ascending=False, kind="stable", ignore_index=True)
    deepest = table[table["cells"] == table["cells"].max()]
    statements = [
        f"{TARGET_POWER:.0%} power for {change_words(lfc)} in {cell_type} ({100 * proportion:.2g}% of cells) needs "
        f"{needed(own, 'samples')} {'paired ' * paired}samples a group, at {cells:,} cells a sample."
        for (cell_type, proportion, lfc, cells), own in deepest.groupby(
            ["cell_type", "proportion", "lfc", "cells"], sort=False
        )
        if lfc
    ]
    return PowerResult({"composition": table}, statements)


def composition_power(like: CompositionResult | None = None, **keys: Any) -> PowerResult:
    """Power by samples a group, cells a sample, effect and the type's abundance.

    `like` is a pilot study's fit. The keywords are the keys of the config's `power.composition` section,
    with `seed` and `fdr`.
    """
    call = _Call.parse(keys, "composition_power")
    types = cell_types(call, like)
    parts = [simulate_studies(types, call, samples, call.seed) for samples in call.samples]
    return summarise_composition_power(parts, call.paired, call.fdr)
