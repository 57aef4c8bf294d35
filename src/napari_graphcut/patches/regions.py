"""Cutting a smoothed grey image into patches. Arrays are 3-D here; an image is one slice."""

from __future__ import annotations

import itertools
import math

import numpy as np
from scipy import sparse
from skimage import measure

from ..compiled import bare_kernel, inlined, kernel
from ..monitor import Monitor
from .grey import GREYS


def cell_indices(shape: tuple[int, ...], spacing: np.ndarray, voxels: float) -> list[np.ndarray]:
    """Return, for each axis, the cell of each position. Cells are near cubes of about that many voxels."""
    sides = np.ones(len(shape))
    axes = sorted((axis for axis, n in enumerate(shape) if n > 1), key=lambda axis: spacing[axis])
    while axes:
        sides[axes] = (voxels * math.prod(spacing[axes])) ** (1 / len(axes)) / spacing[axes]
        if sides[axes[-1]] >= 1:
            break
        sides[axes.pop()] = 1  # one slice is thicker than the cube
    return [np.arange(n) * max(1, round(n / side)) // n for n, side in zip(shape, sides, strict=True)]


def partition(
    smoothed: np.ndarray,
    levels: list[int],
    cells: list[np.ndarray],
    spacing: np.ndarray,
    least: int,
    monitor: Monitor,
) -> np.ndarray:
    """Label connected regions of one level in one cell, from 0, each of at least `least` voxels."""
    codes = np.zeros(smoothed.shape[1:], np.int32)
    for channel, count in zip(smoothed, levels, strict=True):
        codes *= count | 1  # odd, so that overflow with many channels drops none of them
        codes += (np.arange(GREYS, dtype=np.int32) * count // GREYS)[channel]
    codes = close(codes, spacing).astype(np.int64) << 4 | 8  # never 0, which `label` would skip
    for axis, cell in enumerate(np.ix_(*cells)):
        codes |= (cell & 1) << axis
    monitor.check()
    labels = measure.label(codes, connectivity=1).astype(np.int32) - 1
    monitor.check()
    return _absorb_small(labels, smoothed, spacing, least)


def close(codes: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Close the regions of each code by a cross, which leaves out axes twice as coarse as the finest.

    Closings overlap, so a voxel changes only to a code that is commoner around it than its own.
    """
    long = np.array(codes.shape) > 1
    arms = long & (spacing < 2 * spacing[long].min(initial=np.inf))
    padded = np.pad(codes, [(2 * arm, 2 * arm) for arm in arms.tolist()], "edge")
    padded = np.ascontiguousarray(padded)
    steps = np.array(list(itertools.product(*[(-1, 0, 1) if arm else (0,) for arm in arms])))
    block = steps @ (np.array(padded.strides) // padded.itemsize)
    closed = padded.copy()
    _close(padded.ravel(), closed.ravel(), block[np.abs(steps).sum(axis=1) <= 1], block)
    return closed[tuple(slice(2, -2) if arm else slice(None) for arm in arms)]


@bare_kernel
def _close(codes: np.ndarray, closed: np.ndarray, cross: np.ndarray, block: np.ndarray) -> None:
    margin = 2 * cross[-1]
    for voxel in range(margin, len(codes) - margin):
        if _count(codes, voxel, cross, codes[voxel]) >= len(cross) - 1:
            continue  # a closing holds a voxel from two sides at least
        for step in cross:
            code = codes[voxel + step]
            if (
                code != closed[voxel]
                and _in_closing(codes, voxel, cross, code)
                and _count(codes, voxel, block, code) > _count(codes, voxel, block, closed[voxel])
            ):
                closed[voxel] = code


@inlined
def _count(codes: np.ndarray, voxel: int, steps: np.ndarray, code: int) -> int:
    count = 0
    for i in range(len(steps)):
        count += codes[np.uint64(voxel + steps[i])] == code
    return count


@inlined
def _in_closing(codes: np.ndarray, voxel: int, cross: np.ndarray, code: int) -> bool:
    """Every cross that covers the voxel touches the code."""
    i = 0
    while i < len(cross) and _count(codes, voxel + cross[i], cross, code):
        i += 1
    return i == len(cross)


def _absorb_small(labels: np.ndarray, smoothed: np.ndarray, spacing: np.ndarray, least: int) -> np.ndarray:
    """Join each small region to its likest neighbour, until none is left. Two large ones never join."""
    sizes = np.bincount(labels.ravel()).astype(float)
    sums = np.array([np.bincount(labels.ravel(), channel.ravel()) for channel in smoothed])
    while len(sizes) > 1 and (small := sizes < least).any():
        own = np.arange(len(sizes), dtype=np.int32)
        chosen = own.copy()
        means = np.ascontiguousarray((sums / sizes).T)
        _choose_neighbours(labels, small, means, spacing / spacing.min(), chosen, np.full(len(own), np.inf))
        joins = sparse.coo_array((np.ones(len(own), bool), (own, chosen)), shape=(len(own), len(own)))
        merged = sparse.csgraph.connected_components(joins, directed=False)[1]
        labels, sizes = merged[labels], np.bincount(merged, sizes)
        sums = np.array([np.bincount(merged, channel) for channel in sums])
    return labels


@bare_kernel
def _choose_neighbours(
    labels: np.ndarray,
    small: np.ndarray,
    means: np.ndarray,
    steps: np.ndarray,
    chosen: np.ndarray,
    best: np.ndarray,
) -> None:
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                own = labels[z, y, x]
                if not small[own]:
                    continue
                for face in range(6):
                    axis, sign = face >> 1, 2 * (face & 1) - 1
                    k, j, i = z + sign * (axis == 0), y + sign * (axis == 1), x + sign * (axis == 2)
                    if not (0 <= k < depth and 0 <= j < height and 0 <= i < width):
                        continue
                    other = labels[k, j, i]
                    if other == own:
                        continue
                    gap = steps[axis]  # of two equally like neighbours, the nearer wins
                    for channel in range(means.shape[1]):
                        gap += abs(means[own, channel] - means[other, channel])
                    if gap < best[own]:
                        best[own], chosen[own] = gap, other


def medians(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return (channel, patch) the median of the known values, or NaN if there are none."""
    starts = np.append(0, np.bincount(labels.ravel()).cumsum()[:-1])
    return np.array([_medians(labels.ravel(), channel.ravel(), starts) for channel in values])


@kernel
def _medians(labels: np.ndarray, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    grouped, stops = np.empty_like(values), starts.copy()
    for i in range(len(labels)):
        if not np.isnan(values[i]):
            grouped[stops[labels[i]]] = values[i]
            stops[labels[i]] += 1
    found = np.full(len(starts), np.nan, np.float32)
    for patch in range(len(starts)):
        if stops[patch] > starts[patch]:
            found[patch] = np.median(grouped[starts[patch] : stops[patch]])
    return found


def touching(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a key for each place where two label arrays differ; `distinct_pairs` reads them."""
    differ = first != second
    a, b = first[differ], second[differ]
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)


def distinct_pairs(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32)


def adjacent_pairs(labels: np.ndarray) -> np.ndarray:
    """Return each pair of labels that share a face, once, the lower first."""
    views = (np.moveaxis(labels, axis, 0) for axis in range(labels.ndim))
    return distinct_pairs(np.concatenate([touching(view[:-1], view[1:]) for view in views]))
