"""The one compiled pass that checks a model of floats."""

import numpy as np

from .._core.arithmetic import EPS, SMALLEST, Array
from .._core.jit import in_parts, lean_kernel, unsigned
from .._core.matrices import Table, reading_cost


def is_sound(table: Table, first: Array, rewards: Array) -> bool:
    """Whether every state has pairs, with finite rewards and rows that need no mending."""
    has_pairs = first[1] > 0  # Otherwise the threads would pass over the first states.
    return has_pairs and all(
        in_parts(_survey, first, reading_cost(table) + len(rewards), *table, first, rewards)
    )


@lean_kernel(fastmath={"reassoc"})
def _survey(
    indptr: Array, indices: Array, data: Array, first: Array, rewards: Array, start: int, stop: int
) -> bool:
    sound, is_sparse, one = True, len(indices) > 0, unsigned(1)
    for state in range(unsigned(start), unsigned(stop)):
        sound &= first[state] < first[state + one]
    # A sparse row stores no zero, and its columns rise. Count every fall, and then take away those
    # at the start of a row.
    least, falls = SMALLEST if is_sparse else 0.0, 0
    low, high = unsigned(indptr[first[start]]), unsigned(indptr[first[stop]])
    for k in range(low + one, high if is_sparse else low):
        falls += indices[k] <= indices[k - one]
    for pair in range(unsigned(first[start]), unsigned(first[stop])):
        begin, end = unsigned(indptr[pair]), unsigned(indptr[pair + one])
        total, faults = 0.0, 0
        for k in range(begin, end):
            total, faults = total + data[k], faults + (data[k] < least)
        if is_sparse and begin < end:
            faults += indices[end - one] >= len(first) - 1
            falls -= begin > low and indices[begin] <= indices[begin - one]
        sound &= (faults == 0) & (abs(rewards[pair]) < np.inf)
        sound &= abs(total - 1) <= (end - begin + 2) * EPS / 2
    return sound and falls == 0
