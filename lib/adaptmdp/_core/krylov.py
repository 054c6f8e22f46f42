"""Van der Vorst's BiCGSTAB, preconditioned by a modified incomplete LU factorisation.

It solves x = b + (L + U) x, where L and U are the two parts of a packed system. Only the diagonal
is factorised, so by Eisenstat's trick a product with the preconditioned matrix costs two sweeps.
"""

import numpy as np

from .arithmetic import Array
from .elimination import Split, dot
from .jit import SUMS, helper, kernel

# The share of moves to an earlier state and on to a later one that count as returns.
RETURNS = 0.85
# It gives up once the residual has not halved for so many products, and this share of all allowed.
STALL, STALL_SHARE = 300, 0.25
GOLDEN_RATIO = (1 + 5**0.5) / 2


@kernel
def precondition(system: Split, diagonal: Array, returns: float) -> None:
    """Divide each row of the system by its incomplete pivot, and write its new `diagonal`.

    `returns` is RETURNS, or 0 for a transposed system, whose rows are not chances.
    """
    onward = np.empty(len(diagonal))  # The chance of a move to a later state.
    for i in range(len(diagonal)):
        diagonal[i] = 1 / (1 - returns * dot(system, system.indptr[i], system.middle[i], onward))
        for k in range(system.indptr[i], system.indptr[i + 1]):
            system.data[k] *= diagonal[i]
        onward[i] = 0.0
        for k in range(system.middle[i], system.indptr[i + 1]):
            onward[i] += system.data[k]


@kernel(fastmath=SUMS)
def bicgstab(
    system: Split, diagonal: Array, b: Array, x: Array, shrinkage: float, enough: float, most: int
) -> tuple[int, bool]:
    """Improve x until its residual has shrunk by `shrinkage`, or to `enough`, in `most` products.

    Returns the number of products, and whether that was reached. It never makes the residual grow.
    """
    size, norm = len(b), 0.0
    residual, shadow, step = np.empty(size), np.empty(size), np.zeros(size)
    direction, image, second, swept = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        residual[i] = (b[i] - x[i]) * diagonal[i] + dot(
            system, system.indptr[i], system.indptr[i + 1], x
        )
        residual[i] += dot(system, system.indptr[i], system.middle[i], residual)
        norm = max(norm, abs(residual[i]))
    if norm <= enough:
        return 1, True
    rho = start = 0.0
    for i in range(size):
        # An irregular shadow avoids the breakdowns that a symmetric or sparse b brings.
        shadow[i] = 1 + i * GOLDEN_RATIO - int(i * GOLDEN_RATIO)
        direction[i] = residual[i] = residual[i] / norm  # Squares of 1e200 would overflow.
        rho, start = rho + shadow[i] * residual[i], start + residual[i] ** 2
    now, goal, products = start, max(shrinkage**2 * start, (enough / norm) ** 2), 1
    halved, halved_at, patience = now, 0, max(STALL, STALL_SHARE * most)
    while now > goal and products < min(most, halved_at + patience):
        alpha = rho / _product(system, diagonal, direction, image, swept, shadow)[0]
        for i in range(size):
            residual[i] -= alpha * image[i]
        along, length = _product(system, diagonal, residual, second, swept, residual)
        omega, earlier, rho, now = along / (length + 1e-300), rho, 0.0, 0.0
        for i in range(size):
            step[i] += alpha * direction[i] + omega * residual[i]
            residual[i] -= omega * second[i]
            rho, now = rho + shadow[i] * residual[i], now + residual[i] ** 2
        beta, products = rho / earlier * alpha / omega, products + 2
        if now < halved / 4:  # These are squares.
            halved, halved_at = now, products
        for i in range(size):
            direction[i] = residual[i] + beta * (direction[i] - omega * image[i])
    if now < start:
        _sweep_backward(system, step, swept)
        for i in range(size):
            x[i] += norm * swept[i]
    return products, now <= goal


@helper(fastmath={"contract"})
def _product(
    system: Split, diagonal: Array, x: Array, out: Array, swept: Array, other: Array
) -> tuple[float, float]:
    """Write (I - L)⁻¹ (I - L - U) (I - U)⁻¹ x. Returns its products with `other` and itself."""
    _sweep_backward(system, x, swept)
    along = length = 0.0
    for i in range(len(x)):
        out[i] = (
            x[i]
            + (diagonal[i] - 2) * swept[i]
            + dot(system, system.indptr[i], system.middle[i], out)
        )
    for i in range(len(x)):
        out[i] += swept[i]
        along, length = along + out[i] * other[i], length + out[i] ** 2
    return along, length


@helper(fastmath={"contract"})
def _sweep_backward(system: Split, x: Array, out: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        out[i] = x[i] + dot(system, system.middle[i], system.indptr[i + 1], out)
