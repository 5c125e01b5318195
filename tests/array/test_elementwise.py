"""Elementwise functions: values, dtypes, special values, gradients and kinks."""

import itertools

import numpy as np
import pytest

from oracle import (
    DTYPES,
    assert_gradients_like_differences,
    assert_like_numpy,
    compute,
    numpy_value,
    sample,
)

SMOOTH = ["abs", "abs2", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "arccos", "sign"]
SMOOTH += ["real", "imag", "conj", "angle", "expi", "-"]
REAL_ONLY = ["erf", "floor", "ceil", "relu", "gelu", "softplus", "sigmoid"]
ARITHMETIC = ["{} + {}", "{} - {}", "{} * {}", "{} / {}"]
ORDERED = ["{} // {}", "{} % {}", "{} < {}", "{} <= {}", "{} > {}", "{} >= {}", "minimum({}, {})", "maximum({}, {})"]
LOGICAL = ["{} == {}", "{} != {}", "logical_and({}, {})", "logical_or({}, {})"]
POWERS = [f"{x} ** {p}" for x in "xz" for p in (0, 1, 2, 3, 5, -1, -2, -7, 0.5, 2.0, 1.5)] + ["2 ** x", "p ** z"]
RNG = np.random.default_rng(0)
ARRAYS = {
    "x": sample(RNG, (5, 7)),
    "y": sample(RNG, (7,)),
    "p": RNG.uniform(0.1, 0.9, (5, 7)).astype("float32").astype("float64"),
    "z": sample(RNG, (5, 7), "complex128"),
    "w": sample(RNG, (5, 1), "complex128"),
    "i": sample(RNG, (5, 7), "int64"),
    "j": np.array([-3, -1, 0, 1, 2, 5, 7], "int32"),
    "b": sample(RNG, (5, 7), "bool"),
}


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_values(gp, precision):
    expressions = [f"{f}({x})" for f in [*SMOOTH, "round", "isfinite", "logical_not"] for x in "xpzi"]
    expressions += [f"{f}({x})" for f in REAL_ONLY for x in "xi"] + POWERS
    expressions += [f.format(*pair) for f in ARITHMETIC + LOGICAL for pair in ("xy", "zw", "xw", "zy", "ij", "bx")]
    expressions += [f.format(*pair) for f in [*ORDERED, "arctan2({}, {})"] for pair in ("xy", "ij", "iy")]
    expressions += ["p ** y", "z ** w", "z ** y", "i ** abs(j)", "i ** 2", "j ** 5", "b + b[0]", "b * b[0]", "abs(b)"]
    expressions += ["clip(x, -0.5, y)", "clip(x, None, 0)", "clip(i, -2, None)", "clip(i, -1.5, 1.5)", "complex(x, j)"]
    expressions += ["where(b, z, 0)", "where(i, x, j)", "where(b, 1, 2)", "round(x, 1)", "round(x * 100, -1)"]
    expressions += ["round(i * 7, -1)", "round(j, 2)"]
    expressions += [f"astype({x} * 3, '{dtype}')" for x in "xzi" for dtype in ("bool", "int32", "int64")]
    assert_like_numpy(gp, expressions, ARRAYS, precision)


def test_promotion(gp):
    """As in NumPy, but integers take the width of the floats that they meet, or else the run's."""

    def promoted(*dtypes):
        floats = [dtype for dtype in dtypes if np.dtype(dtype).kind in "fc"]
        return np.result_type(*(floats or dtypes))

    want = {f"a_{a} * a_{b}": promoted(a, b) for a, b in itertools.product(DTYPES, DTYPES)}
    for dtype in DTYPES:
        want[f"a_{dtype} * 2"] = np.dtype("int64" if dtype == "bool" else dtype)
        want[f"a_{dtype} * 0.5"] = want[f"a_{dtype} / a_{dtype}"] = promoted(dtype, "float32")
        want[f"sqrt(a_{dtype})"] = want[f"mean(a_{dtype})"] = promoted(dtype, "float32")
        want[f"a_{dtype} * 2j"] = promoted(dtype, "complex64")
        want[f"sum(a_{dtype})"] = np.ones(3, dtype).sum().dtype
        want[f"abs(a_{dtype})"] = np.abs(np.ones(3, dtype)).dtype
        want[f"astype(a_complex128, '{dtype}')"] = np.dtype(dtype)
    want |= {"1 + 2": np.dtype("int64"), "1 / 2": np.dtype("float32"), "2j": np.dtype("complex64")}
    got = compute(gp, want, {f"a_{dtype}": np.ones(3, dtype) for dtype in DTYPES})
    assert {expression: value.dtype for expression, value in got.items()} == want


