"""Intensities as one structure sees them: the same whatever their scale, offset or outliers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compiled import bare_kernel
from .model import IntensityModel, quantiles

LIMIT = 4.0  # tones lie within this of 0

_SPREADS = 1.2  # in a unit of tone
_CONTRAST_SHARE = 0.05  # of the distance to the background, added so that a clean object's noise is no edge
_BANDWIDTH = 0.12


@dataclass(frozen=True, eq=False)
class Look:
    """Maps each channel to a tone: 0 at the object's median, linear near it, and level far from it."""

    centre: np.ndarray
    unit: np.ndarray  # negative where the object is the darker, so that channels add up

    @classmethod
    def of(cls, objects: np.ndarray, around: np.ndarray) -> Look:
        """Take samples (channel, voxel) of the object and of what lies around it."""
        objects, around = (known(samples) for samples in (objects, around))
        if not objects.size:
            return cls(np.zeros(len(objects), np.float32), np.ones(len(objects), np.float32))
        low, centre, high = quantiles(objects, (0.16, 0.5, 0.84)).T
        offsets = np.hstack([centre[:, None] - around, np.zeros((len(centre), 1))])
        near, far = quantiles(np.abs(offsets), (0.3, 0.95)).T
        unit = _SPREADS * (high - low) / 2 + _CONTRAST_SHARE * near + far / 1000
        unit = np.where(unit > 1e-30, unit, np.maximum(np.abs(offsets).max(axis=1) / 10, 1e-30))
        is_darker = np.sign(offsets).sum(axis=1) < 0
        return cls(centre.astype(np.float32), np.where(is_darker, -unit, unit).astype(np.float32))

    def tones(self, values: np.ndarray) -> np.ndarray:
        """Return the tones of values (channel, ...). A missing value is as unlike the object as can be."""
        tones = np.empty(values.shape, np.float32)
        for channel, centre, unit, out in zip(values, self.centre, self.unit, tones, strict=True):
            _squeeze(channel.ravel(), centre, 1 / unit, out.reshape(-1))
        return tones


def height(tones: np.ndarray) -> np.ndarray:
    """Return the landscape in which edges are steep."""
    return tones[0] if len(tones) == 1 else tones.sum(axis=0) / np.float32(len(tones) ** 0.5)


def tone_model(objects: np.ndarray, background: np.ndarray) -> IntensityModel:
    channels = len(objects)
    return IntensityModel.fit(objects, background, np.zeros(channels), np.full(channels, _BANDWIDTH))


def evidence(model: IntensityModel, tones: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio for object."""
    return model.preference(tones, np.zeros(len(tones)))


def known(samples: np.ndarray) -> np.ndarray:
    return samples[:, np.isfinite(samples).all(axis=0)]


@bare_kernel
def _squeeze(values: np.ndarray, centre: np.float32, gain: np.float32, out: np.ndarray) -> None:
    for i in range(len(values)):
        z = (values[i] - centre) * gain
        z = min(z, np.float32(1e6)) if z > np.float32(-1e6) else np.float32(-1e6)
        out[i] = z / (np.float32(1) + abs(z) * np.float32(1 / LIMIT))
