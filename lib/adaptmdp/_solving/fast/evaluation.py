"""The value of a policy on some states, given the values of all others.

The policy's own graph splits into blocks. Each is eliminated if that is cheap, and otherwise goes
to BiCGSTAB. Once that has failed, blocks are eliminated at any cost.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._core.arithmetic import EPS, Array
from ..._core.dense_elimination import dense_solver
from ..._core.elimination import ROW_WORK, Split, factorise, new_split, pack, substitute
from ..._core.graphs import UNMARKED, Graph, strong_components
from ..._core.jit import helper, kernel, lean_kernel, portable, signed, unsigned
from ..._core.krylov import RETURNS, bicgstab, precondition
from ..._core.matrices import Table
from ..._core.sparse_linear import MAX_WORK, most_products
from .backup import Model

CHEAP_PASSES = 12.0  # Elimination is cheap if it takes no longer than so many passes over a block.
ROUGH, FINE = 3e-2, 1e-8  # By how much BiCGSTAB shrinks a residual, while and after actions change.
SMALL_BLOCK = 200  # Up to this size, elimination is tried however often it has failed.
MAX_FAILURES = 2  # The first values may be too rough to give a good order.
MAX_FILLED_BLOCK = 5000  # The largest that is eliminated although its factors will be dense.
NEVER_ENDING = 1e-150  # With this leak, a policy that never stops gets a huge but finite value.


@dataclass
class Record:
    """What has been learnt of the methods on one set of states."""

    failures: int = 0  # Of cheap elimination.
    may_iterate: bool = True


class Evaluator:
    """It writes to `values`, and remembers for each set of states which methods have failed.

    It goes on from what an `earlier` one has learnt of the same moves.
    """

    def __init__(
        self, model: Model, graph: Graph, policy: Array, values: Array, earlier: "Evaluator | None"
    ) -> None:
        self.model, self._graph, self.policy, self.values = model, graph, policy, values
        # Neighbours mostly have near values, so these give a good order.
        self._guide: Array = earlier._guide if earlier else values
        self._records: dict[int, Record] = earlier._records if earlier else defaultdict(Record)
        self.leak = 1 - model.discount or NEVER_ENDING
        self._marks = np.full(len(policy), UNMARKED, np.uint32)
        self._begin, self._end = np.empty((2, len(policy)), np.uint32)

    def begin(self, states: Array) -> Record:
        self.states, self.record = states, self._records[int(states[0])]
        self._largest_easy = SMALL_BLOCK if self.record.failures else len(states)
        return self.record

    def evaluate(self, accuracy: float, roughly: bool) -> None:
        (order, starts), self.is_exact, block = self._blocks(), True, -1
        given = self.model, self.policy, self.values, self.leak, self._marks
        record = self.record
        while (block := _solve_easy(*given, order, starts, block + 1, self._largest_easy)) >= 0:
            states = order[starts[block] : starts[block + 1]]
            self._largest_easy = min(self._largest_easy, max(len(states) // 2, SMALL_BLOCK))
            states = states[self._guide[states].argsort()[::-1]]
            if record.failures < MAX_FAILURES and _eliminate(*given, states, CHEAP_PASSES):
                continue
            record.failures += 1
            if record.may_iterate or not self._eliminate_at_any_cost(states):
                limits = ROUGH if roughly else FINE, accuracy, most_products(len(states))
                record.may_iterate &= _iterate(*given, states, *limits)
                self.is_exact = False

    def _blocks(self) -> tuple[Array, Array]:
        """The `strong_components` of the policy's own graph."""
        edges = self._begin, self._end
        _mark_edges(self.model, self.policy, self.states, *edges)
        return strong_components(*edges, self.model.indices, self.states, self._marks)

    def _eliminate_at_any_cost(self, states: Array) -> bool:
        given = self.model, self.policy, self.values, self.leak, self._marks
        if self._rank is not None:
            states = states[self._rank[states].argsort()]
            return _eliminate(*given, states, MAX_WORK / (ROW_WORK * len(states)))
        if len(states) > MAX_FILLED_BLOCK:
            return False
        (indptr, _, indices, data, _), leaks, b = _system(*given, states)
        moves = sparse.csr_array((data, indices, indptr), (len(b), len(b))).toarray()
        self.values[states] = dense_solver(moves, leaks)(b)
        return True

    @cached_property
    def _rank(self) -> Array | None:
        order = self._graph.sparing_order
        return None if order is None else order.argsort()


