"""The expected total of discounted rewards, for a known model."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ._core import checks, linear, matrices
from ._core.arithmetic import EPS, Array, Kind, RoundingError, convert, kind_of, read, scalar, tidy
from ._solving import mixing, series
from ._solving.solutions import GUIDED_STATES, Optimum, Solution, in_any_kind
from .model import MDP

__all__ = [
    "Solution",
    "action_values",
    "bellman",
    "evaluate",
    "greedy",
    "policy_bellman",
    "policy_iteration",
    "solve",
    "value_iteration",
]


def solve(mdp: MDP, discount: Any, tol: float = 1e-8) -> Solution:
    """The optimal value and an optimal policy.

    Parameters
    ----------
    discount
        From 0 to 1. At 1 the value is the total reward of a task that ends, which means that the
        best policy's recurrent states all pay exactly 0. A state that cannot avoid paying for ever
        has the value ``-inf``. A task that ends nowhere, or earns without limit, is an error.
    tol
        The error allowed in the value, scaled down if the rewards are smaller than 1. Where
        rounding does not allow it, ``error_bound`` says what was reached. Exact input gives an
        exact answer.

    Notes
    -----
    At discount 1, tied policies may linger for over 10⁹ steps, as on a large slippery lake. Then
    ``error_bound`` rests on a weaker test: no action gains more than rounding, even once the states
    of equal value are merged. What that leaves in doubt widens the bound, and past 10⁻⁵ of the
    values the model is refused. A cycle whose rewards and costs cancel to within rounding counts as
    earning nothing, and gets the same test.

    Examples
    --------
    >>> from fractions import Fraction
    >>> from adaptmdp import examples
    >>> from adaptmdp.discounted import solve
    >>> solve(examples.toymaker(), 0.9).value.round(4)
    array([22.1978, 12.3077])
    >>> solve(examples.toymaker(), Fraction(9, 10)).value
    array([Fraction(2020, 91), Fraction(160, 13)], dtype=object)
    """
    mdp, discount = mdp.with_discount(discount)
    found = in_any_kind(partial(_optimum, discount), checks.tolerance(tol), mdp)
    policy = mdp.pairs.action[found.policy]
    return Solution(found.value, policy, found.bound, found.tied, mdp, discount)


def _optimum(discount: Any, tol: float, mdp: MDP) -> Optimum:
    if discount == 1:
        from ._solving import total

        return total.solve(mdp, tol)
    if not mdp.exact:
        from ._solving import enclosure

        return enclosure.solve(mdp.pairs, discount, tol)
    start, discount = None, scalar(discount, mdp.kind)
    if mdp.kind is Kind.RATIONAL and mdp.n_states > GUIDED_STATES and float(discount) < 1:
        with suppress(RoundingError):
            guess = _optimum(float(discount), 0.0, mdp.as_kind(Kind.FLOAT))
            start = mdp.pairs.action[guess.policy]
    *_, last = policy_iteration(mdp, discount, start)
    return Optimum(last.value, mdp.pairs.lowest(last.tied), last.tied, 0)


def evaluate(mdp: MDP, policy: Any, discount: Any) -> Array:
    """The value ``[s]`` of a stationary policy, given as actions ``[s]`` or as ``[s, a]``.

    The discount may be a symbol. It may be 1 if the policy ends the task wherever that can be done.

    Examples
    --------
    >>> from adaptmdp import examples
    >>> from adaptmdp.discounted import evaluate
    >>> evaluate(examples.toymaker(), [0, 0], 0.9).round(4)
    array([15.4945,  5.6044])
    """
    mdp, policy = mdp.read_policy(policy, kind_of(discount, "discount"))
    mdp, discount = mdp.with_discount(discount)
    if discount == 1:
        from ._solving import total

        return total.evaluate(mdp, policy)
    return _policy_value(mdp, *mdp.chain(policy), discount)


def action_values(mdp: MDP, value: Any, discount: Any) -> Array:
    """The reward of each action ``[s, a]`` plus the discounted expected `value` of the next state.

    Examples
    --------
    >>> from adaptmdp import examples
    >>> from adaptmdp.discounted import action_values
    >>> action_values(examples.toymaker(), [10, 0], 0.9)
    array([[10.5, 11.2],
           [ 0.6,  1.3]])
    """
    mdp, value, discount = read_value(mdp, value, discount)
    return mdp.by_action(pair_values(mdp, value, discount), -np.inf).copy()


def bellman(mdp: MDP, value: Any, discount: Any) -> Array:
    """The optimal Bellman operator: the best action value in each state."""
    return backup(*read_value(mdp, value, discount))[0]


def greedy(mdp: MDP, value: Any, discount: Any) -> Array:
    """The lowest action with the best action value, in each state."""
    return _lowest_actions(mdp, backup(*read_value(mdp, value, discount))[1])


def policy_bellman(mdp: MDP, policy: Any, value: Any, discount: Any) -> Array:
    """The Bellman operator of a policy, given as actions ``[s]`` or probabilities ``[s, a]``."""
    mdp, policy = mdp.read_policy(policy, *_kinds(mdp, value, discount))
    mdp, value, discount = read_value(mdp, value, discount)
    moves, rewards = mdp.chain(policy)
    return tidy(rewards + discount * matrices.times(moves, value))


def _policy_value(mdp: MDP, moves: Any, rewards: Array, discount: Any) -> Array:
    """Solve V = r + discount * P V. The discount is below 1, and of the model's kind."""
    if not mdp.exact:
        checks.no_overflow(float(np.abs(rewards).max()) / (1 - discount))
        if (value := mixing.value(moves, rewards, discount)) is not None:
            return value
    elif mdp.kind is Kind.SYMBOLIC and series.applies(moves, rewards, discount):
        return series.value(moves, rewards, discount)
    leak = np.full(mdp.n_states, 1 - discount, dtype=rewards.dtype)
    return linear.solver(moves * discount, leak)(rewards)


