"""gp.grad, gp.vjp and gp.jvp, and the recipe's blocks, in a script. x is [1, 2, 3]."""

import numpy as np
import pytest

from script.scripting import FIRST_LINE, scripted

X = np.array([1.0, 2, 3])
RECIPE = {
    "params": {"gain": 3},
    "variables": {"x": {"init": "[1, 2, 3]"}, "offset": {"init": 10.0}},
    "blocks": {
        "scaled": {"args": ["u", "c"], "result": "gain * u^2 + c"},
        "shifted": {"args": ["u"], "result": "u + offset"},
        "coupled": {"args": ["u"], "result": "u * twice"},
        "masked": {"args": ["u"], "result": "where([true, false, true], u, 0) + [1, 0, 0] * (u + zeros([3]))"},
        "slope": {"args": ["y", "u"], "result": "grad(y, u)"},
        "transposed": {"args": ["u", "w"], "result": "vjp(cumsum(u), u, w)"},
        "head": {"args": ["u", "n"], "result": "sum(u[:n]) * twice"},
        "timed": {"args": ["u"], "result": "u + step"},
        "moved": {"args": [], "result": "x - first"},
        "lost": {"args": [], "result": "x - at_start(x)"},
        "wrong": {"args": ["u"], "result": "u + unfit"},
    },
    "graph": {
        "loss": "sum(x^2)",
        "twice": "2 * x",
        "data": "[4.0, 4, 4]",
        "first": "at_start(x)",
        "unfit": "x + [1, 2]",
    },
}


def x_after(gp, body, **stage):
    return gp.run(scripted(gp, body, recipe=RECIPE, **stage)).outputs["x"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    "body, want",
    [
        ("x:set(gp.grad(gp.sum(x^3), x))", 3 * X**2),
        ("x:set(gp.vjp(gp.cumsum(x), x, x))", [6, 5, 3]),
        ("x:set(gp.jvp(gp.grad(gp.sum(x^3), x), x, 2))", 12 * X),
        ("local u = 2 * x; x:set(gp.grad(gp.sum(u^2), u))", 4 * X),
        ("local u = 2 * x; problem:loss(); x:set(gp.grad(gp.sum(u * x), u))", X),
        ("x:set(x + 1); x:set(gp.grad(gp.sum(x^2), x))", 2 * X + 2),
        ("local old = x^2; x:set(x + 1); problem:loss(); x:set(gp.grad(gp.sum(old * x), x))", X**2),
        ("x:set(gp.grad(gp.sum((x - problem:value('data'))^2), x))", 2 * (X - 4)),
        ("problem:evaluate(); x:set(gp.grad(gp.dot(gp.detach(v.grad), x), x))", 2 * X),
        ("local z = gp.zeros_like(x); problem:loss(); x:set(gp.grad(gp.sum((x - z)^2), x))", 2 * X),
        ("local big = gp.less(1, x); problem:loss(); x:set(gp.grad(gp.sum(big * x), x))", [0, 1, 1]),
        ("x:set(gp.grad(gp.sum(gp.floor(x)), x))", [0, 0, 0]),
        # Equal tensors have their own derivatives.
        ("local u = x:clone(); x:set(gp.grad(gp.dot(u, x), u))", X),
        ("local a, b = x * x, x * x; x:set(gp.grad(gp.dot(a, b), a))", X**2),
        ("local u, w = gp.zeros_like(x), gp.zeros_like(x); x:set(gp.grad(gp.dot(u + 5 * w, x), u))", X),
        ("local c = gp.exp(gp.zeros_like(x)); problem:loss(); local u = gp.zeros_like(x)\n"
         "x:set(gp.grad(gp.dot(u + c, x), u))", X),
        # Blocks.
        ("x:set(gp.scaled(x, { c = 1 }))", 3 * X**2 + 1),
        ("x:set(gp.shifted(x))", X + 10),
        ("x:set(gp.head(x, 2))", 6 * X),
        ("local y = gp.coupled(1); x:set(5); x:set(y + gp.coupled(1))", 2 * X + 10),
        ("x:set(gp.grad(gp.sum(gp.coupled(x)), x))", 4 * X),
        ("local u = gp.zeros_like(x); x:set(gp.vjp(gp.masked(u), u, x))", [2, 0, 3]),
        ("x:set(gp.slope(gp.sum(x^2), x))", 2 * X),
        ("local w = x^2; problem:loss(); x:set(gp.transposed(x, w))", [14, 13, 9]),
        ("x:set(3 * x); x:set(gp.moved())", 2 * X),
        ("gp.coupled(x + 1); x:set(problem:value('twice'))", 2 * X),
    ],
)  # fmt: skip
def test_right_values_and_derivatives(gp, body, want):
    np.testing.assert_allclose(x_after(gp, body), want, rtol=1e-6)


def test_what_an_earlier_step_left_is_a_constant(gp):
    body = "if state.y then x:set(gp.grad(gp.dot(state.y, x), x)) else state.y = x^2 end"
    np.testing.assert_array_equal(x_after(gp, body, steps=2), X**2)


