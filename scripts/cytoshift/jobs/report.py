"""The job that writes the provenance and the report."""

from typing import Any

from cytoshift.io.output import read_json, write_json, write_text
from cytoshift.layout import Layout
from cytoshift.pipeline.provenance import provenance
from cytoshift.report.api import read_results
from cytoshift.report.findings.summary import plain_summary
from cytoshift.report.page import build_page


def write(out: Layout, settings: dict[str, Any]) -> None:
    versions = {"cytoshift": settings["code"], "snakemake": settings["snakemake"]}
    if settings["analyses"]:
        versions["cmdstan"] = read_json(out.work / "model.json")["version"]
    record = provenance(settings["config"], read_json(out.work / "checksums.json"), versions)
    results = read_results(out, record)
    html, figures = build_page(results)

    # Only figures of this list are ever removed, so files that the user put beside them stay.
    listing = out.bundle("figures").with_suffix(".json")
    for name in read_json(listing) if listing.exists() else []:
        (out.root / "figures" / f"{name}.svg").unlink(missing_ok=True)
    write_json(listing, list(figures))
    for name, svg in figures.items():
        write_text(out.root / "figures" / f"{name}.svg", svg)
    write_json(out.root / "provenance.json", record)
    write_text(out.root / "summary.txt", plain_summary(results))
    write_text(out.root / "report.html", html)
