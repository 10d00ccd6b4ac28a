import numpy as np
import pytest

from tan_core.independence import g_squared, log_chi_square_tail

stats = pytest.importorskip("scipy.stats")


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 99, 5000, 1_000_000])
def test_the_tail_is_scipys(freedom):
    for p in (1 - 1e-9, 0.9, 0.5, 0.3, 0.05, 1e-6, 1e-200):
        statistic = stats.chi2.isf(p, freedom)
        expected = stats.chi2.sf(statistic, freedom)
        assert np.exp(log_chi_square_tail(statistic, freedom)) == pytest.approx(expected, 1e-8, 0)


def test_the_tail_goes_on_where_the_p_value_underflows():
    assert log_chi_square_tail(1e7, 2) == pytest.approx(-5e6)


@pytest.mark.parametrize("seed", range(20))
def test_g_squared_adds_up_scipys_tests_of_each_stratum(seed):
    random = np.random.default_rng(seed)
    table = random.poisson(random.choice([0.5, 5, 500]), random.integers(2, 5, 3)).astype(float)
    table[0, 0] = 0
    table[-1] *= seed % 2
    statistic = freedom = 0
    for stratum in table[table.any(axis=(1, 2))]:
        filled = stratum[stratum.any(axis=1)][:, stratum.any(axis=0)]
        test = stats.chi2_contingency(filled, correction=False, lambda_="log-likelihood")
        statistic += test.statistic
        freedom += test.dof
    found = g_squared(table)
    assert found.statistic == pytest.approx(statistic, abs=1e-8) and found.freedom == freedom
    assert np.exp(found.log_p) == pytest.approx(stats.chi2.sf(statistic, freedom) if freedom else 1)
