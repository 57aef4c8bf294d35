"""What a region term offers the cut of one structure."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import boxes
from ..boxes import Box
from ..graph import FREE
from ..voxels import Voxels
from .image import Image
from .model import IntensityModel


class Mark(NamedTuple):
    """A stroke, as one structure sees it."""

    voxels: Voxels
    is_object: bool


def seeds_of(marks: tuple[Mark, ...], shape: tuple[int, ...], is_object: bool) -> Voxels:
    return Voxels.union(shape, [mark.voxels for mark in marks if mark.is_object == is_object])


class Term:
    """R_p for one structure. This base has no preference, anywhere."""

    drops_unseeded = False  # whether parts without a seed are removed after the cut
    blur: tuple[float, ...] = ()  # terms that agree in this have the same `values`

    def __init__(self, image: Image, limit: Box | None) -> None:
        self.image = image
        # Outside these boxes no voxel is free. Both are functions of the journal.
        self.domain: Box | None = limit  # seldom changes
        self.support: Box | None = limit  # as small as is known

    @cached_property
    def model(self) -> IntensityModel:
        """The intensities of object and background, as far as they are known."""
        nothing = np.zeros((self.image.channels, 0), np.float32)
        return IntensityModel.fit(nothing, nothing, self.image.origin)

    @cached_property
    def sigma(self) -> float:
        """The estimate that serves unless the user gives one."""
        return 1.0

    def correct(self, corrections: tuple[Mark, ...]) -> Box | None:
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
