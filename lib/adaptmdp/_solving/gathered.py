"""A policy's rows, copied out of a sparse table and laid out for quick sweeps."""

import numpy as np

from .._numbers import Array
from .iterate import Iterate


class Gathered:
    """One row for each state, in groups that the processor sums at once.

    The vectors that a sweep writes must fill the last group, so they come from `vector`. Until the
    states are rearranged, a `rough` copy of the weights serves vectors in single precision.
    """

    def __init__(self, at: Iterate) -> None:
        self.at, self.size, self.lanes = at, len(at.values), at.loops.sweeps.LANES
        self.rewards, self._following = self.vector(), self.vector()
        self.order: Array | None = None
        self.position: Array | None = None
        self.dwell: Array | None = None
        self.weights = np.empty(0)
        self._clear()

    def vector(self, dtype: type = np.float64) -> Array:
        """Zeros for each state, and for the lanes that the last states leave over."""
        return np.zeros(self.size + -self.size % self.lanes, dtype)

    def arrange(self, order: Array) -> None:
        """Put the states in this order, and from now on solve their self-loops exactly.

        A sweep's rewards must then be multiplied by `dwell`, the discounted length of a stay.
        """
        self.order, self.position = order, np.empty(self.size, np.uint32)
        self.position[order] = np.arange(self.size, dtype=np.uint32)
        self.dwell = self.vector()
        self._clear()

    def _clear(self) -> None:
        """Forget the rows, and give each group room for the longest that it may have to hold."""
        survey, firsts = self.at.survey, np.arange(0, self.size, self.lanes)
        room = np.full(len(firsts), self.lanes * survey.longest_row)
        if self.size * survey.longest_row > 1.5 * survey.nonzeros:  # A few rows are long.
            longest = np.diff(survey.table.indptr).reshape(self.size, -1).max(axis=1)
            longest = longest if self.order is None else longest[self.order]
            room = self.lanes * np.maximum.reduceat(longest, firsts).astype(np.intp)
        ends = room.cumsum()
        self.spans = (ends - room).astype(np.uint64).repeat(2).reshape(-1, 2)
        self.held, self._copied = np.full(self.size, 2**63, np.uint64), 3 * self.size
        if len(self.weights) == ends[-1]:
            self.weights[:] = 0
        else:  # In one piece, because the system hands out a large one far sooner.
            self.weights, halves = np.zeros((2, ends[-1]))
            self.columns, rough = halves.view(np.uint32).reshape(2, -1)
            self.rough = rough.view(np.float32)

    def hold(self, policy: Array) -> None:
        """Take the rows and the rewards of a policy."""
        at, work = self.at, self._copied * self.at.survey.longest_row
        (self._copied,) = at.loops.in_parts(
            at.loops.sweeps.gather, (sum,), len(self.spans), work, *at.survey.table, at.rewards,
            at.discount, policy, self.order, self.position, self.held, self.rewards, self.dwell,
            self.spans, self.columns, self.weights, self.rough if self.order is None else None,
        )  # fmt: skip

    def sweep(self, rewards: Array, values: Array, following: Array) -> tuple[float, float]:
        """Write ``rewards + discount * P values``. Returns the least and the greatest change."""
        loops, weights = self.at.loops, self.rough if values.itemsize == 4 else self.weights
        work = 0 if following is values else len(self.weights)  # Threads would race.
        return loops.in_parts(
            loops.sweeps.sweep, (min, max), len(self.spans), work, self.spans, self.columns,
            weights, rewards, values, following, self.size,
        )  # fmt: skip

    def follow(self, values: Array, rewards: Array | None = None) -> Array:
        """The policy's operator in double precision, with its own or other `rewards`."""
        self.sweep(self.rewards if rewards is None else rewards, values, self._following)
        return self._following
