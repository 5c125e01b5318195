"""The shipped recipe on 4D-STEM scans, whose orientation and defocus the user may not know."""

import re

import numpy as np
import pytest

from harness import settings

SIDE, PIXEL, WAVELENGTH, APERTURE, STEP = 32, 0.2, 0.04, 30, 0.4
MICROSCOPE = {"scan": "scan.npy", "pixel": PIXEL, "wavelength": WAVELENGTH, "aperture": APERTURE, "scan_step": STEP}
ATOMS = np.random.default_rng(0).uniform(-7, 7, (90, 2))
RASTER = STEP * (np.stack(np.divmod(np.arange(196), 14), axis=1) - 6.5)


def phase_around(places):
    """[N, SIDE, SIDE]: the atoms' phase, in windows about places in angstroms."""
    offsets = PIXEL * (np.arange(SIDE) - SIDE // 2)
    down, across = (np.exp(-((places[:, k, None, None] + offsets[:, None] - ATOMS[:, k]) ** 2) / 0.2) for k in (0, 1))
    return 0.4 * down @ across.transpose(0, 2, 1)


def scan(defocus, degrees=0, dose=1e5):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    squared = np.add.outer(*[np.fft.fftfreq(SIDE, PIXEL) ** 2] * 2)
    pupil = (squared <= (APERTURE / 1000 / WAVELENGTH) ** 2) * np.exp(1j * np.pi * WAVELENGTH * defocus * squared)
    waves = np.fft.fftshift(np.fft.ifft2(pupil)) * np.exp(1j * phase_around(RASTER @ [[cos, sin], [-sin, cos]]))
    power = np.fft.fftshift(abs(np.fft.fft2(waves)) ** 2, axes=(1, 2))
    return np.random.default_rng(1).poisson(power * dose / power[0].sum()).reshape(14, 14, SIDE, SIDE).astype("f4")


def reconstruct(gp, patterns, status=0, **params):
    np.save(gp.folder / "scan.npy", patterns)
    return gp.run("ptycho", *settings(**MICROSCOPE | {"probe_modes": 1, "epochs": 10} | params), status=status)


def phases(done):
    """The true and the found phase, in the middle of the window of a central position."""
    row, column = np.round(done.outputs["positions"][90]).astype(int)
    found = done.outputs["phase"][0, 0, row : row + SIDE, column : column + SIDE]
    return phase_around(RASTER[90:91])[0, 6:-6, 6:-6].ravel(), found[6:-6, 6:-6].ravel()


def likeness(done):
    return np.corrcoef(phases(done))[0, 1]


@pytest.mark.gpu
def test_a_defocus_that_is_not_given_is_found(gp):
    done = reconstruct(gp, scan(-50))
    assert float(re.findall(r"defocus of (\S+) angstroms", done.stderr)[0]) == pytest.approx(-50, abs=10)
    assert likeness(done) > 0.9


def test_a_probe_in_focus_is_left_as_it_is(gp):
    done = reconstruct(gp, scan(0))
    assert "best" not in done.stderr and likeness(done) > 0.9


def test_a_mirrored_detector_is_found_with_few_counts(gp):
    assert "flip_rows=false, flip_columns=true" in reconstruct(gp, scan(50, dose=1000)[..., ::-1], defocus=50).stderr


@pytest.mark.gpu
@pytest.mark.parametrize(("defocus", "degrees", "is_mirrored"), [(0, 30, False), (50, -65, True), (50, 150, False)])
def test_a_turned_raster_is_refused_with_its_angle(gp, defocus, degrees, is_mirrored):
    patterns = scan(defocus, degrees)[:, :, :: -1 if is_mirrored else 1]
    said = reconstruct(gp, patterns, status=2, defocus=defocus).stderr
    flip, angle = re.findall(r"flip_rows=(\w+) and a scan_rotation of about (\S+)", said)[0]
    assert flip == str(is_mirrored).lower() and float(angle) == pytest.approx(degrees, abs=3)
    reconstruct(gp, patterns, defocus=defocus, flip_rows=flip, scan_rotation=angle, epochs=1)


@pytest.mark.parametrize("defocus", [0, 50])
def test_the_rasters_angle_is_checked_when_the_orientation_is_set(gp, defocus):
    given = {"defocus": defocus, "flip_rows": "true", "transposed": "true"}
    stored = [scan(defocus, degrees).swapaxes(2, 3)[:, :, ::-1] for degrees in (0, 15)]
    assert likeness(reconstruct(gp, stored[0], **given)) > 0.9
    said = reconstruct(gp, stored[1], status=2, **given).stderr
    assert float(re.findall(r"flip_rows=true and a scan_rotation of about (\S+)", said)[0]) == pytest.approx(15, abs=3)


def test_a_mirrored_detector_is_refused_with_a_given_rotation_too(gp):
    said = reconstruct(gp, scan(50, 20)[..., ::-1], status=2, scan_rotation=20).stderr
    assert "two orientations fit alike" in said


def test_the_poisson_loss_keeps_the_contrast_of_few_counts(gp):
    def contrast(noise):
        done = reconstruct(gp, scan(50, dose=3000), defocus=50, orientation="given", epochs=30, noise=noise)
        return np.polyfit(*phases(done), 1)[0]

    assert contrast("gaussian") < 0.9 < contrast("poisson") < 1.1


@pytest.mark.parametrize("name", ["scan.mrc", "scan.tif", "frames"])
def test_a_stack_of_images_gives_what_an_array_does(gp, name):
    want = reconstruct(gp, scan(50), defocus=50, epochs=1, orientation="given").outputs["phase"]
    stack = {"value": "reshape(f.data, [-1, 32, 32])", "file": "frames/f_###.tif" if name == "frames" else name}
    written = gp.run({"inputs": {"f": {"file": "scan.npy"}}, "outputs": {"stack": stack}}).directory / name
    params = MICROSCOPE | {"scan": written, "scan_shape": "[14, 14]", "probe_modes": 1, "orientation": "given"}
    assert np.array_equal(gp.run("ptycho", *settings(**params, defocus=50, epochs=1)).outputs["phase"], want)


def test_positions_may_be_an_npy_file_too(gp):
    np.save(gp.folder / "scan.npy", scan(50))
    np.save(gp.folder / "places.npy", RASTER + 1e7)
    params = {name: value for name, value in MICROSCOPE.items() if name != "scan_step"} | {"epochs": 0}
    gp.refuses("ptycho", "give scan_step or positions_file", *settings(**params))
    got = gp.run("ptycho", *settings(**params, positions_file="places.npy", position_units="angstrom")).outputs
    assert got["positions"] - 8 == pytest.approx((RASTER - RASTER.min()) / PIXEL, abs=1e-4)
