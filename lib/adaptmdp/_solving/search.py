"""Getting to a certified solution quickly, by whichever method suits the model.

Each method is a generator that improves an `Iterate`, yields, and gives up when it stops paying.
None of them is trusted: `Iterate.certify` alone decides when the answer is good.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from .. import _rows
from .._linalg import FloatSystem
from .._numbers import EPS, Array
from ..model import MDP
from . import sweeps
from .gathered import Gathered
from .iterate import Iterate

# With no discount a policy's equations are singular. Each step solves them with this chance of
# stopping instead, and the next step corrects what that left over.
LEAST_LEAK = 1e-9
# Elimination costs the square of the bandwidth for each state; a dozen sweeps cost this much.
NARROW_BAND = 12
FEW_STATES = 250
SHORT_HORIZON = 50  # The discount alone then makes sweeps converge before a graph is worth a look.


class Search:
    """The relative values of a model of floats, at a discount in [0, 1].

    Other `rewards` may replace the model's, with a `policy` that is greedy for them.
    """

    def __init__(
        self,
        mdp: MDP,
        discount: float,
        tol: float,
        rewards: Array | None = None,
        policy: Array | None = None,
    ) -> None:
        self.rows, self.size, self.survey = mdp.rows, mdp.n_states, mdp.survey
        if not mdp.sparse and self.size > 100 and self.survey.nonzeros < mdp.rows.size / 10:
            self.rows = sparse.csr_array(mdp.rows)
            self.survey = _rows.survey(self.rows, mdp.rewards)
        rewards = mdp.rewards if rewards is None else _rows.frozen(rewards)
        self.at = Iterate(self.survey, rewards, discount, tol, policy)
        self.leak = 1 - discount or LEAST_LEAK
        self.is_slow = False  # Whether the model is sparse, and a second search would cost much.
        self.noise = 0.0  # How much better an action may look through the last solve's errors.
        # With no discount: the present method's bounds on P* h under the greedy policy, if any.
        self.long_run: Callable[[], tuple[float, float]] | None = None

    def run(self) -> Iterate | None:
        """An iterate that meets the tolerance or the limit of rounding, if one can be found."""
        at = self.at
        for _ in self._methods():
            if at.spread <= at.aim:
                if at.certify(strict=True):
                    return at
                if at.spread <= at.rounding:
                    break
                at.caution *= min(at.spread / at.aim, 1) / 16  # Near ties need more digits.
        return at if at.certify(strict=False) or at.spread <= 64 * at.rounding else None

    def _methods(self) -> Iterator[None]:
        yield
        size, band = self.size, self.survey.band
        order = position = np.arange(size)
        if band <= NARROW_BAND or size <= 4 * NARROW_BAND:
            yield from self._eliminate(order, position, band)
            return
        gathered = Gathered(self.at) if sparse.issparse(self.rows) else None
        if gathered:
            self.long_run = partial(sweeps.sparse_long_run, self.at, gathered)
            yield from sweeps.modified_policy_iteration(self.at, gathered)
        else:
            self.long_run = partial(sweeps.dense_long_run, self.at)
            yield from sweeps.value_iteration(self.at)

        self.long_run = None  # The model mixes slowly.
        wide = gathered is not None and size > FEW_STATES and band**2 > 4 * size
        if gathered and wide and 1 < self.at.horizon <= SHORT_HORIZON:
            yield from sweeps.gauss_seidel(self.at, order, gathered)
        if wide:
            order, position, band = _rows.narrow_order(self._links())
        if size <= FEW_STATES or band <= 2 * NARROW_BAND or 2 * band**2 < min(size, 5000):
            yield from self._eliminate(order, position, band)
            return
        self.is_slow = gathered is not None
        if gathered and band**2 <= 16 * size:
            yield from sweeps.gauss_seidel(self.at, order, gathered)
        yield from self._factorise()

    def _links(self) -> sparse.csr_array:
        """The moves between states that some action allows."""
        starts = self.rows.indptr[:: len(self.at.q[0])]
        marks = np.ones(self.rows.nnz, dtype=bool)
        links = sparse.csr_array((marks, self.rows.indices, starts), (self.size,) * 2, copy=True)
        links.sum_duplicates()
        return links

    def _rounds(self) -> Iterator[None]:
        """Rounds of policy iteration, for as long as they achieve something."""
        at, best, idle = self.at, np.inf, 0
        for _ in range(1000 + 10 * self.size):
            if at.improvement > 4 * at.rounding + self.noise or at.spread < best / 2:
                best, idle = at.spread, 0
            elif (idle := idle + 1) == 3:
                return
            yield

    def _eliminate(self, order: Array, position: Array, band: int) -> Iterator[None]:
        """Policy iteration, for a model that is small or whose moves stay near the diagonal."""
        at, size = self.at, self.size
        lu, scratch, rows = _scratch(size, band)
        stride = min(20, 1 + 10**8 // (lu.size * band + self.survey.nonzeros))  # For Ctrl-C.

        def long_run() -> tuple[float, float]:
            means = at.values[order]  # Each solve averages over a billion steps.
            at.loops.bellman.substitute(lu, band, means)
            at.loops.bellman.substitute(lu, band, means)
            means.sort()
            return means.item(0) * LEAST_LEAK**2, means.item(-1) * LEAST_LEAK**2

        for _ in self._rounds():
            outcome = at.loops.bellman.improve(
                *self.survey.table, at.rewards, at.discount, self.leak, order, position, band,
                at.values, at.q, at.policy, at.residual, lu, scratch, rows, stride,
            )  # fmt: skip
            at.record(*outcome)
            self.long_run = long_run if at.improvement == 0 else None
            yield

    def _factorise(self) -> Iterator[None]:
        """Policy iteration on a library's linear solver, for every other model."""
        at, leak, restarts = self.at, np.full(self.size, self.leak), set()
        for _ in self._rounds():
            rows = at.first_rows + at.policy
            moves, paid = (1 - self.leak) * self.rows[rows], at.rewards.take(rows)
            system, excess = FloatSystem(moves, leak), at.residual - (at.low + at.high) / 2
            # Over a long wait, the rounding of a huge residual would outweigh the rewards.
            afresh = self.leak < 1e-6 and at.spread > 1e3 * np.abs(paid).max()
            if afresh:
                if (key := hash(at.policy.tobytes())) in restarts:
                    return
                restarts.add(key)
                excess = paid
            solve = system.rough()
            step = solve(excess)
            if self.leak < 1e-6:  # The first solve's error, over so long a wait, rivals the step.
                step += solve(excess - system.apply(step))
            self.noise = np.ptp(step) * 16 * EPS / (1 if afresh else self.leak)
            if not np.isfinite(self.noise):
                return
            at.move(step - step[0] - at.values if afresh else step)
            yield


