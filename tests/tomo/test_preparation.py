"""flat_field, ramp_filter and find_centre."""

import numpy as np
import pytest

from harness import relative_error


def counts():
    rng = np.random.default_rng(3)
    return {
        "raw": rng.integers(300, 900, (6, 3, 7), np.uint16),
        "flats": rng.integers(950, 1050, (4, 3, 7), np.uint16),
        "darks": rng.integers(90, 110, (4, 3, 7), np.uint16),
    }


@pytest.mark.gpu
def test_bad_pixels_stay_finite_and_are_counted(gp):
    scan = counts()
    scan["flats"][:, 1, 2] = scan["darks"][:, 1, 2]
    scan["raw"][4, 0, 0] = 0
    finished = gp.run({"inputs": gp.save(**scan), "outputs": {"p": "flat_field(raw, flats, darks)"}})
    dark = scan["darks"].mean(0)
    beam = scan["flats"].mean(0) - dark
    want = np.where(beam > 0, -np.log(np.maximum((scan["raw"] - dark) / np.where(beam > 0, beam, 1), 1e-3)), 0)
    assert relative_error(finished.outputs["p"], want) < 1e-6
    assert "1 detector pixel(s) have a flat no brighter than their dark" in finished.stderr
    assert "1 reading(s) are darker than 'floor'" in finished.stderr


@pytest.mark.gpu
def test_a_scan_without_darks_or_flats(gp):
    scan = counts()
    outputs = {"no_darks": "flat_field(raw, flats, darks[:0])", "neither": "flat_field(raw / 1000)"}
    finished = gp.run({"inputs": gp.save(**scan), "outputs": outputs})
    assert relative_error(finished.outputs["no_darks"], -np.log(scan["raw"] / scan["flats"].mean(0))) < 1e-6
    assert relative_error(finished.outputs["neither"], -np.log(scan["raw"] / 1000)) < 1e-6
    assert "there are no darks" in finished.stderr
    assert "there are no flats" in finished.stderr


def test_counts_that_are_not_finite_are_refused(gp):
    recipe = {"inputs": gp.save(raw=[[[0.5, np.nan]]]), "outputs": {"p": "flat_field(raw)"}}
    assert "1 reading(s) are NaN" in gp.run(recipe, status=2).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("columns", [1, 21, 100])
def test_ramp_filter_is_a_convolution_with_the_sampled_ramp(gp, columns):
    views = np.random.default_rng(4).normal(size=(5, 2, columns))
    got = gp.run({"inputs": gp.save(views=views), "outputs": {"f": "ramp_filter(views)"}}, "--precision", "float64")
    n = np.abs(np.arange(columns) - np.arange(columns)[:, None])
    ramp = np.where(n == 0, 0.25, -(n % 2) / (np.pi * np.maximum(n, 1)) ** 2)
    assert relative_error(got.outputs["f"], views @ ramp * np.pi / 5) < 1e-12


def blob(angles, centre):
    lands = centre + 6 * np.cos(angles - 0.4)
    return np.exp(-((np.arange(64) - lands[:, None, None]) ** 2) / 8) * np.ones((3, 1))


@pytest.mark.gpu
@pytest.mark.parametrize("span", [2.0, np.pi, 2 * np.pi])
def test_the_centre_of_a_turning_blob(gp, span):
    angles = np.linspace(0, span, 25)
    outputs = {"mass": "find_centre(p, angles, method='mass')", "auto": "find_centre(p + 0.01, angles)"}
    finished = gp.run({"inputs": gp.save(p=blob(angles, 29.3), angles=angles), "outputs": outputs})
    assert finished.outputs["mass"] == pytest.approx([29.3], abs=1e-4)
    assert finished.outputs["auto"] == pytest.approx([29.3], abs=0.05)
    assert "warning" not in finished.stderr


def test_transmission_in_place_of_attenuation_warns(gp):
    angles = np.linspace(0, np.pi, 25)
    inputs = gp.save(p=np.exp(-blob(angles, 29.3)), angles=angles)
    done = gp.run({"inputs": inputs, "outputs": {"c": "find_centre(p, angles, method='mass')"}})
    assert "edges are not near zero" in done.stderr
    gp.refuses({"inputs": inputs, "outputs": {"c": "find_centre(p[:15], angles[:15])"}}, "edges are not near zero")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("find_centre(ones([2, 1, 5]), [0.0, 1.0])", "three distinct directions"),
        ("find_centre(zeros([3, 1, 5]), [0.0, 1.0, 2.0])", "3 view(s) are empty"),
        ("find_centre(normal(size=[60, 4, 200]), linspace(0, pi, 60))", "do not mirror each other"),
    ],
)
def test_a_centre_that_cannot_be_found_is_refused(gp, call, cause):
    assert cause in gp.run({"outputs": {"c": call}}, status=2).stderr
