"""The first guide to a structure: for each cell, how much it would rather be object.

It weighs geodesic distances from both kinds of seed (Price et al. 2010), the intensities that they
teach, and a smooth shape through them. Lengths are in radii of the structure, intensities in tones.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import ndimage

from .. import boxes
from ..boxes import Box
from ..compiled import kernel
from ..monitor import Monitor
from ..voxels import Voxels
from . import guide as _g
from .extent import extent
from .geodesic import distances
from .guide import FLOOR, Guide, Space
from .lattice import interpolate
from .look import Look, evidence, height, tone_model

# Fitted to organs and tumours in CT and MR, and checked on others; see docs/methods.md.
_OBJECT_FRICTION = 0.14
_OBJECT_DOUBT = 1.9
_BACKGROUND_FRICTION = 0.16
_BACKGROUND_DOUBT = 0.42
_FACE_DOUBT = 0.6
_TEMPER = 0.36
_OFFSET = 0.0
_SUREST = 5.0
_RIVALRY = 3.0
_EVIDENCE = 0.3
_SHAPE = 1.4
_DISTANCE = 0.7
_BIAS = 2.8
_COHESION = 2.2
_COHESION_REACH = 0.1
_SEED_SHARE = 0.3
_REFIT_REACH = 0.25
_HEIGHT_B = 1.0
_GRADIENT = 0.0
_LIKE, _UNLIKE = 1.5, 2.4  # tones within which a cell surely is, and perhaps is, of the seeds' tissue
_GROWTHS = 6
_SAMPLES = 3000


def first_guide(
    space: Space, objects: Voxels, background: Voxels, limit: Box, closeness: float, monitor: Monitor
) -> Guide:
    """Return the guide, on a frame that has grown until the structure is clear of its faces."""
    box, radius = extent(space.image, space.metric, objects, background, limit)
    survey = _Survey(space, box, radius, objects, background)
    for _ in range(_GROWTHS):
        monitor.check()
        wider = survey.wider(survey.island, limit, 1.0)
        if not wider or wider.island is None:
            break
        survey = wider
    field = survey.field(closeness)
    for _ in range(_GROWTHS // 2):
        monitor.check()
        if not (wider := survey.wider(field > 0, limit, 0.4, keep_island=True)):
            break
        survey, field = wider, wider.field(closeness)
    field[survey.faces(space.image.whole)] = FLOOR
    field[survey.strays(field > _g.RULED_OUT)] = _g.RULED_OUT
    return Guide(
        survey.lattice, survey.steps, survey.look, survey.frame, np.clip(field, FLOOR, -FLOOR), survey.seeded
    )


class _Survey:
    """A box of the image and the seeds in it, as cells."""

    def __init__(self, space: Space, box: Box, radius: float, objects: Voxels, background: Voxels) -> None:
        self._space, self._radius, self._seeds = space, radius, (objects, background)
        self.lattice = lattice = space.lattice(box)
        self.frame = frame = lattice.frame(box)
        self.steps = space.steps(lattice, radius)
        space.image.keep(lattice.box(frame))
        ours, theirs = (lattice.counts(seeds, frame) for seeds in self._seeds)
        self._objects = (ours > 0) & (ours >= theirs)
        if not self._objects.any():
            self._objects = ours > 0
        self._background = (theirs > 0) & ~self._objects
        self.seeded = self._objects.view(np.int8) - self._background.view(np.int8)
        self._faces = self.faces(space.image.whole) & ~self._objects
        means = lattice.means(frame)
        around = self._background if self._background.any() else ~self._objects
        self.look = Look.of(_sample(means, self._objects), _sample(means, around))
        self._tones = self.look.tones(means)
        self._taught = _sample(self._tones, self._objects), _sample(self._tones, around)

    def faces(self, limit: Box) -> np.ndarray:
        """Return the outer cells, except where the frame cannot grow."""
        faces = np.zeros(self.seeded.shape, bool)
        for axis, end in self._open_ends(limit):
            faces.swapaxes(0, axis)[end] = True
        return faces

    def strays(self, cells: np.ndarray) -> np.ndarray:
        """Return those of the cells that do not join an object seed."""
        shape = cells.shape
        joined = Voxels.from_mask(shape, cells).parts_touching(
            [Voxels.from_mask(shape, cells & self._objects)]
        )
        return cells & ~joined.mask(boxes.whole(shape))

    def _open_ends(self, limit: Box) -> list[tuple[int, int]]:
        sides = enumerate(zip(self.lattice.box(self.frame), limit, strict=True))
        return [
            (a, end)
            for a, (s, t) in sides
            for end, room in ((0, s.start > t.start), (-1, s.stop < t.stop))
            if room
        ]

    def wider(
        self, inside: np.ndarray | None, limit: Box, share: float, keep_island: bool = False
    ) -> _Survey | None:
        """Return a survey that reaches further wherever those cells come to a face, if they do."""
        box = self.lattice.box(self.frame)
        ends = np.array([(side.start, side.stop) for side in box])
        for axis, end in self._open_ends(limit) if inside is not None else ():
            if inside.swapaxes(0, axis)[slice(-2, None) if end else slice(2)].any():
                ends[axis, end] += (1 if end else -1) * (1 + share * boxes.shape_of(box)[axis])
        grown = boxes.union(box, boxes.overlap(boxes.between(*ends.T), limit))
        if not grown or grown == box or boxes.size_of(grown) > 2**28:
            return None
        wider = _Survey(self._space, grown, self._radius, *self._seeds)
        return None if keep_island and self.island is not None and wider.island is None else wider

    @cached_property
    def island(self) -> np.ndarray | None:
        """The tissue of the seeds, if a sharp edge parts it from all else: then distance does not matter."""
        unlikeness, shape = np.abs(self._tones).max(axis=0), self.seeded.shape
        seeds, whole = [Voxels.from_mask(shape, self._objects)], boxes.whole(shape)
        generous = Voxels.from_mask(shape, unlikeness < _UNLIKE).parts_touching(seeds).mask(whole)
        if (generous & self._background).any() or (
            generous | ~self._objects
        ).mean() < 1 - 0.05 * self._objects.mean():
            return None
        strict = Voxels.from_mask(shape, generous & (unlikeness < _LIKE)).parts_touching(seeds).mask(whole)
        stray = np.count_nonzero(generous & ~ndimage.maximum_filter(strict, 3))
        return strict if stray < 0.02 * np.count_nonzero(strict) and not generous.all() else None

    def field(self, closeness: float) -> np.ndarray:
        inf, tones, landscape = np.float32(np.inf), self._tones, height(self._tones)
        from_objects = np.where(self._objects, np.float32(0), inf)
        if self.island is not None:
            away = distances(from_objects, 0 * landscape, max(closeness - 1, 0), self.steps, 2)
            from_objects[self.island] = away[self.island] / closeness
        prior = _BIAS + _SHAPE * self._shape()
        samples = self._taught
        if _GRADIENT:
            rough = _GRADIENT * sum(np.gradient(landscape, axis=a) ** 2 for a in range(landscape.ndim))
        else:
            rough = 0
        for sweeps in (2, 4):
            ratio = np.clip(evidence(tone_model(*samples), tones) + _OFFSET, -_SUREST, _SUREST)
            likeness = _sigmoid(_TEMPER * ratio)
            ours = distances(
                from_objects,
                landscape,
                _OBJECT_FRICTION + _OBJECT_DOUBT * (1 - likeness) + rough,
                self.steps,
                sweeps,
            )
            ours *= closeness
            start = np.where(self._faces, _FACE_DOUBT * likeness, inf)
            start[self._background] = 0
            theirs = distances(
                start,
                landscape * _HEIGHT_B,
                _BACKGROUND_FRICTION + _BACKGROUND_DOUBT * likeness + rough,
                self.steps,
                sweeps,
            )
            ours, theirs = np.minimum(ours, 100), np.minimum(theirs, 10)
            field = (
                _RIVALRY * (theirs - ours) / (theirs + ours + 1e-6)
                - _DISTANCE * ours
                + _EVIDENCE * ratio
                + prior
            )
            if sweeps == 2:
                inside = (field > 0) | self._objects
                near = self._blurred(inside.astype(np.float32), _REFIT_REACH) > 0.01
                found = _sample(tones, inside), _sample(tones, near & ~inside)
                samples = tuple(map(_mixed, found, self._taught))
        return field + _COHESION * (2 * self._blurred(_sigmoid(field), _COHESION_REACH) - 1)

    def _blurred(self, field: np.ndarray, reach: float) -> np.ndarray:
        return ndimage.uniform_filter(
            field, [1 + 2 * round(reach / step) for step in self.steps], mode="nearest"
        )

    def _shape(self) -> np.ndarray:
        """Return a smooth field that is 1 at object seeds, and -1 at background seeds and far away."""
        ours, theirs = (
            np.array(np.unravel_index(_some(m, n), m.shape)).T
            for m, n in ((self._objects, 30), (self._background, 65))
        )
        centres = (np.vstack([ours, theirs]) * self.steps).astype(np.float32)
        targets = 2.0 * (np.arange(len(centres)) < len(ours))
        weights = np.linalg.solve(
            _kernel(np.linalg.norm(centres[:, None] - centres, axis=2)) + 0.01 * np.eye(len(centres)), targets
        )
        cell = [
            max(1, min(round(0.2 / step), n)) for step, n in zip(self.steps, self.seeded.shape, strict=True)
        ]
        shape = [-(-n // k) for n, k in zip(self.seeded.shape, cell, strict=True)]
        places = ((np.indices(shape).reshape(len(shape), -1).T + 0.5) * cell - 0.5) * self.steps
        sparse = _sum_kernels(np.array(places.T, np.float32, order="C"), centres, weights.astype(np.float32))
        return (
            interpolate(sparse - 1, boxes.whole(shape), cell, boxes.whole(self.seeded.shape))
            if False
            else interpolate(
                (sparse - 1).reshape(shape), boxes.whole(shape), cell, boxes.whole(self.seeded.shape)
            )
        )


def _kernel(distance: np.ndarray) -> np.ndarray:
    return 1 / (1 + distance / 2) ** 2


@kernel
def _sum_kernels(places: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total, squares = np.zeros(places.shape[1], np.float32), np.empty(places.shape[1], np.float32)
    for k in range(len(centres)):
        squares[:] = 0
        for axis in range(len(places)):
            for i in range(len(total)):
                squares[i] += (places[axis, i] - centres[k, axis]) ** 2
        for i in range(len(total)):
            total[i] += weights[k] / (np.float32(1) + np.sqrt(squares[i]) * np.float32(0.5)) ** 2
    return total


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _some(mask: np.ndarray, most: int) -> np.ndarray:
    """Return the flat indices of at most that many true cells, evenly spread."""
    found = np.flatnonzero(mask)
    return found if len(found) <= most else found[np.arange(most) * len(found) // most]


def _sample(channels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return channels.reshape(len(channels), -1)[:, _some(mask, _SAMPLES)]


def _mixed(found: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """Let the seeds keep their say, however few they are."""
    count = max(1, int(_SEED_SHARE * found.shape[1])) if taught.size else 0
    return np.hstack([found, taught[:, np.arange(count) * taught.shape[1] // max(count, 1)]])
