"""How the cells were given their guides or clones, in sentences."""

from cytoshift.report.findings.words import Answer, counted, listing, percent
from cytoshift.results import calling as declared
from cytoshift.results.calling import CallingResult

_FEW_UMIS = 5
_MANY_WRONG = 0.05
_FEW_ASSIGNED = 0.2
_MANY_FAILED = 0.2


def calling_answer(calling: CallingResult) -> Answer:
    if calling.kind == "guides":
        heading, tag, findings = "Which guides each cell carries", "guide", _guide_findings(calling)
    else:
        heading, tag, findings = "Which cells are of one clone", "barcode", _clone_findings(calling)
    return Answer(heading, _alarms(calling, tag), findings, _checks(calling, tag), _limits(calling, tag))


def _guide_findings(calling: CallingResult) -> list[str]:
    none, one, *more = calling.cells_with
    cells, guides = sum(calling.cells_with), calling.groups
    found = guides[guides["cells"] > 0]
    sentences = [
        f"Of {counted(cells, 'cell')}, {percent(one / cells)} carry one guide, {percent(sum(more) / cells)} several, "
        f"and in {percent(none / cells)} none was found.",
        f"{len(found):,} of {counted(len(guides), 'guide')} were found, typically in "
        f"{counted(round(found['cells'].median()), 'cell')} each.",
    ]
    for status, said in (
        (declared.GUIDE_MISSING, "No UMI at all was seen of {}"),
        (declared.GUIDE_FAILED, "Only stray UMIs were seen of {}"),
        (declared.GUIDE_WEAK, "UMIs were unusually few, so cells were likely missed, for {}"),
    ):
        if names := guides["guide"][guides["status"] == status].tolist():
            sentences.append(f"{said.format(counted(len(names), 'guide'))}: {listing(names)}.")
    return sentences


def _clone_findings(calling: CallingResult) -> list[str]:
    cells, sizes = sum(calling.cells_with), calling.groups["cells"]
    sentences = [
        f"{calling.assigned_cells:,} of {counted(cells, 'cell')} ({percent(calling.assigned_cells / cells)}) are in "
        f"{counted(len(sizes), 'clone')} of two or more cells. A typical clone has {sizes.median():,.0f} cells, and "
        f"the largest {sizes.max():,}."
    ]
    left_out = calling.left_out[calling.left_out["what"] == "cells"]
    if len(left_out):
        reasons = "; ".join(f"{row.reason} ({row.number:,})" for row in left_out.itertuples())
        sentences.append(f"Cells left out: {reasons}.")
    return sentences


def _alarms(calling: CallingResult, tag: str) -> list[str]:
    alarms, libraries = [], calling.libraries
    no_counts = libraries["stray_share"].isna()
    if empty := libraries["library"][no_counts].tolist():
        alarms.append(
            f"{len(empty):,} of {len(libraries):,} libraries ({listing(empty)}) had no {tag} counts at all, so their "
            f"cells were given no {tag}. Give their counts too, or leave those libraries out of your files."
        )
    if unusable := libraries["library"][(libraries["status"] == declared.NO_SIGNAL) & ~no_counts].tolist():
        alarms.append(
            f"In {len(unusable):,} of {len(libraries):,} libraries ({listing(unusable)}), no {tag} counts stood out "
            f"from the stray ones, so their cells were given no {tag}. Check their capture, or leave them out."
        )
    if calling.kind == "guides":
        if calling.expected_false > _MANY_WRONG:
            alarms.append(
                f"About {percent(calling.expected_false)} of the guides given to cells may be wrong, which makes "
                "effects look smaller than they are."
            )
        if (share := calling.assigned_cells / sum(calling.cells_with)) < _FEW_ASSIGNED:
            alarms.append(
                f"Only {percent(share)} of the cells have a guide. Unless that is by design, capture was poor."
            )
        if (share := (calling.groups["cells"] == 0).mean()) > _MANY_FAILED:
            alarms.append(
                f"{percent(share)} of the guides are in no cell. Check that the list of guides is this screen's."
            )
    return alarms


def _checks(calling: CallingResult, tag: str) -> list[str]:
    sentences = [
        f"A cell typically has {calling.median_umis:,.0f} UMIs of a {tag} that it carries. "
        f"Of all {tag} UMIs, {percent(calling.stray_share)} were set aside as stray."
    ]
    if calling.min_umis:
        sentences.append(f"As asked, a {tag} counted from {counted(calling.min_umis, 'UMI')} on.")
    elif calling.kind == "guides":
        wrong = "under 0.1%" if calling.expected_false < 0.001 else f"about {percent(calling.expected_false)}"
        sentences.append(f"By the model's own estimate, {wrong} of the guides given to cells are wrong.")
    return sentences


def _limits(calling: CallingResult, tag: str) -> list[str]:
    limits = []
    if calling.median_umis < _FEW_UMIS:
        limits.append(f"With so few UMIs, many {tag}s were missed. Sequencing the {tag}s more deeply would find more.")
    if calling.kind == "guides":
        limits.append("A cell with no guide found may still carry one, and a cell with several may be two cells.")
    elif lone := (calling.groups["n_barcodes"] == 1).sum():
        limits.append(
            f"{lone:,} of the {counted(len(calling.groups), 'clone')} rest on a single barcode. Two unrelated cells "
            "that drew the same barcode would look like one clone, which is likelier the smaller the barcode library."
        )
    return limits
