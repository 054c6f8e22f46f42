"""Modified policy iteration, after Puterman and Shin, for a model that mixes fast."""

import numpy as np

from ..._core.arithmetic import EPS, Array
from ..._core.jit import lean_kernel, signed, span_in_parts
from ..._core.matrices import reading_cost
from .backup import Model, action_value, backup, walk
from .following import Follower

MAX_BACKUPS = 200
ROUNDING = 48 * EPS  # As a share of the values' size.
# After so many rounds, what new actions gain must shrink at this rate. Otherwise good news is
# creeping along one state at a time, as in a maze.
GRACE, CREEPING = 8, 0.88
MANY_PAIRS = 16  # With more in a state, backups are what costs.
SAMPLE = 256  # So many pairs show whether neighbouring actions are alike.
WALK, WALKED_SHARE = 20, 0.01  # A walk takes so many steps, plus one for this share of the states.
# In a chain that mixes, the share of time spent in those states varies with the start by less than
# this factor. It is enclosed loosely at first, in multiples of their share of the states.
UNEVEN, ENCLOSURES = 100, (3, 1e-3)


class Sweeps(Follower):
    """Values that are right up to a constant, for the best policy."""

    def __init__(self, model: Model, policy: Array, patience: float) -> None:
        super().__init__(model, policy, patience)
        self._q, self._backed_up = model.rewards.copy(), np.zeros(len(policy))
        self._backup_work = reading_cost(model) // 2 + len(self._q)  # It skips many rows.
        # Among many actions the first policies are poor guides, and a few slow ones are forgiven.
        self._pardons = len(model.rewards) // len(policy) // MANY_PAIRS
        self._climbs = self._pardons > 0 and _is_smooth(model, self.values)

    def reach(self, accuracy: float) -> bool:
        """Shrink the span of the residual to `accuracy`, or as far as rounding lets it."""
        self.values, self.earlier = self.earlier, self.values
        grace, allowed = GRACE * (1 + max(self._pardons, 0)), 0.0
        for turn in range(MAX_BACKUPS):
            goal = max(accuracy, ROUNDING * _size(self.earlier))
            span, improvement = self._improve(goal, is_known=turn > 0)
            if span <= goal:
                return True
            if self.has_split and improvement <= goal:
                break
            allowed = max(allowed, improvement) if turn < grace else allowed * CREEPING
            if improvement > max(allowed, goal):
                self.has_split = False
                break
            # A policy that is still changing deserves only a rough value.
            # Nor is any value sought to all digits at once, since its rounding grows as it does.
            wanted = max(goal / 2, min(span, improvement) / 16, span * 1e-7)
            if not (self.follow(span, wanted, goal) or self.has_split):
                self._pardons -= 1
                if self._pardons < 0 or not improvement > span / 16:
                    break
        return False

    def mixes(self) -> bool:
        """Whether the states of one `walk` are visited about as often from every start."""
        size = len(self.policy)
        visited = np.zeros(size)
        steps = 2 * size if self._has_tried_in_place else WALK + int(WALKED_SHARE * size)
        walk(self.model, self.policy, steps, visited)
        share = np.count_nonzero(visited) / size
        for width in ENCLOSURES:
            shares = self.means(visited, min(width * share, 0.5))
            if shares.min() > max(shares.max() / UNEVEN, ROUNDING * self.patience):
                return True
        return False

    def _improve(self, goal: float, is_known: bool) -> tuple[float, float]:
        """Redo the last sweep with better actions. Returns its span, and their greatest gain."""
        model, policy = self.model, self.policy
        if self._climbs:
            span, gained = _climb(model, self.earlier, self.values, policy)
            if min(span, gained) > goal:
                return span, gained
        rise = model.discount * _rise(self.earlier, self._backed_up)
        given = model, self.earlier, self.values, policy, self._q, rise, 0.0, is_known
        low, high, gained = span_in_parts(_backup, model.first, self._backup_work, *given)
        return high - low, gained


_backup = lean_kernel(backup)


@lean_kernel
def _size(values: Array) -> float:
    size = 0.0
    for value in values:
        size = abs(value) if abs(value) > size else size
    return size


@lean_kernel
def _rise(values: Array, known: Array) -> float:
    """The most that the `values` exceed those `known`, which they then replace."""
    most = -np.inf
    for state in range(len(values)):
        rise, known[state] = values[state] - known[state], values[state]
        most = rise if rise > most else most
    return most


@lean_kernel
def _is_smooth(model: Model, values: Array) -> bool:
    """Whether action values mostly go on rising, or falling, from one action to the next."""
    start = len(model.rewards) // 2
    stop, turns, last, was_rising = min(start + SAMPLE, len(model.rewards)), 0, 0.0, False
    for pair in range(start, stop):
        value = action_value(model, pair, values)
        turns, last, was_rising = turns + ((value > last) != was_rising), value, value > last
    return 3 * turns < stop - start


@lean_kernel
def _climb(model: Model, values: Array, improved: Array, policy: Array) -> tuple[float, float]:
    """Like `backup`, but each state only steps to a neighbouring action for as long as that gains.

    Where actions are many they are mostly amounts, and this finds the best after reading a few.
    Returns the span of the change, and the most that a new action gained.
    """
    low, high, improvement = np.inf, -np.inf, 0.0
    for state in range(len(policy)):
        chosen = signed(policy[state])
        own = best = action_value(model, chosen, values)
        for step in -1, 1:
            while model.first[state] <= chosen + step < model.first[state + 1]:
                value = action_value(model, chosen + step, values)
                if not value > best:
                    break
                best, chosen = value, chosen + step
        improved[state], policy[state] = best, chosen
        low, high = min(low, best - values[state]), max(high, best - values[state])
        improvement = max(improvement, best - own)
    return high - low, improvement
