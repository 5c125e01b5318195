"""Whole reconstructions: their repeatability and their memory."""

import re

import numpy as np
import pytest

from harness import ROOT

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
