"""What a model stores: one row for each allowed pair of a state and an action."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._core import checks, matrices
from .._core.arithmetic import TIE, Array, Kind, best, convert, tidy
from . import _transition_rewards

if TYPE_CHECKING:
    from .._core.graphs import Graph

Name = Callable[..., str]  # Of a state, and optionally an action, as a message names them.


@dataclass(eq=False)
class Pairs:
    """The allowed pairs, in order of state and then of action. Every state has one.

    Attributes
    ----------
    state, action, rewards
        ``[pair]``. The rewards are expected ones.
    rows
        ``[pair, s']``, as an array or a CSR matrix.
    first
        The pairs of state s are those from ``first[s]`` up to ``first[s + 1]``.
    paid
        The reward of each transition ``[pair, s']``, or None if it depends on the pair alone.
    """

    state: Array
    action: Array
    rewards: Array
    rows: Any
    first: Array
    paid: Any = None

    def __post_init__(self) -> None:
        self.rewards = matrices.frozen(self.rewards)

    def __reduce__(self) -> tuple[type, tuple]:
        return Pairs, (self.state, self.action, self.rewards, self.rows, self.first, self.paid)

    def __len__(self) -> int:
        return len(self.state)

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @property
    def exact(self) -> bool:
        return self.rewards.dtype == object

    @cached_property
    def graph(self) -> "Graph":
        from .._core.graphs import Graph

        return Graph(matrices.compressed(self.rows), self.state, self.first)

    @cached_property
    def table(self) -> matrices.Table:
        """The rows of floats, as compiled loops read them."""
        return matrices.table_of(self.rows)

    def find(self, states: Array, actions: Array) -> Array:
        """The number of each given pair, or -1 if it is not allowed."""
        width = max(self.action.max(), actions.max(initial=0)) + 1
        keys, wanted = self.state * width + self.action, states * width + actions
        found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        return np.where(keys[found] == wanted, found, -1)

    def mask(self, chosen: Array) -> Array:
        """Whether each pair is among those with the `chosen` numbers."""
        marked = np.zeros(len(self.state), bool)
        marked[chosen] = True
        return marked

    def owners(self, chosen: Array) -> Array:
        """Whether each state has one of the `chosen` pairs, given by number or as a mask."""
        marked = np.zeros(self.n_states, bool)
        marked[self.state[chosen]] = True
        return marked

    def lowest(self, chosen: Array) -> Array:
        """Each state's first `chosen` pair, given in order or as a mask; or -1 if it has none."""
        numbers = chosen.nonzero()[0][::-1] if chosen.dtype == bool else chosen[::-1]
        found = np.full(self.n_states, -1)
        found[self.state[numbers]] = numbers  # The last of several assignments stands.
        return found

    def greatest(self, by_pair: Array) -> Array:
        """The greatest float of each state."""
        return np.maximum.reduceat(by_pair, self.first[:-1])

    def best(self, q: Array, unit: Collection[Any] = ()) -> tuple[Array, Array]:
        """Each state's greatest q, and whether each pair attains it.

        Floats tie when rounding alone could part them. The symbols in `unit` lie between 0 and 1.
        """
        if q.dtype == object:
            tops, ties = zip(
                *(best(own, unit) for own in np.split(q, self.first[1:-1])), strict=True
            )
            return np.fromiter(tops, object), np.concatenate(ties)
        top = self.greatest(q)
        return top, q >= (top - TIE * (abs(top) + min(abs(top).max(), 1)))[self.state]

    def differ_from(self, policy: Array) -> Array:
        """Whether each pair moves or pays otherwise than its state's pair in `policy`."""
        chosen, mean = (
            policy[self.state],
            self.rows @ np.random.default_rng(0).random(self.n_states),
        )
        return (mean != mean[chosen]) | (self.rewards != self.rewards[chosen])

    def paying(self, rewards: Array) -> "Pairs":
        """The same moves with other rewards."""
        other = replace(self, rewards=rewards, paid=None)
        vars(other).update({k: v for k, v in vars(self).items() if k in ("table", "graph")})
        return other

    def compressed(self) -> "Pairs":
        """The same with sparse rows."""
        return self._with_rows(matrices.compressed(self.rows))

    def thinned(self) -> "Pairs":
        """The same with sparse rows, if they are mostly zeros."""
        return self._with_rows(matrices.thinned(self.rows))

    def _with_rows(self, rows: Any) -> "Pairs":
        return self if rows is self.rows else replace(self, rows=rows)

    def part(self, kept: Array) -> "Pairs":
        """The `kept` pairs with their states, renumbered. They must lead to no other state."""
        states, chosen = self.owners(kept), self.only(kept)
        state = (states.cumsum() - 1)[chosen.state]
        rows, paid = (x if x is None else x[:, states] for x in (chosen.rows, chosen.paid))
        first = matrices.starts(state, states.sum())
        return Pairs(state, chosen.action, chosen.rewards, rows, first, paid)

    def only(self, kept: Array) -> "Pairs":
        """The same states with the `kept` pairs alone."""
        state, paid = self.state[kept], None if self.paid is None else self.paid[kept]
        parts = self.action[kept], self.rewards[kept], self.rows[kept]
        return Pairs(state, *parts, matrices.starts(state, self.n_states), paid)


def checked(rows: Any, rewards: Any, state: Array, action: Array, kind: Kind, name: Name) -> Pairs:
    """Drop the forbidden pairs, refuse a bad model, and mend its rounding.

    The pairs come in order. `rewards` is ``[pair]``, or ``[pair, s']``.
    """

    def describe(at: tuple[int, ...]) -> str:
        return name(state[at[0]], action[at[0]])

    paid = rewards if rewards.ndim == 2 else None
    if paid is not None:  # The rows are checked first, against the infinite rewards alone.
        paid = paid.tocoo().tocsr() if sparse.issparse(paid) else paid  # Duplicates are summed.
        rewards = convert(_transition_rewards.flags(rows, paid, describe), kind)
    pairs = Pairs(state, action, rewards, rows, matrices.starts(state, rows.shape[1]), paid)
    if kind.exact or not _is_sound(pairs):
        checks.finite_rewards(rewards, describe)
        if not (allowed := rewards != -np.inf).all():
            pairs = pairs.only(allowed)
            state, action = pairs.state, pairs.action
        checks.has_actions(np.diff(pairs.first) > 0, name)
        if kind.exact or not _is_sound(pairs):
            rows = checks.distributions(pairs.rows, describe)
            pairs = Pairs(state, action, pairs.rewards, rows, pairs.first, pairs.paid)
    if paid is not None:
        expected = _transition_rewards.expected(pairs.rows, pairs.paid)
        pairs.rewards = matrices.frozen(tidy(convert(expected, kind)))
    return pairs


def _is_sound(pairs: Pairs) -> bool:
    """Whether a model of floats needs no mending. One pass tells, on every core."""
    from . import _survey

    return _survey.is_sound(pairs.table, pairs.first, pairs.rewards)
