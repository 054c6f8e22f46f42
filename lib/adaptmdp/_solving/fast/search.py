"""Which method a model gets. This is the only place that decides."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.arithmetic import EPS, Array
from ...model import Pairs
from .backup import AVERAGE_LEAK, greedy, model_of
from .banded import Banded, bandwidth
from .sweeps import Sweeps

if TYPE_CHECKING:
    from .components import Components

# With so few states, or moves so short, a few eliminations take no longer than a few dozen sweeps.
FEW_STATES, NARROW_BAND = 64, 12
# Solving by components costs about as much as so many sweeps, plus so many backups of every pair.
# Sweeps go on while their measured rate would finish sooner.
COST_IN_SWEEPS, COST_IN_BACKUPS = 500, 10
DENSE_WORK = 40  # Where sweeps fail, dense elimination is next if size³ is at most so many entries.
# The average reward is approached through these chances of stopping, the first two roughly. A
# leap to the last would have the policy chase the best region of the moment, whatever the cost.
LEAKS, ROUGH = (1e-3, 1e-4, AVERAGE_LEAK, AVERAGE_LEAK), 0.05
# Ties show only if values are more accurate than the tolerance needs, by about the time to mix.
SWEEPS_MARGIN, COMPONENTS_MARGIN = 2, 32


class Search:
    """Values and a policy for a model of floats: by `Banded` or `Sweeps`, or else by `Components`.

    At discount 1 these are the relative values of the average reward. A total reward needs
    `Components`.
    """

    def __init__(self, pairs: Pairs, discount: float) -> None:
        self.pairs, self.discount, size = pairs, discount, pairs.n_states
        model, self.policy = model_of(pairs, discount), np.empty(size, np.uint32)
        self.reward_size, self.has_converged = greedy(model, self.policy), False
        is_sparse = size > FEW_STATES and len(model.indices) > 0
        band = bandwidth(model, NARROW_BAND) if is_sparse else size
        self.method: Any
        if size <= FEW_STATES or band <= NARROW_BAND:
            self.method = Banded(model, self.policy, band)
        else:
            patience = COST_IN_SWEEPS + COST_IN_BACKUPS * len(pairs) / size
            self.method = Sweeps(model, self.policy, patience)

    @property
    def is_by_components(self) -> bool:
        return not isinstance(self.method, Banded | Sweeps)

    def values(self, accuracy: float) -> Array:
        """Values whose residual has a span of `accuracy`, or of what rounding allows, if found."""
        if not self.is_by_components:
            self.has_converged = self.method.reach(accuracy / SWEEPS_MARGIN)
            if isinstance(self.method, Sweeps) and not self.has_converged:
                if self.method.has_split:  # Its policy is the best for several gains.
                    return self.method.values
                if len(self.policy) ** 3 <= DENSE_WORK * len(self.method.model.data):
                    self.method = Banded(self.method.model, self.policy, len(self.policy))
                    self.has_converged = self.method.reach(accuracy)
            if self.has_converged:
                return self.method.values
        if self.discount == 1:
            values = self._relative_values(accuracy / SWEEPS_MARGIN)
        else:
            self.by_components().reach(accuracy / COMPONENTS_MARGIN)
            values = self.method.values
        self.policy = self.method.policy
        return values

    def by_components(self) -> "Components":
        """Turn to the method that suits any model, if that has not been done."""
        from .components import Components

        if not self.is_by_components:
            self.pairs = self.pairs.compressed()
            self.method = Components(
                self.pairs, self.discount if self.discount < 1 else 1 - LEAKS[0]
            )
        return self.method

    def mixes(self) -> bool:
        """Whether the policy is seen to forget its start soon, and so to have just one class."""
        return not self.is_by_components and self.method.mixes()

    def _relative_values(self, accuracy: float) -> Array:
        """Discounted values, corrected by those of the residuals at discounts ever nearer to 1."""
        leaks, spread = list(LEAKS[-1:]), np.inf
        if not self.is_by_components:
            self.by_components().reach(ROUGH * self.reward_size)
            self._relative = self.method.values - self.method.values[0]
            leaks, spread = list(LEAKS[1:]), np.ptp(self._relative) * LEAKS[0]
        pairs, values = self.pairs, self._relative
        for leak in leaks:
            residuals = pairs.rewards + pairs.rows @ values - values[pairs.state]
            residuals -= residuals[self.method.policy[values.argmax()]]  # About the gain.
            self.method = self.method.paying(residuals, 1 - leak)
            is_rough = leak > AVERAGE_LEAK
            self.method.reach(ROUGH * self.reward_size if is_rough else accuracy)
            correction, earlier = self.method.values, spread
            values, spread = values + (correction - correction[0]), np.ptp(correction) * leak
            # A spread that does not shrink with the leak is a difference between gains.
            self.has_converged = spread <= max(earlier / 4, accuracy)
            is_close = spread + 8 * EPS * abs(correction[0]) <= accuracy
            if not is_rough and (is_close or not self.has_converged):
                break
        self._relative = values
        return values
