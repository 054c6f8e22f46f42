"""Sweeps over the states of a sparse model, whose table is as in `bellman`."""

from typing import Any

import numpy as np

from .._numbers import Array
from . import helper, kernel
from .processor import LANES, ROWS_AHEAD, extremes, multiply_add, prefetch, prefetch_row, row_span

# With no discount, a state that never leaves has no finite value. It gets this many rewards.
LONGEST_STAY = 1e4
NEGLIGIBLE = 1e-15  # Smaller chances would make subnormal numbers, which are slow.
BLOCK = 512  # States.


@kernel
def gather(
    data: Array,
    indices: Array,
    indptr: Array,
    rewards: Array,
    discount: float,
    policy: Array,
    order: Any,
    position: Any,
    held: Array,
    paid: Array,
    dwell: Any,
    spans: Array,
    columns: Array,
    weights: Array,
    rough: Any,
    first: int,
    last: int,
) -> tuple[int]:
    """Copy those of a policy's discounted rows that are not `held` yet, and count them.

    The states come in groups of LANES, from group `first` to `last`. A group's rows lie
    interleaved, and padded with zeros, over its range in `spans`. For the rest see `Gathered`.
    """
    n_actions, lanes = np.uint64(rewards.shape[1]), np.uint64(LANES)
    stale, end, copied = np.empty(BLOCK, np.uint64), min(last * LANES, len(policy)), 0
    for block in range(first * LANES, end, BLOCK):
        count = 0
        for place in range(np.uint64(block), np.uint64(min(block + BLOCK, end))):
            state = place if order is None else np.uint64(order[place])
            row = state * n_actions + np.uint64(policy[state])
            stale[np.uint64(count)] = place
            count += held[place] != row
            held[place] = row
        copied += count
        for i in range(-ROWS_AHEAD, count):
            if i + ROWS_AHEAD < count:
                prefetch_row(data, indices, indptr, held[stale[np.uint64(i + ROWS_AHEAD)]])
            if i < 0:
                continue
            place = stale[np.uint64(i)]
            row, group, lane, steps = held[place], place // lanes, place % lanes, 1.0
            paid[place], slot = rewards.flat[row], spans[group, 0] + lane
            start, stop = row_span(indptr, row)
            if dwell is not None:
                for k in range(start, stop):
                    if indices[k] == order[place]:
                        steps = _dwell(discount * data[k])
                dwell[place] = steps
            for k in range(start, stop):
                columns[slot] = indices[k] if position is None else position[indices[k]]
                weight = discount * data[k] * steps
                if dwell is not None and columns[slot] == place:
                    weight += 1 - steps
                weights[slot] = weight
                if rough is not None:
                    rough[slot] = weight if weight > NEGLIGIBLE else 0.0
                slot += lanes
            spans[group, 1] = max(spans[group, 1], slot - lane)
            while slot < spans[group, 1]:
                weights[slot] = 0.0
                if rough is not None:
                    rough[slot] = 0.0
                slot += lanes
    return (copied,)


