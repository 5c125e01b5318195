"""The same scan, stored in the ways that beamlines store it."""

import h5py
import numpy as np
import pytest

RANDOM = np.random.default_rng(1)
DATA, FLATS, DARKS = (RANDOM.integers(0, 60000, (frames, 3, 4), np.uint16) for frames in (5, 2, 1))
DEGREES = np.linspace(0, 144, 5)


def read(gp, status=0, **settings):
    return gp.run({"inputs": {"scan": {"file": "scan.h5"} | settings}, "outputs": {"scan": "scan"}}, status=status)


def assert_is_the_scan(scan):
    for field, frames in [("data", DATA), ("flats", FLATS), ("darks", DARKS)]:
        assert np.array_equal(scan[field], frames), field
    assert scan["angles"] == pytest.approx(np.radians(DEGREES))


def data_exchange(gp, angles=DEGREES, units=None, sinograms=False):
    with h5py.File(gp.folder / "scan.h5", "w") as file:
        for name, frames in [("data", DATA), ("data_white", FLATS), ("data_dark", DARKS)]:
            file[f"exchange/{name}"] = frames.swapaxes(0, 1) if sinograms else frames
            file[f"exchange/{name}"].attrs["axes"] = "y:theta:x" if sinograms else "theta:y:x"
        file["exchange/theta"] = angles
        if units:
            file["exchange/theta"].attrs["units"] = units


def nxtomo(gp, keys=(2, 1, 0, 0, 3, 0, 0, 0, 1)):
    frames = np.concatenate([DARKS, FLATS[:1], DATA[:2], DATA[:1], DATA[2:], FLATS[1:]])
    with h5py.File(gp.folder / "frames.h5", "w") as file:
        file["frames"] = frames
    with h5py.File(gp.folder / "scan.h5", "w") as file:
        camera = file.create_group("entry1/tomo_entry/instrument/camera")
        camera["data"] = h5py.ExternalLink("frames.h5", "frames")
        camera["image_key"] = keys
        camera["x_pixel_size"] = 0.5
        camera["x_pixel_size"].attrs["units"] = "um"
        angles = np.concatenate([[0, 0], DEGREES[:2], [90], DEGREES[2:], [180]])
        file.create_dataset("entry1/tomo_entry/sample/rotation_angle", data=angles).attrs["units"] = "degree"


@pytest.mark.parametrize(
    "stored",
    [{}, {"units": np.bytes_("deg")}, {"angles": np.radians(DEGREES), "units": "rad"}, {"sinograms": True}],
    ids=["plain", "fixed string", "radians", "sinograms"],
)
def test_data_exchange(gp, stored):
    data_exchange(gp, **stored)
    done = read(gp)
    assert_is_the_scan(done.outputs["scan"])
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    "radians",
    [np.radians(DEGREES), np.radians([-60, -31, 2, 29, 60]), [0, 0.79, 1.56, 2.36, 3.13], np.linspace(0, 4 * np.pi, 5)],
    ids=["half a turn", "whole degrees", "read back", "two turns"],
)
def test_radians_without_units_are_known_by_their_numbers(gp, radians):
    data_exchange(gp, np.float32(radians))
    done = read(gp)
    assert done.outputs["scan"]["angles"] == pytest.approx(radians) and "warning" not in done.stderr


@pytest.mark.parametrize("degrees", [np.linspace(-2, 2, 5), np.arange(5) * 180 / 1501], ids=["rocked", "cut short"])
def test_small_angles_without_units_cannot_be_used_until_told(gp, degrees):
    data_exchange(gp, degrees)
    assert "may be degrees or radians; set angle_units" in read(gp, status=2).stderr
    assert np.array_equal(gp.read("scan.h5"), DATA)
    assert read(gp, angle_units="degrees").outputs["scan"]["angles"] == pytest.approx(np.radians(degrees))


def test_nxtomo_sorts_frames_by_their_key(gp):
    nxtomo(gp)
    scan = read(gp).outputs["scan"]
    assert_is_the_scan(scan)
    assert scan["pixel_size"] == 5000


def test_scans_that_do_not_add_up(gp):
    data_exchange(gp, DEGREES[:4])
    assert "5 views, but /exchange/theta has 4 angles" in read(gp, status=2).stderr
    nxtomo(gp, keys=[0] * 8)
    assert "image_key has shape [8]" in read(gp, status=2).stderr
    nxtomo(gp)
    (gp.folder / "frames.h5").unlink()
    assert "frames.h5" in read(gp, status=2).stderr


def with_size(gp, path, size, units):
    with h5py.File(gp.folder / "scan.h5", "a") as file:
        file.pop(f"entry1/tomo_entry/{path}/x_pixel_size", None)
        file.create_dataset(f"entry1/tomo_entry/{path}/x_pixel_size", data=size).attrs["units"] = units


@pytest.mark.parametrize(
    ("size", "units", "angstroms"),
    [(2e-7, "meters", 2000), (2e-4, "Millimetre", 2000), (0.2, "\u03bcm ", 2000), (200, "nm", 2000), (0, "m", 5000)],
)
def test_the_sample_s_pixel_size_comes_before_the_detector_s(gp, size, units, angstroms):
    nxtomo(gp)
    with_size(gp, "sample", size, units)
    assert read(gp).outputs["scan"]["pixel_size"] == pytest.approx(angstroms)


def test_unknown_units_are_refused_until_they_are_given(gp):
    nxtomo(gp)
    with_size(gp, "instrument/camera", 3, "steps")
    assert "unknown units 'steps'; set pixel_units" in read(gp, status=2).stderr
    assert read(gp, pixel_units="nm").outputs["scan"]["pixel_size"] == 30


def test_one_of_several_entries_must_be_chosen(gp):
    nxtomo(gp)
    with h5py.File(gp.folder / "scan.h5", "a") as file:
        file["alias"] = h5py.SoftLink("/entry1")
    assert_is_the_scan(read(gp).outputs["scan"])
    with h5py.File(gp.folder / "scan.h5", "a") as file:
        file.copy("entry1", "entry2", expand_external=True)
        file["entry2/tomo_entry/instrument/camera/data"][2] = 7
    assert "several scans" in read(gp, status=2).stderr
    assert "no scan in the entry 'entry3'" in read(gp, status=2, entry="entry3").stderr
    assert_is_the_scan(read(gp, entry="entry1").outputs["scan"])
    assert (read(gp, entry="'/entry2'").outputs["scan"]["data"][0] == 7).all()
    chosen = {"include": "tomo_scan", "outputs": {"centre": "tomo.data[0, 0, 0]", "axis_tilt": 0}}
    assert gp.run(chosen, "--set=scan=scan.h5", "--set=entry=entry2").outputs["centre"] == 7
