"""What tomo_scan finds in a scan, and what it refuses."""

import numpy as np
import pytest

from harness import settings
from tomo.scans import BLOBS, DEGREES, fbp, frames_of, project, run, save_scan, slice_error, with_noise

BATH = np.vstack([BLOBS, (6, 3, 0, 45, 1e4, 0.01)])
CENTRE = pytest.approx(41.3, abs=0.1)
TURNS = {
    "half": DEGREES,
    "both ends": np.linspace(0, 180, 91),
    "backwards": 50 - DEGREES,
    "three quarters": np.arange(0, 270, 1.7),
    "full": np.arange(0, 360, 3.1),
    "two turns": np.arange(0, 720, 2.0),
    "uneven": np.r_[0:50:0.4, 50:180:2],
    "golden": np.arange(150) * 111.246 % 180,
}


@pytest.mark.gpu
@pytest.mark.parametrize("degrees", TURNS.values(), ids=TURNS)
def test_any_turn_under_a_drifted_beam(gp, degrees):
    done = run(gp, "tomo_fbp", frames_of(project(degrees), np.linspace(0.9, 0.93, 80)), degrees)
    assert done.outputs["centre"] == pytest.approx(41.3, abs=0.1)
    assert slice_error(done.outputs["volume"][0]) < 0.04
    assert "levelled" in done.stderr and "warning" not in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_the_centre_of_a_noisy_stripy_sample_that_is_wider_than_the_view(gp, seed):
    random = np.random.default_rng(seed)
    centre, blobs = random.uniform(30, 50), BATH.copy()
    blobs[1:4, :2] = random.uniform(-15, 15, (3, 2))
    frames = frames_of(with_noise(project(centre=centre, rows=3, blobs=blobs), 0.01), random.normal(1, 0.01, 80))
    done = run(gp, "tomo_scan", frames)
    assert done.outputs["centre"] == pytest.approx(centre, abs=0.3)
    assert "levelled" not in done.stderr and "axis_tilt" not in done.outputs


@pytest.mark.parametrize("degrees", [np.arange(-60, 61, 2.0), np.arange(0, 180, 12.0)], ids=["wedge", "sparse"])
def test_without_opposite_views_the_centres_of_mass_serve_if_there_is_air(gp, degrees):
    done = run(gp, "tomo_scan", frames_of(project(degrees), 0.95), degrees)
    assert done.outputs["centre"] == pytest.approx(41.3, abs=0.05)
    assert "centres of mass" in done.stderr
    save_scan(gp, project(degrees, blobs=BATH), degrees)
    gp.refuses("tomo_scan", "give centre", "--set=scan=scan.h5")


def test_empty_rows_do_not_decide_the_centre(gp):
    views = project(rows=9)
    views[:, 2:] = 0
    assert run(gp, "tomo_scan", with_noise(views, 0.004), rows="4:6").outputs["centre"] == pytest.approx(41.3, abs=0.2)


@pytest.mark.parametrize("view", [0, -1])
def test_a_flat_among_the_views_does_not_move_the_centre(gp, view):
    views = project(rows=2)
    views[view] = 0
    assert run(gp, "tomo_scan", with_noise(views, 0.003)).outputs["centre"] == pytest.approx(41.3, abs=0.3)


@pytest.mark.gpu
def test_a_decaying_beam_is_levelled_about_a_weak_sample(gp):
    weak = BLOBS * [1, 1, 1, 1, 1, 0.1]
    frames = frames_of(project(blobs=weak), np.linspace(1, 0.8, len(DEGREES))[:, None, None])
    assert slice_error(fbp(gp, frames)[0], weak) < 0.05
    assert slice_error(fbp(gp, frames, air="none")[0], weak) > 0.2


def test_a_few_columns_of_air_are_enough(gp):
    tube = 0.01 * np.sqrt(np.maximum(95**2 - (np.arange(200) - 99.5) ** 2, 0)) + project(centre=99.5, columns=200)
    assert fbp(gp, frames_of(tube, 0.85)) == pytest.approx(fbp(gp, tube), abs=1e-5)


