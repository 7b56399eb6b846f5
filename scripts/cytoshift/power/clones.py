"""Power of the clone test, by simulating experiments and testing them as a real run would."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.pairs import Pairs, distinct
from cytoshift.clones.design.strata import lay_out_cells
from cytoshift.clones.results.gather import run_tests
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.base import Calling
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.io.clones.pairs import EXPECTED
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.power.tables import TARGET_POWER, change_words, needed, power_by
from cytoshift.results.power import PowerResult
from cytoshift.seeds import derive_seed, generator
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.experiment import draw_clones, draw_pairs, with_effects
from cytoshift.simulate.template import make_template, matrix_of

_MOST_CELLS = 20_000  # more cells to compare with add no power
_MOST_GENES = 2000
_MOST_SIZES = 16
_EXPRESSION_EDGES = [0, 0.1, 0.3, 1, 3, 10, 30, np.inf]


class _Call(ClonePower, Calling):
    test: str = Testing().test


def simulate_scenario(model: CountModel, power: ClonePower, test: Testing, scenario: int, seed: int) -> pd.DataFrame:
    """One experiment's pairs, with their truth and adjusted p-value. Scenarios are `power.scenarios`."""
    relative_depth, by_expression = power.scenarios[scenario]
    # Scenarios share their clones and genes, so that differences between them are not noise.
    rng = generator(seed, "clone power")
    sizes = np.resize(
        np.unique(np.linspace(min(power.clone_size), max(power.clone_size), _MOST_SIZES).round().astype(int)),
        power.n_clones,
    )
    cells = max(min(len(model.depth), _MOST_CELLS), sizes.sum(), 2 * sizes.max())
    depth = np.resize(rng.permutation(model.depth[model.depth > 0]), cells) * relative_depth
    member = draw_clones(np.zeros(cells, int), sizes, rng)

    mu = model.shares * model.depth[model.depth > 0].mean()
    genes = rng.permutation(np.flatnonzero(mu >= (max(test.min_mu, 1e-3) if by_expression else power.min_mu)))
    if by_expression:
        level = pd.Series(np.digitize(mu[genes], _EXPRESSION_EDGES))
        genes = genes[level.groupby(level).cumcount() < _MOST_GENES // len(_EXPRESSION_EDGES)]
    # Copies of the genes let each be changed in few clones, as in a real experiment, so the other cells stay put.
    genes = np.resize(genes, _MOST_GENES) if len(genes) else genes
    pairs = draw_pairs(np.arange(len(genes)), len(sizes), power, rng)
    changed = with_effects(CountModel(depth, model.shares[genes], model.theta[genes]), member, pairs, power.clone_sd)

    store = store_in_memory(changed.slabs(derive_seed(seed, "clone power", scenario)), *changed.shape)
    store, layout = replace(store, depth=depth), lay_out_cells(depth)
    cell, clone = member.nonzero()
    dispersion, clones = dispersion_table(store, layout), membership(clone, layout.position[cell], len(sizes))
    comparison = Comparison.of_sets(layout, clones, dispersion["mu"].to_numpy())
    rows = Pairs(pairs["clone"].to_numpy(), pairs["gene"].to_numpy())
    listed = distinct(rows)
    results = run_tests(Experiment(store, comparison, dispersion["theta"].to_numpy()), listed, test).pairs
    # Where clones differ anyway, only the test between clones speaks of the alteration.
    column = "p_adjusted_between" if power.clone_sd else "p_adjusted"
    return pd.DataFrame(
        {
            "relative_depth": relative_depth,
            "by_expression": by_expression,
            "lfc": pairs[EXPECTED],
            "clone_size": sizes[pairs["clone"]],
            "mu": mu[genes[pairs["gene"]]],
            "p_adjusted": results[column][listed.places(rows)],
        }
    )


def summarise_clone_power(scenarios: list[pd.DataFrame], power: ClonePower, fdr: float) -> PowerResult:
    calls = pd.concat(scenarios, ignore_index=True)
    calls["called"] = calls["p_adjusted"] < fdr
    real, by_expression = calls[calls["lfc"] != 0], calls["by_expression"]
    as_planned = ~by_expression & (calls["relative_depth"] == 1)
    level = pd.cut(real["mu"], _EXPRESSION_EDGES, right=False)
    expression = real.assign(mean_count=real["mu"].groupby(level, observed=True).transform("median"))
    tables = {
        "clones": power_by(real[as_planned[real.index]], ["lfc", "clone_size"]),
        "clones_by_depth": power_by(real[~by_expression[real.index]], ["lfc", "relative_depth"]),
        "clones_by_expression": power_by(expression[by_expression[real.index]], ["lfc", "mean_count"]),
    }
    statements = [
        f"{TARGET_POWER:.0%} power for {change_words(lfc)} needs {needed(own, 'clone_size')} cells a clone, "
        f"in genes with a mean count of {power.min_mu:g} or more."
        for lfc, own in tables["clones"].groupby("lfc")
    ]
    called = calls[as_planned & calls["called"]]
    false_calls = int((called["lfc"] == 0).sum())
    tables["clones_false_calls"] = pd.DataFrame(
        [
            {
                "calls": len(called),
                "false_calls": false_calls,
                "observed_fdr": false_calls / max(len(called), 1),
            }
        ]
    )
    statements.append(f"In the simulated experiment, {false_calls:,} of {len(called):,} calls were false.")
    return PowerResult(tables, statements)


def clone_power(like: Any = None, **keys: Any) -> PowerResult:
    """Power by effect, clone size, expression and depth.

    `like` is an AnnData to take depths, gene shares and dispersions from. The keywords are the keys of the
    config's `power.clones` section, with `test`, `seed` and `fdr`.
    """
    call = _Call.parse(keys, "clone_power")
    test = Testing.parse({"test": call.test}, "clone_power")
    model = make_template(call if like is None else ClonePower(), call.seed, matrix_of(like)).model
    scenarios = [simulate_scenario(model, call, test, index, call.seed) for index in range(len(call.scenarios))]
    return summarise_clone_power(scenarios, call, call.fdr)
