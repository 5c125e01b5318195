"""sphere_field and regrid, on the coordinates that files have."""

import numpy as np
import pytest

from harness import relative_error
from oracle import compute, sample
from sphere import dense
from sphere.dense import GRIDS, call

UNEVEN_LAT = np.array([-86, -77, -60, -41, -30, -18, -10, -3, 5, 17, 33, 50, 62, 75, 83.0])
UNEVEN_LON = np.array([-170, -150, -115, -80, -60, -30, 0, 10, 25, 60, 100, 130, 165.0])


def overlaps(edges, new_edges):
    """[new cells, cells]: the share of each new cell."""
    shared = np.minimum(new_edges[1:, None], edges[1:]) - np.maximum(new_edges[:-1, None], edges[:-1])
    return shared.clip(0) / np.diff(new_edges)[:, None]


def means(x, lat, lon, grid, shape):
    """`lat` and `lon` rise."""
    heights = np.sin(np.radians(np.r_[-90, (lat[1:] + lat[:-1]) / 2, 90]))
    rows = overlaps(heights, np.r_[0, dense.weights(grid, shape[0]).cumsum()] - 1)[::-1]
    around = np.r_[lon[-1] - 360, lon, lon[0] + 360]
    meridians = lon[0] + (np.arange(shape[1] + 1) - 0.5) * 360 / shape[1]
    columns = sum(overlaps((around[1:] + around[:-1]) / 2 + turn, meridians) for turn in (-360, 0, 360))
    return rows @ x @ columns.T


def test_regrid_takes_means_by_area_and_conserves_the_integral(gp):
    arrays = {"x": sample(np.random.default_rng(0), (2, 15, 13)), "lat": UNEVEN_LAT, "lon": UNEVEN_LON}
    shapes = [[6, 8], [31, 40], [2, 1], [9, 13], [18, 5]]
    cases = {call("regrid", *arrays, shape=s, grid=grid) + ".field": (grid, s) for grid in GRIDS for s in shapes}
    integral = means(*arrays.values(), "legendre_gauss", [1, 1])[:, 0, 0]
    for expression, got in compute(gp, cases, arrays).items():
        grid, shape = cases[expression]
        assert relative_error(got, means(*arrays.values(), grid, shape)) < 1e-11, expression
        assert relative_error(got.mean(-1) @ dense.weights(grid, shape[0]) / 2, integral) < 1e-11, expression


def test_regrid_is_the_same_however_the_file_is_ordered(gp):
    x = sample(np.random.default_rng(1), (15, 13))
    files = [
        (x[::-1], UNEVEN_LAT[::-1], UNEVEN_LON),
        (x, UNEVEN_LAT, UNEVEN_LON % 360),
        (x[:, ::-1], UNEVEN_LAT, UNEVEN_LON[::-1]),
        (np.c_[x, x[:, 0]], UNEVEN_LAT, np.r_[UNEVEN_LON, 190]),
    ]
    for file in files:
        arrays, graph = dict(zip(["x", "lat", "lon"], file, strict=True)), {"r": "regrid(x, lat, lon, shape=[7, 12])"}
        field, lat, lon = compute(gp, ["r.field", "r.lat", "r.lon"], arrays, graph=graph).values()
        assert relative_error(field, means(x, UNEVEN_LAT, UNEVEN_LON, "equiangular", [7, 12])) < 1e-12
        assert np.allclose(lat, np.linspace(90, -90, 7), atol=1e-5)
        assert np.allclose(lon % 360, (UNEVEN_LON[0] + 30 * np.arange(12)) % 360)


@pytest.mark.parametrize("columns", [8, 9], ids=["open", "closed"])
def test_regrid_starts_where_sphere_field_does_if_longitudes_run_westwards(gp, columns):
    arrays = {"x": sample(np.random.default_rng(3), (5, columns)), "lat": np.linspace(90, -90, 5)}
    arrays["lon"] = 170 - 45.0 * np.arange(columns)
    graph = {"r": "regrid(x, lat, lon, shape=[5, 8])", "s": "sphere_field(x, lat, lon)"}
    got = compute(gp, ["r.lon", "s.lon", "r.field", "s.field"], arrays, graph=graph)
    assert np.allclose(got["r.lon"], got["s.lon"])
    assert np.allclose(got["r.field"][0], got["s.field"][0])


