"""Reductions, rearrangements, indexing and creation, against NumPy."""

import numpy as np
import pytest

from oracle import assert_gradients_like_differences, assert_like_numpy, compute, sample

RNG = np.random.default_rng(0)
ARRAYS = {
    "x": sample(RNG, (3, 4, 5)),
    "z": sample(RNG, (3, 4, 5), "complex128"),
    "i": sample(RNG, (3, 4, 5), "int32"),
    "b": sample(RNG, (3, 4, 5), "bool"),
    "empty": np.zeros((3, 0, 5)),
    "one": np.array(1.5),
    "rows": np.array([[2, -3], [0, 2]]),
    "columns": np.array([3, -1], "int32"),
    "place": np.array(1),
    "crowd": RNG.integers(0, 2, 3000),
}
AXES = ["", ", axis=0", ", axis=-1", ", axis=[0, 2]", ", axis=1, keepdims=true", ", keepdims=true", ", axis=[]"]
SUMS = [f"{f}(@{axes})" for f in ("sum", "mean", "std", "norm") for axes in AXES[:-1]]
SUMS += ["sum(@, axis=[])", "std(@, axis=1, ddof=1)", "cumsum(@)", "cumsum(@, axis=0)", "cumsum(@, axis=-1)"]
ORDERS = [f"{f}(@{axes})" for f in ("min", "max") for axes in AXES] + ["sort(@)", "sort(@, axis=0)"]
PLACES = ["argmax(@)", "argmax(@, axis=1)", "argmax(@, keepdims=true)", "argmax(@, axis=-1, keepdims=true)"]
PLACES += ["argsort(@)", "argsort(@, axis=1)"]
LAYOUTS = """reshape(@, [6, -1]); reshape(@, -1); reshape(transpose(@), [4, 15]); transpose(@, [1, -1, 0]); flip(@);
flip(@, axis=1); roll(@, 7); roll(@, -1, axis=1); roll(@, [1, 12], axis=[0, 2]); roll(@, 1, axis=[0, 1]); fftshift(@);
ifftshift(@); fftshift(@, axes=2); ifftshift(@, axes=[0, 1]); concatenate([@, x]); stack([@, x, @], axis=-1);
concatenate([@, @[:, :1], @[:, :0]], axis=1); stack([@]); pad(@, 1); pad(@, [[0, 1], [2, 0], [0, 0]]);
pad(@, [1, 2], constant_values=1); pad(@, 7, mode='edge'); pad(@, 7, mode='reflect'); pad(@, 7, mode='symmetric');
pad(@, [7, 2], mode='wrap'); pad(@[:1], 2, mode='reflect'); compress([true, false, true], @, axis=0);
compress([1, 1, 0, 1], @, axis=1); compress([0, 0, 0], @, axis=0); take(@, rows); take(@, rows, axis=2)"""
INDICES = """1; -1, 2; 1, 2, 3; 1:; :, 1:-1; ::-1; ..., ::2; ..., 4:0:-3; None; :, None, 1; ..., None; 5:; 2:1; -9:9;
1, ..., -2; ::-2, 1::2, -2::-1; rows; :, rows; ..., columns; rows, columns; rows, :, columns; :, rows, columns;
1, :, columns; :, 1, columns; rows, None, columns; rows, ..., columns; [0, 2, 2]; [[0], [1]], [1, 2]; place;
place, :, columns; ::-1, columns, 1:3; crowd; :, crowd, crowd; b; b[:, 0, 0]; :, b[0]; b[:, :, 0], 1; rows[:0]"""
MOVES = [form.strip() for form in LAYOUTS.split(";")] + [f"@[{index.strip()}]" for index in INDICES.split(";")]


def of(forms, names):
    return [form.replace("@", name) for form in forms for name in names]


@pytest.mark.parametrize("precision", [pytest.param("float32", marks=pytest.mark.gpu), "float64"])
def test_reductions(gp, precision):
    assert_like_numpy(gp, of(SUMS, "xzib") + of(ORDERS + PLACES, "xib"), ARRAYS, precision)


@pytest.mark.parametrize("name", ["x", pytest.param("z", marks=pytest.mark.gpu), "i", "b"])
def test_layouts_and_indices(gp, name):
    assert_like_numpy(gp, of(MOVES, name), ARRAYS, "float32")


@pytest.mark.parametrize("name", [pytest.param("x", marks=pytest.mark.gpu), "z"])
def test_gradients(gp, name):
    forms = SUMS + MOVES + (ORDERS if name == "x" else [])
    assert_gradients_like_differences(gp, [*of(forms, name), "pad(x, 1, constant_values=one)"], ARRAYS)


