"""Cone beams and laminography in the recipes, on exact scans of Gaussian blobs."""

import h5py
import numpy as np
import pytest

from harness import relative_error, settings
from tomo.scans import empty_scan, fbp, run, save_scan, with_noise

TURN = np.arange(0, 360, 4.0)
# x, y, z, the deviation, and the attenuation at the middle.
BLOBS = np.array([(1, -2, 0, 4, 0.03), (11, 6, 1, 1.8, 0.08), (-9, -10, -4, 1.8, 0.1), (-12, 7, 4, 2, 0.06)])
SOURCE, ROWS, COLUMNS = 70, 28, 48
MIDDLE = (ROWS - 1) / 2
# A voxel is 0.1 mm, and the magnification 2.5.
SCANNER = {"source_distance": SOURCE * 1e-4, "detector_distance": SOURCE * 1.5e-4, "pixel_size": 2.5e-4}


def scan(
    degrees=TURN, centre=23.5, columns=COLUMNS, source=SOURCE, lamino=0.0, centre_row=MIDDLE, lean=0.0, blobs=BLOBS
):
    turn, tilt = np.radians(degrees)[:, None, None], np.radians(lamino)
    pixel = (np.arange(columns) - centre + 1j * (np.arange(ROWS)[:, None] - centre_row)) * np.exp(1j * np.radians(lean))
    ray = np.stack([pixel.real, np.full(pixel.shape, source), pixel.imag])
    ray /= np.linalg.norm(ray, axis=0)
    views = 0
    for x, y, z, deviation, peak in blobs:
        level = y * np.cos(turn) - x * np.sin(turn)
        across = x * np.cos(turn) + y * np.sin(turn)
        deep, up = source + level * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - level * np.sin(tilt)
        missed = across**2 + deep**2 + up**2 - (across * ray[0] + deep * ray[1] + up * ray[2]) ** 2
        views = views + peak * np.sqrt(2 * np.pi) * deviation * np.exp(-missed / deviation**2 / 2)
    return views


def truth(side=COLUMNS, centre_row=MIDDLE, blobs=BLOBS):
    x = np.arange(side) - (side - 1) / 2
    z = np.arange(ROWS)[:, None, None] - centre_row
    return sum(p * np.exp(-((x - a) ** 2 + (x[:, None] + b) ** 2 + (z - c) ** 2) / d**2 / 2) for a, b, c, d, p in blobs)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("degrees", "geometry", "bound"),
    [
        (TURN, {"centre": 25.2}, 0.08),
        (TURN[::-1] + 17, {"centre_row": 11.0}, 0.08),
        (np.concatenate([np.arange(0, 100, 2.0), np.arange(100, 360, 5.0)]), {"centre": 22.4}, 0.08),
        (np.arange(300, 524, 2.0), {"centre": 24.6}, 0.11),
        (np.arange(40, -260, -3.0), {"centre": 22.7}, 0.11),
        (np.arange(0, 360, 2.0), {"centre": 8.3, "columns": 34}, 0.11),
        (TURN, {"centre": 24.4, "lean": 2.5}, 0.1),
    ],
    ids=["off centre", "low source", "uneven", "short", "short and backwards", "half acquisition", "leaning"],
)
def test_fdk_finds_the_axis_and_gives_the_blobs(gp, degrees, geometry, bound):
    row = {key: value for key, value in geometry.items() if key == "centre_row"}
    out = run(gp, "tomo_fbp", scan(degrees, **geometry), degrees, **SCANNER, **row).outputs
    assert out["centre"] == pytest.approx(geometry.get("centre", 23.5), abs=0.15)
    assert relative_error(out["volume"], truth(out["volume"].shape[1], **row)) < bound


@pytest.mark.parametrize(
    ("degrees", "lamino", "centre_row"), [(TURN, 0, 13.5), (TURN[:58], 0, 13.5), (TURN, 20, 13.5), (TURN, 0, 5.0)]
)
def test_the_way_that_the_sample_turned_is_found(gp, degrees, lamino, centre_row):
    views = with_noise(scan(-degrees, lamino=lamino, centre_row=centre_row), 0.01)
    params = SCANNER | {"centre": 23.5, "lamino_angle": lamino, "centre_row": centre_row}
    right, wrong = (run(gp, "tomo_fbp", views, sign * degrees, **params) for sign in (-1, 1))
    assert "turned the other way" in wrong.stderr and "turned the other way" not in right.stderr
    assert relative_error(wrong.outputs["volume"], right.outputs["volume"]) < 1e-4


