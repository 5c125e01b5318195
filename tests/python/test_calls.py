"""gradpipe.ops and gradpipe.function, on NumPy's arrays and on CuPy's."""

import copy
import inspect
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import relative_error

X = np.random.default_rng(0).normal(size=(3, 4, 4))
ANGLES = np.linspace(0, 3, 7)


def block(gradpipe, result, args=("x",), **recipe):
    return gradpipe.function({"gradpipe": 1, "blocks": {"f": {"args": args, "result": result}}, **recipe}, "f")


@pytest.mark.parametrize(
    ("first", "second", "want"),
    [
        ("float32", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("complex64", "float32", "complex64"),
        ("uint16", "uint8", "int32"),
        (">f4", "bool", "float32"),
    ],
)
def test_dtypes_are_promoted_as_in_a_recipe(gradpipe, first, second, want):
    a, b = np.array([250, 3]).astype(first), np.array([250, 0]).astype(second)
    got = gradpipe.ops.multiply(gradpipe.ops.add(a, b), 2)
    assert got.dtype == want and np.array_equal(got, 2 * (a.astype(want) + b))


def test_pythons_values_are_spelt_exactly(gradpipe):
    ops = gradpipe.ops
    for number in 0.1, -5e-324, -np.inf, 1 / 3 - 2j, np.float64(0.7), np.int16(-3), True:
        assert np.array_equal(ops.add(X, number), X + number)
    assert np.array_equal(ops.reshape(X, X.shape[::-1]), X.reshape(4, 4, 3))
    assert np.array_equal(ops.stack((X, 2 * X), axis=-1), np.stack((X, 2 * X), -1))
    assert np.array_equal(ops.take(X.ravel(), list(range(48)) * 2), np.tile(X.ravel(), 2))
    assert ops.astype(X, np.float32).dtype == ops.astype(X, np.dtype("float32")).dtype == "float32"
    with pytest.raises(gradpipe.RecipeError, match="it's \\) \\+ 1 # all text"):
        ops.require(X, X > 0, message="it's ) + 1 # all text")


def test_arrays_with_no_elements(gradpipe):
    assert gradpipe.ops.exp(np.zeros((0, 3))).shape == (0, 3)
    assert gradpipe.ops.sum(np.zeros((0, 3)), axis=0).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"volume": X[0, 0]}, "'volume'"),
        ({"volume": X.astype("float16")}, "'volume' has the dtype float16"),
        ({"volume": X + 1j}, "'volume' must be real"),
        ({"angles": np.array([None])}, "'angles' has the dtype object"),
        ({"angles": None}, "'angles' is needed"),
        ({"angles": print}, "'angles' must be an array"),
        ({"shifts": np.ones((2, 2))}, "'shifts'"),
        ({"detector": 2.5}, "'detector'"),
        ({"detecter": 2}, "did you mean 'detector'"),
        ({"detector=3, shifts": 2}, "there is no argument"),
        ({"angles": ANGLES * np.nan}, "view [0-9]"),
    ],
)
def test_a_mistake_names_its_argument_and_harms_no_later_call(gradpipe, arguments, cause):
    want = gradpipe.ops.project(X, ANGLES)
    with pytest.raises(gradpipe.RecipeError, match=cause):
        gradpipe.ops.project(**{"volume": X, "angles": ANGLES} | arguments)
    assert np.array_equal(gradpipe.ops.project(X, ANGLES), want)


def test_a_list_that_holds_itself_is_refused(gradpipe):
    items = []
    items.append(items)
    with pytest.raises(gradpipe.RecipeError, match="holds itself"):
        gradpipe.ops.sum(items)


def test_values_that_planning_reads_are_never_stale(gradpipe):
    choose = block(gradpipe, "compress(keep, x) * (2 if twice else 1)", ["x", "keep", "twice"])
    x, keep, twice = np.arange(4.0), np.array([True, False, True, False]), np.array(False)
    assert choose(x, keep, twice).tolist() == [0, 2]
    keep[1] = twice[()] = True
    assert choose(x, keep, twice).tolist() == [0, 2, 4]
    bound = choose.bind(keep=keep, twice=False)
    keep[:] = False
    assert bound(x + 1).tolist() == [1, 2, 3]


def test_plans_die_with_their_function(gradpipe):
    bound = gradpipe.ops.compress.bind(x=np.arange(2.0))
    bound(np.array([True, False]))
    program = weakref.ref(bound._plan((np.array([True, False]),), {})[1])
    constant = weakref.ref(bound._setting.bound["x"])
    assert program() is not None
    del bound
    assert program() is None and constant() is None


