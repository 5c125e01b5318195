"""Fourier transforms, matrix products and eigenvectors, against NumPy."""

import numpy as np
import pytest

from oracle import assert_all_match, assert_gradients_like_differences, assert_like_numpy, compute, sample

TRANSFORMS = [
    ((8,), ""),
    ((97,), ""),
    ((2,), ""),
    ((1,), ", s=[1]"),
    ((5, 1), ", s=[5, 1]"),
    ((1, 6), ""),
    ((3, 4, 5), ""),
    ((3, 4, 6), ", axes=[0]"),
    ((3, 4, 6), ", axes=[2, 0]"),
    ((7, 4, 3), ", axes=[-2, -1], norm='ortho'"),
    ((7, 4), ", norm='forward'"),
    ((3, 4, 5), ", s=[7, 3]"),
    ((3, 4, 5), ", s=[2, 11], axes=[1, 0]"),
    ((3, 4, 5), ", s=[4, 4, 8]"),
    ((2, 3, 4, 5), ""),
    ((2, 3, 2, 3, 4), ", s=[3, 2, 4, 5], axes=[4, 0, 1, 3]"),
    ((2, 2, 3, 2, 2, 2, 3), ""),
    ((0, 4), ", axes=[1]"),
]
PRODUCTS = [
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((2, 3, 1), (2, 1, 5)),
    ((1, 1), (1, 1)),
    ((3, 0), (0, 2)),
    ((0, 3, 4), (4, 2)),
    ((70, 33), (33, 130)),
]


def transforms():
    """The input to irfft is not Hermitian."""
    rng, arrays, expressions = np.random.default_rng(0), {}, []
    for i, (shape, settings) in enumerate(TRANSFORMS):
        arrays |= {f"x{i}": sample(rng, shape), f"z{i}": sample(rng, shape, "complex128")}
        expressions += [f"{f}(z{i}{settings})" for f in ("fft", "ifft", "irfft")] + [f"rfft(x{i}{settings})"]
    return [*expressions, "fft(x6)", "irfft(x6)", "irfft(z6) + sum(z6)"], arrays


def products(dtypes):
    rng, arrays, expressions = np.random.default_rng(0), {}, []
    for i, (left, right) in enumerate(PRODUCTS):
        for k, (a, b) in enumerate(dtypes):
            arrays |= {f"a{i}_{k}": sample(rng, left, a), f"b{i}_{k}": sample(rng, right, b)}
            expressions.append(f"a{i}_{k} @ b{i}_{k}")
    return expressions, arrays


FLOATS = [("float64", "float64"), ("complex128", "complex128"), ("float64", "complex128")]


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_transforms(gp, precision):
    assert_like_numpy(gp, *transforms(), precision)


def test_transform_gradients(gp):
    assert_gradients_like_differences(gp, *transforms())


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_products(gp, precision):
    assert_like_numpy(gp, *products([*FLOATS, ("int32", "int32"), ("bool", "bool"), ("int64", "float64")]), precision)


@pytest.mark.gpu
def test_product_gradients(gp):
    assert_gradients_like_differences(gp, *products(FLOATS))


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_eigh(gp, precision):
    rng, arrays, want = np.random.default_rng(0), {}, {}
    for i, shape in enumerate([(1, 1), (2, 2), (40, 3, 3), (2, 3, 6, 6), (24, 24), (0, 3, 3)]):
        for name, dtype in ((f"x{i}", precision), (f"z{i}", np.result_type(precision, 1j))):
            arrays[name] = sample(rng, shape, dtype)
            values, vectors = np.linalg.eigh(arrays[name] + np.float64(0))
            largest = np.take_along_axis(vectors, np.abs(vectors).argmax(-2, keepdims=True), -2)
            want |= {f"eigh({name}).eigenvalues": values, f"eigh({name}).eigenvectors": vectors / np.sign(largest)}
    assert_all_match(compute(gp, want, arrays), want, precision)


def test_eigh_with_equal_or_extreme_eigenvalues(gp):
    x = np.stack([np.zeros((4, 4)), np.eye(4), np.ones((4, 4)), 1e-200 * np.ones((4, 4)), 1e200 * np.ones((4, 4))])
    values, vectors = compute(gp, ["eigh(x).eigenvalues", "eigh(x).eigenvectors"], {"x": x}).values()
    for matrix, w, v in zip(x, values, vectors, strict=True):
        np.testing.assert_allclose(v.T @ v, np.eye(4), atol=1e-14)
        np.testing.assert_allclose(v * w @ v.T, matrix, rtol=0, atol=1e-14 * matrix.max())
