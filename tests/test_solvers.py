"""Degenerate, delicate and large models, whose answers are known another way."""

import gc
from fractions import Fraction

import numpy as np
import pytest
import sympy
from brute_force import best_value, compressed, dense
from scipy import sparse
from scipy.sparse.linalg import spsolve

from adaptmdp import MDP, average, discounted, examples, finite_horizon
from adaptmdp._core import jit

INF = float("inf")
FLAT = MDP([[[0.5, 0.5], [1, 0]], [[0, 1], [0.25, 0.75]]], [[2, 1], [0, 2]])


def test_values_are_not_off_by_a_constant():
    mdp = MDP([[[0.6, 0.4], [0.3, 0.7]], [[0.5, 0.5], [0.2, 0.8]]], [[3, 2], [5, 6]])
    truth = pytest.approx([507.6581576026637, 512.0976692563818], abs=1e-8)
    assert discounted.solve(mdp, 0.99).value == truth
    assert list(discounted.value_iteration(mdp, 0.99))[-1].value == truth


def test_flat_rewards_and_no_future():
    assert discounted.solve(FLAT, 0.9).value == pytest.approx([20, 20])
    assert discounted.solve(MDP(FLAT.transitions, [[2, 1], [0, 5]]), 0).value == pytest.approx(
        [2, 5]
    )


@pytest.mark.parametrize("reward", [0.0, -3.0, 1e-12, 1e12])
def test_ties_everywhere_go_to_the_lowest_action(reward):
    for size in 1, 3, 120:
        mdp = MDP(examples.random_positive(size, 3, seed=0).transitions, np.full((size, 3), reward))
        solutions = discounted.solve(mdp, 0.9), average.solve(mdp)
        assert all(s.optimal_actions.all() and not s.policy.any() for s in solutions)
        assert solutions[0].value == pytest.approx(10 * reward, rel=1e-12, abs=0)
        assert not finite_horizon.solve(mdp, 5).policy.any()


@pytest.mark.parametrize("size", [5, 300])
def test_a_state_where_nothing_more_is_paid_is_worth_exactly_zero(size):
    plain = examples.garnet(size, 2, 3, seed=0)
    assert discounted.solve(MDP(plain.rows, plain.rewards, terminal=[1]), 0.9).value[1] == 0


def test_values_that_overflow_are_refused():
    mdp = MDP([[[1.0]]], [[1e308]])
    for solve in lambda: discounted.solve(mdp, 0.9), lambda: finite_horizon.solve(mdp, 3):
        with pytest.raises(ValueError, match="overflow"):
            solve()
    with pytest.raises(ValueError, match="overflow"):
        discounted.evaluate(mdp, [0], 0.9)


@pytest.mark.parametrize("seed", range(5))
def test_a_discount_next_to_one(seed):
    mdp, discount = examples.random_rational(4, 2, seed, successors=1), 1 - 2.0**-45
    truth = best_value(mdp, Fraction(discount)).astype(float)
    found = discounted.solve(dense(mdp), discount)
    assert np.abs(found.value - truth).max() <= found.error_bound <= 1e-11 * np.abs(truth).max()


def test_value_iteration_reports_true_bounds():
    mdp, discount = examples.taxicab(), Fraction(3, 4)
    truth = best_value(mdp, discount)
    steps = list(discounted.value_iteration(mdp, discount, tol=1e-3))
    assert all(np.abs(step.value - truth).max() <= step.error_bound for step in steps)
    assert steps[-1].error_bound <= 1e-3 < steps[-2].error_bound


def test_the_best_action_changes_with_the_time_left():
    mdp = MDP([[[1, 0], [0.5, 0.5]], [[1, 0], [0, 1]]], [[1, 0], [5, 3]])
    found = finite_horizon.solve(mdp, 4)
    assert found.value[0] == pytest.approx([8.25, 14])
    assert found.policy[[0, -1]].tolist() == [[1, 1], [0, 0]]
    assert finite_horizon.solve(mdp, 0, terminal=[1, 2]).value.tolist() == [[1, 2]]


