"""The head MRI that ships with the package."""

from __future__ import annotations

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from ..io.masks import read_mask
from ..io.reading import read_volume
from .sample import Sample, named

HEAD = Path(str(files("napari_graphcut.sample_data") / "ch2.nii.gz"))
HEAD_OBJECTS = HEAD.with_name("ch2_objects.nii.gz")
HEAD_BACKGROUND = HEAD.with_name("ch2_background.nii.gz")


def head() -> Sample:
    """The Colin 27 template, a T1-weighted head MRI, with model-labelled seeds in three structures."""
    volume = replace(read_volume(HEAD), name="Head MRI", modality="MR")
    objects, background = (read_mask(path, volume)[0] for path in (HEAD_OBJECTS, HEAD_BACKGROUND))
    return Sample(
        volume,
        objects,
        background,
        named("Lateral ventricles", "Caudate nuclei", "Cerebellum"),
        "The Colin 27 template, © 1993–2009 Louis Collins, Montreal Neurological Institute.",
    )
