"""MRC and CCP4 maps as programs write them."""

import gzip
import itertools

import gemmi
import numpy as np
import pytest

from harness import reading
from io_files import mrc_bytes

VOLUME = np.arange(3 * 4 * 5).reshape(3, 4, 5) - 7
READING = {"inputs": {"x": {"file": "map"}}, "outputs": {name: f"x.{name}" for name in ("data", "spacing", "origin")}}


def read(gp, raw):
    (gp.folder / "map").write_bytes(raw)
    return gp.run(READING).outputs


@pytest.mark.parametrize("axes", itertools.permutations([1, 2, 3]), ids=str)
def test_every_axis_order(gp, axes):
    got = read(gp, mrc_bytes(VOLUME, spacing=1.5, start=(2, -4, 6), axes=axes, extended=96))
    assert np.array_equal(got["data"], VOLUME)
    assert (got["spacing"].tolist(), got["origin"].tolist()) == ([1.5], [3, -6, 9])


@pytest.mark.parametrize("mode", [0, 1, 2, 6, 12])
@pytest.mark.parametrize(("order", "stamp"), [("<", b"DA"), (">", b"\x11\x11"), (">", b"\0\0")])
def test_every_mode_in_either_byte_order(gp, mode, order, stamp):
    volume = VOLUME + 40000 * (mode == 6)
    assert np.array_equal(
        read(gp, gzip.compress(mrc_bytes(volume, mode=mode, order=order, stamp=stamp)))["data"], volume
    )


def test_origin_wins_over_the_start_indices(gp):
    assert read(gp, mrc_bytes(VOLUME, start=(2, 4, 6), origin=(0, 0, -1)))["origin"].tolist() == [0, 0, -1]


def test_what_is_written_reads_back(gp):
    output = {"value": VOLUME.tolist(), "file": "out.mrc", "spacing": 2.5, "origin": [1, 2, 3]}
    got = read(gp, (gp.run({"outputs": {"y": output}}).directory / "out.mrc").read_bytes())
    assert np.array_equal(got["data"], VOLUME) and (got["spacing"].tolist(), got["origin"].tolist()) == (
        [2.5],
        [1, 2, 3],
    )


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (mrc_bytes(VOLUME)[:-1], "cut short: .* need 1264 bytes"),
        (mrc_bytes(VOLUME)[:300], "cut short"),
        (gzip.compress(mrc_bytes(VOLUME))[:-20], "gzip stream is cut short"),
        (mrc_bytes(VOLUME, angles=(90, 94, 90)), "skew cell"),
        (mrc_bytes(VOLUME, spacing=(1, 1, 2)), "unequal voxel spacings"),
        (mrc_bytes(VOLUME, spacing=0), "no voxel size"),
        (mrc_bytes(VOLUME, mode=3), "mode 3"),
        (b"\xff" * 4 + mrc_bytes(VOLUME)[4:], "damaged"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_bad_map_is_refused(gp, raw, cause):
    (gp.folder / "map").write_bytes(raw)
    gp.refuses(READING, cause)


def test_bytes_have_the_sign_that_the_header_s_range_shows(gp):
    values = np.array([[[2, 100, 240]]])
    raw = bytearray(mrc_bytes(values, mode=0))
    for extremes, want in ((2, 240), values), ((-16, 100), values.astype("i1")):
        raw[76:84] = np.array(extremes, "<f4").tobytes()
        (gp.folder / "a.mrc").write_bytes(raw)
        assert np.array_equal(gp.read("a.mrc"), want)


@pytest.mark.parametrize("order", "<>")
def test_mode_4_is_complex(gp, order):
    (gp.folder / "a.mrc").write_bytes(mrc_bytes(VOLUME * (1 - 2j), mode=4, order=order))
    assert np.array_equal(gp.read("a.mrc"), (VOLUME * (1 - 2j)).astype("c8"))


def test_mode_101_pads_each_row_to_whole_bytes(gp):
    values = np.random.default_rng(0).integers(0, 16, (3, 4, 5), "u1")
    padded = np.pad(values, [(0, 0), (0, 0), (0, 1)])
    header = bytearray(mrc_bytes(values)[:1024])
    header[12] = 101
    (gp.folder / "a.mrc").write_bytes(header + (padded[..., ::2] | padded[..., 1::2] << 4).tobytes())
    assert np.array_equal(gp.read("a.mrc"), values)
    assert np.array_equal(gp.read("a.mrc", "f.data[1:, ::2, 1:4]"), values[1:, ::2, 1:4])


@pytest.mark.parametrize(
    "place", [{"start": (3, -4, 5), "axes": (3, 1, 2), "angles": (90, 100, 90), "group": 4}, {"origin": (7, 8, -9)}]
)
def test_a_copy_keeps_all_that_places_a_map(gp, place):
    (gp.folder / "a.mrc").write_bytes(mrc_bytes(VOLUME, 2, **place))
    copy = gp.run(reading("a.mrc", {"value": "f.data", "file": "b.mrc", "like": "f"})).directory / "b.mrc"
    maps = [gemmi.read_ccp4_map(str(path)) for path in (gp.folder / "a.mrc", copy)]
    for ccp4 in maps:
        ccp4.setup(0.0)
    first, second = ([m.grid.unit_cell, m.grid.spacegroup, [m.header_float(i) for i in (50, 51, 52)]] for m in maps)
    assert first == second and np.array_equal(maps[0].grid.array, maps[1].grid.array)


@pytest.mark.parametrize("file", ["b.mrc", "b.tif", "b.h5"])
def test_a_map_of_another_shape_cannot_take_its_model_s_grid_unasked(gp, file):
    (gp.folder / "a.mrc").write_bytes(mrc_bytes(VOLUME, 2))
    binned = {"value": "f.data[::2, ::2, ::2]", "file": file, "like": "f"}
    gp.refuses(reading("a.mrc", binned), "give its 'spacing' if it was resampled")
    gp.run(reading("a.mrc", binned | {"spacing": 4}))
    gp.run(reading("a.mrc", binned | {"value": "f.data[0]"}))


def test_a_copy_s_own_spacing_comes_before_its_model_s(gp):
    (gp.folder / "a.mrc").write_bytes(mrc_bytes(VOLUME, 2, start=(1, 2, 3)))
    done = gp.run(reading("a.mrc", {"value": "f.data[::2, ::2, ::2]", "file": "b.mrc", "like": "f", "spacing": 4}))
    assert gp.read(done.directory / "b.mrc", "concatenate([f.spacing, f.origin])").tolist() == [4, 2, 4, 6]
