"""A policy's value by sweeps, for a large sparse model whose equations would not factorise well."""

from typing import Any

import numpy as np

from .._numbers import Array
from ..model import MDP
from .gathered import Gathered
from .iterate import Iterate
from .sweeps import modified_policy_iteration

MANY_STATES = 1000


def value(mdp: MDP, policy: Any, discount: float) -> Array | None:
    """The discounted value, if sweeps can find it as well as a solver would."""
    at = _sweep(mdp, policy, discount)
    if at is None:
        return None
    found = at.values + at.gain * at.horizon
    return found if _is_sharp(at, at.error_bound, np.abs(found).min()) else None


def gain_and_bias(mdp: MDP, policy: Any) -> tuple[Array, Array] | None:
    """The same with no discount."""
    at = _sweep(mdp, policy, 1.0)
    if at is None or at.long_run is None:
        return None
    low, high = at.long_run(at)
    if not _is_sharp(at, at.error_bound * at.reach + high - low, abs(at.gain)):
        return None
    return np.full(mdp.n_states, at.gain), at.values - (low + high) / 2


def _sweep(mdp: MDP, policy: Any, discount: float) -> Iterate | None:
    """Sweep to the limit of rounding, unless the policy's chain mixes slowly."""
    if not mdp.sparse or mdp.n_states < MANY_STATES or mdp.survey.band**2 <= 16 * mdp.n_states:
        return None
    moves, rewards = mdp.chain(policy)
    chain = MDP(moves, rewards[:, None])
    if chain.exact:  # A table of integers, with a policy of fractions.
        return None
    at = Iterate(chain.survey, chain.rewards, discount, 0.0, None)
    for _ in modified_policy_iteration(at, Gathered(at)):
        if at.spread <= at.rounding:
            at.certify(strict=False)
            return at
    return None


def _is_sharp(at: Iterate, error: float, least: float) -> bool:
    """Whether the error is slight beside the least value, or the least reward."""
    paid = np.abs(at.rewards[at.rewards != 0])
    return error <= 1e-9 * max(least, paid.min() if paid.size else 0.0)
