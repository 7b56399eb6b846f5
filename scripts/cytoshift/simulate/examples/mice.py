"""Three infected mice against three controls, as a table of cells."""

from pathlib import Path
from typing import Any

from cytoshift.io.tables.tsv import write_tsv
from cytoshift.simulate.composition import simulate_composition
from cytoshift.simulate.names import numbered

_PROPORTIONS = {
    "Enterocyte": 0.34, "Transit amplifying": 0.25, "Stem": 0.18, "Goblet": 0.08, "Paneth": 0.05, "Endocrine": 0.04,
    "Tuft": 0.02, "Doublet": 0.04,
}  # fmt: skip
_TRUE_LFC = {"Tuft": 3, "Goblet": 1}


def write(folder: Path, seed: int = 1) -> dict[str, Any]:
    counts, samples = simulate_composition(
        seed=seed, proportions=_PROPORTIONS, groups=["control", "infected"], samples=3, sd=0.25, lfc=_TRUE_LFC
    )
    counts.index = numbered("mouse", len(counts))
    by_type = counts.assign(condition=samples["condition"].to_numpy()).reset_index(names="mouse")
    by_type = by_type.melt(["mouse", "condition"], var_name="cell_type", value_name="cells")
    cells = by_type.loc[by_type.index.repeat(by_type.pop("cells"))].sort_values("mouse", kind="stable")
    cells.insert(0, "cell", numbered("cell", len(cells)))
    write_tsv(folder / "cells.tsv", cells)
    return {
        "report": {"title": "Gut epithelium after infection (simulated)"},
        "composition": {
            "cells": str(folder / "cells.tsv"),
            "sample_column": "mouse",
            "exclude": {"cell_type": "Doublet"},
            "formula": "~ condition",
            "baseline": {"condition": "control"},
        },
    }
