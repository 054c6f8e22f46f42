"""What the solvers return."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import matrices
from .._core.arithmetic import EPS, SMALLEST, Array, Kind, RoundingError, convert, tidy
from .._core.chain import Chain
from ..model import MDP
from . import mixing
from .reports import PolicyReport, StateReport, heading

# A model of floats that they cannot settle is redone in fractions, if it has so few states, or so
# few states and entries.
REDONE_STATES, REDONE_SPARSE_STATES, REDONE_ENTRIES = 20, 100, 1200
# In an exact model of more states, floats find the policy first, and fractions just prove it.
GUIDED_STATES = 8
USUAL_TOL = 1e-8  # The solvers' default. Asking for more must not turn an answer into a refusal.
# Rewards that are this far from 1 are scaled, lest sums overflow or margins vanish.
RESCALE = 2.0**500


@dataclass
class Optimum:
    """An answer in terms of pairs. For the average reward, `value` is the gain."""

    value: Array
    policy: Array
    tied: Array
    bound: Any
    bias: Array | None = None

    def scaled(self, factor: float) -> "Optimum":
        """The answer for rewards multiplied by a power of 2, which rounds only if it underflows."""
        with np.errstate(over="ignore"):
            bias = None if self.bias is None else self.bias * factor
        bound = self.bound * factor + SMALLEST
        return replace(self, value=self.value * factor, bound=bound, bias=bias)

    def preferring(self, policy: Array, evaluate: Callable[[Array], Array]) -> "Optimum":
        """Switch to a `policy` of tied pairs if it earns within the bound, which may double."""
        if (policy != self.policy).any():
            with suppress(RoundingError):
                if (loss := abs(self.value - evaluate(policy)).max()) <= self.bound:
                    return replace(self, policy=policy, bound=max(self.bound, 2 * loss))
        return self


def in_any_kind(solve: Callable[[float, MDP], Optimum], tol: float, mdp: MDP) -> Optimum:
    """Call `solve`. If rounding defeats it, try fractions, or on a large model the usual `tol`."""
    try:
        return solve(tol, mdp)
    except RoundingError:
        is_sparse = len(matrices.entries(mdp.pairs.rows)[0]) <= REDONE_ENTRIES
        is_small = mdp.n_states <= (REDONE_SPARSE_STATES if is_sparse else REDONE_STATES)
        if not (is_small or tol < USUAL_TOL):
            raise
    if not is_small:
        return solve(USUAL_TOL, mdp)
    found = solve(tol, mdp.as_kind(Kind.RATIONAL))
    value = convert(found.value, Kind.FLOAT)
    bias = found.bias if found.bias is None else np.array(found.bias.clip(-1e308, 1e308), float)
    size = abs(value[value > -np.inf]).max()
    return Optimum(value, found.policy, found.tied, EPS * size, bias)


@dataclass(repr=False, eq=False)
class Solution(PolicyReport):
    """The best expected total of discounted rewards, and a policy that earns it.

    `adaptmdp.book.plot` draws it.

    Attributes
    ----------
    value
        The optimal value ``[s]``.
    policy
        An action for each state ``[s]``. It attains `value`; subject to that, ties go to the
        lowest action.
    error_bound
        Both the optimal value and the value of `policy` lie this close to `value`.
    optimal_actions
        Whether each action ``[s, a]`` ties for the best.
    action_values
        The value ``[s, a]`` of taking an action once and the best ones after it.

    Examples
    --------
    >>> from adaptmdp import discounted, examples
    >>> solution = discounted.solve(examples.toymaker(), 0.9)
    >>> solution.action("in favour")
    'promote'
    >>> solution.to_frame().round(2).to_dict("list")
    {'action': ['promote', 'promote'], 'value': [22.2, 12.31]}
    """

    value: Array
    policy: Array
    error_bound: Any
    tied: Array  # `optimal_actions`, for each allowed pair.
    mdp: MDP
    discount: Any

    @cached_property
    def action_values(self) -> Array:
        return self.mdp.by_action(self._pair_values(), -np.inf)

    def _pair_values(self) -> Array:
        return tidy(self.mdp.pairs.rewards + self.discount * self._expected(self.value))

    def columns(self) -> dict[str, Array]:
        return {heading(self.mdp, "value"): self.mdp.as_written(self.value)}

    def pair_columns(self) -> dict[str, Array]:
        return {heading(self.mdp, "value"): self.mdp.as_written(self._pair_values())}


@dataclass(repr=False, eq=False)
class Evaluation(StateReport):
    """What a policy earns in the long run.

    Attributes
    ----------
    gain
        The reward per step ``[s]``, from each start.
    bias
        The total ``[s]`` by which the rewards exceed the gain.
    """

    gain: Array
    bias: Array
    mdp: MDP

    def columns(self) -> dict[str, Array]:
        return self._headed(self.gain, self.bias)

    def _headed(self, gain: Array, bias: Array) -> dict[str, Array]:
        written = self.mdp.as_written
        return {heading(self.mdp, "gain"): written(gain), "bias": written(bias)}


@dataclass(repr=False, eq=False)
class AverageSolution(Evaluation, PolicyReport):
    """The best reward per step, and among the policies that earn it one with the best bias.

    Attributes
    ----------
    gain, bias
        As in `Evaluation`.
    policy
        An action for each state ``[s]``. It attains `gain` and `bias`; subject to that, ties go
        to the lowest action.
    error_bound
        Both the optimal gain and the gain of `policy` lie this close to `gain`.
    optimal_actions
        Whether taking an action ``[s, a]`` once loses neither gain nor bias. Taking it forever
        may: idling can tie with progress.
    """

    policy: Array
    error_bound: Any
    tied: Array  # `optimal_actions`, for each allowed pair.

    def __post_init__(self) -> None:
        if vars(self)["bias"] is None:
            del self.bias

    @cached_property  # type: ignore[misc]
    def bias(self) -> Array:  # type: ignore[override]
        """Found on first use, if the solver had no need of it."""
        moves, rewards = self.mdp.chain(self.policy)
        if found := mixing.gain_and_bias(moves, rewards):
            return found[1]
        chain = Chain(moves)
        return chain.deviation(rewards - chain.limit(rewards))

    @cached_property
    def gaps(self) -> Array:
        """``gain + bias - r - P bias`` for each action ``[s, a]``: what taking it once loses."""
        pairs = self.mdp.pairs
        gaps = (self.gain + self.bias)[pairs.state] - pairs.rewards
        gaps = tidy(gaps - matrices.times(pairs.rows, self.bias))
        return self.mdp.by_action(np.where(self.tied, 0, gaps), np.inf)

    def pair_columns(self) -> dict[str, Array]:
        gain = self._expected(self.gain)
        return self._headed(gain, tidy(self.mdp.pairs.rewards - gain + self._expected(self.bias)))
