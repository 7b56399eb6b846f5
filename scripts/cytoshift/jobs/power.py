"""The jobs of the power analyses."""

from typing import Any

import pandas as pd

from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import CellsJob, Testing
from cytoshift.config.power import ClonePower, CompositionPower
from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.output import write_parquet
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.jobs.clone_inputs import all_cells
from cytoshift.layout import Layout
from cytoshift.power.clones import simulate_scenario, summarise_clone_power
from cytoshift.power.composition import simulate_studies, summarise_composition_power
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult
from cytoshift.simulate.composition import cell_types
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.template import fitted_model, make_template


def clone_model(out: Layout, settings: dict[str, Any]) -> None:
    if "matrix" in settings:
        model = fitted_model(*all_cells(out, CellsJob(**settings["matrix"]["inputs"]))[1:])
    elif "own" in settings:
        model = make_template(ClonePower(), 0, open_matrix(MatrixInputs(matrix=settings["own"]))).model
    else:
        model = make_template(ClonePower(**settings["power"]), settings["seed"]).model
    save_arrays(out.work / "power" / "model.npz", {"depth": model.depth, "shares": model.shares, "theta": model.theta})


def clones(out: Layout, settings: dict[str, Any], scenario: int) -> None:
    model = CountModel(**load_arrays(out.work / "power" / "model.npz"))
    calls = simulate_scenario(
        model, ClonePower(**settings["power"]), Testing(**settings["options"]), scenario, settings["seed"]
    )
    write_parquet(out.power_part("clones", scenario), calls)


def clone_summary(out: Layout, settings: dict[str, Any]) -> None:
    power = ClonePower(**settings["power"])
    parts = [pd.read_parquet(out.power_part("clones", scenario)) for scenario in range(len(power.scenarios))]
    _write(out, "clones", summarise_clone_power(parts, power, settings["fdr"]))


def composition(out: Layout, settings: dict[str, Any], samples: int) -> None:
    power, pilot = CompositionPower(**settings["power"]), settings["pilot"]
    types = cell_types(power, None if pilot is None else CompositionResult.load(out.bundle("composition", pilot)))
    write_parquet(out.power_part("composition", samples), simulate_studies(types, power, samples, settings["seed"]))


def composition_summary(out: Layout, settings: dict[str, Any]) -> None:
    parts = [pd.read_parquet(out.power_part("composition", samples)) for samples in settings["samples"]]
    _write(out, "composition", summarise_composition_power(parts, settings["paired"], settings["fdr"]))


def _write(out: Layout, kind: str, result: PowerResult) -> None:
    for name, table in result.tables.items():
        write_tsv(out.power(name), table)
    result.save(out.bundle(f"{kind}_power"))
