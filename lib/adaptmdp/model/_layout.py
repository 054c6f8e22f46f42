"""Turning the tables that users bring into the arrays that a model stores."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from .._core import checks
from .._core.arithmetic import Array, Kind, common, convert, read
from ._frames import is_pandas

MAX_EXACT_ENTRIES = 2_000_000


def read_table(data: Any, name: str) -> tuple[Any, Kind]:
    """An array, or a CSR matrix if the input is sparse; and its kind."""
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return data, Kind.FLOAT
    if not sparse.issparse(data):
        if isinstance(data, list | tuple) and data and sparse.issparse(data[0]):
            raise ValueError(
                f"{name} is a list of sparse matrices. If there is one for each action, "
                "call MDP.from_action_matrices."
            )
        if isinstance(data, list | tuple) and any(map(is_pandas, data)):
            raise ValueError(
                f"{name} is a list of pandas objects, whose labels would be lost. Join them with "
                "pandas.concat. If there is one for each action, call MDP.from_action_matrices."
            )
        return read(data, name)
    kind = read(np.empty(0, data.dtype), name)[1]
    # Convert the type first, since duplicates are summed in it.
    matrix = data if data.dtype == float else data.astype(float)
    matrix = matrix if data.ndim == 2 else matrix.reshape(-1, data.shape[-1])
    return sparse.csr_array(matrix), kind


def sizes(transitions: Any, rewards: Any) -> tuple[int, int]:
    """The numbers of states and actions, if the two tables have shapes that agree."""
    shape = transitions.shape
    if isinstance(transitions, np.ndarray) and len(shape) != 2:
        if len(shape) != 3 or shape[0] != shape[2]:
            raise ValueError(
                f"transitions has shape {shape}, but the layout must be (S, A, S): "
                f"state, action, next state.{_axis_hint(shape)}"
            )
        n_states, n_actions = shape[:2]
    elif shape[1] and shape[0] % shape[1] == 0:
        n_states, n_actions = shape[1], shape[0] // shape[1]
    else:
        hint = " It looks transposed." if shape[0] < shape[1] else ""
        raise ValueError(
            f"A matrix of transitions must have shape (S*A, S), with row s*A + a, not {shape}."
            f"{hint} For a row for each allowed pair, call MDP.from_pairs."
        )
    if n_states == 0 or n_actions == 0:
        raise ValueError(f"A model needs a state and an action, but transitions has shape {shape}.")
    pairs = (n_states, n_actions)
    each = (*pairs, n_states), (n_states * n_actions, n_states)
    if rewards.shape != pairs and rewards.shape not in each:
        hint = " They look transposed." if rewards.shape == pairs[::-1] else ""
        raise ValueError(
            f"rewards has shape {rewards.shape}, but {n_states} states and {n_actions} actions "
            f"need (S, A) = {pairs}, or {each[0]} for a reward on each transition.{hint}"
        )
    return pairs


def _axis_hint(shape: tuple[int, ...]) -> str:
    if len(shape) == 3 and shape[1] == shape[2]:
        return " Axes 0 and 1 look swapped: for one matrix an action, use MDP.from_action_matrices."
    if len(shape) == 3 and shape[0] == shape[1]:
        return " Axes 1 and 2 look swapped: pass transitions.transpose(0, 2, 1)."
    return ""


def order_hint(transitions: Any) -> str:
    """A guess at why the rows of a table are not distributions."""
    if isinstance(transitions, np.ndarray) and checks.sums_to_one(transitions.T):
        return " The sums over the first axis are 1, so the table looks transposed."
    return ""


def stored(table: Any, kind: Kind, copy: bool = False) -> Any:
    """The table in the given kind. Only floats stay sparse."""
    if kind.exact:
        check_exact_size(table.shape)
        return convert(table.toarray() if sparse.issparse(table) else table, kind)
    if not isinstance(table, np.ndarray):
        return table.copy() if copy else table
    return np.array(convert(table, kind), order="C", copy=copy or None)


def check_exact_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_EXACT_ENTRIES:
        raise ValueError(
            f"An exact model may have {MAX_EXACT_ENTRIES:,} entries, and this one has "
            f"{math.prod(shape):,}. Write one of its numbers as a float, or the discount "
            "if they are all integers."
        )


def in_order(state: Any, action: Any, shape: tuple[int, ...]) -> tuple[Array, Array, Array | None]:
    """Check and sort the indices of a list of pairs. The order is None if they were sorted."""
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"transitions must have a row for each pair, but has shape {shape}.")
    state, action = _indices(state, shape[0], "state"), _indices(action, shape[0], "action")
    if state.max() >= shape[1]:
        raise ValueError(
            f"state_indices includes {state.max()}, but transitions has {shape[1]} columns."
        )
    is_later = (state[1:] == state[:-1]) & (action[1:] > action[:-1])
    if (is_later | (state[1:] > state[:-1])).all():
        return state, action, None
    keys = state * (action.max() + 1) + action
    order = keys.argsort()
    state, action = state[order], action[order]
    if (repeated := np.diff(keys[order]) == 0).any():
        at = repeated.argmax()
        raise ValueError(f"The pair of {checks.pair((state[at], action[at]))} is listed twice.")
    return state, action, order


def _indices(given: Any, size: int, name: str) -> Array:
    indices = np.asarray(given)
    if indices.shape != (size,) or indices.dtype.kind not in "iu" or indices.min() < 0:
        raise ValueError(
            f"{name}_indices must hold {size} whole numbers from 0 up, one for each row of "
            "transitions. For labels, call MDP.from_table."
        )
    return indices.astype(np.intp, copy=False)


def action_rewards(rewards: Any, n_actions: int) -> Any:
    """Rewards [s], [s, a] or one matrix for each action, in a layout that a model takes."""
    listed = isinstance(rewards, list | tuple) or np.ndim(rewards) == 1
    if listed and any(sparse.issparse(entry) for entry in rewards):
        return interleave(rewards, "rewards")
    table, _ = read_table(rewards, "rewards")
    if table.ndim == 1:
        return [[reward] * n_actions for reward in rewards]
    return interleave(rewards, "rewards") if table.ndim == 3 else rewards


def interleave(matrices: Any, name: str) -> Any:
    """One matrix [s, s'] for each action, as a table [s, a, s'] or its sparse form."""
    read_ones = [read_table(matrix, name) for matrix in matrices]
    tables = [table for table, _ in read_ones]
    shapes = {table.shape for table in tables}
    shape = min(shapes, default=(0, 1))
    if len(shapes) > 1 or len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"{name} must hold one square matrix for each action, all of one size, "
            f"but the shapes are {sorted(shapes)}."
        )
    kind = common(*(kind for _, kind in read_ones))
    if any(sparse.issparse(table) for table in tables) and not kind.exact:
        stacked = sparse.vstack([sparse.csr_array(table) for table in tables], format="csr")
        return stacked[np.arange(stacked.shape[0]).reshape(len(tables), -1).T.ravel()]
    dense = np.stack([t.toarray() if sparse.issparse(t) else t for t in tables], axis=1)
    return convert(dense, kind) if kind.exact else dense
