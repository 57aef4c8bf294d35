"""Load or compile kernels in the worker, so that the UI thread never waits for the compiler."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from .. import boxes
from ..monitor import Monitor
from ..segmenter import Segmenter
from ..voxels import Voxels

_SHAPE = (3, 3, 3)
_ready = threading.Event()
_prepared: set[int] = set()
edits_are_ready = _ready.is_set


def prepare_edits(monitor: Monitor) -> None:
    cut = Segmenter(np.zeros(_SHAPE))
    for label in (0, 1):
        cut.add_seeds(np.ones(_SHAPE, bool), label)
    cut.remove_seeds((1, 1, 1))
    cut.journal.state.strokes[0].seeds.parts_touching([])
    prepare_painting(np.uint8)
    _ready.set()


def prepare_painting(dtype: Any) -> None:
    whole = boxes.whole(_SHAPE)
    Voxels.filled(_SHAPE, whole).paint(np.zeros(_SHAPE, dtype), whole, 1)


def prepare_cuts(ndim: int, monitor: Monitor) -> None:
    """Make a tiny cut while the user looks for the place of the first stroke."""
    if ndim not in _prepared:
        cut = Segmenter(np.pad(np.ones((3,) * ndim), 2))
        cut.add_seeds((3,) * ndim)
        cut.add_seeds((0,) * ndim, 0)
        cut.solve(monitor=monitor)
        _prepared.add(ndim)