CUT, APART = "already computed", "does not lead back to x"


@pytest.mark.parametrize(
    "body, complaint",
    [
        ("local y = gp.sum(x^2); y:item(); gp.grad(y, x)", CUT),
        ("gp.grad(problem:loss(), x)", CUT),
        ("gp.grad(problem:loss() + gp.sum(x), x)", CUT),
        ("gp.vjp(x + problem:value('twice'), x, 1)", CUT),
        ("problem:evaluate(); gp.jvp(v.grad + x, x, 1)", CUT),
        ("problem:evaluate(); local g = 2 * v.grad; problem:loss(); gp.jvp(g + x, x, 1)", CUT),
        ("gp.jvp(problem:hvp({ 1 })[1] + x, x, 1)", CUT),
        ("local d = x + 1; gp.jvp(problem:jvp('twice', { d }) + d, d, 1)", CUT),
        ("local a = x^2; problem:loss(); gp.grad(gp.sum(a + x), x)", CUT),
        ("local a = x^2; problem:loss(); a = a + 1; problem:loss(); problem:loss(); gp.grad(gp.sum(a + x), x)", CUT),
        ("local u = 2 * x; local a = u^2; problem:loss(); gp.grad(gp.sum(a + u), u)", CUT),
        ("local u = gp.ones({ 3 }); local a = u^2; problem:loss(); gp.grad(gp.sum(a + u), u)", CUT),
        ("local a = x^2; for _ = 1, 9000 do a = a + 1 end; gp.grad(gp.sum(a + x), x)", CUT),
        ("local a = x^2; problem:loss(); gp.slope(gp.sum(a + x), x)", CUT),
        ("gp.grad(gp.sum(x^2), x); gp.slope(problem:loss(), x)", CUT),
        ("gp.grad(gp.sum(gp.ones({ 3 })), x)", APART),
        ("local y = gp.sum(x^2); x:set(x + 1); gp.grad(y, x)", APART),
        ("gp.vjp(x^2, x:clone(), 1)", APART),
        ("gp.grad(gp.sum(x), 2.0)", APART),
        ("gp.scald(x, 1)", "did you mean 'scaled'?"),
        ("gp.scaled(x)", "needs 'c'"),
        ("gp.lost()", "give at_start(...) a node of its own"),
    ],
)
def test_a_derivative_that_would_lack_a_term_is_refused(gp, body, complaint):
    run = gp.run(scripted(gp, body, recipe=RECIPE), status=2)
    assert f"mine.lua:{FIRST_LINE}:" in run.stderr and complaint in run.stderr


def test_a_mistake_in_what_a_block_reads_is_reported(gp):
    assert "[1, 2]" in gp.run(scripted(gp, "gp.wrong(x)", recipe=RECIPE), status=2).stderr


@pytest.mark.gpu
def test_a_block_follows_the_step_and_the_batch(gp):
    np.testing.assert_array_equal(x_after(gp, "x:set(gp.timed(x))", steps=4), X + 6)
    recipe = {"blocks": {"picked": {"args": ["u"], "result": "u + sum(10^item)"}}}
    stage = {"items": "arange(3)", "batch": 2, "shuffle": False, "steps": 3}
    assert gp.run(scripted(gp, "x:set(gp.picked(x))", recipe=recipe, **stage)).outputs["x"].tolist() == [123, 124, 125]


def test_a_block_reads_a_complex_variable_as_complex(gp):
    recipe = {
        "variables": {"x": {"init": "[1 + 2j, 3j]"}},
        "graph": {"loss": "sum(abs2(x))"},
        "blocks": {"energy": {"args": [], "result": "sum(abs2(x * x))"}},
    }
    z = 2 * np.array([1 + 2j, 3j])
    run = gp.run(scripted(gp, "x:set(2 * x); x:set(gp.grad(gp.energy(), x))", recipe=recipe))
    np.testing.assert_allclose(run.outputs["x"], 4 * abs(z) ** 2 * z, rtol=1e-6)


def test_a_draw_in_a_block_needs_a_key(gp):
    blocks = {
        "keyed": {"args": ["k"], "result": "normal(size=[3], key=k)"},
        "keyless": {"args": [], "result": "normal(size=[3])"},
    }
    run = gp.run(scripted(gp, "x:set(gp.keyed(1) - gp.keyed(2))", recipe={"blocks": blocks}))
    assert run.outputs["x"].all()
    assert "key=step" in gp.run(scripted(gp, "gp.keyless()", recipe={"blocks": blocks}), status=2).stderr


def test_a_name_of_both_a_block_and_a_shipped_function_is_refused(gp):
    recipe = {"blocks": {"maximum": {"args": ["a", "b"], "result": "a * b"}}}
    gp.refuses(scripted(gp, "x:set(gp.maximum(x, 2))", recipe=recipe), "gp.maximum could mean .* rename the block")
