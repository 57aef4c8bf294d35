"""Fig. 2 of Boykov and Jolly: as λ rises, blocks are ignored, then grouped, then taken one by one."""

import napari

from napari_graphcut.plugin import open_panel

viewer = napari.Viewer()
panel = open_panel(viewer)
viewer.open_sample("napari-graphcut", "gestalt")

for name, lam in {"Shrunk": 0, "Split": 3, "Grouped": 0.15}.items():
    panel.set_params(lam=lam)
    labels = panel.wait()
    viewer.add_labels(labels.copy(), name=name, units="mm", visible=False)
    print(f"{name}: {labels.sum()} pixels at lambda {lam}")

if __name__ == "__main__":
    napari.run()