def value_iteration(
    mdp: MDP, discount: Any, tol: float = 1e-8, start: Any = None
) -> Iterator[Solution]:
    """Apply the Bellman operator again and again, from `start` or from zero.

    Yields each iterate, with the actions that produced it and a bound on its distance from the
    optimal value. Stops when the bound meets `tol`, or when rounding keeps it from shrinking.

    Examples
    --------
    >>> from adaptmdp import examples
    >>> from adaptmdp.discounted import value_iteration
    >>> *earlier, last = value_iteration(examples.toymaker(), 0.9, tol=1e-3)
    >>> last.value.round(2), last.policy
    (array([22.2 , 12.31]), array([1, 1]))
    """
    start = np.zeros(mdp.n_states, dtype=int) if start is None else start
    mdp, value, discount = read_value(mdp, start, checks.discount(discount), "start")
    tol, earlier = checks.tolerance(tol), np.inf
    while True:
        improved, tied = backup(mdp, value, discount)
        change, rounding = np.abs(improved - value).max(), _rounding(mdp, value, improved)
        bound = (discount * change + rounding) / (1 - discount)
        yield Solution(improved, _lowest_actions(mdp, tied), bound, tied, mdp, discount)
        if bound <= tol or change <= rounding or change >= earlier:
            return
        value, earlier = improved, change


def policy_iteration(mdp: MDP, discount: Any, start: Any = None) -> Iterator[Solution]:
    """Evaluate a policy, switch each state to a better action, and repeat until none is better.

    Yields each policy with its own value, the actions that are greedy for that value, and a bound
    on its distance from the optimal value. The first policy is `start`, or the greediest one.

    Examples
    --------
    >>> from fractions import Fraction
    >>> from adaptmdp import examples
    >>> from adaptmdp.discounted import policy_iteration
    >>> [step.policy for step in policy_iteration(examples.toymaker(), Fraction(9, 10))]
    [array([0, 0]), array([1, 1])]
    """
    mdp, discount = mdp.with_discount(checks.discount(discount))
    pairs, policy = mdp.pairs, _first_policy(mdp, start)
    while True:
        value = _policy_value(mdp, pairs.rows[policy], pairs.rewards[policy], discount)
        q = pair_values(mdp, value, discount)
        improved, tied = pairs.best(q, mdp.unit_symbols(discount))
        rounding = _rounding(mdp, value, improved)
        if not mdp.exact:  # A gain within rounding is no reason to switch, and could cycle.
            tied |= q >= (improved - 2 * rounding)[pairs.state]
        bound = (_distance(mdp, improved, value) + rounding) / (1 - discount)
        yield Solution(value, pairs.action[policy], bound, tied, mdp, discount)
        if tied[policy].all():
            return
        policy = np.where(tied[policy], policy, pairs.lowest(tied))


def pair_values(mdp: MDP, value: Array, discount: Any) -> Array:
    """`action_values` for each allowed pair, given arguments of one kind."""
    return tidy(mdp.pairs.rewards + discount * matrices.times(mdp.pairs.rows, value))


def backup(mdp: MDP, value: Array, discount: Any) -> tuple[Array, Array]:
    """The best of the `pair_values` in each state, and the pairs that attain it."""
    return mdp.pairs.best(pair_values(mdp, value, discount), mdp.unit_symbols(discount))


def _lowest_actions(mdp: MDP, tied: Array) -> Array:
    return mdp.pairs.action[mdp.pairs.lowest(tied)]


def _first_policy(mdp: MDP, start: Any) -> Array:
    """The pairs of `start`, or else of the best rewards, or with symbols of the lowest actions."""
    pairs = mdp.pairs
    if start is None:
        is_symbolic = mdp.kind is Kind.SYMBOLIC
        return pairs.first[:-1] if is_symbolic else pairs.lowest(pairs.best(pairs.rewards)[1])
    policy, chances = mdp.pairs_of(mdp.read_policy(start)[1])
    if chances is not None:
        raise ValueError("start must give one action for each state, not probabilities.")
    return policy


def read_value(mdp: MDP, value: Any, discount: Any, name: str = "value") -> tuple[MDP, Array, Any]:
    """Check a value function, and bring it, the model and the discount to their common kind."""
    value, kind = mdp.read_values(value, name)
    mdp, discount = mdp.with_discount(discount, kind)
    value = convert(value, mdp.kind)
    if value.shape != (mdp.n_states,):
        raise ValueError(f"{name} must have shape ({mdp.n_states},), but has {value.shape}.")
    finite = value != -np.inf if mdp.exact else np.isfinite(value)
    if not finite.all():
        state = int(finite.argmin())
        raise ValueError(f"{name} must be finite, but is {value[state]} in {mdp.name(state)}.")
    return mdp, value, discount


def _kinds(mdp: MDP, value: Any, discount: Any) -> tuple[Kind, Kind]:
    return mdp.read_values(value, "value")[1], read(discount, "discount")[1]


def _distance(mdp: MDP, above: Array, below: Array) -> Any:
    """The greatest difference. Symbolic ones, known not to be negative, are added instead."""
    return tidy(sum(above - below)) if mdp.kind is Kind.SYMBOLIC else np.abs(above - below).max()


def _rounding(mdp: MDP, *values: Array) -> Any:
    if mdp.exact:
        return scalar(0, mdp.kind)
    longest_row = int(np.diff(mdp.pairs.table.indptr).max())
    return 2 * EPS * (longest_row + 4) * max(np.abs(value).max() for value in values)
