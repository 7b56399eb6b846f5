"""Leaves each cell counted once: without the totals and outer gates that a table of counts may also hold."""

from dataclasses import replace

from cytoshift.errors import UserError, examples
from cytoshift.io.composition.counts import CellCounts
from cytoshift.io.composition.gates import leaves_of_gates
from cytoshift.io.composition.wholes import find_wholes


def counted_once(read: CellCounts) -> CellCounts:
    read = leaves_of_gates(read)
    of_types, of_samples = find_wholes(read.counts, read.source), find_wholes(read.counts.T, read.source)
    counts = read.counts.drop(index=list(of_samples), columns=list(of_types))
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
