"""Dead pixels, zingers, stripes, phase retrieval and binning: as ops, and streamed in the recipes."""

import re

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from harness import relative_error, settings
from oracle import compute
from tomo.scans import BLOBS, DEGREES, fbp, frames_of, project, run, save_scan, slice_error, with_noise

OPTICS = {"delta_beta": 15, "energy": 25, "distance": 0.12, "pixel_size": 1.3e-6}
LAYERED = BLOBS * [1, 1, 1, 1, 6e-4, 1] + np.outer([0, 3, -4, 1], [0, 0, 1, 0, 0, 0])


def one(gp, expression, **arrays):
    return compute(gp, [expression], {name: value.astype("f4") for name, value in arrays.items()})[expression]


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2, 19, 300), (1, 1, 7), (3, 5, 1)])
def test_outliers_become_their_median(gp, shape):
    x = (np.random.default_rng(0).uniform(1, 2, shape) ** 8).astype("f4")
    filters = ndimage.minimum_filter, ndimage.median_filter, ndimage.maximum_filter
    least, median, most = (function(x, (1, 3, 3), mode="nearest") for function in filters)
    spread = np.where(x > median, median - least, most - median)
    stands_out = (abs(x - median) > 0.1 * median) & (abs(x - median) > 4 * spread)
    assert np.array_equal(one(gp, "remove_outliers(x)", x=x), np.where(stands_out, median, x))


@pytest.mark.gpu
def test_sorting_is_a_median_of_the_sorted_views(gp):
    x = np.random.default_rng(1).normal(size=(90, 2, 45)).astype("f4")
    want = np.empty_like(x)
    np.put_along_axis(want, np.argsort(x, 0), ndimage.median_filter(np.sort(x, 0), (1, 1, 7)), 0)
    assert np.array_equal(one(gp, "remove_stripes(x, window=7)", x=x), want)


@pytest.mark.gpu
@pytest.mark.parametrize("fault", ["gains", "wide", "stuck", "fluctuating"])
def test_all_kinds_of_stripe_go(gp, fault):
    views = with_noise(project(centre=120, columns=240, blobs=BLOBS * [3, 3, 1, 3, 1, 1 / 3]), 0.004)
    random, bad = np.random.default_rng(2), views.copy()
    if fault == "gains":
        bad[..., ::7] += random.normal(0, 0.1, 35)
    elif fault == "wide":
        bad[..., 140:165] += 0.08
    else:
        bad[..., 140:142] = random.normal(0.3, 1e-4 if fault == "stuck" else 0.3, (120, 1, 2))
    sound, mended = (one(gp, "remove_stripes(x, method='all')", x=x) for x in (views, bad))
    assert np.linalg.norm(mended - sound) < 0.3 * np.linalg.norm(bad - views)
    assert relative_error(sound, views) < 0.08


def retrieved(transmission, delta_beta, energy, distance, pixel_size):
    """Equation 10 of Paganin and others (2002)."""
    padded = np.pad(transmission, [(0, 0), (40, 40), (40, 40)], "edge")
    rows, columns = (2 * np.pi * np.fft.fftfreq(n, pixel_size) for n in padded.shape[1:])
    wave_number = 2 * np.pi * energy / 1.239842e-9
    divisor = 1 + distance * delta_beta / (2 * wave_number) * (rows[:, None] ** 2 + columns**2)
    return np.fft.ifft2(np.fft.fft2(padded) / divisor).real[:, 40:-40, 40:-40]


@pytest.mark.gpu
def test_paganins_filter(gp):
    x = np.exp(-project(DEGREES[:3], rows=21, blobs=LAYERED))
    assert relative_error(one(gp, "paganin(x, 15.0, 25.0, 0.12, 1.3e-6)", x=x), retrieved(x, **OPTICS)) < 2e-4


@pytest.mark.gpu
def test_phase_is_retrieved_across_slabs_with_the_files_measures(gp):
    views = project(rows=30, blobs=LAYERED)
    want = fbp(gp, -np.log(retrieved(np.exp(-views), **OPTICS)), centre=41.3)
    measures = {
        "measurement/instrument/monochromator/energy": (25000, "eV"),
        "measurement/instrument/sample/detector_distance": (12, "cm"),
        "measurement/instrument/detector/x_pixel_size": (1.3, "um"),
    }
    assert relative_error(fbp(gp, views, extra=measures, delta_beta=15, centre=41.3, slab=4), want) < 0.005
    assert relative_error(fbp(gp, views, centre=41.3, rows="20:5:-7", **OPTICS), want[20:5:-7]) < 0.005


def damage(frames, kind):
    every = frames.values()
    for stack in {"zero": every, "row": every, "gap": every, "saturated": every}.get(kind, [frames["data"]]):
        place = {"row": np.s_[:, 3], "gap": np.s_[..., 50:52], "blank": np.s_[40], "nan": np.s_[7:9, 2, 30:40]}
        stack[place.get(kind, np.s_[..., 45])] = {"saturated": 65535, "stuck": 9000, "nan": np.nan}.get(kind, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["zero", "gap", "row", "saturated", "stuck", "died", "blank", "nan"])
def test_what_the_detector_missed_is_interpolated(gp, kind):
    frames = frames_of(project(rows=7))
    damage(frames, kind)
    done = run(gp, "tomo_fbp", frames, slab=3)
    assert done.outputs["centre"] == pytest.approx(41.3, abs=0.1)
    assert max(slice_error(image) for image in done.outputs["volume"]) < 0.1
    dead = {"gap": 14, "row": 80, "blank": None, "nan": None}.get(kind, 7)
    assert (f"{dead} dead or unlit pixel" if dead else "the axis") in done.stderr


