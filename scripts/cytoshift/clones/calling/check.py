"""What `cytoshift check` does about raw counts, before any calls exist."""

from typing import NamedTuple

from cytoshift.clones.calling.sources import Source, call_from_files
from cytoshift.config.calling import CallingJob
from cytoshift.errors import examples
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.table import Table


class TrialCalls(NamedTuple):
    assignments: Table
    lines: list[str]


def try_calling(matrix: Matrix, settings: CallingJob, source: Source) -> TrialCalls:
    """Makes the calls that the run will make, so that the other tables can be checked against them."""
    calls, raw = call_from_files(matrix, settings, source)
    what = "clones" if calls.lineages else "guides"
    rule = f"from {calls.min_umis:,} UMIs on" if calls.min_umis else "with a model of the stray UMIs"
    lines = [f"Will call {what} from {raw.counts.cells.source}, {rule}.", *raw.notes]
    if calls.unusable_libraries:
        lines.append(
            f"The libraries {examples(calls.unusable_libraries)} hold no usable signal, and will get no {what}."
        )
    return TrialCalls(Table.from_frame(calls.assignments, f"the called {what}"), lines)
