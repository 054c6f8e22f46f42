"""Gaussian elimination without subtraction, after Grassmann, Taksar and Heyman.

The systems are those of `linear`. Each pivot is found by adding up the chances of leaving, so no
digit is lost to cancellation, however small they are.
"""

import math
from typing import NamedTuple

import numpy as np

from .arithmetic import Array
from .graphs import UNMARKED
from .jit import helper, lean_kernel, portable, signed
from .matrices import Table

LEAST_PIVOT = 1e-290  # A smaller one has lost its digits to underflow.
ROW_WORK = 8  # What it costs to look up a row, in multiplications.


class Split(NamedTuple):
    """A sparse matrix whose row i has its entries left of the diagonal before ``middle[i]``.

    It stands for the two sweeps `forward` and `backward`. After `factorise` they solve the system.
    """

    indptr: Array
    middle: Array
    indices: Array
    data: Array
    scale: Array


@portable
def new_split(size: int, room: int) -> Split:
    """For `size` rows, with `room` for so many entries."""
    indptr, middle = np.zeros(size + 1, np.uint32), np.empty(size, np.uint32)
    return Split(indptr, middle, np.empty(room, np.uint32), np.empty(room), np.empty(size))


@lean_kernel
def pack(
    table: Table,
    row_of: Array,
    states: Array,
    discount: float,
    leak: Array,
    b: Array,
    outside: Array,
    position: Array,
    system: Split,
) -> None:
    """Write the `system` on `states`, in that order. State s moves by row ``row_of[s]``.

    A move to another state is added to `leak`, and its value in `outside` to `b`. Each equation is
    divided by its chance of moving, whose inverse is `scale`. `position` is UNMARKED, and stays so.
    """
    size, (indptr, middle, indices, data, scale) = len(states), system
    for i in range(size):
        position[states[i]] = i
    for i in range(size):
        row, moving, count = row_of[states[i]], 0.0, 0
        for k in range(table.indptr[row], table.indptr[row + 1]):
            j, chance = position[table.indices[k]], discount * table.data[k]
            if j == UNMARKED:
                leak[i] += chance
                b[i] += chance * outside[table.indices[k]]
            elif j != i:
                moving, count = moving + chance, count + 1
        scale[i] = 1 / max(moving + leak[i], LEAST_PIVOT)
        leak[i], b[i] = leak[i] * scale[i], b[i] * scale[i]
        left, right = signed(indptr[i]), indptr[i] + count
        indptr[i + 1] = right
        for k in range(table.indptr[row], table.indptr[row + 1]):
            j = position[table.indices[k]]
            if j != UNMARKED and j != i:
                right -= j > i
                at = right if j > i else left
                indices[at], data[at] = j, discount * table.data[k] * scale[i]
                left += j < i
        middle[i] = left
    for state in states:
        position[state] = UNMARKED


@portable
def factorise(system: Split, leak: Array, budget: float) -> tuple[Split, bool]:
    """The LU factors of a packed system, and whether `budget` multiplications sufficed."""
    size, leak, done, work = len(leak), leak.copy(), signed(0), np.float64(0)
    lu = new_split(size, 4 * len(system.data) + 2 * size)
    row, lists = np.empty(size), np.empty((3, size), np.uint32)
    while True:
        done, work = _factorise_rows(system, leak, lu, row, lists, done, work, budget)
        if done == size or work == np.inf:
            return lu, done == size
        indices, data = np.concatenate((lu.indices, lu.indices)), np.concatenate((lu.data, lu.data))
        lu = Split(lu.indptr, lu.middle, indices, data, lu.scale)


