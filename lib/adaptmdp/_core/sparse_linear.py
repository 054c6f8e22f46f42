"""The system of `linear`, for a sparse matrix of floats."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import matrices
from .arithmetic import TIE, Array, RoundingError
from .dense_elimination import dense_solver
from .elimination import (
    LEAST_PIVOT,
    Split,
    balance,
    factorise,
    new_split,
    pack,
    substitute,
    substitute_transposed,
)
from .graphs import UNMARKED, Graph
from .krylov import RETURNS, bicgstab, precondition

CHEAP_SWEEPS = 20  # Elimination is tried first, for as long as so many sweeps would take.
MAX_REFINEMENTS = 40  # Each gains eight digits, so these span every float.
MAX_WORK, MAX_DENSE_STATES = 5e10, 8000  # The limits of sparse and of dense elimination.
# A graph is flat if its band is within this factor of a square grid's, the root of its size.
# On a larger one than this, iteration may win after all, if the walk drifts.
SLOW_LEAK, FLAT_BAND, MAX_FLAT_STATES = 1e-4, 3, 50_000
# The expected number of steps before stopping is the system's condition number. Past the first,
# elimination is preferred. Past the second, nothing else will do.
WELL_CONDITIONED, ILL_CONDITIONED = 1e7, 1e14


class Factors(NamedTuple):
    """The LU factors of a system whose equations were put in `order` and multiplied by `scale`."""

    order: Array
    scale: Array
    lu: Split

    def solve(self, b: Array, transposed: bool) -> Array:
        x, solved = b[self.order] * (1.0 if transposed else self.scale), np.empty(len(b))
        (substitute_transposed if transposed else substitute)(self.lu, x)
        solved[self.order] = x * self.scale if transposed else x
        return solved


def stationary_measure(moves: sparse.csr_array, classes: Array) -> Array:
    """For a chain with no transient state, a stationary measure that peaks near 1 in each class."""
    size, n_classes = len(classes), classes.max() + 1
    order, scale, lu = SparseSystem(moves, np.zeros(size)).sparse_factors()
    if (lu.scale >= 1 / LEAST_PIVOT).sum() > n_classes:  # Only a class's last pivot should vanish.
        raise too_rare(size)
    digits, powers = np.zeros(size), np.zeros(size, np.int64)
    balance(lu, digits, powers)
    digits, more = np.frexp(digits * scale)
    powers = np.where(digits > 0, powers + more, powers.min())
    peaks, measure = np.full(n_classes, powers.min()), np.empty(size)
    np.maximum.at(peaks, classes[order], powers)
    measure[order] = np.ldexp(digits, powers - peaks[classes[order]])
    return measure


def most_products(size: int) -> int:
    """As many products of BiCGSTAB as it costs to order and eliminate a flat grid of this size."""
    return 300 + int(5 * size**0.5)


def too_rare(size: int) -> RoundingError:
    return RoundingError(
        f"These {size:,} states are joined by paths so unlikely that rounding hides them. Solve "
        "the nearly separate parts one by one, or discount more heavily."
    )


class SparseSystem:
    """Elimination if it is cheap; else iteration if that is safe; else elimination after all.

    The moves may be one choice for each state `within` a graph, whose order is then reused.
    """

    def __init__(self, moves: sparse.csr_array, leak: Array, within: Graph | None = None) -> None:
        self.moves, self.leak, self.size, self._within = moves, leak, len(leak), within
        self.natural_order = np.arange(self.size, dtype=np.uint32)

    def solve(self, b: Array, transposed: bool = False) -> Array:
        if b.ndim == 2 and self.size <= min(MAX_DENSE_STATES, 10 * b.shape[1]):
            return dense_solver(self.moves.toarray(), self.leak)(b, transposed)
        if b.ndim == 2:
            return np.column_stack([self.solve(column, transposed) for column in b.T])
        if self.cheap_factors is None and not self._is_slow_and_flat and self._may_iterate:
            if (x := self._refine(b, transposed)) is not None:
                return x
            self._may_iterate = False
        return self.eliminated(b, transposed)

    # Elimination

    @cached_property
    def search_order(self) -> Array:
        states = np.arange(self.size + 1)
        return Graph(self.moves, states[:-1], states).components[0]

    @cached_property
    def cheap_factors(self) -> Factors | None:
        budget = CHEAP_SWEEPS * (self.moves.nnz + self.size) + 1e6
        found = self.factorise(self.search_order, budget)
        return found or self.factorise(self.natural_order, budget)

    @cached_property
    def sparing_order(self) -> Array | None:
        shared = self._within.sparing_order if self._within else None
        return matrices.fill_reducing_order(self.moves) if shared is None else shared

    def factorise(self, order: Array, budget: float) -> Factors | None:
        system, leak = _pack(self.moves, self.leak, order)
        factors, done = factorise(system, leak, float(budget))
        return Factors(order, system.scale, factors) if done else None

    def sparse_factors(self) -> Factors:
        """The factors, at whatever cost the limit allows."""
        found = self.cheap_factors
        if found is None and self.can_eliminate:
            order = self.search_order if self.sparing_order is None else self.sparing_order
            found = self.factorise(order, MAX_WORK)
        if found is None:
            raise too_rare(self.size)
        return found

    @property
    def can_eliminate(self) -> bool:
        is_easy = self.size <= MAX_DENSE_STATES or self.cheap_factors is not None
        return is_easy or self.sparing_order is not None

    @cached_property
    def eliminated(self) -> Callable[..., Array]:
        if not self.cheap_factors and self.sparing_order is None and self.can_eliminate:
            return dense_solver(self.moves.toarray(), self.leak)
        return self.sparse_factors().solve

    # Iteration

    @cached_property
    def _is_slow_and_flat(self) -> bool:
        """On a surface, a long walk takes iteration several times as long as elimination."""
        is_slow = self.leak.min() < SLOW_LEAK and self.size <= MAX_FLAT_STATES
        return is_slow and matrices.least_band(self.moves) <= FLAT_BAND * self.size**0.5

    @cached_property
    def _may_iterate(self) -> bool:
        """A small residual shows a small error only if the walker soon stops."""
        steps = self.longest_wait
        return steps <= WELL_CONDITIONED or (steps <= ILL_CONDITIONED and not self.can_eliminate)

    @cached_property
    def longest_wait(self) -> float:
        """A bound on the expected steps before stopping, or infinity if iteration finds none."""
        if self.leak.min() > 1 / WELL_CONDITIONED:
            return 1 / self.leak.min()
        steps = self._iterate(np.ones(self.size), False, 1e-2 / self.size**0.5)
        is_found = steps is not None and np.abs(self._apply(steps, False) - 1).max() < 0.5
        return 2 * np.max(steps) if is_found else np.inf  # type: ignore[arg-type]

    def _refine(self, b: Array, transposed: bool) -> Array | None:
        """Iterative refinement, until each entry is right to its own size or rounding stops it."""
        x, residual, change = np.zeros(self.size), b, np.inf
        # Sums that may cancel need no more digits than their least term. Visits need all of theirs.
        least = np.abs(b[b != 0]).min(initial=np.inf) * (1e-30 if transposed and b.any() else 1)
        for _ in range(MAX_REFINEMENTS):
            correction = self._iterate(residual, transposed, 1e-8)
            if correction is None:
                return None
            x += correction
            residual, size = b - self._apply(x, transposed), np.abs(x)
            earlier, change = change, np.abs(correction).max() / (size.max() or 1)
            left = change * min(1e-8 * self.longest_wait, 1)  # About what the next would be.
            if left <= 1e-14 or earlier / 2 < change <= 1e-7:
                # Rounding in a huge entry's residual would drown the rest in the next correction.
                nearby = size @ self.moves if transposed else self.moves @ size
                residual[np.abs(residual) <= TIE * (least + size + nearby)] = 0
                if not residual.any():
                    return x
        return None

    def _iterate(self, b: Array, transposed: bool, shrinkage: float) -> Array | None:
        system, diagonal = self._transposed_system if transposed else self._system
        x, most = np.zeros(self.size), most_products(self.size)
        _, done = bicgstab(system, diagonal, b * system.scale, x, shrinkage, 0.0, most)
        return x if done else None

    @cached_property
    def _system(self) -> tuple[Split, Array]:
        return self._preconditioned(self.moves, self.leak, RETURNS)

    @cached_property
    def _transposed_system(self) -> tuple[Split, Array]:
        surplus = self._apply(np.ones(self.size), transposed=True)
        return self._preconditioned(self.moves.T.tocsr(), surplus, 0.0)

    def _preconditioned(self, moves: Any, leak: Array, returns: float) -> tuple[Split, Array]:
        # A user's own order mostly keeps neighbours together, and sweeps do best in such an order.
        system, diagonal = _pack(moves, leak, self.natural_order)
        precondition(system, diagonal, returns)
        return system, diagonal

    def _apply(self, x: Array, transposed: bool) -> Array:
        """The left-hand side of the system, as a sum of differences or of net flows."""
        rows, columns, chances = self._entries
        if transposed:
            flows = chances * x[rows]
            net = np.bincount(rows, flows, self.size) - np.bincount(columns, flows, self.size)
            return self.leak * x + net
        return self.leak * x + np.bincount(rows, chances * (x[rows] - x[columns]), self.size)

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        rows, columns, chances = matrices.entries(self.moves)
        return rows.astype(np.intp), columns.astype(np.intp), chances * (rows != columns)


def _pack(moves: sparse.csr_array, leak: Array, order: Array) -> tuple[Split, Array]:
    size, leak, unused = len(leak), leak[order], np.zeros(len(leak))
    rows, position = np.arange(size, dtype=np.uint32), np.full(size, UNMARKED, np.uint32)
    system = new_split(size, moves.nnz)
    pack(matrices.table_of(moves), rows, order, 1.0, leak, unused, unused, position, system)
    return system, leak
