"""The rows of a matrix: genes, antibodies or guides, under the names that the platforms give them."""

from typing import Any

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.table import TEXT

GENE_EXPRESSION, ANTIBODY_CAPTURE, GUIDE_CAPTURE = "Gene Expression", "Antibody Capture", "CRISPR Guide Capture"
_OTHER_NAMES = {
    GENE_EXPRESSION: ("gex", "rna", "mrna", "gene", "genes", "expression", "", "na", "nan"),
    ANTIBODY_CAPTURE: ("antibody", "antibodies", "adt", "ab", "prot", "protein", "cite"),
    GUIDE_CAPTURE: ("crispr", "guide", "guides", "grna", "sgrna", "gdo"),
}
_USUAL_NAME = {name.casefold(): usual for usual, names in _OTHER_NAMES.items() for name in (usual, *names)}
# With two species, Cell Ranger puts the genome before each ID: GRCh38_ENSG00000243485, mm10___ENSMUSG00000051951.
_AFTER_GENOME = r"_+ENS[A-Z]*G\d.*"


def usual_type(name: str) -> str:
    """Cell Ranger's name for a type of feature."""
    return _USUAL_NAME.get(name.casefold().replace("_", " "), name)


def feature_table(
    ids: Any, symbols: Any = None, types: Any = GENE_EXPRESSION, aliases: Any = None, genomes: Any = None
) -> pd.DataFrame:
    """`types` is one for all rows, or one for each. `aliases` are further names that a gene is found by."""
    ids = _text(ids)
    if symbols is None:
        symbols = ids
    else:
        symbols = _text(symbols)
        ids, symbols = _filled_from(ids, symbols), _filled_from(symbols, ids)
    types = pd.Series(types if isinstance(types, str) else _text(types), ids.index, object)
    prefixes = ids.str.replace(_AFTER_GENOME, "", regex=True)
    columns = {
        "id": ids,
        "symbol": symbols,
        "type": types.map({name: usual_type(name) for name in types.unique()}),
        "alias": ids if aliases is None else _text(aliases),
        "genome": prefixes.where(prefixes != ids, "") if genomes is None else _text(genomes),
    }
    return pd.DataFrame(columns, dtype=object)


def _text(names: Any) -> pd.Series:
    return pd.Series(pd.array(names, TEXT))


def _filled_from(names: pd.Series, others: pd.Series) -> pd.Series:
    """CellBender writes NA for every name that it was not given. A single NA or nan is a gene of the fly."""
    numbered = names.str.fullmatch(r"NA_\d+").to_numpy(bool)
    lacking = numbered | (is_missing(names) & names.duplicated(keep=False).to_numpy())
    return names.mask(lacking, others)


def chosen_rows(features: pd.DataFrame, feature_type: str, genome: str | None, source: str) -> np.ndarray:
    chosen = (features["type"].str.casefold() == usual_type(feature_type).casefold()).to_numpy(bool)
    if not chosen.any():
        raise UserError(
            f"{source}: it has no {usual_type(feature_type)!r} row, only {examples(features['type'].unique())}. "
            "Give the matrix that has them, or set feature_type."
        )
    if genome is None or usual_type(feature_type) != GENE_EXPRESSION:
        return chosen
    genomes = [name for name in features["genome"][chosen].unique() if name]
    if genome not in genomes:
        advice = f"Set genome to one of {examples(genomes)}" if genomes else "It names no genomes, so remove genome"
        raise UserError(f"{source}: it has no gene of the genome {genome!r}. {advice}.")
    return chosen & (features["genome"] == genome).to_numpy(bool)
