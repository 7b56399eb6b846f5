import numpy as np
import pytest

from cytoshift.composition.fit.diagnose import diagnose_draws
from cytoshift.composition.fit.geweke import geweke_z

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


def failures(values, divergences=0):
    return " ".join(diagnose_draws([str(n) for n in range(values.shape[2])], values, divergences, 1).failures)


def test_many_sound_parameters_pass(sound):
    assert failures(sound) == ""


def test_each_fault_is_named(sound):
    few = sound[:, :, :3]
    assert "diverged" in failures(few, divergences=1)
    assert "R-hat" in failures(few + (np.arange(4) == 0)[:, None, None])
    assert "effective sample size" in failures(np.repeat(few[:, :20], 50, axis=1))
    few[0, :100, 0] += 1.5
    assert "Geweke" in failures(few)
