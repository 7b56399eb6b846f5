"""A trial of a vaccine against a placebo, with blood from each donor at three visits."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.io.tables.tsv import write_tsv
from cytoshift.seeds import generator
from cytoshift.simulate.names import numbered

_TYPES = pd.DataFrame(
    [
        ("T cells", "Naive CD4", 0.2),
        ("T cells", "Memory CD4", 0.2),
        ("T cells", "Naive CD8", 0.08),
        ("T cells", "Memory CD8", 0.12),
        ("B cells", "Naive B", 0.07),
        ("B cells", "Memory B", 0.03),
        ("B cells", "Plasmablast", 0.01),
        ("NK cells", "NK", 0.09),
        ("Myeloid cells", "Classical monocyte", 0.15),
        ("Myeloid cells", "Non-classical monocyte", 0.03),
        ("Myeloid cells", "Dendritic", 0.02),
    ],
    columns=["lineage", "cell_type", "share"],
)
_DONORS, _MISSED_VISITS, _CELLS = 20, 4, 3000
_DONOR_SD, _VISIT_SD = 0.4, 0.2


def write(folder: Path, seed: int = 1) -> dict[str, Any]:
    rng = generator(seed, "cohort")
    samples = _samples(rng)
    write_tsv(folder / "counts.tsv", _counts(samples, rng).reset_index())
    write_tsv(folder / "samples.tsv", samples.reset_index())
    write_tsv(folder / "tree.tsv", _TYPES[["lineage", "cell_type"]])
    return {
        "report": {"title": "Blood after vaccination (simulated)"},
        "composition": {
            **{name: str(folder / f"{name}.tsv") for name in ("counts", "samples", "tree")},
            "formula": "~ arm * visit + age + (1 | donor)",
            "baseline": {"arm": "placebo"},
            "levels": {"visit": ["day0", "day7", "day28"]},
            "per": {"age": 10},
        },
    }


def _samples(rng: np.random.Generator) -> pd.DataFrame:
    donors = pd.DataFrame(
        {
            "donor": numbered("donor", _DONORS),
            "arm": np.resize(["placebo", "vaccine"], _DONORS),
            "age": rng.integers(20, 80, _DONORS),
        }
    )
    samples = donors.merge(pd.DataFrame({"visit": ["day0", "day7", "day28"]}), how="cross")
    samples = samples.drop(rng.choice(samples.index[samples["visit"] != "day0"], _MISSED_VISITS, replace=False))
    return samples.set_index((samples["donor"] + "_" + samples["visit"]).rename("sample"))


def _counts(samples: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The vaccine raises plasmablasts fourfold at day 7, and naive CD8 cells halve every 30 years."""
    donor = pd.factorize(samples["donor"])[0]
    between_donors = rng.normal(0, _DONOR_SD, (_DONORS, len(_TYPES)))[donor]
    log_share = pd.DataFrame(
        rng.normal(np.log(_TYPES["share"].to_numpy()) + between_donors, _VISIT_SD), samples.index, _TYPES["cell_type"]
    )
    log_share.loc[(samples["arm"] == "vaccine") & (samples["visit"] == "day7"), "Plasmablast"] += np.log(4)
    log_share["Naive CD8"] -= np.log(2) * (samples["age"] - 50) / 30
    cells = np.ceil(_CELLS * rng.lognormal(0, 0.3, len(samples))).astype(int)
    return pd.DataFrame(rng.multinomial(cells, softmax(log_share, axis=1)), log_share.index, log_share.columns)
