"""Topological policy iteration: one strongly connected component after another, sinks first.

A state that is a component by itself takes one backup. In a larger component, Gauss–Seidel backups
alternate with evaluations. With no discount, a pair that surely stays put pays once and stops.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.arithmetic import EPS, Array
from ..._core.jit import lean_kernel, unsigned
from ...model import Pairs
from .backup import LONG_ROW, Model, action_value, model_of
from .evaluation import Evaluator, until_leaving

BATCH = 4000  # Smaller components are solved together, since calls from Python would cost more.
MAX_ROUNDS, MAX_IDLE_ROUNDS = 2000, 4
# Rough evaluations are misleading the search if a change grows SETBACK-fold, or if in round n more
# than RESTLESS / n² of the states still switch actions. Elimination takes over, if it is sparse.
SETBACK, RESTLESS = 100, 50
LATE = 20  # From this round on, no evaluation is rough.
SWEEPS = 15  # Backups after each costly elimination. They halve the number of rounds.
OWN_ORDER_ROUNDS = 10  # The model's own order reads memory in turn, but may not follow the moves.
# As shares of a value: the change that rounding explains, and one too small to count as progress.
NOISE, IDLE = 4 * EPS, 64 * EPS


class Components:
    """The values themselves. The search starts from the policy of an `earlier` one, if given."""

    def __init__(self, pairs: Pairs, discount: float, earlier: "Components | None" = None) -> None:
        self.pairs, self.model, self._is_warm = pairs, model_of(pairs, discount), bool(earlier)
        self.policy: Array = (earlier.policy if earlier else self.model.first[:-1]).copy()
        self.values, self.accuracy = np.full(pairs.n_states, np.nan), np.inf
        given = self.model, pairs.graph, self.policy, self.values
        self._evaluator: Evaluator = Evaluator(*given, earlier._evaluator if earlier else None)

    def paying(self, rewards: Array, discount: float) -> "Components":
        """A search of the same moves with other rewards, which starts where this one is."""
        return Components(self.pairs.paying(rewards), discount, self)

    def reach(self, accuracy: float, ceiling: float = np.inf) -> bool:
        """Shrink each residual to `accuracy` or to its rounding, unless values pass a `ceiling`."""
        self.accuracy = accuracy
        for states, has_cycles in _stages(*self.pairs.graph.components):
            if has_cycles:
                self._iterate(states, accuracy, ceiling)
            else:
                self._back_up(states, accuracy)
            if ceiling < np.inf and not self.values[states].max() <= ceiling:
                return False
        return True

    def _iterate(self, states: Array, accuracy: float, ceiling: float) -> None:
        """Policy iteration on a set of states, until it converges or makes no more progress."""
        if np.isnan(self.values[states[0]]) and self._guess(states, accuracy):
            return
        evaluator, own_order, watch = self._evaluator, np.sort(states), _Watch(len(states))
        record = evaluator.begin(states)
        for turn in range(MAX_ROUNDS):
            evaluator.evaluate(accuracy, roughly=watch.switches > 0 and turn < LATE)
            values = self.values[states]
            if not values.max() <= ceiling:
                return
            # Sweeps in place spread good news fast, but can take the wind out of Howard's step.
            in_place = turn % 2 == 0 or watch.is_settling or not record.may_iterate
            order = own_order if turn <= OWN_ORDER_ROUNDS else states
            step = self._back_up(order, accuracy, in_place)
            if step.excess <= 1 or (evaluator.is_exact and not step.switches):
                return
            if watch.is_misled(step, turn + 1):
                record.may_iterate &= self.pairs.graph.sparing_order is None
            if step.switches and in_place:
                count = 1 if record.may_iterate else SWEEPS
                sweep(self.model, order, self.values, self.policy, accuracy, count)
            # Rough values are trusted until iteration fails.
            has_risen = watch.has_risen(values) if evaluator.is_exact else record.may_iterate
            if watch.is_stuck(step, has_risen and step.change > IDLE * abs(values).max()):
                if not record.may_iterate or step.excess <= IDLE / NOISE:
                    return
                record.may_iterate = False

    def _guess(self, states: Array, accuracy: float) -> bool:
        """Write first values, and say if they are already right.

        A move to a state that has no value yet counts as staying put.
        """
        values = self.values
        if self._is_warm:
            values[states] = 0
            return False
        self._back_up(states, accuracy)
        if np.isnan(values[states]).all():  # No move leaves the component.
            values[states] = 0
        self._back_up(states[::-1].copy(), accuracy)
        found = values[states]
        if (unknown := np.isnan(found)).any():
            values[states[unknown]] = found[~unknown].min()
        return self._back_up(states, accuracy).excess <= 1

    def _back_up(self, states: Array, accuracy: float, in_place: bool = True) -> "_Step":
        given = self.model, states, self.values, self.policy
        return _Step(*_gauss_seidel(*given, accuracy, in_place))


def sweep(
    model: Model, order: Array, values: Array, policy: Array, accuracy: float, count: int = SWEEPS
) -> None:
    """Back up in place, down and up the `order` in turn, since good news may travel either way."""
    for _ in range(count):
        order = order[::-1].copy()
        if not _Step(*_gauss_seidel(model, order, values, policy, accuracy, True)).switches:
            return


class _Step(NamedTuple):
    """What a backup did."""

    excess: float  # The greatest change, in units of what is allowed.
    change: float
    switches: int


class _Watch:
    """The progress of policy iteration. Each method is called once a round, and takes notes."""

    def __init__(self, size: int) -> None:
        self.size, self.switches, self.is_settling = size, 4 * size, False
        self._least_change = self._least_excess = np.inf
        self._highest, self._idle = np.full(size, -np.inf), 0

    def is_misled(self, step: _Step, rounds: int) -> bool:
        self._least_change = min(self._least_change, step.change)
        is_restless = step.switches * rounds**2 > RESTLESS * self.size
        return is_restless or step.change > SETBACK * self._least_change

    def has_risen(self, values: Array) -> bool:
        """Exact values rise from round to round, unless rounding is choosing the actions."""
        if rose := bool((values - self._highest).sum() > 0):
            self._highest = values
        return rose

    def is_stuck(self, step: _Step, has_gained: bool) -> bool:
        """Whether some rounds have neither halved the residual nor switched actions for a gain."""
        is_repeat = step.switches == self.switches == 0  # Another such round would do no better.
        self.is_settling, self.switches = step.switches < self.switches / 2, step.switches
        if step.excess < self._least_excess / 2 or (step.switches and has_gained):
            self._least_excess, self._idle = step.excess, 0
            return False
        self._idle += 1
        return is_repeat or self._idle % MAX_IDLE_ROUNDS == 0


def _stages(order: Array, starts: Array) -> Iterator[tuple[Array, bool]]:
    """Sets of states to solve in turn, and whether each has a cycle."""
    cyclic = np.flatnonzero(starts[1:] - starts[:-1] > 1)
    begins, ends, done, at = starts[cyclic].astype(int), starts[cyclic + 1].astype(int), 0, 0
    while at < len(cyclic):
        begin, at = begins[at], max(at + 1, int(ends.searchsorted(begins[at] + BATCH)))
        if begin > done:
            yield order[done:begin], False
        yield order[begin : (done := ends[at - 1])], True
    if done < len(order):
        yield order[done:], False


@lean_kernel
def _gauss_seidel(
    model: Model, states: Array, values: Array, policy: Array, accuracy: float, in_place: bool
) -> tuple[float, float, int]:
    """Back up each state in turn, for a `_Step`. Self-loops are solved, unless the row is long."""
    excess, largest, switches = 0.0, 0.0, 0
    for at in range(len(states)):
        state = unsigned(states[at])
        held = chosen = unsigned(policy[state])
        own = best = -np.inf
        for pair in range(unsigned(model.first[state]), unsigned(model.first[state + unsigned(1)])):
            is_long = model.indptr[pair + unsigned(1)] >= model.indptr[pair] + LONG_ROW
            q = action_value(model, pair, values) if is_long else np.nan
            if q != q:
                q = until_leaving(model, pair, state, values)
            own = q if pair == held else own
            best, chosen = q if q > best else best, pair if q > best else chosen
        if best > -np.inf:
            allowed, change = max(accuracy, NOISE * abs(best)), abs(best - values[state])
            is_better = best - own > allowed / 4
            policy[state], switches = chosen if is_better else held, switches + is_better
            if change > excess * allowed:
                excess = change / allowed if allowed else np.inf
            largest = change if change > largest else largest
            if in_place:
                values[state] = best if is_better else own
    return excess, largest, switches
