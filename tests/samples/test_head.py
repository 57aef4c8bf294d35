import subprocess
import sys

import numpy as np

from napari_graphcut import measure, samples


def test_the_seeds_give_structures_of_a_plausible_size_and_intensity():
    head = samples.head()
    cut = head.segmenter()
    labels = cut.solve()
    assert np.array_equal(labels[head.objects > 0], head.objects[head.objects > 0])
    ventricles, caudate, cerebellum = measure(labels, head.volume, cut.structures)
    assert 12 < ventricles["volume_ml"] < 30
    assert 5 < caudate["volume_ml"] < 14
    assert 140 < cerebellum["volume_ml"] < 230
    assert ventricles["median"] < 50 < caudate["median"]
    assert max(abs(row["centroid_r_mm"]) for row in (ventricles, caudate, cerebellum)) < 5  # both sides


def test_the_tutorials_two_strokes_give_an_eye_of_5_to_7_ml():
    cut = samples.head().segmenter()
    objects, background = np.zeros((2, *cut.image.shape), bool)
    samples.draw(objects[148], [(27, 50), (27, 60)], radius=2)
    samples.draw(background[148], [(26, 38), (39, 42), (46, 55), (39, 69), (26, 73)], radius=2)
    eye = cut.add_structure("Right eye")
    cut.add_seeds(objects, eye)
    cut.add_seeds(background, 0)
    assert 5000 < (cut.solve() == eye).sum() < 7000


def test_samples_load_neither_qt_nor_napari():
    code = "import sys; from napari_graphcut import samples; samples.tiny(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "napari_graphcut.samples.figures" in loaded.split()
    assert not {"napari", "qtpy", "pooch"} & set(loaded.split())
