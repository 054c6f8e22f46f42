"""How a model of floats is solved. The textbook algorithms are in `discounted` and `average`.

- `fast` proposes values, and `certificate` decides whether they are right. `enclosure` joins the
  two, and is all that a discount below 1 needs.
- `total` turns the total reward into a stochastic shortest path problem, and `gains` does the same
  for several gains, as `goal` does for the bias. `shortest_path` solves those.
- `solutions` and `reports` hold the results. `series` evaluates a policy for a symbolic discount,
  and `mixing` for a large chain that mixes fast.
"""
