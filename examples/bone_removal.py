"""Fig. 5: find all the bone from one click and two strokes, and render the CT without it."""

import napari
import numpy as np

from napari_graphcut.plugin import open_panel

viewer = napari.Viewer()
panel = open_panel(viewer)
viewer.open_sample("napari-graphcut", "bones")
bone = panel.wait() > 0

ct = panel.image
ct.visible = panel.result.visible = False
boneless = np.where(bone, -1000, ct.data)
viewer.add_image(boneless, name="Without bone", scale=ct.scale, units=ct.units, contrast_limits=(0, 400))
viewer.dims.ndisplay = 3

if __name__ == "__main__":
    napari.run()