def test_a_half_turn_that_is_said_to_be_a_full_one_is_refused(gp):
    save_scan(gp, project(rows=40, blobs=beads()))
    gp.refuses("tomo_fbp", "Check the angles", *settings(scan="scan.h5", angle_range="[0, 357]"))


def beads():
    random = np.random.default_rng(3)
    places = np.column_stack([random.uniform(-17, 17, (40, 2)), random.uniform(-34, 34, 40)])
    return np.column_stack([places, np.full((40, 3), (2.2, 2.2, 0.06))])


@pytest.mark.gpu
@pytest.mark.parametrize(("tilt", "params"), [(-2.5, {}), (1.5, {"rows": "4:12", "slab": 3}), (3, {"axis_tilt": 3})])
def test_a_tilted_axis_is_straightened(gp, tilt, params):
    done = run(gp, "tomo_fbp", project(rows=70, blobs=beads(), tilt=tilt), **params)
    first, middle = (4, 7.5) if "rows" in params else (0, 34.5)
    assert done.outputs["axis_tilt"] == pytest.approx(tilt, abs=0.15)
    assert done.outputs["centre"] == pytest.approx(41.3 + (middle - 34.5) * np.tan(np.radians(tilt)), abs=0.1)
    assert slice_error(done.outputs["volume"][8 - first], beads(), height=8 - 34.5) < 0.08


@pytest.mark.gpu
@pytest.mark.parametrize("centre", [9.6, 38.2])
def test_a_half_acquisition_has_the_full_width(gp, centre):
    degrees = np.arange(0, 360, 2.0)
    done = run(gp, "tomo_fbp", with_noise(project(degrees, centre, 50), 0.001), degrees)
    assert done.outputs["centre"] == pytest.approx(centre, abs=0.15)
    assert done.outputs["volume"].shape[1] >= 2 * max(centre, 49 - centre)
    assert slice_error(done.outputs["volume"][0]) < 0.04


def test_a_region_of_interest_keeps_its_grey_level(gp):
    views = project(blobs=np.vstack([BLOBS, (0, 0, 0, 22, 1e4, 0.03)]), columns=160, centre=79.5)
    whole, region = (fbp(gp, views, centre=79.5, columns=columns)[0] for columns in (":", "50:110"))
    assert region[10:50, 10:50].mean() == pytest.approx(whole[60:100, 60:100].mean(), rel=0.1)


@pytest.mark.parametrize("degrees", [np.arange(0, last, 2.0) for last in (180, 181, 360, 361)], ids=len)
def test_the_end_views_give_the_missing_angles(gp, degrees):
    done = run(gp, "tomo_fbp", project(degrees), None)
    assert f"from 0 to {degrees[-1]:.0f} degrees" in done.stderr
    assert slice_error(done.outputs["volume"][0]) < 0.04


def scattered(seed):
    blobs = BLOBS.copy()
    blobs[1:, :2] = np.random.default_rng(seed).uniform(-15, 15, (3, 2))
    return blobs


@pytest.mark.parametrize(("views", "last"), [(120, 357), (121, 360), (60, 177), (61, 180)])
def test_noise_and_stripes_do_not_hide_whether_the_last_view_is_a_step_short(gp, views, last):
    for seed in range(3):
        noisy = with_noise(project(np.linspace(0, last, views), rows=8, blobs=scattered(seed)), 0.015)
        frames = frames_of(noisy, np.random.default_rng(seed).normal(1, 0.003, (8, 80)))
        assert f"from 0 to {last} degrees" in run(gp, "tomo_scan", frames, None).stderr


def test_a_turn_that_is_several_steps_short_needs_its_angles(gp):
    save_scan(gp, project(np.arange(358.0)), None)
    gp.refuses("tomo_scan", "give angle_range", "--set=scan=scan.h5")
    assert gp.run("tomo_scan", *settings(scan="scan.h5", angle_range="[0, 357]")).outputs["centre"] == CENTRE


@pytest.mark.parametrize(("last", "said"), [(357, 180), (357, 360), (357, 200), (180, 360), (270, 180), (270, 360)])
def test_a_range_that_the_views_contradict_is_refused_though_the_centre_is_given(gp, last, said):
    save_scan(gp, with_noise(project(np.linspace(0, last, 120), rows=2), 0.003), None)
    params = settings(scan="scan.h5", centre=41.3)
    gp.refuses("tomo_scan", "angle_range.*Check the angles", *params, f"--set=angle_range=[0, {said}]")
    assert gp.run("tomo_scan", *params, f"--set=angle_range=[20, {20 - last}]").outputs["centre"] == CENTRE


