"""Small cases on disk, with a known answer."""

import csv

import nibabel
import numpy as np

SHAPE, SPACING = (22, 18, 12), (0.8, 1.0, 2.5)
AFFINE = np.diag([*SPACING, 1]) + np.outer([30, -20, 5, 0], [0, 0, 0, 1])
ML = np.prod(SPACING) / 1000
SECOND = np.s_[14:20, 9:16, 6:10]


def marked(*boxes):
    labels = np.zeros(SHAPE, np.uint8)
    for label, box in enumerate(boxes, 1):
        labels[box] = label
    return labels


def organ(size=0):
    return marked(np.s_[2 : 8 + size, 3:10, 2:7])


def image(size=0):
    noise = np.random.default_rng(size).integers(0, 6, SHAPE)
    return (noise + 100 * organ(size) + 200 * marked(SECOND)).astype(np.int16)


OBJECTS = marked(np.s_[3:7, 5:8, 4])
BACKGROUND = marked(np.s_[:, 0:2, 4]) | marked(np.s_[13, :, 4]) | marked(np.s_[16:18, 11:14, 8])


def write(path, data, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(data, affine), path)
    return path


def read(path):
    found = nibabel.load(path)
    assert np.allclose(found.affine, AFFINE)
    return np.asarray(found.dataobj)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cohort(folder, count):
    write(folder / "objects.nii.gz", OBJECTS)
    write(folder / "background.nii.gz", BACKGROUND)
    lines = ["image,objects,background"]
    for size in range(count):
        write(folder / f"c{size}.nii", image(size))
        lines.append(f"c{size}.nii,objects.nii.gz,background.nii.gz")
    (folder / "cases.csv").write_text("\n".join(lines) + "\n")
    return folder / "cases.csv"
