"""Seeded families of awkward models, and a reference that shares no code with the library."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from adaptmdp import MDP


def model(targets, chances, rewards):
    """From successors and their chances ``[s, a, outcome]``."""
    size, n_actions, width = targets.shape
    data = np.broadcast_to(chances, targets.shape).astype(float).ravel()
    rows = np.arange(targets.size) // width
    return MDP(sparse.coo_array((data, (rows, targets.ravel())), (size * n_actions, size)), rewards)


def random_moves(rng, targets, rewards=None):
    chances = rng.dirichlet(np.ones(targets.shape[2]), targets.shape[:2])
    return model(
        targets, chances, rng.normal(size=targets.shape[:2]) if rewards is None else rewards
    )


def mixing(rng, size):
    return random_moves(rng, rng.integers(size, size=(size, 3, 4)))


def many_classes(rng, size):
    """Blocks of five states. One action in five may lead down to an earlier block."""
    own = np.arange(size)[:, None, None] // 5 * 5
    targets = np.minimum(own + rng.integers(5, size=(size, 3, 2)), size - 1)
    return random_moves(rng, np.where(rng.random(targets.shape) < 0.1, targets // 2, targets))


def periodic(rng, size):
    phase = (np.arange(size)[:, None, None] + 1) % 3
    return random_moves(rng, 3 * rng.integers(size // 3, size=(size, 2, 3)) + phase)


def nearly_split(rng, size):
    half, link = size // 2, 10.0 ** -rng.integers(4, 13)
    side = (np.arange(size)[:, None, None] >= half) ^ np.array([False, False, False, True])
    targets = half * side + rng.integers(half, size=(size, 2, 4))
    chances = np.r_[np.array([0.5, 0.3, 0.2]) * (1 - link), link]
    return model(targets, chances, rng.normal(size=(size, 2)))


def long_chain(rng, size):
    targets = (np.arange(size)[:, None, None] + [[-1, 0, 1]] * 2).clip(0, size - 1)
    chances = [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]
    return model(targets, chances, np.linspace(0, 1, size)[:, None] - rng.random((size, 2)) / 10)


def ties(rng, size):
    targets = (np.arange(size)[:, None, None] + rng.integers(-9, 10, (size, 3, 1))).clip(
        0, size - 1
    )
    return model(targets, 1, rng.integers(2, size=(size, 3)) / 10)


def slippery_grid(rng, size, slip, holes):
    """Successors and their chances on a square, and which cells are holes. The last one is."""
    side = max(2, round(size**0.5))
    cells = np.arange(side * side)
    x, y, top = cells % side, cells // side, side - 1
    moves = np.c_[
        cells + (x < top), cells + side * (y < top), cells - (x > 0), cells - side * (y > 0)
    ]
    hole = rng.random(len(cells)) < holes
    hole[0], hole[-1] = False, True
    moves[hole] = cells[hole, None]
    return moves[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4], [1 - slip, slip / 2, slip / 2], hole


def holes(rng, size):
    targets, chances, hole = slippery_grid(rng, size, 0.2, 0.05)
    return model(targets, chances, rng.normal(size=(len(hole), 4)))


def lake(rng, size):
    """The value is the chance of reaching the last cell."""
    slip, share = rng.choice([0.2, 2 / 3]), rng.choice([0.02, 0.1, 0.2])
    targets, chances, hole = slippery_grid(rng, size, slip, share)
    return model(targets, chances, (targets == len(hole) - 1) @ chances * ~hole[:, None])


def maze(rng, size):
    """Each step costs, until any hole."""
    targets, chances, hole = slippery_grid(rng, size, rng.choice([0, 0.2]), 0.001)
    return model(targets, chances, -rng.integers(1, 3, (len(hole), 4)) * ~hole[:, None])


def huge_and_tiny(rng, size):
    rewards = rng.normal(size=(size, 3))
    rewards[:, 1:] = np.where(rng.random((size, 2)) < 0.2, [1e-13, -1e9], rewards[:, 1:])
    return random_moves(rng, rng.integers(size, size=(size, 3, 2)), rewards)


def free_loops(rng, size):
    """Most moves are free, some cost, and a few end the task with a prize or a penalty."""
    targets = (np.arange(size)[:, None, None] + rng.integers(-4, 5, (size, 3, 2))).clip(1, size - 1)
    rewards = -1.0 * (rng.random((size, 3)) < 0.5)
    ends = rng.random(size) < 0.1
    ends[1] = True
    targets[ends, 0], rewards[ends, 0] = 0, rng.normal(0, 5, ends.sum())
    targets[0], rewards[0] = 0, 0
    targets[1:, 2, 0] = np.arange(size - 1)
    rewards[1, 2] = 0
    return random_moves(rng, targets, rewards)


def amounts(rng, size):
    """The action is the next stock. Rewards have several peaks, so a climb can stop short."""
    stock, target = np.arange(size)[:, None], np.linspace(0, size - 1, 40).astype(int)
    targets = (target[:, None] - rng.integers(3, size=(size, 40, 2))).clip(0)
    rewards = np.cos(20 * target / size) - 3 * abs(target - stock) / size + stock / size
    return random_moves(rng, targets, rewards)


def renewal(rng, size):
    """A machine wears slowly, until it is replaced."""
    age = np.arange(size)[:, None, None] * np.array([1, 0])[:, None]
    rewards = -np.c_[np.linspace(0, 1, size), np.full(size, size / 10)]
    return random_moves(rng, (age + np.arange(3)).clip(0, size - 1), rewards)


def trap(rng, size):
    """State 0 is never left and earns little. One action in each other state risks it."""
    targets, rewards = rng.integers(1, size, size=(size, 3, 3)), rng.normal(size=(size, 3))
    targets[:, 0, 0], targets[0], rewards[0] = 0, 0, -3
    return random_moves(rng, targets, rewards)


def bonuses(rng, size):
    """A maze in which some steps earn, though every cycle costs on balance."""
    targets, chances, hole = slippery_grid(rng, size, 0.2, 0.01)
    worth = 3 * rng.random(len(hole)) * ~hole
    rewards = worth[targets] @ chances - worth[:, None] - rng.random((len(hole), 4)) / 2
    return model(targets, chances, rewards * ~hole[:, None])


ENDLESS = [mixing, many_classes, periodic, nearly_split, long_chain, ties, holes, huge_and_tiny]
ENDLESS += [amounts, renewal, trap]
ENDING = [lake, maze, free_loops, bonuses]


def reference(mdp, discount):
    """Plain policy iteration on SciPy's LU, with residuals in extended precision."""
    moves, states = sparse.csr_array(mdp.rows), np.arange(mdp.n_states)
    long_moves = moves.astype(np.longdouble)
    long_moves.data /= np.repeat(long_moves.sum(axis=1), np.diff(moves.indptr))
    policy = mdp.rewards.argmax(axis=1)
    for _ in range(10_000):
        rows = states * mdp.n_actions + policy
        solve = splu((sparse.eye_array(len(rows)) - discount * moves[rows]).tocsc()).solve
        value = np.zeros(len(rows), np.longdouble)
        for _ in range(4):
            step = mdp.rewards[states, policy] + discount * (long_moves[rows] @ value)
            value += solve((step - value).astype(float))
        q = mdp.rewards + discount * (long_moves @ value).reshape(mdp.rewards.shape)
        better = q.max(axis=1) > q[states, policy] + 1e-15 * np.abs(value).max()
        if not better.any():
            return value.astype(float)
        policy = np.where(better, q.argmax(axis=1), policy)
    raise AssertionError("The reference did not settle.")
