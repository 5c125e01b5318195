"""Whole reconstructions: their repeatability and their memory."""

import re

import numpy as np
import pytest

from harness import ROOT
from tomo.scans import BLOBS, fbp, project, run, slice_error, with_noise

PHANTOM = ROOT / "examples" / "phantom.yaml"
SMALL = ("--set", "side=40", "--set", "iterations=12")


def assert_same_bits(first, second):
    for name, output in first.outputs.items():
        assert output.tobytes() == second.outputs[name].tobytes(), name
    assert np.array_equal(first.history["reconstruct"]["loss"], second.history["reconstruct"]["loss"])


@pytest.mark.gpu
def test_threads_replay_and_fusion_leave_the_bits_alone(gp):
    first = gp.run(PHANTOM, *SMALL, "--threads", 1, debug="")
    assert_same_bits(first, gp.run(PHANTOM, *SMALL, "--threads", 3, debug="eager,poison"))
    assert_same_bits(first, gp.run(PHANTOM, *SMALL, "--threads", 2, debug="unfused"))


def predicted_bytes(finished):
    return int(re.search(r"memory: [^?]*\((\d+) bytes\)", finished.stdout)[1])


@pytest.mark.gpu
def test_check_predicts_the_memory(gp):
    flags = ("--set", "side=64", "--set", "views=12", "--set", "checked=false")
    recipe = ROOT / "bench" / "tomo" / "tomo.yaml"
    used = gp.run(recipe, *flags).read("provenance")["peak_memory"]
    assert predicted_bytes(gp.check(recipe, *flags)) == pytest.approx(used, rel=0.1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_large_step_fits_in_six_volumes_and_three_sinograms(gp, device):
    finished = gp.command("check", ROOT / "bench" / "tomo" / "tomo.yaml", "--device", device, "--set", "checked=false")
    assert predicted_bytes(finished) <= 4 * (6 * 512**3 + 3 * 180 * 512**2)


@pytest.mark.gpu
@pytest.mark.heavy
def test_the_centre_and_the_shifts_are_refined(gp):
    def reconstruct(graph, *flags):
        recipe = {"include": str(PHANTOM), "params": {"side": 48, "slices": 6, "every": 1}, "graph": graph}
        return gp.run(recipe | {"outputs": {"jitter": "jitter"}}, *flags, debug="").outputs

    off_centre = reconstruct({"jitter": 0}, "--set=centre=23.5", "--set=refine_centre=true", "--set=iterations=1000")
    assert off_centre["centre"] == pytest.approx(23.5 + 1.7, abs=0.1)
    views = "project(phantom, tomo.angles, jitter, centre=true_centre)"
    shaken = {"jitter": "normal(0, 0.7, [views, 2]) * [0, 1]", "tomo.data": f"photons * exp(-{views}) + 100"}
    got = reconstruct(shaken, "--set=refine_shifts=true")
    assert np.std(np.diff(got["shifts"][:, 1] - got["jitter"][:, 1])) < 0.15


@pytest.mark.gpu
@pytest.mark.parametrize(("scale", "rows", "kind"), [(1e-3, 1, "iso"), (1, 3, "iso"), (6, 2, "iso"), (1, 2, "l1")])
def test_the_default_prior_beats_fbp_on_every_slice(gp, scale, rows, kind):
    blobs, degrees = BLOBS * [1, 1, 1, 1, 1, scale], np.arange(0, 180, 4.0)
    views = with_noise(project(degrees, rows=rows, blobs=blobs), 0.03 * scale)
    by_tv = run(gp, "tomo_tv", views, degrees, centre=41.3, kind=kind, iterations=150).outputs["volume"]
    by_fbp = slice_error(fbp(gp, views, degrees, centre=41.3)[0], blobs)
    assert max(slice_error(image, blobs) for image in by_tv) < 0.55 * by_fbp


@pytest.mark.parametrize(("last", "centre", "columns"), [(360, 8.4, 44), (180, 19.5, 40)], ids=["halves", "region"])
def test_tv_takes_a_sample_that_is_wider_than_the_view(gp, last, centre, columns):
    degrees, blobs = np.arange(0, last, 3.0), BLOBS * [1, 1, 1, 1.3, 1, 1]
    done = run(gp, "tomo_tv", with_noise(project(degrees, centre, columns, blobs=blobs), 0.002), degrees)
    assert done.outputs["volume"].shape[1] == (71 if last == 360 else 40)
    assert slice_error(done.outputs["volume"][0], blobs, radius=18) < 0.1
