"""The CPU's transforms of lengths with a large prime factor."""

import numpy as np
import pytest

from oracle import assert_same_bits, at_precision, compute, sample

# Every radix, odd and even halves, a square; then convolutions of each kind of length; then those left to FFTW.
LENGTHS = [17, 19, 2 * 23, 8 * 17, 15 * 31, 19 * 19, 127, 131, 181, 257, 2 * 131, 1009, 4 * 521, 131 * 67]
LINES = 11


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_errors_are_those_of_rounding(gp, precision):
    """Against transforms in long doubles. The input to irfft is not Hermitian."""
    rng, arrays, want = np.random.default_rng(0), {}, {}
    for n in LENGTHS:
        z = sample(rng, (LINES, n), "complex128")
        arrays[f"z{n}"], exact = z.astype(at_precision(z.dtype, precision)), z.astype(np.clongdouble)
        want[f"fft(z{n}, axes=[1])"] = np.fft.fft(exact)
        want[f"ifft(z{n}, axes=[1])"] = np.fft.ifft(exact)
        want[f"rfft(real(z{n}), axes=[1])"] = np.fft.rfft(exact.real)
        want[f"irfft(z{n}, s=[{n}], axes=[1])"] = np.fft.irfft(exact, n)
    for expression, got in compute(gp, want, arrays, "--precision", precision).items():
        error = np.linalg.norm(got - want[expression]) / np.linalg.norm(want[expression])
        assert error < 3 * np.finfo(precision).eps, expression


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_transform_ignores_the_threads_and_the_rest_of_its_batch(gp, precision):
    z = sample(np.random.default_rng(0), (5, 131, 34), at_precision(np.dtype("complex128"), precision))
    z[1, 2, 3] = np.nan
    expressions = ["fft(z, axes=[1, 2])[3]", "fft(z[3])"]
    one, three = (compute(gp, expressions, {"z": z}, "--precision", precision, "--threads", n) for n in (1, 3))
    assert_same_bits(one, three)
    np.testing.assert_array_equal(*one.values())
    np.testing.assert_allclose(one["fft(z[3])"], np.fft.fft2(z[3]), atol=1e3 * np.finfo(precision).eps)
