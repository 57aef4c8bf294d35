"""Patch graphs behind the segmenter: one set of patches for the image, and a graph for each structure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import boxes
from .boxes import Box
from .energy.boundary import time_strength
from .energy.image import Image
from .energy.plain import HistogramTerm
from .energy.term import Term
from .graph import Graph
from .monitor import Monitor
from .params import Params
from .problem import Problem

if TYPE_CHECKING:
    from .patches import Patches


class PatchSource:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._key: tuple | None = None
        self.last: tuple[Box, Patches] | None = None

    def window(self, problem: Problem, term: Term) -> Box | None:
        """A patch's cost depends on how much of it the window holds, so this is a function of the journal."""
        return boxes.overlap(term.domain, problem.limit)

    def histogram_term(self, problem: Problem, monitor: Monitor) -> Term:
        return HistogramTerm(self._image, problem.limit, problem.lesson.taught)

    def graph(self, problem: Problem, term: Term, window: Box, monitor: Monitor) -> Graph:
        from .patches import extract_patches

        image, params, box = self._image, problem.params, problem.limit
        frames = time_strength(len(image.shape), params.time_link) is not None
        if not self.last or self._key != (key := (box, params.levels, params.bins, frames)):
            key = (box, params.levels, params.bins, frames)
            options = {"levels": params.levels, "bins": params.bins, "frames": frames, "monitor": monitor}
            self.last, self._key = (box, extract_patches(image.read(box), image.spacing, **options)), key
        return PatchCut(self.last[1], box, term, window, params)


class PatchCut:
    def __init__(self, patches: Patches, covered: Box, term: Term, window: Box, params: Params) -> None:
        from .patches import PatchGraph

        self._graph = PatchGraph(patches, boxes.relative(window, covered), params)
        self._term, self._window = term, window
        self.update, self.solve, self.energy_parts = (
            self._graph.update,
            self._graph.solve,
            self._graph.energy_parts,
        )
        self.nbytes = 10 * boxes.size_of(window)

    def configure(self, params: Params, term: Term, monitor: Monitor) -> None:
        self._term = term
        self._graph.set_params(params)

    def values(self, box: Box) -> np.ndarray:
        return self._term.values(boxes.absolute(box, self._window))

    @property
    def inside(self) -> np.ndarray:
        return self._graph.inside
