"""Work that is big enough to be divided is right, and has the same bits for any thread count."""

import numpy as np
import pytest

from oracle import assert_all_match, assert_same_bits, at_precision, compute, numpy_value, sample

# Whole, by rows and across rows: each short, and long enough for several parts.
REDUCED = [
    ("x", None),
    ("reshape(x, [3, -1])", 1),
    ("reshape(x, [-1, 3])", 0),
    ("reshape(x, [-1, 3])", 1),
    ("reshape(x, [-1, 70])", 0),
    ("reshape(x, [-1, 70])", 1),
    ("reshape(x, [5, -1])", 0),
    ("reshape(x, [30, 7, -1])", [0, 2]),
    ("reshape(x, [3, -1, 70])", 1),
]
REDUCTIONS = [f"{f}({x}, axis={axis})" for x, axis in REDUCED for f in ("sum", "max", "min")] + [
    "sum(k)",
    "max(k)",
    "min(x > -9)",
    "std(x)",
    "argmax(x)",
    "sum(z, axis=0)",
]
KERNELS = [
    "sin(x) * x[::-1]",
    "transpose(z) * 2",
    "fft(z)",
    "ifft(z, axes=[0])",
    "rfft(reshape(x, [30, 70, -1]), axes=[1, 2])",
    "irfft(z, axes=[1])",
    "reshape(x, [300, -1]) @ reshape(x, [-1, 300])",
    "reshape(x, [30, 70, -1]) @ reshape(x, [30, -1, 70])",
    "z @ transpose(z)",
    "cumsum(x)",
    "cumsum(k)",
    "cumsum(z, axis=0)",
    "sort(x)",
    "argsort(k)",
    "argsort(reshape(x, [300, -1]))",
    "concatenate([z, z[::2]])",
]
SCATTER = "grad(sum(table[k] * x), table)"


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("expressions", [REDUCTIONS, KERNELS], ids=["reductions", "kernels"])
def test_large_results_are_right_and_ignore_the_thread_count(gp, expressions, precision):
    rng = np.random.default_rng(1)
    arrays = {"x": sample(rng, (210_000,)), "k": sample(rng, (210_000,), "int64"), "table": sample(rng, (9,))}
    arrays["z"] = sample(rng, (210, 330), "complex128")
    want = {expression: numpy_value(expression, arrays) for expression in expressions}
    want[SCATTER] = np.bincount(arrays["k"] % 9, arrays["x"])
    arrays = {name: array.astype(at_precision(array.dtype, precision)) for name, array in arrays.items()}
    one, two, three = (compute(gp, want, arrays, "--precision", precision, "--threads", n) for n in (1, 2, 3))
    assert_all_match(one, want, precision)
    assert_same_bits(one, two)
    assert_same_bits(one, three)
