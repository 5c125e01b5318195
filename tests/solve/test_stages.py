"""Variables, and the stages that change them."""

import h5py
import numpy as np
import pytest


def descend(loss, steps=3, **keys):
    return {"minimize": loss, "optimizer": "adam", "options": {"lr": 0.1}, "steps": steps} | keys


def test_shape_and_dtype(gp):
    variables = {
        "plain": {"init": 1},
        "wide": {"init": "[1, 2]", "shape": [3, 2]},
        "line": {"init": 0, "shape": 4, "dtype": "float64"},
        "wave": {"init": 1, "shape": "shape(wide)", "dtype": "complex64"},
        "count": {"init": 2, "dtype": "int32"},
    }
    out = gp.run({"variables": variables, "outputs": {name: name for name in variables}}).outputs
    assert {name: (value.shape, value.dtype.name) for name, value in out.items()} == {
        "plain": ((), "float32"),
        "wide": ((3, 2), "float32"),
        "line": ((4,), "float64"),
        "wave": ((3, 2), "complex64"),
        "count": ((), "int32"),
    }
    assert (out["wide"] == [1, 2]).all()


@pytest.mark.gpu
def test_bounds_hold_after_steps_and_assignments(gp):
    recipe = {
        "variables": {"x": {"init": 0, "shape": [3], "min": "[-0.25, -9, -9]", "max": 0.5}, "y": {"init": 0, "max": 2}},
        "stages": [descend("sum(x * [1, 1, -1])", 10), {"assign": {"y": 5}}],
        "outputs": {"x": "x", "y": "y"},
    }
    out = gp.run(recipe).outputs
    np.testing.assert_allclose(out["x"], [-0.25, -1, 0.5], rtol=1e-5)
    assert out["y"] == 2


def test_a_variable_starts_from_anothers_first_value(gp):
    recipe = {
        "variables": {"a": {"init": 1}, "b": {"init": "a + 1"}},
        "stages": [{"assign": {"a": 10}}],
        "outputs": {"b": "b"},
    }
    assert gp.run(recipe).outputs["b"] == 2


def test_a_late_variable_takes_anothers_first_shape(gp):
    recipe = {
        "variables": {"a": {"init": "ones(2)"}, "b": {"init": "a + 1"}},
        "stages": [{"assign": {"a": "ones(5)"}}],
        "outputs": {"b": "b + [1, 2]"},
    }
    assert list(gp.run(recipe).outputs["b"]) == [3, 4]


def test_a_variable_first_used_in_a_stage_that_check_cannot_follow(gp):
    recipe = {
        "variables": {"a": {"init": 1}, "b": {"init": "a + 1"}},
        "stages": [{"assign": {"a": 10}}, {"when": "at_start(a) > 5", "assign": {"a": "b"}}],
        "outputs": {"a": "a"},
    }
    assert gp.run(recipe).outputs["a"] == 2


def test_right_hand_sides_come_first(gp):
    recipe = {
        "variables": {"a": {"init": 1}, "b": {"init": 1}},
        "stages": [{"repeat": 10, "stages": [{"assign": {"a": "b", "b": "a + b"}}]}],
        "outputs": {"a": "a"},
    }
    assert gp.run(recipe).outputs["a"] == 89


@pytest.mark.gpu
def test_coarse_to_fine(gp):
    recipe = {
        "variables": {"x": {"init": "zeros(2)"}},
        "stages": [
            {"repeat": 3, "stages": [descend("sum(x)", name="fit"), {"assign": {"x": "concatenate([x, x - 1])"}}]}
        ],
        "outputs": {"x": "x"},
    }
    want = np.zeros(2)
    for _ in range(3):
        want = np.concatenate([want - 0.3, want - 1.3])
    done = gp.run(recipe)
    np.testing.assert_allclose(done.outputs["x"], want, rtol=1e-5)
    assert list(done.history["fit"]["step"]) == [0, 1, 2] * 3
    assert "x: float32[16]" in gp.check(recipe).stdout.replace(" [", "[")
    recipe["variables"]["x"]["shape"] = [2]
    gp.check(recipe, status=2)


@pytest.mark.gpu
def test_at_start_masks_and_shapes_follow_the_stages(gp):
    recipe = {
        "variables": {"x": {"init": "[0.15, 0.45, 0.75, 2]"}},
        "graph": {"active": "compress(at_start(x) > 0, x)", "moved": "sum(at_start(x) - x)"},
        "stages": [
            {"repeat": 3, "stages": [descend("sum(active)", name="fit", log={"n": "size(active)", "m": "moved"})]}
        ],
        "outputs": {"x": "x", "active": "active", "moved": "moved"},
    }
    done = gp.run(recipe)
    np.testing.assert_allclose(done.outputs["x"], [-0.15, -0.15, -0.15, 1.1], rtol=1e-4)
    assert done.outputs["active"].shape == (1,) and done.outputs["moved"] == 0
    assert list(done.history["fit"]["n"]) == [4] * 3 + [3] * 3 + [2] * 3
    np.testing.assert_allclose(done.history["fit"]["m"], [0, 0.4, 0.8, 0, 0.3, 0.6, 0, 0.2, 0.4], atol=1e-5)
    assert "active: ?" in gp.check(recipe).stdout