def test_any_object_with_an_array_is_one(gradpipe):
    class Column:
        def __array__(self, dtype=None, copy=None):
            return ANGLES

    assert np.array_equal(gradpipe.ops.add.bind(b=Column())(Column()), 2 * ANGLES)


def test_a_wrong_table_is_blamed_by_its_own_name(gradpipe):
    with pytest.raises(gradpipe.RecipeError, match="each item of 'element' must be a number"):
        gradpipe.ops.form_factors(["C", "N"])
    with pytest.raises(gradpipe.RecipeError, match="only if they are whole.*24 t"):
        gradpipe.ops.structure_factors(X, hkl=[[1, 0, 0]], symops=np.eye(3, 4)[None], cell=[9, 9, 9, 90, 90, 90])


def test_a_draw_needs_a_key(gradpipe):
    with pytest.raises(gradpipe.RecipeError, match="give it a key"):
        gradpipe.ops.normal(size=[5])
    first, again, second = (gradpipe.ops.normal(size=[5], key=np.array(key)) for key in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, second)


def test_a_warning_of_the_data_is_given_by_each_call(gradpipe):
    flats = np.ones((1, 2, 2))
    for _ in range(2):
        with pytest.warns(gradpipe.RecipeWarning, match="4 reading") as caught:
            gradpipe.ops.flat_field(0 * flats, flats, 0 * flats)
        assert caught[0].filename == __file__


def test_a_block_takes_and_gives_records_and_reads_its_recipes_files(gradpipe, gp, monkeypatch):
    path = gp.write(
        "sub/mine.yaml",
        """gradpipe: 1
params: {power: 1}
inputs: {gain: {file: data.h5, dataset: gain}}
blocks:
  f:
    args: {model: {help: "a and b"}, offset: {default: 1.5}}
    graph: {both.sum: model.a + model.b + offset, both.scaled: model.a * gain^power}
    result: both
""",
    )
    gp.save("sub/data.h5", gain=np.arange(4.0))
    f = gradpipe.function("sub/mine.yaml", "f", {"power": 2})
    path.write_text("edited")
    monkeypatch.chdir("/")
    assert str(inspect.signature(f)) == "(model, offset=1.5)" and "a and b" in f.__doc__
    for each in f, copy.deepcopy(f), pickle.loads(pickle.dumps(f)):
        got = pickle.loads(pickle.dumps(each({"a": X, "b": 2 * X}, offset=0)))
        assert np.allclose(got.sum, 3 * X) and np.allclose(got.scaled, X * np.arange(4) ** 2)


def test_a_function_is_checked_when_it_is_made(gradpipe):
    recipe = {"gradpipe": 1, "params": {"p": 1}, "blocks": {"f": {"args": ["x"], "result": "p * x"}}}
    with pytest.raises(gradpipe.RecipeError, match="no block 'g'; it has f"):
        gradpipe.function(recipe, "g")
    with pytest.raises(gradpipe.RecipeError, match="no param 'q'"):
        gradpipe.function(recipe, "f", {"q": 1})
    with pytest.raises(gradpipe.RecipeError, match="'y' is not defined"):
        block(gradpipe, "x + y")


def test_threads_plan_and_call_at_once(gradpipe):
    f = block(gradpipe, "real(fft(x @ transpose(x), axes=[1]))")
    inputs = [np.random.default_rng(seed).normal(size=(40 + seed % 3, 70)) for seed in range(48)]
    with ThreadPoolExecutor(6) as pool:
        for x, got in zip(inputs, pool.map(f, inputs), strict=True):
            assert np.array_equal(got, f(x)) and relative_error(got, np.fft.fft(x @ x.T).real) < 1e-12


@pytest.mark.gpu
def test_cupy_arrays_stay_on_their_stream(gradpipe, cuda):
    cupy = pytest.importorskip("cupy")
    want = gradpipe.ops.project(X[1:].astype("float32"), ANGLES.astype("float32"))
    with cupy.cuda.Stream(non_blocking=True):
        got = gradpipe.ops.project(cupy.asarray(X, "float32")[1:], ANGLES)
        assert got.dtype == "float32" and relative_error(got.get(), want) < 1e-6
        assert gradpipe.ops.sum(cupy.arange(9, dtype="uint8")[1:]).get() == 36
        assert gradpipe.ops.sum(cupy.arange(9.0)[1:]).get() == 36
        assert gradpipe.ops.compress(cupy.array([True, False]), cupy.arange(2.0)).get().tolist() == [0]