@lean_kernel
def _factorise_rows(
    system: Split,
    leak: Array,
    lu: Split,
    row: Array,
    lists: Array,
    start: int,
    work: float,
    budget: float,
) -> tuple[int, float]:
    """Go on from row `start` while room and budget last. Returns the next row, and the `work`."""
    size, (indptr, middle, indices, data, scale) = len(leak), lu
    met, right, left = lists[0], lists[1], lists[2]  # The last two hold the row's columns.
    for i in range(size):
        met[i] = UNMARKED
    for i in range(start, size):
        at, n_right, n_left, met[i] = signed(indptr[i]), 0, 0, i
        if work > budget * (i / size + 0.1):  # Later rows mostly take longer, so give up early.
            return i, np.inf
        if at + size > len(data):
            return i, work
        # Start from the row itself. Then replace each move to an earlier state by that one's moves.
        columns, chances, weight = system.indices, system.data, 1.0
        begin, end = system.indptr[i], system.indptr[i + 1]
        while True:
            for k in range(begin, end):
                j = columns[k]
                if met[j] != i:
                    met[j], row[j] = i, 0.0
                    if j < i:
                        n_left = _push(left, n_left, j)
                    else:
                        right[n_right] = j
                        n_right += 1
                row[j] += weight * chances[k]
            work += ROW_WORK + end - begin
            if n_left == 0:
                break
            earlier, n_left = left[0], _pop(left, n_left)
            columns, chances, weight = indices, data, row[earlier]
            begin, end = middle[earlier], indptr[earlier + 1]
            indices[at], data[at], at = earlier, weight, at + 1
            leak[i] += weight * leak[earlier]
        pivot = leak[i]
        for k in range(n_right):
            pivot += row[right[k]]
        scale[i], middle[i], indptr[i + 1] = 1 / max(pivot, LEAST_PIVOT), at, at + n_right
        leak[i] *= scale[i]
        for k in range(n_right):
            indices[at + k], data[at + k] = right[k], row[right[k]] * scale[i]
    return size, work


@lean_kernel
def substitute(factors: Split, x: Array) -> None:
    """Solve in place."""
    for i in range(len(x)):
        x[i] = (x[i] + dot(factors, factors.indptr[i], factors.middle[i], x)) * factors.scale[i]
    for i in range(len(x) - 1, -1, -1):
        x[i] += dot(factors, factors.middle[i], factors.indptr[i + 1], x)


@lean_kernel
def substitute_transposed(factors: Split, x: Array) -> None:
    """Solve the transposed system in place."""
    for i in range(len(x)):
        for k in range(factors.middle[i], factors.indptr[i + 1]):
            x[factors.indices[k]] += factors.data[k] * x[i]
    for i in range(len(x) - 1, -1, -1):
        x[i] *= factors.scale[i]
        for k in range(factors.indptr[i], factors.middle[i]):
            x[factors.indices[k]] += factors.data[k] * x[i]


@lean_kernel
def balance(factors: Split, digits: Array, powers: Array) -> None:
    """A stationary measure, as ``digits * 2**powers``, from the factors of a chain with no leak.

    Both start as zeros. The powers are kept apart, since a measure can span more than floats do.
    """
    for i in range(len(digits) - 1, -1, -1):
        is_last = factors.middle[i] == factors.indptr[i + 1]  # Of its class, so its pivot is 0.
        digits[i], power = math.frexp(1.0 if is_last else digits[i] * factors.scale[i])
        powers[i] += power
        for k in range(factors.indptr[i], factors.middle[i]):
            j = factors.indices[k]
            top = max(powers[i], powers[j]) if digits[j] else powers[i]
            term = math.ldexp(digits[i] * factors.data[k], int(powers[i] - top))
            digits[j], powers[j] = math.ldexp(digits[j], int(powers[j] - top)) + term, top


@helper(forceinline=True)
def _push(heap: Array, size: int, item: int) -> int:
    """Add to a binary heap, and return its size."""
    at = size
    while at > 0 and heap[(at - 1) >> 1] > item:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = item
    return size + 1


@helper(forceinline=True)
def _pop(heap: Array, size: int) -> int:
    """Remove the least item."""
    at, child, item = 0, 1, heap[size - 1]
    while child < size - 1:
        child += heap[child + 1] < heap[child]
        if heap[child] >= item:
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = item
    return size - 1


@helper(fastmath={"contract"}, forceinline=True)
def dot(matrix: Split, begin: int, end: int, x: Array) -> float:
    """Some entries of one row, times x."""
    total = 0.0
    for k in range(begin, end):
        total += matrix.data[k] * x[matrix.indices[k]]
    return total
