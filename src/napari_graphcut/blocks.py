"""A sparse array, for the seeds and results of volumes larger than memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import boxes
from .boxes import Box, Index
from .memory import require_memory

_SIDE = 32


class Blocks:
    """An array of zeros that stores only the blocks that were written.

    It is indexed like a NumPy array, with integers and slices, or with one integer array per axis.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any = np.uint8) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.ndim, self.size = len(shape), math.prod(shape)
        self._sides = tuple(_SIDE if axis >= self.ndim - 3 else 1 for axis in range(self.ndim))
        self._slots = np.zeros([-(-n // side) for n, side in zip(shape, self._sides, strict=True)], np.int32)
        self._pool = np.zeros((1, *self._sides), dtype)  # slot 0 stays zero
        self._used = 1

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._pool[self._cells(self._index(key))]

    def __setitem__(self, key: Any, value: Any) -> None:
        index = self._index(key)
        shape = np.broadcast_shapes(*(axis.shape for axis in index))
        value = np.broadcast_to(np.asarray(value, self.dtype), shape)
        places = tuple(axis // side for axis, side in zip(index, self._sides, strict=True))
        flat = np.broadcast_to(np.ravel_multi_index(places, self._slots.shape), shape)
        if (new := np.unique(flat[(value != 0) & (self._slots.flat[flat] == 0)])).size:
            if self._used + new.size > len(self._pool):
                self._pool = np.concatenate([self._pool, np.zeros((self._used + new.size, *self._sides), self.dtype)])
            self._slots.flat[new] = np.arange(self._used, self._used + new.size)
            self._used += new.size
        self._pool[self._cells(index)] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        require_memory(self.size * self.dtype.itemsize, "A dense copy of these labels", "Take `.bounds()` of them.")
        dense = np.zeros(self.shape, dtype or self.dtype)
        for box in boxes.slabs(filled) if (filled := self.bounds()) else ():
            dense[box] = self[box]
        return dense

    def astype(self, dtype: Any) -> Blocks:
        other = Blocks(self.shape, dtype)
        other._slots, other._pool, other._used = self._slots.copy(), self._pool.astype(dtype), self._used
        return other

    def copy(self) -> Blocks:
        return self.astype(self.dtype)

    def bounds(self) -> Box | None:
        """Return the bounding box of the non-zero voxels."""
        found = []
        for place in np.argwhere(self._slots):
            start = place * self._sides
            if inner := boxes.bounds(self._pool[self._slots[tuple(place)]]):
                found.append(boxes.absolute(inner, boxes.between(start, start + self._sides)))
        return boxes.union(*found)

    def _index(self, key: Any) -> Index:
        """Return index arrays that broadcast to what the key selects."""
        key = key if isinstance(key, tuple) else (key,)
        gap = next((i for i, part in enumerate(key) if part is Ellipsis), len(key))
        key = (*key[:gap], *[slice(None)] * (self.ndim - len(key) + (gap < len(key))), *key[gap + 1 :])
        axes = [np.asarray(np.arange(n)[part]) for n, part in zip(self.shape, key, strict=True)]
        sliced = [axis for axis, part in enumerate(key) if isinstance(part, slice)]
        if sliced and any(axes[axis].ndim for axis in range(self.ndim) if axis not in sliced):
            raise IndexError("Index with integers and slices, or with one array per axis.")
        for axis, spread in zip(sliced, np.ix_(*(axes[axis] for axis in sliced)), strict=True):
            axes[axis] = spread
        return tuple(axes)

    def _cells(self, index: Index) -> Index:
        places, inner = zip(*(divmod(axis, side) for axis, side in zip(index, self._sides, strict=True)), strict=True)
        return (self._slots[places], *inner)
