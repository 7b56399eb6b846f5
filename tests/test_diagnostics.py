import numpy as np
import pytest
from scipy import signal

from cytoshift.composition.fit.diagnose import diagnose_draws
from cytoshift.composition.fit.geweke import geweke_z
from cytoshift.composition.fit.mixing import mixing
from cytoshift.composition.fit.posterior import Monitored

# Length, autocorrelation and drift of a series, and the z that geweke.diag of coda 0.19.4 gives for it.
CODA = [
    (1000, 0, 0, 0.595777552),
    (1000, 0.8, 0, 0.757309543),
    (2001, -0.5, 0, -0.134744553),
    (257, 0.5, 0.4, -3.431160332),
    (4000, 0.97, 0, 0.750432491),
    (100, 0.3, 1, -6.283760387),
]


def series(length, autocorrelation, drift):
    """Built on Lehmer's generator, so that R can make the same numbers."""
    state, value, values = 1, 0.0, []
    for step in range(1, length + 1):
        state = state * 16807 % 2147483647
        value = autocorrelation * value + state / 2147483647 - 0.5
        values.append(value + drift * step / length)
    return np.array(values)


@pytest.mark.parametrize(("length", "autocorrelation", "drift", "expected"), CODA)
def test_geweke_agrees_with_coda(length, autocorrelation, drift, expected):
    beside = series(length, -0.2, 0)
    z = geweke_z(np.column_stack([series(length, autocorrelation, drift), beside]))
    assert z[0] == pytest.approx(expected, abs=1e-7)


@pytest.fixture
def sound():
    return np.random.default_rng(0).normal(size=(4, 1000, 200))


def diagnosis(values, divergences=0, is_sd=False):
    names = [f"quantity {number}" for number in range(values.shape[2])]
    return diagnose_draws(Monitored(names, values, np.full(len(names), is_sd)), divergences, 1)


def failures(values, **keys):
    return " ".join(diagnosis(values, **keys).failures)


def sticky(noise, autocorrelation):
    return signal.lfilter([1], [1, -autocorrelation], noise, axis=1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_rhat_and_effective_sizes_agree_with_arviz(sound):
    import arviz

    values = np.concatenate([sticky(sound[:, :, :3], rho) for rho in (-0.3, 0, 0.6, 0.9)], axis=2)
    values[0, :, 0] *= 2
    values[:, :, 1] = np.exp(values[:, :, 1])
    data, own = arviz.convert_to_dataset({"value": values}), mixing(values)
    np.testing.assert_allclose(own.rhat, arviz.rhat(data, method="rank")["value"], atol=1e-4)
    np.testing.assert_allclose(own.ess_bulk, arviz.ess(data, method="bulk")["value"], rtol=0.01)
    np.testing.assert_allclose(own.ess_tail, arviz.ess(data, method="tail", prob=(0.05, 0.95))["value"], rtol=0.04)


def test_a_slow_sd_passes_where_a_slow_effect_is_named_and_extended(sound):
    values = sound[:, :, :3]
    values[:, :, 1] = sticky(values[:, :, 1], 0.88)
    assert failures(values, is_sd=True) == ""
    assert "below 400, for quantity 1" in failures(values)
    assert diagnosis(values).merely_short
    assert not diagnosis(values, divergences=1).merely_short
    assert not diagnosis(values + 5 * (np.arange(4) == 0)[:, None, None]).merely_short


def test_many_sound_parameters_pass(sound):
    assert failures(sound) == ""


def test_each_fault_is_named(sound):
    few = sound[:, :, :3]
    assert "diverged" in failures(few, divergences=1)
    assert "R-hat" in failures(few + (np.arange(4) == 0)[:, None, None])
    assert "effective sample size" in failures(np.repeat(few[:, :20], 50, axis=1))
    few[0, :100, 0] += 1.5
    assert "Geweke" in failures(few)
