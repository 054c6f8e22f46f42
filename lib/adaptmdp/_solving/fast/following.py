"""The value of one policy up to a constant, by sweeps."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arithmetic import Array
from ..._core.jit import in_parts, is_shared, lean_kernel, signed, span_in_parts, unsigned
from ..._core.matrices import frozen, reading_cost
from .backup import Model, expected

WARM_UP = 4  # Sweeps before their rate of progress is judged, beyond those that a backup costs.
# Past so many entries, rows this short are copied together, so that a sweep reads memory in turn.
MANY_ENTRIES, COPIED_ROW = 5000, 32
SLOW_RATE = 0.8  # If a plain sweep leaves more of the residual, sweeps in place are tried.
# Two sweeps in place must leave less than this share, and less than the plain ones that they cost.
IN_PLACE_RATE, IN_PLACE_COST = 0.85, 12
# The most that they shrink a residual by in one go, and their chance of stopping with no discount.
ONE_GO = 1e-6


class Rows(NamedTuple):
    """A policy's chain. The row of state s runs from ``begin[s]`` to ``end[s]``."""

    begin: Array
    end: Array
    indices: Array
    data: Array
    rewards: Array
    discount: float


class Follower:
    """Its `values` are one sweep ahead of `earlier`. It gives up past `patience` sweeps."""

    def __init__(self, model: Model, policy: Array, patience: float) -> None:
        size, n_pairs = len(policy), len(model.rewards)
        self.model, self.policy, self.patience = model, policy, patience
        self.earlier, self.values = np.zeros(size), model.rewards[policy]
        self._work, self._warm_up = reading_cost(model) * size // n_pairs, WARM_UP + n_pairs // size
        self._rate, self._is_in_place, self._has_tried_in_place = 0.1, False, False
        self.has_split = False  # Whether what is left of the residual is a difference of gains.
        self._held, begin, end = np.full((3, size), n_pairs, np.uint32)
        indices, data = model.indices, np.empty(0)
        if len(indices) and MANY_ENTRIES < self._work <= COPIED_ROW * size < COPIED_ROW * n_pairs:
            room = _make_room(model, begin)
            indices, data = np.empty(room, np.uint32), np.empty(room)
        self._copy = Rows(begin, end, indices, data, np.empty(size), model.discount)
        self._rows = self._copy._replace(data=frozen(data) if len(data) else model.data)

    def follow(self, start: float, wanted: float, goal: float) -> bool:
        """Shrink the span of the residual from `start` to `wanted`, on the way to the `goal`."""
        return self._follow(self._gathered(), start, wanted, goal)

    def means(self, x: Array, width: float) -> Array:
        """Numbers that enclose the long-run mean of x: within `width`, if the chain soon mixes."""
        kept, span = (self.earlier, self.values), x.max() - x.min()
        self.earlier, self.values = np.zeros(len(x)), x.copy()
        self._follow(self._gathered()._replace(rewards=x), span, width, width)
        has_mixed = self.values.max() - self.values.min() <= self.patience * span
        found, (self.earlier, self.values) = self.values - self.earlier, kept
        return found if has_mixed else x

    def _gathered(self) -> Rows:
        given = self.model, self.policy, self._held, self._copy
        in_parts(_gather, range(len(self.policy) + 1), len(self._copy.data), *given)
        return self._rows

    def _follow(self, rows: Rows, start: float, wanted: float, goal: float) -> bool:
        """Plain sweeps while they are quick. Then those in place, each checked by a plain one."""
        span, count, self.has_split = start, 0, False
        slowest = (goal / (start or 1)) ** (1 / self.patience)  # This rate would only just do.
        while span > wanted:
            if self._is_in_place:
                spare, enough = np.zeros((6, len(self.policy))), max(wanted / 2, ONE_GO * span)
                self._is_in_place = _gauss_seidel(rows, self.earlier, self.values, spare, enough)
            repeats = self._repeats(wanted / span, most=3 + count // 2)
            before, span, count = span, self._sweep(rows, repeats), count + repeats
            self._rate = min(max(span / before, 1e-9) ** (1 / repeats), 0.999)
            if self._is_in_place and not span < before / 2:
                self.has_split = rows.discount == 1
                return False
            if not self._has_tried_in_place:
                is_slow = count > WARM_UP and not span <= start * SLOW_RATE**count
                self._is_in_place = self._has_tried_in_place = is_slow
            elif not span <= start * slowest ** max(count - self._warm_up, -1):
                return False
        return math.isfinite(span)

    def _repeats(self, shrinkage: float, most: int) -> int:
        """The plain sweeps to make in one call, since a call costs as much as a short sweep."""
        if self._is_in_place or is_shared(self._work):
            return 1
        return math.ceil(min(math.log(shrinkage + 1e-300) / math.log(self._rate), most))

    def _sweep(self, rows: Rows, repeats: int) -> float:
        """Plain sweeps. Returns the span of the last one's change."""
        given, states = (rows, self.values, self.earlier, repeats), range(len(self.policy) + 1)
        low, high = span_in_parts(_jacobi, states, self._work, *given)
        if repeats % 2:
            self.values, self.earlier = self.earlier, self.values
        return high - low


@lean_kernel
def _jacobi(
    rows: Rows, values: Array, spare: Array, repeats: int, start: int, stop: int
) -> tuple[float, float]:
    """Sweeps that write to `spare` and `values` in turn. Returns the range of the last change."""
    begin, end, indices, data, rewards, discount = rows
    for _ in range(repeats):
        for s in range(unsigned(start), unsigned(stop)):
            spare[s] = rewards[s] + discount * expected(indices, data, begin[s], end[s], values)
        values, spare = spare, values
    low, high = np.inf, -np.inf
    for state in range(unsigned(start), unsigned(stop)):
        change = values[state] - spare[state]
        low, high = change if change < low else low, change if change > high else high
    return low, high


@lean_kernel
def _gauss_seidel(rows: Rows, earlier: Array, values: Array, spare: Array, wanted: float) -> bool:
    """Correct the `values` by sweeps in place, up and down in turn, unless those are slow.

    Such sweeps are slow to find the mean of the residual, which only shifts the values. So x, the
    value of the residual, and y, the value of 1, are swept together. They lag alike, and x - g y
    has no lag if g is the ratio of their changes.
    """
    begin, end, indices, data, _, discount = rows
    x, y, x_change, y_change = spare[0], spare[1], spare[2], spare[3]
    residual, stay = spare[4], spare[5]  # The second is the length of a stay in each state.
    size, low, high = len(values), np.inf, -np.inf
    discount = discount if discount < 1 else 1 - ONE_GO
    for s in range(size):
        x[s] = 1.0
        stay[s] = 1 / (1 - discount * min(expected(indices, data, begin[s], end[s], x), 1.0))
        x[s], residual[s] = 0.0, values[s] - earlier[s]
        low, high = min(low, residual[s]), max(high, residual[s])
    g, last, last_but_one, count = 0.0, np.inf, np.inf, 0
    while True:
        x_total = y_total = error = 0.0
        for i in range(size):
            s = unsigned(i if count % 2 else size - 1 - i)
            ahead = discount * expected(indices, data, begin[s], end[s], x)
            x_change[s] = (residual[s] - low + ahead - x[s]) * stay[s]
            ahead = discount * expected(indices, data, begin[s], end[s], y)
            y_change[s] = (1 + ahead - y[s]) * stay[s]
            x[s], x_total = x[s] + x_change[s], x_total + x_change[s]
            y[s], y_total = y[s] + y_change[s], y_total + y_change[s]
        g = min(max(x_total / y_total, low - high), 2 * (high - low)) if y_total > 0 else g
        for s in range(size):
            change = abs(x_change[s] - g * y_change[s])
            error = change if change > error else error
        if error <= wanted:
            for s in range(size):
                values[s] = earlier[s] + ((x[s] - g * y[s]) - (x[0] - g * y[0]))
            return True
        if not error < min(IN_PLACE_RATE, discount**IN_PLACE_COST) * last_but_one:
            return False
        last_but_one, last, count = last if count > 1 else np.inf, error, count + 1


@lean_kernel
def _make_room(model: Model, begin: Array) -> int:
    """Give each state the length of its longest row."""
    room = 0
    for state in range(len(model.first) - 1):
        longest = 0
        for pair in range(model.first[state], model.first[state + 1]):
            longest = max(longest, signed(model.indptr[pair + 1] - model.indptr[pair]))
        begin[state], room = room, room + longest
    return room


@lean_kernel
def _gather(model: Model, policy: Array, held: Array, rows: Rows, start: int, stop: int) -> None:
    """Bring the `rows` up to date. With no data of their own, they point to the model's."""
    for state in range(unsigned(start), unsigned(stop)):
        if held[state] != policy[state]:
            pair = held[state] = policy[state]
            begin, end = model.indptr[pair], model.indptr[pair + 1]
            if len(rows.data):
                at = unsigned(rows.begin[state])
                for k in range(begin, end):
                    rows.indices[at], rows.data[at] = model.indices[k], model.data[k]
                    at += unsigned(1)
                rows.end[state] = at
            else:
                rows.begin[state], rows.end[state] = begin, end
            rows.rewards[state] = model.rewards[pair]
