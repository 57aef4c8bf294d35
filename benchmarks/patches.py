"""Patch extraction with all descriptors: speed beside a scikit-image loop, growth with size, and memory.

Usage: python benchmarks/patches.py [VOLUME.nii.gz]    (the bundled head MRI unless given)

The loop is timed on a random choice of the same patches, and scaled to all of them. It is spared the
smoothing and the partition, and in 3-D it has only the four in-plane co-occurrence directions.
"""

from __future__ import annotations

import argparse
import threading
import time
import warnings
from importlib.resources import files

import nibabel as nib
import numpy as np
import psutil
from skimage import feature, measure

from napari_graphcut.patches import Patches, extract_patches, grey
from napari_graphcut.patches.descriptors import TEXTURE, TONES

LOOPED = 300


def timed(image: np.ndarray, spacing: tuple[float, ...]) -> tuple[Patches, float, int]:
    """Return the patches, the seconds taken, and the most memory that this process held meanwhile."""
    process, done, held = psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.01):
            held.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    patches = extract_patches(image[None], spacing)
    seconds = time.perf_counter() - start
    done.set()
    return patches, seconds, max(held)


def loop_seconds(image: np.ndarray, patches: Patches) -> float:
    regions = measure.regionprops(patches.labels + 1, grey.find_window(image).apply(image))
    chosen = np.random.default_rng(0).permutation(len(regions))[:LOOPED]
    names = ["solidity", "area", "extent", "centroid", "inertia_tensor_eigvals", "axis_major_length"]
    names += ["eccentricity", "perimeter_crofton"] if image.ndim == 2 else []
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # flat patches have no hull
        for region in (regions[i] for i in chosen):
            np.histogram(region.image_intensity[region.image], 8, (0, grey.GREYS))
            tones = np.where(region.image, region.image_intensity // (grey.GREYS // TONES), TONES)
            planes = tones.reshape(-1, *tones.shape[-2:])
            matrix = sum(
                feature.graycomatrix(plane, [1], np.arange(4) * np.pi / 4, TONES + 1, symmetric=True)
                for plane in planes
            ).sum(axis=3, keepdims=True)[:TONES, :TONES]
            for name in TEXTURE:
                feature.graycoprops(matrix, name)
            for name in names:
                region[name]
    return (time.perf_counter() - start) * len(regions) / len(chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume", nargs="?", default=files("napari_graphcut.sample_data") / "ch2.nii.gz")
    file = nib.load(parser.parse_args().volume)
    volume = np.ascontiguousarray(np.asarray(file.dataobj).T, np.float32)
    spacing = tuple(float(step) for step in file.header.get_zooms()[::-1])
    middle = len(volume) // 2
    extract_patches(volume[None, middle : middle + 2], spacing)  # compiles

    cases = {"slice": (volume[middle], spacing[1:])}
    for name, parts in (("quarter", 4), ("half", 2), ("whole", 1)):
        first = middle - len(volume) // (2 * parts)
        cases[name] = volume[first : first + len(volume) // parts], spacing
    speedups, rates, peak = {}, {}, 0
    for name, (image, steps) in cases.items():
        patches, seconds, held = timed(image, steps)
        rates[name], peak = seconds / image.size, max(peak, held)
        line = f"{name:8}{image.size:10} voxels{patches.count:8} patches{seconds:7.2f} s{held / 1e9:6.2f} GB"
        if name in ("slice", "quarter"):
            speedups[name] = loop_seconds(image, patches) / seconds
            line += f"  {speedups[name]:.0f}x the loop"
        print(line, flush=True)
    print(
        f"speedup_2d={speedups['slice']:.1f} speedup_3d={speedups['quarter']:.1f}"
        f" time_per_voxel_whole_over_quarter={rates['whole'] / rates['quarter']:.2f} peak_gb={peak / 1e9:.2f}"
    )


if __name__ == "__main__":
    main()
