"""Load or compile the kernels that edits need, so that the UI thread never waits for the compiler."""

from __future__ import annotations

import threading

import numpy as np

from .. import boxes
from ..monitor import Monitor
from ..segmenter import Segmenter
from ..voxels import Voxels

_ready = threading.Event()
edits_are_ready = _ready.is_set


def prepare_edits(monitor: Monitor) -> None:
    shape = (3, 3, 3)
    whole, cut = boxes.whole(shape), Segmenter(np.zeros(shape))
    for label in (0, 1):
        cut.add_seeds(np.ones(shape, bool), label)
    cut.remove_seeds((1, 1, 1))
    Voxels.filled(shape, whole).paint(np.zeros(shape, np.uint8), whole, 1)
    _ready.set()
