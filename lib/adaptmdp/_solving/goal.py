"""The average reward of a model with a goal: a state that stays put, and that no cycle outearns.

The gain is what the goal pays, and the bias is the total by which the rewards exceed that.
"""

from contextlib import suppress

import numpy as np

from .._core.arithmetic import RoundingError
from ..model import Pairs
from .fast.search import FEW_STATES
from .solutions import RESCALE, USUAL_TOL, Optimum


def solve(pairs: Pairs, tol: float) -> Optimum | None:
    """The best gain and bias, if the model has a goal that every state can reach for sure."""
    if (gain := _likely_gain(pairs)) is None:
        return None
    from . import total

    task = total.Task(pairs.paying(pairs.rewards - gain))
    if task.can_end.all() and not task.may_earn_for_ever.any():
        with suppress(RoundingError):
            best = total.solve_task(task, min(tol, USUAL_TOL))  # The user's `tol` is for the gain.
            return Optimum(np.full(pairs.n_states, gain), best.policy, best.tied, 0.0, best.value)
    return None


def _likely_gain(pairs: Pairs) -> float | None:
    """What a likely goal pays, by a test that is far quicker than finding the end components.

    The best reward is mostly paid in a goal or for entering one, and few pairs outearn the goal.
    """
    if pairs.n_states <= FEW_STATES or isinstance(pairs.rows, np.ndarray):
        return None
    (indptr, indices, data), best = pairs.table, pairs.rewards.argmax()
    after = indices[indptr[best] : indptr[best + 1]]
    entries = indptr[pairs.first[after]]
    paid = pairs.rewards[pairs.first[after]][(indices[entries] == after) & (data[entries] == 1)]
    if not len(paid) or abs(pairs.rewards).max() > RESCALE:  # Differences might overflow.
        return None
    return paid.max() if np.count_nonzero(pairs.rewards > paid.max()) <= pairs.n_states else None
