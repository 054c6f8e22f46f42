"""The total reward, with no discount, of a task that ends.

A task has ended once it rests in an end component that pays exactly 0. A state from which no policy
surely ends it has the value -inf, provided that going on for ever costs.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._core import matrices
from .._core.arithmetic import Array, RoundingError, sign
from .._core.chain import Chain
from ..average import multichain
from ..model import MDP, Pairs
from . import gains, shortest_path
from .solutions import RESCALE, Optimum

Refuse = Callable[[int], NoReturn]  # Of a state that recurs and pays.


class Task:
    """What the graph of a model says about its end."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, graph = pairs, pairs.graph
        self.pays, is_acyclic = _pays(pairs), len(graph.components[1]) > pairs.n_states
        earns = self.pays if pairs.exact else self.pays & (pairs.rewards >= 0)
        # The pairs that may be taken for ever. If none earns, any superset will do.
        self.lasting = graph.loops if is_acyclic else np.ones(len(pairs), bool)
        is_narrowed = is_acyclic or earns.any()
        if is_narrowed:
            self.labels, self.lasting = graph.end_components(self.lasting)
        self.resting, self.can_end = self.lasting, np.ones(pairs.n_states, bool)
        if (self.lasting & self.pays).any() or not is_narrowed:
            self.labels, self.resting = graph.end_components(self.lasting & ~self.pays)
            self.can_end = graph.sure_attractor(pairs.owners(self.resting))
        self.may_earn_for_ever = earns & self.lasting


def solve(mdp: MDP, tol: float) -> Optimum:
    pairs = mdp.pairs if mdp.exact else mdp.pairs.compressed()
    task, refuse = Task(pairs), partial(_refuse, mdp, "the best policy")
    if task.can_end.all():
        return _solve(task, mdp.unit_symbols(), tol, refuse)
    _check_dead_ends(task, mdp.unit_symbols(), refuse)
    states = np.flatnonzero(task.can_end)
    safe = pairs.graph.stays_within(1 * task.can_end, task.can_end[pairs.state])
    part = _solve(Task(pairs.part(safe)), mdp.unit_symbols(), tol, lambda s: refuse(states[s]))
    value = np.full(pairs.n_states, -np.inf, part.value.dtype)
    policy, tied = pairs.first[:-1].copy(), ~task.can_end[pairs.state]
    value[states], policy[states] = part.value, np.flatnonzero(safe)[part.policy]
    tied[safe] = part.tied
    return Optimum(value, policy, tied, part.bound)


def solve_task(task: Task, tol: float) -> Optimum:
    """In floats, given that every state can end the task and that no cycle may earn."""
    return _as_shortest_path(task, lambda merged, _: shortest_path.solve(merged, tol))


def evaluate(mdp: MDP, policy: Array) -> Array:
    """A policy may pay for ever only from the states in which every policy must."""
    moves, rewards = mdp.chain(policy)
    used, refuse = mdp.pairs_of(policy)[0], partial(_refuse, mdp, "this policy")
    chain = Chain(moves)
    paying = chain.recurrent & mdp.pairs.owners(used[_pays(mdp.pairs)[used]])
    if not paying.any():
        return chain.until_anchor(rewards)
    task = Task(mdp.pairs)
    doomed = matrices.reached(matrices.graph(moves).T.tocsr(), paying)
    if (needless := doomed & task.can_end).any():
        refuse(int((paying & matrices.reached(matrices.graph(moves), needless)).argmax()))
    _check_dead_ends(task, mdp.unit_symbols(), refuse)
    return np.where(doomed, -np.inf, chain.until_anchor(np.where(doomed, 0, rewards)))


def _check_dead_ends(task: Task, unit: set, refuse: Refuse) -> None:
    """Refuse a task that ends nowhere, or that can go on for ever at no cost on balance."""
    pairs = task.pairs
    stuck = task.lasting & ~task.can_end[pairs.state]
    if not task.can_end.any():
        refuse(int(pairs.state[pairs.graph.end_components(stuck)[1].argmax()]))
    if (stuck & task.may_earn_for_ever).any():
        part = pairs.part(stuck)
        if pairs.exact:
            free = np.array([sign(x) >= 0 for x in multichain.solve(part, None, unit).gain])
        else:
            best = gains.solve(part, 0.0)
            free = best.value >= -best.bound
        if free.any():
            refuse(int(np.flatnonzero(pairs.owners(stuck))[free.argmax()]))


