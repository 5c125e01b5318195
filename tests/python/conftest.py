import importlib
import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def package_folder(program):
    folder = program.parent / "python"
    if not (folder / "gradpipe" / "libgradpipe.so").exists():
        pytest.skip("needs the package of the program's build folder")
    return folder


@pytest.fixture
def gradpipe(package_folder, gp, monkeypatch):
    monkeypatch.syspath_prepend(package_folder)
    monkeypatch.chdir(gp.folder)
    monkeypatch.setenv("GRADPIPE_DEBUG", "poison")
    return importlib.import_module("gradpipe")


@pytest.fixture
def torch(gp):
    """It makes its tensors on the device under test."""
    torch = importlib.import_module("torch") if os.environ.get("CI") == "true" else pytest.importorskip("torch")
    torch.manual_seed(0)
    with torch.device(gp.device):
        yield torch


@pytest.fixture
def cuda(gp):
    if gp.device == "cpu":
        pytest.skip("needs --device cuda")


@pytest.fixture
def in_new_process(package_folder, gp):
    """Runs code that must end well, and returns its standard error."""

    def run(code, *arguments, timeout=300):
        path = os.pathsep.join(filter(None, [str(package_folder), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-X", "faulthandler", "-c", code, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": path, "OMP_WAIT_POLICY": "passive"}
        done = subprocess.run(command, cwd=gp.folder, env=environment, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stderr

    return run
