"""Compiled searches for an answer in floats. A student can skip this folder.

Nothing here is trusted: it proposes, and `certificate` decides. `search` chooses among the methods
in `banded`, `sweeps` and `components`, of which the last two evaluate a policy by `following` and
by `evaluation`. `induction` lends the backup to a finite horizon, and `planning` lends `banded` to
the learners.
"""
