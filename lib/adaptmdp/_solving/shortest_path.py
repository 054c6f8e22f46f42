"""The stochastic shortest path problem, in floats.

A pair that surely stays put pays once and stops, and every state can stop for sure. A policy that
never stops earns nothing or loses without limit, and is not allowed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from .._core import matrices
from .._core.arithmetic import EPS, Array, RoundingError
from .._core.chain import LEAST_LEAK
from .._core.sparse_linear import SparseSystem
from ..model import Pairs
from . import certificate
from .enclosure import LONGEST_TASK, SHARP, USABLE, goal_for, refine
from .fast.backup import model_of
from .fast.components import Components, sweep
from .solutions import Optimum

USUAL_TASK = 1e5  # Steps. The first search is accurate enough for a task of this length.
PLATEAU = 1e-12  # Values that differ by a smaller share may hide a gain from policy iteration.
NEGLIGIBLE = 1e-9  # The share of a value that may be left in doubt, where policies linger.
MAX_ROUNDS, MAX_MERGERS = 500, 3


def solve(pairs: Pairs, tol: float) -> Optimum:
    """The optimum, given that no end component is free of cost."""
    solver = Components(pairs, 1.0)
    found = _certified(solver, tol, np.inf)
    if found and found.bound <= max(tol, NEGLIGIBLE * abs(found.value).max()):
        return found
    try:
        weaker = _solve_lingering(pairs, solver.policy.astype(np.intp), tol)
    except RoundingError:  # Among ties, the search may have chosen to wait for ages.
        return found or improve(pairs, pairs.rewards > -np.inf, tol)
    return found if found and found.bound <= weaker.bound else _with_lowest_actions(pairs, weaker)


def prove(pairs: Pairs, tol: float) -> Optimum:
    """The optimum, if the certificate proves that every cycle loses, though some steps earn."""
    ceiling = LONGEST_TASK * float(pairs.rewards.max())
    if found := _certified(Components(pairs, 1.0), tol, ceiling):
        return found
    raise _too_slow()


def improve(pairs: Pairs, usable: Array, tol: float) -> Optimum:
    """The optimum by the weaker test alone, from the `usable` pairs that are quickest to stop."""
    stopping = pairs.graph.loops & (pairs.rewards > -np.inf)
    start = steered(pairs, pairs.lowest(stopping), pairs.owners(stopping), usable)
    return _with_lowest_actions(pairs, _solve_lingering(pairs, start, tol))


def _certified(solver: Components, tol: float, ceiling: float) -> Optimum | None:
    size = abs(solver.pairs.rewards).max()  # It may be infinite, which does no harm.
    is_finite = solver.reach(goal_for(tol, size) / USUAL_TASK, ceiling)
    return refine(solver, 1.0, tol) if is_finite else None


def _with_lowest_actions(pairs: Pairs, best: Optimum) -> Optimum:
    return best.preferring(pairs.lowest(best.tied), partial(_evaluate, pairs))


def solve_merged(
    pairs: Pairs,
    labels: Array,
    inside: Array,
    stops: Array,
    then: Callable[[Pairs, Array], Optimum],
) -> Optimum:
    """Merge the states that share a label, solve that model by `then`, and undo the merger.

    The pairs `inside` move a state to any other of its label for free. A set's states may also stop
    for their reward in `stops`, unless that is -inf. A policy that stops stays `inside`. `then` is
    also told which pair each merged one comes from.
    """
    states = np.arange(pairs.n_states)
    is_first = labels == states
    node = (is_first.cumsum() - 1)[labels]
    stopping = pairs.lowest(inside)[is_first & pairs.owners(inside) & (stops > -np.inf)]
    kept, rewards = ~inside, pairs.rewards.copy()
    kept[stopping], rewards[stopping] = True, stops[pairs.state[stopping]]
    source = np.flatnonzero(kept)
    source = source[node[pairs.state[source]].argsort(kind="stable")]
    rows = pairs.rows[source] @ sparse.csr_array((np.ones(len(node)), (states, node)))
    rows.sort_indices()
    state = node[pairs.state[source]]
    first = matrices.starts(state, rows.shape[1])
    found = then(Pairs(state, pairs.action[source], rewards[source], rows, first), source)

    tied, exits = inside.copy(), source[found.policy]
    tied[source[found.tied]] = True
    policy, arrived = pairs.lowest(inside), inside[exits][node]
    policy[pairs.state[exits]], arrived[pairs.state[exits]] = exits, True
    return Optimum(found.value[node], steered(pairs, policy, arrived, inside), tied, found.bound)


def steered(pairs: Pairs, policy: Array, goal: Array, usable: Array) -> Array:
    """The `policy` in the `goal`, and elsewhere the `usable` pair that is likeliest to near it."""
    if goal.all():
        return policy
    order, distance = pairs.graph.attractor(goal, usable), np.full(len(goal), len(goal))
    distance[order] = np.arange(len(order))
    choices = np.flatnonzero(usable & ~goal[pairs.state])
    rows, successors, chances = matrices.entries(pairs.rows[choices])
    nearer = distance[successors] < distance[pairs.state[choices]][rows]
    progress = np.full(len(pairs), -1.0)
    progress[choices] = np.bincount(rows, chances * nearer, len(choices))
    return np.where(goal, policy, pairs.lowest(progress == pairs.greatest(progress)[pairs.state]))


def _solve_lingering(pairs: Pairs, policy: Array, tol: float) -> Optimum:
    """For a model in which tied policies can linger so long that no residual bounds the error.

    The policy's value is found by elimination, and no action may beat it by more than rounding.
    What a long wait could still add is sought by merging each plateau of equal values, which can
    only raise the optimum, and makes its rare exits common.
    """
    for _ in range(MAX_MERGERS):
        value, policy, tied = _policy_iteration(pairs, policy)
        size = abs(value).max()
        turnover = size  # Rewards that cancel leave their rounding behind.
        if pairs.rewards[policy].min() < 0 < pairs.rewards[policy].max():
            turnover = _evaluate(pairs.paying(abs(pairs.rewards)), policy).max()
        best = Optimum(value, policy, tied, SHARP * turnover * pairs.n_states**0.5)
        if (tied & pairs.differ_from(policy)).any():
            # A tie may hide as much as rounding does, at each step that pays.
            counting = pairs.paying(1.0 * (pairs.rewards != 0))
            best.bound += SHARP * size * _evaluate(counting, policy).max()
        if not best.bound <= max(tol, USABLE * size):
            break
        labels = _plateaus(pairs, best)
        if (labels == np.arange(len(labels))).all():
            return best
        upper = _without_free_moves(pairs, labels, pairs.mask(policy), value[pairs.state], tol)
        best.bound += max((upper.value - value).max(), 0) + upper.bound
        if best.bound <= max(goal_for(tol, size), NEGLIGIBLE * size):
            return best
        better = _evaluate(pairs, upper.policy) > value + SHARP * size
        if not better.any():
            break
        policy = np.where(better, upper.policy, policy)
    if best.bound <= max(tol, USABLE * size):
        return best
    raise _too_slow()


def _without_free_moves(
    pairs: Pairs, labels: Array, used: Array, worth: Array, tol: float
) -> Optimum:
    """Solve with the states of each label merged, and then each end component that this makes.

    The search starts from the pairs `used` so far. `worth` is the value of each pair's state.
    """
    never = np.full(pairs.n_states, -np.inf)
    inside = pairs.graph.stays_within(labels, (pairs.rewards == 0) & ~pairs.graph.loops)

    def then(merged: Pairs, source: Array) -> Optimum:
        labels, free = merged.graph.end_components((merged.rewards == 0) & ~merged.graph.loops)
        if free.any():
            return _without_free_moves(merged, labels, used[source], worth[source], tol)
        start = _swept(merged, merged.greatest(worth[source]), merged.lowest(used[source]))
        return _solve_lingering(merged, start, tol)

    return solve_merged(pairs, labels, inside, never, then)


def _policy_iteration(pairs: Pairs, policy: Array) -> tuple[Array, Array, Array]:
    """A value that no pair beats by more than its rounding, its policy, and the pairs that tie."""
    rows, successors, chances = matrices.entries(pairs.rows)
    seen: set[int] = set()  # A policy that comes round again was chosen by rounding.
    while len(seen) < MAX_ROUNDS and (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        value = _evaluate(pairs, policy)
        found = certificate.advantages(pairs, 1.0, value)
        # The rounding of the values counts only as often as the value changes.
        changes = chances * (value[successors] != value[pairs.state[rows]])
        moving = np.bincount(rows, changes, len(pairs)) + pairs.graph.loops
        noise = SHARP / 4 * moving * _scale(value)[pairs.state]
        gain = found.lower - noise
        gain[policy] = 0
        best = pairs.greatest(gain)
        if best.max() <= 0:
            return value, policy, (found.upper + noise >= 0) | pairs.mask(policy)
        policy = np.where(best > 0, pairs.lowest(gain == best[pairs.state]), policy)
        policy = _swept(pairs, value, policy)
    raise _too_slow()


def _swept(pairs: Pairs, value: Array, policy: Array) -> Array:
    """A policy that is better still, by sweeps that start from its `value` and overwrite it."""
    states, policy = np.arange(len(value), dtype=np.uint32), policy.astype(np.uint32)
    sweep(model_of(pairs, 1.0), states, value, policy, SHARP * abs(value).max())
    return policy.astype(np.intp)


def _evaluate(pairs: Pairs, policy: Array) -> Array:
    stops, moves = pairs.graph.loops[policy], pairs.rows[policy]
    system = SparseSystem(moves, stops + LEAST_LEAK, pairs.graph)
    solve = partial(system.eliminated if system.can_eliminate else system.solve, transposed=False)
    if not solve(1.0 * stops).min() > 1 - NEGLIGIBLE:
        raise _too_slow()
    return solve(pairs.rewards[policy])


def _plateaus(pairs: Pairs, best: Optimum) -> Array:
    """Label alike the states that free, tied moves join without a change of value.

    A set counts only if a tied pair in it moves otherwise than the policy does.
    """
    from scipy.sparse.csgraph import connected_components

    size, value = pairs.n_states, best.value
    rows, successors, _ = matrices.entries(pairs.rows)
    states = pairs.state[rows]
    level = abs(value[successors] - value[states]) <= PLATEAU * _scale(value)[states]
    level &= (best.tied & (pairs.rewards == 0))[rows]
    links = sparse.csr_array((level[level], (states[level], successors[level])), (size, size))
    component = connected_components(links, connection="strong")[1]
    rivals = best.tied & pairs.differ_from(best.policy)
    firsts = np.unique(component, return_index=True)[1][component]
    return np.where(np.isin(component, component[pairs.state[rivals]]), firsts, np.arange(size))


def _scale(value: Array) -> Array:
    return abs(value) + min(abs(value).max(), 1) + EPS**16


def _too_slow() -> RoundingError:
    return RoundingError(
        "The best policy depends on paths so unlikely that rounding hides them. Give the model in "
        "fractions, or use a discount below 1."
    )
