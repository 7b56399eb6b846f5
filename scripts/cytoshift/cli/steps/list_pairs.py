"""Reads the clones and the pairs, and decides who is compared with whom."""

import logging

from cytoshift.cli.steps import Inputs, OptionalInput, Output
from cytoshift.clones.design.called import with_calls
from cytoshift.clones.design.inputs import read_clone_files
from cytoshift.clones.design.plan import make_plan
from cytoshift.config.clones import PairsJob
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.matrices.store import open_store

log = logging.getLogger(__name__)


def run(store: Inputs, called: OptionalInput, plan: Output, *, inputs: PairsJob, published: bool) -> None:
    inputs = with_calls(inputs, called)
    planned = make_plan(read_clone_files(open_matrix(inputs), inputs), open_store(*store), inputs, published)
    for note in planned.labels.notes:
        log.info(note)
    planned.save(plan)
