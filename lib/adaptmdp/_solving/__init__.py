"""How a known model is solved. `discounted`, `average` and `finite_horizon` are the public face.

- `plain`, `multichain` and `total` hold the textbook algorithms, which run in any kind of number.
  `series` is a short cut for a symbolic discount.
- `search` reaches a candidate in floats sooner, by the methods in `sweeps` and `equations`, and
  `iterate` certifies it. `one_gain` adds the best bias. `gathered` holds a policy's rows.
- `quick_value` lends those sweeps to a fixed policy, and `small` those equations to learners.
- `solutions` holds the results.
"""
