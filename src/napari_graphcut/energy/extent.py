"""How large a structure is likely to be, judged from its seeds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import boxes
from ..boxes import Box
from ..mincut.grid import directions
from ..voxels import Voxels
from .image import Image
from .model import quantiles

_MARGIN = 0.45  # radii around the seeds
_NEAR = 2.5  # gaps within which a background seed outlines this structure
_GAP_PER_RAY = 2.0
_LONGEST_RAY = 128


class Extent(NamedTuple):
    box: Box
    radius: float  # in the units of the metric: the unit of length for all that guides the structure


def extent(image: Image, metric: np.ndarray, objects: Voxels, background: Voxels, limit: Box) -> Extent:
    """Return a box that holds the object seeds and, within `limit`, room for the structure around them."""
    assert objects.box
    ours, theirs = (
        np.array(seeds.index(most)).T * metric for seeds, most in ((objects, 60), (background, 300))
    )
    apart = np.sqrt(((theirs[:, None] - ours) ** 2).sum(axis=2).min(axis=1))
    gap = float(np.sort(apart)[len(apart) // 2]) if len(apart) else np.inf
    # Background seeds may be far away, or belong to other structures: then the image has to say.
    ray = _free_path(image, metric, objects, min(gap / _GAP_PER_RAY, _LONGEST_RAY))
    gap = max(
        min(gap, max(_GAP_PER_RAY * ray, 1.5 * apart.min() if len(apart) and apart.min() < 4 * ray else 0)), 3
    )
    first, last = np.array([(side.start, side.stop - 1) for side in objects.box]).T * metric
    corners = np.vstack([first - gap, last + gap, theirs[apart < _NEAR * gap]])
    low, high = corners.min(axis=0), corners.max(axis=0)
    # Seeds on one slice say nothing of the depth, which is likely to match their width.
    halves = np.maximum(high - low, 0.75 * np.sort(high - low)[-2]) / 2
    radius = float(np.exp(np.log(halves).mean()))
    middle, halves = (low + high) / 2, halves + _MARGIN * radius
    box = boxes.between(np.floor((middle - halves) / metric), np.ceil((middle + halves) / metric) + 1)
    box = boxes.union(boxes.overlap(box, limit), objects.box)
    assert box
    return Extent(box, radius)


def _free_path(image: Image, metric: np.ndarray, objects: Voxels, longest: float) -> float:
    """Return how far rays from the seeds run, a quarter of them at least, before the intensity changes."""
    seeds = np.array(objects.index(6))
    steps = directions(len(metric))
    steps = steps[steps.any(axis=1) & ~steps[:, np.array(image.shape) == 1].any(axis=1)]
    if not len(steps):
        return longest
    steps = (steps / np.linalg.norm(steps, axis=1, keepdims=True) / metric).T
    low, centre, high = quantiles(np.nan_to_num(image.at(objects.index(500))), (0.16, 0.5, 0.84)).T[
        ..., None, None, None
    ]
    length = min(longest, 24)
    while True:
        lengths = np.linspace(0, length, 25)
        places = np.rint(seeds[:, :, None, None] + steps[:, None, :, None] * lengths).astype(np.intp)
        inside = np.clip(places, 0, np.reshape(image.shape, (-1, 1, 1, 1)) - 1)
        values = image.at(tuple(inside.reshape(len(metric), -1))).reshape(-1, *places.shape[1:])
        noise = quantiles(np.nan_to_num(np.abs(np.diff(values[..., :5]))).reshape(len(values), -1), (0.5,))
        tolerance = np.maximum(high - low, 2 * noise[..., None, None])
        differs = ~(np.abs((values[..., 1:] + values[..., :-1]) / 2 - centre) <= tolerance).all(axis=0)
        ended = differs[..., 1:] & differs[..., :-1] | (places != inside).any(axis=0)[..., 2:]
        ends = np.sort(np.where(ended.any(axis=-1), lengths[1 + ended.argmax(axis=-1)], np.inf), axis=None)
        if (found := ends[len(ends) * 3 // 4]) < np.inf or length >= longest:
            return float(min(found, longest))
        length = min(3 * length, longest)
