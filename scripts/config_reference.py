"""Writes docs/config.md and the schema from the config's models. A test fails when they are out of date."""

import json
from pathlib import Path

import yaml

from cytoshift.config.base import Section
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis, NamedAnalyses, NamedContrast
from cytoshift.config.power import ClonePowerSection, CompositionPower
from cytoshift.config.run import Config, Report

ROOT = Path(__file__).resolve().parents[1]
INTRODUCTION = """\
# Config

<!-- Written by scripts/config_reference.py. -->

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
    ("`power.clones`", ClonePowerSection, ""),
    ("`power.composition`", CompositionPower, ""),
]


def reference_page() -> str:
    lines = [INTRODUCTION]
    for title, section, more in SECTIONS:
        lines += [f"## {title}\n", "| key | default | meaning |", "|---|---|---|"]
        for name, field in section.model_fields.items():
            default = "required" if field.is_required() else _shown(None if field.default_factory else field.default)
            choices = getattr(field.annotation, "__args__", ())
            listed = f" One of {', '.join(f'`{own}`' for own in choices)}." * (
                bool(choices) and all(isinstance(own, str) for own in choices)
            )
            meaning = (field.description or "").replace("|", r"\|").replace("\n", " ")
            lines.append(f"| `{name}` | {default} | {meaning}{listed} |")
        lines.append(more)
    return "\n".join(lines)


def _shown(value: object) -> str:
    text = json.dumps(value, default=str).replace('"', "")
    return "" if text in ("null", "[]", "{}", "") else f"`{text}`"


def generated() -> dict[Path, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()
    return {
        ROOT / "docs" / "config.md": reference_page(),
        ROOT / "workflow" / "schemas" / "config.schema.yaml": yaml.safe_dump(schema, sort_keys=False, width=120),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
