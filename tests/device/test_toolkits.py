"""Other toolkits, GPUs and environments than the build's."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import relative_error
from runs import SEARCH, assert_same

pytestmark = pytest.mark.gpu


@pytest.fixture
def older_nvrtc(gp):
    """The environment of a run that finds older_nvrtc.c in place of NVRTC."""
    info, nvcc = gp.command("info").stdout, shutil.which("nvcc")
    if "CUDA" not in info or not nvcc:
        pytest.skip("needs a build with CUDA, and its toolkit")
    real = min(Path(nvcc).resolve().parent.parent.glob("lib*/libnvrtc.so.*"))
    source = Path(__file__).with_name("older_nvrtc.c")
    gpu = re.search(r"gpu 0: .*sm_(\d+)", info)
    defines = [f'-DREAL_NVRTC="{real}"', f'-DPTX_TARGET="-arch=compute_{gpu[1] if gpu else 90}"']
    subprocess.run(["cc", "-shared", "-fPIC", *defines, source, "-o", gp.folder / real.name], check=True)
    return {
        "LD_LIBRARY_PATH": f"{gp.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        "GRADPIPE_CACHE": str(gp.folder / "cache"),
    }


@pytest.mark.heavy
def test_an_older_nvrtc_that_does_not_know_the_gpu_gives_ptx_and_the_same_bits(gp, older_nvrtc):
    recipe = SEARCH | {"outputs": {"best": "best", "y": "sum(sin(normal(size=[999, 99])) * 3.1 + 1, axis=1)"}}
    gp.check(recipe, "--device", "cuda", debug="compile", env=older_nvrtc)
    compiled = list((gp.folder / "cache").glob("*/*"))
    assert compiled and all(b".entry" in path.read_bytes() for path in compiled)
    assert_same(gp.run(recipe, debug="compile", env=older_nvrtc).outputs, gp.run(recipe, debug="compile").outputs)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_nvidia_s_override_does_not_round_a_product_s_factors(gp, dtype):
    a = np.random.default_rng(0).normal(size=(512, 512)).astype(dtype)
    recipe = {"inputs": gp.save(a=a), "outputs": {"y": "matmul(a, a)"}}
    got = gp.run(recipe, env={"NVIDIA_TF32_OVERRIDE": "1"}).outputs["y"]
    assert relative_error(got, a.astype("c16") @ a) < 2e-6 and np.array_equal(got, gp.run(recipe).outputs["y"])
