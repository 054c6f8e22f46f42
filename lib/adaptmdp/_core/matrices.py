"""Matrices of probabilities, dense, sparse or exact, behind the few operations that we need."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arithmetic import Array

MAX_ENTRIES = 2**31 - 1


class Table(NamedTuple):
    """A matrix of floats as compiled loops read it: SciPy's CSR. A dense one has no `indices`."""

    indptr: Array
    indices: Array
    data: Array


NO_INDICES = np.empty(0, np.uint32)


def table_of(matrix: Any) -> Table:
    """Read-only views with fixed types, so that each loop is compiled once."""
    if matrix.size > MAX_ENTRIES:
        raise ValueError(f"A model may have {MAX_ENTRIES:,} entries, not {matrix.size:,}.")
    if isinstance(matrix, np.ndarray):
        indptr = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.uint32)
        return Table(indptr, NO_INDICES, frozen(matrix.ravel()))
    indptr, indices = (
        np.require(part, np.int32, ["C", "W"]).view(np.uint32)
        for part in (matrix.indptr, matrix.indices)
    )
    return Table(indptr, indices, frozen(np.ascontiguousarray(matrix.data)))


def reading_cost(table: Any) -> int:
    """What one pass costs, in sparse entries. Dense rows are summed in vector registers."""
    return len(table.data) // (1 if len(table.indices) else 3)


def starts(groups: Array, size: int) -> Array:
    """Where each of `size` groups starts in a sorted list, and where the last one ends."""
    if size >= 100:  # Then one pass is quicker than searching, unless some group is empty.
        lasts = (groups[1:] != groups[:-1]).nonzero()[0]
        if len(lasts) == size - 1:
            return np.concatenate([[0], lasts + 1, [len(groups)]])
    return groups.searchsorted(np.arange(size + 1))


def frozen(array: Array) -> Array:
    """A view that cannot be written to."""
    view: Any = array.view()
    view.setflags(False)  # By position it is three times as quick as `write=False`.
    return view


def entries(matrix: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the nonzero entries, row by row."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix if matrix.dtype != object else matrix != 0)
        return rows, columns, matrix[rows, columns]
    listed = matrix.tocoo()
    kept = listed.data != 0
    return listed.row[kept], listed.col[kept], listed.data[kept]


def sum_by(groups: Array, terms: Array, size: int) -> Array:
    """The sum of the terms in each of `size` groups."""
    sums = np.zeros((size, *terms.shape[1:]), dtype=terms.dtype)
    np.add.at(sums, groups, terms)
    return sums


def times(matrix: Any, x: Array) -> Array:
    """``matrix @ x``, with no exact arithmetic spent on zeros."""
    if matrix.dtype != object:
        return matrix @ x
    rows, columns, values = entries(matrix)
    return sum_by(rows, (values * x[columns].T).T, len(matrix))


def graph(matrix: Any) -> sparse.csr_array:
    """The moves that have positive probability."""
    return sparse.csr_array((matrix.copy() if sparse.issparse(matrix) else matrix) != 0)


def reached(links: sparse.csr_array, seeds: Array) -> Array:
    """Whether each state lies on a path from some seed."""
    from scipy.sparse.csgraph import breadth_first_order

    size = len(seeds)
    links = sparse.vstack([links, sparse.csr_array(seeds[None])], format="csr")
    links.resize(size + 1, size + 1)  # The search starts from one more state, before the seeds.
    found = np.zeros(size + 1, dtype=bool)
    found[breadth_first_order(links, size, return_predecessors=False)] = True
    return found[:size]


def compressed(matrix: Any) -> sparse.csr_array:
    """A matrix as CSR. For an exact one, floats that are positive in the same places."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    # SciPy's own conversion goes the long way, through COO.
    size, width = matrix.shape
    cells = np.flatnonzero(matrix != 0)
    data = np.ones(len(cells)) if matrix.dtype == object else matrix.take(cells)
    indptr = cells.searchsorted(np.arange(size + 1) * width).astype(np.int32)
    return sparse.csr_array((data, (cells % width).astype(np.int32), indptr), matrix.shape)


def thinned(matrix: Any) -> Any:
    """A matrix of floats, as CSR if it is large and a sample of its rows is mostly zeros."""
    if not isinstance(matrix, np.ndarray) or matrix.size < 10_000:
        return matrix
    sample = matrix[:: 1 + len(matrix) // 16]
    return compressed(matrix) if 10 * np.count_nonzero(sample) < sample.size else matrix


def least_band(links: sparse.csr_array) -> int:
    """About the narrowest band that some order of the states gives, leaving out the hubs."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    others = _without_hubs(links)[1]
    position = reverse_cuthill_mckee(others, symmetric_mode=True).argsort()
    rows, columns, _ = entries(others)
    return int(np.abs(position[rows] - position[columns]).max(initial=0))


def fill_reducing_order(links: sparse.csr_array) -> Array | None:
    """An order in which elimination fills in few entries, or None if every order fills in most."""
    from scipy.sparse.linalg import spilu

    if least_band(links) > 50 + links.shape[0] / 8:
        return None
    is_hub, others = _without_hubs(links)
    # SciPy offers its minimum degree ordering only with a factorisation, so ask for an empty one.
    matrix = others + sparse.diags_array(1e6 * (1.0 + others.sum(axis=0)))
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    position = spilu(matrix.tocsc(), drop_tol=1, fill_factor=1, **options).perm_c
    order = np.flatnonzero(~is_hub)[position.argsort()]
    return np.concatenate([order, np.flatnonzero(is_hub)]).astype(np.uint32)


def _without_hubs(links: sparse.csr_array) -> tuple[Array, sparse.csr_array]:
    """A few hubs, such as the state after a replacement, widen every band and yet fill nothing."""
    links = graph(links + links.T)
    degrees = np.diff(links.indptr)
    is_hub = degrees > 10 * np.median(degrees) + 20
    return is_hub, links[~is_hub][:, ~is_hub]
