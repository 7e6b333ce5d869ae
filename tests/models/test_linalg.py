import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyrfa.models.linalg import diagonalise, solve_symmetric
from tests.compiled import callable_from_python


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (2, 2), (5, 3), (12, 12)])
def test_diagonalise(size, rank):
    root = np.random.default_rng(size).normal(size=(size, rank))
    matrix, vectors = root @ root.T, np.empty((size, size))
    callable_from_python(diagonalise)(matrix, vectors, size)
    assert_allclose(vectors @ vectors.T, np.eye(size), atol=1e-12)
    assert_allclose(vectors.T * np.diag(matrix) @ vectors, root @ root.T, atol=1e-12)


def test_an_aliased_column_is_left_out():
    rng = np.random.default_rng(0)
    a, b, y = rng.normal(size=(3, 20))
    design = np.column_stack([a, 3 * a, b])
    solution = design.T @ y
    assert callable_from_python(solve_symmetric)(design.T @ design, solution, 3) == 2
    assert_allclose(solution, np.insert(np.linalg.lstsq(design[:, [0, 2]], y)[0], 1, 0))
