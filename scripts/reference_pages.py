"""Writes docs/config.md, docs/results.md and the schema from the code. A test fails when they are out of date."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from cytoshift.config.base import Section
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis, NamedAnalyses, NamedContrast
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import Fates
from cytoshift.config.power import ClonePowerSection, CompositionPower
from cytoshift.config.run import Config, Report
from cytoshift.results.calling import CALLING_TABLES
from cytoshift.results.clones import CLONE_TABLES
from cytoshift.results.composition import COMPOSITION_TABLES
from cytoshift.results.expansion import EXPANSION_TABLES
from cytoshift.results.fates import FATE_TABLES
from cytoshift.results.files import RUN_FILES
from cytoshift.results.power import CLONE_POWER_TABLES, COMPOSITION_POWER_TABLES
from cytoshift.results.tables import ResultTable

ROOT = Path(__file__).resolve().parents[1]
INTRODUCTION = """\
# Config

<!-- Written by scripts/reference_pages.py. -->

Each analysis runs if its section is present. An unknown key is an error. Relative paths start from the working
directory. `cytoshift init` writes a config to start from, and [inputs.md](inputs.md) describes the files and formulas.
"""
NAMED = """
```yaml
composition:
  cells: cells.csv.gz
  formula: "~ condition * sex"
  baseline: {condition: control}
  analyses:
    coarse: {cell_type_column: lineage}
    fine_in_blood:
      subset: {tissue: blood}
      contrasts:
        - {term: condition, level: treated, baseline: control, within: {sex: Female}}
```

Each is written to `composition/<name>/`. A name may hold letters, digits, `_` and `-`.
"""
SECTIONS: list[tuple[str, type[Section], str]] = [
    ("Top level", Config, ""),
    ("`report`", Report, ""),
    ("`composition`", Analysis, ""),
    ("An entry of `composition.contrasts`", NamedContrast, ""),
    ("Several composition analyses", NamedAnalyses, NAMED),
    ("`clones`", Clones, ""),
    ("`fates`", Fates, ""),
    ("`expansion`", Expansion, ""),
    ("`power.clones`", ClonePowerSection, ""),
    ("`power.composition`", CompositionPower, ""),
]
RESULTS_INTRODUCTION = """\
# Results

<!-- Written by scripts/reference_pages.py. -->

Start with `report.html`. Everything lies under `outdir`, which holds one finished run or else `UNFINISHED.txt`.

| path | what it holds |
|---|---|
{files}
| `figures/` | Each figure as SVG. |
| `report_data/` | What `cytoshift.load_results` opens, and the list of files that cytoshift wrote. |
| `earlier/` | By date, results that a later run no longer makes, such as those of a renamed analysis. |
| `logs/` | `run.log`, and each job's command, messages, time and memory. |
| `work/cytoshift/` | Intermediate files, which can be large. Deleting them only makes the next run start afresh. |

Named composition analyses are under `composition/<name>/`. In TSV files, a label that a spreadsheet would run as a
formula, such as `=x`, has a leading apostrophe.
"""
RESULT_FOLDERS: list[tuple[str, str, Sequence[ResultTable]]] = [
    ("Composition", "composition", COMPOSITION_TABLES),
    ("Clones", "clones", CLONE_TABLES),
    ("Called guides and clones", "clones", CALLING_TABLES),
    ("Fates", "fates", FATE_TABLES),
    ("Expansion", "expansion", EXPANSION_TABLES),
    ("Power", "power", CLONE_POWER_TABLES + COMPOSITION_POWER_TABLES),
]


def config_page() -> str:
    lines = [INTRODUCTION]
    for title, section, more in SECTIONS:
        lines += [f"## {title}\n", "| key | default | meaning |", "|---|---|---|"]
        for name, field in section.model_fields.items():
            default = "required" if field.is_required() else _shown(None if field.default_factory else field.default)
            choices = getattr(field.annotation, "__args__", ())
            listed = ""
            if choices and all(isinstance(own, str) for own in choices):
                listed = f" One of {', '.join(f'`{own}`' for own in choices)}."
            meaning = (field.description or "").replace("|", r"\|").replace("\n", " ")
            lines.append(f"| `{name}` | {default} | {meaning}{listed} |")
        lines.append(more)
    return "\n".join(lines)


def _shown(value: object) -> str:
    text = json.dumps(value, default=str).replace('"', "")
    return "" if text in ("null", "[]", "{}", "") else f"`{text}`"


def results_page() -> str:
    lines = [RESULTS_INTRODUCTION.format(files="\n".join(f"| `{own.file}` | {own.about} |" for own in RUN_FILES))]
    for title, folder, tables in RESULT_FOLDERS:
        lines.append(f"## {title}\n")
        for table in tables:
            lines.append(f"**`{folder}/{table.file}`.** {table.about}\n")
            if table.columns:
                lines += ["| column | meaning |", "|---|---|"]
                lines += [f"| `{name}` | {column.help} |" for name, column in table.columns.items()]
                lines.append("")
    return "\n".join(lines)


def generated() -> dict[Path, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()
    return {
        ROOT / "docs" / "config.md": config_page(),
        ROOT / "docs" / "results.md": results_page(),
        ROOT / "workflow" / "schemas" / "config.schema.yaml": yaml.safe_dump(schema, sort_keys=False, width=120),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
