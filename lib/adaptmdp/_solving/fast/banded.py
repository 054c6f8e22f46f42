"""Policy iteration in one compiled call, for a model that is small or whose moves are short."""

import numpy as np

from ..._core.arithmetic import EPS, Array
from ..._core.dense_elimination import eliminate
from ..._core.jit import helper, lean_kernel, signed, unsigned
from .backup import AVERAGE_LEAK, Model, backup, walk

ANY_RISE = 1e305  # With this bound on how action values have risen, none is skipped.
MAX_ROUNDS = 40  # Past this, good news is creeping along one state at a time.
ALIKE = 1 - 1e-4  # The least ratio between the visits from two starts, in a chain that mixes.


class Banded:
    """Values that are right up to a constant, given that no move passes `band` states."""

    def __init__(self, model: Model, policy: Array, band: int) -> None:
        size = len(policy)
        self.model, self.policy, self.q = model, policy, np.zeros(len(model.rewards))
        self.values, self._band = np.zeros(size), band
        self._lu, self._spare = np.empty(size * (min(2 * band, size) + 1)), np.empty((2, size))

    def reach(self, accuracy: float) -> bool:
        """Shrink the span of the residual as far as it goes. Say if that meets `accuracy`."""
        given = self.model, self.policy, self._band, self._lu, self._spare
        return _iterate(*given, self.values, self.q, accuracy)

    def mixes(self) -> bool:
        """Whether the states of one `walk` are visited about as often from every start."""
        return _mixes(self.model, self.policy, self._band, self._lu, self._spare)


@lean_kernel
def bandwidth(model: Model, limit: int) -> int:
    """The longest move in a sparse model, or the first one found that passes `limit`."""
    band = 0
    for state in range(len(model.first) - 1):
        for pair in range(model.first[state], model.first[state + 1]):
            least, most = (
                model.indices[model.indptr[pair]],
                model.indices[model.indptr[pair + 1] - 1],
            )
            band = max(band, state - signed(least), signed(most) - state)
        if band > limit:
            break
    return band


@lean_kernel
def _iterate(
    model: Model,
    policy: Array,
    band: int,
    lu: Array,
    spare: Array,
    values: Array,
    q: Array,
    goal: float,
) -> bool:
    """Each round solves for a correction to `values`, so it mends their rounding too."""
    size, step, earlier = len(values), spare[0], np.inf
    stride = len(lu) // size - 1
    zero, no = signed(0), size < 0  # Plain constants would have the backup compiled once more.
    for turn in range(MAX_ROUNDS):
        low, high, gained = backup(model, values, step, policy, q, ANY_RISE, 0.0, no, zero, size)
        noise = 0.0
        for state in range(size):
            noise = max(noise, 8 * EPS * abs(step[state]))
            step[state] -= values[state] + (low + high) / 2
        if high - low <= noise or (gained <= noise and not high - low < earlier / 2):
            return high - low <= max(goal, 8 * noise)
        earlier = high - low if gained <= noise else np.inf
        if turn == 0 or gained > 0:  # A helper for these steps would slow the first compilation.
            _fill(model, policy, stride, lu, spare[1])
            eliminate(lu, size, stride, band, spare[1])
        _substitute(lu, stride, band, step)
        centre = values[0] + step[0]
        for state in range(size):
            values[state] += step[state] - centre
    return False


@lean_kernel
def _mixes(model: Model, policy: Array, band: int, lu: Array, spare: Array) -> bool:
    size, visits = len(policy), spare[0]
    for state in range(size):
        visits[state] = 0
    walk(model, policy, 2 * size, visits)
    stride = len(lu) // size - 1
    _fill(model, policy, stride, lu, spare[1])
    eliminate(lu, size, stride, band, spare[1])
    _substitute(lu, stride, band, visits)
    low = high = visits[0]
    for count in visits:
        low, high = min(low, count), max(high, count)
    return low > ALIKE * high


@helper
def _substitute(lu: Array, stride: int, band: int, x: Array) -> None:
    """Turn the rewards x into their value."""
    size = len(x)
    for i in range(size):
        total, j = x[i], i - band if i > band else 0
        while j != i:
            total, j = total - lu[unsigned(i * stride + j)] * x[unsigned(j)], j + 1
        x[i] = total
    for i in range(size - 1, -1, -1):
        total, j = x[i], i + band if i + band < size else size - 1
        while j != i:
            total, j = total - lu[unsigned(i * stride + j)] * x[unsigned(j)], j - 1
        x[i] = total * (1 / lu[i * stride + i])


@helper
def _fill(model: Model, policy: Array, stride: int, lu: Array, leaks: Array) -> None:
    leak = 1 - model.discount or AVERAGE_LEAK
    for k in range(len(lu)):
        lu[k] = 0.0
    for state in range(len(policy)):
        begin, leaks[state] = model.indptr[policy[state]], leak
        for k in range(begin, model.indptr[policy[state] + 1]):
            column = model.indices[k] if len(model.indices) else k - begin
            lu[unsigned(state * stride) + column] = (leak - 1) * model.data[k]
