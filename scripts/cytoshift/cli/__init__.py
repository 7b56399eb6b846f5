"""The command line. Commands import what they need when they run, so that --help is instant."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from cytoshift.errors import Problems, UserError

PATH = click.Path(path_type=Path)
_EXAMPLES = ("tour", "mice", "cohort", "screen", "lineage")
_STEPS = sorted(path.stem.replace("_", "-") for path in Path(__file__).parent.glob("steps/[a-z]*.py"))


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


class _Simulate(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return ["barcodes", "clones", "composition", "expansion", "fates", "guides"]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        from cytoshift.cli import simulate

        return getattr(simulate, name) if name in self.list_commands(context) else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cytoshift")
def main() -> None:
    """Which cell types changed in abundance, and which genes changed in a clone."""
    # HDF5 takes a file system without locks for a damaged file. Nothing here writes to a file that is being read.
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")


main.add_command(_Simulate("simulate", help="Simulate a study with known effects, and write its config."))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("config", type=PATH)
@click.argument("snakemake_options", nargs=-1, type=click.UNPROCESSED)
def run(config: Path, snakemake_options: tuple[str, ...]) -> None:
    """Run the workflow, from CONFIG to a report.

    It uses all local cores unless told otherwise. Further options go to Snakemake, such as --cores 4, -n or
    --profile slurm. With --verbose or -p, Snakemake's own output is shown in place of the progress bar.
    """
    from cytoshift.cli.forks import forks_started_early

    with forks_started_early(config):
        from cytoshift.cli.run import run_workflow

        status = run_workflow(config, list(snakemake_options))
    gc.freeze()  # or Python would search all that was imported for garbage, just before it ends
    raise SystemExit(status)


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("name", type=click.Choice(_STEPS), metavar="NAME")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def step(name: str, options: tuple[str, ...]) -> None:
    """Run one step of the workflow alone. The first line of a step's log is its command."""
    from cytoshift.cli.step import exit_with_step

    exit_with_step(name, list(options))


@main.command()
@click.argument("config", type=PATH)
def check(config: Path) -> None:
    """Read CONFIG and its inputs, and say what a run would do."""
    from cytoshift.config.file import read_config
    from cytoshift.config.run import Config
    from cytoshift.pipeline.check import check_config
    from cytoshift.pipeline.outdir.claim import check_outdir
    from cytoshift.pipeline.steps import plan_run

    parsed = Config.parse(read_config(config), str(config))
    problems = Problems()
    with problems.collect():
        found = check_config(parsed)
    with problems.collect():
        check_outdir(plan_run(parsed, {}))
    problems.raise_any()
    click.echo("\n".join(found))
    click.echo(f"No problems found. A run will write {parsed.outdir / 'report.html'}.")


@main.command()
@click.argument("results", type=PATH)
@click.argument("name")
@click.argument("gene", required=False)
@click.option("-o", "--output", type=PATH, help="The figure's file: .svg, .pdf or .png. By default NAME-GENE.svg.")
def show(results: Path, name: str, gene: str | None, output: Path | None) -> None:
    """Show any pair of a finished run, with a figure of its cells.

    RESULTS is the run's folder, and NAME a clone, guide, alteration or target. With one name alone, which may be a
    gene's, all its pairs are listed.
    """
    from cytoshift.cli.show import show_pairs

    show_pairs(results, [name] if gene is None else [name, gene], output)


@main.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default=".")
def init(folder: Path) -> None:
    """Write a commented config to start from."""
    from cytoshift.io.output import write_text
    from cytoshift.locations import SHIPPED

    target = folder / "config.yaml"
    if target.exists():
        raise UserError(f"{target}: it exists already, and was left as it is. Move it, or name another folder.")
    write_text(target, (SHIPPED / "config" / "config.yaml").read_text())
    click.echo(f"Wrote {target}. Edit it, then: cytoshift check {target}")


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--study", type=click.Choice(_EXAMPLES), default="tour", show_default=True)
def example(folder: Path, study: str) -> None:
    """Write a simulated study and its DIR/config.yaml.

    The tour has cell types and clones. The others are the manual's worked examples: six mice, a cohort with repeated
    visits, a CRISPR screen from raw guide counts, and a lineage experiment from raw barcodes.
    """
    from cytoshift.cli.simulate import save_simulation

    save_simulation(folder, import_module(f"cytoshift.simulate.examples.{study}").write)


@main.command()
@click.option("--cmdstan", type=PATH, help="An installed CmdStan to use, in place of fetching one.")
def setup(cmdstan: Path | None) -> None:
    """Install CmdStan and compile ahead of time, for nodes without a network."""
    from cytoshift.cli.precompile import compile_kernels
    from cytoshift.composition.fit.cmdstan import provide_model
    from cytoshift.locations import cache_folder

    provide_model(cmdstan)
    click.echo("Compiling the clone analyses", err=True)
    compile_kernels()
    click.echo(f"Ready. The cache is {cache_folder()}; compute nodes must see it at that path.")
