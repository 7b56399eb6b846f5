"""Result folders of format 1, which release 0.1.0 wrote."""

from pathlib import Path
from typing import Any

from cytoshift.io.output import read_json

_COMPOSITION = ("counts.tsv", "effects.tsv", "proportions.tsv", "diagnostics.tsv", "variability.tsv", "outliers.tsv")
_CLONES = (
    "results", "significant", "dispersion", "null_checks", "null_check_pairs", "alterations", "positive_controls",
    "evaluation", "evaluation_by_effect",
)  # fmt: skip
_POWER = ("composition", "clones", "clones_by_depth", "clones_by_expression", "clones_false_calls")
_BUNDLES = ("composition", "clones", "null_checks", "clones_power", "composition_power", "figures")
_PATTERNS = (
    "clones/results.parquet",
    *(f"composition/{within}{name}" for within in ("", "*/") for name in (*_COMPOSITION, "posterior.nc")),
    *(f"clones/{name}.tsv" for name in _CLONES),
    *(f"power/{name}.tsv" for name in _POWER),
    *(f"report_data/{name}{ending}" for name in _BUNDLES for ending in (".json", ".*.json", ".*.parquet")),
)


def load_parts(root: Path, name: str) -> dict[str, Any]:
    """A bundle was a JSON file with a Parquet file beside it for each table. Power's tables stood in the JSON."""
    import pandas as pd

    path = root / "report_data" / f"{name}.json"
    saved = read_json(path)
    if "statements" in saved:
        return saved | {"tables": {table: pd.DataFrame(columns) for table, columns in saved["tables"].items()}}
    tables = {table: pd.read_parquet(path.with_suffix(f".{table}.parquet")) for table in saved["tables"]}
    return saved["values"] | tables


def was_used(root: Path) -> bool:
    """Whether that release ran in this folder, to its end or not."""
    return (root / "report_data" / "figures.json").exists() or (root / "work" / "started_from.json").exists()


def written_files(root: Path) -> list[Path]:
    """It kept no list of its results, so they are known by their names."""
    files = [path for pattern in _PATTERNS for path in root.glob(pattern)]
    figures = root / "report_data" / "figures.json"
    if figures.exists():  # it wrote this list just before its report
        files += [root / name for name in ("report.html", "summary.txt", "provenance.json")]
        files += [root / "figures" / f"{name}.svg" for name in read_json(figures)]
    return [path for path in files if path.is_file()]
