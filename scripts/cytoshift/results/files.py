"""The files of a results folder that belong to no one analysis."""

from cytoshift.results.tables import ResultTable

FORMAT_VERSION = 2

REPORT = ResultTable("report.html", "The report: one file that needs no network.")
SUMMARY = ResultTable("summary.txt", "Its first screen, as text.")
PROVENANCE = ResultTable(
    "provenance.json",
    "The resolved config, the inputs' checksums, the versions and `format_version`. Its `config` repeats the run.",
)
RUN_FILES = (REPORT, SUMMARY, PROVENANCE)

FIGURES = "figures"
UNFINISHED = "UNFINISHED.txt"
MANIFEST = "report_data/manifest.json"


def bundle_name(kind: str, analysis: str) -> str:
    return f"{kind}.{analysis}" if analysis else kind


def bundle_file(name: str) -> str:
    """Where a result lies with its types intact, for `load_results`."""
    return f"report_data/{name}.zip"
