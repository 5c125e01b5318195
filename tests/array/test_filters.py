"""Sorting along any axis, sliding medians, and filling gaps."""

import numpy as np
import pytest
from scipy import ndimage

from oracle import compute


@pytest.mark.gpu
@pytest.mark.parametrize("length", [40, 300, 700, 1500, 3000, 8192, 8200])
def test_sorting_is_stable_at_every_length(gp, length):
    x = np.random.default_rng(length).normal(size=(2, length, 19)).round(2).astype("f4")
    x.flat[::97], x.flat[::89], x.flat[::83] = np.nan, -0.0, -np.inf
    arrays = {"x": x, "wide": x.astype("f8"), "whole": (np.nan_to_num(x, neginf=-9) * 1e6).astype("i4")}
    calls = [f"{f}({name}, axis=1)" for name in arrays for f in ("sort", "argsort")]
    got = compute(gp, [*calls, "unsort(sort(x, axis=1), x, axis=1)"], arrays)
    for name, array in arrays.items():
        assert np.array_equal(got[f"argsort({name}, axis=1)"], np.argsort(array, 1, kind="stable"))
        assert np.array_equal(got[f"sort({name}, axis=1)"], np.sort(array, 1), equal_nan=True)
    assert got["unsort(sort(x, axis=1), x, axis=1)"].tobytes() == x.tobytes()


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(21, 600), (3, 4), (70, 1)])
def test_the_median_filter_is_scipys(gp, shape):
    x = np.random.default_rng(0).normal(size=shape).round(1).astype("f4")
    wanted = {
        f"median_filter({name}, {size}, axis={axis})": np.median(
            np.lib.stride_tricks.sliding_window_view(np.pad(x, size // 2, "symmetric"), size, axis), -1
        ).take(np.arange(shape[1 - axis]) + size // 2, 1 - axis)
        for name in ("x", "wide")
        for size in (1, 5, 21, 23, 127)
        for axis in (0, 1)
    }
    assert np.array_equal(wanted["median_filter(x, 5, axis=0)"], ndimage.median_filter(x, (5, 1)))
    for call, got in compute(gp, wanted, {"x": x, "wide": x.astype("f8")}).items():
        assert np.array_equal(got, wanted[call]), call


@pytest.mark.gpu
def test_gaps_are_interpolated(gp):
    random = np.random.default_rng(1)
    x = np.where(random.uniform(size=(30, 40)) < 0.4, np.nan, random.normal(size=(30, 40)))
    x[3], x[5, 7] = np.nan, np.inf
    got = compute(gp, ["fill_gaps(x)", "fill_gaps(transpose(x), axis=0)"], {"x": x})
    assert np.array_equal(got["fill_gaps(x)"], got["fill_gaps(transpose(x), axis=0)"].T, equal_nan=True)
    for line, filled in zip(x, got["fill_gaps(x)"], strict=True):
        known = np.flatnonzero(np.isfinite(line))
        assert filled == pytest.approx(np.interp(range(40), known, line[known]) if len(known) else line, nan_ok=True)
    limited = "fill_gaps([1, nan, 3, nan, nan, 6], widest=1)"
    assert compute(gp, [limited], {})[limited] == pytest.approx([1, 2, 3, np.nan, np.nan, 6], nan_ok=True)


def test_median_and_fast_length(gp):
    x = np.random.default_rng(2).normal(size=(4, 5))
    got = compute(gp, ["median(x)", "median(x, axis=0)", "median(x, -1)", "fast_length(2300)"], {"x": x})
    for value, want in zip(got.values(), [np.median(x), np.median(x, 0), np.median(x, -1), 2304], strict=True):
        assert value == pytest.approx(want)


def test_an_even_window_is_refused(gp):
    gp.refuses({"outputs": {"y": "median_filter(ones([5]), 4)"}}, "must be odd")
