import os
from pathlib import Path

import pytest

from harness import ROOT, Gradpipe
from install.prefixes import shell
from op_examples import listed_ops


def pytest_addoption(parser):
    parser.addoption("--gradpipe", default=ROOT / "build" / "gradpipe", help="the program under test")
    parser.addoption("--device", default="cpu")
    parser.addoption("--shared", default=ROOT.parent / "shared", help="golden files and real data")


@pytest.fixture(scope="session")
def program(request):
    return Path(request.config.getoption("--gradpipe")).resolve()


@pytest.fixture
def gp(request, program, tmp_path):
    return Gradpipe(program, request.config.getoption("--device"), tmp_path)


@pytest.fixture(scope="session")
def shared(request):
    """The folder of golden files and real data, which is not part of the repository."""
    folder = Path(request.config.getoption("--shared")).resolve()
    if not (folder / "golden").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs the reference data in {folder}")
    return folder


@pytest.fixture(scope="session")
def build(program):
    if not (program.parent / "CPackConfig.cmake").exists():
        pytest.skip("needs the program's build folder")
    return program.parent


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """An install that has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    shell("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("reference")


@pytest.fixture(scope="session")
def ops(program, tmp_path_factory):
    return listed_ops(Gradpipe(program, "cpu", tmp_path_factory.mktemp("ops")))
