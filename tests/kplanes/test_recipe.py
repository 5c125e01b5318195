"""The shipped recipe, on series as they are saved and on a measured one."""

import mrcfile
import numpy as np
import pytest
import tifffile

from harness import ROOT, relative_error, settings

IMAGES = np.random.default_rng(0).poisson(50, (5, 18, 20)).astype("uint16")
ANGLES = np.array([-60, -30.5, 0, 30.25, 60])
QUICK = ("--set=iterations=6", "--set=rays=64", "--set=scale=50")
EXAMPLE = ROOT / "examples" / "tilt_series.yaml"


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "zlib", "rowsperstrip": 7}, {"tile": (16, 16), "byteorder": ">"}, {"bigtiff": True}],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float32"])
def test_tiff_stacks(gp, options, dtype):
    images = (IMAGES - 45.0 * (dtype[0] != "u")).astype(dtype)
    tifffile.imwrite(gp.folder / "a.tif", images, photometric="minisblack", **options)
    assert np.array_equal(gp.run({"inputs": {"a": {"file": "a.tif"}}, "outputs": {"x": "a.data"}}).outputs["x"], images)


def test_tiff_files_that_are_no_stack(gp):
    recipe, path = {"inputs": {"a": {"file": "a.tif"}}, "outputs": {"x": "a.data"}}, gp.folder / "a.tif"
    tifffile.imwrite(path, np.zeros((4, 5, 3), "uint8"))
    gp.refuses(recipe, "must be grey")
    for i, image in enumerate(IMAGES):
        tifffile.imwrite(path, image, append=i > 0, metadata=None)
    whole = path.read_bytes()
    for length in range(8, len(whole) - 20, 211):
        path.write_bytes(whole[:length])
        gp.refuses(recipe, "cut short")
    tifffile.imwrite(path, IMAGES[0])
    tifffile.imwrite(path, IMAGES[0, 1:], append=True)
    gp.refuses(recipe, "different sizes")


@pytest.mark.parametrize(
    "text",
    [
        b" -60.00\n-30.5\n0\n+30.25\n6e1",
        b"\xef\xbb\xbfTilt angle\r\n-60\r\n-30,5\r\n\r\n0,0 \r\n30,25\r\n60\r\n",
        "# degrees\n-60\n-30.5\n0\n30.25\n60\n".encode("utf-16"),
    ],
)
def test_lists_of_angles(gp, text):
    (gp.folder / "a.TLT").write_bytes(text)
    got = gp.run({"inputs": {"a": {"file": "a.TLT"}}, "outputs": {"x": "a.angles"}}).outputs["x"]
    assert relative_error(got, np.radians(ANGLES)) < 1e-7


def test_every_container_gives_the_same_volume(gp):
    gp.save("a.h5", tilt_series=IMAGES, tilt_angles=ANGLES)
    gp.save("b.h5", frames=IMAGES, theta=ANGLES)
    gp.write("a.tlt", "\n".join(map(str, ANGLES)))
    copies = {name: {"value": "a.data * 1.0", "file": f"a.{name}"} for name in ("mrc", "tif")}
    gp.run({"inputs": {"a": {"file": "a.h5"}}, "outputs": copies}, directory="copies")
    want = gp.run("tomo_kplanes", *QUICK, "--set=series=a.h5").outputs["volume"]
    assert want.shape == (20, 20, 20)
    for flags in (
        ["--set=series=b.h5", "--set=series_dataset=frames", "--set=angles_dataset=theta"],
        ["--set=series=copies/a.mrc", "--set=angles_file=a.tlt"],
        ["--set=series=copies/a.tif", "--set=angles_file=a.tlt"],
    ):
        assert relative_error(gp.run("tomo_kplanes", *QUICK, *flags).outputs["volume"], want) < 1e-4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n2\n3\n", "number of angles differs"),
        ("1\n2\n3 4\n5\n6\n", "line 3 of .* is not one angle"),
        ("\n", "no angles"),
    ],
)
def test_wrong_angles(gp, text, cause):
    gp.save("a.h5", tilt_series=IMAGES)
    gp.write("a.tlt", text)
    gp.refuses("tomo_kplanes", cause, *QUICK, "--set=series=a.h5", "--set=angles_file=a.tlt")


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.parametrize(
    "change", ["growths: 1, iterations: 1000, tv_weight: 0.001", "decoder: mlp", "tilt_axis: vertical"]
)
@pytest.mark.slow
def test_each_variant_recovers_the_alignment(gp, change):
    turned = "graph: {true_axis: 84.0}" if "vertical" in change else ""
    done = gp.run(f"gradpipe: 1\ninclude: {EXAMPLE}\nparams: {{{change}}}\n{turned}\n", debug="")
    assert done.outputs["passed"], done.stdout


def test_each_group_moves_by_its_own_rate_once(gp):
    variables = {"a": {"init": "normal(size=[3])"}, "b": {"init": "normal(size=[2])"}}
    stage = {"minimize": "sum(a) - sum(b)", "optimizer": "adam", "variables": {"a": {"lr": 0.5}, "b": {"lr": 0.01}}}
    before, after = (
        gp.run({"variables": variables, "stages": [stage | {"steps": n}], "outputs": {"a": "a", "b": "b"}}).outputs
        for n in (0, 1)
    )
    assert after["a"] - before["a"] == pytest.approx([-0.5] * 3, abs=1e-6)
    assert after["b"] - before["b"] == pytest.approx([0.01] * 2, abs=1e-6)
    outputs = {"plain": "tv(x)", "batched": "tv(x[None])"}
    got = gp.run({"graph": {"x": "normal(size=[4, 5, 6])"}, "outputs": outputs}).outputs
    assert got["plain"] == np.squeeze(got["batched"])