@pytest.mark.gpu
def test_rows_and_slabs_only_choose_slices(gp):
    whole = fbp(gp, scan(), TURN, centre=23.5, slab=ROWS, **SCANNER)
    assert relative_error(fbp(gp, scan(), TURN, centre=23.5, slab=1, **SCANNER), whole) < 1e-5
    assert relative_error(fbp(gp, scan(), TURN, centre=23.5, rows="17:20", **SCANNER), whole[17:20]) < 1e-4


def test_binned_voxels_are_the_pixels_at_the_axis(gp):
    done = run(gp, "tomo_fbp", scan(), TURN, bin=2, rows="5:25", volume_file="volume.h5", **SCANNER)
    want = 2 * truth()[5:25].reshape(10, 2, 24, 2, 24, 2).mean((1, 3, 5))
    assert relative_error(done.outputs["volume"], want) < 0.17
    with h5py.File(done.directory / "volume.h5") as file:
        assert file["volume"].attrs["spacing"] == pytest.approx(2e6)


@pytest.mark.gpu
@pytest.mark.parametrize("scanner", [{}, SCANNER], ids=["parallel", "cone"])
def test_laminography_lacks_only_its_missing_cone(gp, scanner):
    views = scan(centre=24.8, source=SOURCE if scanner else 1e6, lamino=15)
    out = run(gp, "tomo_fbp", views, TURN, lamino_angle=15, **scanner).outputs
    assert out["centre"] == pytest.approx(24.8, abs=0.15) and relative_error(out["volume"], truth()) < 0.25


@pytest.mark.gpu
@pytest.mark.parametrize(("lamino", "rows"), [(0, slice(0, ROWS)), (0, slice(16, 19)), (15, slice(0, ROWS))])
def test_tv_beats_fdk_on_few_noisy_views(gp, lamino, rows):
    params = SCANNER | {"centre": 23.5, "lamino_angle": lamino, "rows": f"{rows.start}:{rows.stop}"}
    views = with_noise(scan(TURN[::5], lamino=lamino), 0.02)
    by_tv = run(gp, "tomo_tv", views, TURN[::5], iterations=60, **params).outputs["volume"]
    by_fdk = fbp(gp, views, TURN[::5], **params)
    assert relative_error(by_tv, truth()[rows]) < 0.5 * relative_error(by_fdk, truth()[rows])


def test_tv_refines_the_centre_and_the_shifts_as_in_a_parallel_beam(gp):
    degrees = TURN[::5]
    views = np.concatenate(
        [scan([angle], 23.5 + (angle == 100), centre_row=13.5 + (angle == 200)) for angle in degrees]
    )
    params = SCANNER | {"centre": 23.5, "iterations": 120, "rows": "8:20"}
    shifts = run(gp, "tomo_tv", views, degrees, refine_shifts="true", **params).outputs["shifts"]
    assert shifts[5, 1] > 0.4 and shifts[10, 0] > 0.4
    out = run(gp, "tomo_tv", scan(degrees, 24.2), degrees, refine_centre="true", **params).outputs
    assert out["centre"] == pytest.approx(24.2, abs=0.2)


def test_centres_are_tried_in_the_cone_beam(gp):
    out = run(gp, "tomo_centre", scan(centre=25), TURN, centres="22:28:1", **SCANNER).outputs
    assert out["centre"] == 25 and relative_error(out["slices"][3], truth()[ROWS // 2]) < 0.15


@pytest.mark.parametrize("recipe", ["tomo_fbp", "tomo_tv"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"source_distance": 2e-3, "detector_distance": 5e-3}, "source would be inside the volume"),
        ({"pixel_size": 0.25}, "need pixel_size, in metres"),
        ({"source_distance": 7, "detector_distance": 10.5}, "seem to be millimetres"),
        ({"pixel_size": None}, "need pixel_size"),
        ({"source_distance": None}, "needs both source_distance"),
        ({"source_distance": 0}, "needs both source_distance"),
        ({"detector_distance": None}, "detector_distance"),
        ({"rows": "0:20:2"}, "rows must have no step"),
        ({"centre_row": 1e5}, "centre_row is far off"),
    ],
)
def test_a_geometry_that_makes_no_sense_is_refused_by_name(gp, recipe, changes, cause):
    save_scan(gp, scan(), TURN)
    params = {name: value for name, value in (SCANNER | changes).items() if value is not None}
    gp.refuses(recipe, cause, *settings(scan="scan.h5", **params))


