"""Building a model and solving it, beside the best method of the best peer."""

import sys
from functools import partial

import numpy as np

from adaptmdp import MDP, average, discounted

from . import peers, textbook
from .timing import Row, race, require, seconds
from .workloads import Tables, dense, garnet, grid, landscape, queue, shuffled

# A name, the model, and whether a peer can afford to factorise it. Where a model comes in two
# sizes, the second was not used for tuning.
TEXTBOOK = [
    ("Growth, 500", textbook.growth, True),
    ("Growth, 900", partial(textbook.growth, 900), True),
    ("Savings, 200 × 7", textbook.savings, True),
    ("Savings, 280 × 9", partial(textbook.savings, 280, 9), True),
    ("Inventory, 300", textbook.inventory, True),
    ("Inventory, 380", partial(textbook.inventory, 380, 25), True),
    ("Perishable stock, 10⁴", textbook.perishable, False),
    ("Car rental, 21²", textbook.car_rental, True),
    ("Tandem queue, 100²", textbook.tandem, False),
    ("Tandem queue, 125²", partial(textbook.tandem, 125), False),
    ("Engine, 175", textbook.engine, True),
    ("Engine, 640", partial(textbook.engine, 640), True),
    ("Job search, 500", textbook.job_search, True),
    ("Airline seats, 300 × 100", partial(textbook.airline, 300, 100), False),
    ("Dealer, 3,000", textbook.dealer, True),
]
# The same for models with a seed. These seeds and sizes, but for the tiny one, are untuned.
SYNTHETIC = [
    ("Tiny, 5 × 3", partial(dense, 5, actions=3), True),
    ("Dense, 36 × 5", partial(dense, 36, actions=5), True),
    ("Dense, 220 × 6", partial(dense, 220, actions=6), True),
    ("Dense, 850 × 7", partial(dense, 850, actions=7), True),
    ("Garnet, 1,200 × 4", partial(garnet, 1200, actions=4), False),
    ("Garnet, 8·10⁴ × 4", partial(garnet, 80_000, actions=4), False),
    ("Grid, 175² × 4", partial(grid, 175), False),
    ("Grid, 115² × 4, shuffled", lambda seed: shuffled(*grid(115, seed)), False),
    ("Grid, 76² × 4, no goal", partial(landscape, 76), True),
    ("Queue, 6,500 × 4", partial(queue, 6500, actions=4), True),
]
SEEDS = 201, 202, 203
DISCOUNTS = {"0.95": 0.95, "0.999": 0.999, "average": None}


def ours(tables, discount, copy=False, tol=peers.TOL):
    if tables.state is None:
        mdp = MDP(tables.rows, tables.rewards, copy=copy)
    else:
        mdp = MDP.from_pairs(*tables, copy=copy)
    return average.solve(mdp, tol) if discount is None else discounted.solve(mdp, discount, tol)


def answer(solution):
    return solution.gain if hasattr(solution, "gain") else solution.value


def reference(tables, discount):
    """The answer, checked by one Bellman step in plain NumPy, so that no solver is trusted."""
    found, (rows, rewards, state, _) = ours(tables, discount, tol=0), tables.by_pair()

    def best(by_pair):
        return np.maximum.reduceat(by_pair, np.flatnonzero(np.diff(state, prepend=-1)))

    if discount is None:  # The two optimality equations of a model with several gains.
        gain, bias = found.gain, found.bias
        keeps = rows @ gain >= gain[state] - 1e-10
        step = best(np.where(keeps, rewards + rows @ bias, -np.inf)) - bias - gain
        error = max(abs(best(rows @ gain) - gain).max(), abs(step).max())
    else:  # The one model at discount 1 has no cycle, so errors add up over its states at most.
        step = best(rewards + discount * (rows @ found.value)) - found.value
        error = abs(step).max() / (1 - discount or 1 / len(step))
    require(error < peers.TOL, "the reference")
    return answer(found)


def rivals(tables, discount, factorise, truth):
    """The quickest few of the peers' methods, among those that get the answer right."""
    calls, trials = {}, {}
    for family in peers.methods(tables, discount, factorise):
        names = list(family)
        middle = len(names) // 2
        # From the middle of a family outwards, for as long as the times shrink.
        for side in names[middle:], names[:middle][::-1]:
            for name in side:
                if np.abs(family[name]() - truth).max() <= peers.allowed_error(discount, truth):
                    calls[name], trials[name] = family[name], seconds(family[name])
                    if trials[name] > 1.1 * min(trials[n] for n in names if n in trials):
                        break
    quickest = min(trials.values())
    return {name: call for name, call in calls.items() if trials[name] <= 1.3 * quickest}


def row(work, problems, target, error=peers.TOL):
    """Race on each problem, and report the one with the median lead."""
    found = []
    for tables, discount, truth, calls in problems:
        own = {copy: partial(ours, tables, discount, copy) for copy in (False, True)}
        require(np.abs(answer(own[False]()) - truth).max() <= 1.1 * error, work)
        times = race(own | calls, least=3)
        shared, copied, peer = times.pop(False), times.pop(True), min(times, key=times.get)
        found.append(Row(work, shared, peer, times[peer], target, copied=copied))
    return sorted(found, key=lambda row: row.lead)[len(found) // 2]


def problem(tables, discount, factorise):
    truth = reference(tables, discount)
    return tables, discount, truth, rivals(tables, discount, factorise, truth)


def real_models(is_average, models=TEXTBOOK):
    for name, make, factorise in models:
        tables, discount = make()
        if not is_average:
            yield row(f"{name}, {discount:g}", [problem(tables, discount, factorise)], 2)
        elif discount < 1:
            yield row(name, [problem(tables, None, factorise)], 1)


def synthetic_models(models=SYNTHETIC):
    for name, make, factorise in models:
        seeded = [Tables(*make(seed=seed)) for seed in SEEDS]
        for label, discount in DISCOUNTS.items():
            yield row(f"{name}, {label}", [problem(t, discount, factorise) for t in seeded], 1.2)


if __name__ == "__main__":  # Optionally with words from the names of the models to time.
    real, made = (
        [model for model in models if any(word in model[0] for word in sys.argv[1:] or [""])]
        for models in (TEXTBOOK, SYNTHETIC)
    )
    for rows in real_models(False, real), real_models(True, real), synthetic_models(made):
        for found in rows:
            print(found, flush=True)
