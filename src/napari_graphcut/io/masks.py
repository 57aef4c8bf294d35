"""Masks in and out, always on the grid of their image."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .. import boxes, checks
from ..monitor import Monitor
from ..structures import Structure
from .atomic import atomic
from .errors import existing, reading, unreadable
from .formats import MASK_SUFFIXES, format_of, module, suffix_of
from .mask import Mask, Structures
from .resampling import evened, resample, voxel_match
from .volume import Volume


def is_mask(path: str | Path) -> bool:
    """Tell from its header whether a file says that it is a mask. Many plain NIfTI masks do not say."""
    try:
        path = existing(path)
        with reading(path, "a mask"):
            return (
                path.is_file()
                and format_of(path) in ("nifti", "nrrd", "dicom")
                and _reader(path).is_mask(path)
            )
    except (ValueError, OSError):
        return False


def read_mask(
    path: str | Path, like: Volume, *, monitor: Monitor | None = None
) -> tuple[np.ndarray, dict[int, Structure]]:
    """Open a mask (NIfTI, NRRD, DICOM SEG, PNG, TIFF or .npy) on the grid of an image.

    It is matched by patient coordinates, whatever its own axis order, extent or spacing.

    Returns
    -------
    labels : array
        Of `like.shape`, or of `like.spatial_shape` if the mask has no time axis.
    structures : dict
        The name, colour and parent of each label.
    """
    path = existing(path)
    reader = _reader(path)
    with reading(path, reader.KIND):
        found, named = reader.read_mask(path, like, monitor or Monitor())
    if found.channel_axis is not None:
        raise unreadable(path, f"a mask has one value per voxel, and this has {found.channels}")
    if found.time_axis is not None and found.shape[:1] != like.shape[: like.time_axis is not None]:
        raise unreadable(path, f"it has {found.shape[0]} time points, unlike the image")
    voxels = checks.label_sets(f"The labels in {path}", found.data, found.shape)
    structures = _rooted({label: Structure.default(label) for label in voxels} | named)
    data = Mask(found, found.shape, voxels, structures).dense(boxes.whole(found.shape))
    found = dataclasses.replace(found, data=data, name=path.name)
    labels = np.ascontiguousarray(resample(found, like, nearest=True).data)
    if found.placed and like.placed:
        if voxel_match(found, like) is None:
            if like.shifts is None or voxel_match(found, evened(like)) is None:
                warnings.warn(
                    f"{path.name} has another grid than the image, and was resampled.", stacklevel=2
                )
        elif lost := np.count_nonzero(data) - np.count_nonzero(labels):
            warnings.warn(f"{lost} labelled voxels of {path.name} lie outside the image.", stacklevel=2)
    return labels, structures


def write_mask(
    path: str | Path,
    labels: Any,
    like: Volume,
    structures: Structures | None = None,
    *,
    only: int | None = None,
    inputs: Iterable[str | Path] = (),
) -> None:
    """Save labels on the grid, and in the axis order, of the file that `like` came from.

    Parameters
    ----------
    path : str or Path
        Its ending picks the format: .nii.gz, .nii, .seg.nrrd, .nrrd, .dcm (DICOM SEG), .stl, .png or .tif.
        The file is written completely or not at all.
    labels : array or Blocks
        Of `like.shape` or `like.spatial_shape`.
    like : Volume
    structures : mapping, optional
        Names, colours and parents by label, as `Segmenter.structures` gives them.
    only : int, optional
        Write just this structure, with those inside it.
    inputs : paths, optional
        Files that must not be replaced, besides the image's own.
    """
    if (suffix := suffix_of(Path(path))) not in MASK_SUFFIXES:
        raise ValueError(f"Cannot write {path}: the name must end in one of {', '.join(MASK_SUFFIXES)}.")
    mask = Mask.of(labels, like, structures)
    if only is not None:
        if only not in mask.structures:
            raise ValueError(f"Cannot write {path}: there is no structure {only}.")
        alone = dataclasses.replace(mask.structures[only], parent=None)
        mask = Mask(like, mask.shape, {only: mask.whole(only)}, {only: alone})
    with atomic(path, (*like.files, *inputs)) as file:
        match suffix:
            case ".nii" | ".nii.gz":
                module("nifti").write(file, _on_even_slices(mask), compressed=suffix == ".nii.gz")
            case ".nrrd" | ".seg.nrrd":
                module("nrrd").write(file, _on_even_slices(mask))
            case ".dcm":
                module("dicom_seg_writer").write(file, mask)
            case ".stl":
                module("surface").write_stl(file, mask)
            case _:
                module("pictures").write(file, mask, suffix)


def _reader(path: Path) -> Any:
    return module("dicom_seg" if (name := format_of(path)) == "dicom" else name)


def _rooted(structures: dict[int, Structure]) -> dict[int, Structure]:
    """Drop the parents that a file names but lacks, or that lead round in a circle."""
    rooted: dict[int, Structure] = {}
    while ready := {k: s for k, s in structures.items() if k not in rooted and s.parent in (None, *rooted)}:
        rooted |= ready
    return {k: rooted.get(k, dataclasses.replace(s, parent=None)) for k, s in sorted(structures.items())}


def _on_even_slices(mask: Mask) -> Mask:
    """An affine cannot describe uneven slices, and their mean gap would shift the mask."""
    if mask.like.shifts is None:
        return mask
    grid, uneven = evened(mask.like), mask.like.holding(mask.dense(boxes.whole(mask.shape)))
    warnings.warn(
        f"This format cannot hold uneven slices. To keep their true positions, the mask has "
        f"{grid.stored_shape[0]} slices, {grid.spacing[grid.slice_axis - 3]:.3g} mm apart. "
        "DICOM SEG keeps the original slices.",
        stacklevel=3,
    )
    return Mask.of(resample(uneven, grid, nearest=True).data, grid, mask.structures)
