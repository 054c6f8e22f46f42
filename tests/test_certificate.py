"""Which fast route a model takes, and that none of them can get a wrong answer past the test."""

import ast
from pathlib import Path

import awkward
import numpy as np
import pytest
from scipy import sparse

from adaptmdp import MDP, average, discounted, examples
from adaptmdp._core.arithmetic import Kind
from adaptmdp._solving import certificate, goal
from adaptmdp._solving.fast import banded, components, evaluation, following, search, sweeps


def made(family, size):
    return family(np.random.default_rng(0), size)


def wide(rng, size):
    """Long rows and many actions, in two halves that are seldom left."""
    moves = rng.random((size, 8, size))
    moves[: size // 2, :, size // 2 :] *= 1e-4
    moves[size // 2 :, :, : size // 2] *= 1e-4
    return MDP(moves / moves.sum(axis=2, keepdims=True), rng.random((size, 8)))


def open_field(rng, size):
    """Sure steps that cost 1 each, until a corner. A backup carries the news by one cell."""
    targets, chances, hole = awkward.slippery_grid(rng, size, 0, 0)
    return awkward.model(targets, chances, -np.ones((len(hole), 4)) * ~hole[:, None])


@pytest.mark.parametrize(
    ("family", "size", "discount", "method"),
    [
        (awkward.mixing, search.FEW_STATES, 0.99, banded.Banded),
        (awkward.mixing, search.FEW_STATES + 1, 0.99, sweeps.Sweeps),
        (awkward.mixing, 2000, 1.0, sweeps.Sweeps),
        (awkward.ties, 100, 0.9, banded.Banded),
        (awkward.holes, 900, 0.9, sweeps.Sweeps),
        (awkward.holes, 900, 0.999, components.Components),
        (awkward.periodic, 900, 1.0, sweeps.Sweeps),
        (awkward.holes, 900, 1.0, components.Components),
        (awkward.amounts, 300, 0.999, sweeps.Sweeps),
        (awkward.renewal, 900, 0.9999, sweeps.Sweeps),
        (awkward.trap, 900, 1.0, sweeps.Sweeps),
        (open_field, 900, 0.95, components.Components),
        (wide, 100, 0.999, banded.Banded),
    ],
)
def test_the_route_that_a_model_takes(family, size, discount, method):
    found = search.Search(made(family, size).pairs, discount)
    found.values(1e-9)
    assert type(found.method) is method


@pytest.mark.parametrize("discount", [0.95, 0.9999, 1.0])
@pytest.mark.parametrize("accuracy", [0, 1e-15, 1e-14, 1e-13, 1e-12])
def test_sweeps_stop_at_the_limit_of_rounding_and_need_no_other_method(discount, accuracy):
    found = search.Search(examples.garnet(3000, 4, 10, 0).pairs, discount)
    found.values(accuracy)
    assert found.has_converged and type(found.method) is sweeps.Sweeps


def test_a_search_that_can_neither_iterate_nor_eliminate_soon_gives_up(monkeypatch):
    mdp, honest, rounds = made(awkward.nearly_split, 2100), evaluation.Evaluator.evaluate, []
    monkeypatch.setattr(evaluation, "MAX_FILLED_BLOCK", 0)
    monkeypatch.setattr(
        evaluation.Evaluator, "evaluate", lambda *a, **k: rounds.append(honest(*a, **k))
    )
    with pytest.raises(ValueError, match="rounding hides"):
        discounted.solve(mdp, 1 - 1e-13)
    assert len(rounds) < components.MAX_ROUNDS / 4


def test_only_actions_that_are_amounts_are_climbed():
    rng = np.random.default_rng(0)
    unordered = awkward.random_moves(rng, rng.integers(300, size=(300, 40, 2)))
    for mdp, climbs in (made(awkward.amounts, 300), True), (unordered, False):
        assert search.Search(mdp.pairs, 0.9).method._climbs == climbs


@pytest.mark.parametrize("size", [40, 600])
@pytest.mark.parametrize("link", [0, 1e-9, 0.3])
def test_a_chain_is_seen_to_mix_only_if_its_halves_are_well_joined(size, link):
    """The halves are copies and so have equal gains, which no residual can tell apart."""
    for seed in range(20):
        half = awkward.mixing(np.random.default_rng(seed), size // 2)
        moves, rewards = half.chain(np.zeros(size // 2, int))
        moves = sparse.kron([[1 - link, link], [link, 1 - link]], moves, "csr")
        found = search.Search(MDP(moves, np.tile(rewards, 2)[:, None]).pairs, 1.0)
        found.values(1e-9)
        assert found.has_converged and found.mixes() == (link == 0.3)


@pytest.mark.parametrize("family", awkward.ENDING)
@pytest.mark.parametrize("offset", [0, -2.5])
def test_a_goal_gives_the_gain_and_bias_that_fractions_do(family, offset):
    mdp = made(family, 81)
    mdp = MDP(mdp.rows, mdp.rewards + offset)
    found, truth = average.solve(mdp), average.solve(mdp.as_kind(Kind.RATIONAL))
    assert (goal.solve(mdp.pairs, 1e-8) is None) == (family is awkward.bonuses)
    assert found.gain == pytest.approx(truth.gain.astype(float), abs=1e-8)
    for bias in found.bias, average.evaluate(mdp, found.policy).bias:
        assert bias == pytest.approx(truth.bias.astype(float), abs=1e-8)


def test_a_cycle_that_outearns_the_goal_is_not_passed_over():
    """Stop for a prize of 5 and then 1 a step, or go round a ring that pays 1.02 on average."""
    states, rewards = np.arange(100), np.tile([0.0, 5], (100, 1))
    targets = np.c_[states % 99 + 1, 0 * states]
    targets[0], rewards[0], rewards[1:, 0] = 0, 1, np.resize([4.06, -1, 0], 99)
    rewards[2:, 1] = 0
    mdp = awkward.model(targets[..., None], 1, rewards)
    assert goal._likely_gain(mdp.pairs) == 1
    assert average.solve(mdp).gain == pytest.approx(np.r_[1, np.full(99, 1.02)])


def nudge(values):
    values[::3] += 1e-3


def mislead(model, policy):
    policy[::2] = model.first[:-1:2]


# A function of a fast route, a model that goes through it, and what to spoil once it has run.
ROUTES = {
    "banded values": (banded.Banded, "reach", awkward.mixing, 20, lambda s: nudge(s.values)),
    "banded policy": (
        banded.Banded,
        "reach",
        awkward.mixing,
        20,
        lambda s: mislead(s.model, s.policy),
    ),
    "sweeps values": (sweeps.Sweeps, "reach", awkward.mixing, 300, lambda s: nudge(s.values)),
    "sweeps policy": (
        sweeps.Sweeps,
        "reach",
        awkward.mixing,
        300,
        lambda s: mislead(s.model, s.policy),
    ),
    "climb": (
        sweeps.Sweeps,
        "_improve",
        awkward.amounts,
        300,
        lambda s: mislead(s.model, s.policy),
    ),
    "sweeps in place": (
        following.Follower,
        "follow",
        awkward.renewal,
        300,
        lambda s: nudge(s.earlier),
    ),
    "gathered rows": (
        following.Follower,
        "follow",
        awkward.mixing,
        1500,
        lambda s: nudge(s._rows.rewards),
    ),
    "evaluation": (evaluation.Evaluator, "evaluate", awkward.maze, 200, lambda s: nudge(s.values)),
    "components values": (
        components.Components,
        "reach",
        awkward.lake,
        200,
        lambda s: nudge(s.values),
    ),
    "a task that earns": (
        components.Components,
        "reach",
        awkward.bonuses,
        200,
        lambda s: nudge(s.values),
    ),
    "components policy": (
        components.Components,
        "reach",
        awkward.maze,
        200,
        lambda s: mislead(s.model, s.policy),
    ),
    "components NaN": (
        components.Components,
        "reach",
        awkward.holes,
        200,
        lambda s: s.values.fill(np.nan),
    ),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("route", ROUTES)
def test_a_spoilt_route_lets_no_wrong_answer_out(route, monkeypatch):
    owner, name, family, size, spoil = ROUTES[route]
    mdp, honest, calls = made(family, size), getattr(owner, name), []
    solvers = [lambda: discounted.solve(mdp, 0.999), lambda: average.solve(mdp)]
    solvers += [lambda: discounted.solve(mdp, 1)] * (family in awkward.ENDING)
    truths = [solve() for solve in solvers]

    def spoilt(self, *arguments, **options):
        result = honest(self, *arguments, **options)
        calls.append(spoil(self))
        return result

    monkeypatch.setattr(owner, name, spoilt)
    monkeypatch.setattr(components, "MAX_ROUNDS", 30)
    answers = []
    for solve, truth in zip(solvers, truths, strict=True):
        try:
            answers.append((solve(), truth))
        except ValueError as error:
            assert "rounding" in str(error)
    monkeypatch.undo()
    assert calls
    for found, truth in answers:
        if hasattr(truth, "gain"):
            values = found.gain, average.evaluate(mdp, found.policy).gain, truth.gain
        else:
            values = (
                found.value,
                discounted.evaluate(mdp, found.policy, truth.discount),
                truth.value,
            )
        assert np.ptp(values, axis=0).max() <= 2 * (found.error_bound + truth.error_bound) + 1e-12
        assert found.error_bound <= 1e-6


@pytest.mark.parametrize("discount", [0.9, 1.0])
@pytest.mark.parametrize("seed", range(10))
def test_no_guess_gives_a_total_bound_that_is_too_low(seed, discount):
    rng = np.random.default_rng(seed)
    targets, paid = rng.integers(30, size=(30, 2, 3)), rng.normal(size=(30, 2))
    targets[:, :, 0], targets[0], paid[0] = 0, 0, 0
    mdp = awkward.random_moves(rng, targets, paid)
    truth = awkward.reference(mdp, min(discount, 1 - 1e-12))
    guesses = [truth + shift for shift in (-1, -1e-6, 1e-6, 1, 100, np.inf, np.nan)]
    guesses += [abs(truth) + rng.normal(1, 1, 30) for _ in range(20)] + [np.full(30, 1e3)]
    bounds = [certificate.total_bound(mdp.pairs, discount, paid.ravel(), g) for g in guesses]
    assert truth.max() <= min(bounds) <= bounds[-1] < 1e3 and bounds[0] == np.inf


@pytest.mark.parametrize("gain", [0, 1e-12])
def test_a_cycle_that_does_not_lose_has_no_total_bound(gain):
    pairs = MDP(np.eye(3)[[[1, 2], [0, 2], [2, 2]]], np.zeros((3, 2))).pairs.compressed()
    paid, guess = np.array([1, 0, gain - 1, 0, 0, 0]), np.array([10.0, 9, 8])
    assert certificate.total_bound(pairs, 1.0, paid, guess) == np.inf
    assert 1 <= certificate.total_bound(pairs, 1.0, paid - 1e-3 * (paid < 0), guess) < 10


def test_the_certificate_imports_nothing_of_the_search():
    tree = ast.parse(Path(certificate.__file__).read_bytes())
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert modules == {"typing", "model", "_core.arithmetic", "_core.jit", "_core.matrices"}
