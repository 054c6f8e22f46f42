"""A policy's value by sweeps, for a large sparse chain that mixes fast.

Such a chain has no sparse factors, and this is ten times as quick as iterating on its equations.
"""

from typing import Any

import numpy as np

from .._core.arithmetic import Array
from ..model import Pairs

MANY_STATES = 2000
PRECISION = 1e-10


def value(moves: Any, rewards: Array, discount: float) -> Array | None:
    """The discounted value, if sweeps are proved to find ten digits of it in every state."""
    if (found := _sweep(moves, rewards, discount)) is None:
        return None
    sweeps, low, high = found
    values = sweeps.values + (low + high) / 2 / (1 - discount)
    return values if (high - low) / (1 - discount) <= PRECISION * abs(values).min() else None


def gain_and_bias(moves: Any, rewards: Array) -> tuple[Array, Array] | None:
    """The gain and the bias, if the chain is seen to mix and their errors are slight."""
    if (found := _sweep(moves, rewards, None)) is None:
        return None
    sweeps, low, high = found
    values, width = sweeps.values - sweeps.values[0], PRECISION / 100 * abs(low)
    if high - low > width or not sweeps.mixes():
        return None
    means = sweeps.means(values, high - low)
    if not np.ptp(means) <= 100 * width:
        return None
    return np.full(len(values), (low + high) / 2), values - means.mean()


def _sweep(moves: Any, rewards: Array, discount: float | None) -> tuple[Any, float, float] | None:
    """Sweeps that have reached the limit of rounding, and the bounds on their residual."""
    size = len(rewards)
    if isinstance(moves, np.ndarray) or size < MANY_STATES:
        return None
    from . import certificate
    from .fast.backup import model_of
    from .fast.sweeps import Sweeps

    states = np.arange(size + 1)
    chain = Pairs(states[:-1], 0 * states[:-1], rewards, moves.sorted_indices(), states)
    model = model_of(chain, 1.0 if discount is None else discount)
    sweeps = Sweeps(model, chain.state.astype(np.uint32), patience=300)
    if not sweeps.reach(0.0):
        return None
    found = certificate.advantages(chain, discount, sweeps.values)
    return sweeps, *certificate.span_bounds(found, chain.state)