def test_when_and_nested_repeats(gp):
    def add(amount, **keys):
        return {"assign": {"x": f"x + {amount}"}} | keys

    recipe = {
        "params": {"extra": False},
        "variables": {"x": {"init": 0}},
        "stages": [
            {"repeat": 2, "stages": [{"repeat": "1 + 2", "stages": [add(1)]}]},
            {"repeat": 0, "stages": [add(1000)]},
            {"repeat": 9, "stages": [add(10, when="at_start(x) < 30")]},
            add(100, when="extra"),
            descend("x", when="extra", name="fit"),
        ],
        "outputs": {"x": "x"},
    }
    done = gp.run(recipe)
    assert done.outputs["x"] == 36 and done.history == {}
    assert gp.run(recipe, "--set", "extra=true").outputs["x"] == pytest.approx(135.7)


def test_a_record_stands_for_its_leaves(gp):
    with h5py.File(gp.folder / "net.h5", "w") as file:
        file["a"], file["deep/b"] = [1.0, 2.0], 3.0
    recipe = {
        "inputs": {"start": {"file": "net.h5"}},
        "variables": {"net": {"init": "start", "min": 0.95}, "pose.x": {"init": 0}, "pose.y": {"init": 0}},
        "graph": {"loss": "sum(net.a) + net.deep.b + pose.x + pose.y"},
        "stages": [descend("loss", 1, variables=["net"]), descend("loss", 2, variables=["pose", "net.deep"])],
        "outputs": {"net": "net", "pose": "pose"},
    }
    out = gp.run(recipe).outputs
    np.testing.assert_allclose([*out["net"]["a"], out["net"]["deep"]["b"]], [0.95, 1.9, 2.7], rtol=1e-5)
    assert out["pose"] == pytest.approx({"x": -0.2, "y": -0.2}, rel=1e-5)
    recipe["stages"].append({"assign": {"net": "start", "pose": 0}})
    assert gp.run(recipe).outputs["net"]["deep"]["b"] == 3


def test_counters_start_again_in_each_stage(gp):
    log = {"at": "step", "of": "steps"}
    recipe = {
        "variables": {"x": {"init": 1}},
        "stages": [descend("x", 2, name="a", log=log), descend("x", 3, name="b", log=log)],
    }
    history = gp.run(recipe).history
    assert [list(history[stage][name]) for stage in "ab" for name in log] == [[0, 1], [2, 2], [0, 1, 2], [3, 3, 3]]
    np.testing.assert_allclose(history["b"]["loss"], [0.8, 0.7, 0.6], rtol=1e-5)


def test_check_does_no_long_computation(gp):
    recipe = {
        "graph": {"noise": "normal(size=[2000, 2000, 2000])", "bright": "compress(noise[:, 0, 0] > std(noise), noise)"},
        "outputs": {"bright": "bright", "peak": "max(noise, axis=0)"},
    }
    printed = gp.check(recipe).stdout
    assert "bright: ?" in printed and "[2000, 2000]" in printed and "memory: ?" in printed


def test_an_ops_warning_is_given_once_although_an_output_shares_the_node(gp):
    recipe = {
        "variables": {"x": {"init": 1, "shape": [1, 4, 4]}},
        "graph": {"loss": "sum(x^2) + tv(x)"},
        "stages": [{"minimize": "loss", "optimizer": "adam", "steps": 1}],
        "outputs": {"loss": "loss"},
    }
    assert gp.run(recipe).stderr.count("always 0") == 1


def test_a_repeat_ends_after_the_round_that_meets_its_condition(gp):
    stage = {"repeat": 9, "until": "at_start(x) > 5", "stages": [{"assign": {"x": "2 * x"}}]}
    assert gp.run({"variables": {"x": {"init": 1}}, "stages": [stage], "outputs": {"x": "x"}}).outputs["x"] == 8


def test_a_mistake_in_a_condition_names_its_key(gp):
    stage = {"repeat": 2, "until": "[1, 2]", "stages": [{"assign": {"x": "2 * x"}}]}
    gp.refuses({"variables": {"x": {"init": 1}}, "stages": [stage], "outputs": {"x": "x"}}, "'until' must be one")
