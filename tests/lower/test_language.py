"""Expressions, includes, blocks, records and seeds."""

import h5py
import numpy as np

PRECEDENCE = [
    "2 + 3 * 4", "2 - 3 - 4", "2 ** 3 ** 2", "-2 ** 2", "2.0 ** -1", "24 / 4 / 2", "7 / 2", "-7 // 2", "-7 % 3",
    "7 % -3", "2 * 3 % 4", "1 + 2 < 4", "not 1 > 2", "not 1 == 1 or 2 > 1", "1 > 2 and 1 > 2 or 2 > 1", "- - 3",
    "1 if 0 else 2 if 0 else 3", "1 + 1 if 0 else 5", "(1 + 2j) * 2j", "1e-3 * 1E3", ".5 + 5.", "[4, 5, 6][-1]",
    "-[4, 5][0] ** 2", "2 ** 2 * 3", "+3",
]  # fmt: skip


def test_precedence_is_pythons(gp):
    out = gp.run({"outputs": {f"e{i}": text.replace("**", "^") for i, text in enumerate(PRECEDENCE)}}).outputs
    assert {text: out[f"e{i}"] for i, text in enumerate(PRECEDENCE)} == {text: eval(text) for text in PRECEDENCE}


def test_nodes_come_in_any_order_and_namespaces_are_apart(gp):
    recipe = {"graph": {"sum": "sum(b) ** 2", "b": "a @ a", "a": "ones([2, 2])"}, "outputs": {"a": "sum"}}
    assert gp.run(recipe).outputs == {"a": 64}


def test_the_mapping_form_is_the_call(gp):
    recipe = """gradpipe: 1
params: {norm_kind: sq}
graph:
  x: reshape(arange(24.0)^2, [2, 3, 4])
  bare: {op: tv, volume: 2 * x, kind: sq}
  quoted: {op: tv, volume: 2 * x, kind: "'sq'"}
  named: {op: tv, volume: 2 * x, kind: norm_kind, eps: null}
  axes: {op: sum, x: x, axis: [0, 1], keepdims: true}
outputs:
  all: "[bare, quoted, named.loss, tv(2 * x, kind='sq'), tv(kind=norm_kind, volume=2 * x).loss]"
  axes: axes
"""
    x = np.arange(24.0).reshape(2, 3, 4) ** 2
    out = gp.run(recipe).outputs
    np.testing.assert_allclose(out["all"], sum((np.diff(2 * x, axis=a) ** 2).sum() for a in range(3)), rtol=1e-6)
    np.testing.assert_array_equal(out["axes"], x.sum((0, 1), keepdims=True))
    assert "both a choice" in gp.check(recipe.replace("norm_kind: sq", "norm_kind: sq, sq: 1"), status=2).stderr


def test_the_other_branch_and_unused_things_are_not_built(gp):
    recipe = {
        "params": {"mask_file": {"type": "path", "default": None}},
        "inputs": {"mask": {"file": "${mask_file}", "dataset": "mask"}, "absent": {"file": "absent.h5"}},
        "variables": {"vast": {"init": 0, "shape": [100000, 100000, 100]}},
        "graph": {"clash": "ones(2) + ones(3)", "x": "ones(2) if mask == null else mask"},
        "outputs": {
            "x": "x if true else clash + absent.x",
            "skipped": {"value": "clash", "when": "mask != null and mask_file == 'other'"},
            "nothing": "null",
            "total": "sum(ones([2, 2]), axis=None)",
        },
    }
    out = gp.run(recipe).outputs
    assert list(out) == ["total", "x"] and list(out["x"]) == [1, 1] and out["total"] == 4
    gp.save(mask=[3.0, 4.0])
    assert list(gp.run(recipe, "--set", "mask_file=data.h5").outputs["x"]) == [3, 4]
    recipe["graph"]["clash"] = "onse(2)"
    assert "did you mean 'ones'" in gp.check(recipe, status=2).stderr


