"""The best gain of a model of floats, with a proved bound, and a policy with the best bias.

Where one gain serves every state, the span of one residual encloses it. Where gains form levels,
a span for each level does. Otherwise each end component has a gain of its own, and choosing among
those is a shortest path problem.
"""

from contextlib import suppress

import numpy as np

from .._core import checks, matrices
from .._core.arithmetic import EPS, Array, RoundingError
from ..average import multichain
from ..model import Pairs
from . import certificate
from .enclosure import SHARP, USABLE, by_span, goal_for
from .fast.backup import model_of, walk
from .fast.search import FEW_STATES, Search
from .solutions import RESCALE, USUAL_TOL, Optimum

LARGE_REWARD = 1e4  # Past this size, an offset that all rewards share is taken out first.
MIXING_TIME = 1000  # The most steps that a chain takes to forget its start, if it is seen to mix.


def solve(pairs: Pairs, tol: float) -> Optimum:
    search = Search(pairs, 1.0)
    checks.no_overflow(search.reward_size)
    if search.reward_size > RESCALE:
        return solve(pairs.paying(pairs.rewards / RESCALE), tol / RESCALE).scaled(RESCALE)
    if search.reward_size > LARGE_REWARD and (offset := _offset(pairs.rewards)):
        shifted = solve(pairs.paying(pairs.rewards - offset), tol)
        shifted.value += offset
        shifted.bound += EPS * abs(shifted.value).max()
        return shifted
    if found := _without_evaluation(search, tol):
        return found
    pairs, start = search.pairs, search.policy.astype(np.intp)
    return _with_levels(pairs, start, tol) or _with_any_gains(pairs.compressed(), start, tol)


def _offset(rewards: Array) -> float:
    """What all rewards have in common. It would only add to the rounding."""
    return min(max(0.0, rewards.min()), rewards.max())


def _without_evaluation(search: Search, tol: float) -> Optimum | None:
    """The answer, if the relative values settle the gain and leave no choice to the bias."""
    size = search.reward_size
    allowed = MIXING_TIME * goal_for(max(tol, USUAL_TOL), size)  # The error of a relative value.
    for sharpening in 1, 1e-4:  # Most ties are no ties on a closer look.
        goal = goal_for(tol, size) * sharpening
        values, pairs = search.values(goal), search.pairs
        if not search.has_converged:
            break
        tied, low, high = by_span(pairs, None, values, search.policy, goal, MIXING_TIME)
        gain, bound = (low + high) / 2, (high - low) / 2 + 4 * EPS * max(high, -low)
        if not bound <= max(goal_for(tol, size), SHARP * abs(gain)):
            continue
        found = Optimum(np.full(len(values), gain), tied, pairs.mask(tied), bound)
        if len(tied) == len(values) and (len(pairs) == len(values) or search.mixes()):
            return found
        found.policy = pairs.lowest(tied)
        if (
            len(values) > FEW_STATES
            and (search.is_by_components or sharpening < 1)
            and _has_one_way_to_recur(pairs, found)
            and bound * _time_to_mix(pairs, found.policy) <= allowed
        ):
            return found
    return None


def _has_one_way_to_recur(pairs: Pairs, found: Optimum) -> bool:
    """Whether all policies of tied pairs end in one and the same class, without a hidden wait.

    A wait leaves no trace in the residual if its steps pay just the gain.
    """
    tied = pairs.only(found.tied)
    labels, inside = tied.graph.end_components(np.ones(len(tied), bool))
    is_free = abs(tied.rewards - found.value[0]) <= 1e3 * found.bound
    rivals = tied.differ_from(tied.first[:-1])
    return np.ptp(labels[tied.state[inside]]) == 0 and not np.where(inside, rivals, is_free).any()


def _time_to_mix(pairs: Pairs, policy: Array) -> float:
    """A bound on the steps until the states of one `walk` are reached, from any start.

    The relative values may be off by their residual times this, as between two nearly closed parts.
    """
    from .._core.sparse_linear import SparseSystem

    visited = np.zeros(len(policy))
    walk(model_of(pairs, 1.0), policy.astype(np.uint32), 2 * len(policy), visited)
    moves = matrices.compressed(pairs.rows[policy])
    return SparseSystem(moves.multiply(1 - visited).tocsr(), moves @ visited).longest_wait


def _with_levels(pairs: Pairs, start: Array, tol: float) -> Optimum | None:
    """Textbook policy iteration from a good `start`, if the gains then form levels.

    That is, no move leads to a higher gain, and the policy's lead to no lower one. Any path then
    settles in one level, where one span encloses the gain. Mostly there is just one.
    """
    try:
        for step in multichain.policy_iteration(pairs, start):
            goal, ranked = _goal(pairs, step, tol), np.sort(step.gain)
            floors = ranked[np.diff(ranked, prepend=-np.inf) > goal]
            level = floors[floors.searchsorted(step.gain, "right") - 1]
            staying = _staying(pairs, level)
            if not staying[step.policy].all():
                return None
        best = multichain.with_lowest_actions(pairs, step)
    except RoundingError:
        return None
    found = certificate.advantages(pairs, None, best.bias)
    above, below = (found.upper - level[pairs.state])[staying], level - found.lower[best.policy]
    bound = np.maximum(above.max(), below.max()) + abs(best.gain - level).max()
    is_proved = bound <= goal and staying[best.policy].all()
    return Optimum(best.gain, best.policy, best.tied, bound, best.bias) if is_proved else None


