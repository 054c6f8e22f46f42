"""The long run of one Markov chain, in any kind of number."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from . import linear, matrices
from .arithmetic import Array, tidy
from .exact_linear import check_symbolic_size

# With floats, every step may end the walk with this chance, so that no wait overflows. A total
# that comes near its inverse is beyond the range of floats.
LEAST_LEAK = 1e-280


def class_labels(moves: Any) -> Array:
    """The recurrent class of each state, counted from 0, or -1 for a transient state."""
    if isinstance(moves, np.ndarray) and moves.dtype != object and moves.all():
        return np.zeros(len(moves), dtype=np.intp)
    from scipy.sparse.csgraph import connected_components

    links = matrices.graph(matrices.compressed(moves))
    count, component = connected_components(links, connection="strong")
    sources = np.repeat(component, np.diff(links.indptr))
    closed = np.ones(count, dtype=bool)
    closed[sources[sources != component[links.indices]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[component]


class Chain:
    """Products with the limiting and the deviation matrix, without forming either.

    One state in each class is its anchor. A path is a string of excursions between anchors, and
    one linear system, for the total collected before the next anchor, answers every question.
    """

    def __init__(self, moves: Any) -> None:
        self.exact = moves.dtype == object
        self.moves = moves if self.exact else matrices.thinned(moves)
        self.labels = class_labels(self.moves)
        self.recurrent = self.labels >= 0
        visits = np.ones(len(self.labels))
        if not self.exact:  # A rarely visited anchor has long excursions, whose totals cancel.
            backwards = self.moves.T
            for _ in range(min(len(visits), 20)):
                visits = (visits + backwards @ visits) / 2
        self._anchor(visits)
        self.visits = self._visits()
        if not self.exact and self.visits.max() > 100:
            self._anchor(self.visits)

    def _anchor(self, visits: Array) -> None:
        """Anchor each class at its most visited state."""
        ranked = np.flatnonzero(self.recurrent)
        ranked = ranked[np.argsort(-visits[ranked], kind="stable")]
        self.anchors = ranked[np.unique(self.labels[ranked], return_index=True)[1]]
        self.others = np.delete(np.arange(len(self.labels)), self.anchors)
        away = self.moves[self.others]
        self._departures = self.moves[self.anchors][:, self.others]
        leak = away[:, self.anchors].sum(axis=1)
        self._solve = linear.solver(away[:, self.others], leak if self.exact else leak + LEAST_LEAK)

    def _visits(self) -> Array:
        """A stationary measure: the visits to each state in an excursion from its anchor."""
        visits = self.recurrent.astype(int) * _one(self.moves)
        if self.recurrent.sum() == len(self.anchors):
            return visits
        with np.errstate(all="ignore"):
            visits[self.others] = self._solve(self._departures.sum(axis=0), transposed=True)
        visits, kept = np.where(self.recurrent, visits, 0), self.recurrent
        if not (self.exact or 1e-200 < visits[kept].min() <= visits.max() < 1e200):
            from .sparse_linear import stationary_measure

            moves = matrices.compressed(self.moves[kept][:, kept])
            visits[kept] = 1000 * stationary_measure(moves, self.labels[kept])  # To anchor anew.
        return visits

    def until_anchor(self, f: Array) -> Array:
        """The expected total of f before an anchor is reached."""
        return self._rescaled(*self._scaled_totals(f))

    def _scaled_totals(self, f: Array) -> tuple[Array, Any]:
        """`until_anchor` in a unit in which floats cannot overflow, and that unit."""
        totals, unit = np.zeros_like(f), 1 if self.exact else np.abs(f).max(initial=LEAST_LEAK)
        totals[self.others] = self._solve(f[self.others] if self.exact else f[self.others] / unit)
        return totals, unit

    def _rescaled(self, totals: Array, unit: Any) -> Array:
        """Totals in their own unit, and infinite where only `LEAST_LEAK` kept them finite."""
        if self.exact:
            return totals
        with np.errstate(over="ignore"):
            return totals * np.where(np.abs(totals) * LEAST_LEAK > 1e-20, np.inf, unit)

    @cached_property
    def _shares(self) -> Array:
        """The share of its class's time that is spent in each state."""
        return tidy(self.visits / self._by_class(self.visits)[self.labels])

    def _by_class(self, f: Array) -> Array:
        kept = self.recurrent
        return matrices.sum_by(self.labels[kept], f[kept], len(self.anchors))

    @cached_property
    def _entering(self) -> tuple[Any, linear.Solve]:
        """The moves from the transient states into each class, and their own system."""
        transient, members = ~self.recurrent, np.flatnonzero(self.recurrent)
        away = self.moves[transient]
        if self.exact:
            arrivals = self._by_class(away.T).T
        else:
            cells = np.ones(len(members)), (members, self.labels[members])
            arrivals = away @ sparse.csr_array(cells, (len(transient), len(self.anchors)))
        leak = arrivals.sum(axis=1)
        solve = self._solve  # It is the same system if every class is one state.
        if len(members) > len(self.anchors):
            solve = linear.solver(away[:, transient], leak if self.exact else leak + LEAST_LEAK)
        if not self.exact and not solve(leak).min() > 1 - 1e-9:
            from .sparse_linear import too_rare

            raise too_rare(len(leak))
        return arrivals, solve

    def _spread(self, by_class: Array) -> Array:
        """Give each state the average of `by_class` over the class in which it ends up."""
        by_state = tidy(by_class)[self.labels]
        if len(self.anchors) > 1 and not self.recurrent.all():
            arrivals, solve = self._entering
            by_state[~self.recurrent] = solve(matrices.times(arrivals, by_class))
        return by_state

    def limit(self, f: Array) -> Array:
        """P* f: the mean of f over the class in which each state ends up."""
        if f.ndim == 2 and not self.exact:
            return self.limiting_matrix @ f
        return self._spread(self._by_class((f.T * self._shares).T))

    def deviation(self, excess: Array) -> Array:
        """H f, given the `excess` f - P* f."""
        if self.exact:  # H squares the denominators, so its limit is tighter.
            check_symbolic_size(len(self.others), self.moves.flat, 500, most_symbols=9)
        totals, unit = self._scaled_totals(excess)
        return self._rescaled(tidy(totals - self.limit(totals)), unit)

    def long_run(self, start: Array | None = None) -> Array:
        """start P*: the share of the time spent in each state, from the law `start`."""
        n_classes = len(self.anchors)
        if n_classes == 1:
            return self._shares
        if start is None:
            raise ValueError(
                f"The chain has {n_classes:,} recurrent classes, so its long run depends on "
                "where it begins. Pass start=."
            )
        weights = self._by_class(start)
        if not self.recurrent.all():
            arrivals, solve = self._entering
            weights += matrices.times(arrivals.T, solve(start[~self.recurrent], transposed=True))
        return tidy(self._shares * weights[self.labels])

    @cached_property
    def limiting_matrix(self) -> Array:
        members = self.labels == np.arange(len(self.anchors))[:, None]
        return self._spread(np.where(members, self._shares, 0 * self._shares))


def _one(moves: Any) -> Any:
    """1, as a number that divides exactly if the chain is exact."""
    return tidy(moves[0].sum()) if moves.dtype == object else 1.0
