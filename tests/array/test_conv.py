"""conv and its gradients, against a sum over the taps in NumPy."""

import numpy as np
import pytest

from oracle import assert_all_match, assert_same_bits, at_precision, compute, sample

# The shapes of x and of the weight, and the settings. Together they reach every size of panel and slab, tiles that
# overhang, and stages of planes, of rows and of parts of a row.
LAYERS = [
    ((1, 1, 1), (1, 1, 1), {}),
    ((2, 3, 50), (5, 3, 4), {"stride": 3, "padding": 2}),
    ((1, 2, 2500), (2, 2, 5), {"dilation": 700, "padding": 900}),
    ((1, 1, 1200), (1, 1, 700), {"padding": 30, "stride": 2}),
    ((1, 1, 40, 70), (1, 1, 21, 19), {"padding": [10, 9]}),
    ((2, 40, 9, 35), (70, 40, 3, 3), {"padding": 1}),
    ((1, 1, 19, 150), (24, 1, 3, 3), {}),
    ((1, 33, 11, 12), (1, 33, 3, 3), {"padding": 4}),
    ((2, 6, 37, 41), (6, 1, 3, 5), {"groups": 6, "padding": [1, 2]}),
    ((1, 32, 14, 17), (26, 16, 3, 3), {"groups": 2, "stride": 2, "padding": 1}),
    ((1, 4, 30, 31), (7, 4, 4, 3), {"stride": [6, 4], "dilation": [4, 6], "padding": [3, 5]}),
    ((11, 9, 7, 7), (10, 9, 3, 3), {"padding": 1}),
    ((1, 300, 5, 6), (9, 300, 1, 1), {"stride": 2}),
    ((1, 2, 3, 2), (3, 2, 2, 2), {"stride": 5, "padding": 3}),
    ((1, 3, 300, 1), (4, 3, 7, 1), {"padding": [3, 0]}),
    ((1, 3, 48, 48), (8, 3, 16, 16), {"stride": 16}),
    ((2, 4, 5, 6, 7), (6, 2, 3, 3, 3), {"groups": 2, "padding": 1}),
    ((1, 2, 9, 6, 7), (3, 2, 2, 3, 2), {"stride": [3, 1, 2], "dilation": [2, 1, 3], "padding": [2, 0, 1]}),
    # On a GPU: stencils, half-width tiles, and sums in parts.
    ((2, 4, 33, 45), (4, 2, 5, 7), {"groups": 2, "padding": [6, 1]}),
    ((1, 1, 3, 50, 37), (1, 1, 2, 16, 33), {"stride": [2, 1, 1], "padding": [1, 0, 16]}),
    ((1, 2, 41, 70), (1, 2, 11, 10), {"stride": 2, "padding": 4}),
    ((1, 5, 3, 47, 45), (13, 5, 3, 3, 3), {"padding": 1}),
    ((3, 140, 9, 7), (150, 70, 3, 3), {"groups": 2, "stride": [2, 1], "padding": 1}),
    # And enough tiles for the large ones to fill it.
    ((9, 2, 61, 63), (50, 2, 3, 3), {"padding": 1}),
    ((5, 8, 61, 63), (24, 1, 3, 3), {"groups": 8, "padding": 1}),
    ((5, 8, 61, 63), (8, 1, 3, 3), {"groups": 8, "padding": 1}),
    # The same where windows in registers do not serve.
    ((9, 2, 61, 63), (50, 2, 3, 4), {"padding": 1}),
    ((5, 8, 61, 63), (24, 1, 3, 4), {"groups": 8, "padding": 1}),
    ((5, 8, 61, 63), (8, 1, 3, 4), {"groups": 8, "padding": 1}),
    ((2, 40, 9, 35), (70, 40, 3, 3), {"padding": 1, "dilation": [1, 2]}),
    # Windows: teams of each size, strips and slabs that overhang, and the phases of a stride.
    ((2, 6, 13, 37), (4, 3, 3, 3), {"groups": 2, "padding": [0, 3]}),
    ((3, 5, 21, 33), (11, 5, 3, 3), {"stride": 2, "padding": [2, 0]}),
    ((2, 18, 18, 23), (34, 9, 3, 3), {"groups": 2, "stride": 2, "padding": 1}),
    ((1, 19, 23, 29), (9, 19, 4, 4), {"stride": 2, "padding": 1}),
    ((2, 7, 9, 10), (5, 7, 1, 1), {"padding": [1, 0]}),
    # Strips of several windows.
    ((1, 3, 125, 67), (130, 3, 3, 3), {"padding": 1}),
    ((1, 140, 77, 35), (140, 1, 3, 3), {"groups": 140, "padding": 1}),
    # Double slabs, in teams of several warps.
    ((2, 9, 61, 63), (61, 9, 3, 3), {"padding": 1}),
    ((2, 8, 99, 101), (93, 8, 3, 3), {"stride": 2, "padding": 1}),
]


