"""MRC and CCP4 maps as programs write them."""

import gzip
import itertools

import numpy as np
import pytest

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
        (mrc_bytes(VOLUME, mode=4), "mode 4"),
        (b"\xff" * 4 + mrc_bytes(VOLUME)[4:], "damaged"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_bad_map_is_refused(gp, raw, cause):
    (gp.folder / "map").write_bytes(raw)
    gp.refuses(READING, cause)