@helper(fastmath={"contract"}, forceinline=True)
def until_leaving(model: Model, pair: int, state: int, values: Array) -> float:
    """The value of repeating a pair until it leaves for a state whose value is known."""
    k, end = unsigned(model.indptr[pair]), unsigned(model.indptr[pair + unsigned(1)])
    begin, total, leaving = k, 0.0, 0.0
    while k != end:
        value = values[model.indices[k]]
        if value == value and model.indices[k] != state:
            total, leaving = total + model.data[k] * value, leaving + model.data[k]
        k += unsigned(1)
    if leaving == 0 and (end > begin + unsigned(1) or model.indices[begin] != state):
        return -np.inf
    stopping = 1 - model.discount + model.discount * leaving
    return (model.rewards[pair] + model.discount * total) / (stopping or 1.0)


@lean_kernel
def _mark_edges(model: Model, policy: Array, states: Array, begin: Array, end: Array) -> None:
    for state in states:
        begin[state], end[state] = model.indptr[policy[state]], model.indptr[policy[state] + 1]


@kernel
def _solve_easy(
    model: Model,
    policy: Array,
    values: Array,
    leak: float,
    marks: Array,
    order: Array,
    starts: Array,
    first: int,
    largest: int,
) -> int:
    """Solve the blocks from `first` on. Returns the first that is too large or hard, or -1."""
    while True:
        block = _solve_single(model, policy, values, order, starts, first)
        if block < 0 or starts[block + 1] > starts[block] + largest:
            return block
        states = order[starts[block] : starts[block + 1]]
        if not _eliminate(model, policy, values, leak, marks, states, CHEAP_PASSES):
            return block
        first = block + 1


@helper
def _solve_single(
    model: Model, policy: Array, values: Array, order: Array, starts: Array, first: int
) -> int:
    """Solve the blocks of one state from `first` on. Returns the first larger one, or -1."""
    for block in range(first, len(starts) - 1):
        if starts[block + 1] > starts[block] + 1:
            return block
        state = unsigned(order[starts[block]])
        values[state] = until_leaving(model, unsigned(policy[state]), state, values)
    return -1


@kernel
def _eliminate(
    model: Model,
    policy: Array,
    values: Array,
    leak: float,
    marks: Array,
    states: Array,
    passes: float,
) -> bool:
    system, leaks, x = _system(model, policy, values, leak, marks, states)
    budget = passes * (len(system.data) + ROW_WORK * len(states)) + 20_000.0
    factors, done = factorise(system, leaks, budget)
    if done:
        substitute(factors, x)
        for i in range(len(states)):
            values[states[i]] = x[i]
    return done


@kernel
def _iterate(
    model: Model,
    policy: Array,
    values: Array,
    leak: float,
    marks: Array,
    states: Array,
    shrinkage: float,
    enough: float,
    most: int,
) -> bool:
    (system, diagonal, b), x = (
        _system(model, policy, values, leak, marks, states),
        np.empty(len(states)),
    )
    for i in range(len(states)):
        x[i] = values[states[i]]
        enough = max(enough, EPS * abs(x[i]))
    precondition(system, diagonal, RETURNS)
    _, done = bicgstab(system, diagonal, b, x, shrinkage, enough, most)
    for i in range(len(states)):
        values[states[i]] = x[i]
    return done


@portable
def _system(
    model: Model, policy: Array, values: Array, leak: float, marks: Array, states: Array
) -> tuple[Split, Array, Array]:
    leaks, b, room = np.empty(len(states)), np.empty(len(states)), 0
    for i in range(len(states)):
        pair = policy[states[i]]
        leaks[i], b[i] = leak, model.rewards[pair]
        room += signed(model.indptr[pair + 1] - model.indptr[pair])
    table, system = Table(model.indptr, model.indices, model.data), new_split(len(states), room)
    pack(table, policy, states, model.discount, leaks, b, values, marks, system)
    return system, leaks, b
