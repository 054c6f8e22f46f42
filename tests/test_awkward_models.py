"""Models of every awkward kind, on both sides of each threshold, against independent answers."""

import os
import subprocess
import sys
from fractions import Fraction

import awkward
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from adaptmdp import MDP, average, chains, discounted

INF = float("inf")
SIZES = 12, 64, 65, 201, 420


def cases(families):
    return [
        pytest.param(family, size, id=f"{family.__name__}-{size}")
        for family in families
        for size in SIZES
    ]


@pytest.mark.parametrize(("family", "size"), cases(awkward.ENDLESS + awkward.ENDING))
def test_discounted_values_lie_within_their_bound(family, size):
    mdp = family(np.random.default_rng(size), size)
    for discount in 0.9, 0.999:
        found, truth = discounted.solve(mdp, discount), awkward.reference(mdp, discount)
        slack = found.error_bound + 1e-14 * np.abs(truth).max() / (1 - discount)
        assert np.abs(found.value - truth).max() <= slack and found.error_bound <= 1e-8
        assert np.abs(discounted.evaluate(mdp, found.policy, discount) - truth).max() <= 2 * slack


@pytest.mark.parametrize(("family", "size"), cases(awkward.ENDLESS))
def test_no_patient_policy_beats_the_gain(family, size):
    mdp = family(np.random.default_rng(size), size)
    found, patient = average.solve(mdp), discounted.solve(mdp, 1 - 1e-13)
    earned, rival = (average.evaluate(mdp, best.policy).gain for best in (found, patient))
    assert np.abs(earned - found.gain).max() <= found.error_bound + 1e-13 <= 1e-8
    assert (rival <= found.gain + found.error_bound + 1e-13).all()
    assert np.isfinite(found.bias).all()


@pytest.mark.parametrize(("family", "size"), cases(awkward.ENDING))
def test_total_reward_agrees_with_a_linear_programme(family, size):
    """The value is the least v with r + P v <= v that is at least 0 wherever one can rest."""
    mdp = family(np.random.default_rng(size), size)
    found, resting = discounted.solve(mdp, 1), np.ones(mdp.n_states, bool)
    for _ in range(mdp.n_states):
        stays = (mdp.rows @ ~resting == 0).reshape(mdp.rewards.shape)
        resting = (stays & (mdp.rewards == 0)).any(axis=1)
    own = sparse.kron(sparse.eye_array(mdp.n_states), np.ones((mdp.n_actions, 1)))
    limits = [(0 if rests else None, None) for rests in resting]
    truth = linprog(np.ones(mdp.n_states), mdp.rows - own, -mdp.rewards.ravel(), bounds=limits).x
    assert found.value == pytest.approx(truth, abs=1e-4) and found.error_bound <= 1e-8
    assert discounted.evaluate(mdp, found.policy, 1) == pytest.approx(found.value, abs=1e-8)


def test_a_lake_on_which_policies_linger_is_solved():
    mdp = awkward.lake(np.random.default_rng(1), 2500)
    found, patient = discounted.solve(mdp, 1), discounted.solve(mdp, 1 - 1e-10)
    assert found.value == pytest.approx(patient.value, abs=1e-5) and found.error_bound <= 1e-8
    assert (found.value >= patient.value - 2e-8).all()
    assert discounted.evaluate(mdp, found.policy, 1) == pytest.approx(found.value, abs=1e-8)


