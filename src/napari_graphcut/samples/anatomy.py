"""Phantoms of the scans in Boykov and Jolly (2001). Lengths are in mm from the middle of the volume."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi

from ..io.volume import Volume
from .sample import Sample, draw, named

_BLUR = 0.4  # voxels; a scanner's edges are never sharp


def bones(seed: int = 0) -> Sample:
    """Fig. 5: a CT of the upper abdomen, with a spine, ten separate ribs and a bright part of the liver."""
    shape, spacing = (32, 120, 160), (3.0, 2.0, 2.0)
    rng, at = np.random.default_rng(seed), _millimetres(shape, spacing)
    down, back, left = at
    trunk = np.hypot(back / 105, left / 148)
    liver = _ellipsoid(at, (0, -12, -52), (75, 58, 58)) < 1
    image = np.select(
        [
            liver,
            _ellipsoid(at, (-8, 22, 80), (40, 30, 24)) < 1,  # spleen
            np.hypot(back - 8, left - 22) < 11,  # aorta
            (trunk > 0.76) & (trunk < 0.92),  # muscle
            trunk < 1,  # fat
        ],
        [110 + 200 * np.exp(-_ellipsoid(at, (0, 8, -70), (30, 22, 22))), 120, 190, 50, -90],
        -1000,
    )
    spine = (np.hypot(back - 46, left) < 17) | (abs(np.hypot(back - 70, left) - 10) < 3.5)
    truth = np.broadcast_to(spine, shape).copy()
    turn = np.arctan2(abs(left) / 148, back / 105)  # from the spine
    for level in range(-76, 21, 24):  # each rib falls as it runs forwards
        truth |= (np.hypot((trunk - 0.84) * 125 / 5, (down - level - 24 * turn) / 6.5) < 1) & (
            abs(turn - 1.4) < 1
        )
    image = _scanned(np.where(truth, 420, image), 25, rng)
    objects, background = np.zeros((2, *shape), np.uint8)
    draw(objects[15], [(83, 80)], radius=2)
    draw(background[15], [(3, 20), (50, 55), (45, 110)])
    draw(background[15], [(63, 90), (70, 122)])
    return Sample(
        Volume.from_array(image, spacing, name="CT phantom", modality="CT", stated_window=(-300, 700)),
        objects,
        background,
        named("Bone"),
        "One click and two strokes find every bone. Set Detail (λ) to 0 to lose the ribs, or to 100 to gain "
        "specks of the liver. Channels and layers > Without it removes the bone.",
        {"region": "histogram", "lam": 0.1},
        truth.astype(np.uint8),
    )


def kidney(seed: int = 0) -> Sample:
    """Fig. 6: an MR angiogram of a kidney, made of cortex, medulla and collecting system."""
    shape, spacing = (41, 112, 96), (1.5, 1.2, 1.2)
    at = _millimetres(shape, spacing)
    hilum = _ellipsoid(at, (0, 0, 36), (16, 16, 16)) < 1
    organ = (_ellipsoid(at, (0, 0, 0), (24, 54, 32)) < 1) & ~hilum
    depth = ndi.distance_transform_edt(organ, spacing)
    pelvis = _ellipsoid(at, (0, 0, 6), (7, 18, 8)) < 1
    for row in (-20, 0, 20):  # calyces
        pelvis |= _ellipsoid(at, (0, row, -1), (5, 7, 10)) < 1
    truth = np.select([pelvis, depth > 7, organ], [4, 3, 2]).astype(np.uint8)
    image = np.array([150, 0, 620, 380, 900])[truth]
    image[_ellipsoid(at, (0, -44, -54), (40, 36, 24)) < 1] = 560  # the spleen, nearly as bright as cortex
    image = _scanned(image, 25, np.random.default_rng(seed))
    objects, background = np.zeros((2, *shape), np.uint8)
    draw(objects[20], [(14, 47), (19, 36), (32, 27), (55, 23), (79, 27), (92, 36), (97, 47)], 2, radius=1)
    draw(objects[20], [(25, 47), (36, 35), (55, 32), (75, 35), (86, 47)], 3, radius=1)
    draw(objects[20], [(39, 47), (55, 52), (72, 47)], 4, radius=1)
    draw(background[20], [(15, 8), (70, 10), (106, 22)])
    draw(background[20], [(10, 76), (55, 82), (102, 76)])
    return Sample(
        Volume.from_array(image, spacing, name="Kidney phantom", modality="MR"),
        objects,
        background,
        named("Kidney", "Cortex", "Medulla", "Collecting system", parent=1),
        "The kidney is cut from the background first, and then its three parts inside it. Open Measurements "
        "for each part's share.",
        {"region": "histogram", "lam": 0.03},
        truth,
    )


def _millimetres(shape: Sequence[int], spacing: Sequence[float]) -> Sequence[np.ndarray]:
    return np.ix_(*((np.arange(n) - (n - 1) / 2) * step for n, step in zip(shape, spacing, strict=True)))


def _ellipsoid(at: Sequence[np.ndarray], centre: Sequence[float], radii: Sequence[float]) -> np.ndarray:
    """Return a field that is below 1 inside the ellipsoid."""
    return np.asarray(sum(((x - c) / r) ** 2 for x, c, r in zip(at, centre, radii, strict=True)))


def _scanned(tissues: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    blurred = ndi.gaussian_filter(tissues.astype(np.float32), _BLUR)
    return np.rint(blurred + rng.normal(0, noise, tissues.shape)).astype(np.int16)