def test_stripes_on_a_weak_sample_or_a_last_flat_do_not_contradict_a_range(gp):
    degrees = np.linspace(0, 180, 91)
    striped = 0.03 * project(degrees, rows=4) + np.random.default_rng(0).normal(0, 0.02, (4, 80))
    for views in striped, project(degrees) * (degrees < 180)[:, None, None]:
        done = run(gp, "tomo_scan", with_noise(views, 0.003), None, angle_range="[0, 180]", centre=41.3)
        assert done.outputs["centre"] == pytest.approx(41.3)


@pytest.mark.parametrize("first", [-60, 30])
def test_the_end_views_of_a_symmetric_sample_do_not_contradict_a_limited_range(gp, first):
    """They mirror each other, or are the same, but the sample turns into one and out of the other."""
    blobs = [(x, y, 0, 2.5, 1e4, 0.05) for x, y in [(9, 12), (-9, 12), (0, -7), (4, 1), (-4, 1)]]
    views = with_noise(project(np.linspace(first, first + 120, 61), blobs=blobs), 0.003)
    done = run(gp, "tomo_scan", views, None, angle_range=f"[{first}, {first + 120}]")
    assert done.outputs["centre"] == CENTRE


def test_a_full_turn_whose_first_view_is_symmetric_is_not_taken_for_a_half_one(gp):
    blobs = [(9, 12, 0, 2, 1e4, 0.1), (9, -5, 0, 4, 1e4, 0.05)]
    save_scan(gp, project(np.arange(0, 360, 3.0), blobs=blobs), None)
    done = gp.run("tomo_scan", *settings(scan="scan.h5"), status=None)
    assert "from 0 to 357 degrees" in done.stderr or "give angle_range" in done.stderr


def test_angles_in_a_plain_file_may_be_degrees(gp):
    frames = frames_of(project())
    arrays = {"data": frames["data"], "flats": frames["data_white"], "darks": frames["data_dark"], "pixel_size": 1e4}
    np.savez(gp.folder / "scan.npz", **arrays, angles=DEGREES)
    assert slice_error(gp.run("tomo_fbp", *settings(scan="scan.npz")).outputs["volume"][0]) < 0.04
    np.savez(gp.folder / "scan.npz", **arrays, angles=DEGREES / 7)
    gp.refuses("tomo_fbp", "set angle_units", "--set=scan=scan.npz")
    done = gp.run("tomo_fbp", *settings(scan="scan.npz", angle_range="[0, 178.5]"))
    assert slice_error(done.outputs["volume"][0]) < 0.04


def test_missing_or_wrong_angles_come_from_elsewhere(gp):
    degrees = np.arange(100) * 2.2 - 15
    gp.write("angles.txt", "\n".join(map(str, degrees)))
    recorded = {
        "process/acquisition/rotation/rotation_start": [-15],
        "process/acquisition/rotation/rotation_step": [2.2],
    }
    want = fbp(gp, project(degrees), degrees)
    for stored, params in [
        (None, {"extra": recorded}),
        (None, {"angle_range": f"[-15, {degrees[-1]}]"}),
        (degrees[1:], {"angles_file": "angles.txt"}),
        (np.radians(degrees), {"angle_units": "radians"}),
    ]:
        assert fbp(gp, project(degrees), stored, **params) == pytest.approx(want, abs=1e-4)


def test_a_placeholder_dark_gives_way_to_its_level(gp):
    frames = frames_of(project())
    want = fbp(gp, frames)
    frames = {"data": frames["data"] + 5000, "data_white": frames["data_white"] + 5000}
    level = {"process/acquisition/dark_fields/dark_field_value": [5200]}
    assert fbp(gp, frames | {"data_dark": np.zeros((1, 1, 80))}, extra=level) == pytest.approx(want, abs=1e-5)
    assert fbp(gp, frames_of(project()), extra=level) == pytest.approx(want, abs=1e-5)


