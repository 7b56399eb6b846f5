"""Leaves each cell counted once: without the totals and outer gates that a table of counts may also hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.composition.counts import CellCounts
from cytoshift.io.composition.gates import leaves_of_gates
from cytoshift.io.composition.wholes import find_wholes, refuse_false_totals


def counted_once(read: CellCounts, ignored: Sequence[str] = ()) -> CellCounts:
    """`ignored` are columns beside the counts that a total may include, such as doublets."""
    read = leaves_of_gates(read)
    of_types, of_samples = _totals_of_types(read, ignored), find_wholes(read.counts.T)
    counts = read.counts.drop(index=list(of_samples), columns=list(of_types))
    refuse_false_totals(counts, read.source)
    refuse_false_totals(counts.T, read.source)
    notes = [
        f"{read.source}: {name!r} is a total, of {examples(parts, 4)}, and was left out."
        for name, parts in [*of_types.items(), *of_samples.items()]
    ]
    lineages = {name: parts for name, parts in reversed(of_types.items()) if len(parts) < (counts.sum() > 0).sum()}
    ancestors = read.ancestors
    if lineages and not ancestors:
        ancestors = {own: tuple(name for name, parts in lineages.items() if own in parts) for own in counts.columns}
    rounding = counts.shape[1] // 3
    if len(counts) > 2 and counts.sum(axis=1).between(100 - rounding, 100 + rounding).all():
        raise UserError(
            f"{read.source}: every sample adds up to 100, so these look like percentages. Give counts of cells or, "
            "if that is what they are, a row for each cell."
        )
    return replace(read, counts=counts, notes=read.notes + notes, ancestors=ancestors)


def _totals_of_types(read: CellCounts, ignored: Sequence[str]) -> dict[str, list[str]]:
    wholes, beside = find_wholes(read.counts), read.covariates
    if beside is None or not (headers := list(filter(None, map(beside.find, ignored)))):
        return wholes
    numbers = pd.DataFrame(beside.numbers(*headers, whole=True), read.counts.index, headers)
    with_ignored = read.counts.join(numbers.loc[:, ((numbers >= 0) & (numbers % 1 == 0)).all()].astype(np.int64))
    for name, parts in find_wholes(with_ignored).items():
        # Where its parts are ignored, a subtotal is the cell type that the user wants.
        if name in read.counts and len(counted := [part for part in parts if part in read.counts]) > 1:
            wholes.setdefault(name, counted)
    return wholes
