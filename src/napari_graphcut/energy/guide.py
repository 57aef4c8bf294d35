"""A structure's guide, and how a stroke corrects it: nearby, in 3-D, and only towards the stroke's label."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import boxes
from ..boxes import Box
from ..voxels import Voxels
from .boundary import metric, time_strength
from .geodesic import distances, sources
from .image import Image
from .lattice import Lattice, interpolate
from .look import Look
from .term import Mark

FLOOR = -5.0  # the guide where nothing speaks for the object; it is at most the opposite
RULED_OUT = -2.0  # below this a voxel is background without asking the cut

_CELLS = 70_000
_FLAT_CELLS = 7500  # about as many across a radius, in a plane

_FRAME_LENGTH = 0.25  # in cells

# How a stroke moves the guide; lengths are in radii.
_MARGIN = 1.7  # cells of the stroke that have less than this are wrong
_GAIN = 0.85  # of how wrong they are, on top of
_BASE = 1.4
_FIRM_PUSH = 3.0  # more where the guide was sure, since each voxel's own evidence agrees with it
_PLATEAU = 1.1  # depths over which the push is then undiminished
_REACH_PER_DEPTH = 1.4
_REACH_PER_LENGTH = 0.35
_LEAST_REACH = 0.16
_LONGEST = 0.45  # greater depths and lengths tell no more
_EDGE = 0.13  # of the reach, spent on a step of one tone
_PLATEAU_EDGE = 0.7  # likewise of the plateau
_UNLIKENESS = 0.3  # more friction for each tone away from the stroke's


class Space:
    """Lengths in an image, in which the frames of a film are short steps."""

    def __init__(self, image: Image, time_link: float | None) -> None:
        self.image, self.metric = image, metric(image.shape, image.spacing, time_link)
        self._time_link = time_strength(len(image.shape), time_link)
        self.is_timed = self._time_link is not None

    def lattice(self, box: Box, like: Lattice | None = None) -> Lattice:
        """Return cells for a box. Those of `like` keep thin parts in sight, so they get a larger budget."""
        cells = _CELLS if sum(n > 1 for n in self.image.shape) > 2 else _FLAT_CELLS
        cell, budget = (like.cell, 8 * cells) if like else ((1,) * len(box), cells)
        return Lattice(self.image, cell).coarsened(box, self.metric, self.is_timed, budget)

    def steps(self, lattice: Lattice, radius: float) -> tuple[float, ...]:
        """Return the sides of a cell, in radii."""
        steps = self.metric * lattice.cell / radius
        if self._time_link is not None:
            steps[0] = steps[1:].min() * _FRAME_LENGTH / max(self._time_link, 1e-6)
        return tuple(steps.tolist())


@dataclass(frozen=True, eq=False)
class Guide:
    """A preference for object in each cell of `frame`, and `FLOOR` beyond. It is immutable."""

    lattice: Lattice
    steps: tuple[float, ...]  # a cell's sides, in radii of the structure
    look: Look
    frame: Box
    field: np.ndarray
    seeded: np.ndarray  # 1 in cells with object seeds, -1 with background seeds

    def at(self, box: Box) -> np.ndarray:
        """Return the guide at the voxels of a box."""
        return interpolate(self.field, self.frame, self.lattice.cell, box)

    @cached_property
    def support(self) -> Box | None:
        """A box around the voxels that are not ruled out."""
        return self._voxels(self.field > RULED_OUT)

    def differences(self, other: Guide) -> Box | None:
        """Return a box around the voxels at which a guide on the same lattice differs."""
        if other is self:
            return None
        ours, theirs = self._covering(other.frame), other._covering(self.frame)
        return ours._voxels(ours.field != theirs.field)

    def corrected(self, mark: Mark) -> Guide:
        assert mark.voxels.box
        lattice, sign = self.lattice, 1 if mark.is_object else -1
        stroke = boxes.overlap(
            lattice.frame(mark.voxels.box), lattice.whole if mark.is_object else self.frame
        )
        if not stroke:
            return self
        guide = self._covering(self._grown(stroke, 0, lattice.whole))
        touched = lattice.counts(mark.voxels, stroke) > 0
        seeded, inner = guide.seeded.copy(), boxes.relative(stroke, guide.frame)
        seeded[inner][touched] = sign
        guide = dataclasses.replace(guide, seeded=seeded)
        needed = np.where(touched, _MARGIN - sign * guide.field[inner], 0)
        if not (wrong := boxes.bounds(needed > 0)):
            return guide
        return guide._lifted(boxes.absolute(wrong, stroke), needed[wrong], sign)

    def _lifted(self, stroke: Box, needed: np.ndarray, sign: int) -> Guide:
        """Move the field towards `sign`: by what the stroke needs, and by less with distance from it."""
        depth, most = self._depth(stroke, needed, sign), float(needed.max())
        length = min(math.hypot(*np.multiply(needed.shape, self.steps)) / 2, _LONGEST)
        sureness = (most / (_MARGIN - FLOOR)) ** 6
        plateau = _PLATEAU * depth * sureness
        slope = _REACH_PER_DEPTH * depth + _REACH_PER_LENGTH * length + _LEAST_REACH
        frame = self._grown(stroke, plateau + slope, self.lattice.whole if sign > 0 else self.frame)
        guide = self._covering(self._grown(frame, 0, self.lattice.whole)) if sign > 0 else self
        here, inner = boxes.relative(frame, guide.frame), boxes.relative(stroke, frame)
        means = self.lattice.means(frame)
        look = self.look.centred_on(means[:, *inner][:, needed > 0])
        landscape = look.height(look.tones(means))
        terrain = (
            (_EDGE * slope + _PLATEAU_EDGE * plateau) * landscape,
            1 + _UNLIKENESS * np.abs(landscape),
            self.steps,
        )
        start = np.full(landscape.shape, np.inf, np.float32)
        start[inner] = np.where(needed > 0, 0.7 * (plateau + slope) * (1 - needed / most), np.inf)
        away = np.minimum(distances(start, *terrain, sweeps=3), plateau + slope)
        lift = max(_GAIN * (most - _MARGIN) + _BASE + _FIRM_PUSH * sureness, 0) * (
            1 - ((away - plateau).clip(0, slope) / slope) ** 0.85
        )
        if (opposed := (guide.seeded[here] == -sign) & (lift > 0)).any():  # what the user approved stays
            room = np.minimum(distances(sources(opposed), *terrain, sweeps=2), plateau + slope)
            lift *= np.minimum(3 * room / (room + away + 1e-6), 1)
        field = guide.field.copy()
        field[here] = (field[here] + sign * lift).clip(FLOOR, -FLOOR)
        return dataclasses.replace(guide, field=field)

    def _depth(self, stroke: Box, needed: np.ndarray, sign: int) -> float:
        """Return how deep a stroke lies in the error, which tells how thick that is."""
        frame = self._grown(stroke, _LONGEST, self.frame)
        worst = np.argwhere(needed >= 0.9 * needed.max()) + boxes.origin_of(boxes.relative(stroke, frame))
        is_right = sign * self.field[boxes.relative(frame, self.frame)] > 0
        right = Voxels.from_mask(is_right.shape, is_right)
        return min(_farthest(worst[:: 1 + len(worst) // 6], right, self.steps), _LONGEST)

    def _grown(self, frame: Box, reach: float, limit: Box) -> Box:
        return boxes.grown(frame, [1 + reach / step for step in self.steps], limit)

    def _covering(self, frame: Box) -> Guide:
        if boxes.contains(self.frame, frame):
            return self
        wider = boxes.union(self.frame, frame)
        assert wider
        field, seeded = (
            np.full(boxes.shape_of(wider), FLOOR, np.float32),
            np.zeros(boxes.shape_of(wider), np.int8),
        )
        field[inner := boxes.relative(self.frame, wider)], seeded[inner] = self.field, self.seeded
        return dataclasses.replace(self, frame=wider, field=field, seeded=seeded)

    def _voxels(self, cells: np.ndarray) -> Box | None:
        frame = boxes.bounds(cells)
        return frame and self.lattice.reach(boxes.absolute(frame, self.frame))


def _farthest(points: np.ndarray, cells: Voxels, steps: tuple[float, ...]) -> float:
    """Return the greatest distance from one of the points (point, axis) to the nearest of the cells."""
    starts, lengths = cells.runs()
    offsets = starts - points[:, None]
    offsets[..., -1] = np.maximum(np.maximum(offsets[..., -1], 1 - lengths - offsets[..., -1]), 0)
    return math.sqrt(np.einsum("pra,a", offsets**2, np.square(steps)).min(axis=1, initial=np.inf).max())
