import itertools

import numpy as np
import pytest

from harness import relative_error
from oracle import compute
from sphere import dense
from sphere.dense import BASES, GRIDS, call

NORMS = ["nodal", "mean", "support", "geometric", "none", "modal"]


def test_grids(gp):
    cases = {call("sphere_grid", grid=grid, nlat=n, nlon=3): (grid, n) for grid in GRIDS for n in (2, 3, 8, 45)}
    fields = [f"{case}.{field}" for case in cases for field in ("colat", "weight")]
    got = compute(gp, fields, {}, "--precision", "float64")
    for case, (grid, rows) in cases.items():
        assert relative_error(got[f"{case}.colat"], dense.colatitudes(grid, rows)) < 1e-12, case
        assert relative_error(got[f"{case}.weight"], dense.weights(grid, rows)) < 1e-11, case


def test_every_basis_under_every_norm(gp):
    """No point lies on a centre or on the edge of a sector, where rounding would decide."""
    cases = {}
    for n, (basis, norm) in enumerate(itertools.product(BASES, NORMS)):
        ends = [([6, 7], "legendre_gauss"), ([12, 14], GRIDS[n % len(GRIDS)])][:: 1 if n % 3 == 0 else -1]
        counts_edges = basis == "piecewise_linear" and norm in ("support", "modal")
        settings = {"in_shape": ends[0][0], "out_shape": ends[1][0], "grid_in": ends[0][1], "grid_out": ends[1][1]}
        settings |= {"basis": basis, "kernel_shape": [3 + n % 2, 1 if counts_edges else 3], "norm": norm}
        settings |= {"theta_cutoff": 0.9, "transpose": int(n % 3 == 0)}
        cases[call("disco_psi", **settings)] = settings
    for case, got in compute(gp, cases, {}, "--precision", "float64").items():
        assert relative_error(got, dense.psi(**cases[case])) < 1e-7, case


@pytest.mark.parametrize(
    ("basis", "shape", "count"),
    [("piecewise_linear", [3, 4], 5), ("morlet", [3, 4], 12), ("zernike", 4, 10), ("fourier_bessel", [3, 2], 11)],
)
def test_a_weight_for_another_number_of_filters_is_refused(gp, basis, shape, count):
    layer = call("disco_conv", "ones([1, 1, 5, 8])", "ones([1, 1, 7])", basis=basis, kernel_shape=shape)
    gp.refuses({"outputs": {"y": layer}}, f"K = 7 filters, but these settings give {count}\n")


@pytest.mark.parametrize(
    "layer", ["disco(x, kernel_shape=3, GRIDS)", "sphere_attention(x, x, x, GRIDS)"], ids=["disco", "attention"]
)
def test_the_default_cutoff_warns_of_polar_rows_that_see_one_ring(gp, layer):
    layer = layer.replace("GRIDS", "grid_in='lobatto', grid_out='lobatto'")
    recipe = {"graph": {"x": "ones([1, 1, 65, 128])"}, "outputs": {"y": layer}}
    gaps = np.diff(dense.colatitudes("lobatto", 65))
    assert list(np.flatnonzero(gaps > 1.001 * np.pi / 64)) == [0, 1, 62, 63]
    assert gp.run(recipe).stderr.count("rows 0, 1, 63 and 64 reach only their own ring") == 1
    assert "warning" not in gp.run({**recipe, "outputs": {"y": layer.replace("lobatto", "equiangular")}}).stderr


def test_layers_with_equal_settings_share_a_table(gp):
    def tables(second_cutoff):
        first = call("disco_conv", "x", "ones([2, 1, 3])", kernel_shape=[3, 2], theta_cutoff=0.5)
        second = call("disco", first, kernel_shape=[3, 2], theta_cutoff=second_cutoff)
        recipe = {"graph": {"x": "normal(size=[1, 1, 9, 16])"}, "outputs": {"y": second}}
        return gp.on_recipe("graph", recipe).stdout.count("disco_table")

    assert (tables(0.5), tables(0.6)) == (1, 2)


