"""What the tests of an installed gradpipe share."""

import os
import subprocess

from harness import Gradpipe, listing


def shell(*words, cwd=None, **env):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_does_the_main_job(prefix, folder):
    """With a shipped recipe and optimiser, and without any library of CUDA's."""
    installed = Gradpipe(prefix / "bin" / "gradpipe", "cpu", folder)
    small = ["--set", "side=48", "--set", "slices=4", "--set", "iterations=100", "--set", "volume_file=volume.mrc"]
    done = installed.run(prefix / "share/gradpipe/examples/phantom.yaml", *small, env={"LD_DEBUG": "files"})
    assert done.outputs["error"] < done.outputs["fbp_error"] / 2
    assert listing(done.directory) == ["report.html", "result.h5", "volume.mrc"]
    assert "file=libhdf5" in done.stderr
    assert not [name for name in ("cuda", "cufft", "cublas", "nvrtc") if f"file=lib{name}" in done.stderr]
