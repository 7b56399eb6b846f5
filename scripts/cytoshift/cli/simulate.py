"""`cytoshift simulate`. Its options are the simulator's parameters."""

import shlex
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cytoshift.config.base import Section
from cytoshift.config.fate_simulation import ExpansionParameters, FateParameters
from cytoshift.config.simulation import ExperimentParameters, StudyParameters
from cytoshift.config.tag_simulation import LineageExperiment, Screen
from cytoshift.errors import UserError
from cytoshift.simulate.folder import Writer, write_simulation

_PATH = click.Path(path_type=Path)


def save_simulation(folder: Path, write: Writer) -> None:
    config = write_simulation(folder, write)
    click.echo(f"Wrote {config}. Next: cytoshift run {shlex.quote(str(config))}")


def _kind(parameters: type[Section], name: str) -> Any:
    """list, dict or None."""
    return dict if name == "proportions" else typing.get_origin(parameters.model_fields[name].annotation)


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={inner}" for key, inner in value.items())
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def _options(parameters: type[Section]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        command = click.option("--seed", type=click.IntRange(0), default=1, show_default=True)(command)
        for name, field in reversed(parameters.model_fields.items()):
            kind = _kind(parameters, name)
            metavar = {list: "A,B,...", dict: "NAME=VALUE,..."}.get(kind, "VALUE")
            text = (field.description or "").replace("`", "")
            if default := _as_typed(field.default):
                text += f" [default: {default}]"
            flag: dict[str, Any] = (
                {"is_flag": True, "default": None} if field.annotation is bool else {"metavar": metavar}
            )
            command = click.option(f"--{name.replace('_', '-')}", help=text, **flag)(command)
        return click.argument("folder", metavar="DIR", type=_PATH)(command)

    return decorate


def _given(parameters: type[Section], options: dict[str, Any]) -> dict[str, Any]:
    given = {name: text for name, text in options.items() if text is not None}
    for name, text in given.items():
        kind = _kind(parameters, name)
        if kind is list:
            given[name] = text.split(",")
        elif kind is dict:
            given[name] = dict(item.rpartition("=")[::2] for item in text.split(","))
    return given


@click.command()
@_options(ExperimentParameters)
@click.option("--like", type=_PATH, help="A matrix to take depths, gene shares and dispersions from.")
@click.option("--h5", is_flag=True, help="Write a 10x .h5 file in place of a Cell Ranger folder.")
def clones(folder: Path, like: Path | None, h5: bool, seed: int, **options: Any) -> None:
    """Counts, clones, and pairs with their expected_lfc."""
    from cytoshift.config.clone_inputs import MatrixInputs
    from cytoshift.io.matrices.matrix import open_matrix
    from cytoshift.simulate.experiment import design_experiment
    from cytoshift.simulate.template import make_template
    from cytoshift.simulate.write import write_experiment

    parameters = ExperimentParameters.parse(_given(ExperimentParameters, options), "simulate clones")
    template = make_template(parameters, seed, open_matrix(MatrixInputs(matrix=[like])) if like else None)
    blueprint = design_experiment(template, parameters, seed)
    save_simulation(folder, lambda root: {"clones": write_experiment(blueprint, root / "clones", seed, h5)})


@click.command()
@_options(StudyParameters)
@click.option("--like", type=_PATH, help="A run's outdir, to take proportions and variability from its first fit.")
def composition(folder: Path, like: Path | None, seed: int, **options: Any) -> None:
    """Counts of cell types in groups of samples."""
    from cytoshift.results.folder import load_results
    from cytoshift.simulate.composition import simulate_composition
    from cytoshift.simulate.write import write_study

    fit = next(iter(load_results(like).composition.values()), None) if like else None
    if like and fit is None:
        raise UserError(f"{like}: that run has no composition analysis. Name the outdir of one that has.")
    study = simulate_composition(fit, seed, **_given(StudyParameters, options))
    save_simulation(folder, lambda root: {"composition": write_study(study, root / "composition")})


@click.command()
@_options(Screen)
def guides(folder: Path, seed: int, **options: Any) -> None:
    """A CRISPR screen with raw guide UMIs, and each cell's true guides."""
    from cytoshift.simulate.raw_counts import write_screen

    screen = Screen.parse(_given(Screen, options), "simulate guides")
    save_simulation(folder, lambda root: {"clones": write_screen(screen, root / "clones", seed)})


@click.command()
@_options(LineageExperiment)
def barcodes(folder: Path, seed: int, **options: Any) -> None:
    """Raw UMIs of lineage barcodes, and each cell's true clone."""
    from cytoshift.simulate.raw_counts import write_lineages

    experiment = LineageExperiment.parse(_given(LineageExperiment, options), "simulate barcodes")
    save_simulation(folder, lambda root: {"clones": write_lineages(experiment, root / "clones", seed)})


@click.command()
@_options(FateParameters)
def fates(folder: Path, seed: int, **options: Any) -> None:
    """Cells with a clone and a type, where some clones favour one type."""
    from cytoshift.simulate.fates import simulate_fates, write_fates

    study = simulate_fates(seed, **_given(FateParameters, options))
    save_simulation(folder, lambda root: {"fates": write_fates(study, root / "fates")})


@click.command()
@_options(ExpansionParameters)
def expansion(folder: Path, seed: int, **options: Any) -> None:
    """Cells with a clone and a sample, where some clones grow or shrink."""
    from cytoshift.simulate.fates import simulate_clone_sizes, write_expansion

    study = simulate_clone_sizes(seed, **_given(ExpansionParameters, options))
    save_simulation(folder, lambda root: {"expansion": write_expansion(study, root / "expansion")})
