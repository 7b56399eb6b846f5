"""Names for simulated cells, genes and clones."""

import numpy as np
import pandas as pd


def numbered(prefix: str, count: int) -> pd.Index:
    """With leading zeros, so that they sort."""
    return pd.Index([f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)], dtype=object)


def plainly_numbered(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{number}" for number in range(1, count + 1)], object)