@pytest.mark.gpu
@pytest.mark.slow
def test_the_needle(gp, shared):
    series = shared / "data" / "tomo" / "needle_haadf.h5"
    flags = [f"--set=series={series}", "--set=hold_out=5"]
    if gp.device == "cpu":
        short = gp.run("tomo_kplanes", *flags, "--set=iterations=600", "--set=rays=384", debug="").outputs
        assert short["held_out_error"] <= 0.065
        return
    first, second = (gp.run("tomo_kplanes", *flags, debug="").outputs for _ in range(2))
    assert first["held_out_error"] <= 0.025
    assert 9 <= first["axis_angle"] <= 10.5
    assert first["volume"].tobytes() == second["volume"].tobytes()


TILTS = np.arange(-60, 61, 6.0)
BEADS = np.array([(4, 0, 0), (-3, 4.5, 1), (-2, -4, -3), (1, -1, 3.5)])  # x, y, z; with no mirror plane


def beads_seen(across, along):
    """[A, along, across] of beads whose coordinates across and along the tilt axis are given."""
    q, turn = np.arange(20) - 9.5, np.radians(TILTS)[:, None, None]
    places = zip(across, along, BEADS[:, 2], strict=True)
    return sum(
        np.exp(-((q - s * np.cos(turn) - z * np.sin(turn)) ** 2 + (q[:, None] - t) ** 2) / 4) for s, t, z in places
    )


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("axis", "counts"),
    [
        ("vertical", lambda p: 800 * np.exp(-0.3 * p)),
        ("horizontal", lambda p: 90 + 4e4 * p),
        ("vertical", lambda p: 0.1 - p),
    ],
    ids=["bright field", "dark field", "about zero"],
)
def test_the_volume_lies_as_the_sample_does_in_any_contrast(gp, axis, counts):
    x, y, z = BEADS.T
    views = beads_seen(x, y) if axis == "vertical" else beads_seen(y, x).transpose(0, 2, 1)
    mrcfile.write(gp.folder / "a.mrc", counts(views).astype("f4"), voxel_size=7.5)
    gp.write("a.tlt", "\n".join(map(str, TILTS)))
    params = settings(series="a.mrc", angles_file="a.tlt", iterations=400, rays=400, rotations=2, channels=4)
    with mrcfile.open(gp.run("tomo_kplanes", *params, debug="").directory / "volume.mrc") as file:
        assert file.voxel_size.x == pytest.approx(7.5)
        offsets = np.moveaxis(np.indices((20, 20, 20))[::-1], 0, -1)[..., None, :] - 9.5 - BEADS
        truth = np.exp(-(offsets**2).sum(-1) / 4).sum(-1)
        assert np.corrcoef(file.data.ravel(), truth.ravel())[0, 1] > 0.8


@pytest.mark.parametrize(
    ("images", "angles", "cause"),
    [
        (IMAGES, 0 * ANGLES, "all equal"),
        (IMAGES, np.radians(ANGLES), "radians"),
        (np.random.default_rng(1).normal(size=(5, 60, 60)), ANGLES, "darker or brighter"),
    ],
)
def test_a_series_that_decides_nothing_is_refused(gp, images, angles, cause):
    gp.save("a.h5", frames=images, theta=angles)
    params = settings(series="a.h5", series_dataset="frames", angles_dataset="theta", iterations=1)
    gp.refuses("tomo_kplanes", cause, *params, *([] if "darker" in cause else ["--set=scale=50"]))


def series_of(gp, images):
    gp.save("a.h5", frames=images, theta=TILTS)
    return settings(series="a.h5", series_dataset="frames", angles_dataset="theta", iterations=20, rays=400)


@pytest.mark.parametrize("value", [3e4, np.nan])
@pytest.mark.parametrize("place", [np.s_[4, 2, 3], np.s_[:, 2, 3]], ids=["hit", "hot"])
def test_an_outlying_pixel_changes_nothing(gp, value, place):
    images = 800 * np.exp(-0.3 * beads_seen(*BEADS.T[:2]))
    clean = gp.run("tomo_kplanes", *series_of(gp, images))
    images[place] = value
    done = gp.run("tomo_kplanes", *series_of(gp, images))
    assert "outlying pixel" in done.stderr and "outlying pixel" not in clean.stderr
    assert relative_error(done.outputs["volume"], clean.outputs["volume"]) < 0.01


def test_the_pores_of_a_slab_are_not_taken_for_the_sample(gp):
    images = 100 * (3 / np.cos(np.radians(TILTS))[:, None, None] - beads_seen(*BEADS.T[:2]))
    gp.refuses("tomo_kplanes", "set imaging", *series_of(gp, images))
    assert "darker" not in gp.run("tomo_kplanes", *series_of(gp, images), "--set=imaging=dark_field").stderr


@pytest.mark.heavy
def test_a_view_that_is_left_out_is_aligned_even_if_views_jump_by_many_pixels(gp):
    jumps = 3.5 * (-1.0) ** np.arange(len(TILTS))[:, None, None]
    q, turn = np.arange(48) - 23.5, np.radians(TILTS)[:, None, None]
    images = sum(
        np.exp(-((q - x - jumps) ** 2 + (q[:, None] - y * np.cos(turn) - z * np.sin(turn)) ** 2) / 50)
        for x, y, z in 1.5 * BEADS
    )
    params = settings(iterations=400, side=12, rotations=1, channels=4, hold_out=5, tilt_axis="horizontal")
    outputs = gp.run("tomo_kplanes", *series_of(gp, images)[:3], "--set=rays=400", *params).outputs
    assert np.ptp(outputs["shifts"][:, 0] - jumps.ravel()) < 1
    assert outputs["held_out_error"] < 0.1