class SmallModels:
    """Gain-optimal policies for one small dense model after another, each much like the last.

    This is `Search`'s policy iteration with the set-up done once, since a learner asks for
    thousands of policies and setting up would cost more than solving.
    """

    def __init__(self, n_states: int, n_actions: int, *, tie: float) -> None:
        self.tie, self.bellman = tie, _rows.compiled().bellman
        self.transitions = np.empty((n_states, n_actions, n_states))
        self.rewards, self.tied = (
            np.empty((n_states, n_actions)),
            np.empty((n_states, n_actions), bool),
        )
        self.model = *_rows.pack(self.transitions.reshape(-1, n_states)), _rows.frozen(self.rewards)
        self.q, self.values, self.residual = np.zeros_like(self.rewards), *np.zeros((2, n_states))
        self.policy, self.states = np.zeros(n_states, np.intp), np.arange(n_states)
        self.scratch = _scratch(n_states, n_states - 1)

    def solve(self) -> Array | None:
        """The policy for the present `transitions` and `rewards`, unless it fails the test."""
        size, q, values, policy = len(self.states), self.q, self.values, self.policy
        self.bellman.backup(*self.model, 1.0, values, q, policy, self.residual, 0, size)
        low, high, _, extent = self.bellman.improve(
            *self.model, 1.0, LEAST_LEAK, self.states, self.states, size - 1, values, q, policy,
            self.residual, *self.scratch, 20,
        )  # fmt: skip
        if not high - low + size * EPS * extent <= self.tie:
            values[:] = q[:] = 0
            return None
        chosen = np.empty_like(policy)
        self.bellman.choose(q, policy, values, self.tie, 0.0, self.tied, chosen)
        return chosen


def _scratch(size: int, band: int) -> tuple[Array, Array, Array]:
    """Room for the factors, two vectors and a policy's rows."""
    lu = np.empty((size, min(2 * band + 1, size)))
    return lu, np.empty((2, size)), np.empty(size, dtype=np.intp)
