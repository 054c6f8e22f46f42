"""The test that decides whether a candidate is right. It shares nothing with `fast`.

The advantage of a pair over values v is r + γ P v - v: what taking it once gains. A policy's value
exceeds v by the total of the advantages that it collects. So a bound on that total, along the best
path and along the policy's own, is a bound on the error. Each advantage is computed afresh from the
model, as an interval that allows for rounding.

At discount 1, a pair that surely stays put pays once and stops. For the average reward, where it
does not, the discount is None.
"""

from typing import NamedTuple

import numpy as np

from .._core.arithmetic import EPS, Array
from .._core.jit import helper, in_parts, lean_kernel, unsigned
from .._core.matrices import NO_INDICES, Table, reading_cost
from ..model import Pairs

# A guess that has not fallen after so many sweeps of a component is a poor one. The first few pass
# over the states that have fallen.
MAX_SWEEPS, PARTIAL_SWEEPS = 16, 5
HUGE = 1e300  # A greater penalty is as good as infinite, and its rounding does not matter.


class Advantages(NamedTuple):
    """Bounds ``[pair]``."""

    lower: Array
    upper: Array

    def middle(self) -> Array:
        return self.lower / 2 + self.upper / 2

    def after(self, pairs: Pairs, discount: float | None, shift: Array) -> "Advantages":
        """The advantages over ``v + shift``. That sum is never formed, so it keeps more digits."""
        change = advantages(pairs.paying(np.zeros(len(pairs))), discount, shift)
        lower, upper = self.lower + change.lower, self.upper + change.upper
        with np.errstate(over="ignore"):
            return Advantages(
                lower * (1 - EPS * np.sign(lower)), upper * (1 + EPS * np.sign(upper))
            )


def advantages(
    pairs: Pairs, discount: float | None, values: Array, policy: Array = NO_INDICES
) -> Advantages:
    """A pair that is sure to lose to `policy` gets wider bounds, and its row is not read.

    At discount 1, where a pair may stop, pass no `policy`.
    """
    table, size = pairs.table, len(pairs.rewards)
    lower, upper, rate = np.empty(size), np.empty(size), 1.0 if discount is None else discount
    given = *table, pairs.first, pairs.rewards, rate, discount == 1, values, policy, lower, upper
    in_parts(_advantages, pairs.first, reading_cost(table) + 2 * size, *given)
    return Advantages(lower, upper)


def span_bounds(found: Advantages, used: Array) -> tuple[float, float]:
    """The least advantage of the pairs `used`, and the greatest of all.

    Every policy of those pairs has a gain between the two, and so has the best policy. Divided by
    1 - γ, they enclose what the same policies earn beyond v. These are MacQueen's bounds.
    """
    lower, upper = found.lower[used], found.upper
    return lower.item(lower.argmin()), upper.item(upper.argmax())  # A NaN would be found first.


def ties(
    pairs: Pairs, found: Advantages, policy: Array, slack: Array
) -> tuple[Array, Array, Array]:
    """Which pairs tie, each state's first tied pair, and the stake of each pair.

    The policy's pairs tie, and so does any that may lose less than its state's `slack`. A stake is
    the most that a pair may gain or, if it ties, lose.
    """
    tied, lowest, stakes = np.empty(len(pairs), bool), np.empty_like(policy), np.empty(len(pairs))
    _ties(pairs.first, *found, policy, slack, tied, lowest, stakes)
    return tied, lowest, stakes


def total_bound(pairs: Pairs, discount: float, paid: Array, guess: Array) -> float:
    """A bound on the total that any policy is `paid`, or infinity if the `guess` leads to none.

    Back up the guess, state by state in any order, and suppose that it ends strictly lower in every
    state. The best total, with the option to quit for 0, is a fixed point of those backups. If it
    exceeded the guess by at most c, they would leave it less than c above: a contradiction. So it
    lies below the guess, and below what that has become. In the same way, a policy that never stops
    must lose without limit.
    """
    bound, components = guess.copy(), pairs.graph.components
    _descend(pairs.table, pairs.first, paid, discount, *components, guess, bound)
    return float(bound.max()) if (bound < guess).all() else np.inf


