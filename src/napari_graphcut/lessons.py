"""Which strokes a structure learns from, and which only correct it.

Learning changes every cost and discards the flow, so it happens only when this rule says so. The rule reads
nothing but the surviving strokes: solving in between, or painting and erasing, leaves no trace.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import boxes
from .boxes import Box
from .energy.term import Mark
from .journal import State
from .structures import family

_OPENING_STROKES = 2  # of each kind
_OPENING_GROWTH = 1.2  # an opening stroke teaches if it multiplies the seeds of its kind by this
_GREAT_GROWTH = 4.0  # and any later one, if by this


class Lesson(NamedTuple):
    taught: tuple[Mark, ...]
    corrections: tuple[Mark, ...]


def lesson(state: State, label: int, spacing: Sequence[float], *, local: bool) -> Lesson:
    """Split the strokes as one structure sees them. If `local`, far background strokes teach it nothing."""
    own = set(family(state.structures, label))
    marks: list[Mark] = []
    taught = 0
    strokes, seeds, learnt = [0, 0], [0, 0], [0, 0]  # each for background, then object
    extent: Box | None = None
    near: Box | None = None
    for stroke in sorted(state.strokes, key=lambda stroke: stroke.serial):
        # A stroke over automatic seeds must stay local, so they go on teaching what they did.
        voxels = stroke.painted if stroke.automatic else stroke.seeds
        if not voxels:
            continue
        kind = stroke.label in own
        marks.append(Mark(voxels, kind))
        is_near = not local or bool(boxes.overlap(near, voxels.box))
        if kind:
            extent = boxes.union(extent, voxels.box)
        if kind or is_near or not extent:
            strokes[kind] += bool(extent) and (1 + _OPENING_STROKES * stroke.automatic)
            seeds[kind] += voxels.count
        opening = strokes[kind] <= _OPENING_STROKES
        has_grown = seeds[kind] >= learnt[kind] * (_OPENING_GROWTH if opening else _GREAT_GROWTH)
        is_first = kind and not near
        teaches = (is_near and has_grown) or (kind and not is_near) or is_first or not extent
        if teaches or stroke.automatic or stroke.serial < state.relearnt:
            taught, learnt = len(marks), seeds.copy()
            near = extent and _surroundings(extent, spacing, voxels.shape)
    return Lesson(tuple(marks[:taught]), tuple(marks[taught:]))


def _surroundings(extent: Box, spacing: Sequence[float], shape: tuple[int, ...]) -> Box:
    """Return where strokes can be about a structure with seeds of this extent; a dab tells no size."""
    reach = max(np.multiply(boxes.shape_of(extent), spacing).max(), 60 * min(spacing))
    return boxes.grown(extent, np.ceil(reach / np.asarray(spacing)), boxes.whole(shape))
