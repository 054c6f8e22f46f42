"""The Bellman backup, on a model as compiled loops read it."""

from typing import NamedTuple

import numpy as np

from ..._core.arithmetic import Array
from ..._core.jit import SUMS, helper, lean_kernel, signed, unsigned
from ..._core.matrices import frozen
from ...model import Pairs

LONG_ROW = 16  # From this length, a run of neighbouring columns is summed in vector registers.
# With no discount a policy's equations are singular. They are solved with this chance of stopping
# instead, and the next round corrects what that left over.
AVERAGE_LEAK = 1e-9


class Model(NamedTuple):
    """The `Table` of a model's pairs, with their rewards. A policy holds a pair for each state."""

    indptr: Array
    indices: Array
    data: Array
    first: Array
    rewards: Array
    discount: float


def model_of(pairs: Pairs, discount: float) -> Model:
    return Model(*pairs.table, pairs.first.astype(np.uint32), frozen(pairs.rewards), discount)


@helper
def backup(
    model: Model,
    values: Array,
    improved: Array,
    policy: Array,
    q: Array,
    rise: float,
    margin: float,
    is_known: bool,
    start: int,
    stop: int,
) -> tuple[float, float, float]:
    """Write the `improved` values and the greedy `policy` of the states from `start` to `stop`.

    This uses action elimination. `q` holds upper bounds on the action values of the last backup,
    and none has risen by more than `rise`. A pair that must still lose by `margin` is not read,
    nor is the policy's own if its value `is_known`, and stands in `improved`.
    Returns the least and the greatest change of a value, and the most that a new action gained.
    """
    low, high, improvement = np.inf, -np.inf, 0.0
    for state in range(unsigned(start), unsigned(stop)):
        held = chosen = unsigned(policy[state])
        own = best = improved[state] if is_known else action_value(model, held, values)
        q[held] = -np.inf if rise < np.inf else 0.0  # So that it is skipped, but never a NaN.
        for pair in range(unsigned(model.first[state]), unsigned(model.first[state + unsigned(1)])):
            q[pair] += rise
            if q[pair] > own - margin:
                q[pair] = value = action_value(model, pair, values)
                best, chosen = value if value > best else best, pair if value > best else chosen
        q[held], improved[state], policy[state] = own, best, chosen
        change, gained = best - values[state], best - own
        low, high = change if change < low else low, change if change > high else high
        improvement = gained if gained > improvement else improvement
    return low, high, improvement


@lean_kernel
def greedy(model: Model, policy: Array) -> float:
    """Write the policy with the best rewards. Returns the greatest size of one of those."""
    size = 0.0
    for state in range(len(policy)):
        chosen = model.first[state]
        best = model.rewards[chosen]
        for pair in range(model.first[state], model.first[state + 1]):
            if model.rewards[pair] > best:
                best, chosen = model.rewards[pair], pair
        policy[state], size = chosen, abs(best) if abs(best) > size else size
    return size


@lean_kernel
def walk(model: Model, policy: Array, steps: int, is_visited: Array) -> None:
    """Mark the states of one walk. If every state may lead to one of them, there is just one class.

    The fractional parts of n² √2 stand in for random numbers.
    """
    state = signed(0)
    for step in range(steps):
        begin, end = signed(model.indptr[policy[state]]), signed(model.indptr[policy[state] + 1])
        k, chance = begin, (step + 1) ** 2 * 2**0.5 % 1 - model.data[begin]
        while chance >= 0 and k + 1 < end:
            k, chance = k + 1, chance - model.data[k + 1]
        state = signed(model.indices[k]) if len(model.indices) else k - begin
        is_visited[state] = 1


@helper(fastmath={"contract"}, forceinline=True)
def action_value(model: Model, pair: int, values: Array) -> float:
    """The reward of a pair, plus the discounted expected value of the next state."""
    begin, end = model.indptr[unsigned(pair)], model.indptr[unsigned(pair) + unsigned(1)]
    mean = expected(model.indices, model.data, begin, end, values)
    return model.rewards[unsigned(pair)] + model.discount * mean


@helper(fastmath={"contract"}, forceinline=True)
def expected(indices: Array, data: Array, begin: int, end: int, values: Array) -> float:
    """The mean of the `values` under the row that runs from `begin` to `end`."""
    k, stop, total = unsigned(begin), unsigned(end), 0.0
    if len(indices) == 0:
        return _dot(data, k, values, unsigned(0), stop - k)
    if stop - k >= unsigned(LONG_ROW):
        last = stop - unsigned(1)
        if unsigned(indices[last] - indices[k]) == last - k:
            return _dot(data, k, values, unsigned(indices[k]), stop - k)
    while True:  # A `for` loop would be unrolled, which slows a short row.
        total, k = total + data[k] * values[indices[k]], k + unsigned(1)
        if k == stop:
            return total


@helper(fastmath=SUMS)
def _dot(x: Array, x_start: int, y: Array, y_start: int, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += x[x_start + k] * y[y_start + k]
    return total
