"""Fig. 6: cut a kidney from its background, then its three parts inside it, and measure them."""

import napari

from napari_graphcut import measure, samples
from napari_graphcut.plugin import open_viewer

sample = samples.kidney()
panel = open_viewer(sample.volume)
panel.set_params(**sample.params)

cut = panel.segmenter
kidney = cut.add_structure("Kidney")
for part in ("Cortex", "Medulla", "Collecting system"):
    cut.add_structure(part, parent=kidney)
cut.add_seed_arrays(sample.objects, sample.background)  # a part's seeds are the kidney's too

rows = measure(panel.wait(), sample.volume, cut.structures)
for row in rows:
    print(f"{row['name']}: {row['volume_ml']:.1f} mL")

if __name__ == "__main__":
    napari.run()
