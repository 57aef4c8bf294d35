"""How kernels are compiled and run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that may allocate. It is cached on disk and releases the GIL."""
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def bare_kernel(function: F) -> F:
    """Compile a function that allocates nothing, sparing it the reference counts of its arrays."""
    return numba.njit(nogil=True, cache=True, error_model="numpy", _nrt=False)(function)


def inlined(function: F) -> F:
    """Compile a small step of a kernel, which allocates nothing, into its callers."""
    return numba.njit(error_model="numpy", _nrt=False, forceinline=True)(function)


def thread_count() -> int:
    """Return the cores to use; NUMBA_NUM_THREADS lowers it."""
    return numba.config.NUMBA_NUM_THREADS


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map over all cores. Numba's own thread pool is avoided: two callers at once can abort it."""
    items = list(items)
    workers = min(len(items), thread_count())
    if workers < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))