ROD = np.array([(0, y, 0, 2.2, 0.05) for y in range(-16, 17, 4)])


@pytest.mark.gpu
@pytest.mark.parametrize(("centre", "sign"), [(11.3, 1), (27.7, -1)])
def test_a_short_scan_on_a_displaced_detector_is_right_if_each_ray_is_seen_from_one_side(gp, centre, sign):
    """The rod leaves the near edge in most views, but lies along the rays in those that face the gap."""
    degrees = sign * np.arange(-160, 161, 4.0)
    volume = fbp(gp, scan(degrees, centre, 40, blobs=ROD), degrees, centre=centre, rows="12:16", **SCANNER)
    want = truth(volume.shape[1], blobs=ROD)[12:16]
    assert relative_error(volume, want) < 0.08
    assert volume[want > 0.03].mean() == pytest.approx(want[want > 0.03].mean(), rel=0.04)


@pytest.mark.parametrize(("scanner", "last"), [(SCANNER, 220), (SCANNER, 320), ({}, 180)])
def test_a_short_scan_on_a_displaced_detector_is_refused_if_it_lacks_rays(gp, scanner, last):
    degrees = np.arange(-70, last - 70, 4.0)
    save_scan(gp, scan(degrees, 11.3, 40, SOURCE if scanner else 1e6, blobs=ROD), degrees)
    gp.refuses("tomo_fbp", "detector is displaced.*tomo_tv", *settings(scan="scan.h5", centre=11.3, **scanner))


def test_back_projection_refuses_half_a_turn_of_laminography(gp):
    save_scan(gp, scan(TURN[:46], lamino=20), TURN[:46])
    gp.refuses("tomo_fbp", "needs a full turn", *settings(scan="scan.h5", centre=23.5, lamino_angle=20))


@pytest.mark.parametrize(("views", "side"), [(40000, 1200), (500, 2048)], ids=["memory", "voxels"])
def test_a_cone_beam_too_large_for_tv_is_refused_beforehand(gp, views, side):
    empty_scan(gp, views, side, side)
    params = settings(scan="scan.h5", centre=side / 2, source_distance=1, detector_distance=1, pixel_size=1e-4)
    gp.refuses("tomo_tv", "larger bin or fewer rows", *params)


def beads(seed):
    random = np.random.default_rng(seed)
    places = np.column_stack([random.uniform(-11, 11, (30, 2)), random.uniform(-18, 18, 30)])
    return np.column_stack([places, np.full((30, 2), (1.3, 0.1))])


@pytest.mark.parametrize("recipe", ["tomo_fbp", "tomo_tv"])
@pytest.mark.parametrize(("centre_row", "degrees"), [(5.0, TURN), (21.0, -TURN)])
def test_a_source_that_is_not_level_with_the_middle_row_needs_centre_row(gp, recipe, centre_row, degrees):
    save_scan(gp, with_noise(scan(degrees, centre_row=centre_row, blobs=beads(1)), 0.01), TURN)
    gp.refuses(recipe, "not level with the middle row.*give centre_row", *settings(scan="scan.h5", **SCANNER))


@pytest.mark.parametrize("seed", range(3))
def test_a_level_source_is_accepted_even_if_its_plane_is_empty(gp, seed):
    blobs = beads(seed)
    blobs = blobs[abs(blobs[:, 2]) > 3 * seed]
    volume = fbp(gp, with_noise(scan(blobs=blobs), 0.002), TURN, centre=23.5, **SCANNER)
    assert relative_error(volume[5:-5], truth(blobs=blobs)[5:-5]) < 0.25
