"""Results in a model's own words: its labels, and its costs under their own name and sign."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core import matrices
from .._core.arithmetic import Array, convert, tidy
from .._core.chain import Chain
from .._core.display import Table, Tabular, abridged, text
from ..model import MDP


class StateReport(Tabular):
    """Some numbers for each state of a model."""

    mdp: MDP

    def columns(self) -> dict[str, Array]:
        """The numbers ``[s]`` under their headings, with the sign that the model was written in."""
        raise NotImplementedError

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each state. A model in costs shows its costs."""
        import pandas

        return pandas.DataFrame(self.columns(), pandas_index(self.mdp.states, "state"))

    def _table(self) -> Table:
        columns = self.columns()
        return Table(["state", *columns], zip(self.mdp.states, *columns.values(), strict=True))


class PolicyReport(StateReport):
    """The same, with the action that a policy takes in each state."""

    policy: Array
    tied: Array

    @cached_property
    def optimal_actions(self) -> Array:
        return self.mdp.by_action(self.tied, False)

    def pair_columns(self) -> dict[str, Array]:
        """Like `columns`, for one step by each allowed pair and the policy after that."""
        raise NotImplementedError

    def action(self, state: Any) -> Any:
        """The label of the action to take in a state, or None in a terminal state."""
        number = self.mdp.state_index(state)
        return None if self.mdp.is_terminal[number] else self.mdp.actions[self.policy.item(number)]

    def frequencies(self, start: Any = None) -> Array:
        """The long-run share of the time that the policy spends in each state ``[s]``.

        `start` is a state or a dict of chances, and by default the model's own. It is needed only
        if the policy has several recurrent classes.
        """
        mdp = self.mdp
        unknown = start is None and mdp.start is None
        law = None if unknown else convert(mdp.start_law(start), mdp.kind)
        return Chain(mdp.chain(self.policy)[0]).long_run(law)

    def to_frame(self) -> Any:
        """A pandas DataFrame with each state's action and numbers. Costs are shown as costs."""
        frame = super().to_frame()
        frame.insert(0, "action", action_column(self.mdp, self.policy, self.mdp.is_terminal))
        return frame

    def action_frame(self) -> Any:
        """A pandas DataFrame with a row for each choice: what it is worth, and if it is optimal."""
        import pandas

        mdp, pairs = self.mdp, self.mdp.pairs
        labels = {
            "state": _objects(mdp.states)[pairs.state],
            "action": _objects(mdp.actions)[pairs.action],
        }
        frame = pandas.DataFrame(labels | self.pair_columns() | {"optimal": self.tied})
        return frame[~mdp.is_terminal[pairs.state]].reset_index(drop=True).infer_objects()

    def _expected(self, by_state: Array) -> Array:
        """The mean of a function of the next state, for each pair. It may be -inf."""
        rows, lost = self.mdp.pairs.rows, by_state == -np.inf
        mean = tidy(matrices.times(rows, np.where(lost, 0, by_state)))
        return np.where(matrices.graph(rows) @ lost, -np.inf, mean) if lost.any() else mean

    def _choice(self, state: int) -> str:
        """The chosen action's label, followed by those that tie with it."""
        labels, pairs, action = self.mdp.actions, self.mdp.pairs, self.policy.item(state)
        if self.mdp.is_terminal[state]:
            return "(end)"
        own = slice(pairs.first[state], pairs.first[state + 1])
        others = [text(labels[a]) for a in pairs.action[own][self.tied[own]] if a != action]
        others[8:] = ["…"] * (len(others) > 8)
        return text(labels[action]) + (f" (ties with {', '.join(others)})" if others else "")

    def _table(self) -> Table:
        columns = self.columns()

        def row(state: int) -> list[Any]:
            numbers = (column[state] for column in columns.values())
            return [self.mdp.states[state], *numbers, self._choice(state)]

        choices = np.where(self.mdp.is_terminal, -1, self.policy)
        return abridged(["state", *columns, "action"], row, choices)


def heading(mdp: MDP, name: str) -> str:
    return "cost" if mdp.in_costs else name


def pandas_index(labels: Sequence[Any], name: str) -> Any:
    """Tuples of one length get a level for each entry, so that a frame can be unstacked."""
    import pandas

    first = labels[0]
    alike = (isinstance(x, tuple) and len(x) == len(first) > 1 and None not in x for x in labels)
    if isinstance(first, tuple) and all(alike):
        return pandas.MultiIndex.from_tuples(labels, names=getattr(first, "_fields", None))
    dtype = (
        object if any(x is None for x in labels) else None
    )  # Among numbers, pandas would make it NaN.
    return pandas.Index(labels, dtype, name=name, tupleize_cols=False)


def action_column(mdp: MDP, policy: Array, ended: Array) -> Any:
    """The labels of the actions ``[..., s]`` as one column, with None in terminal states."""
    import pandas

    labels = _objects(mdp.actions)[policy.ravel()]
    labels[ended.ravel()] = None
    column = pandas.Index(labels, dtype=object, tupleize_cols=False)
    return column if ended.any() else column.infer_objects()


def _objects(labels: Sequence[Any]) -> Array:
    return np.fromiter(labels, object, len(labels))