def test_a_random_policy_and_a_symbolic_discount():
    gamma, half = sympy.Symbol("gamma"), Fraction(1, 2)
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]])
    value = discounted.evaluate(mdp, [[half, half], [1, 0]], gamma)
    assert sympy.cancel(value[0] - 1 / (2 - gamma)) == 0
    assert sympy.cancel(discounted.solve(mdp, gamma).value[0] - 1 / (1 - gamma)) == 0
    with pytest.raises(ValueError, match=r"Cannot decide the sign of .*gamma"):
        discounted.solve(examples.toymaker(), gamma)


def test_total_reward_of_a_task_that_ends():
    moves = [[[1, 0, 0], [0.2, 0.8, 0]], [[1, 0, 0], [0, 0.5, 0.5]], [[0, 0, 1], [0, 0, 1]]]
    mdp = MDP(moves, [[-1, -1], [-1, -1], [0, 0]])
    assert discounted.solve(mdp, 1).value == pytest.approx([-3.25, -2, 0])
    with pytest.raises(ValueError, match="state 0 recurs forever"):
        discounted.evaluate(mdp, [0, 0, 0], 1)


@pytest.mark.parametrize(("prize", "value", "action"), [(-5, 0, 0), (0, 0, 0), (5, 5, 1)])
def test_idling_beats_a_costly_exit_but_not_a_prize(prize, value, action):
    found = discounted.solve(MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, prize], [0, 0]]), 1)
    assert (found.value[0], found.policy[0]) == (value, action)


@pytest.mark.parametrize(
    "mdp",
    [
        MDP([[[0.7, 0.3], [0.1, 0.9]], [[0.4, 0.6], [0.9, 0.1]]], [[1, 0], [3, 4]]),
        MDP([[[0, 1]], [[1, 0]]], [[1], [-1]]),
        MDP([[[0.5, 0.5]], [[0.5, 0.5]]], [[[1, -1]], [[1, -1]]]),
        MDP([[[1]]], [[1e-300]]),
    ],
)
def test_a_task_that_never_ends_is_sent_to_average(mdp):
    with pytest.raises(ValueError, match=r"Discount 1.*average"):
        discounted.solve(mdp, 1)


