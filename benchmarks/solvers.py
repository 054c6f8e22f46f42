"""`MDP(...)` and a solve, beside the best method of the best peer."""

import sys
from functools import partial

import numpy as np

from adaptmdp import MDP, average, discounted

from . import peers
from .timing import Row, race, require, seconds
from .workloads import dense, garnet, grid, landscape, paid_by_state, queue, shuffled

# A name, the model, and whether a peer can afford to factorise it.
MAIN = [
    ("Tiny, 5 × 3", partial(dense, 5, actions=3), True),
    ("Dense, 1,000 × 10", dense, True),
    ("Garnet, 10⁴ × 5", garnet, False),
    ("Garnet, 10⁵ × 5", partial(garnet, 10**5), False),
    ("Grid, 200² × 4", grid, False),
    ("Queue, 5,000 × 5", queue, True),
]
VARIED = [
    ("Dense, 30 × 4", partial(dense, 30, 1, 4), True),
    ("Dense, 200 × 2", partial(dense, 200, 2, 2), True),
    ("Dense, 400 × 50", partial(dense, 400, 3, 50), True),
    ("Dense, 1,000 × 10, paid by state", lambda: paid_by_state(*dense(seed=4)), True),
    ("Garnet, 500 × 3", partial(garnet, 500, 5, 3), True),
    ("Garnet, 3·10⁴ × 2, 3 successors", partial(garnet, 30_000, 6, 2, 3), False),
    ("Garnet, 5,000 × 40", partial(garnet, 5000, 7, 40), False),
    ("Garnet, 3·10⁴ × 5, paid by state", lambda: paid_by_state(*garnet(30_000, 8)), False),
    ("Grid, 40² × 4", partial(grid, 40, 9), True),
    ("Grid, 120² × 4, slippery", partial(grid, 120, 10, 0.5), False),
    ("Grid, 150² × 4, shuffled", lambda: shuffled(*grid(150, 11)), False),
    ("Grid, 60² × 4, no goal", partial(landscape, 60, 0), True),
    ("Grid, 80² × 4, no goal", partial(landscape, 80, 14), True),
    ("Queue, 20,000 × 3", partial(queue, 20_000, 12, 3), True),
    ("Queue, 5,000 × 5, shuffled", lambda: shuffled(*queue(seed=13)), True),
]
DISCOUNTS = {"0.95": 0.95, "0.999": 0.999, "average": 1.0}


def ours(transitions, rewards, discount, tol=peers.TOL):
    mdp = MDP(transitions, rewards)
    if discount < 1:
        return discounted.solve(mdp, discount, tol).value
    return average.solve(mdp, tol).gain


def reference(transitions, rewards, discount):
    """The answer, enclosed by one Bellman step in plain NumPy, so that no solver is trusted."""
    mdp = MDP(transitions, rewards)
    h = discounted.solve(mdp, discount, 0).value if discount < 1 else average.solve(mdp, 0).bias
    h = h - h.mean()
    q = rewards + discount * (transitions.reshape(rewards.size, -1) @ h).reshape(rewards.shape)
    residual = q.max(axis=1) - h
    horizon = 1 / (1 - discount) if discount < 1 else 1
    require(np.ptp(residual) * horizon < peers.TOL / 10, "the reference")
    return (discount < 1) * h + residual.mean() * horizon


def compare(transitions, rewards, discount, factorise):
    """Our time, and that of each peer's best method among those that get the answer right."""
    truth = reference(transitions, rewards, discount)

    def is_right(call):
        return np.abs(call() - truth).max() <= 1.1 * peers.TOL

    calls = {"adaptmdp": partial(ours, transitions, rewards, discount)}
    require(is_right(calls["adaptmdp"]), "adaptmdp")
    trials = {}
    for family in peers.methods(transitions, rewards, discount, factorise):
        names = list(family)
        middle = len(names) // 2
        # From the middle of a family outwards, for as long as the times do not grow much.
        for side in names[middle:], names[:middle][::-1]:
            for name in side:
                if is_right(family[name]):
                    calls[name], trials[name] = family[name], seconds(family[name])
                    if trials[name] > 1.3 * min(trials[n] for n in names if n in trials) + 1e-3:
                        break
    shortlist = sorted(trials, key=trials.get)[: 3 if min(trials.values()) > 1e-3 else None]
    return race({name: calls[name] for name in ["adaptmdp", *shortlist]}, least=9)


def run(workloads, target):
    """One row for each model and discount."""
    for name, make, factorise in workloads:
        tables = make()
        for label, discount in DISCOUNTS.items():
            times = compare(*tables, discount, factorise)
            own, peer = times.pop("adaptmdp"), min(times, key=times.get)
            if peer.startswith("mdpsolver") and len(tables[1]) <= 5:
                # Five states time little but the call, and mdpsolver's is C++ throughout.
                yield Row(f"{name}, {label}", own, peer, times[peer])
                peer = min((method for method in times if "quantecon" in method), key=times.get)
            yield Row(f"{name}, {label}", own, peer, times[peer], target)


if __name__ == "__main__":  # Optionally with words from the names of the models to time.
    chosen = [w for w in MAIN + VARIED if any(word in w[0] for word in sys.argv[1:] or [""])]
    for row in run(chosen, None):
        print(row, flush=True)
