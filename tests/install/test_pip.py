"""pip gives the package and the command, which do not need the checkout afterwards."""

import shutil
import sys

import pytest

from harness import ROOT, Gradpipe
from install.prefixes import shell

pytestmark = [pytest.mark.heavy, pytest.mark.slow]

MAIN_JOB = """
import gradpipe, h5py, numpy as np
assert "site-packages" in gradpipe.__file__
y, x = np.mgrid[-1:1:32j, -1:1:32j]
truth, angles = 0.02 * np.stack([np.hypot(x - 0.1, y) < 0.5] * 2), np.linspace(0, np.pi, 48, endpoint=False)
scan = {"data": 1e4 * np.exp(-gradpipe.ops.project(truth, angles)), "data_white": np.full((2, 2, 32), 1e4)}
with h5py.File("scan.h5", "w") as file:
    file.create_group("exchange").update(scan, data_dark=np.zeros((2, 2, 32)), theta=np.degrees(angles))
volume = gradpipe.run("tomo_tv", {"scan": "scan.h5"}).outputs["volume"]
assert np.linalg.norm(volume - truth) < 0.1 * np.linalg.norm(truth)
"""


@pytest.mark.parametrize("source", ["checkout", "git", "wheel"])
def test_pip_installs_from(source, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone, pip = tmp_path / "clone", tmp_path / "venv/bin/pip"
    # Not shallow: the partial clone that pip makes of such a one can fetch recursively, without end.
    shell("git", "clone", ROOT.as_uri(), clone)
    shell(sys.executable, "-m", "venv", tmp_path / "venv")
    quickly = {"SKBUILD_CMAKE_DEFINE": "GRADPIPE_CUDA=OFF", "SKBUILD_CMAKE_BUILD_TYPE": "None"}
    if source == "wheel":
        shell(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone, **quickly)
    places = {
        "checkout": [clone],
        "git": [f"git+{clone.as_uri()}"],
        "wheel": tmp_path.glob("gradpipe-*-py3-none-*.whl"),
    }
    shell(pip, "install", *places[source], **quickly)
    shutil.rmtree(clone)
    shell(pip.with_name("python"), "-c", MAIN_JOB, cwd=tmp_path, PYTHONPATH="")
    assert list(tmp_path.glob("venv/lib/*/site-packages/gradpipe/ops.pyi"))
    assert (
        "volume" in Gradpipe(pip.with_name("gradpipe"), "cpu", tmp_path).run("tomo_fbp", "--set=scan=scan.h5").outputs
    )
