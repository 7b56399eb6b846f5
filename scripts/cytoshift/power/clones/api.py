"""The clones' power analysis from Python."""

from collections.abc import Mapping
from typing import Any

from cytoshift.clones.api import analyse_prepared, prepare_study
from cytoshift.config.base import Calling
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.errors import UserError
from cytoshift.power.clones.analysis import planned_power, study_power
from cytoshift.results.power import PowerResult
from cytoshift.simulate.template import matrix_of
from cytoshift.threads import using_cores


class _Call(ClonePower, Calling):
    test: str = Testing().test


def clone_power(
    like: Any = None, *, study: Mapping[str, Any] | None = None, cores: int | None = None, **keys: Any
) -> PowerResult:
    """Power by effect, clone size, expression and depth, and the cells that are needed.

    `like` is an AnnData whose counts the changes are planted in. `study` holds the arguments that `analyse_clones`
    takes beside it, such as `assignments`, `pairs` and `controls`; the power is then that of this very analysis.
    The other keywords are the keys of the config's `power.clones` section, with `test`, `seed` and `fdr`.
    """
    call = _Call.parse(keys, "clone_power")
    with using_cores(cores):
        if study is not None:
            return _of_study(like, dict(study), call)
        options = Testing.parse({"test": call.test}, "clone_power")
        return planned_power(matrix_of(like), options, call, call.seed, call.fdr)


def _of_study(adata: Any, study: dict[str, Any], call: _Call) -> PowerResult:
    if adata is None:
        raise UserError("clone_power: a study needs its counts. Give the AnnData as like.")
    assignments, pairs = study.pop("assignments", None), study.pop("pairs", "all")
    prepared = prepare_study(adata, assignments, pairs, {"test": call.test, "fdr": call.fdr, "seed": call.seed} | study)
    analysis = analyse_prepared(prepared, pairs)
    found = analysis.summary, analysis.checks
    return study_power(prepared.experiment, prepared.labels.listed, found, prepared.options, call, call.seed)
