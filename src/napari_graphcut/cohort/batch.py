"""A table of cases in, a folder of masks, pictures and measurements out."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import locket

from ..io.errors import existing
from ..io.tables import write_measurements
from ..workspace import load_model
from .case import Case, Recipe
from .cluster import run_on_cluster
from .folder import Folder, refuse_overwriting
from .local import run_locally
from .task import Outcome, Row, finished, results_of, run_case, signature_of
from .wording import one_line

TABLE = "measurements.csv"


def run_batch(
    cases: Sequence[Case],
    output: str | Path,
    recipe: Recipe | None = None,
    *,
    suffix: str = ".nii.gz",
    workers: int | None = None,
    scheduler: str | None = None,
    inputs: Iterable[Path] = (),
    report: Callable[[Outcome], object] = lambda outcome: None,
) -> list[Outcome]:
    """Segment all cases that are not finished yet, and return every case's outcome in their order.

    Parameters
    ----------
    cases : as `read_cases` gives them
    output : the folder for the results
    recipe : what the cases share
    suffix : the format of the masks
    workers : the most cases at once on this computer; by default as many as its cores and memory allow
    scheduler : the address of a dask.distributed scheduler, to run there instead
    inputs : further files that must not be replaced
    report : called with each outcome as it comes in
    """
    recipe, folder = recipe or Recipe(), Folder.create(output, "batch", suffix)
    if recipe.model:
        load_model(recipe.model)  # one message, not one per case
    refuse_overwriting(
        [folder.path / TABLE, *(path for case in cases for path in results_of(case, folder))],
        [*inputs, *recipe.files, *(path for case in cases for path in case.files)],
    )
    outcomes: dict[Case, Outcome] = {}

    def note(outcome: Outcome) -> None:
        case = outcome.case
        if outcome.status == "failed" and not case.problem and results_of(case, folder)[0].exists():
            outcome = dataclasses.replace(
                outcome, message=f"{outcome.message} Do not use its mask in the folder."
            )
        outcomes[case] = outcome
        report(outcome)

    with _claimed(folder):
        try:
            for outcome in filter(None, (_settled(case, recipe, folder) for case in cases)):
                note(outcome)
            work = partial(run_case, recipe=recipe, folder=folder)
            waiting = [case for case in cases if case not in outcomes]
            if scheduler and waiting:
                run_on_cluster(work, waiting, note, scheduler)
            else:
                run_locally(work, sorted(waiting, key=_bytes, reverse=True), note, workers)
        finally:
            write_measurements(
                folder.path / TABLE, [row for case in cases for row in _rows(case, outcomes.get(case))]
            )
    return [outcomes[case] for case in cases]


@contextmanager
def _claimed(folder: Folder) -> Iterator[None]:
    """Keep other batches out, and afterwards remove what killed workers were writing."""
    try:
        with locket.lock_file(str(folder.receipts / "lock"), timeout=0):
            try:
                yield
            finally:
                for path in [*folder.path.glob(".*.partial"), *folder.receipts.glob(".*.partial")]:
                    with suppress(OSError):
                        path.unlink()
    except locket.LockError:
        raise ValueError(f"Another batch is writing to {folder.path}.") from None


def _settled(case: Case, recipe: Recipe, folder: Folder) -> Outcome | None:
    """Return the outcome of a case that needs no worker."""
    if case.problem:
        return Outcome(case, "failed", case.problem)
    try:
        for path in case.files:
            existing(path)
        return finished(case, folder, signature_of(case, recipe, folder)) if folder.receipt(case) else None
    except (ValueError, OSError) as error:
        return Outcome(case, "failed", one_line(error))


def _bytes(case: Case) -> int:
    """The size on disk, by which the largest case goes first and sets the measure for memory."""
    with suppress(OSError):
        return sum(file.stat().st_size for path in case.images for file in (path, *path.rglob("*")))
    return 0


def _rows(case: Case, outcome: Outcome | None) -> list[Row]:
    if not outcome:
        return [{"case": case.name, "status": "not run"}]
    status = "failed" if outcome.status == "failed" else "done"
    return [
        {"case": case.name, "status": status, "message": outcome.message, **row}
        for row in outcome.rows or [{}]
    ]