@lean_kernel
def _advantages(
    indptr: Array,
    indices: Array,
    data: Array,
    first: Array,
    rewards: Array,
    discount: float,
    stopping: bool,
    values: Array,
    policy: Array,
    lower: Array,
    upper: Array,
    start: int,
    stop: int,
) -> None:
    table, bottom, top = Table(indptr, indices, data), np.inf, -np.inf
    for state in range(len(policy)):
        value = values[state]
        bottom, top = value if value < bottom else bottom, value if value > top else top
    for state in range(unsigned(start), unsigned(stop)):
        held, hopeless, least, most = unsigned(len(rewards)), -np.inf, 0.0, 0.0
        if len(policy):
            here, rounding = values[state], 4 * EPS * (abs(top) + abs(bottom))
            least, most = discount * bottom - here - rounding, discount * top - here + rounding
            held = unsigned(policy[state])
            lower[held], upper[held] = _advantage(
                table, held, state, rewards[held], discount, stopping, values
            )
            # The margin keeps a pair that is not read from passing for a tie.
            hopeless = lower[held] - most - (top - bottom) / 100
        for pair in range(unsigned(first[state]), unsigned(first[state + unsigned(1)])):
            reward = rewards[pair]
            if reward < hopeless:  # It would lose even if it led to the best state.
                rounding = EPS * (abs(reward) if reward > -HUGE else HUGE)
                lower[pair], upper[pair] = reward + least - rounding, reward + most + rounding
            elif pair != held:
                lower[pair], upper[pair] = _advantage(
                    table, pair, state, reward, discount, stopping, values
                )


@lean_kernel
def _ties(
    first: Array,
    lower: Array,
    upper: Array,
    policy: Array,
    slack: Array,
    tied: Array,
    lowest: Array,
    stakes: Array,
) -> None:
    for state in range(len(policy)):
        pair, least = unsigned(first[state + 1]), unsigned(policy[state])
        while pair != unsigned(first[state]):
            pair -= unsigned(1)
            tied[pair] = is_tied = (upper[pair] >= -slack[state]) | (pair == policy[state])
            stakes[pair] = -lower[pair] if is_tied & (upper[pair] < -lower[pair]) else upper[pair]
            least = pair if is_tied else least
        lowest[state] = least


@lean_kernel
def _descend(
    table: Table,
    first: Array,
    paid: Array,
    discount: float,
    order: Array,
    starts: Array,
    guess: Array,
    bound: Array,
) -> None:
    """Sweep each component, sinks first, until its `bound` has fallen. No bound goes below 0."""
    top = 0.0
    for value in bound:
        top = value if value > top else top
    for component in range(len(starts) - 1):
        for sweep in range(MAX_SWEEPS):
            has_fallen = True
            for at in range(starts[component], starts[component + 1]):
                state = unsigned(order[at])
                if sweep < PARTIAL_SWEEPS and bound[state] < guess[state]:
                    continue
                step = -bound[state]
                for pair in range(unsigned(first[state]), unsigned(first[state + unsigned(1)])):
                    if not paid[pair] < -top:
                        most = _advantage(
                            table, pair, state, paid[pair], discount, discount == 1, bound
                        )[1]
                        step = step if most <= step else most if most == most else np.inf
                bound[state] = value = (bound[state] + step) * (1 + 2 * EPS)
                top, has_fallen = value if value > top else top, has_fallen & (value < guess[state])
            if has_fallen:
                break
        if not has_fallen:
            return


@helper(forceinline=True)
def _advantage(
    table: Table,
    pair: int,
    state: int,
    reward: float,
    discount: float,
    stopping: bool,
    values: Array,
) -> tuple[float, float]:
    """It is summed from changes in value, which round far less than values do."""
    indptr, indices, data = table
    begin, end, here = unsigned(indptr[pair]), unsigned(indptr[pair + unsigned(1)]), values[state]
    length, last, mean, size = end - begin, end - unsigned(1), 0.0, 0.0
    if len(indices) == 0 or (length >= 16 and indices[last] - indices[begin] == last - begin):
        column = unsigned(indices[begin] if len(indices) else 0)
        mean, size = _mean_change_in_run(data, begin, length, values, column, here)
    else:
        while begin != end:
            term = data[begin] * (values[indices[begin]] - here)
            mean, size, begin = mean + term, size + abs(term), begin + unsigned(1)
    if stopping and length == 1 and indices[last] == state:
        mean, size = -here, abs(here)
    lost, paid = (1 - discount) * here, abs(reward) if reward > -HUGE else HUGE
    # A sum of n terms errs by n / 2 units, and a row may miss 1 by as many.
    rounding = EPS * ((length + 4.0) * size + 2 * (paid + abs(lost)))
    middle = reward - lost + discount * mean
    return middle - rounding, middle + rounding


@helper(fastmath={"reassoc"})
def _mean_change_in_run(
    data: Array, begin: int, length: int, values: Array, column: int, here: float
) -> tuple[float, float]:
    """The means of the change and of its size over neighbouring columns, in vector registers."""
    mean = size = 0.0
    for k in range(length):
        term = data[begin + k] * (values[column + k] - here)
        mean, size = mean + term, size + abs(term)
    return mean, size
