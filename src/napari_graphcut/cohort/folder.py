"""The folder of a cohort's results, and what it remembers between runs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..io.atomic import atomic
from ..io.formats import MASK_SUFFIXES
from .case import Case
from .table import file_stem


@dataclass(frozen=True)
class Folder:
    """Each case has files that begin with its name, and a receipt that is written after them."""

    path: Path
    job: str  # a batch and a review may share a folder
    suffix: str  # of the masks

    @classmethod
    def create(cls, path: str | Path, job: str, suffix: str) -> Folder:
        folder = cls(Path(path).expanduser().resolve(), job, "." + suffix.lower().lstrip("."))
        if folder.suffix not in MASK_SUFFIXES:
            raise ValueError(f"The format must be one of {', '.join(MASK_SUFFIXES)}, not {suffix}.")
        if folder.path.is_file():
            raise ValueError(f"{path} is a file. The results need a folder.")
        folder.receipts.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def receipts(self) -> Path:
        return self.path / f".{self.job}"

    def file(self, case: Case, ending: str) -> Path:
        return self.path / f"{file_stem(case.name)}{ending}"

    def receipt(self, case: Case) -> dict[str, Any]:
        """Return what `write_receipt` was given, or nothing."""
        try:
            return json.loads(self._receipt_file(case).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def write_receipt(self, case: Case, receipt: dict[str, Any]) -> None:
        with atomic(self._receipt_file(case)) as file:
            file.write(json.dumps(receipt).encode())

    def _receipt_file(self, case: Case) -> Path:
        return self.receipts / f"{file_stem(case.name)}.json"


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop before any work if a result would take the place of an input, be it another case's."""
    taken = {os.path.realpath(path).casefold() for path in inputs}
    for path in outputs:
        if os.path.realpath(path).casefold() in taken:
            raise ValueError(
                f"Cannot write {path}: it is also an input. Choose another place for the results."
            )
