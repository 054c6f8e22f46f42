"""From a candidate of the fast search to an answer with a proved bound."""

from typing import TYPE_CHECKING

import numpy as np

from .._core import checks
from .._core.arithmetic import EPS, Array, RoundingError
from ..model import Pairs
from . import certificate
from .fast.search import Search
from .solutions import Optimum

if TYPE_CHECKING:
    from .fast.components import Components

# Bounds, as shares of the values' size: one too small to improve on, and the widest worth giving.
SHARP, USABLE = 256 * EPS, 1e-5
MAX_REFINEMENTS = 6
# With no discount, a policy that takes longer than this multiplies rounding past any use.
LONGEST_TASK = 1e9
TINY = 1e-280  # The least margin, so that a bound is strict even where all values are 0.


def goal_for(tol: float, size: float) -> float:
    """Tiny values get a tolerance to match, or every action would pass for optimal."""
    return tol * min(size, 1.0)


def solve(pairs: Pairs, discount: float, tol: float) -> Optimum:
    """The optimum at a discount below 1."""
    pairs, horizon = pairs.thinned(), 1 / (1 - discount)
    search = Search(pairs, discount)
    checks.no_overflow(search.reward_size * horizon)
    goal = goal_for(tol, search.reward_size * horizon)
    for _ in range(2):  # The values may prove smaller than the rewards suggested.
        values = search.values(goal / horizon)
        tied, low, high = by_span(pairs, discount, values, search.policy, goal / horizon, horizon)
        value = values + (low + high) / 2 * horizon
        sizes = abs(value)
        size, aimed_at = sizes.item(sizes.argmax()), goal
        rounding, goal = EPS * (size + 3 * max(high, -low) * horizon), goal_for(tol, size)
        bound = (high - low) / 2 * horizon + rounding
        least = sizes.item(sizes.argmin())
        if least <= bound <= goal / 2:  # So that a state where nothing more is paid shows 0.
            value[sizes <= bound], bound = 0, 2 * bound
        if bound <= goal or bound <= 2 * SHARP * least:
            return Optimum(value, _lowest(pairs, tied), pairs.mask(tied), bound)
        if not goal < aimed_at / 2:
            break
    solver = search.by_components()
    solver.reach(min(aimed_at, goal) / horizon / 16)
    if found := refine(solver, discount, tol):
        return found
    raise RoundingError(
        f"At the discount {discount}, rounding hides this model's values. Use a smaller one, or "
        "average.solve."
    )


def _lowest(pairs: Pairs, tied: Array) -> Array:
    return tied if len(tied) == pairs.n_states else pairs.lowest(tied)


def by_span(
    pairs: Pairs, discount: float | None, values: Array, policy: Array, goal: float, reach: float
) -> tuple[Array, float, float]:
    """The pairs that tie for the best, and the `span_bounds` of every policy made of them.

    An error in the residual can move an action value by `reach` times as much. What that leaves in
    doubt is a tie, unless taking it would spoil the `goal` for the span.
    """
    found = certificate.advantages(pairs, discount, values, policy)
    low, high = certificate.span_bounds(found, policy)
    slack = min((high - low) * reach, max(goal / 2, high - low))
    tied = (found.upper >= low - slack).nonzero()[0]
    if len(tied) > len(policy):
        low = certificate.span_bounds(found, tied)[0]
    return tied, low, high


def refine(solver: "Components", discount: float, tol: float) -> Optimum | None:
    """Bound each state's error by its own residuals, and correct the values if that is too wide.

    A correction is the value of the same model paying the advantages, as in iterative refinement.
    """
    pairs, best = solver.pairs, None
    values = latest = value = solver.values
    found = certificate.advantages(pairs, discount, values)
    for turn in range(MAX_REFINEMENTS):
        sizes = abs(value)
        if not (size := float(sizes.max())) < 1e300:
            break
        goal = max(goal_for(tol, size), SHARP * size, TINY * LONGEST_TASK**2)
        policy = solver.policy.astype(np.intp)
        own = np.maximum(found.upper[policy], -found.lower[policy])
        # If two corrections have not sufficed, near ties may be to blame.
        slack = 64 * own + SHARP * abs(latest) if turn < 2 else 0 * own
        tied, lowest, stakes = certificate.ties(pairs, found, policy, slack)
        width = _width(solver, discount, stakes, sizes / (size or 1), goal) + EPS * size + TINY
        if width == np.inf and discount == 1:
            break
        if width < (best.bound if best else np.inf):
            best = Optimum(value, lowest, tied, width)
            if best.bound <= goal:
                return best
        values, accuracy = value, min(solver.accuracy, own.max() / 64) * 1e-4
        found = certificate.advantages(pairs, discount, values)
        solver = solver.paying(found.middle(), discount)
        solver.reach(accuracy)
        value = values + (latest := solver.values)
        found = found.after(pairs, discount, latest)
    return best if best and best.bound <= max(tol, USABLE * abs(best.value).max()) else None


def _width(solver: "Components", discount: float, paid: Array, shares: Array, goal: float) -> float:
    """A proved bound on the total of `paid`, or infinity. It need only meet the `goal`.

    `shares` is each value's size as a share of the largest. A concave function of it falls on
    average along a path, and so is a good guess. Failing that, the best total is sought.
    """
    width = certificate.total_bound(solver.pairs, discount, paid, goal / 4 * (1 + np.sqrt(shares)))
    if width < np.inf:
        return width
    largest, margin = float(paid.max()), max(64 * EPS * goal, TINY)
    margin = max(margin, min(largest, goal * (1 - discount) or np.inf) / 64)
    ceiling = max(goal, LONGEST_TASK * (largest + margin)) if discount == 1 else np.inf
    padded = paid + margin
    for _ in range(2):
        search = solver.paying(padded, discount)
        if not search.reach(margin / 2, ceiling):
            break
        if (width := certificate.total_bound(solver.pairs, discount, paid, search.values)) < np.inf:
            break
        padded = padded + 16 * EPS * abs(search.values[solver.pairs.state])  # Totals round too.
    return width
