"""Which region term, graph and window serve a problem."""

from __future__ import annotations

from . import boxes
from .boxes import Box
from .energy.guided import GuidedTerm, ImportedTerm
from .energy.image import Image
from .energy.model import IntensityModel
from .energy.plain import GivenTerm, HistogramTerm
from .energy.term import Term
from .graph import Graph
from .monitor import Monitor
from .patchcut import PatchSource
from .problem import Problem
from .voxelcut import VoxelCut

_SLACK = 0.06  # of a window's side, on each end, so that most corrections fit into the standing graph


class Methods:
    """Makes terms and graphs for the structures of one image, which share its patches."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self.patches = PatchSource(image)

    def term(self, problem: Problem, monitor: Monitor) -> Term:
        image, limit, params, taught = self._image, problem.limit, problem.params, problem.lesson.taught
        if problem.imported is not None:
            return ImportedTerm(image, limit, problem.imported, params)
        if isinstance(params.region, tuple):
            return GivenTerm(image, limit, taught, params.region)
        if isinstance(params.region, IntensityModel):
            return HistogramTerm(image, limit, taught, params.region)
        if params.region == "guided":
            return GuidedTerm(image, limit, taught, params, monitor)
        if params.graph == "patches":
            return self.patches.histogram_term(problem, monitor)
        return HistogramTerm(image, limit, taught)

    def window(self, problem: Problem, term: Term, standing: Box | None) -> Box | None:
        """Return what the graph should cover, keeping a standing window if that serves."""
        if problem.params.graph == "patches":
            return self.patches.window(problem, term)
        free = boxes.overlap(term.support, problem.limit)
        if problem.parent is not None:
            free = boxes.overlap(free, problem.parent.box)
        if not free:
            return standing
        # With a ring of held voxels around the free ones, the cut does not depend on the window.
        ring = [1] * len(free)
        if standing and boxes.contains(standing, boxes.grown(free, ring, self._image.whole)):
            return standing
        slack = [2 + int(_SLACK * side) for side in boxes.shape_of(free)]
        return boxes.grown(free, slack, boxes.grown(problem.limit, ring, self._image.whole))

    def graph(self, problem: Problem, term: Term, window: Box, monitor: Monitor) -> Graph:
        if problem.params.graph == "patches":
            return self.patches.graph(problem, term, window, monitor)
        return VoxelCut(term, window, monitor)
