import functools
import hashlib
import http.server
import threading
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest

import scans
from napari_graphcut.samples import downloads


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A local server in place of the real one, with generated files under the samples' names."""
    root, asked = tmp_path / "site", []
    values, affine = scans.subject()
    scans.save(root / "ct_abdomen_dicom" / "series", scans.slices(values, affine))
    (root / "mr_brain_tumour").mkdir()
    for kind, data in {"T1GD": values, "FLAIR": values + 1, "segm": scans.labels_of(values)}.items():
        path = root / "mr_brain_tumour" / f"UPENN-GBM-00006_11_{kind}.nii.gz"
        nib.save(nib.Nifti1Image(data.astype(np.int16), affine), path)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            asked.append(self.path)

    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    address = f"http://127.0.0.1:{server.server_port}"
    lines = [f"{n} sha256:{hashlib.sha256((root / n).read_bytes()).hexdigest()} {address}/{n}" for n in names]
    (tmp_path / "registry.txt").write_text("\n".join(lines))
    monkeypatch.setattr(downloads, "REGISTRY", tmp_path / "registry.txt")
    monkeypatch.setenv(downloads.FOLDER_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def stop():
        server.shutdown()
        server.server_close()

    yield SimpleNamespace(root=root, names=names, asked=asked, values=values, stop=stop)
    stop()
