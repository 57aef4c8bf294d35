import re
import sys

import numpy as np
import pytest

from napari_graphcut import Cancelled, Monitor, samples
from napari_graphcut.samples import downloads


def test_the_registry_pins_every_file_to_a_hash_and_a_commit():
    lines = downloads.REGISTRY.read_text().splitlines()
    assert all(re.fullmatch(r"\S+ sha256:[0-9a-f]{64} https://\S+/[0-9a-f]{40}/\S+", line) for line in lines)
    assert {line.split("/")[0] for line in lines} == {downloads.ABDOMEN.folder, downloads.TUMOUR.folder}


def test_a_sample_is_downloaded_once_and_alone_with_its_credit(site, tmp_path):
    for _ in range(2):
        assert np.array_equal(np.sort(samples.abdomen().data, axis=None), np.sort(site.values, axis=None))
    assert site.asked == [f"/{name}" for name in site.names if name.startswith("ct_")]
    credit = (tmp_path / "cache" / "ct_abdomen_dicom" / "CREDIT.txt").read_text(encoding="utf-8")
    assert "Simpson" in credit and "CC BY 4.0" in credit


def test_students_use_a_teachers_folder_without_a_network_and_without_writing(site, tmp_path, monkeypatch):
    shared = tmp_path / "class files"
    assert [path.parent for path in samples.fetch_all(shared)] == [shared, shared]
    site.stop()
    before = {path: path.stat().st_mtime_ns for path in shared.rglob("*")}
    monkeypatch.setenv(samples.FOLDER_VARIABLE, str(shared))
    t1, flair, mask = samples.tumour()
    assert np.array_equal(flair.data, t1.data + 1) and mask.is_relative_to(shared)
    assert samples.abdomen().modality == "CT"
    assert before == {path: path.stat().st_mtime_ns for path in shared.rglob("*")}
    assert sys.platform == "win32" or all((shared / name).stat().st_mode & 0o004 for name in site.names)


def test_a_damaged_file_is_fetched_again(site):
    *_, mask = samples.tumour()
    content = mask.read_bytes()
    mask.write_bytes(content[:-9])
    site.asked.clear()
    assert samples.tumour()[2].read_bytes() == content
    assert len(site.asked) == 1


def test_a_cancelled_download_goes_on_where_it_stopped(site):
    monitor = Monitor(lambda stage, share: share > 0.3 and monitor.cancel())
    with pytest.raises(Cancelled):
        samples.fetch_all(monitor=monitor)
    assert 0 < len(site.asked) < len(site.names)
    samples.fetch_all()
    assert site.asked == [f"/{name}" for name in site.names]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda site: site.stop(), "offline"),
        (lambda site: (site.root / site.names[0]).unlink(), "answered 404"),
        (lambda site: (site.root / site.names[0]).write_text("Log in"), "not the published file"),
    ],
)
def test_a_failure_names_its_cause_and_the_way_round_and_keeps_nothing(site, tmp_path, spoil, words):
    spoil(site)
    with pytest.raises(OSError, match=f"Abdominal CT.*{words}.*fetch-samples.*{samples.FOLDER_VARIABLE}"):
        samples.abdomen()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_folder_that_cannot_be_made_is_not_blamed_on_the_network(site, tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(OSError, match=r"taken.*Choose another folder"):
        samples.fetch_all(tmp_path / "taken")
