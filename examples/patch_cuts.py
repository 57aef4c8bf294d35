"""Under heavy noise, a cut between patches keeps a shape that a cut between pixels loses."""

import napari

from napari_graphcut import samples
from napari_graphcut.plugin import open_viewer

sample = samples.noise()
panel = open_viewer(sample.volume, objects=sample.objects, background=sample.background)

wrong = {}
for graph in ("voxels", "patches"):
    panel.set_params(graph=graph, region="histogram")
    wrong[graph] = (panel.wait() != sample.truth).mean()
    print(f"Cut between {graph}: {wrong[graph]:.1%} of the pixels are wrong")

panel.sections["Patches"].expand()
panel.sections["Patches"].body.outlines.value = True

if __name__ == "__main__":
    napari.run()
