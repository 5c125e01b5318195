"""sht and isht."""

import numpy as np
import pytest
from scipy import special

from harness import relative_error
from oracle import assert_same_bits, compute, sample
from sphere import dense
from sphere.dense import GRIDS, call

TOLERANCES = {"float32": 1e-6, "float64": 1e-12}

# Grid, leading axes, shape, lmax and mmax.
CASES = [
    *((grid, (2,), (9 + n, 16 + n), 5, 5) for n, grid in enumerate(GRIDS)),
    ("legendre_gauss", (), (2, 1), 2, 1),
    ("legendre_gauss", (2, 3), (12, 10), 12, 6),  # with Nyquist's order
    ("equiangular", (1,), (7, 8), 3, 40),  # orders that have no degrees
    ("legendre_gauss", (3,), (70, 141), 70, 67),  # three bands, and several tiles each way
    ("equiangular", (1,), (133, 128), 65, 64),  # whole bands
]


def legendre(grid, rows, lmax, mmax):
    """[lmax, mmax, rows]"""
    degree, order, colatitude = np.ix_(range(lmax), range(mmax), dense.colatitudes(grid, rows))
    return (order <= degree) * special.sph_harm_y(degree, np.minimum(order, degree), colatitude, 0).real


def references(grid, x, c):
    """sht(x) and its vjp with c; isht(c) and its vjp with x."""
    (rows, columns), orders = x.shape[-2:], np.arange(c.shape[-1])
    table = legendre(grid, rows, *c.shape[-2:])
    waves = np.exp(2j * np.pi * orders[:, None] * np.arange(columns) / columns)
    area = dense.weights(grid, rows)[:, None] * 2 * np.pi / columns
    counts = np.where((orders == 0) | (2 * orders == columns), 1, 2)

    def over_points(x):
        return np.einsum("...im,lmi->...lm", x @ waves.conj().T, table)

    def over_harmonics(c):
        return (np.einsum("...lm,lmi->...im", c, table) @ waves).real

    return over_points(area * x), area * over_harmonics(c), over_harmonics(counts * c), counts * over_points(x)


def check(gp, cases, precision):
    rng, arrays, wanted = np.random.default_rng(0), {}, {}
    for n, (grid, planes, shape, lmax, mmax) in enumerate(cases):
        x, c = f"x{n}", f"c{n}"
        arrays |= {x: sample(rng, planes + shape), c: sample(rng, (*planes, lmax, mmax), "complex128")}
        there, back = call("sht", x, grid=grid, lmax=lmax, mmax=mmax), call("isht", c, grid=grid, shape=list(shape))
        expressions = [there, f"vjp({there}, {x}, {c})", back, f"vjp({back}, {c}, {x})"]
        wanted |= zip(expressions, references(grid, arrays[x], arrays[c]), strict=True)
    recipe = {"inputs": gp.save(**arrays), "outputs": {f"out{i}": expression for i, expression in enumerate(wanted)}}
    got = gp.run(recipe, "--precision", precision).outputs
    for name, expression in recipe["outputs"].items():
        assert relative_error(got[name], wanted[expression]) < TOLERANCES[precision], expression
    assert_same_bits(got, gp.run(recipe, "--precision", precision, "--threads", 3, debug="").outputs)
    return recipe


@pytest.mark.gpu
@pytest.mark.parametrize("precision", TOLERANCES)
def test_both_transforms_and_their_adjoints(gp, precision):
    check(gp, CASES, precision)


@pytest.mark.gpu
def test_fields_large_enough_for_a_generated_fft(gp):
    cases = [("equiangular_centred", (130,), (64, 64), 32, orders) for orders in (1, 20)]
    gp.compiles(check(gp, [*cases, ("legendre_gauss", (260,), (45, 48), 40, 25)], "float32"))


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_kernels_under_the_sanitizer(gp, tool):
    if gp.device == "cpu":
        pytest.skip("compute-sanitizer needs a GPU")
    gp.sanitize(tool, check(gp, CASES[-4:], "float32"))


