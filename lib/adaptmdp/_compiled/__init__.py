"""Compiled loops, and the threads that run them.

Import these files inside the functions that need them: importing the package loads no Numba.
"""

import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import resources
from itertools import pairwise
from typing import Any

import numba.extending

# Entries that a loop must read before a second thread repays its start.
PARALLEL_WORK = 400_000
# Every core, unless the environment variable of this name says otherwise.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# Numba's cache misses edits to a function in another file. So loops call into one other file only,
# and are cached under a name that changes with it.
SHARED_VERSION = zlib.crc32(resources.files(__name__).joinpath("shared.py").read_bytes())

intrinsic: Any = numba.extending.intrinsic  # Its results take one argument fewer than is written.


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile on first use, release the GIL, and cache the result where there is room to."""
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += f"_{SHARED_VERSION:x}"
    compile_it = partial(
        numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    try:
        return compile_it(cache=True)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        return compile_it()(function)


# A loop that makes no array need count no references, and compiles sooner.
lean_kernel: Any = partial(kernel, _nrt=False)


def helper(function: Any = None, **options: Any) -> Any:
    """A lean part of other loops, compiled into them. Python cannot call it."""
    if function is None:
        return partial(helper, **options)
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **{"_nrt": False, **options})(function)


def in_parts(
    loop: Callable[..., Any], merge: Sequence[Callable[..., Any]], size: int, work: int, *given: Any
) -> Any:
    """Call ``loop(*given, first, last)`` on parts of ``range(size)``, one part a thread.

    `merge` has a function, such as `min`, for each thing that the loop returns. These are ordinary
    threads, since Numba's own compile slowly and do not all survive a fork.
    """
    if work < PARALLEL_WORK:
        return loop(*given, 0, size)
    parts = min(THREADS, size, 1 + work // PARALLEL_WORK)
    own, *others = pairwise(size * part // parts for part in range(parts + 1))
    futures = [_pool(os.getpid()).submit(loop, *given, *part) for part in others]
    found = zip(loop(*given, *own), *(future.result() for future in futures), strict=True)
    return tuple(how(each) for how, each in zip(merge, found, strict=True))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(THREADS)