@pytest.mark.parametrize("size", [700, 3000])
def test_two_wells_parted_by_more_than_floats_can_span(size):
    """By symmetry each well holds half of the time, and is geometric with ratio 1/8."""
    up = np.where(np.arange(size) < size // 2, 0.1, 0.8)
    moves = sparse.diags_array([0.9 - up[1:], up[:-1]], offsets=[-1, 1])
    moves = moves + sparse.diags_array(1 - moves.sum(axis=1))
    assert chains.stationary(moves)[[0, 1, -1]] == pytest.approx([7 / 16, 7 / 128, 7 / 16])
    found = average.solve(MDP(moves, np.arange(size)[:, None] / size))
    assert found.gain == pytest.approx((size - 1) / size / 2)
    assert found.bias[[0, -1]].tolist() == [-INF, INF]


def inward_walk(half, quits):
    """The middle state decides, 9 to 1, by which end the walk will leave. The last one pays."""
    size = 2 * half + 1
    moves, rewards = np.zeros((size, 3, size)), np.zeros((size, 3))
    for state in range(1, size - 1):
        moves[state, :, state + 1] = up = 0.75 if state < half else 0.25
        moves[state, :, state - 1] = 1 - up
    moves[half, :, half - 1], moves[half, :, half + 1] = (0.875, 0.125, 0.5), (0.125, 0.875, 0.5)
    if quits:
        moves[half, 2] = (np.eye(size)[0] + np.eye(size)[-1]) / 2
    moves[0, :, 0] = moves[-1, :, -1] = rewards[-1] = 1
    return MDP(moves, rewards)


@pytest.mark.parametrize("quits", [False, True])
@pytest.mark.parametrize("half", [5, 20, 36, 70, 300])
def test_a_choice_behind_a_rare_exit_is_right_or_refused(half, quits):
    try:
        assert average.solve(inward_walk(half, quits)).gain[half] == pytest.approx(0.875)
    except ValueError as error:
        assert "rounding" in str(error) and half > 50


@pytest.mark.parametrize("one", [1.0, Fraction(1)])
def test_a_dead_end_is_worth_minus_infinity_and_spoils_no_other_state(one):
    half, rare = one / 2, one / 2**70
    moves = [
        [[half, half, 0, 0], [0, one - rare, rare, 0]],
        [[0, 1, 0, 0]] * 2,
        [[0, 0, 1, 0]] * 2,
        [[0, one - rare, rare, 0]] * 2,
    ]
    mdp = MDP(moves, [[-1, -1], [0, 0], [-1, -2], [5, 5]])
    found = discounted.solve(mdp, 1)
    assert list(found.value) == [-2, 0, -INF, -INF] and found.policy[0] == 0
    assert list(discounted.evaluate(mdp, found.policy, 1)) == [-2, 0, -INF, -INF]
    with pytest.raises(ValueError, match="state 2 recurs forever"):
        discounted.evaluate(mdp, [1, 0, 0, 0], 1)


@pytest.mark.parametrize("one", [1.0, Fraction(1)])
def test_waiting_for_free_ties_with_progress_but_is_not_chosen(one):
    found = discounted.solve(MDP(np.eye(2, dtype=int)[[0, 1, 1, 1]], [[0, one], [0, 0]]), 1)
    assert found.optimal_actions.all() and found.policy[0] == 1 and found.value[0] == 1


def test_a_long_line_of_states_that_all_risk_a_dead_end():
    """Each may wait, or step towards state 0, which pays for ever, at the chance of ending."""
    size = 20_000
    states, rewards = np.arange(size), -np.ones((size, 2))
    targets = np.stack([np.c_[states, states], np.c_[states - 1, 0 * states + size - 1]], axis=1)
    targets[0], targets[-1], rewards[-1] = 0, size - 1, 0
    value = discounted.solve(awkward.model(targets, 0.5, rewards), 1).value
    assert value[-1] == 0 and (value[:-1] == -INF).all()


@pytest.mark.parametrize(("there", "back"), [(1, -1), (2, -1)])
def test_a_dead_end_that_costs_nothing_on_balance_is_refused(there, back):
    with pytest.raises(ValueError, match="needs a task that ends"):
        discounted.solve(MDP(np.eye(3)[[0, 2, 1], None], [[0], [there], [back]]), 1)


def test_a_tiny_reward_that_can_be_earned_for_ever_is_refused():
    with pytest.raises(ValueError, match="state 0 recurs forever"):
        discounted.solve(MDP(np.eye(2)[[0, 1, 1, 1]], [[1e-20, 1], [0, 0]]), 1)


def test_costs_that_differ_by_less_than_rounding_add_up_over_a_long_task():
    """Two states alternate for some 2⁴⁶ steps. The second action is cheaper by a thousandth."""
    moves = np.array([[[0, 1 - 2.0**-45, 2.0**-45]] * 2, [[1, 0, 0]] * 2, [[0, 0, 1]] * 2])
    found = discounted.solve(MDP(moves, [[-1, -1], [-1, -1 + 2.0**-10], [0, 0]]), 1)
    truth = -(2.0**45) - (2.0**45 - 1) * (1 - 2.0**-10)
    assert abs(found.value[0] - truth) <= found.error_bound <= 1e-9 * abs(truth)


def test_a_better_cycle_is_not_hidden_by_a_huge_bias():
    """States 0 and 1 can cycle for nearly 3 a step. Other actions wait for ages, and earn less."""
    rare, rarer, rarest = 2.0**-20, 2.0**-30, 2.0**-45
    # For each action: the usual successor, a rare one with its chance, and the reward.
    actions = [
        [(2, 2, 0, 3), (0, 1, rare, 3)],
        [(1, 3, rarest, 0), (0, 0, 0, 0)],
        [(1, 2, rarer, 3), (3, 3, 0, 1)],
        [(3, 3, 0, 0), (4, 5, rarer, 1)],
        [(5, 5, 0, 2), (5, 2, rarest, 2)],
        [(7, 7, 0, 2), (5, 4, rarer, 0)],
        [(4, 4, 0, 1), (4, 4, 0, 1)],
        [(5, 6, rarest, 0), (7, 6, rare, 1)],
    ]
    table = np.array(actions)
    targets, chance = table[..., :2].astype(int), table[..., 2]
    chances = np.stack([1 - chance, chance], axis=2)
    mdp = awkward.model(targets, chances, table[..., 3])
    assert average.solve(mdp).gain == pytest.approx(3 / (1 + rare), abs=1e-8)


@pytest.mark.parametrize("lap", [(-1, -3), (1, -3), (1, -1)])
def test_a_rare_prize_is_found_beside_a_cycle_that_earns_and_pays(lap):
    """Quit for 1, or climb for free until 60 heads in a row pay 2. The cycle lies apart."""
    top = 60
    targets, rewards = np.full((top + 3, 2, 2), top), np.zeros((top + 3, 2))
    targets[: top - 1, 1] = np.c_[np.arange(1, top), np.zeros(top - 1)]
    targets[top + 1], targets[top + 2, 0] = top + 2, top + 1
    rewards[: top - 1, 0], rewards[top - 1], rewards[top + 1], rewards[top + 2, 0] = 1, 2, *lap
    found = discounted.solve(awkward.model(targets, 0.5, rewards), 1)
    assert abs(found.value[0] - 2) <= found.error_bound <= 1e-8 and found.policy[0] == 1


@pytest.mark.parametrize(("stake", "fee"), [(1, 1e-15), (1e6, 1e-8)])
def test_a_slight_fee_for_staying_at_rest_is_never_paid_for_ever(stake, fee):
    moves = np.eye(4)[[[1, 2, 1], [0, 0, 0], [3, 3, 3], [3, 3, 3]]]
    mdp = MDP(moves, [[-fee, -stake, 0], [0] * 3, [stake] * 3, [0] * 3])
    assert discounted.evaluate(mdp, discounted.solve(mdp, 1).policy, 1)[0] == 0


@pytest.mark.parametrize("size", [80, 300])
def test_the_best_bias_is_found_between_two_parts_with_equal_gains(size):
    """Rewards are 1 plus a fall in potential, and action 1 pays less, so action 0 is the best."""
    for seed in range(25):
        rng, states = np.random.default_rng(seed), np.arange(size)[:, None, None]
        small, large = rng.integers(3, size=(size, 2, 3)), rng.integers(3, size // 2, (size, 2, 3))
        targets = np.where((states < 3) ^ np.array([False, False, True]), small, large)
        targets[size // 2 :] = rng.integers(size, size=(size // 2, 2, 3))
        chances, potential = np.array([0.5 - 5e-10, 0.5 - 5e-10, 1e-9]), rng.normal(size=size)
        rewards = 1 + potential[:, None] - potential[targets] @ chances
        rewards[:, 1] -= 0.1 + rng.random(size)
        assert not average.solve(awkward.model(targets, chances, rewards)).policy.any()


@pytest.mark.parametrize("scale", [1e-300, 1e-270, 1e299])
@pytest.mark.parametrize("family", [awkward.maze, awkward.trap])
def test_rewards_near_the_ends_of_the_range_of_floats_only_scale_the_answer(family, scale):
    mdp = family(np.random.default_rng(1), 81)
    scaled = MDP(mdp.rows, mdp.rewards * scale)
    assert average.solve(scaled).gain / scale == pytest.approx(average.solve(mdp).gain, abs=1e-7)
    if family in awkward.ENDING and scale < 1:
        found, truth = discounted.solve(scaled, 1), discounted.solve(mdp, 1, 0).value
        assert abs(found.value / scale - truth).max() <= found.error_bound / scale <= 1e-6


@pytest.mark.parametrize("seed", range(20))
def test_a_lake_that_is_barely_slippery_gets_an_answer(seed):
    targets, chances, hole = awkward.slippery_grid(np.random.default_rng(seed), 900, 0.01, 0.25)
    mdp = awkward.model(targets, chances, (targets == 899) @ chances * ~hole[:, None])
    found, patient = discounted.solve(mdp, 1), discounted.solve(mdp, 1 - 1e-12)
    assert (patient.value - patient.error_bound <= found.value + found.error_bound).all()
    assert abs(discounted.evaluate(mdp, found.policy, 1) - found.value).max() <= found.error_bound
    assert found.error_bound <= 1e-5


def test_the_least_float_as_a_penalty_is_as_good_as_forbidding():
    mdp = awkward.maze(np.random.default_rng(0), 200)
    barred = np.where(np.arange(mdp.rewards.size).reshape(-1, 4) % 7 == 3, -INF, mdp.rewards)
    for discount in 0.99, 1 - 1e-7, 1:
        forbidden, dear = (
            discounted.solve(MDP(mdp.rows, rewards), discount, 0)
            for rewards in (barred, np.nan_to_num(barred))
        )
        assert dear.value == pytest.approx(forbidden.value, abs=1e-9)


@pytest.mark.parametrize("services", [(0.2, 0.5), (0.5, 0.2)])
def test_a_queue_that_one_action_would_keep_full_for_ages(services):
    length = np.arange(1000)
    targets = (length[:, None, None] + [[1, -1, 0]] * 2).clip(0, 999) * (length > 0)[:, None, None]
    chances = [[0.5, service, 0.5 - service] for service in services]
    found = average.solve(awkward.model(targets, chances, -np.c_[length, length]))
    assert (found.gain == 0).all() and (found.policy[1:] == services.index(0.5)).all()


def test_a_loose_bound_allows_for_its_own_rounding():
    """The gain is the tiny reward, at the very top of a span that reaches far below it."""
    moves = sparse.csr_array([[0, 1], [1, 0], [1, 0], [0.625, 0.375]])
    for cost in np.linspace(0.5, 0.9, 30):
        small = MDP(moves, [[-0.79, 1e-13], [-1.49, -cost]])
        mdp = MDP(
            sparse.vstack([small.rows] * 40, format="csr") @ sparse.eye_array(2, 80),
            np.tile(small.rewards, (40, 1)),
        )
        found = average.solve(mdp, 1e-3)
        assert abs(Fraction(found.gain[0]) - Fraction(1e-13)) <= found.error_bound


@pytest.mark.parametrize("seed", range(30))
def test_rows_in_any_stored_order_give_the_same_model(seed):
    """One row has its columns swapped, repeated, or joined by a stored zero."""
    rng = np.random.default_rng(seed)
    columns = np.sort(rng.permuted(np.tile(np.arange(6), (12, 1)), axis=1)[:, :3])
    chances, row = np.tile([0.5, 0.25, 0.25], (12, 1)), rng.integers(12)
    if seed % 3 == 2:
        chances[row] = rng.permutation([0.5, 0.5, 0])
    else:
        columns[row] = columns[row, [[1, 0, 2], [0, 2, 2]][seed % 3]]
    given = sparse.csr_array((chances.ravel(), columns.ravel(), 3 * np.arange(13)), (12, 6))
    rows = MDP(given, np.zeros((6, 2))).rows
    assert rows.nnz == np.count_nonzero(given.toarray()) and (rows != given).nnz == 0
    assert all((np.diff(own) > 0).all() for own in np.split(rows.indices, rows.indptr[1:-1]))


def test_equal_rewards_get_a_bound_of_rounding():
    rng, size = np.random.default_rng(1), 3000
    targets = (np.arange(size)[:, None, None] + rng.integers(-20, 21, (size, 3, 1))).clip(
        0, size - 1
    )
    found = average.solve(awkward.model(targets, 1, np.full((size, 3), 0.3)))
    assert found.gain == pytest.approx(0.3, abs=1e-14) and found.error_bound <= 1e-14


def test_everything_runs_with_the_compiler_switched_off():
    program = """
import awkward, numpy as np
from adaptmdp import average, discounted, examples, finite_horizon, learners, simulate
for family, size in (awkward.mixing, 9), (awkward.mixing, 60), (awkward.holes, 200):
    mdp = family(np.random.default_rng(0), size)
    error = discounted.solve(mdp, 0.999).value - awkward.reference(mdp, 0.999)
    assert abs(error).max() < 1e-7 and average.solve(mdp).error_bound < 1e-7
    assert np.isfinite([average.solve(mdp).bias, finite_horizon.solve(mdp, 3).value[0]]).all()
assert discounted.solve(awkward.free_loops(np.random.default_rng(0), 60), 1).error_bound < 1e-7
simulate(examples.taxicab(), learners.PosteriorSampling(), 200)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "error", "-c", program]
    subprocess.run(command, cwd=os.path.dirname(__file__), env=environment, check=True)
