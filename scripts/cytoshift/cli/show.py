"""`cytoshift show`: a pair's numbers, and a figure of its cells."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import click

from cytoshift.clones.design.plan import Labels, indices
from cytoshift.clones.results.cells import cells_of_pairs, hit_list
from cytoshift.clones.stored import open_experiment
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.io.output import write_json
from cytoshift.io.tables.tsv import append_tsv
from cytoshift.pipeline.checksums import Checksum, checksums
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.steps import plan_run
from cytoshift.report.charts.still import as_figure
from cytoshift.report.clones.cells import cells_by_pair, cells_chart
from cytoshift.report.clones.show import Found, find_pairs, in_words
from cytoshift.results.clones import ALTERATIONS, BY_TYPE, WORDS
from cytoshift.results.folder import load_results
from cytoshift.results.run import RunResults
from cytoshift.seeds import generator

_CELLS_A_SIDE = 1500
_FORMATS = (".svg", ".pdf", ".png")


def show_pairs(folder: Path, names: Sequence[str], output: Path | None) -> None:
    if output and output.suffix.lower() not in _FORMATS:
        raise UserError(f"{output}: the figure's name must end in {', '.join(_FORMATS)}.")
    results = load_results(folder)
    found = find_pairs(results, folder / "clones", names)
    if len(names) == 1:
        _list(found)
        return
    for own in found:
        for _, row in own.rows.iterrows():
            click.echo(in_words(own, row) + "\n")
    tested = [own for own in found if own.source.whole is not BY_TYPE and own.rows["pvalue"].notna().any()]
    if tested:
        output = output or _free_name(names)
        _draw(results, folder, tested[0], output)
        click.echo(f"Its cells: {output}")


def _list(found: list[Found]) -> None:
    """One table, so that it can be piped."""
    with tempfile.TemporaryFile() as text:
        append_tsv(text, found[0].rows)
        text.seek(0)
        click.echo(text.read(), nl=False)
    for own in found[1:]:
        click.echo(f"clones/{own.source.whole.file} has {len(own.rows):,} rows with this name too.", err=True)


def _free_name(names: Sequence[str]) -> Path:
    stem = re.sub(r"[^\w.-]+", "_", "-".join(names)).strip("._-")[:100] or "pair"
    paths = (Path(f"{stem}.svg" if number == 1 else f"{stem}-{number}.svg") for number in count(1))
    return next(path for path in paths if not path.exists())


def _draw(results: RunResults, folder: Path, found: Found, output: Path) -> None:
    assert results.clones
    of_alteration = found.source.whole is ALTERATIONS
    with _experiment(results, folder) as (experiment, labels):
        name, gene = _indices(found, labels)
        pair = hit_list(found.rows.head(1).assign(_clone=name, _gene=gene), found.source.labels[-1], of_alteration)
        cells = cells_of_pairs(experiment, labels, pair, generator(results.provenance["seed"], "digest"), _CELLS_A_SIDE)
    words = WORDS[results.clones.facts["kind"]]
    noun = words.clone if name < len(labels.clones) else words.alteration
    as_figure(cells_chart("cells", "", cells_by_pair(*cells), noun)).savefig(output, dpi=200)


def _indices(found: Found, labels: Labels) -> tuple[int, int]:
    """Of the first row's clone or alteration, and of its gene."""
    row, ids = found.rows.iloc[0], list(labels.genes["id"])
    if found.source.whole is ALTERATIONS:
        return len(labels.clones) + labels.alterations.index(row["alteration"]), ids.index(row["gene"])
    if labels.pairs is None:
        return labels.clones.index(row[labels.headers["clone"]]), ids.index(row[labels.headers["gene"]])
    # The results have the rows of the user's list, which may name a gene in any way.
    listed, place = indices(labels.pairs), found.rows.index[0]
    return listed.clone[place], listed.gene[place]


@contextmanager
def _experiment(results: RunResults, folder: Path) -> Iterator[tuple[Experiment, Labels]]:
    """From the run's work/ or, if that is gone, from its inputs. The results folder is only read."""
    record = results.provenance
    values = {key: record["config"][key] for key in ("seed", "fdr", "clones")}
    recorded = {path: Checksum(sha256=own["sha256"], stat=[]) for path, own in record["inputs"].items()}
    store, plan, dispersions = _stored(Config.parse(values | {"outdir": str(folder)}, str(folder)), recorded)
    if all(path.exists() for path in (*store, plan, dispersions)):
        yield open_experiment(store, plan, dispersions)
        return

    click.echo("The run's work/ folder lacks its cells, so the inputs are read again.", err=True)
    with tempfile.TemporaryDirectory() as scratch:
        values["outdir"] = str(Path(scratch, "results"))
        config = Config.parse(values, str(folder))
        now = checksums(input_files(config), {})
        for path in map(str, input_files(config)):
            if path not in now or now[path]["sha256"] != record["inputs"].get(path, {}).get("sha256"):
                raise UserError(f"{path}: it is missing, or has changed since the run. Put it back to see the cells.")
        write_json(Path(scratch, "config.json"), values)
        command = [sys.executable, "-m", "cytoshift", "run", "config.json"]
        if subprocess.run([*command, "--until", "list_pairs", "estimate_dispersions"], cwd=scratch).returncode:
            raise UserError(f"{folder}: its inputs could not be read again.")
        yield open_experiment(*_stored(config, now))


def _stored(config: Config, inputs: dict[str, Checksum]) -> tuple[list[Path], Path, Path]:
    plan = plan_run(config, inputs)
    store = [plan.step("store_counts").folder / name for name in ("counts.bin", "counts.npz")]
    return (
        store,
        plan.step("list_pairs").folder / "plan",
        plan.step("estimate_dispersions").folder / "dispersions.parquet",
    )
