"""Which states can lead to which. Only the pattern of the probabilities counts, so nothing rounds.

The loops here are compiled, so import this file inside the function that needs it.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .arithmetic import Array
from .jit import kernel, lean_kernel, portable, signed
from .matrices import fill_reducing_order, table_of

UNMARKED = 2**32 - 1


class Graph:
    """States with choices. Each row of a sparse matrix is one choice of its `state`."""

    def __init__(self, rows: Any, state: Array, first: Array) -> None:
        self.indptr, self.indices, _ = table_of(rows)
        self.state, self.first, self.size = state, first, len(first) - 1

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """As `strong_components` gives them, over every choice."""
        edges = self.indptr[self.first]
        return self._components(edges, self.indices, np.arange(self.size, dtype=np.uint32))

    @cached_property
    def sparing_order(self) -> Array | None:
        """An order in which elimination fills in little under any choices, if there is one."""
        table = np.ones(len(self.indices)), self.indices, self.indptr[self.first]
        return fill_reducing_order(sparse.csr_array(table, (self.size, self.size), copy=True))

    @cached_property
    def loops(self) -> Array:
        """Whether each choice surely stays where it is."""
        return self.stays_within(np.arange(self.size), np.ones(len(self.state), bool))

    def stays_within(self, labels: Array, usable: Array) -> Array:
        """Which `usable` choices lead only to states with the label of their own."""
        found = usable.copy()
        _keep_within(self.indptr, self.indices, self.state, labels, found)
        return found

    def attractor(self, goal: Array, usable: Array) -> Array:
        """The states that `usable` choices may take to the `goal`, nearest first."""
        return self._backwards(goal, usable.copy(), np.ones(self.size, np.int32))

    def sure_attractor(self, goal: Array) -> Array:
        """Whether some policy reaches the `goal` from each state with probability one."""
        # Staying put never helps, and would keep each doomed state alive for a round of its own.
        usable, able = ~(goal[self.state] | self.loops), np.ones(self.size, bool)
        while True:
            lost = able.copy()
            lost[self.attractor(goal, usable)] = False
            if not lost.any():
                return able
            able[self._discard(lost, usable)] = False

    def end_components(self, usable: Array) -> tuple[Array, Array]:
        """The largest sets in which `usable` choices can stay for ever and visit every state.

        Returns a label for each state, which only a set's members share, and the choices that stay.
        """
        moving, labels = usable & ~self.loops, np.arange(self.size)
        while moving.any():
            alive = np.ones(self.size, bool)
            alive[self._discard(self._count(moving) == 0, moving)] = False
            if not alive.any():
                break
            edges, targets = np.zeros(self.size + 1, np.uint32), np.empty_like(self.indices)
            _list_edges(self.indptr, self.indices, self.first, moving, edges, targets)
            order, starts = self._components(edges, targets, alive.nonzero()[0].astype(np.uint32))
            labels[~alive] = np.flatnonzero(~alive)
            labels[order] = order[starts[:-1]].repeat(np.diff(starts))
            inside = self.stays_within(labels, moving)
            if np.array_equal(inside, moving):
                return labels, inside | (usable & self.loops)
            moving = inside
        return np.arange(self.size), usable & self.loops

    def _count(self, usable: Array) -> Array:
        return _count_by_state(self.state, usable, self.size)

    def _discard(self, lost: Array, usable: Array) -> Array:
        """Unmark the choices that risk a `lost` state. A state left with none is lost too."""
        return self._backwards(lost, usable, self._count(usable))

    def _backwards(self, seeds: Array, usable: Array, needed: Array) -> Array:
        return _search_backwards(*self._arrivals, self.state, seeds, usable, needed)

    @cached_property
    def _arrivals(self) -> tuple[Array, Array]:
        starts, arriving = np.zeros(self.size + 2, np.uint32), np.empty_like(self.indices)
        _transpose(self.indptr, self.indices, starts, arriving)
        return starts, arriving

    def _components(self, edges: Array, targets: Array, states: Array) -> tuple[Array, Array]:
        marks = np.full(self.size, UNMARKED, np.uint32)
        return strong_components(edges[:-1], edges[1:], targets, states, marks)


@portable
def strong_components(
    begin: Array, end: Array, targets: Array, states: Array, low: Array
) -> tuple[Array, Array]:
    """The strongly connected components among `states`, by Tarjan's depth-first search.

    State s leads to ``targets[begin[s]:end[s]]``. Returns the states, with each component after
    those that it leads to, and where each component starts. Within one, states come as the search
    leaves them, so mostly after their successors too. `low` is UNMARKED before and after.
    """
    order, starts = np.empty(len(states), np.uint32), np.zeros(len(states) + 1, np.uint32)
    return order, starts[: _tarjan(begin, end, targets, states, low, order, starts) + 1]


@kernel
def _tarjan(
    begin: Array, end: Array, targets: Array, states: Array, low: Array, order: Array, starts: Array
) -> int:
    size = len(states)
    path = np.empty((size, 4), np.uint32)  # A state, its next edge, its number, and `n_waiting`.
    waiting = np.empty(size, np.uint32)  # States that are left, but whose component is still open.
    depth = n_seen = n_waiting = n_placed = n_components = 0
    for state in states:
        low[state] = 0
    for state in states:
        is_new, root_number = low[state] == 0, n_seen + 1
        while is_new or depth > 0:
            if is_new:
                n_seen += 1
                low[state] = path[depth, 2] = n_seen
                path[depth, 0], path[depth, 1], path[depth, 3] = state, begin[state], n_waiting
                depth, is_new = depth + 1, False
            here = path[depth - 1, 0]
            least = low[here]
            for edge in range(path[depth - 1, 1], end[here]):
                if least == root_number and n_seen == size:  # No edge can tell anything new.
                    break
                state = targets[edge]
                if low[state] == 0:
                    path[depth - 1, 1], is_new = edge, True
                    break
                least = min(least, low[state])
            low[here] = least
            if not is_new:
                depth -= 1
                waiting[n_waiting] = here
                n_waiting += 1
                if least == path[depth, 2]:
                    for i in range(path[depth, 3], n_waiting):
                        order[n_placed], low[waiting[i]] = waiting[i], UNMARKED
                        n_placed += 1
                    n_waiting, n_components = signed(path[depth, 3]), n_components + 1
                    starts[n_components] = n_placed
    return n_components


@kernel
def _search_backwards(
    starts: Array, arriving: Array, owner: Array, seeds: Array, usable: Array, needed: Array
) -> Array:
    """Spread from the `seeds` to each state of which `needed` choices may lead to one found.

    Those choices are unmarked in `usable`. Returns the states found, nearest first.
    """
    found = np.empty(len(seeds), np.uint32)
    count = done = 0
    for state in range(len(seeds)):
        if seeds[state]:
            found[count], needed[state] = state, 0
            count += 1
    while done < count:
        for k in range(starts[found[done]], starts[found[done] + 1]):
            choice = arriving[k]
            if usable[choice]:
                usable[choice], state = False, owner[choice]
                needed[state] -= 1
                if needed[state] == 0:
                    found[count] = state
                    count += 1
        done += 1
    return found[:count]


@lean_kernel
def _transpose(indptr: Array, indices: Array, starts: Array, arriving: Array) -> None:
    """Write the choices that may lead to each state, laid out as in a CSR matrix."""
    for state in indices:
        starts[state + 2] += 1
    for state in range(len(starts) - 2):
        starts[state + 2] += starts[state + 1]
    for choice in range(len(indptr) - 1):
        for k in range(indptr[choice], indptr[choice + 1]):
            arriving[starts[indices[k] + 1]] = choice
            starts[indices[k] + 1] += 1


@lean_kernel
def _list_edges(
    indptr: Array, indices: Array, first: Array, usable: Array, starts: Array, targets: Array
) -> None:
    """Write where each state's `usable` choices may lead, laid out as in a CSR matrix."""
    count = 0
    for state in range(len(first) - 1):
        for choice in range(first[state], first[state + 1]):
            if usable[choice]:
                for k in range(indptr[choice], indptr[choice + 1]):
                    targets[count] = indices[k]
                    count += 1
        starts[state + 1] = count


@kernel
def _count_by_state(owner: Array, marked: Array, size: int) -> Array:
    counts = np.zeros(size, np.int32)
    for choice in range(len(marked)):
        counts[owner[choice]] += marked[choice]
    return counts


@lean_kernel
def _keep_within(indptr: Array, indices: Array, owner: Array, labels: Array, kept: Array) -> None:
    for choice in range(len(kept)):
        if kept[choice]:
            for k in range(indptr[choice], indptr[choice + 1]):
                if labels[indices[k]] != labels[owner[choice]]:
                    kept[choice] = False
                    break