def test_transmissions_need_no_flats(gp):
    assert slice_error(fbp(gp, {"data": np.exp(-with_noise(project(), 0.001))})[0]) < 0.04


FRAMES = frames_of(project())
MISTAKES = {
    "counts alone": ({"data": FRAMES["data"]}, DEGREES, {}, "give flats"),
    "attenuation": ({"data": project()}, DEGREES, {}, "not transmissions"),
    "swapped": (FRAMES | {"data_white": FRAMES["data_dark"] - 1}, DEGREES, {}, "no brighter than the darks"),
    "other flats": (FRAMES | {"data_white": np.ones((1, 1, 79))}, DEGREES, {}, "same rows and columns"),
    "equal angles": (FRAMES, 0 * DEGREES, {"centre": 40}, "under 13 degrees"),
    "radians": (FRAMES, np.radians(DEGREES), {}, "angle_units"),
    "degrees": (FRAMES, DEGREES, {"angle_units": "radians", "angle_range": "[0]"}, "angle_range is"),
    "too few angles": (FRAMES, DEGREES[1:], {}, "119 angles"),
    "no ends": (project(np.arange(0, 140.0, 2)), None, {}, "angle_range or angles_file"),
    "centre": (FRAMES, DEGREES, {"centre": 80}, "counts the columns"),
    "cut off": (FRAMES, DEGREES, {"columns": "0:30"}, "not among the columns"),
    "no rows": (FRAMES, DEGREES, {"rows": "5:9"}, "rows selects no row"),
    "no columns": (FRAMES, DEGREES, {"columns": "90:99"}, "columns selects no column"),
    "stepped columns": (FRAMES, DEGREES, {"columns": "::2"}, "use bin"),
    "bin": (FRAMES, DEGREES, {"bin": 81}, "fewer than bin"),
    "no energy": (FRAMES, DEGREES, {"delta_beta": 9, "distance": 0.1, "pixel_size": 1e-6}, "needs energy"),
    "no distance": (FRAMES, DEGREES, {"delta_beta": 9, "energy": 20, "pixel_size": 1e-6}, "needs distance"),
    "no pixel": (FRAMES, DEGREES, {"delta_beta": 9, "energy": 20, "distance": 0.1}, "needs pixel_size"),
    "micrometres": (FRAMES, DEGREES, {"delta_beta": 9, "energy": 20, "distance": 0.1, "pixel_size": 1}, "in metres"),
}


@pytest.mark.parametrize(("scan", "degrees", "params", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_what_cannot_be_right_is_refused(gp, scan, degrees, params, cause):
    save_scan(gp, scan, degrees)
    gp.refuses("tomo_fbp", cause, *settings(scan="scan.h5", **params))


def test_degrees_that_are_labelled_radians_are_refused(gp):
    save_scan(gp, FRAMES, None, {"exchange/theta": (DEGREES, "rad")})
    gp.refuses("tomo_fbp", "set angle_units", "--set=scan=scan.h5")


@pytest.mark.gpu
@pytest.mark.parametrize(("degrees", "centre"), [(DEGREES, 41.25), (np.arange(0, 360, 2.0), 14.5)])
def test_a_sweep_of_centres(gp, degrees, centre):
    tried = centre + np.arange(-4, 7) * 0.75
    done = run(gp, "tomo_centre", project(degrees, centre), degrees, centres=f"{tried[0]}:{tried[-1]}:0.75")
    assert done.outputs["centre"] == centre
    page = (done.directory / "report.html").read_text()
    assert all(f"<figcaption> {value:g}</figcaption>" in page for value in tried)


def test_the_report_has_the_notes_and_both_sinograms(gp):
    frames = frames_of(project(rows=2), 0.9)
    frames["data_white"][:, 1, 30] = 0
    done = run(gp, "tomo_fbp", frames)
    page = (done.directory / "report.html").read_text()
    for text in "<li>the axis is at column 41.3", "<li>air reads 90%", "<li>1 dead or unlit", "> before<", "> after<":
        assert text in page
    before, after = done.outputs["sinograms"]
    assert np.abs(after - project()[:, 0]).mean() < 1e-3 < 0.05 < np.abs(before - project()[:, 0]).mean()