def test_a_periodic_and_a_multichain_gain():
    moves = [[[0, 1, 0], [1, 0, 0]], [[0, 0, 1], [0, 0, 1]], [[1, 0, 0], [1, 0, 0]]]
    assert average.solve(MDP(moves, [[0, 1], [0, 0], [6, 6]])).gain == pytest.approx([2, 2, 2])
    moves = [[[1, 0, 0], [0, 0.25, 0.75]], [[0, 1, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]]
    found = average.solve(MDP(moves, [[0, 0], [8, 8], [2, 2]]))
    assert found.gain == pytest.approx([3.5, 8, 2]) and found.policy[0] == 1


@pytest.mark.parametrize("rare", [1e-6, 1e-12, 1e-20, 1e-100])
def test_a_rare_escape_is_worth_waiting_for(rare):
    """Two rare steps in a row lead to a better class. Waiting costs a little at every step."""
    moves = np.zeros((3, 2, 3))
    moves[0], moves[1], moves[2] = [[1, 0, 0], [1 - rare, rare, 0]], [1 - rare, 0, rare], [0, 0, 1]
    found = average.solve(MDP(moves, [[1, 0.5], [0, 0], [2, 2]]))
    assert found.gain == pytest.approx([2, 2, 2]) and found.policy[0] == 1
    found = discounted.solve(MDP(moves, [[[0] * 3] * 2, [[0, 0, 1]] * 2, [[0] * 3] * 2]), 1)
    assert found.value == pytest.approx([1, 1, 0]) and found.policy[0] == 1


def walk(size, shape, seed=0):
    """Each of four actions moves to a neighbour, with slips. The last state absorbs and pays."""
    rng, states = np.random.default_rng(seed), np.arange(size)
    steps = {"line": [-2, -1, 1, 2], "grid": [-(side := round(size**0.5)), -1, side, 1]}
    if shape == "random":
        targets = rng.integers(size, size=(size, 4))
    else:
        targets = (states[:, None] + steps[shape]).clip(0, size - 1)
    targets[-1] = size - 1
    columns = targets[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4].ravel()
    rows = sparse.coo_array(
        (np.tile([0.8, 0.1, 0.1], 4 * size), (np.arange(12 * size) // 3, columns))
    )
    rewards = -rng.random((size, 4))
    rewards[-1] = 0
    return MDP(rows, rewards)


def shuffled(mdp):
    order = np.random.default_rng(0).permutation(mdp.n_states)
    rows = (order[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    return MDP(mdp.rows[rows][:, order], mdp.rewards[order])


def with_a_long_row(mdp):
    """One action, worth taking, spreads over forty neighbours."""
    rows, rewards = mdp.rows.tolil(), mdp.rewards.copy()
    rows[400], rewards[100, 0] = np.repeat([0, 1 / 40, 0], [140, 40, mdp.n_states - 180]), -1e-3
    return MDP(rows, rewards)


def with_a_reset(mdp, chance):
    """Every action may lead back to the first state."""
    reset = sparse.csr_array(np.ones((mdp.rows.shape[0], 1)))
    reset.resize(mdp.rows.shape)
    return MDP((1 - chance) * mdp.rows + chance * reset, mdp.rewards)


def without_a_goal(mdp):
    """Good places lie all over, and the last state is not one of them."""
    rewards = mdp.rewards.copy()
    rewards[-1] = -0.5
    rows = mdp.rows.tolil()
    rows[-4:] = rows[-8:-4]
    return MDP(rows, rewards)


def as_dense(mdp):
    return MDP(mdp.rows.toarray().reshape(mdp.n_states, mdp.n_actions, -1), mdp.rewards)


LARGE = {
    "dense": lambda: examples.random_positive(150, 4, seed=0),
    "garnet": lambda: examples.garnet(600, 4, 5, seed=0),
    "large garnet": lambda: examples.garnet(1203, 3, 6, seed=0),
    "ragged garnet": lambda: with_a_long_row(examples.garnet(1101, 4, 3, seed=1)),
    "garnet with a hub": lambda: with_a_reset(examples.garnet(1010, 2, 4, seed=2), 0.3),
    "garnet with faint moves": lambda: with_a_reset(examples.garnet(501, 2, 4, seed=3), 1e-42),
    "deterministic": lambda: examples.garnet(900, 3, 1, seed=0),
    "line": lambda: walk(1500, "line"),
    "shuffled line": lambda: shuffled(walk(1500, "line")),
    "grid": lambda: walk(3600, "grid"),
    "shuffled grid": lambda: shuffled(walk(3600, "grid")),
    "ragged grid": lambda: with_a_long_row(walk(3600, "grid")),
    "grid without a goal": lambda: without_a_goal(walk(1600, "grid")),
    "grid stored densely": lambda: as_dense(walk(400, "grid")),
    "rare exit": lambda: walk(900, "random"),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_models_meet_the_optimality_equations(name):
    mdp = LARGE[name]()
    identity = sparse.eye_array(mdp.n_states)

    def best_step(value, discount):
        return (mdp.rewards + discount * (mdp.rows @ value).reshape(mdp.rewards.shape)).max(axis=1)

    for discount in 0.9, 0.999:
        found = discounted.solve(mdp, discount, tol=1e-7)
        moves, rewards = mdp.chain(found.policy)
        # This reference has a rounding error of its own, up to 2e-10.
        earned = spsolve(sparse.csc_array(identity - discount * moves), rewards)
        assert np.abs(found.value - earned).max() - 2e-10 <= found.error_bound <= 1e-7
        assert best_step(earned, discount) == pytest.approx(earned, abs=1e-9)
        assert discounted.evaluate(mdp, found.policy, discount) == pytest.approx(earned, abs=1e-9)
    found = average.solve(mdp)
    earned = average.evaluate(mdp, found.policy)
    moves, rewards = mdp.chain(found.policy)
    assert earned.gain + earned.bias == pytest.approx(rewards + moves @ earned.bias, abs=1e-9)
    assert np.abs(found.gain - earned.gain).max() <= found.error_bound <= 1e-8
    assert found.bias == pytest.approx(earned.bias, abs=1e-6)
    assert best_step(earned.bias, 1) == pytest.approx(earned.gain + earned.bias, abs=1e-8)
    if not mdp.rewards[:, 0].all():
        assert discounted.solve(mdp, 1).value == pytest.approx(earned.bias, abs=1e-8)


@pytest.mark.parametrize("name", ["dense", "ragged garnet", "line", "grid"])
def test_backward_induction_skips_no_action_that_matters(name):
    mdp, value = LARGE[name](), 0
    found, states = finite_horizon.solve(mdp, 60, 0.9), np.arange(mdp.n_states)
    for t in reversed(range(60)):
        q = discounted.action_values(mdp, value + np.zeros(mdp.n_states), 0.9)
        value = q.max(axis=1)
        assert np.abs([found.value[t] - value, q[states, found.policy[t]] - value]).max() < 1e-11


@pytest.mark.parametrize("size", [1010, 2500])
def test_the_bias_of_a_large_policy_averages_to_zero(size):
    mdp = with_a_reset(examples.garnet(size, 2, 4, seed=2), 0.3)
    policy = np.full(mdp.rewards.shape, 0.5)
    (moves, rewards), share = mdp.chain(policy), np.full(mdp.n_states, 1 / mdp.n_states)
    for _ in range(200):
        share = share @ moves
    found = average.evaluate(mdp, policy)
    assert np.abs(found.gain - share @ rewards).max() < 1e-13
    assert abs(share @ found.bias) < 1e-13
    value = discounted.evaluate(mdp, policy, 0.9)
    assert np.abs(rewards + 0.9 * (moves @ value) - value).max() < 1e-12


@pytest.mark.parametrize("name", ["large garnet", "shuffled grid"])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_rewards_of_any_scale(name, scale):
    mdp = LARGE[name]()
    scaled = discounted.solve(MDP(mdp.rows, scale * mdp.rewards), 0.99).value / scale
    assert scaled == pytest.approx(discounted.solve(mdp, 0.99).value, abs=1e-7)


@pytest.mark.parametrize("name", ["dense", "ragged garnet", "ragged grid"])
def test_threads_change_no_answer(name, monkeypatch):
    answers = []
    for threads in 1, 3:
        monkeypatch.setattr(jit, "THREADS", threads)
        monkeypatch.setattr(jit, "PARALLEL_WORK", 1)
        mdp = LARGE[name]()
        answers.append([discounted.solve(mdp, 0.95).value, average.solve(mdp).bias])
    assert np.array_equal(*answers)


def test_a_solve_frees_its_memory_at_once():
    mdp = LARGE["large garnet"]()
    average.solve(mdp)
    while gc.collect():  # Compiling leaves garbage, some of which only a later pass frees.
        pass
    average.solve(mdp)
    assert gc.collect() == 0


@pytest.mark.parametrize("size", [40, 400])
def test_a_tie_within_rounding_is_not_taken_for_so_long_that_it_loses(size):
    """Action 1 walks to a prize. Action 0 drifts away, and risks all with a chance of 1e-16."""
    moves, rewards, line = np.zeros((size, 2, size)), np.zeros((size, 2)), np.arange(size - 2)
    moves[line, 0, (line - 1).clip(0)], moves[line, 0, line + 1] = 0.9, 0.1
    moves[line, 0, -1], moves[line, 1, line + 1] = 1e-16, 1
    moves[-2:, :, -1], rewards[-2] = 1, 1
    mdp = MDP(moves, rewards)
    found = average.solve(mdp)
    assert found.bias[:-1] == pytest.approx(1)
    assert average.evaluate(mdp, found.policy).bias[:-1] == pytest.approx(1)


@pytest.mark.parametrize("size", [12, 120, 1000, 2100])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_a_prize_after_a_very_long_wait_counts_in_the_bias(size, stored):
    """Most states mix fast and pay nothing. Six unlikely steps lead to a prize, and to the end."""
    rng, block, moves = np.random.default_rng(0), size - 7, np.zeros((size, size))
    moves[:block, block] = moves[np.arange(block, size - 2), np.arange(block + 1, size - 1)] = 1e-3
    for state in range(size - 2):
        np.add.at(moves[state], rng.integers(block, size=4), 0.999 / 4)
    moves[-2:, -1] = 1
    table = stored(moves if stored is sparse.csr_array else moves[:, None])
    mdp = MDP(table, 1.0 * (np.arange(size) == size - 2)[:, None])
    for found in average.solve(mdp), average.evaluate(mdp, np.zeros(size, int)):
        assert found.bias == pytest.approx([1] * (size - 1) + [0])


def test_tiny_values_on_a_shuffled_path_keep_their_digits():
    path = np.random.default_rng(0).permutation(1000)
    moves = sparse.csr_array((np.ones(1000, int), (path, np.r_[path[0], path[:-1]])), (1000, 1000))
    mdp = MDP(moves, 1 * (np.arange(1000) == path[1])[:, None])
    value = discounted.evaluate(mdp, np.zeros(1000, int), 0.5)
    assert value[path[[0, 1, 200]]] == pytest.approx([0, 1, 0.5**199], rel=1e-12, abs=0)


@pytest.mark.parametrize("offset", [1e11, 1e13])
def test_a_huge_offset_in_the_rewards_leaves_the_bound_true(offset):
    plain = examples.garnet(5000, 8, 3, seed=0)
    mdp = MDP(plain.rows, plain.rewards + offset)
    plain = MDP(plain.rows, mdp.rewards - offset)
    found, best = discounted.solve(mdp, 0.9), discounted.solve(plain, 0.9).value
    assert (best - discounted.evaluate(plain, found.policy, 0.9)).max() <= 2 * found.error_bound
    found = average.solve(mdp)
    assert np.abs(found.gain - offset - average.solve(plain).gain).max() <= found.error_bound


def test_ties_that_rounding_flips_back_and_forth_do_not_hold_up_a_solve():
    rng, rows = np.random.default_rng(13), np.arange(5000)
    targets = (rows // 2 + rng.choice([-1, 1, 50, -50], 5000)).clip(0, 2499)
    moves = sparse.csr_array((np.ones(5000), (rows, targets)), (5000, 2500))
    mdp = MDP(moves, np.round(2 * rng.random((2500, 2))))
    patient = discounted.solve(mdp, 1 - 2e-6).value * 2e-6
    assert average.solve(mdp).gain == pytest.approx(patient, abs=1e-3)


def test_huge_penalties_that_can_be_avoided_change_no_gain():
    for seed in range(6):
        plain = examples.garnet(600, 2, 1, seed)
        doomed = (np.random.default_rng(seed).random((600, 2)) < 0.3) & [False, True]
        found = average.solve(MDP(plain.rows, np.where(doomed, -1e15, plain.rewards)))
        milder = average.solve(MDP(plain.rows, np.where(doomed, -1e6, plain.rewards))).gain
        assert np.abs(found.gain - milder).max() <= found.error_bound + 1e-7


def test_symmetric_actions_tie_in_a_model_that_is_solved_by_sweeps():
    half = examples.garnet(300, 2, 5, seed=1)
    mirror = sparse.csr_array((half.rows.data, half.rows.indices + 300, half.rows.indptr))
    own = sparse.hstack([half.rows, sparse.csr_array((600, 300))])
    rows = sparse.vstack([own, mirror], format="csr")[np.arange(1200).reshape(2, -1).T.ravel()]
    mdp = MDP(sparse.vstack([rows, rows]), np.tile(np.repeat(half.rewards, 2, axis=1), (2, 1)))
    for found in discounted.solve(mdp, 0.95), average.solve(mdp):
        assert (found.optimal_actions.sum(axis=1) == 2).all() and not (found.policy % 2).any()


def test_a_large_model_with_two_gains():
    parts = [examples.garnet(400, 3, 4, seed) for seed in (0, 1)]
    both = MDP(sparse.block_diag([p.rows for p in parts]), np.vstack([p.rewards for p in parts]))
    apart, together = [average.solve(part) for part in parts], average.solve(both)
    assert together.gain == pytest.approx(np.concatenate([s.gain for s in apart]), abs=1e-8)
    assert together.bias == pytest.approx(np.concatenate([s.bias for s in apart]), abs=1e-6)


def test_gaps_price_each_action():
    exact = average.solve(examples.model_b(Fraction(1, 4), Fraction(3, 4)))
    assert exact.gaps.tolist() == [[Fraction(1, 2), 0]] * 2
    assert average.solve(compressed(examples.taxicab())).gaps[1, 2] == INF


def maze(width, seed):
    """Deterministic moves among walls, which cut off some cells. Half the moves cost 1."""
    rng, size = np.random.default_rng(seed), width**2
    wall, cells = rng.random(size) < 0.35, np.arange(size)[:, None]
    x = np.clip(cells // width + [0, 1, 0, -1], 0, width - 1)
    y = np.clip(cells % width + [1, 0, -1, 0], 0, width - 1)
    successors, order = np.where(wall[x * width + y], cells, x * width + y), rng.permutation(size)
    successors = np.argsort(order)[successors[order]]
    moves = sparse.eye_array(size, format="csr")[successors.ravel()]
    return MDP(moves, -1.0 * (rng.random((size, 4)) < 0.5)), successors


def test_a_maze_with_several_gains_and_hardly_any_discount():
    mdp, successors = maze(40, seed=0)
    best = average.solve(mdp)
    assert np.ptp(best.gain) > 0.1
    assert best.gain[successors].max(axis=1) == pytest.approx(best.gain)
    assert average.evaluate(mdp, best.policy).gain == pytest.approx(best.gain)
    for discount in 1 - 1e-10, 1 - 1e-14:
        value = discounted.solve(mdp, discount).value
        assert (1 - discount) * value == pytest.approx(best.gain, abs=1e-5)


def with_trap(mdp, penalty):
    """One more state, which pays the penalty for ever. Action 0 of state 0 leads there."""
    size, n_actions = mdp.rewards.shape
    moves = sparse.block_diag([mdp.rows, np.ones((n_actions, 1))], format="lil")
    moves[0] = np.eye(1, size + 1, size)
    return MDP(moves, np.vstack([mdp.rewards, np.full(n_actions, penalty)]))


@pytest.mark.parametrize("size", [150, 1200])
def test_a_huge_penalty_does_not_drown_the_other_values(size):
    mdp = examples.garnet(size, 3, 3, seed=0)
    rewards = mdp.rewards.copy()
    rewards[0, 0] = -INF
    truth = discounted.solve(MDP(mdp.rows, rewards), 0.9)
    found = discounted.solve(with_trap(mdp, -1e30), 0.9)
    assert found.value == pytest.approx([*truth.value, -1e31], abs=1e-7, rel=1e-12)
    assert found.policy[:-1].tolist() == truth.policy.tolist()
    gain = average.solve(MDP(mdp.rows, rewards)).gain
    assert average.solve(with_trap(mdp, -1e30)).gain == pytest.approx([*gain, -1e30], abs=1e-7)


def test_a_task_that_ends_keeps_its_digits_next_to_discount_one():
    size, discount = 200, 1 - 1e-13
    moves = sparse.eye_array(size, format="csr")[np.maximum(np.arange(size) - 1, 0)]
    mdp = MDP(moves, -0.1 * (np.arange(size)[:, None] > 0))
    assert discounted.solve(mdp, discount).value == pytest.approx(-0.1 * np.arange(size), abs=1e-8)


def test_a_symbolic_discount_in_a_model_of_some_size():
    mdp, g = examples.random_rational(12, 1, seed=0, successors=2), sympy.Symbol("g")
    formulas = discounted.evaluate(mdp, [0] * 12, g)
    truth = discounted.evaluate(mdp, [0] * 12, Fraction(2, 3))
    assert [formula.subs(g, Fraction(2, 3)) for formula in formulas] == list(truth)


def test_value_iteration_stops_where_rounding_makes_it_cycle():
    *_, last = discounted.value_iteration(MDP([[[0, 1]], [[1, 0]]], [[1], [-1]]), 0.99, tol=0)
    assert np.abs(last.value - np.array([1, -1]) / 1.99).max() <= last.error_bound < 1e-9


def test_an_unlikely_climb_to_a_better_class_is_found_in_a_large_model():
    """Idling pays 1. A ladder, climbed with chance 1/2 a rung, leads to a state that pays 2."""
    size = 150
    moves, rewards = np.zeros((size, 2, size)), np.zeros((size, 2))
    for rung in range(size - 1):
        moves[rung, :, [0, rung + 1]] = 0.5
    moves[0, 0], moves[-1, :, -1] = np.eye(size)[0], 1
    rewards[0, 0], rewards[-1] = 1, 2
    found = average.solve(MDP(moves, rewards))
    assert found.gain == pytest.approx(2) and found.policy[0] == 1
