"""Writes the report, its figures, the summary and the provenance."""

from typing import Any

from cytoshift.cli.steps import Input, Inputs, OptionalInput, Output
from cytoshift.io.output import read_json, write_json, write_text
from cytoshift.pipeline.provenance import provenance
from cytoshift.report.findings.summary import plain_summary
from cytoshift.report.page import build_page
from cytoshift.results.files import FIGURES, PROVENANCE, REPORT, SUMMARY
from cytoshift.results.folder import assemble_results


def run(
    results: Inputs,
    clone_tables: Inputs,
    checksums: Input,
    model: OptionalInput,
    output: Output,
    *,
    config: dict[str, Any],
    bundles: list[str],
    versions: dict[str, str],
) -> None:
    if model:
        versions["cmdstan"] = read_json(model)["version"]
    record = provenance(config, read_json(checksums), versions)
    paths = dict(zip(bundles, results, strict=True))
    found = assemble_results(record, lambda kind, name: kind.load(paths[name]))
    html, figures = build_page(found, clone_tables)
    for name, svg in figures.items():
        write_text(output / FIGURES / f"{name}.svg", svg)
    write_json(output / PROVENANCE.file, record)
    write_text(output / SUMMARY.file, plain_summary(found))
    write_text(output / REPORT.file, html)