def test_includes_merge_and_are_redefined(gp):
    gp.write("common.yaml", "gradpipe: 1\ngraph: {one: 1}\nblocks:\n  scale: {args: [x], result: 2 * x}\n")
    gp.write("other.yaml", "gradpipe: 1\ninclude: common.yaml\ngraph: {offset: 10}\n")
    gp.write(
        "base.yaml",
        """gradpipe: 1
include: common.yaml
params: {gain: {default: 2, max: 5}, data: {type: path}}
inputs: {raw: {file: "${data}", dataset: x}}
variables: {x: {init: raw}}
graph: {offset: 0}
stages: [{assign: {x: x * gain + offset}}]
outputs: {x: x, y: scale(one), z: 1}
""",
    )
    recipe = {
        "include": ["base.yaml", "other.yaml"],
        "params": {"gain": 3},
        "graph": {"raw": "7"},
        "blocks": {"scale": {"args": ["x"], "result": "5 * x"}},
        "outputs": {"z": None},
    }
    assert gp.run(recipe).outputs == {"x": 31, "y": 5}
    assert "at most 5" in gp.check(recipe, "--set", "gain=6", status=2).stderr
    assert gp.run(recipe | {"stages": [{"assign": {"x": "-x"}}]}).outputs["x"] == -7
    assert gp.run(recipe | {"stages": []}).outputs["x"] == 7


def test_a_file_included_twice_does_not_undo_a_redefinition(gp):
    gp.write("common.yaml", "gradpipe: 1\ngraph: {a: 1, b: 1}\n")
    gp.write("left.yaml", "gradpipe: 1\ninclude: common.yaml\ngraph: {a: 2}\n")
    gp.write("right.yaml", "gradpipe: 1\ninclude: ./common.yaml\ngraph: {b: 3}\n")
    assert gp.run({"include": ["left.yaml", "right.yaml"], "outputs": {"y": "10 * a + b"}}).outputs["y"] == 23


def test_a_shipped_recipe_is_included_by_name(gp):
    recipe = {
        "include": "tomo_tv",
        "params": {"iterations": 30, "lr": 0.1, "weight": 0.0, "centre": 3.5},
        "graph": {
            "tomo.angles": "arange(12) * pi / 12",
            "tomo.pixel_size": 1,
            "sinogram": "project(ones([2, 8, 8]), tomo.angles)",
            "tomo.data": 0,
        },
    }
    loss = gp.run(recipe).history["reconstruct"]["loss"]
    assert len(loss) == 30 and loss[-1] < 0.05 * loss[0]


def test_blocks(gp):
    recipe = """gradpipe: 1
params: {gain: 3}
blocks:
  total: {args: [x, axis], result: "gain * sum(x, axis=axis)"}
  centred:
    args: {x: {}, gain: {default: 100}}
    graph:
      share: total(x, 0) / count
      count: shape(x)[0]
    result: x - share + gain
  rough:
    args: [x, how]
    result: {op: tv, volume: x, kind: how}
  halve: {args: [x, n], result: "x if n == 0 else halve(x / 2, n - 1)"}
graph:
  x: reshape(arange(6.0), [2, 3])
  count: 1000
  mapped: {op: total, axis: 1, x: x}
  word: {op: rough, x: "x[None]", how: "'sq'"}
outputs:
  mapped: mapped
  nested: centred(x)
  given: centred(gain=0, x=x)
  word: word
  halved: halve(8, 3)
  shipped: "[huber(3.0), huber(3.0, delta=4), soft_threshold(-3.0, 1), cosine_decay(5, 10), relative_error(3, 2)]"
"""
    x = np.arange(6.0).reshape(2, 3)
    out = gp.run(recipe).outputs
    np.testing.assert_array_equal(out["mapped"], 3 * x.sum(1))
    np.testing.assert_array_equal(out["nested"], x - 3 * x.mean(0) + 100)
    np.testing.assert_array_equal(out["given"], x - 3 * x.mean(0))
    assert out["word"] == 4 + 27 and out["halved"] == 1
    np.testing.assert_allclose(out["shipped"], [2.5, 4.5, -2, 0.5, 0.5], rtol=1e-6)


