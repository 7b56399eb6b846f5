"""Says whether one attempt's chains converged."""

import logging

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.diagnose import diagnose
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.io.arrays import load_arrays
from cytoshift.io.output import read_json

log = logging.getLogger(__name__)


def run(study: Input, chains: Inputs, attempt: int, output: Output) -> None:
    posterior = Posterior(Study.from_json(read_json(study)), [load_arrays(chain) for chain in chains])
    diagnosis = diagnose(posterior, attempt)
    log.info("; ".join(diagnosis.failures) or "The chains converged.")
    diagnosis.save(output)
