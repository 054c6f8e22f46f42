"""The elimination of `elimination`, for a dense matrix.

Row i of the matrix holds minus the chances of each move, and in one more column minus the leak.
It is overwritten with its LU factors, as LAPACK lays them out.
"""

from collections.abc import Callable

import numpy as np

from .arithmetic import Array
from .jit import SUMS, helper, lean_kernel, unsigned

PANEL = 48  # More rows than this are split in two, so that BLAS does most of the work.


def dense_solver(moves: Array, leak: Array) -> Callable[..., Array]:
    """As `linear.solver`."""
    from scipy.linalg.lapack import dgetrs

    matrix = -np.column_stack([moves, leak])
    factorise(matrix)
    lu, no_swaps = np.asfortranarray(matrix[:, :-1]), np.arange(len(leak), dtype=np.int32)
    return lambda b, transposed=False: dgetrs(lu, no_swaps, b, int(transposed))[0]


def factorise(matrix: Array) -> None:
    """Eliminate the upper half of the rows, update the lower half, and eliminate that."""
    if len(matrix) <= PANEL:
        panel = np.ascontiguousarray(matrix)
        width = panel.shape[1]
        _eliminate(panel.ravel(), width, width, width, np.zeros(len(panel)))
        matrix[:] = panel
        return
    from scipy.linalg.blas import dgemm, dtrsm

    half = len(matrix) // 2
    upper, lower = matrix[:half], matrix[half:]
    factorise(upper)
    # Both from SciPy. NumPy has threads of its own, which would spin against these.
    lower[:, :half] = dtrsm(1.0, upper[:, :half], lower[:, :half], side=1)
    lower[:, half:] -= dgemm(1.0, upper[:, half:].T, lower[:, :half].T).T
    factorise(lower[:, half:])


@helper(fastmath=SUMS)
def eliminate(cells: Array, width: int, stride: int, band: int, leak: Array) -> None:
    """One row at a time, with entry (i, j) at ``cells[i * stride + j]`` if it is within the `band`.

    The matrix has `width` columns, and a row for each entry of `leak`, which adds to its pivot.
    """
    for k in range(len(leak)):
        own, pivot = unsigned(k * stride), leak[k]
        begin, end = unsigned(k + 1), unsigned(min(k + band + 1, width))
        for j in range(begin, end):
            pivot -= cells[own + j]
        cells[own + unsigned(k)], inverse = pivot, 1 / pivot
        for i in range(begin, unsigned(min(k + band + 1, len(leak)))):
            other = i * unsigned(stride)
            if cells[other + unsigned(k)] != 0:
                cells[other + unsigned(k)] = factor = cells[other + unsigned(k)] * inverse
                leak[i] -= factor * leak[k]
                for j in range(begin, end):
                    cells[other + j] -= factor * cells[own + j]


_eliminate = lean_kernel(eliminate, fastmath=SUMS)
