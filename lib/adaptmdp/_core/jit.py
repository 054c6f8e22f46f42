"""Numba, and the threads that run its loops. No other module imports it.

Import this file, and any file of kernels, inside the function that needs it: importing the package
loads no Numba.
"""

import inspect
import os
import sys
import zlib
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np

# Entries that a loop must read before a second thread repays its start.
PARALLEL_WORK = 400_000
# Every core, unless the environment variable of this name says otherwise.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]

SUMS = {"contract", "reassoc"}  # With these liberties, a sum can be done in vector registers.

# An index of this type spares Numba its test for a negative one.
unsigned: Any = np.uint64 if COMPILING else int
signed: Any = np.int64 if COMPILING else int


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile on first use, release the GIL, and cache the result where there is room to.

    One that Python calls must not return a tuple that holds arrays. Numba would crash on building
    it, if Ctrl-C was pressed meanwhile.
    """
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += f"_{_version(function):x}"
    compile_it = partial(
        numba.njit, nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options
    )
    try:
        return compile_it(cache=True)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        return compile_it()(function)


# A loop that makes no array need count no references, which can cost more than its arithmetic.
# Numba documents neither this switch nor `no_cfunc_wrapper`, which saves compile time.
# So pyproject.toml keeps Numba to the versions tested.
lean_kernel: Any = partial(kernel, _nrt=False)


def helper(function: Any = None, **options: Any) -> Any:
    """A part of other loops, which makes no array, and which only they call."""
    if function is None:
        return partial(helper, **options)
    return numba.extending.register_jitable(
        no_cfunc_wrapper=True, error_model="numpy", _nrt=False, **options
    )(function)


def portable(function: Any) -> Any:
    """Plain Python when Python calls it, and compiled when a kernel does."""
    return numba.extending.register_jitable(no_cfunc_wrapper=True, error_model="numpy")(function)


def is_shared(work: int) -> bool:
    """Whether `in_parts` may split a loop that reads so many entries."""
    return work >= PARALLEL_WORK


def span_in_parts(loop: Callable[..., Any], starts: Any, work: int, *given: Any) -> Any:
    """`in_parts` for a loop that returns a least number and then greatest ones, over all parts."""
    if not is_shared(work):
        return loop(*given, 0, len(starts) - 1)
    least, *greatest = zip(*in_parts(loop, starts, work, *given), strict=True)
    return min(least), *map(max, greatest)


def in_parts(loop: Callable[..., Any], starts: Any, work: int, *given: Any) -> list[Any]:
    """The results of ``loop(*given, start, stop)`` on parts of a range, one for each thread.

    Item i of the range takes ``starts[i + 1] - starts[i]``, and the parts take about as long. These
    are ordinary threads, since Numba's own compile slowly and do not all survive a fork.
    """
    size = len(starts) - 1
    parts = min(THREADS, size, 1 + work // PARALLEL_WORK)
    if parts <= 1:
        return [loop(*given, 0, size)]
    cuts = (bisect(starts, int(starts[-1]) * part // parts) - 1 for part in range(parts + 1))
    own, *others = pairwise(cuts)
    try:
        futures = [_pool(os.getpid()).submit(loop, *given, *part) for part in others]
    except RuntimeError:  # Pools take no work once the main thread has ended.
        return [loop(*given, 0, size)]
    return [loop(*given, *own), *(future.result() for future in futures)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(THREADS)


def _version(function: Any) -> int:
    """A checksum of the function's folder, and of the library's files that its module draws on.

    Numba's cache sees an edit to a function's own file, but not to a helper or a record elsewhere.
    """
    homes = {getattr(value, "__module__", None) or "" for value in function.__globals__.values()}
    files = {Path(inspect.getfile(sys.modules[home])) for home in homes if "adaptmdp." in home}
    files |= _sources(Path(inspect.getfile(function)).parent)
    return sum(map(_checksum, files)) % 2**32


@cache
def _sources(folder: Path) -> set[Path]:
    return set(folder.glob("*.py"))


@cache
def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