def test_empty_tensors_and_scalars(gp):
    forms = ["sum(@)", "norm(@)", "cumsum(@)", "flip(@)", "transpose(@)", "roll(@, 1)", "stack([@, @])", "@[None]"]
    forms += ["@[...]", "reshape(@, -1)", "size(@)", "exp(@)"]
    others = ["sum(empty, axis=1)", "max(empty, axis=0)", "sort(empty, axis=1)", "argmax(empty, axis=2)", "std(one)"]
    others += ["pad(empty, 1)", "empty[rows]", "fftshift(empty)", "argmax(one)", "shape(empty)", "x[:, :0] + empty"]
    assert_like_numpy(gp, of(forms, ["empty", "one"]) + others, ARRAYS, "float64")


@pytest.mark.gpu
def test_nan_infinity_and_ties_in_orders(gp):
    x = np.array([[1, np.nan, -np.inf, 1, np.nan], [np.inf, 0.0, -0.0, 0.0, np.inf], [-np.inf] * 5])
    expressions = [
        f"{f}(x, axis={axis})" for f in ("min", "max", "sum", "argmax", "sort", "argsort") for axis in (0, 1)
    ]
    expressions += [f"searchsorted(sort(x[{row}]), x, side='{side}')" for row in (0, 1) for side in ("left", "right")]
    expressions += ["searchsorted([1, 2, 2, 5], [0, 2, 2.5, 9])", "searchsorted(x[0, :0], x)", "cumsum(x, axis=1)"]
    assert_like_numpy(gp, expressions, {"x": x}, "float32")


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_creation(gp, precision):
    expressions = """zeros([2, 3]); zeros(0); ones(4, dtype='int32'); ones([]); full([2, 2], 1.5); full([2], 3);
    full([2], 1j); full([2, 2], columns); full([2], true); full([3], 2.5, dtype='int64'); zeros_like(z); arange(5);
    arange(2, 11, 3); arange(5, 0, -2); arange(3, 1); arange(0, 1, 0.1); arange(5000); arange(4, dtype='int32');
    arange(place, 4); linspace(0, 1); linspace(-1, 2, 7, endpoint=false); linspace(3, 4, 1); linspace(3, 4, 0);
    linspace(0, x[0, 0], 3); linspace(0, 1j, 3); fftfreq(1); fftfreq(6); fftfreq(7, 0.5); rfftfreq(6, d=one);
    rfftfreq(7); shape(x); size(x); zeros(shape(x))"""
    assert_like_numpy(gp, [expression.strip() for expression in expressions.split(";")], ARRAYS, precision)


def test_part_of_a_large_input(gp):
    arrays = {"big": sample(RNG, (40, 50, 60))}
    expressions = ["big[3]", "big[::-3, 5:9]", "big[5:][::2, -1][1:, ::-7]", "transpose(big)[2:4]", "big[:, None, 7]"]
    assert_like_numpy(gp, expressions, arrays, "float32")


@pytest.mark.parametrize(
    "expression", [pytest.param("x[rows + 1]", marks=pytest.mark.gpu), "x[:, rows - 2]", "x[0, rows, 5 * columns]"]
)
def test_an_index_tensor_out_of_range_is_a_mistake(gp, expression):
    recipe = {"inputs": gp.save(**ARRAYS), "outputs": {"picked": expression}}
    assert "is out of range for an axis of length" in gp.run(recipe, status=2).stderr


def test_float32_sums_do_not_drift(gp):
    got = compute(gp, ["sum(x)", "cumsum(x)[-1]"], {"x": np.full(500_000, 0.1, "float32")})
    assert list(got.values()) == [np.float32(500_000 * float(np.float32(0.1)))] * 2


@pytest.mark.gpu
def test_one_point_anywhere_decides_a_truth_value_of_all(gp):
    """Alone in their kernel, as for x, these are votes on a GPU. Beside a sum, as for y, they are joined from parts."""
    x = np.arange(301 * 1009, dtype="int32").reshape(301, 1009)
    conditions = [f"@ {relation} {place}" for relation in ("==", "!=") for place in (-1, 0, 77_777, x.size - 1)]
    forms = [f"{order}({condition})" for order in ("max", "min") for condition in conditions]
    assert_like_numpy(gp, [*of(forms, "xy"), "sum(y)"], {"x": x, "y": x[::-1].copy()}, "float32")
