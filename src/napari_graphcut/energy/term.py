"""What a region term offers the cut of one structure."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import boxes
from ..boxes import Box
from ..graph import FREE
from ..monitor import Monitor
from ..voxels import Voxels
from .image import Image
from .model import IntensityModel


class Mark(NamedTuple):
    """A stroke, as one structure sees it."""

    voxels: Voxels
    is_object: bool


def seeds_of(marks: tuple[Mark, ...], shape: tuple[int, ...], is_object: bool) -> Voxels:
    seeds = Voxels.empty(shape)
    for mark in marks:
        if mark.is_object == is_object:
            seeds |= mark.voxels
    return seeds


class Term:
    """R_p for one structure. This base has no preference, anywhere."""

    model: IntensityModel | None = None
    sigma: float = 1.0  # the estimate that serves unless the user gives one
    drops_unseeded = False  # whether parts without a seed are removed after the cut

    def __init__(self, image: Image, limit: Box) -> None:
        self.image = image
        self.domain: Box | None = limit  # a function of the journal
        self.support: Box | None = limit  # within the domain; what lies on or beyond its faces is held

    def correct(self, corrections: tuple[Mark, ...], monitor: Monitor) -> Box | None:
        """Follow the strokes since learning, and return a box around the costs that changed."""
        return None

    def values(self, box: Box) -> np.ndarray:
        """Return the intensities that the boundary term compares, as `Image.read` does."""
        return self.image.read(box)

    def preference(self, box: Box, values: np.ndarray) -> np.ndarray:
        """Return R_background - R_object, as a new float32 array."""
        return np.zeros(boxes.shape_of(box), np.float32)

    def costs(self, box: Box, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the preference, and what the term itself holds fixed (see `graph`), as new arrays."""
        return self.preference(box, values), np.full(boxes.shape_of(box), FREE, np.int8)