@pytest.mark.parametrize(
    ("grid", "degrees"), [("equiangular", 91), ("equiangular_centred", 91), ("lobatto", 180), ("legendre_gauss", 181)]
)
def test_by_default_it_keeps_the_degrees_that_come_back(gp, grid, degrees):
    c = np.tril(sample(np.random.default_rng(1), (degrees, degrees), "complex64"))
    c[:, 0] = c[:, 0].real
    (got,) = compute(gp, [f"sht(isht(c, shape=[181, 400], grid='{grid}'))"], {"c": c}).values()
    assert got.shape == c.shape and relative_error(got, c) < 1e-6
    assert not np.triu(got, 1).any()


def test_coefficients_outside_the_triangle_are_not_read(gp):
    c = np.tril(sample(np.random.default_rng(2), (40, 40), "complex64"))
    arrays = {"c": c, "marked": np.where(np.tri(40), c, np.nan)}
    clean, marked = compute(gp, [f"isht({name}, shape=[41, 80])" for name in arrays], arrays).values()
    assert np.array_equal(clean, marked)


def test_high_orders_survive_a_start_below_the_range_of_float64(gp):
    """At 22.5 degrees from the pole, P_mm underflows from m = 740 on. Unsold's theorem needs orders up to 920."""
    degree, columns = 2400, 4802
    c = np.zeros((degree + 1, degree + 1), "complex128")
    c[degree] = 1
    (x,) = compute(gp, [f"isht(c, shape=[4, {columns}], grid='equiangular_centred')"], {"c": c}).values()
    assert relative_error((x**2).mean(1), np.full(4, (2 * degree + 1) / (4 * np.pi))) < 1e-10


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("grid", GRIDS[:4])
def test_it_agrees_with_torch_harmonics(gp, grid):
    th = pytest.importorskip("torch_harmonics")
    import torch

    rng, arrays, wanted = np.random.default_rng(3), {}, {}
    for n, shape in enumerate([(33, 64), (48, 51), (40, 24)]):
        there, back = (kind(*shape, grid=grid.replace("_", "-")) for kind in (th.RealSHT, th.InverseRealSHT))
        arrays |= {f"x{n}": sample(rng, (2, *shape)), f"c{n}": sample(rng, (2, back.lmax, back.mmax), "complex128")}
        bounds = {"lmax": there.lmax} if grid == "equiangular_trapezoidal" else {}
        wanted[call("sht", f"x{n}", grid=grid, **bounds)] = there(torch.from_numpy(arrays[f"x{n}"]))
        wanted[call("isht", f"c{n}", grid=grid, shape=list(shape))] = back(torch.from_numpy(arrays[f"c{n}"]))
    for expression, got in compute(gp, wanted, arrays).items():
        assert relative_error(got, wanted[expression].numpy()) < 1e-11, expression


def test_a_quadrature_that_is_not_exact_gets_a_warning(gp):
    def messages(settings):
        return gp.run({"outputs": {"y": f"sht(ones([9, 20]), {settings})"}}).stderr

    assert "exact up to lmax=5; with 6" in messages("lmax=6") and "warning" not in messages("lmax=5")
    assert "exact for no product" in messages("grid='equiangular_trapezoidal', lmax=3")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("sht(ones([9]))", r"must have shape \[..., H, W\]"),
        ("sht(1j * ones([9, 16]))", "must be real"),
        ("sht(ones([9, 16]), grid='equiangular_trapezoidal')", "no 'lmax' is exact.*regrid"),
        ("sht(ones([9, 32]), lmax=10)", "9 rows cannot tell 10 degrees apart"),
        ("sht(ones([20, 8]), lmax=6, mmax=6)", "8 columns hold the orders below 5.* lower 'mmax'"),
        ("isht(ones([6, 6]), shape=[20, 8])", "8 columns hold the orders below 5.* widen 'shape'"),
        ("isht(ones([6, 6]), shape=[20])", r"'shape' must be \[rows, columns\]"),
    ],
)
def test_mistakes(gp, expression, cause):
    gp.refuses({"outputs": {"y": expression}}, cause)
