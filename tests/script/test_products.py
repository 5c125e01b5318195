"""problem:jvp, problem:vjp and problem:hvp, against Jacobians and Hessians by central differences."""

import numpy as np
import pytest

from runs import assert_same, contents, in_pieces
from script.scripting import FIRST_LINE, scripted

RANDOM = np.random.default_rng(8)


def complex_noise(*shape):
    return RANDOM.normal(size=shape) + 1j * RANDOM.normal(size=shape)


DATA = {"a0": RANDOM.normal(size=4), "z0": complex_noise(4), "m": complex_noise(7, 4), "w": complex_noise(7)}
DIRECTION = {"da": RANDOM.normal(size=4), "dz": complex_noise(4)}


def packed(a, z):
    return np.concatenate([a, z.real, z.imag])


def residual(x, rows):
    return (DATA["m"][rows] @ (np.sin(x[:4]) * (x[4:8] + 1j * x[8:]))) ** 2


def loss(x, rows):
    return np.mean(abs(residual(x, rows) - 1) ** 2)


def slope(function, x, direction, h=1e-4):
    return (function(x + h * direction) - function(x - h * direction)) / (2 * h)


def gradient(function, x):
    return np.array([slope(function, x, unit) for unit in np.eye(len(x))])


def wanted(product, x, rows):
    direction = packed(*DIRECTION.values())
    if product == "hvp":
        return slope(lambda at: gradient(lambda y: loss(y, rows), at), x, direction)
    cotangent = DATA["w"][rows] if product == "vjp" else slope(lambda y: residual(y, rows), x, direction)
    return gradient(lambda y: np.vdot(cotangent, residual(y, rows)).real, x)


CALLS = {
    "vjp": "problem:vjp('r', problem:value('weights'))",
    "jvp": "problem:vjp('r', problem:jvp('r', d))",
    "hvp": "problem:hvp(d)",
}


def recipe_of(gp, product, rows="arange(7)", **stage):
    """Each step moves the variables a little along the product."""
    body = f"""local d = {{ problem:value('da'), problem:value('dz') }}
    problem:hvp({{ 1, 0 }})
    for i, part in ipairs({CALLS[product]}) do
      problem.variables[i].value:set(problem.variables[i].value + 1e-4 * part)
    end"""
    recipe = {
        "inputs": gp.save(**DATA, **DIRECTION),
        "variables": {"a": {"init": "a0"}, "z": {"init": "z0"}},
        "graph": {"r": f"(m[{rows}] @ (sin(a) * z))^2", "weights": f"w[{rows}]", "loss": "mean(abs2(r - 1))"},
        "outputs": {"a": "a", "z": "z"},
    }
    return scripted(gp, body, recipe=recipe, **stage)


def assert_follows(outputs, product, batches):
    x = start = packed(DATA["a0"], DATA["z0"])
    for rows in batches:
        x = x + 1e-4 * wanted(product, x, rows)
    assert np.linalg.norm(packed(outputs["a"], outputs["z"]) - x) < 1e-6 * np.linalg.norm(x - start)


BATCHES = {"rows": "item", "items": "arange(7)", "batch": 5, "shuffle": False, "steps": 4}


@pytest.mark.gpu
@pytest.mark.parametrize("product", CALLS)
def test_of_real_and_complex_variables(gp, product):
    run = gp.run(recipe_of(gp, product, steps=3), "--precision", "float64")
    assert_follows(run.outputs, product, [slice(7)] * 3)


@pytest.mark.gpu
@pytest.mark.parametrize("product, shards", [("jvp", 1), ("vjp", 1), ("hvp", 1), ("hvp", 3)])
def test_on_full_and_short_batches(gp, product, shards):
    run = gp.run(recipe_of(gp, product, shards=shards, **BATCHES), "--precision", "float64")
    assert_follows(run.outputs, product, [slice(5), slice(5, 7)] * 2)


def test_a_jacobian_of_one_shard_is_refused(gp):
    run = gp.run(recipe_of(gp, "jvp", shards=2, **BATCHES), status=2)
    assert "'r' cannot depend on 'item' in a stage with 'shards'" in run.stderr