def test_a_recipe_cannot_change_a_shipped_block_by_accident(gp):
    recipe = {"blocks": {"norm": {"args": ["x"], "result": "7"}}, "outputs": {"y": "[norm(1), relative_error(3, 2)]"}}
    assert list(gp.run(recipe).outputs["y"]) == [7, 0.5]


def test_fold_unrolls_and_has_gradients(gp):
    recipe = {
        "blocks": {"horner": {"args": ["carry", "c"], "result": "carry * x + c"}},
        "variables": {"x": {"init": 2}},
        "graph": {"p": "fold(horner, 0, [1, 2, 3])"},
        "outputs": {"p": "p", "slope": "grad(p, x)", "empty": "fold(horner, 5, zeros(0))"},
    }
    assert gp.run(recipe).outputs == {"p": 11, "slope": 6, "empty": 5}


def test_records(gp):
    with h5py.File(gp.folder / "net.h5", "w") as file:
        file["layer/weight"], file["layer/bias"], file["layer/note"] = [1.0, 2.0], 3.0, "ignored"
    recipe = {
        "inputs": {"net": {"file": "net.h5"}},
        "variables": {"model": {"init": "net"}},
        "blocks": {"affine": {"args": ["x", "weight", "bias"], "result": "x * weight + bias"}},
        "graph": {"limits.min": 0, "limits.max": 4, "pose.a.b": 1, "pose.c": "pose.a.b + 1", "layer": "model.layer"},
        "stages": [{"assign": {"model.layer.bias": "2 * layer.bias"}}],
        "outputs": {
            "model": "model",
            "pose": "pose",
            "y": "affine(10, **layer)",
            "from_file": "affine(10, **net.layer)",
            "e": "eigh([[2.0, 0], [0, 1]])",
        },
    }
    out = gp.run(recipe).outputs
    assert list(out["y"]) == [16, 26] and list(out["from_file"]) == [13, 23]
    assert out["pose"] == {"a": {"b": 1}, "c": 2}
    assert sorted(out["model"]["layer"]) == ["bias", "weight"] and out["model"]["layer"]["bias"] == 6
    assert len(out["e"]) == 2


def test_seeds_and_streams(gp):
    graph = {"a": "normal(size=[50])", "b": "normal(size=[50])"}
    outputs = {"a": "a", "b": "b", "same": "a - a", "twice": "normal(size=[50]) - normal(size=[50])"}
    recipe = {"seed": 5, "graph": graph, "outputs": outputs}
    first = gp.run(recipe).outputs
    assert (first["a"] != first["b"]).all() and not first["same"].any() and first["twice"].all()
    reordered = {"graph": {"c": "normal(size=[9])", "b": graph["b"]}, "outputs": {"c": "c", "b": "b"}}
    assert (gp.run(reordered, "--seed", 5).outputs["b"] == first["b"]).all()
    assert (gp.run(recipe, "--seed", 6).outputs["a"] != first["a"]).all()
    assert (gp.run(reordered).outputs["b"] == gp.run(reordered, "--seed", 0).outputs["b"]).all()


def test_each_call_of_a_block_and_each_stage_draws_its_own_numbers(gp):
    recipe = {
        "blocks": {"noise": {"graph": {"n": "normal(size=[20])"}, "result": "n"}},
        "variables": {"x": {"init": "normal(size=[20])"}},
        "graph": {"a": "noise()", "b": "noise()"},
        "stages": [{"assign": {"x": "x - normal(size=[20])"}}],
        "outputs": {"apart": "a - b", "within": "noise() - noise()", "x": "x", "a": "a - normal(size=[20])"},
    }
    recipe["graph"]["c"], recipe["outputs"]["c"] = "normal(size=[20])", "c - normal(size=[20])"
    assert {name: value.all() for name, value in gp.run(recipe).outputs.items()} == dict.fromkeys(
        recipe["outputs"], True
    )


def test_anchors_merge_keys_and_folded_scalars(gp):
    recipe = """---
gradpipe: 1
variables:
  a: &plain {init: 1, shape: [2]}
  b: {<<: *plain, init: 5}
outputs:
  y: >
    sum(a)
    + sum(b)
...
"""
    assert gp.run(recipe).outputs == {"y": 12}
