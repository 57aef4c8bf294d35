"""Correct another tool's mask: a stroke fills a gap, and a click deletes an island."""

import napari
import numpy as np

from napari_graphcut import samples
from napari_graphcut.plugin import open_viewer

sample = samples.kidney()
kidney = sample.truth > 0
mask = kidney.astype(np.uint8)
mask[:, 88:] = 0  # it misses one pole
mask[17:24, 10:20, 2:10] = 1  # and takes a piece of the spleen

panel = open_viewer(sample.volume)
cut = panel.segmenter
cut.import_mask(mask)
wrong = {"imported": (panel.wait() != kidney).sum()}

stroke = np.zeros(mask.shape, bool)
samples.draw(stroke[20], [(90, 36), (96, 47), (90, 59)])
cut.add_seeds(stroke)
wrong["after the stroke"] = (panel.wait() != kidney).sum()

cut.delete_island((20, 15, 5))
wrong["after the click"] = (panel.wait() != kidney).sum()

for step, count in wrong.items():
    print(f"Wrong voxels, {step}: {count}")

if __name__ == "__main__":
    napari.run()
