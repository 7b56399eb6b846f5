"""The nested gates of FlowJo and flowWorkspace: only the innermost are cell types."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.composition.counts import CellCounts

GatePath = tuple[str, ...]

_COUNT = re.compile(r"\s*[|,]\s*(count|#\s?events|#\s?cells)$", re.IGNORECASE)
_BETWEEN_GATES = re.compile(r"\s*[/\\]\s*| > ")
_UNGATED = ("root", "count", "ungated", "all events")


def other_statistics(headers: Sequence[str]) -> list[str]:
    """Columns such as `Live/T | Freq. of Parent`, where others hold the gates' counts."""
    if not any(_COUNT.search(header) for header in headers):
        return []
    return [header for header in headers if re.search(r"\||,\s*Freq", header) and not _COUNT.search(header)]


def leaves_of_gates(read: CellCounts) -> CellCounts:
    """`read` itself, unless its cell types are paths of gates."""
    counts = read.counts
    paths = {name: _path(name) for name in counts.columns}
    inner = _inner_gates(paths)
    if not _are_gates(counts, paths, inner):
        return read
    notes = list(read.notes)
    if inner:
        notes.append(
            f"{read.source}: {len(inner)} gates hold other gates, so only the innermost are analysed. Left out: "
            f"{examples((paths[name][-1] if paths[name] else name for name in inner), 12)}."
        )
    for parent, children in inner.items():
        rest = counts[parent] - counts[children].sum(axis=1)
        if (rest < -0.01 * counts[parent]).any():
            raise UserError(
                f"{read.source}: the gates {examples(children)} hold more cells than {parent!r} does in sample "
                f"{rest.idxmin()!r}, so they overlap. Each cell must count once: remove the overlapping gates from "
                "the table."
            )
        if len(children) > 1 and rest.sum() > 0:
            notes.append(
                f"{read.source}: {rest.sum():,} cells of {parent!r} are in none of its gates, and do not count."
            )
    leaves = {name: path for name, path in paths.items() if name not in inner}
    short = _short_names({path[:depth] for path in leaves.values() for depth in range(1, len(path) + 1)})
    shared = min(_shared_depth(list(leaves.values())), min(map(len, leaves.values())) - 1)
    ancestors = {
        name: tuple(short[path[:depth]] for depth in range(shared + 1, len(path))) for name, path in leaves.items()
    }
    return replace(
        read,
        counts=counts[list(leaves)],
        notes=notes,
        ancestors=ancestors if any(ancestors.values()) else {},
        short_names={name: short[path] for name, path in leaves.items()},
    )


def _path(name: str) -> GatePath:
    if name.casefold() in _UNGATED:
        return ()
    return tuple(_BETWEEN_GATES.split(_COUNT.sub("", name).removeprefix("root/").strip("/")))


def _inner_gates(paths: dict[str, GatePath]) -> dict[str, list[str]]:
    """For each gate that holds others, the outermost of those."""
    by_path = {path: name for name, path in paths.items()}
    inner = defaultdict(list)
    for name, path in paths.items():
        around = (by_path[path[:depth]] for depth in reversed(range(len(path))) if path[:depth] in by_path)
        if parent := next(around, None):
            inner[parent].append(name)
    return dict(inner)


def _are_gates(counts: pd.DataFrame, paths: dict[str, GatePath], inner: dict[str, list[str]]) -> bool:
    """A slash alone proves nothing: T and T/NK are two cell types, and the root of a plant is a third."""
    gated = {name: path for name, path in paths.items() if path}
    if len(gated) < 2 or len(set(paths.values())) < len(paths):
        return False
    if all(_COUNT.search(name) or name.startswith("/") for name in gated):
        return True
    nested = {parent: children for parent, children in inner.items() if paths[parent]}
    if nested and _shared_depth(list(gated.values())) > 0:
        return True
    fit = all((counts[children].sum(axis=1) <= counts[parent]).all() for parent, children in inner.items())
    return fit and sum(map(len, nested.values())) > 1


def _shared_depth(paths: list[GatePath]) -> int:
    differing = (depth for depth, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1)
    return next(differing, min(map(len, paths)))


def _short_names(paths: set[GatePath]) -> dict[GatePath, str]:
    """The shortest ending that no other path has: CD4, but CD4/Naive beside CD8/Naive."""
    endings = Counter(path[start:] for path in paths for start in range(len(path)))
    return {
        path: "/".join(next((path[start:] for start in reversed(range(len(path))) if endings[path[start:]] == 1), path))
        for path in paths
    }
