"""Small scans of one known subject, written by other libraries than ours, for the tests of file formats."""

import itertools

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

LPS = np.diag([-1.0, -1, 1, 1])
ORIENTATIONS = list(itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)))
OBLIQUE = Rotation.from_euler("xyz", [17, -24, 31], degrees=True).as_matrix()


def subject(orientation=ORIENTATIONS[0], rotation=None):
    """Return (slice, row, column) values that all differ, and their LPS affine.

    Every orientation puts each value at the same place, so a value tells where it belongs.
    """
    values = np.arange(4 * 5 * 7, dtype=np.int16).reshape(4, 5, 7)
    affine = np.array([[0, 0, 0.7, -31], [0, 1.3, 0, 12], [2.5, 0, 0, 77], [0, 0, 0, 1]])
    if rotation is not None:
        affine[:3] = rotation @ affine[:3]
    turn = np.transpose(orientation)
    affine = affine @ nib.orientations.inv_ornt_aff(turn, values.shape)
    return np.ascontiguousarray(nib.orientations.apply_orientation(values, turn)), affine


def labels_of(values):
    """Return labels without any symmetry, with gaps in their numbering, and none on the lowest slice."""
    return np.select([values < 35, values % 11 == 0, values % 13 < 2], [0, 2, 7], 0).astype(np.uint8)


def places(array, affine):
    """Return rows of x, y, z and value for the non-zero voxels, in an order that ignores the array's."""
    index = np.argwhere(array)
    rows = np.column_stack([nib.affines.apply_affine(affine, index), array[tuple(index.T)]])
    return rows[np.argsort(rows @ [1, np.pi, np.e**3, 1e5])]


def assert_same_places(array, affine, other, other_affine):
    np.testing.assert_allclose(places(array, affine), places(other, other_affine), atol=1e-3)


def itk_read(path):
    image = sitk.ReadImage(path)
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return sitk.GetArrayFromImage(image), affine


def itk_write(path, values, affine):
    image, steps = sitk.GetImageFromArray(values), affine[:3, 2::-1]
    image.SetSpacing(np.linalg.norm(steps, axis=0).tolist())
    image.SetDirection((steps / image.GetSpacing()).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    sitk.WriteImage(image, path)
    return path


def dataset(**tags):
    result = pydicom.Dataset()
    result.update(tags)
    return result


def decimals(values):
    return [f"{value:.7f}" for value in values]


def slices(values, affine, levels=None, **tags):
    """Return a CT dataset per slice; `levels` places them at other than whole slice indices."""
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    shared = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Gehéim^Patient",
        "PatientID": "SECRET-ID",
        "StudyID": "1",
        "StudyDate": "20200102",
        "StudyTime": "030405",
        "SeriesNumber": 3,
        "SliceThickness": f"{steps[0]:.7f}",
        "PixelSpacing": decimals(steps[1:]),
        "ImageOrientationPatient": decimals([*affine[:3, 2] / steps[2], *affine[:3, 1] / steps[1]]),
        **{
            f"{name}UID": uid.generate_uid()
            for name in ("StudyInstance", "SeriesInstance", "FrameOfReference")
        },
    }
    result = []
    for index, level in enumerate(range(len(values)) if levels is None else levels):
        position = decimals((affine @ [level, 0, 0, 1])[:3])
        result.append(one := dataset(**shared, InstanceNumber=index + 1, ImagePositionPatient=position))
        one.set_pixel_data(values[index], "RGB" if values.ndim == 4 else "MONOCHROME2", 8 * values.itemsize)
        one.update(tags)
    return result


def enhanced(datasets):
    """Return the slices as the frames of one file."""
    first = datasets[0]
    first.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=one.ImagePositionPatient)],
            PixelMeasuresSequence=[dataset(PixelSpacing=one.PixelSpacing)],
            FrameContentSequence=[dataset(TemporalPositionIndex=one.get("TemporalPositionIdentifier", 1))],
        )
        for one in datasets
    ]
    plane = [dataset(ImageOrientationPatient=first.ImageOrientationPatient)]
    first.SharedFunctionalGroupsSequence = [dataset(PlaneOrientationSequence=plane)]
    first.PixelData = b"".join(one.PixelData for one in datasets)
    first.NumberOfFrames, first.SOPClassUID = len(datasets), uid.EnhancedCTImageStorage
    del first.ImagePositionPatient, first.ImageOrientationPatient, first.PixelSpacing
    return [first]


def save(folder, datasets, prefix="IM"):
    """Save without extensions, under names that do not sort in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, one in enumerate(datasets):
        one.save_as(folder / f"{prefix}{index * 37 % 101}", enforce_file_format=True)
    return folder


def seg_points(path):
    """Return a DICOM SEG's voxels as rows of x, y, z and segment number, by the standard's own formula."""
    seg = pydicom.dcmread(path)
    shared, rows = seg.SharedFunctionalGroupsSequence[0], []
    cosines = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    steps = cosines[::-1] * np.array(shared.PixelMeasuresSequence[0].PixelSpacing)[:, None]
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for plane, groups in zip(planes, seg.PerFrameFunctionalGroupsSequence, strict=True):
        number = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        origin = groups.PlanePositionSequence[0].ImagePositionPatient
        rows += [[*point, number] for point in np.argwhere(plane) @ steps + origin]
    return np.array(rows)[np.argsort(np.array(rows) @ [1, np.pi, np.e**3, 1e5])]


def stl_facets(path):
    """Return the normals and the corners of a binary STL."""
    content = path.read_bytes()
    facets = np.frombuffer(content, [("vectors", "<f4", (4, 3)), ("unused", "<u2")], offset=84)
    assert len(facets) == int.from_bytes(content[80:84], "little")
    return facets["vectors"][:, 0], facets["vectors"][:, 1:].astype(float)