X, ENTRIES = "ones([1, 2, 9, 16])", "ker_idx=[0, 1], row_idx=[0, 8], col_idx=[5, 143], vals=[1, 2], kernel_size=2"
OWN = "quad_weights=ones([9]), col_idx=16 * arange(9), row_off=arange(10)"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f"disco({X}, out_shape=[4, 6], kernel_shape=3)", "width of the input, 16, .* width of the result, 6"),
        (f"disco_conv_transpose({X}, ones([1, 2, 2]), out_shape=[9, 24], kernel_shape=3)", "result, 24, .* input, 16"),
        (f"sphere_attention({X}, {X}, ones([1, 2, 4, 6]))", "width of the keys, 16, .* width of the queries, 6"),
        (f"disco({X})", "'kernel_shape' is needed"),
        ("disco(ones([9, 16]), kernel_shape=3)", r"'x' must have shape \[B, C, H, W\]"),
        ("disco(ones([1, 1, 1, 4]), kernel_shape=3)", "a grid needs 2 to"),
        (f"disco({X}, kernel_shape=0)", "at least 1"),
        (f"disco({X}, kernel_shape=3, theta_cutoff=30)", "at most 6.28"),
        ("disco(ones([1, 1, 721, 1440]), kernel_shape=3, theta_cutoff=4)", "is theta_cutoff in radians"),
        (f"disco_conv({X}, ones([3, 1, 2]), kernel_shape=3, groups=2)", "3 outputs, which do not divide into 2"),
        (f"disco_conv({X}, ones([3, 1, 2]), kernel_shape=3)", r"'weight' must have shape \[n, 2, n\]"),
        (f"disco({X}, {ENTRIES.replace('143', '144')})", "'col_idx' holds 144, but must lie from 0 to 143"),
        (f"disco({X}, {ENTRIES.replace('[0, 8]', '[-1, 8]')})", "'row_idx' holds -1"),
        (f"disco({X}, {ENTRIES.replace('size=2', 'size=1')})", "'ker_idx' holds 1"),
        (f"disco({X}, {ENTRIES.replace(', kernel_size=2', '')})", "needs 'kernel_size' too"),
        (f"sphere_attention({X}, {X}, {X}, heads=3)", "2 channels, which do not divide into 3 heads"),
        (f"sphere_attention({X}, {X}, ones([1, 2, 4, 8]), theta_cutoff=0.1)", "row 1, column 0 has an empty neighb"),
        (f"sphere_attention({X}, {X}, ones([1, 2, 9, 32]), theta_cutoff=0.05)", "row 1, column 1 has an empty neighb"),
        (f"sphere_attention({X}, {X}, {X}, {OWN.replace('16 *', '18 *')})", "'col_idx' holds 144"),
        (f"sphere_attention({X}, {X}, {X}, {OWN.replace('(10)', '(10) // 2')})", "'row_off' must run from 0 to 9"),
        (f"sphere_attention({X}, {X}, {X}, {OWN.replace('ones([9])', 'arange(9)')})", "row 0, column 0 has an empty"),
        ("sphere_field(ones([5, 4]), 10 * arange(5), 90 * arange(4))", "must cover the whole sphere"),
        ("sphere_field(ones([3, 4]), [90, 0, -90], 10 * arange(4))", "do not go round the sphere"),
    ],
)
def test_mistakes(gp, expression, cause):
    gp.refuses({"outputs": {"y": expression}}, cause)


def test_an_empty_table_gives_the_bias(gp):
    none = "ker_idx=arange(0), row_idx=arange(0), col_idx=arange(0), vals=zeros([0]), kernel_size=2"
    (y,) = compute(gp, [f"disco_conv({X}, ones([1, 2, 2]), [3], {none})"], {}).values()
    assert np.array_equal(y, np.full((1, 1, 9, 16), 3))
