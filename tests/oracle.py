"""Evaluates the same expression texts with gradpipe and with NumPy."""

import math

import numpy as np

NARROW = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}
DTYPES = ["bool", "int32", "int64", "float32", "float64", "complex64", "complex128"]


def inexact(x):
    """NumPy would take booleans to float16."""
    return np.asarray(x) * np.float64(1) if np.asarray(x).dtype.kind in "bi" else x


def on_floats(function):
    return lambda *operands: function(*map(inexact, operands))


def fourier(function):
    def transform(x, s=None, axes=None, norm=None):
        return function(inexact(x), s, range(-len(s), 0) if s and axes is None else axes, norm)

    return transform


def reduction(function):
    return lambda x, axis=None, **rest: function(x, tuple(axis) if isinstance(axis, list) else axis, **rest)


def differences(x, axes=None):
    return np.stack([np.diff(x, axis=axis, append=np.take(x, [-1], axis)) for axis in axes or range(np.ndim(x))])


erf = np.vectorize(math.erf, otypes=[float])
SAME_NAMES = """abs sign floor ceil round real imag conj minimum maximum clip where isfinite argmax cumsum shape size
reshape transpose concatenate stack pad roll flip compress sort searchsorted take zeros ones full zeros_like arange
linspace matmul logical_and logical_or logical_not pi"""
FLOAT_NAMES = "sqrt exp expm1 log log1p sin cos tan tanh arccos arctan2 angle"
NUMPY = {
    **{name: getattr(np, name) for name in SAME_NAMES.split()},
    **{name: on_floats(getattr(np, name)) for name in FLOAT_NAMES.split()},
    **{name: reduction(getattr(np, name)) for name in ["sum", "mean", "std", "min", "max"]},
    **{name: fourier(getattr(np.fft, name + "n")) for name in ["fft", "ifft", "rfft", "irfft"]},
    **{name: getattr(np.fft, name) for name in ["fftshift", "ifftshift", "fftfreq", "rfftfreq"]},
    "abs2": lambda x: np.real(x * np.conj(x)),
    "differences": differences,
    "erf": erf,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "softplus": lambda x: np.logaddexp(inexact(x), 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-inexact(x))),
    "complex": lambda real, imag: np.vectorize(complex, otypes=[complex])(real, imag),
    "expi": lambda x: np.exp(1j * x),
    "astype": lambda x, dtype: (np.real(x) if dtype[0] in "if" else np.asarray(x)).astype(dtype),
    "norm": reduction(lambda x, axis, **rest: np.sqrt(np.sum(np.abs(inexact(x)) ** 2, axis, **rest))),
    "argsort": lambda x, axis=-1: np.argsort(x, axis, kind="stable"),
    "true": True,
    "false": False,
}


def numpy_value(expression, names):
    with np.errstate(all="ignore"):
        return np.asarray(eval(expression, NUMPY, names))


def sample(rng, shape, dtype="float64"):
    """Floats that float32 holds exactly, so that both precisions start from the same numbers."""
    kind = np.dtype(dtype).kind
    if kind in "bi":
        return np.asarray(rng.integers(0, 2, shape) if kind == "b" else rng.integers(-6, 7, shape)).astype(dtype)
    real, imag = rng.normal(size=(2, *shape)).astype("float32")
    return np.asarray(real + 1j * imag if kind == "c" else real).astype(dtype)


def at_precision(dtype, precision):
    return NARROW.get(dtype, dtype) if precision == "float32" else dtype


def typed_inputs(gp, arrays):
    return {name: source | {"dtype": str(arrays[name].dtype)} for name, source in gp.save(**arrays).items()}


def compute(gp, expressions, arrays, *flags, graph=None, **options):
    """Maps each expression to its value, from one run. The arrays are file inputs, and keep their dtypes."""
    outputs = {f"out{i}": expression for i, expression in enumerate(expressions)}
    recipe = {"inputs": typed_inputs(gp, arrays), "graph": graph or {}, "outputs": outputs}
    results = gp.run(recipe, *flags, **options).outputs
    if gp.device != "cpu":  # a GPU interprets such small work, which must give the compiled kernels' bits
        compiled = options | {"debug": options.get("debug", "poison") + " compile"}
        assert_same_bits(with_one_nan(results), with_one_nan(gp.run(recipe, *flags, **compiled).outputs))
    return {expression: np.asarray(results[name]) for name, expression in outputs.items()}


def mismatch(got, want, tolerance):
    """Why two arrays differ, or None. The tolerance is relative to the largest finite magnitude."""
    if (got.shape, got.dtype.kind) != (want.shape, want.dtype.kind):
        return f"{got.dtype}{list(got.shape)} should be {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "bi":
        agree = got == want
    else:
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        agree = np.isclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)
    return None if agree.all() else f"{got[~agree][:4]} should be {want[~agree][:4]}"


def assert_all_match(got, want, precision, tolerances=(2e-5, 1e-12)):
    """`want` is in 64 bits; `got` must have the same dtypes at the given precision."""
    problems = []
    for key, value in want.items():
        dtype = at_precision(value.dtype, precision)
        why = mismatch(got[key], value, tolerances[precision == "float64"])
        if why or got[key].dtype != dtype:
            problems.append(f"{key}: {why or f'{got[key].dtype} should be {dtype}'}")
    assert not problems, "\n".join(problems)


def assert_like_numpy(gp, expressions, arrays, precision):
    narrowed = {name: array.astype(at_precision(array.dtype, precision)) for name, array in arrays.items()}
    got = compute(gp, expressions, narrowed, "--precision", precision)
    assert_all_match(got, {expression: numpy_value(expression, arrays) for expression in expressions}, precision)


def with_one_nan(arrays):
    """IEEE 754 leaves a NaN's sign and payload to the order of the operands, which a compiler may choose."""
    arrays = {key: np.asarray(x) for key, x in arrays.items()}
    return {key: np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x for key, x in arrays.items()}


def assert_same_bits(first, second):
    assert first.keys() == second.keys()
    different = [key for key in first if np.asarray(first[key]).tobytes() != np.asarray(second[key]).tobytes()]
    assert not different, different


def slope(loss, arrays, name, direction, step=1e-6):
    """The central difference of loss(arrays) as one array moves along a direction."""
    ahead, behind = (loss(arrays | {name: arrays[name] + distance * direction}) for distance in (step, -step))
    return (ahead - behind) / (2 * step)


def assert_gradients_like_differences(gp, expressions, arrays):
    """Differentiates a random weighting of each expression with respect to each float array that it names."""
    rng = np.random.default_rng(0)
    weights, wanted = {}, {}
    for i, expression in enumerate(expressions):
        value = numpy_value(expression, arrays)
        weights[f"weight{i}"] = sample(rng, value.shape, value.dtype)
        loss = f"sum(real(({expression}) * weight{i}))"
        for name in compile(expression, "", "eval").co_names:
            if name in arrays and arrays[name].dtype.kind in "fc":
                wanted[f"grad({loss}, {name})"] = loss, name
    arrays = arrays | weights
    for key, gradient in compute(gp, wanted, arrays, "--precision", "float64").items():
        loss, name = wanted[key]
        assert (gradient.shape, gradient.dtype) == (arrays[name].shape, arrays[name].dtype), key
        for _ in range(2):
            direction = sample(rng, gradient.shape, gradient.dtype)
            measured = slope(lambda moved, loss=loss: numpy_value(loss, moved), arrays, name, direction)
            assert abs(np.vdot(gradient, direction).real - measured) <= 1e-6 * (1 + np.linalg.norm(gradient)), key
