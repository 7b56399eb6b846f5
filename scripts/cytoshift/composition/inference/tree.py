"""Where in a tree of cell types a change lies.

The children of each node are a small composition of their own, which is fitted and tested like the whole. A lineage
that moves as a block leaves the shares within it alone, and so is found once. These fits cannot be read off the fit
of the cell types, which takes each type to vary alone: a lineage varies far more than its types would add up to.
"""

from collections.abc import Iterator, Mapping

import pandas as pd

from cytoshift.composition.design.study import Study
from cytoshift.composition.inference.calls import Caller, adjust_together
from cytoshift.composition.inference.effects import Threshold, assemble, change_columns
from cytoshift.results.composition import ROOT, TREE


def tree_table(study: Study, caller: Caller, threshold: Threshold) -> pd.DataFrame:
    if not any(study.ancestors.values()):
        return assemble(TREE, [], threshold)
    paths = {name: (*study.ancestors.get(name, ()), name) for name in study.counts.columns}
    families = [(parent, counts, caller(counts.to_numpy())) for parent, counts in _families(study.counts, paths, ROOT)]
    nodes = {
        "node": [node for _, counts, _ in families for node in counts.columns],
        "parent": [parent for parent, counts, _ in families for _ in counts.columns],
    }
    parts = []
    for term, questions in caller.questions.items():
        calls = [by_term[term] for _, _, by_term in families]
        adjusted = adjust_together(calls).comparisons
        for at, question in enumerate(questions):
            tests = [
                pd.DataFrame(change_columns(own.changes[at]) | {"pvalue": own.pvalue[at], "status": own.status[at]})
                for own in calls
            ]
            labels = question.contrast.labels(study.design)
            parts.append(pd.concat(tests, ignore_index=True).assign(**labels, **nodes, p_adjusted=adjusted[at]))
    return assemble(TREE, parts, threshold)


def _families(
    counts: pd.DataFrame, paths: Mapping[str, tuple[str, ...]], parent: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each node with two children or more, and their counts. `paths` lead from below `parent` to each of its types."""
    children: dict[str, dict[str, tuple[str, ...]]] = {}
    for cell_type, path in paths.items():
        child = path[0] if path else cell_type  # a type may also be the name of the lineage that holds it
        children.setdefault(child, {})[cell_type] = path[1:]
    if len(children) > 1:
        yield parent, pd.DataFrame({child: counts[list(types)].sum(axis=1) for child, types in children.items()})
    for child, below in children.items():
        if len(below) > 1:
            yield from _families(counts, below, child)
