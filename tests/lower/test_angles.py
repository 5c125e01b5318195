"""The units of the field `angles` of a plain file."""

import h5py
import numpy as np
import pytest

from harness import reading

GOLDEN = np.pi * (np.sqrt(5) - 1) / 2
JITTER = np.random.default_rng(0).normal(0, 0.002, 150)
DEGREES = {
    "limited": np.arange(-60, 61, 2),
    "dose symmetric": np.array([0.0, 20, -20, 40, -40]),
    "113 pi": np.arange(0, 360, 5.0),
    "nearly golden": np.arange(150) * 2.4,
    "measured": np.arange(150) * 1.2 + JITTER,
    "golden": np.degrees(np.arange(150) * GOLDEN),
}
RADIANS = {
    "half": np.linspace(0, np.pi, 30),
    "overshoot": np.radians(np.arange(380.0)),
    "twenty turns": np.arange(2000) * np.pi / 50,
    "few golden": np.arange(30) * GOLDEN,
    "many golden": np.arange(400) * GOLDEN,
    "tiny golden": np.arange(400) * np.pi / (GOLDEN / np.pi + 7),
}
UNCLEAR = {
    "round": np.arange(0, 20, 0.1),
    "measured": np.linspace(-60, 60, 150) + JITTER,
    "rounded golden": np.radians(np.arange(150) * 137.5),
}


def recipe_for(file, value="f.angles", units="null"):
    return reading(file, value, angle_units="units") | {"graph": {"units": units}}


@pytest.mark.parametrize(("cases", "factor"), [(DEGREES, np.pi / 180), (RADIANS, 1)], ids=["degrees", "radians"])
def test_the_numbers_show_their_unit(gp, cases, factor):
    for name, angles in cases.items():
        np.savez(gp.folder / "a.npz", angles=angles)
        assert gp.run(recipe_for("a.npz")).outputs["y"] == pytest.approx(angles * factor, rel=1e-6), name


@pytest.mark.parametrize("angles", UNCLEAR.values(), ids=UNCLEAR)
def test_unclear_angles_need_their_unit_if_they_are_used(gp, angles):
    np.savez(gp.folder / "a.npz", angles=angles, gain=2.0)
    gp.refuses(recipe_for("a.npz"), "may be degrees or several turns in radians; set angle_units")
    assert gp.run(recipe_for("a.npz", "f.gain")).outputs["y"] == 2
    assert gp.run(recipe_for("a.npz", units="'radians'")).outputs["y"] == pytest.approx(angles)
    whole = gp.run(recipe_for("a.npz", "f", "'degrees'")).outputs["y"]
    assert whole["angles"] == pytest.approx(np.radians(angles)) and whole["gain"] == 2


def test_an_attribute_gives_the_unit_and_other_inputs_are_left_alone(gp):
    with h5py.File(gp.folder / "a.h5", "w") as file:
        file.create_dataset("angles", data=[0.0, 3.0]).attrs["units"] = "deg"
    assert gp.run(recipe_for("a.h5", "field(f, 'angles')")).outputs["y"] == pytest.approx(np.radians([0, 3]))
    assert list(gp.read("a.h5", "f.angles")) == [0, 3]
