"""Small dense linear algebra for kernels, where a LAPACK call would cost more than the work."""

import math

from pyrfa.arrays import Floats
from pyrfa.compiled import inlined, keep_small, step, summing

# A column that the earlier ones explain to this share of its square is left out, as in R's lm.
ALIASED = 1e-13


@summing
def dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@summing
def total_of(values: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += values[i]
    return total


@inlined
def add_multiple(target: Floats, factor: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@step
def solve_symmetric(matrix: Floats, vector: Floats, size: int) -> int:
    """Solve in place by LDL', reading the lower triangle. Returns the rank.

    An aliased column gets 0 in the solution, and 0 on the diagonal of `matrix`.
    """
    keep_small()
    rank = 0
    for j in range(size):
        pivot = matrix[j, j]
        for k in range(j):
            pivot -= matrix[j, k] ** 2 * matrix[k, k]
        kept = pivot > ALIASED * matrix[j, j] and pivot > 0
        matrix[j, j] = pivot if kept else 0.0
        rank += kept
        for i in range(j + 1, size):
            for k in range(j):
                matrix[i, j] -= matrix[i, k] * matrix[j, k] * matrix[k, k]
            matrix[i, j] = matrix[i, j] / pivot if kept else 0.0
    for i in range(size):
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
    for i in range(size - 1, -1, -1):
        vector[i] = vector[i] / matrix[i, i] if matrix[i, i] > 0 else 0.0
        for k in range(i + 1, size):
            vector[i] -= matrix[k, i] * vector[k]
    return rank


@inlined
def _rotate(matrix: Floats, vectors: Floats, size: int, a: int, b: int) -> None:
    ratio = (matrix[b, b] - matrix[a, a]) / (2 * matrix[a, b])
    tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
    cosine = 1 / math.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    matrix[a, a] -= tangent * matrix[a, b]
    matrix[b, b] += tangent * matrix[a, b]
    matrix[a, b] = matrix[b, a] = 0.0
    for k in range(size):
        first, second = vectors[a, k], vectors[b, k]
        vectors[a, k], vectors[b, k] = (
            cosine * first - sine * second,
            sine * first + cosine * second,
        )
        if k != a and k != b:
            first, second = matrix[a, k], matrix[b, k]
            matrix[a, k] = matrix[k, a] = cosine * first - sine * second
            matrix[b, k] = matrix[k, b] = sine * first + cosine * second


@step
def diagonalise(matrix: Floats, vectors: Floats, size: int) -> None:
    """Jacobi's method: eigenvalues end on the diagonal, eigenvectors in the rows of `vectors`."""
    keep_small()
    for a in range(size):
        for b in range(size):
            vectors[a, b] = a == b
    for _ in range(50):
        rotated = False
        for a in range(size):
            for b in range(a + 1, size):
                if matrix[a, b] ** 2 > 1e-30 * abs(matrix[a, a] * matrix[b, b]):
                    _rotate(matrix, vectors, size, a, b)
                    rotated = True
        if not rotated:
            return
