"""What the check of a config does about raw counts, before any calls exist."""

from pathlib import Path

from cytoshift.clones.calling.calls import Calls
from cytoshift.clones.calling.sources import RawCounts, assignments_to_write
from cytoshift.config.calling import CallingSettings
from cytoshift.errors import examples
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.calling import ASSIGNMENTS


def keep_for_check(calls: Calls, raw: RawCounts, settings: CallingSettings, folder: Path) -> list[str]:
    """Writes the calls that a run will make, so that other tables can be checked against them, and describes them."""
    write_tsv(folder / ASSIGNMENTS.file, assignments_to_write(calls, settings))
    what = "clones" if calls.lineages else "guides"
    rule = f"from {calls.min_umis:,} UMIs on" if calls.min_umis else "with a model of the stray UMIs"
    lines = [f"Will call {what} from {raw.counts.cells.source}, {rule}.", *raw.notes]
    if unusable := calls.unusable_libraries:
        lines.append(f"The libraries {examples(unusable)} have no counts, or no usable ones, and will get no {what}.")
    return lines
