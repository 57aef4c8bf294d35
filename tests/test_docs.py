"""The manual's code runs, its links lead somewhere, and it lists every parameter."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from napari_graphcut.params import SPECS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs_in_order(page, tmp_path):
    code = code_of(page)
    if "napari.Viewer" in code and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("needs a display")
    (tmp_path / "page.py").write_text(code, "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_parameter_is_documented():
    manual = (ROOT / "docs" / "scripting.md").read_text("utf-8")
    assert [name for name in SPECS if f"`{name}`" not in manual] == []