def _solve(task: Task, unit: set, tol: float, refuse: Refuse) -> Optimum:
    """Every state can end the task."""
    pairs, graph = task.pairs, task.pairs.graph
    if not pairs.exact and task.may_earn_for_ever.any():
        # A cycle that never costs earns without limit, even if its gain is below rounding.
        earning = graph.end_components(task.lasting & (pairs.rewards >= 0))[1] & (pairs.rewards > 0)
        if earning.any():
            refuse(int(pairs.state[earning.argmax()]))
    if pairs.exact:
        best = _best_bias(task, None, unit, refuse)
        return Optimum(
            best.chain.until_anchor(pairs.rewards[best.policy]), best.policy, best.tied, 0
        )
    if not task.may_earn_for_ever.any():
        return solve_task(task, tol)
    if (pairs.rewards[task.may_earn_for_ever] > 0).all():
        with suppress(RoundingError):
            return _as_shortest_path(task, lambda merged, _: shortest_path.prove(merged, tol))
    # A cycle may earn or cancel, or tied policies may linger.
    tied = _best_bias(task, gains.solve(pairs, tol).policy, unit, refuse).tied
    return _as_shortest_path(
        task, lambda merged, source: shortest_path.improve(merged, tied[source], tol)
    )


def _as_shortest_path(task: Task, solve: Callable[[Pairs, Any], Optimum]) -> Optimum:
    """Each set of resting states becomes one, which may stop. `solve` is as in `solve_merged`."""
    pairs, graph = task.pairs, task.pairs.graph
    if 0 < abs(pairs.rewards).max() < 1 / RESCALE:
        larger = copy(task)
        larger.pairs = pairs.paying(pairs.rewards * RESCALE)
        return _as_shortest_path(larger, solve).scaled(1 / RESCALE)
    has_sets = (task.resting & ~graph.loops).any()
    # A pair that pays to stay in its set never helps, and would pass for one that stops.
    idling = graph.stays_within(task.labels, task.pays) if has_sets else graph.loops & task.pays
    if idling.any():
        pairs = pairs.paying(np.where(idling, -np.inf, pairs.rewards))
    if not has_sets:
        best = solve(pairs, slice(None))
        best.tied |= task.resting  # One step of waiting is free, even where resting for good loses.
        return best
    stops = np.zeros(pairs.n_states)
    best = shortest_path.solve_merged(pairs, task.labels, task.resting, stops, solve)
    # In each state the lowest tied action, wherever those end the task.
    lowest, ended = pairs.lowest(best.tied), pairs.owners(task.resting) & (best.value == 0)
    ends = np.zeros(pairs.n_states, bool)
    ends[graph.attractor(ended, pairs.mask(lowest))] = True
    return best.preferring(
        np.where(ends, lowest, best.policy),
        lambda policy: Chain(pairs.rows[policy]).until_anchor(pairs.rewards[policy]),
    )


def _best_bias(task: Task, start: Array | None, unit: set, refuse: Refuse) -> multichain.Step:
    """When the best policy's recurrent states pay nothing, its bias is its total reward."""
    best = multichain.solve(task.pairs, start, unit, resting=~task.pays)
    if (paying := best.chain.recurrent & task.pays[best.policy]).any():
        refuse(int(paying.argmax()))
    return best


def _pays(pairs: Pairs) -> Array:
    """Whether each pair can pay anything but 0. Transitions that pay +1 and -1 do."""
    pays = pairs.rewards != 0
    if pairs.paid is not None:
        rows, columns, _ = matrices.entries(pairs.rows)
        pays[rows[pairs.paid[rows, columns] != 0]] = True
    return pays


def _refuse(mdp: MDP, whose: str, state: int) -> NoReturn:
    raise ValueError(
        f"Discount 1 needs a task that ends, but under {whose}, {mdp.name(state)} recurs forever "
        "and its reward is not 0. Use a discount below 1, or the average reward: average.solve "
        "and average.evaluate."
    )