@kernel
def sweep(
    spans: Array,
    columns: Array,
    weights: Array,
    rewards: Array,
    values: Array,
    following: Array,
    size: int,
    first: int,
    last: int,
) -> tuple[float, float]:
    """Apply a gathered policy's operator. Returns the least and the greatest change.

    If `following` is `values` itself, this is a Gauss–Seidel sweep.
    """
    low, high, before = np.inf, -np.inf, np.empty(BLOCK, values.dtype)
    for block in range(first, last, BLOCK // LANES):
        end = min(block + BLOCK // LANES, last)
        start, stop = np.uint64(block * LANES), np.uint64(min(end * LANES, size))
        for i in range(stop - start):
            before[i] = values[start + i]
        for group in range(np.uint64(block), np.uint64(end)):
            span = spans[group, 0], spans[group, 1]
            multiply_add(
                following, rewards, weights, values, columns, group * np.uint64(LANES), span
            )
        least, greatest = extremes(following[start:stop], before)
        low, high = min(low, least), max(high, greatest)
    return low, high


@kernel(fastmath={"contract"})
def relax(
    data: Array,
    indices: Array,
    indptr: Array,
    rewards: Array,
    gain: float,
    discount: float,
    values: Array,
    order: Array,
    policy: Array,
) -> tuple[float, int]:
    """A Gauss–Seidel sweep of the Bellman operator, with self-loops solved exactly.

    Writes the best actions to `policy`. Returns the greatest change, and how many actions changed.
    """
    n_actions, change, switches = np.uint64(rewards.shape[1]), 0.0, 0
    for i in range(len(order)):
        _prefetch_state(data, indices, indptr, rewards, order, i)
        state, top, chosen = np.uint64(order[i]), -np.inf, np.uint64(0)
        present = gain + values[state]
        for action in range(n_actions):
            row, total, stay = state * n_actions + action, 0.0, 0.0
            for k in range(*row_span(indptr, row)):
                total += data[k] * values[indices[k]]
                if indices[k] == state:
                    stay = data[k]
            rise = rewards[state, action] - present + discount * total
            if stay:
                rise *= _dwell(discount * stay)
            top, chosen = rise if rise > top else top, action if rise > top else chosen
        values[state] += top
        switches += policy[state] != np.int64(chosen)
        policy[state], change = chosen, abs(top) if abs(top) > change else change
    return change, switches


@kernel
def rush(
    data: Array,
    indices: Array,
    indptr: Array,
    rewards: Array,
    gain: float,
    discount: float,
    values: Array,
    order: Array,
    policy: Array,
) -> None:
    """A `relax` that only raises values, and counts a slip to a much worse state as staying put.

    Such states have mostly not heard the good news yet, and in `relax` they hold it up.
    """
    n_actions = np.uint64(rewards.shape[1])
    for i in range(len(order)):
        _prefetch_state(data, indices, indptr, rewards, order, i)
        state = np.uint64(order[i])
        here, first, top = values[state], state * n_actions, 0.0
        best, chosen = here, np.uint64(policy[state])
        for k in range(np.uint64(indptr[first]), np.uint64(indptr[first + n_actions])):
            best = values[indices[k]] if values[indices[k]] > best else best
        for action in range(n_actions if best > here else np.uint64(0)):
            total, leaving = 0.0, 0.0
            for k in range(*row_span(indptr, first + action)):
                lead = values[indices[k]] - here
                chance = data[k] * (2 * lead > best - here)
                total, leaving = total + chance * lead, leaving + chance
            rise = rewards[state, action] - gain - (1 - discount) * here + discount * total
            rise = rise * _dwell(discount * (1 - leaving)) if leaving > 0 else 0.0
            top, chosen = rise if rise > top else top, action if rise > top else chosen
        values[state], policy[state] = here + top, chosen


@helper
def _prefetch_state(
    data: Array, indices: Array, indptr: Array, rewards: Array, order: Array, i: int
) -> None:
    """Start to load the rows of a state a little after ``order[i]``, and where a later one's lie."""
    if i + ROWS_AHEAD < len(order):
        later = np.uint64(order[np.uint64(i + ROWS_AHEAD)] * rewards.shape[1])
        prefetch(indptr, later)
        prefetch(rewards, later)
        start = np.uint64(
            indptr[np.uint64(order[np.uint64(i + ROWS_AHEAD // 2)] * rewards.shape[1])]
        )
        prefetch(data, start)
        prefetch(data, start + np.uint64(8))
        prefetch(indices, start)


@helper
def _dwell(stay: float) -> float:
    """The steps spent in a state that is kept with this discounted chance."""
    return 1 / max(1 - stay, 1 / LONGEST_STAY)


@kernel
def likely_end(
    data: Array, indices: Array, indptr: Array, policy: Array, values: Array, state: int
) -> tuple[int, float]:
    """Where a policy's likeliest moves lead, staying put aside; and the next value from there."""
    here, expected, n_actions = state, 0.0, (len(indptr) - 1) // len(policy)
    for _ in range(8 * int(len(policy) ** 0.5)):
        here, chance, expected, row = state, 0.0, 0.0, state * n_actions + policy[state]
        for k in range(indptr[row], indptr[row + 1]):
            expected += data[k] * values[indices[k]]
            if data[k] > chance and indices[k] != here:
                chance, state = data[k], indices[k]
    return here, expected


@kernel
def reach(indices: Array, indptr: Array, usable: Array, seeds: Array) -> tuple[Array, Array, int]:
    """The states that the `usable` actions ``[s, a]`` can lead to from `seeds`, nearest first.

    Also returns each state's place among them, and the most places that one move spans.
    """
    size, n_actions = usable.shape
    found, position, count, band = np.empty(size, np.intp), np.full(size, -1), len(seeds), 0
    for i in range(count):
        found[i], position[seeds[i]] = seeds[i], i
    for i in range(size):
        if i == count:
            break
        for row in range(np.uint64(found[i] * n_actions), np.uint64((found[i] + 1) * n_actions)):
            if usable.flat[row]:
                for k in range(*row_span(indptr, row)):
                    if position[indices[k]] < 0:
                        found[count], position[indices[k]] = indices[k], count
                        count += 1
                    band = max(band, abs(position[indices[k]] - i))
    return found[:count], position, band
