"""A run that cannot go on says why, keeps what was good, and leaves nothing that looks finished."""

import re

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.gpu


def test_one_nan_in_an_input_is_traced_to_it(gp):
    image = np.ones((4, 4))
    image[1, 2] = np.nan
    recipe = {
        "inputs": gp.save(image=image),
        "variables": {"x": {"init": "zeros([4, 4])"}},
        "graph": {"miss": "x - image"},
        "stages": [{"name": "fit", "minimize": "sum(miss^2)", "optimizer": "adam", "steps": 3}],
        "outputs": {"x": "x"},
    }
    done = gp.run(recipe, status=1)
    assert re.search(r"at step 0 of stage 'fit', 'image' is not finite", done.stderr), done.stderr
    assert not (done.directory / "result.h5").exists()


def test_the_last_good_variables_are_kept_and_can_be_started_from(gp):
    fit = {"name": "fit", "minimize": "sum(logarithm)", "optimizer": "sgd", "options": {"lr": 0.5}, "steps": 9}
    recipe = {"variables": {"x": {"init": "[1.0, 4]"}}, "graph": {"logarithm": "log(x)"}, "stages": [fit]}
    done = gp.run(recipe | {"outputs": {"x": "x"}}, status=1)
    assert "at step 2 of stage 'fit', 'logarithm' is not finite" in done.stderr and "last_good.h5" in done.stderr
    kept = done.directory / "last_good.h5"
    with h5py.File(kept) as file:
        assert file["variables/x"][()] == pytest.approx([-0.5, 3.875 - 0.5 / 3.875])
    again = {"inputs": {"x": {"file": str(kept), "dataset": "variables/x"}}, "outputs": {"x": "x"}}
    assert gp.run(again).outputs["x"][0] == -0.5


def test_a_run_too_large_for_the_device_is_refused_with_its_bytes(gp):
    recipe = {"graph": {"x": "normal(size=[2^19, 2^19])"}, "outputs": {"y": "sum(abs(fft(x)))"}}
    done = gp.run(recipe, status=1)
    assert int(re.search(r"out of memory.* \((\d+) bytes\)", done.stderr)[1]) >= 2**41
    assert not (done.directory / "result.h5").exists()


def test_a_kernel_that_cannot_be_launched(gp):
    """With both variables set the driver finds no code that it may run, as on a GPU that the build does not cover."""
    if gp.device == "cpu":
        pytest.skip("needs a GPU")
    recipe = {"inputs": gp.save(x=np.ones((40, 40, 40))), "outputs": {"y": "tv(x)"}}
    done = gp.run(recipe, status=1, env={"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1"})
    assert re.search(r"NVIDIA.* failed: .*driver \d+.*built with CUDA \d+", done.stderr), done.stderr
    assert not (done.directory / "result.h5").exists()