@pytest.mark.gpu
def test_zingers_in_views_and_flats_are_replaced(gp):
    frames, random = frames_of(project(rows=5)), np.random.default_rng(4)
    frames["data"].flat[random.choice(frames["data"].size, 40)] = 65000
    frames["data_white"][1, 2, 44] *= 1.2
    assert max(slice_error(image) for image in fbp(gp, frames, zingers="true")) < 0.04


@pytest.mark.gpu
def test_slabs_leave_no_seam(gp):
    views = with_noise(project(rows=23, tilt=3), 0.01)
    options = {"zingers": "true", "stripes": "all", "bin": 2, "columns": "3:78"}
    assert fbp(gp, views, slab=1, **options) == pytest.approx(fbp(gp, views, slab=50, **options), abs=2e-7)


@pytest.mark.parametrize("params", [{}, {"centre": 130.4}, {"rows": "2:3"}])
def test_binned_and_cropped_columns_keep_the_files_centre(gp, params):
    views = project(centre=130.4, columns=260, rows=7, blobs=BLOBS * [3, 3, 1, 3, 1, 1 / 3])
    done = run(gp, "tomo_fbp", views, bin=3, columns="11:252", pixel_size=2e-6, volume_file="v.mrc", **params)
    assert done.outputs["centre"] == pytest.approx(130.4, abs=0.1)
    assert done.outputs["volume"].shape == (1 if "rows" in params else 2, 80, 80)
    assert slice_error(done.outputs["volume"][0]) < 0.05
    with mrcfile.open(done.directory / "v.mrc") as file:
        assert file.voxel_size.x == pytest.approx(6e4)


def test_frames_come_from_files_of_any_format(gp):
    frames = {name: stack.round().astype("u2") for name, stack in frames_of(project(rows=2, blobs=LAYERED)).items()}
    want = fbp(gp, frames)
    (gp.folder / "views").mkdir()
    for number, frame in enumerate(frames["data"]):
        tifffile.imwrite(gp.folder / f"views/v{number}.tif", frame)
    mrcfile.write(gp.folder / "flats.mrc", frames["data_white"])
    np.save(gp.folder / "dark.npy", frames["data_dark"][0])
    for flats, darks in ("flats.mrc", "dark.npy"), ("scan.h5", "scan.h5"):
        done = gp.run("tomo_fbp", *settings(scan="views", flats=flats, darks=darks, angle_range="[0, 178.5]"))
        assert relative_error(done.outputs["volume"], want) < 1e-4


def test_the_hann_window_smooths_each_view(gp):
    x = np.pad(np.random.default_rng(5).normal(size=(2, 1, 30)), [(0, 0), (0, 0), (1, 1)])
    smooth = ndimage.convolve1d(x, [0.25, 0.5, 0.25])
    assert relative_error(one(gp, "ramp_filter(x, window='hann')", x=x), one(gp, "ramp_filter(x)", x=smooth)) < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize("columns", [30, 37, 50])
def test_the_ramp_filter_repeats_the_edges(gp, columns):
    x = np.random.default_rng(6).uniform(size=(2, 2, columns))
    want = one(gp, "ramp_filter(x)", x=np.pad(x, [(0, 0), (0, 0), (9, 9)], "edge"))[..., 9:-9]
    assert relative_error(one(gp, "ramp_filter(x, padding=9)", x=x), want) < 1e-5


@pytest.mark.parametrize(
    ("degrees", "shares"),
    [
        ([0, 30, 90, 120], [45, 45, 45, 45]),
        ([0, 45, 90, 135, 180], [1, 2, 2, 2, 1]),
        ([10, 0, 40, 100, 160], [20, 15, 45, 60, 40]),
        (range(0, 100, 2), [1] * 50),
        ([5, 5, 5], [1, 1, 1]),
    ],
)
def test_view_weights(gp, degrees, shares):
    assert one(gp, "view_weights(a)", a=np.radians(degrees)) == pytest.approx(shares / np.mean(shares), rel=1e-4)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_memory_does_not_grow_with_the_rows(gp, device):
    def planned_bytes(rows):
        with h5py.File(gp.folder / "tall.h5", "w") as file:
            for name, count, level in ("data", 400, 500), ("data_white", 40, 900), ("data_dark", 40, 9):
                file.create_dataset(f"exchange/{name}", (count, rows, 1024), "u2", chunks=True, fillvalue=level)
            file.create_dataset("exchange/theta", data=np.arange(400) * 0.45).attrs["units"] = "degrees"
        params = settings(scan="tall.h5", stripes="all", zingers="true", **OPTICS)
        return int(
            re.search(r"\((\d+) bytes\)", gp.command("check", "tomo_fbp", "--device", device, *params).stdout)[1]
        )

    assert planned_bytes(8192) < 1.02 * planned_bytes(1024)


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_sanitizer_finds_nothing(gp, tool):
    frames = frames_of(with_noise(project(rows=21, tilt=3), 0.01))
    damage(frames, "gap")
    save_scan(gp, frames)
    done = gp.sanitize(tool, "tomo_fbp", *settings(scan="scan.h5", zingers="true", stripes="all", rows="3:6"))
    assert done.outputs["centre"] == pytest.approx(41, abs=0.3)
