"""Immutable sets of voxels, stored as runs along the last axis: a filled organ costs as little as its outline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import boxes
from .boxes import Box, Index
from .compiled import bare_kernel, kernel


@dataclass(frozen=True, eq=False)
class Voxels:
    """A set of voxels of one image.

    `edges` rise strictly: start, stop, start, stop... They are flat indices into the image with its last
    axis longer by one, so that runs of different rows never join.
    """

    shape: tuple[int, ...]
    edges: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Voxels:
        return cls(shape, np.zeros(0, np.int64))

    @classmethod
    def of(cls, shape: tuple[int, ...], index: Any) -> Voxels:
        """Take what a user gives: indices as np.nonzero returns them, or a bool mask of the image."""
        if isinstance(index, Voxels) and index.shape == shape:
            return index
        if not isinstance(index, tuple) and np.asarray(index).dtype == bool:
            if np.shape(index) != shape:
                raise ValueError(f"The seed mask has shape {np.shape(index)}, but the image has {shape}.")
            return cls.from_mask(shape, np.asarray(index))
        flat = np.ravel_multi_index(_checked_index(shape, index), _padded(shape))
        return cls(shape, _edges_of_sorted(np.sort(flat, axis=None)))

    @classmethod
    def from_mask(cls, shape: tuple[int, ...], mask: np.ndarray, box: Box | None = None) -> Voxels:
        """Take the true voxels of a bool mask that covers a box, by default the whole image."""
        rows = _row_starts(shape, box or boxes.whole(shape))
        return cls(shape, _edges_of_mask(np.ascontiguousarray(mask).reshape(len(rows), -1), rows))

    @classmethod
    def joined(cls, shape: tuple[int, ...], parts: Iterable[Voxels]) -> Voxels:
        """Return the union of sets that do not overlap."""
        edges, times = np.unique(np.concatenate([np.zeros(0, np.int64), *(p.edges for p in parts)]), return_counts=True)
        return cls(shape, edges[times == 1])

    @cached_property
    def count(self) -> int:
        return int((self.edges[1::2] - self.edges[::2]).sum())

    @cached_property
    def box(self) -> Box | None:
        if not self:
            return None
        *lead, last = boxes.around(np.unravel_index(self.edges, _padded(self.shape)))
        return (*lead, slice(last.start, last.stop - 1))

    def __bool__(self) -> bool:
        return len(self.edges) > 0

    def __sub__(self, other: Voxels) -> Voxels:
        return self._combine(other, lambda a, b: a & ~b) if boxes.overlap(self.box, other.box) else self

    def __and__(self, other: Voxels) -> Voxels:
        return self._combine(other, np.logical_and) if boxes.overlap(self.box, other.box) else self.empty(self.shape)

    def __or__(self, other: Voxels) -> Voxels:
        return self._combine(other, np.logical_or) if other else self

    def _combine(self, other: Voxels, keep: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Voxels:
        """Return `self` itself if nothing changes, so that identity tells whether a set was touched."""
        edges = np.sort(np.concatenate([self.edges, other.edges]), kind="stable")
        kept = keep(*(np.searchsorted(part.edges, edges, "right") % 2 == 1 for part in (self, other)))
        edges = edges[np.diff(kept, prepend=False)]
        return self if np.array_equal(edges, self.edges) else Voxels(self.shape, edges)

    def index(self, most: int | None = None) -> Index:
        """Return the voxels as np.nonzero would; at most that many, evenly spread."""
        ends = np.cumsum(self.edges[1::2] - self.edges[::2])
        ranks = np.arange(0, self.count, -(-self.count // most) if most and self else 1)
        run = np.searchsorted(ends, ranks, "right")
        return np.unravel_index(self.edges[1::2][run] - ends[run] + ranks, _padded(self.shape))

    def paint(self, array: np.ndarray, box: Box, value: int) -> None:
        """Set the voxels in a C-contiguous array that covers a box."""
        if boxes.overlap(self.box, box):
            geometry = np.array([_padded(self.shape), boxes.origin_of(box), boxes.shape_of(box)])
            _paint(self.edges, geometry, array.reshape(-1), array.dtype.type(value))

    def mask(self, box: Box) -> np.ndarray:
        mask = np.zeros(boxes.shape_of(box), np.int8)
        self.paint(mask, box, 1)
        return mask.view(bool)


def _padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-1], shape[-1] + 1)


def _row_starts(shape: tuple[int, ...], box: Box) -> np.ndarray:
    return np.ravel_multi_index((*np.ogrid[box[:-1]], box[-1].start), _padded(shape)).ravel()


def _checked_index(shape: tuple[int, ...], index: Any) -> Index:
    form = f"Give seeds as {len(shape)} arrays of indices, as np.nonzero does, or as a bool mask"
    if not isinstance(index, tuple | list) or len(index) != len(shape):
        raise ValueError(f"{form}.")
    try:
        axes = np.broadcast_arrays(*index)
    except ValueError:
        raise ValueError(f"{form}; these arrays differ in length.") from None
    for axis, (values, length) in enumerate(zip(axes, shape, strict=True)):
        if not values.size:
            continue
        if values.dtype.kind not in "iu":
            raise ValueError(f"{form}; the indices must be integers, not {values.dtype}.")
        for value in (values.min(), values.max()):
            if not 0 <= value < length:
                raise ValueError(f"Seed index {value} is outside axis {axis}, which runs from 0 to {length - 1}.")
    return tuple(values.astype(np.intp, copy=False) for values in axes)


@kernel
def _edges_of_sorted(flat: np.ndarray) -> np.ndarray:
    edges, count = np.empty(2 * len(flat), np.int64), 0
    for voxel in flat:
        if not count or voxel > edges[count - 1]:
            edges[count] = voxel
            count += 2
        edges[count - 1] = voxel + 1
    return edges[:count].copy()


@kernel
def _edges_of_mask(mask: np.ndarray, rows: np.ndarray) -> np.ndarray:
    counts = np.empty(len(rows), np.int64)
    for r in range(len(rows)):
        row, changes = mask[r], np.int32(0)
        for x in range(len(row) - 1):
            changes += np.int32(row[np.uint64(x)] != row[np.uint64(x + 1)])
        counts[r] = changes + row[0] + row[-1]
    edges, count = np.empty(counts.sum() + 1, np.int64), 0
    for r in np.flatnonzero(counts):
        before = False
        for x in range(mask.shape[1] + 1):
            now = x < mask.shape[1] and mask[r, x]
            edges[count] = rows[r] + x
            count += now != before
            before = now
    return edges[:count]


@bare_kernel
def _paint(edges: np.ndarray, geometry: np.ndarray, flat: np.ndarray, value: int) -> None:
    padded, origin, shape = geometry[0], geometry[1], geometry[2]
    for run in range(0, len(edges), 2):
        row, x = divmod(edges[run], padded[-1])
        start = max(x - origin[-1], 0)
        stop = min(x + edges[run + 1] - edges[run] - origin[-1], shape[-1])
        offset, stride = 0, shape[-1]
        for axis in range(len(shape) - 2, -1, -1):
            row, at = divmod(row, padded[axis])
            if not 0 <= at - origin[axis] < shape[axis]:
                stop = 0
            offset += (at - origin[axis]) * stride
            stride *= shape[axis]
        if start < stop:
            flat[offset + start : offset + stop] = value
