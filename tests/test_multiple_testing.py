import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from cytoshift.multiple_testing import adjust

METHODS = {"BH": "fdr_bh", "BY": "fdr_by", "holm": "holm", "hochberg": "simes-hochberg", "bonferroni": "bonferroni"}


@pytest.mark.parametrize("untested", [0, 40])
@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_statsmodels(method, untested):
    pvalues = np.random.default_rng(1).random(200) ** 6
    pvalues[::7], pvalues[1:4] = np.nan, 0.002
    present = ~np.isnan(pvalues)
    expected = multipletests(np.r_[pvalues[present], np.ones(untested)], method=METHODS[method])[1]
    adjusted = adjust(pvalues, method, untested)
    np.testing.assert_allclose(adjusted[present], expected[: present.sum()])
    assert np.isnan(adjusted[~present]).all()
