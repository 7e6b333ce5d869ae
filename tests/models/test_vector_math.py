import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa.models.vector_math import exp_in_place, log_in_place
from tests.compiled import callable_from_python


def applied(step, values):
    values = np.array(values, dtype=float)
    callable_from_python(step)(values, len(values))
    return values


def test_exp():
    x = np.append(np.linspace(-708, 709, 20_001), [0, 1e-300, -1e-9])
    assert_allclose(applied(exp_in_place, x), np.exp(x), rtol=1e-15)
    assert_array_equal(applied(exp_in_place, [-np.inf, -709, 0]), [0, 0, 1])


def test_log():
    x = np.append(np.exp(np.linspace(-700, 700, 20_001)), 1 + np.linspace(-1e-6, 1e-6, 101))
    assert_allclose(applied(log_in_place, x), np.log(x), rtol=1e-15)
    assert_array_equal(applied(log_in_place, [0, -1, np.nan, 1]), [-np.inf] * 3 + [0])
