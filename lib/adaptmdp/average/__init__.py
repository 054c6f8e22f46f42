"""The long-run reward per step, for a known model."""

from contextlib import suppress
from typing import Any, cast

from .._core import checks
from .._core.arithmetic import Kind, RoundingError
from .._solving import mixing
from .._solving.solutions import GUIDED_STATES, AverageSolution, Evaluation, Optimum, in_any_kind
from ..model import MDP
from . import multichain

__all__ = ["AverageSolution", "Evaluation", "evaluate", "solve"]


def solve(mdp: MDP, tol: float = 1e-8) -> AverageSolution:
    """The best gain from each state, and among the policies that earn it one with the best bias.

    Every finite model will do: periodic, with several recurrent classes, dense or sparse.

    Parameters
    ----------
    tol
        The error allowed in the gain, scaled down if the rewards are smaller than 1. Where
        rounding does not allow it, ``error_bound`` says what was reached. Exact input gives an
        exact answer.

    Notes
    -----
    ``error_bound`` covers the gain alone. The error of the bias grows with the time that the policy
    takes to mix, and a bias beyond the range of floats is infinite. If rounding hides which gain is
    best, the model is refused, unless it is small enough to be redone in fractions.

    Examples
    --------
    >>> from adaptmdp import examples
    >>> from adaptmdp.average import solve
    >>> solution = solve(examples.taxicab())
    >>> solution.gain[0], solution.policy
    (Fraction(1588, 119), array([1, 1, 1]))
    """
    found = in_any_kind(_optimum, checks.tolerance(tol), mdp)
    policy, bias = mdp.pairs.action[found.policy], cast(Any, found.bias)
    return AverageSolution(found.value, bias, mdp, policy, found.bound, found.tied)


def _optimum(tol: float, mdp: MDP) -> Optimum:
    if not mdp.exact:
        from .._solving import gains, goal

        pairs = mdp.pairs.thinned()
        return goal.solve(pairs, tol) or gains.solve(pairs, tol)
    start = None
    if mdp.kind is Kind.RATIONAL and mdp.n_states > GUIDED_STATES:
        with suppress(RoundingError):
            start = _optimum(0.0, mdp.as_kind(Kind.FLOAT)).policy
    best = multichain.solve(mdp.pairs, start, mdp.unit_symbols())
    return Optimum(best.gain, best.policy, best.tied, 0, best.bias)


def evaluate(mdp: MDP, policy: Any) -> Evaluation:
    """The gain and the bias of a stationary policy, given as actions ``[s]`` or as ``[s, a]``.

    Examples
    --------
    >>> from adaptmdp import examples
    >>> from adaptmdp.average import evaluate
    >>> evaluate(examples.toymaker(), [0, 0]).gain
    array([Fraction(1, 1), Fraction(1, 1)], dtype=object)
    """
    moves, rewards = mdp.chain(policy)
    gain, bias = mixing.gain_and_bias(moves, rewards) or multichain.evaluate(moves, rewards)[:2]
    return Evaluation(gain, bias, mdp)
