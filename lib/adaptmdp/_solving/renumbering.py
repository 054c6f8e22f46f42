"""Number the states in the order in which they are solved, so that sweeps read memory in turn."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..model import Pairs
from .solutions import Optimum

# With so many states on cycles, and rows this short, sweeps mostly wait for memory. Putting the
# states in order first makes the whole solve twice as quick.
MANY_CYCLING, SHORT_ROW = 10_000, 2


def in_solving_order(pairs: Pairs, solve: Callable[[Pairs], Optimum]) -> Optimum:
    """Call `solve`, on a renumbered model if that pays."""
    (order, starts), size = pairs.graph.components, pairs.n_states
    if size - len(starts) < MANY_CYCLING or pairs.rows.nnz > SHORT_ROW * len(pairs):
        return solve(pairs)
    order, states = order.astype(np.intp), np.arange(size, dtype=np.int32)
    position, first = np.empty_like(states), np.zeros(size + 1, np.intp)
    position[order], counts = states, np.diff(pairs.first)[order]
    counts.cumsum(out=first[1:])
    source = (pairs.first[order] - first[:-1]).repeat(counts) + np.arange(len(pairs))
    rows = pairs.rows[source]
    rows = sparse.csr_array((rows.data, position[rows.indices], rows.indptr), rows.shape)
    rows.sort_indices()
    state = np.arange(size).repeat(counts)
    other = Pairs(state, pairs.action[source], pairs.rewards[source], rows, first)
    other.graph.components = states.view(np.uint32), starts
    found, tied = solve(other), np.empty(len(pairs), bool)
    tied[source] = found.tied
    return Optimum(found.value[position], source[found.policy][position], tied, found.bound)