def reference(x, weight, cotangent=None, stride=1, padding=0, dilation=1, groups=1):
    """The result without a bias; or, given its cotangent, the gradients by x and by the weight."""
    taps = weight.shape[2:]
    stride, padding, dilation = (np.broadcast_to(setting, len(taps)) for setting in (stride, padding, dilation))
    padded = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)])
    lengths = (padded.shape[2:] - dilation * (np.array(taps) - 1) - 1) // stride + 1
    by_group = padded.reshape(len(x), groups, weight.shape[1], *padded.shape[2:])
    kernel = weight.reshape(groups, len(weight) // groups, *weight.shape[1:])
    y, by_x, by_weight = 0, np.zeros_like(by_group), np.zeros_like(kernel)
    for tap in np.ndindex(taps):
        starts = dilation * tap
        window = (..., *map(slice, starts, starts + (lengths - 1) * stride + 1, stride))
        y = y + np.einsum("gkc,ngc...->ngk...", kernel[(..., *tap)], by_group[window])
        if cotangent is not None:
            given = cotangent.reshape(y.shape)
            by_x[window] += np.einsum("gkc,ngk...->ngc...", kernel[(..., *tap)].conj(), given)
            products = np.einsum("ngk...,ngc...->gkcn...", given, by_group[window].conj())
            by_weight[(..., *tap)] = products.sum(tuple(range(3, products.ndim)))
    if cotangent is None:
        return y.reshape(len(x), len(weight), *lengths)
    inside = (..., *map(slice, padding, padding + x.shape[2:]))
    return by_x.reshape(padded.shape)[inside], by_weight.reshape(weight.shape)


def layers(chosen, dtype="float64"):
    """Arrays by name, and the value that each expression of them should have."""
    rng, arrays, wanted = np.random.default_rng(0), {}, {}
    for i, (x_shape, weight_shape, settings) in enumerate(chosen):
        x, weight, bias = (sample(rng, shape, dtype) for shape in (x_shape, weight_shape, weight_shape[:1]))
        y = reference(x, weight, **settings) + bias.reshape(-1, *[1] * (x.ndim - 2))
        v = sample(rng, y.shape, dtype)
        arrays |= {f"x{i}": x, f"w{i}": weight, f"b{i}": bias, f"v{i}": v}
        call = f"conv(x{i}, w{i}, b{i}{''.join(f', {name}={value}' for name, value in settings.items())})"
        gradients = [*reference(x, weight, v, **settings), v.sum((0, *range(2, v.ndim)))]
        wanted[call] = y
        wanted |= {f"vjp({call}, {port}{i}, v{i})": value for port, value in zip("xwb", gradients, strict=True)}
    return arrays, wanted


def assert_right(gp, arrays, wanted, precision):
    narrowed = {name: array.astype(at_precision(array.dtype, precision)) for name, array in arrays.items()}
    assert_all_match(compute(gp, wanted, narrowed, "--precision", precision), wanted, precision, (5e-6, 1e-13))


def random_layer(rng):
    dimensions, groups = rng.integers(1, 4), int(rng.integers(1, 4))
    inputs, outputs = (int(rng.choice([1, 2, 3, 5, 9, 20])) for _ in range(2))
    taps, stride, dilation, padding = rng.integers([[1], [1], [1], [0]], 5, (4, dimensions))
    lengths = np.maximum((taps - 1) * dilation + 1 - 2 * padding, 1) + rng.integers(0, 60 // dimensions**2, dimensions)
    settings = {"stride": stride.tolist(), "padding": padding.tolist(), "dilation": dilation.tolist(), "groups": groups}
    return (rng.integers(1, 3), groups * inputs, *lengths), (groups * outputs, inputs, *taps), settings


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_values_and_gradients(gp, precision):
    assert_right(gp, *layers(LAYERS), precision)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_random_settings(gp, precision):
    rng = np.random.default_rng(1)
    assert_right(gp, *layers([random_layer(rng) for _ in range(40)]), precision)


@pytest.mark.gpu
def test_complex_numbers(gp):
    arrays, wanted = layers([LAYERS[1], LAYERS[17]], "complex128")
    x, weight, bias = arrays["x0"], arrays["w0"], arrays["b0"]
    wanted["conv(real(x0), w0)"] = reference(x.real, weight)
    wanted["conv(x0, real(w0))"] = reference(x, weight.real)
    wanted["conv(real(x0), real(w0), b0)"] = reference(x.real, weight.real) + bias[:, None]
    assert_right(gp, arrays, wanted, "float64")


def test_other_forms_of_input(gp):
    arrays, _ = layers([LAYERS[1]])
    x, weight, bias = arrays["x0"], arrays["w0"], arrays["b0"]
    wanted = {
        "conv(x0[1], w0)": reference(x, weight)[1],
        "conv(x0, w0[..., :3], padding=shape(w0[..., :3])[2:] // 2)": reference(x, weight[..., :3], padding=1),
        "conv([[1, 2, 4]], [[[-1, 1]]])": np.array([[1.0, 2.0]]),
        "conv(x0[:0], w0, b0)": np.zeros((0, 5, 47)),
        "conv(x0[:, :0], w0[:, :0], b0)": np.zeros((2, 5, 47)) + bias[:, None],
        "conv(x0[..., :0], w0, b0, padding=2)": np.zeros((2, 5, 1)) + bias[:, None],
        "grad(sum(conv(x0[:0], w0)), w0)": np.zeros_like(weight),
    }
    assert_right(gp, arrays, wanted, "float64")


@pytest.mark.gpu
def test_the_gradients_have_gradients(gp):
    """A third derivative of sum(y^2) / 2: along u and v in x, and then by the weight."""
    x_shape, weight_shape, settings = LAYERS[9]
    rng = np.random.default_rng(2)
    arrays = {name: sample(rng, x_shape) for name in "xuv"} | {"w": sample(rng, weight_shape)}
    graph = {"loss": "sum(conv(x, w, groups=2, stride=2, padding=1)^2) / 2"}
    third = "grad(sum(v * grad(sum(u * grad(loss, x)), x)), w)"
    u, v, weight = arrays["u"], arrays["v"], arrays["w"]
    want = sum(reference(a, weight, reference(b, weight, **settings), **settings)[1] for a, b in [(u, v), (v, u)])
    assert_all_match(compute(gp, [third], arrays, "--precision", "float64", graph=graph), {third: want}, "float64")


@pytest.mark.gpu
def test_the_bits_do_not_depend_on_the_threads(gp):
    arrays, wanted = layers(LAYERS[4:10], "float32")
    assert_same_bits(*(compute(gp, wanted, arrays, "--threads", threads) for threads in (1, 3)))


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_sanitizer_finds_nothing(gp, tool):
    arrays, wanted = layers(LAYERS, "float32")
    gp.sanitize(tool, {"inputs": gp.save(**arrays), "outputs": {f"y{i}": text for i, text in enumerate(wanted)}})


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("ones([8, 8]), ones([3, 3])", "'weight' must have shape"),
        ("ones([1, 1, 8]), ones([1, 1, 0])", "'weight' must have shape"),
        ("ones([8, 8]), ones([1, 1, 3, 3])", "'x' must have shape .* of rank 4"),
        ("ones([1, 3, 8]), ones([4, 2, 3])", "'x' has 3 channels"),
        ("ones([1, 4, 8]), ones([3, 2, 3]), groups=2", "3 outputs cannot be divided into 2 groups"),
        ("ones([1, 2, 8]), ones([4, 2, 3]), ones([2])", r"'bias' must have shape \[4\]"),
        ("ones([1, 2, 8]), ones([4, 2, 3]), dilation=5, padding=1", "spans 11 elements of an axis that has 10"),
        ("ones([1, 2, 8, 8]), ones([4, 2, 3, 3]), stride=[1, 2, 3]", "one for each of the 2 axes"),
        ("ones([1, 2, 8]), ones([4, 2, 3]), stride=0", "'stride' must be at least 1"),
        ("ones([1, 2, 8]), ones([4, 2, 3]), padding=-1", "'padding' must be at least 0"),
    ],
)
def test_a_mistake_is_refused(gp, arguments, cause):
    gp.refuses({"outputs": {"y": f"conv({arguments})"}}, cause)
