"""Fig. 4: follow a car through 21 frames from seeds in three, by cutting the video as one volume."""

import napari

from napari_graphcut import samples
from napari_graphcut.plugin import open_panel

sample = samples.video()
viewer = napari.Viewer()
viewer.add_image(sample.volume.data, name="Video phantom")
panel = open_panel(viewer)
panel.set_params(region="histogram", lam=0.03, time_link=1)

for frame in (0, 10, 20):
    panel.objects.data[frame] = sample.objects[frame]
    panel.background.data[frame] = sample.background[frame]
panel.segmenter.relearn()

labels = panel.wait()
print(f"The car is found in {labels.any(axis=(1, 2)).sum()} of {len(labels)} frames")
viewer.dims.set_point(0, 5)  # a frame without seeds

if __name__ == "__main__":
    napari.run()