def _staying(pairs: Pairs, level: Array) -> Array:
    """Whether each pair surely stays in its level. All False, if any pair may rise."""
    if level.min() == level.max():
        return np.ones(len(pairs), bool)
    graph = pairs.graph
    if (level[graph.indices] > level[pairs.state].repeat(np.diff(graph.indptr))).any():
        return np.zeros(len(pairs), bool)
    return graph.stays_within(level, np.ones(len(pairs), bool))


def _with_any_gains(pairs: Pairs, start: Array, tol: float) -> Optimum:
    """Find each end component's own gain, then the best way to reach one, then the best bias."""
    from . import shortest_path

    labels, inside = pairs.graph.end_components(np.ones(len(pairs), bool))
    members = pairs.owners(inside)
    stops = np.full(pairs.n_states, -np.inf)
    part, stays = pairs.part(inside), inside[start][members]
    staying = (inside.cumsum() - 1)[start][members] if stays.all() else _good_policy(part, tol)
    stops[members], staying, doubt = _own_gains(part, labels[members], staying, tol)
    merger = pairs.paying(np.zeros(len(pairs))), labels, inside, stops
    reach = shortest_path.solve_merged(
        *merger, lambda merged, _: shortest_path.solve(merged, tol / 2)
    )

    leaves = np.zeros(pairs.n_states, bool)
    leaves[labels[~inside[reach.policy]]] = True
    stays = ~leaves[labels[members]]
    # This is mostly near to the best bias, but only `reach.policy` is sure to earn the gain.
    hopeful = np.where(reach.tied[start], start, reach.policy)
    for policy, share in (hopeful, SHARP), (reach.policy, USABLE):
        policy[np.flatnonzero(members)[stays]] = np.flatnonzero(inside)[staying[stays]]
        with suppress(RoundingError):
            best = multichain.solve(pairs, policy, usable=reach.tied)
            bound = doubt + reach.bound + abs(best.gain - reach.value).max()
            rounding = 4 * SHARP * abs(pairs.rewards[best.policy]).max()
            if bound <= max(tol, rounding, share * abs(best.gain).max()):
                return Optimum(best.gain, best.policy, best.tied, bound, best.bias)
    raise RoundingError(
        "This model mixes so slowly that rounding hides which policy is best. Give it in "
        "fractions, or use a discount below 1."
    )


def _good_policy(pairs: Pairs, tol: float) -> Array:
    search = Search(pairs, 1.0)
    search.values(tol)
    return search.policy.astype(np.intp)


def _own_gains(
    pairs: Pairs, labels: Array, policy: Array, tol: float
) -> tuple[Array, Array, float]:
    """The best gain within each end component, a policy that earns it, and a bound on the error."""
    shaped = pairs
    found = certificate.Advantages(pairs.rewards, pairs.rewards)
    for _ in range(3):
        *_, best = multichain.policy_iteration(shaped, policy)
        policy, goal = best.policy, _goal(pairs, best, tol) / 4
        if np.isfinite(best.bias).all():
            found = found.after(pairs, None, best.bias)
        high, low = np.full((2, labels.max() + 1), [[-np.inf], [np.inf]])
        np.maximum.at(high, labels[pairs.state], found.upper)
        np.minimum.at(low, labels, found.lower[policy])
        doubt = np.maximum(high[labels] - best.gain, best.gain - low[labels])
        # With no rival action, the policy is the best, and its gain is right to rounding. But a
        # bias that leaves much doubt may misjudge the rivals, and then every action counts as one.
        is_judged = (
            (doubt <= USABLE * abs(best.gain).max()) & (shaped is pairs) & (not best.setbacks)
        )
        rivals = (best.tied | ~is_judged[pairs.state]) & pairs.differ_from(policy)
        is_sure = ~np.isin(labels, labels[pairs.state[rivals]])
        doubt[is_sure] = np.minimum(doubt, _rounding(pairs, best))[is_sure]
        if doubt.max() <= goal or not np.isfinite(best.bias).all():
            break
        # A huge bias has lost its last digits. The model that pays the advantages has them.
        shaped = pairs.paying(found.middle())
    return best.gain, policy, float(doubt.max())


def _goal(pairs: Pairs, step: multichain.Step, tol: float) -> float:
    return max(goal_for(tol, abs(pairs.rewards[step.policy]).max()), _rounding(pairs, step))


def _rounding(pairs: Pairs, step: multichain.Step) -> float:
    """The error of an evaluated gain, to which rewards that do not recur add nothing."""
    return SHARP * (step.chain.limit(abs(pairs.rewards[step.policy]))).max()
