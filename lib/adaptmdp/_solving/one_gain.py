"""The best bias, once a search has shown that one gain serves every state.

Let h be the relative values that the search found. A policy of tied actions has the bias h - P* h.
So the best bias is itself an average-reward problem, with the tied actions and the reward -h.
"""

import numpy as np
from scipy import sparse

from .. import _rows
from .._numbers import Array
from ..chains import class_labels
from ..model import MDP
from .multichain import lowest_policy
from .search import Search


def best_bias(mdp: MDP, search: Search) -> tuple[Array, Array] | None:
    """The bias and a policy that attains it, unless the second problem has several gains."""
    at = search.at
    has_ties = np.count_nonzero(at.tied) > mdp.n_states
    if at.long_run and not has_ties:
        low, high = at.long_run(at)
        if high - low <= max(4 * at.goal, at.rounding):
            return at.values - (low + high) / 2, at.chosen

    states = _may_recur(search) if search.is_slow else np.arange(mdp.n_states)
    rewards = np.where(at.tied[states], -at.values[states, None], -np.inf)
    if len(states) < mdp.n_states:
        rows = (states[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
        second = Search(MDP(search.rows[rows][:, states], rewards), 1.0, at.tol)
    else:
        second = Search(mdp, 1.0, at.tol, rewards, at.chosen)
    found = second.run()
    if not found or found.error_bound > max(found.goal, 1e-12 * at.size):
        return None
    if not has_ties:
        return at.values + found.gain, at.chosen
    lasting = at.tied.copy()
    lasting[states] = found.tied
    return at.values + found.gain, lowest_policy(mdp, at.tied, lasting)


def _may_recur(search: Search) -> Array:
    """A closed set of states that holds every recurrent class of every policy of tied actions."""
    at, (_, indices, indptr) = search.at, search.survey.table
    # Such a class earns the gain on average: somewhere at least that, and somewhere at most.
    slack = 2 * at.error_bound
    sides = at.rewards >= at.gain - slack, at.rewards <= at.gain + slack
    pairs = np.flatnonzero(min((side & at.tied for side in sides), key=np.count_nonzero))
    seeds = np.unique(pairs // at.q.shape[1])
    states = np.sort(at.loops.sweeps.reach(indices, indptr, at.tied, seeds)[0])
    return states if 2 * len(states) < search.size else _by_graph(search.rows, at.tied, at.chosen)


def _by_graph(rows: sparse.csr_array, tied: Array, policy: Array) -> Array:
    """The same kind of set, where the rewards give no hint."""
    (n_states, n_actions), (states, actions) = tied.shape, np.nonzero(tied)
    moves = rows[states * n_actions + actions] != 0
    starts = np.searchsorted(states, np.arange(n_states + 1))
    owners = sparse.csr_array((np.ones(len(states)), np.arange(len(states)), starts))
    links = owners @ moves  # How many of a state's tied actions can make each move.
    recurrent = class_labels(rows[np.arange(n_states) * n_actions + policy]) >= 0
    # A class that avoids these states can have no state with a path to them under every choice.
    forced = links.copy()
    forced.data *= forced.data == np.repeat(np.diff(starts), np.diff(links.indptr))
    forced.eliminate_zeros()
    free = ~_rows.reached(forced.T.tocsr(), recurrent)
    return np.flatnonzero(_rows.reached(links, recurrent | free))