@pytest.mark.gpu
def test_the_forward_pass_is_kept_while_the_variables_stay(gp):
    recipe = {"graph": {"loss": "sum(x^2)", "wave": "sin(x)"}}
    body = "for k = 1, 10 do state.sum = problem:jvp('wave', { k }) end; if problem.step == 5 then x:set(x + 1) end"
    run = gp.run(scripted(gp, body, recipe=recipe, steps=16), "--profile")
    assert b"backward of wave: fused(cos)" in run.read("profile/kernels")["label"]  # apart from the product
    assert run.read("provenance/evaluations") == {"fit": 16 * 11 + 2}


def test_a_product_follows_the_step_and_an_assignment(gp):
    recipe = {
        "variables": {"x": {"init": "[1, 2, 3]"}, "c": {"init": 1.0}},
        "graph": {"loss": "sum(x^2)", "timed": "exp(step / 9) * x", "grown": "exp(c) * x"},
    }
    body = "problem:log('a', gp.max(problem:jvp('timed', { 1 }))); problem:log('b', gp.max(problem:vjp('grown', 1)[1]))"
    history = gp.run(scripted(gp, body, recipe=recipe, steps=3)).history["fit"]
    np.testing.assert_allclose(history["a"], np.exp(np.arange(3) / 9), rtol=1e-6)
    history = gp.run(scripted(gp, body, recipe=recipe, steps=3, variables=["x"], assign={"c": "c + 1"})).history["fit"]
    np.testing.assert_allclose(history["b"], np.exp([1, 2, 3]), rtol=1e-6)


def test_what_does_not_depend_on_a_variable_has_a_product_of_zero(gp):
    recipe = {"graph": {"loss": "sum(x)", "fixed": "[5.0, 6, 7]"}}
    body = "x:set(x + problem:jvp('fixed', { x }) + problem:vjp('fixed', x)[1] + problem:hvp({ x })[1])"
    assert gp.run(scripted(gp, body, recipe=recipe)).outputs["x"].tolist() == [1, 2, 3]


def test_a_stage_with_no_loss_has_jacobians_but_no_hessian(gp):
    stage = {"optimizer": "./mine.lua", "variables": ["x"], "steps": 2}
    recipe = scripted(gp, "x:set(problem:vjp('twice', problem:jvp('twice', { x }))[1])") | {"stages": [stage]}
    assert gp.run(recipe).outputs["x"].tolist() == [16, 32, 48]
    recipe = scripted(gp, "problem:hvp({ x })") | {"stages": [stage]}
    assert "has no 'minimize'" in gp.run(recipe, status=2).stderr


def test_a_resumed_run_has_the_same_bits_and_counts(gp):
    recipe = recipe_of(gp, "jvp", **BATCHES)
    assert_same(in_pieces(gp, recipe, [2] * 99)[0], contents(gp.run(recipe).directory))


@pytest.mark.parametrize(
    "body, complaint",
    [
        ("problem:hvp(x)", "a list of 1"),
        ("problem:hvp({ x, x })", "a list of 1"),
        ("problem:hvp({ 'x' })", "not a string"),
        ("problem:hvp({ gp.ones({ 2 }) })", "[2]"),
        ("problem:hvp({ gp.complex(x, x) })", "cannot hold complex64"),
        ("problem:jvp('twize', { x })", "did you mean 'twice'?"),
        ("problem:jvp('twice')", "a list of 1"),
        ("problem:jvp('step', { x })", "has no derivative"),
        ("problem:vjp('twice', { x })", "not a table"),
        ("problem:vjp('twice', x, x)", "problem:vjp(name, cotangent)"),
        ("problem:evaluate('twice')", "problem:evaluate()"),
        ("problem:loss(x)", "problem:loss()"),
        ("problem:value('twice', x)", "problem:value(name)"),
        ("local first = x[1]", "cannot be indexed"),
        ("for _ in ipairs(x) do end", "cannot be indexed"),
        ("local shape = x.shape", "has no 'shape'"),
    ],
)
def test_a_mistake_names_the_script_and_line(gp, body, complaint):
    checked = gp.check(scripted(gp, body), status=2)
    assert f"mine.lua:{FIRST_LINE}:" in checked.stderr and complaint in checked.stderr
