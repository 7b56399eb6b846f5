"""The experiment that is planned: a real study's comparison, or else a matrix and parameters."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import Membership, membership
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.strata import lay_out_cells
from cytoshift.clones.design.totals import gene_means
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.engine import usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import alteration_pairs
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.config.simulation import CloneParameters
from cytoshift.io.matrices.store import CountStore, store_in_memory
from cytoshift.results.main_hits import MainHits
from cytoshift.seeds import generator
from cytoshift.simulate.template import make_template

# The call that the report leads with: cells against cells, a clone against clones, or an alteration's clones.
Call = Literal["cells", "between", "alterations"]

_FEW_REAL = 0.002
_DEFAULT = CloneParameters()
_MOST_SIZES = 8
LARGEST_SET = 3000  # larger ones count as this large, which understates their power
_MOST_SIMULATED_CELLS, _MOST_SIMULATED_GENES = 10_000, 1500


class Family(NamedTuple):
    """The tests that are adjusted together. Of `real` and `found`, only one is known."""

    tests: int
    real: float | None = None
    found: int | None = None


@dataclass(frozen=True)
class Setting:
    experiment: Experiment
    options: Testing
    call: Call
    genes: np.ndarray  # those that are tested, each as often as it is
    sizes: np.ndarray  # cells of a clone or target, at evenly spaced quantiles
    units: int  # clones, targets or alterations that are tested
    family: Family
    models: Membership  # sets of cells, whose batches and depths the planted ones take
    source: Literal["study", "matrix", "parameters"]
    carriers: int = 1  # clones that carry a typical alteration
    other_clones: int = 0  # those that a clone or alteration is compared with
    clone_sd: float | None = None  # None stands for the study's own
    cells_per_member: float | None = None  # of a screen: the cells sequenced for each one of a target, less controls
    control_cells: int = 0
    beyond_controls: bool = False  # a target must also stand out from the differences among the control guides


def study_setting(
    experiment: Experiment, listed: Pairs | None, hits: MainHits, options: Testing, power: ClonePower
) -> Setting:
    comparison = experiment.comparison
    usable = usable_clones(experiment, options)
    call = _leading_call(comparison, hits, power)
    if hits.of_alterations and comparison.pools_targets:
        listed = None if listed is None else alteration_pairs(comparison, listed)
        tested = comparison.n_clones + np.arange(comparison.carriers.shape[0])
        tested = tested if listed is None else tested[np.unique(listed.clone)]
    else:
        tested = np.flatnonzero(usable if comparison.control[usable].all() else usable & ~comparison.control)
        if listed is not None and np.isin(tested, listed.clone).any():
            tested = np.intersect1d(tested, listed.clone)
    tested = tested[comparison.sets.sizes[tested] >= options.min_n]
    sizes, owner = comparison.sets.sizes[tested], comparison.sets.owner
    rows = np.isin(owner, tested)

    carried = comparison.carriers @ usable
    carriers = round(np.median(carried[carried >= 2])) if call == "alterations" else 1
    units = int((carried >= 2).sum()) if call == "alterations" else len(tested)
    controls = int((usable & comparison.control).sum())
    control_cells = int(comparison.layout.reference.sum()) if comparison.against_controls else 0
    not_controls = len(comparison.layout.position) - control_cells
    growth = (power.n_clones or units) / units
    own = Family(max(round(hits.tested * growth), 1), found=round(hits.found * growth))
    return Setting(
        experiment,
        options,
        call,
        genes=_testable(experiment, options, None if listed is None else listed.gene),
        sizes=_given_sizes(power.clone_size) if power.clone_size else _quantiles(sizes),
        units=power.n_clones or units,
        family=_family(power, power.n_clones or units, own),
        models=membership(np.searchsorted(tested, owner[rows]), comparison.sets.cell[rows], len(tested)),
        source="study",
        carriers=carriers,
        other_clones=controls if call == "alterations" and controls else int(usable.sum()) - carriers,
        clone_sd=power.clone_sd,
        cells_per_member=not_controls / sizes.sum() if comparison.kind == "guides" else None,
        control_cells=control_cells,
        beyond_controls=hits.of_alterations and hits.is_stricter,
    )


def matrix_setting(store: CountStore, options: Testing, power: ClonePower) -> Setting:
    """Clones that are yet to be made, among cells like the matrix's."""
    layout = lay_out_cells(store.depth)
    everyone = membership(np.zeros(len(layout.depth), int), np.arange(len(layout.depth)), 1)
    comparison = Comparison.of_sets(layout, everyone, gene_means(store, layout))
    experiment = Experiment(store, comparison, dispersion_table(store, layout)["theta"].to_numpy())
    genes, units = _testable(experiment, options, None), power.n_clones or _DEFAULT.n_clones
    tests = max(units * len(genes), 1)
    return Setting(
        experiment,
        options,
        "between" if power.clone_sd else "cells",
        genes,
        sizes=_given_sizes(power.clone_size or _DEFAULT.clone_size),
        units=units,
        family=_family(power, units, Family(tests, real=_FEW_REAL * tests)),
        models=everyone,
        source="matrix",
        other_clones=units - 1,
        clone_sd=power.clone_sd,
    )


