"""Guides and their targets: whether a table speaks of guides, and the names that pairs and controls may use."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.io.clones.assignments import Assignments

_GUIDE_HEADER = re.compile("guide|grna|feature.?call|protospacer", re.IGNORECASE)


def speak_of_guides(headers: Iterable[str]) -> bool:
    return any(_GUIDE_HEADER.search(header) for header in headers)


def target_names(alterations: pd.DataFrame | None) -> pd.Index:
    return pd.Index([] if alterations is None else alterations["alteration"].unique(), dtype=object)


def with_targets(clones: Assignments, alterations: pd.DataFrame | None) -> Assignments:
    """The guides' names, and then the targets'. A name that both have stays the guide's."""
    targets = [f"{name} (target)" if name in clones.names else name for name in target_names(alterations)]
    return replace(clones, names=pd.Index([*clones.names, *targets], dtype=object))


def control_clones(clones: Assignments, alterations: pd.DataFrame | None, patterns: list[str]) -> np.ndarray:
    """The clones that `controls` names, directly or by their target."""
    named = with_targets(clones, alterations).controls(patterns)
    controls, of_targets = named[: len(clones.names)], named[len(clones.names) :]
    if alterations is not None:
        chosen = alterations["alteration"].isin(target_names(alterations)[of_targets])
        controls[alterations["clone"][chosen]] = True
    return controls
