"""gradpipe.run."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import listing, relative_error

RIDGE = {
    "gradpipe": 1,
    "params": {"weight": 1.0},
    "inputs": {"data": {}},
    "variables": {"x": {"init": "uniform(size=shape(data))"}},
    "graph": {"residual": "sum(abs2(x - data))"},
    "stages": [
        {
            "name": "descend",
            "minimize": "residual + weight * sum(x^2)",
            "optimizer": "sgd",
            "options": {"lr": 0.1},
            "steps": 60,
            "log": ["residual"],
        }
    ],
    "outputs": {"x": "x", "parts": "eigh(x @ transpose(x))", "positive": "x > 0"},
}
DATA = np.random.default_rng(0).normal(size=(4, 5))


def echo(gradpipe, gp, declared, value, expression="p"):
    recipe = {"gradpipe": 1, "params": {"p": declared}, "outputs": {"y": expression}}
    return gradpipe.run(recipe, {"p": value}, device=gp.device).outputs["y"]


@pytest.mark.gpu
def test_in_memory_and_in_a_directory_it_gives_the_same(gradpipe, gp):
    options = {"params": {"weight": 2}, "inputs": {"data": DATA}, "device": gp.device, "seed": 3}
    here = gradpipe.run(RIDGE, **options)
    assert listing(gp.folder) == []
    assert relative_error(here.outputs["x"], DATA / 3) < 1e-6
    assert list(here.history["descend"]) == ["step", "loss", "residual"]
    stored = gradpipe.run(RIDGE, **options, directory=Path("kept"))
    gradpipe.run(RIDGE, **options | {"params": {"weight": 5}}, directory="kept", force=True)
    assert set(stored.outputs) == set(here.outputs) == {"x", "positive", "parts/eigenvalues", "parts/eigenvectors"}
    for name, want in here.outputs.items():
        assert stored.outputs[name].dtype == want.dtype and np.array_equal(stored.outputs[name], want)
    for name, want in here.history["descend"].items():
        assert np.array_equal(stored.history["descend"][name], want)
    for result in here, pickle.loads(pickle.dumps(stored)):
        assert "residual, ending at" in result._repr_html_() and f"<td>{DATA[1, 2] / 3:.4g}</td>" in result.reports[0]


def test_a_finished_run_is_kept_unless_forced_and_knows_its_arrays(gradpipe):
    first = gradpipe.run(RIDGE, inputs={"data": DATA}, directory="kept")
    with pytest.raises(gradpipe.RecipeError, match="another directory, or replace it with force=True"):
        gradpipe.run(RIDGE, inputs={"data": DATA}, directory="kept")
    with pytest.raises(gradpipe.RecipeError, match="array:data"):
        gradpipe.run(RIDGE, inputs={"data": DATA + 1}, directory="kept", resume=True)
    again = gradpipe.run(RIDGE, inputs={"data": DATA}, directory="kept", resume=True)
    assert np.array_equal(again.outputs["x"], first.outputs["x"])


@pytest.mark.parametrize("directory", [None, "kept"])
def test_several_runs_are_told_apart_by_name(gradpipe, directory):
    recipe = RIDGE | {"params": {"weight": {"type": "float", "each": True}}}
    result = gradpipe.run(recipe, {"weight": [1, 3]}, {"data": DATA}, directory=directory)
    assert relative_error(result.outputs["weight=3/x"], DATA / 4) < 1e-6
    assert set(result.history) == {"weight=1/descend", "weight=3/descend"} and len(result.reports) == 2


@pytest.mark.parametrize(
    ("declared", "value", "expression", "want"),
    [
        (1.0, np.float32(0.25), "p", 0.25),
        (1.0, 1e-30, "p", np.float32(1e-30)),
        (1.0, -np.inf, "p", -np.inf),
        (1, np.int64(2**40 + 1), "p", 2**40 + 1),
        (False, np.True_, "p", True),
        ([1], (2, 3), "p", [2, 3]),
        ([1], np.eye(2), "p", np.eye(2)),
        ([1], range(3), "p", [0, 1, 2]),
        ({"type": "slice"}, slice(1, None, 2), "arange(6)[p]", [1, 3, 5]),
        ({"type": "float", "default": None}, None, "p == null", True),
        ("a", 'b: [c, "d"] #\u00e5\U0001f9b7', """p == 'b: [c, "d"] #\u00e5\U0001f9b7'""", True),
    ],
)
def test_params_are_pythons_values(gradpipe, gp, declared, value, expression, want):
    assert np.array_equal(echo(gradpipe, gp, declared, value, expression), want)


def test_a_path_may_have_any_characters(gradpipe, gp):
    path = gp.folder / "a b, c=\u00e5.npy"
    np.save(path, DATA)
    recipe = {"gradpipe": 1, "params": {"p": {"type": "path"}}, "inputs": {"f": {"file": "${p}"}}}
    result = gradpipe.run(recipe | {"outputs": {"y": "f.data"}}, {"p": path}, precision="float64")
    assert np.array_equal(result.outputs["y"], DATA)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "uint32", "uint64", ">i4", "float16", ">f8", "bool"])
def test_an_input_of_any_dtype_has_its_values(gradpipe, gp, dtype):
    data = np.arange(120, 126).astype(dtype)
    with h5py.File("data.h5", "w") as file:
        file["data"] = data
        recipe = {"gradpipe": 1, "inputs": {"scan": {}}, "outputs": {"y": "scan.a * 4 + scan.b"}}
        got = gradpipe.run(recipe, inputs={"scan": {"a": data, "b": file["data"]}}).outputs["y"]
    assert np.array_equal(got, 5 * data.astype(float))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"inputs": {}}, "input 'data' needs"),
        ({"inputs": {"date": DATA}}, "'date' names no input of the recipe, which has data"),
        ({"inputs": {"data": "scan.h5"}}, "'data' has the dtype str"),
        ({"inputs": {"data": np.ma.masked_less(DATA, 0)}}, "'data' has masked elements"),
        ({"inputs": {"data": [[1], [1, 2]]}}, "'data' is not an array"),
        ({"params": {"wieght": 1}}, "^params: .*did you mean 'weight'"),
        ({"params": {"weight": np.ones((300, 300))}}, "too large.*`inputs`"),
        ({"recipe": RIDGE | {"params": {"weight": {"type": "float"}}}}, "params={'weight': ...}"),
        ({"precision": np.int32}, "^error: precision must be"),
        ({"params": {"weight": object()}}, "param 'weight'"),
        ({"device": "tpu"}, "device must be"),
        ({"recipe": 3}, "'recipe' must be"),
        ({"recipe": "tomo_tb"}, "did you mean 'tomo_tv'"),
        ({"resume": True}, "needs files"),
    ],
)
def test_a_mistake_is_named(gradpipe, arguments, cause):
    with pytest.raises(gradpipe.RecipeError, match=cause):
        gradpipe.run(**{"recipe": RIDGE, "inputs": {"data": DATA}} | arguments)


def test_precision_may_be_a_dtype(gradpipe):
    assert gradpipe.run(RIDGE, inputs={"data": DATA}, precision=np.float64).outputs["x"].dtype == np.float64


PICK = {"args": ["record", "name"], "result": "field(record, name)"}


@pytest.mark.parametrize(
    "use",
    [
        {"outputs": {"y": "s.a if true else s.b"}},
        {"graph": {"t": "s if s != null else null"}, "outputs": {"y": "t.a + (t if true else s).b"}},
        {"blocks": {"pick": PICK}, "outputs": {"y": "pick(s, 'a') + pick(name='b', record=s)"}},
        {
            "variables": {"x": {"init": "s.a"}},
            "stages": [{"minimize": "x^2", "optimizer": "sgd", "steps": 1, "options": {"lr": "s.b"}}],
            "outputs": {"y": "x"},
        },
    ],
)
def test_a_field_that_no_branch_names_is_refused(gradpipe, use):
    recipe = {"gradpipe": 1, "inputs": {"s": {}, "idle": {}}} | use
    gradpipe.run(recipe, inputs={"s": {"a": 1.0, "b": 2.0}})
    with pytest.raises(gradpipe.RecipeError, match="'s.c'; the fields of 's' are a, b$"):
        gradpipe.run(recipe, inputs={"s": {"a": 1.0, "b": 2.0, "c": 3.0}})
    with pytest.raises(gradpipe.RecipeError, match="does not use the array 'idle'"):
        gradpipe.run(recipe, inputs={"s": {"a": 1.0, "b": 2.0}, "idle": 3.0})


@pytest.mark.parametrize("whole", ["s", "add(**s)", "same(s)"])
def test_a_record_that_is_used_whole_may_have_any_fields(gradpipe, whole):
    recipe = {"gradpipe": 1, "inputs": {"s": {}}, "blocks": {"same": {"args": ["x"], "result": "x"}}}
    assert gradpipe.run(recipe | {"outputs": {"y": whole}}, inputs={"s": {"a": 1.0, "b": 2.0}}).outputs


SCAN = {"data": np.full((12, 2, 16), 50.0), "flats": np.full((1, 2, 16), 99.0), "darks": np.ones((1, 2, 16))}
DEGREES = np.arange(0, 180, 15)


def angles_of(gradpipe, inputs, **params):
    recipe = {"gradpipe": 1, "include": "tomo_scan", "outputs": {"y": "prep.angles", "centre": "0", "axis_tilt": "0"}}
    return gradpipe.run(recipe, params, inputs).outputs["y"]


@pytest.mark.parametrize(
    ("inputs", "params", "degrees"),
    [
        ({"tomo.angles": np.radians(DEGREES)}, {}, DEGREES),
        ({"tomo.angles": DEGREES}, {}, DEGREES),
        ({"angles_input.angles": DEGREES - 90.0}, {}, DEGREES - 90),
        ({"tomo.angles": DEGREES / 3}, {"angle_units": "degrees"}, DEGREES / 3),
        ({"tomo.angles": DEGREES}, {"angle_units": "radians"}, np.degrees(DEGREES)),
    ],
)
def test_an_array_of_angles_has_its_unit_decided(gradpipe, inputs, params, degrees):
    assert relative_error(angles_of(gradpipe, {"tomo": SCAN} | inputs, **params), np.radians(degrees)) < 1e-6


@pytest.mark.parametrize(
    ("params", "inputs", "cause"),
    [
        ({}, {"tomo.theta": DEGREES}, "'tomo.theta'; the fields of 'tomo' are .*angles"),
        ({}, {"tomo.dark": SCAN["darks"]}, "'tomo.dark'; the fields of 'tomo' are .*darks"),
        ({}, {"tomo": SCAN["data"]}, "'tomo'; the fields of 'tomo' are .*data"),
        ({}, {"tomo.angles": DEGREES / 3}, "may be degrees or several turns.*angle_units"),
        ({"volume_file": "v.tif"}, {}, "'volume_file'.*give 'directory'"),
        ({"scan": "scan.h5"}, {"tomo": {"angles": DEGREES}}, "'scan' would not be read.*'tomo'"),
        ({"scan": SCAN["data"]}, {"tomo": {}}, "^param 'scan' must be a path.*`inputs`"),
    ],
)
def test_what_a_reconstruction_would_ignore_or_misread_is_refused(gradpipe, params, inputs, cause):
    with pytest.raises(gradpipe.RecipeError, match=cause):
        gradpipe.run("tomo_fbp", params, {"tomo": SCAN} | inputs)


def test_gp_execute_allows_spare_arrays_unless_fields_are_optional(gradpipe):
    c = gradpipe._library
    arrays = c.array_list([c.describe_array(name, "float64", (), DATA.ctypes.data) for name in ("s.a", "s.spare")])
    for use, status in ("s.a", c.DONE), ("field(s, 'a')", c.MISTAKE):
        text = f'{{gradpipe: 1, inputs: {{s: {{}}}}, outputs: {{y: "{use}"}}}}'
        job = c.Job(c.RUN, b"./a.yaml", device=b"cpu", recipe_text=text.encode(), inputs=arrays, in_memory=True)
        assert c.library.gp_execute(c_void_p(c.CATALOG), byref(job), None) == status


def test_progress_is_shown_and_warnings_are_pythons(gradpipe, capsys):
    gradpipe.run(RIDGE, inputs={"data": DATA}, quiet=True)
    assert capsys.readouterr() == ("", "")
    gradpipe.run(RIDGE, inputs={"data": DATA})
    assert "descend: 60/60 steps, loss" in capsys.readouterr().err
    with pytest.warns(gradpipe.RecipeWarning, match="derivative is 0") as caught:
        gradpipe.run({"gradpipe": 1, "graph": {"a": 1.0, "b": 2.0}, "outputs": {"y": "grad(a, b)"}})
    assert caught[0].filename == __file__


def test_threads_may_ask_for_runs_at_once(gradpipe):
    def run(weight):
        return gradpipe.run(RIDGE, {"weight": weight}, {"data": DATA}, directory=f"run{weight}", device="cpu")

    with ThreadPoolExecutor(3) as pool:
        for weight, result in enumerate(pool.map(run, range(4))):
            assert relative_error(result.outputs["x"], DATA / (1 + weight)) < 1e-5


@pytest.mark.gpu
def test_ctrl_c_leaves_a_checkpoint_to_resume(gp, in_new_process):
    in_new_process(
        """
import _thread, os, signal, sys, threading, time
import gradpipe

signal.signal(signal.SIGINT, signal.default_int_handler)
stage = {"minimize": "sum(sin(x))", "optimizer": "sgd", "steps": 10**7, "log_every": 10**5}
recipe = {"gradpipe": 1, "variables": {"x": {"init": "ones([99])"}}, "stages": [stage], "outputs": {"x": "x"}}

def stamp():
    return os.path.exists("kept/checkpoint.h5") and os.stat("kept/checkpoint.h5").st_mtime_ns

def interrupt_once_it_runs():
    while stamp() == before:
        time.sleep(0.01)
    _thread.interrupt_main()

for resume in False, True:
    before = stamp()
    threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
    try:
        gradpipe.run(recipe, directory="kept", checkpoint_every=0.1, resume=resume, device=sys.argv[1])
        sys.exit("it was not stopped")
    except KeyboardInterrupt:
        time.sleep(0.3)
    assert threading.active_count() == 1 and not os.path.exists("kept/result.h5")
""",
        gp.device,
    )