def simulated_setting(options: Testing, power: ClonePower, seed: int) -> Setting:
    """A sample of the genes stands for all of them."""
    model = make_template(power, seed).model
    genes = generator(seed, "power genes").permutation(power.genes)[:_MOST_SIMULATED_GENES]
    depth = model.depth[:_MOST_SIMULATED_CELLS]
    sample = replace(model, depth=depth, shares=model.shares[genes], theta=model.theta[genes])
    store = replace(store_in_memory(sample.slabs(seed), *sample.shape), depth=np.ceil(depth).astype(np.int64))
    setting = matrix_setting(store, options, power)
    tests = max(setting.units * int((model.shares * depth.mean() >= options.min_mu).sum()), 1)
    family = _family(power, setting.units, Family(tests, real=_FEW_REAL * tests))
    return replace(setting, family=family, source="parameters")


def _leading_call(comparison: Comparison, hits: MainHits, power: ClonePower) -> Call:
    if comparison.kind == "guides":
        return "between" if hits.is_stricter and not hits.of_alterations else "cells"
    if hits.of_alterations:
        return "alterations"
    return "between" if power.clone_sd or hits.is_stricter else "cells"


def _family(power: ClonePower, units: int, otherwise: Family) -> Family:
    tests = otherwise.tests
    if power.genes_per_lfc or (power.null_genes is not None and power.real_share is None):
        real = (power.genes_per_lfc or _DEFAULT.genes_per_lfc) * np.count_nonzero(power.lfc)
        unchanged = _DEFAULT.null_genes if power.null_genes is None else power.null_genes
        return Family(units * int(real + unchanged), real=units * int(real))
    if power.null_genes:
        tests = units * power.null_genes
    return otherwise if power.real_share is None else Family(tests, real=power.real_share * tests)


def _testable(experiment: Experiment, options: Testing, listed: np.ndarray | None) -> np.ndarray:
    genes = np.arange(len(experiment.theta)) if listed is None else listed
    mean = experiment.comparison.gene_mean[genes]
    return genes[(mean >= options.min_mu) & (mean > 0) & ~np.isnan(experiment.theta[genes])]


def _given_sizes(ends: list[int]) -> np.ndarray:
    smallest, largest = np.minimum(ends, LARGEST_SET)
    return np.unique(np.linspace(smallest, largest, 2 * _MOST_SIZES).round().astype(int))


def _quantiles(sizes: np.ndarray) -> np.ndarray:
    sizes = np.minimum(sizes, LARGEST_SET)
    return np.quantile(sizes, (np.arange(_MOST_SIZES) + 0.5) / _MOST_SIZES, method="inverted_cdf").astype(int)
