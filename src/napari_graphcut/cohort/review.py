"""Stepping through a table of images and masks to correct them."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Any

from .. import checks
from ..io.masks import write_mask
from ..io.tables import write_measurements
from ..io.volume import Volume
from ..measurements import millilitres, size_text
from ..monitor import Monitor
from ..segmenter import Segmenter
from ..voxels import Voxels
from ..workspace import SUFFIX, Snapshot, open_workspace
from .case import Case, Recipe, load
from .folder import Folder, refuse_overwriting
from .table import read_cases

LOG = "corrections.csv"


class Review:
    """The cases of a table that are not saved yet; those skipped before come last.

    The folder gets a corrected mask and a workspace per case, and one log. Inputs are never changed.
    """

    def __init__(
        self, table: str | Path, folder: str | Path, recipe: Recipe | None = None, suffix: str = ".nii.gz"
    ) -> None:
        self.cases = read_cases(table)
        self.folder = Folder.create(folder, "review", suffix)
        self._recipe = recipe or Recipe()
        refuse_overwriting(
            [self.folder.path / LOG, *(path for case in self.cases for path in self._results(case))],
            [Path(table), *(path for case in self.cases for path in case.files)],
        )
        self._log = {case: {} if case.problem else self.folder.receipt(case) for case in self.cases}
        status = {case: row.get("status") for case, row in self._log.items()}
        unsaved = [c for c in self.cases if status[c] != "saved" or not self._results(c)[0].exists()]
        self._queue = sorted(unsaved, key=lambda case: status[case] == "skipped" or bool(case.problem))
        self._opened: Segmenter | None = None
        self._before: dict[int, Voxels] = {}
        self._steps: tuple = ()

    @property
    def case(self) -> Case | None:
        return self._queue[0] if self._queue else None

    @property
    def progress(self) -> str:
        if self.case:
            return f"Case {self.cases.index(self.case) + 1} of {len(self.cases)}: {self.case.name}"
        saved = sum(row.get("status") == "saved" for row in self._log.values())
        return f"{saved} of {len(self.cases)} cases are saved in {self.folder.path}."

    def open(self, monitor: Monitor | None = None) -> tuple[Segmenter, Volume]:
        """Load the current case, with the strokes that were kept of it."""
        case, monitor = self._current(), monitor or Monitor()
        cut, volume = load(case, self._recipe, monitor)
        cut.solve(copy=False, monitor=monitor)
        self._before = _parts(cut)
        if (draft := self._results(case)[1]).exists():
            cut, _ = open_workspace(draft, volume, monitor=monitor)
        self._opened, self._steps = cut, cut.journal.steps
        return cut, volume

    def save(self, cut: Segmenter, volume: Volume) -> str:
        """Write the corrected mask and its log entry, move on, and return what to tell the user."""
        case = self._current()
        if cut is not self._opened:
            raise ValueError(f"This is not the image of case {case.name}.")
        mask, workspace = self._results(case)
        labels = cut.solve(copy=False)
        Snapshot.of(cut, volume).save(workspace)
        write_mask(mask, labels, volume, cut.structures)
        changes = _changes(self._before, _parts(cut), volume.shape)
        sizes = {f"{name}_ml": millilitres(voxels, volume) for name, voxels in changes.items()}
        self._move_on("saved", changed_voxels=changes["changed"].count, **sizes)
        return f"Saved {mask.name}; {size_text(changes['changed'], volume)} changed."

    def skip(self, cut: Segmenter | None = None, volume: Volume | None = None) -> None:
        """Move on without a mask. The case comes up again in the next review."""
        if cut:
            self.keep(cut, volume)
        self._move_on("skipped")

    def keep(self, cut: Segmenter, volume: Volume | None) -> None:
        """Store the strokes on the current case, if there are new ones, for `open` to resume."""
        if self.case and cut is self._opened and cut.journal.steps != self._steps:
            Snapshot.of(cut, volume).save(self._results(self.case)[1])

    def _current(self) -> Case:
        if not self.case:
            raise ValueError(self.progress)
        return self.case

    def _results(self, case: Case) -> tuple[Path, Path]:
        return self.folder.file(case, f"_corrected{self.folder.suffix}"), self.folder.file(
            case, f"_corrected{SUFFIX}"
        )

    def _move_on(self, status: str, **sizes: Any) -> None:
        case = self._current()
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        self._log[case] = {"case": case.name, "status": status, "time": time, **sizes}
        if not case.problem:  # its name may be another case's
            self.folder.write_receipt(case, self._log[case])
        write_measurements(self.folder.path / LOG, [row for row in self._log.values() if row])
        self._queue.pop(0)
        self._opened, self._before = None, {}


def _parts(cut: Segmenter) -> dict[int, Voxels]:
    return checks.label_sets("The result", cut.solve(copy=False), cut.image.shape)


def _changes(
    before: dict[int, Voxels], after: dict[int, Voxels], shape: tuple[int, ...]
) -> dict[str, Voxels]:
    """`changed` also counts the voxels that passed from one structure to another."""
    old, new = (Voxels.union(shape, list(parts.values())) for parts in (before, after))
    same = Voxels.union(shape, [before[label] & after[label] for label in before.keys() & after.keys()])
    return {
        "changed": (old | new) - same,
        "added": new - old,
        "removed": old - new,
        "before": old,
        "after": new,
    }