def test_numbers_alone_give_what_tensors_give(gp):
    expressions = ["7 // -2", "7 % -2", "-7.5 // 2", "2 ** 10", "2 ** -1", "-2 ** 2", "(1 + 2j) * (3 - 1j)", "abs(3j)"]
    expressions += ["sqrt(2)", "maximum(2, 3.5)", "round(2.5)", "exp([1, 2])", "sum([1, 2, 3])", "2.0 ** 70"]
    assert_like_numpy(gp, expressions, {}, "float64")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values(gp, dtype):
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 1e-20, 80, -80, 1e30, -1e30], dtype)
    arrays = {"x": special, "y": special[:, None]}
    functions = [f for f in SMOOTH + REAL_ONLY if f not in ("expi", "gelu")] + ["round", "isfinite", "logical_not"]
    expressions = [f"{f}(x)" for f in functions] + ["clip(x, y, 2)", "clip(x, -2, y)", "astype(x, 'bool')"]
    expressions += [f.format("x", "y") for f in [*ARITHMETIC, *ORDERED, *LOGICAL, "{} ** {}", "arctan2({}, {})"]]
    for expression, got in compute(gp, expressions, arrays, "--precision", dtype).items():
        want = numpy_value(expression, arrays).astype(got.dtype)
        np.testing.assert_allclose(got * 1.0, want * 1.0, rtol=8 * np.finfo(dtype).eps, err_msg=expression)


def test_complex_functions_keep_each_part_accurate(gp):
    z = np.array([0, -4, complex(-4, -0.0), 9, 1e-12 + 1e-12j, 1e25 + 1e25j, 1e-25j, -1 + 1e-9j], "complex64")
    expressions = ["sqrt(z)", "abs(z)", "sign(z)", "z ** 0.5", "1 / z[1:]", "log1p(z[:7])", "expm1(z[:5])"]
    for expression, got in compute(gp, expressions, {"z": z}).items():
        want = numpy_value(expression, {"z": z.astype("complex128")})
        np.testing.assert_allclose(got.real, want.real, rtol=1e-4, atol=1e-37, err_msg=expression)
        np.testing.assert_allclose(got.imag, want.imag, rtol=1e-4, atol=1e-37, err_msg=expression)


def test_the_sign_of_zero_picks_the_side_of_a_cut(gp):
    z = np.array([complex(real, imag) for real in (-3, 3) for imag in (0.0, -0.0)])
    assert_like_numpy(gp, [f"{f}(z)" for f in ("sqrt", "log", "log1p", "arccos", "angle")], {"z": z}, "float64")


def test_gradients(gp):
    expressions = [f"{f}({x})" for f in SMOOTH for x in "pz"] + [f"{f}(x)" for f in REAL_ONLY]
    expressions += [f.format(*pair) for f in ARITHMETIC for pair in ("xy", "zw", "xw", "zy")]
    expressions += [power.replace("x", "p") for power in POWERS] + ["p ** y", "z ** w", "x % y", "arctan2(x, y)"]
    expressions += ["minimum(x, y)", "maximum(x, y)", "clip(x, y, p + 3)", "where(b, z, y)", "complex(x, y)"]
    assert_gradients_like_differences(gp, expressions, ARRAYS)


def test_gradients_at_kinks_and_extremes(gp):
    want = {
        "abs(x)": [-1, 0, 1],
        "relu(x)": [0, 0, 1],
        "maximum(x, 0)": [0, 0.5, 1],
        "minimum(0, x)": [1, 0.5, 0],
        "clip(x, 0, 1)": [0, 1, 1],
        "max(abs(x))": [-0.5, 0, 0.5],
        "norm(x * 0)": [0, 0, 0],
        "std(x * 0)": [0, 0, 0],
        "abs(x * 1j)": [-1, 0, 1],
        "angle(x * (1 + 1j))": [0, 0, 0],
        "x ** 0": [0, 0, 0],
        "x ** 2": [-2, 0, 2],
        "abs(x) ** 2.5": [-2.5, 0, 2.5],
        "0 ** (x + 2)": [0, 0, 0],
        "softplus(1000 * x)": [0, 500, 1000],
        "sigmoid(1000 * x)": [0, 250, 0],
        "tanh(1000 * x)": [0, 1000, 0],
    }
    got = compute(gp, [f"grad(sum({f}), x)" for f in want], {"x": np.array([-1, 0, 1], "float32")})
    assert dict(zip(want, (value.tolist() for value in got.values()), strict=True)) == want
