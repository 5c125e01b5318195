"""The folder that scripts/bundle makes takes no library from its host, but for MPI."""

import re
import shutil

import numpy as np
import pytest

from harness import ROOT, Gradpipe, reading
from install.prefixes import assert_does_the_main_job, shell
from runs import assert_same, contents, minibatches, mpirun

pytestmark = [pytest.mark.heavy, pytest.mark.slow]


@pytest.fixture(scope="module")
def bundle(build, tmp_path_factory):
    """It has been moved since it was made."""
    folder = tmp_path_factory.mktemp("bundle")
    shell(ROOT / "scripts/bundle", folder / "first", GRADPIPE_BUILD=str(build))
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)


@pytest.fixture
def bundled(bundle, tmp_path):
    return Gradpipe(bundle / "bin/gradpipe", "cpu", tmp_path)


def libraries(bundle, trace):
    """The names of those that LD_DEBUG shows after the launcher's shell. All must be the bundle's own."""
    paths = re.findall(r"calling init: (\S+)", trace[trace.index("libexec/gradpipe") :])
    assert paths and all(path.startswith(f"{bundle}/lib/") for path in paths), paths
    return {path.rpartition("/")[2].split(".")[0] for path in paths}


def test_it_does_the_main_job(bundle, tmp_path):
    assert_does_the_main_job(bundle, tmp_path)


def test_what_it_loads_at_first_use_is_its_own(bundle, bundled):
    field = {"value": "ones([64, 64]) @ ones([64, 128])", "file": "a.nc", "lat": "arange(64)", "lon": "arange(128)"}
    written = bundled.run({"outputs": {"a": field}}, env={"LD_DEBUG": "files"})
    assert {"libc", "libopenblas", "libnetcdf"} <= libraries(bundle, written.stderr)
    assert np.all(bundled.run(reading(written.directory / "a.nc", "f.value")).outputs["y"] == 64)


def test_its_cuda_libraries_load_and_compile_kernels(bundle, bundled):
    if "CUDA" not in bundled.command("info").stdout:
        pytest.skip("this build has no CUDA")
    environment = {"LD_DEBUG": "files", "GRADPIPE_CACHE": ""}
    checked = bundled.check(minibatches(bundled), "--device", "cuda", debug="compile", env=environment)
    assert {"libnvrtc", "libnvrtc-builtins"} <= libraries(bundle, checked.stderr)
    for name in "libcufft", "libcublas", "libnvJitLink":
        (library,) = bundle.glob(f"lib/{name}.so.*")
        listing = shell(bundle / "lib/ld.so", "--library-path", bundle / "lib", "--list", library)
        assert all(path.startswith(f"{bundle}/lib/") for path in re.findall(r"=> (\S+)", listing))


def test_ranks_use_the_hosts_mpi_and_give_the_installed_programs_bits(gp, bundled):
    recipe = minibatches(gp, shards=2)
    shared = bundled.run(recipe, directory="shared", prefix=mpirun(2))
    assert shared.read("provenance")["ranks"] in (2, b"2")
    assert_same(contents(shared.directory), contents(gp.run(recipe).directory))


def test_a_job_starts_the_launcher_and_not_the_loader(bundle, bundled):
    (bundled.folder / "link").symlink_to(bundled.program)
    script = shell("./link", "submit", bundled.recipe({"outputs": {"y": 1}}), "--dry-run", cwd=bundled.folder)
    assert f"srun {bundle}/bin/gradpipe run" in script
