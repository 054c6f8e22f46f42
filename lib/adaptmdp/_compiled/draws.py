"""Dirichlet draws from a NumPy generator, for a learner that needs thousands of small ones."""

from typing import Any

import numba
import numpy as np
from numba.experimental import structref

from .._numbers import Array
from . import kernel

TINY = 1e-280


@structref.register
class _SourceType(numba.types.StructRef):
    pass


class Source(structref.StructRefProxy):
    """A generator that compiled code can use at once. Handing one over takes longer than a draw."""


structref.define_boxing(_SourceType, Source)
SOURCE = _SourceType([("rng", numba.typeof(np.random.default_rng(0)))])


@kernel
def source_of(rng: np.random.Generator) -> Any:
    source = structref.new(SOURCE)  # type: ignore[call-arg, var-annotated]
    source.rng = rng
    return source


@kernel
def dirichlet(source: Any, prior: Array, counts: Array, rows: Array) -> bool:
    """Draw `rows` ``[s, a, s']``. One that underflows becomes zeros, and the answer False."""
    size, whole = rows.shape[2], True
    for start in range(0, rows.size, size):
        total = 0.0
        for i in range(start, start + size):
            rows.flat[i] = source.rng.standard_gamma(prior.flat[i] + counts.flat[i])
            total += rows.flat[i]
        whole &= total >= TINY
        for i in range(start, start + size):
            rows.flat[i] = rows.flat[i] / total if total >= TINY else 0.0
    return whole