@pytest.mark.gpu
def test_regrid_leaves_missing_values_out(gp):
    x = 5 + sample(np.random.default_rng(2), (15, 13))
    x[4:11, 2:9] = np.nan
    graph = {"r": "regrid(x, lat, lon, shape=[12, 20], grid='legendre_gauss')"}
    arrays = {"x": x, "lat": UNEVEN_LAT, "lon": UNEVEN_LON}
    wanted = ["r.field", "r.valid", "r.cover", "grad(sum(r.field^2), x)"]
    field, valid, cover, gradient = compute(gp, wanted, arrays, graph=graph).values()
    sums, shares = (means(y, UNEVEN_LAT, UNEVEN_LON, "legendre_gauss", [12, 20]) for y in (np.nan_to_num(x), x == x))
    assert relative_error(cover, shares) < 1e-12 and relative_error(field * cover, sums) < 1e-12
    assert np.array_equal(valid, shares > 1e-9) and not valid.all() and np.array_equal(field == 0, valid == 0)
    assert np.array_equal(gradient > 0, np.isfinite(x)) and np.isfinite(gradient).all()


def test_every_grid_is_recognised_from_rounded_coordinates(gp):
    arrays, wanted = {}, {}
    for n, grid in enumerate(GRIDS):
        for rows in 18, 720:
            arrays[f"lat_{n}_{rows}"] = dense.latitudes(grid, rows)[::-1].round(2).astype("float32")
            wanted[f"sphere_field(ones([{rows}, 2880]), lat_{n}_{rows}, lon).grid"] = n
    arrays["lon"] = (np.arange(2880) / 8 - 179.9375).round(2).astype("float32")
    assert compute(gp, wanted, arrays) == wanted


LAT, LON = np.arange(-85.0, 90, 10), np.arange(0.0, 360, 20)


@pytest.mark.parametrize("op", ["sphere_field(x, lat, lon)", "regrid(x, lat, lon, shape=[4, 8])"])
@pytest.mark.parametrize(
    ("lat", "lon", "cause"),
    [
        (LAT[9:], LON, "9 latitudes from 5 to 85 degrees are not global: they end 95 degrees from the south pole"),
        (np.arange(60.0, -61, -20), LON, "not global: they end 30 degrees from the north pole"),
        (np.arange(-78.0, 90), LON, "not global: they end 12 degrees from the south pole"),
        (LAT[abs(LAT) > 30], LON, "not global: none lies between -35 and 35"),
        (np.radians(LAT), LON, "if they are radians"),
        (90 + LAT, LON, "from 5 to 175 degrees pass a pole"),
        (LAT[[0, 2, 1, *range(3, 18)]], LON, "not monotonic: number 2 is -75, after -65"),
        (np.r_[LAT, 85], LON, "not monotonic: number 18 is 85, after 85"),
        (LAT, LON[:9], "9 longitudes from 0 to 160 .* not global: none lies in the 200 degrees after 160"),
        (LAT, np.r_[LON[:5], LON[-5:]], "not global: none lies in the 180 degrees after 80"),
        (LAT, np.radians(LON), "If they are radians"),
        (LAT, LON[[0, 2, 1, *range(3, 18)]], "longitudes .* not monotonic: number 2 is 20, after 40"),
        (LAT, np.r_[LON, 360, 380], "more than once; keep the first 18 columns"),
    ],
)
def test_coordinates_that_are_not_global_or_not_monotonic_are_refused(gp, op, lat, lon, cause):
    gp.refuses({"inputs": gp.save(x=np.ones((len(lat), len(lon))), lat=lat, lon=lon), "outputs": {"y": op}}, cause)


@pytest.mark.parametrize(("lat", "lon"), [(UNEVEN_LAT, LON), (np.arange(-88.0, 89, 2), LON), (LAT, UNEVEN_LON)])
def test_global_coordinates_that_fit_no_grid_are_sent_to_regrid(gp, lat, lon):
    inputs = gp.save(x=np.ones((len(lat), len(lon))), lat=lat, lon=lon)
    gp.refuses({"inputs": inputs, "outputs": {"y": "sphere_field(x, lat, lon)"}}, r"regrid\(x, lat, lon")
