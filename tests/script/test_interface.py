"""What a script may do with tensors and with its problem."""

import ast
import os
import re
import subprocess

import h5py
import numpy as np
import pytest

from harness import ROOT
from script.scripting import FIRST_LINE, printed, scripted

# The last two need constants, which the test has no way to hand to a script.
ONLY_IN_RECIPES, RANDOM = (
    {"at_start", "fold", "collect", "field", "len", "assume", "note", "grad", "map_prepare", "peak_list"},
    {"normal", "uniform", "poisson"},
)


def x_after(gp, body, **options):
    return gp.run(scripted(gp, body, **options)).outputs["x"].tolist()


@pytest.mark.parametrize(
    "expression",
    ["x + 1", "1 - x", "x * x", "2 / x", "-x", "x ** 2", "x ** 1.7", "2 ** x", "-x // 2", "-x % 2", "7 % x", "x / 2"],
)
def test_operators_mean_what_they_do_in_numpy(gp, expression):
    want = eval(expression, {"x": np.array([1.0, 2, 3])})
    np.testing.assert_allclose(x_after(gp, f"x:set({expression.replace('**', '^')})"), want, rtol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "body, want",
    [
        ("local old = x + 0; x:set(10); x:set(x + old)", [11, 12, 13]),
        ("local old = x:clone(); x:set(10); problem:evaluate(); x:set(old)", [1, 2, 3]),
        ("local same = x; x:set(10); x:set(same + 1)", [11, 11, 11]),
        ("local copy = x:clone(); copy:set(0)", [1, 2, 3]),
        ("problem:evaluate(); local g = v.grad * 1; x:set(5); problem:evaluate(); x:set(v.grad - g)", [8, 6, 4]),
        ("local first = problem:evaluate(); x:set(1); x:set(first - problem:loss())", [11, 11, 11]),
        ("local before = problem:value('twice'); x:set(1); x:set(before + problem:value('twice'))", [4, 6, 8]),
        ("x:set(gp.flip(x)); x:set(x + gp.roll(x, 1))", [4, 5, 3]),
        ("local a = x * 2; problem:loss(); local t = a:clone(); a:set(x); x:set(t); problem:loss(); x:set(x + a)",
         [3, 6, 9]),
        ("local s = gp.sum(x); local a = s:item(); s:set(s + 1); x:set(s:item() * a)", [42, 42, 42]),
        ("local t = {}; for i = 1, 300 do t[i] = gp.sum(x) + i end; x:set(t[300]:item() + t[1]:item())", [313] * 3),
        ("for _ = 1, 9000 do x:set(x + 1) end", [9001, 9002, 9003]),
        ("x:set(gp.where(gp.less(x, 2), gp.dot(x, x), gp.equal(x, 3)))", [14, 0, 1]),
        ("x:set(gp.sum(gp.stack({ x, 2 * x }), { axis = 0 }))", [3, 6, 9]),
        ("x:set(gp.shape(x)[1] + gp.size(x) + gp.zeros_like(x))", [6, 6, 6]),
        ("x:set(gp.compress(gp.less(0, x), x))", [1, 2, 3]),
        ("x:set(gp.soft_threshold(x, 1.5))", [0, 0.5, 1.5]),
    ],
)  # fmt: skip
def test_arithmetic_sees_the_values_of_its_time(gp, body, want):
    assert x_after(gp, body) == want


def for_both(node, graph):
    """An argument of an op's example, in Lua and for the recipe. Tensors become nodes of the graph."""
    if isinstance(node, ast.List):
        items = [for_both(item, graph) for item in node.elts]
        return "{" + ", ".join(lua for lua, _ in items) + "}", "[" + ", ".join(text for _, text in items) + "]"
    text = ast.unparse(node)
    if re.fullmatch(r"-?[\d.e-]+|'.*'|true|false", text):
        return text, text
    name = f"n{len(graph)}"
    graph[name] = text
    return f"problem:value('{name}')", name


@pytest.mark.heavy
def test_every_op_gives_a_script_what_it_gives_a_recipe(gp):
    listing = gp.command("ops").stdout.split("file formats:")[0]
    graph, lines = {"loss": "sum(x^2)"}, []
    for name in sorted(set(re.findall(r"^  (\w+) ", listing, re.MULTILINE)) - ONLY_IN_RECIPES):
        lines.append(f"assert(gp.{name})")
        page = gp.command("ops", name).stdout
        example, output = re.search(r"example: (.*)", page), re.search(r"output (\w+):", page)
        call = example and ast.parse(example[1]).body[0].value
        if not call or name in RANDOM or call.args or not all(item.arg for item in call.keywords):
            continue
        arguments = {item.arg: for_both(item.value, graph) for item in call.keywords}
        graph[f"of_{name}"] = f"{name}({', '.join(f'{key}={text}' for key, (_, text) in arguments.items())})"
        settings = ", ".join(f"['{key}'] = {lua}" for key, (lua, _) in arguments.items())
        lines.append(f"compare('{name}', gp.{name}({{ {settings} }}), '{output and output[1]}')")
    compare = """local function compare(name, got, output)
      got = type(got) == 'table' and got[output] or got
      local got, want = gp.multiply(got, 1.0), problem:value('of_' .. name) * 1.0
      print('>', name, (gp.norm(got - want) - 1e-5 * gp.norm(want)):item() <= 0)
    end """
    results = printed(gp.run(scripted(gp, compare + "\n".join(lines), recipe={"graph": graph})))
    assert len(results) > 80
    assert [line for line in results if not line.endswith("true")] == []


def test_a_complex_variable_arrives_as_real_pairs(gp):
    recipe = {"variables": {"x": {"init": "[1 + 2j, 3j]"}}, "graph": {"loss": "sum(abs2(x - 1))"}}
    body = "print('>', v.complex, x); problem:evaluate(); x:set(gp.flip(v.grad, { axis = -1 }))"
    run = gp.run(scripted(gp, body, recipe=recipe))
    assert printed(run) == ["true\ttensor of float32 [2, 2]"]
    assert run.outputs["x"].tolist() == [4, 6 - 2j]


def test_variables_have_names_bounds_and_options_in_the_recipes_order(gp):
    recipe = {
        "variables": {"z": {"init": 1, "min": -1}, "a": {"init": 1, "max": 4}, "idle": {"init": 1}},
        "graph": {"loss": "a * z"},
        "outputs": {"z": "z", "a": "a"},
    }
    body = """for _, w in ipairs(problem.variables) do
        print('>', w.name, w.min and w.min:item(), w.max and w.max:item(), w.options.n, w.options.word, w.options.on)
        w.value:set(w.options.n)
    end"""
    defaults = "{ n = 0, word = 'x', on = false }"
    run = gp.run(scripted(gp, body, defaults, recipe, options={"n": -7, "word": "no", "on": 1}))
    assert printed(run) == ["z\t-1.0\tnil\t-7\tno\ttrue", "a\tnil\t4.0\t-7\tno\ttrue"]
    assert run.outputs == {"z": -1, "a": -7}


@pytest.mark.parametrize(
    "body, want",
    [
        ("x:set(x + 5); problem:evaluate()", [4, 4, 4]),
        ("x:set(gp.maximum(x + 5, v.min)); problem:evaluate()", [4, 4, 4]),
        ("x:set(gp.minimum(x - 5, v.max)); problem:evaluate()", [0, 0, 0]),
        ("x:set(gp.minimum(gp.maximum(x + 5, v.min), 9)); problem:evaluate()", [4, 4, 4]),
        ("x:set(gp.minimum(gp.maximum(x + 2, v.min), v.max)); problem:evaluate()", [3, 4, 4]),
    ],
)
def test_bounds_hold_after_a_step_that_ends_with_an_evaluation(gp, body, want):
    assert x_after(gp, body, recipe={"variables": {"x": {"init": "[1, 2, 3]", "min": 0, "max": 4}}}) == want


def test_state_lasts_for_one_run_of_a_stage(gp):
    body = """state.count = (state.count or 0) + 1
    v.state.deep = v.state.deep or { { sum = gp.zeros_like(x) } }
    v.state.deep[1].sum = v.state.deep[1].sum + 1
    x:set(x + v.state.deep[1].sum)
    print('>', problem.step, state.count)"""
    recipe = scripted(gp, body, steps=3)
    run = gp.run(recipe | {"stages": [{"repeat": 2, "stages": recipe["stages"]}]})
    assert printed(run) == ["0\t1", "1\t2", "2\t3"] * 2
    assert run.outputs["x"].tolist() == [13, 14, 15]


@pytest.mark.gpu
def test_the_first_evaluation_is_logged_and_an_unchanged_one_is_free(gp):
    body = """problem:evaluate(); problem:evaluate()
    problem:log('total', gp.sum(x))
    if problem.step == 1 then problem:log('once', 7) end
    x:set(x + 1); problem:evaluate()
    if problem.step == 2 then problem:stop('enough') end"""
    run = gp.run(scripted(gp, body, steps=10))
    history = run.history["fit"]
    assert history["loss"].tolist() == [14, 29, 50]
    assert history["total"].tolist() == [6, 9, 12]
    np.testing.assert_array_equal(history["once"], [np.nan, 7, np.nan])
    assert run.read("provenance/evaluations") == {"fit": 4}
    assert "stopped at step 2: enough" in run.stderr


@pytest.mark.gpu
def test_only_the_first_loss_of_a_step_must_be_finite(gp):
    recipe = {"graph": {"loss": "sum(log(x))"}}
    trial = "problem:evaluate(); x:set(-x); local loss = problem:evaluate():item(); assert(loss ~= loss); x:set(-x)"
    assert x_after(gp, trial, recipe=recipe, steps=3) == [1, 2, 3]
    run = gp.run(scripted(gp, "problem:evaluate(); x:set(x - 0.3)", recipe=recipe, steps=50), status=1)
    assert "at step 4 of stage 'fit', 'loss' is not finite" in run.stderr


@pytest.mark.parametrize(
    "body, complaint",
    [
        ("local y = = 1", "unexpected symbol"),
        ("local y = state.absent + 1", "attempt to perform arithmetic on a nil value (field 'absent')"),
        ("error('my own words')", "my own words"),
        ("error({})", "not a text"),
        ("if x < 1 then end", "use gp.less"),
        ("if 1 >= x then end", "use gp.less"),
        ("x:item()", "item() needs one real number"),
        ("x:set(gp.zeros({ 2 }))", "[2]"),
        ("x:set(x + gp.zeros({ 2 }))", "[2]"),
        ("x:set(gp.complex(x, x))", "cannot hold complex64"),
        ("x:set('text')", "tensor or number expected"),
        ("x:set(x * state.absent)", "multiply"),
        ("x.set(1, 2)", "tensor expected"),
        ("v.value = x + 1", "use v.value:set"),
        ("gp.sqrtt(x)", "did you mean 'sqrt'?"),
        ("gp.sum(x, { axes = 0 })", "did you mean 'axis'?"),
        ("gp.sum(print)", "not a function"),
        ("local t = {}; t[1] = t; gp.sum(t)", "not a table"),
        ("problem:value('twize')", "did you mean 'twice'?"),
        ("problem:log('loss', 1)", "cannot be logged"),
        ("problem:log('all', x)", "only one real number"),
        ("require('absent')", "no module 'absent'"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
    ],
)
def test_a_mistake_names_the_script_and_line(gp, body, complaint):
    recipe = scripted(gp, f"\n{body}")
    checked, run = gp.check(recipe, status=2), gp.run(recipe, status=2)
    assert f"mine.lua:{FIRST_LINE + 1}:" in run.stderr
    assert complaint in run.stderr
    assert checked.stderr == run.stderr
    assert not run.directory.exists()


def test_a_late_mistake_leaves_no_result(gp):
    run = gp.run(scripted(gp, "assert(problem.step < 50, 'late')", steps=100), status=2)
    assert f"mine.lua:{FIRST_LINE}:" in run.stderr
    assert not (run.directory / "result.h5").exists()


@pytest.mark.parametrize("text", ["", "return 1", "return { defaults = {} }", "return { step = print, defaults = 1 }"])
def test_a_script_must_return_an_optimiser(gp, text):
    recipe = scripted(gp, "")
    gp.write("mine.lua", text)
    assert re.search(r"mine.lua:1.*must (return|be) a table", gp.run(recipe, status=2).stderr)


def test_require_finds_files_beside_the_script_and_shipped_ones_once(gp):
    gp.write("opt/parts/rate.lua", "print('> loaded'); return require('half')")
    gp.write("opt/parts/half.lua", "return 0.5")
    gp.write(
        "opt/mine.lua",
        """local sgd = require('sgd')
        return { defaults = sgd.defaults, step = function(problem, state, options)
          problem.variables[1].options.lr = require('parts.rate') * require('parts.rate')
          sgd.step(problem, state, options)
        end }""",
    )
    run = gp.run(scripted(gp, "", optimizer="opt/mine.lua"))
    assert printed(run) == ["loaded"]
    assert run.outputs["x"].tolist() == [0.5, 1, 1.5]


@pytest.mark.parametrize(
    "helper, complaint", [("\nerror('inside')", "inside"), ("\nrequire('helper')", "requires itself"), ("\n(", "near")]
)
def test_a_mistake_in_a_required_file_names_that_file(gp, helper, complaint):
    gp.write("helper.lua", helper)
    assert re.search(f"helper.lua:2:.*{complaint}", gp.run(scripted(gp, "require('helper')"), status=2).stderr)


def test_a_users_adam_is_one_kernel_for_each_variable(gp):
    recipe = {"variables": {"x": {"init": 1, "shape": [300]}, "y": {"init": 1, "shape": [40, 5], "min": 0}}}
    recipe["graph"] = {"loss": "sum(x^2) + sum(y^2)"}
    script = str(ROOT / "bench" / "engine" / "user_adam.lua")
    run = gp.run(scripted(gp, "", recipe=recipe, optimizer=script, steps=20), "--profile")
    assert list(run.read("profile/kernels")["phase"]).count(b"fit: update") == 2


def peak_memory(gp, recipe):
    """Of the host and of the device, in bytes."""
    words = [gp.program, "run", gp.recipe(recipe), "-o", "run", "--force", "--quiet", "--device", gp.device]
    with subprocess.Popen(words, cwd=gp.folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    with h5py.File(gp.folder / "run" / "result.h5") as result:
        return 1024 * usage.ru_maxrss, result["provenance/peak_memory"][()]


def test_tables_made_from_the_variables_do_not_outlive_their_stage(gp):
    def recipe(rounds):
        graph = {"loss": "sum((x[at_start(x) > 0] - 0.1)^2) + sum((x - 1)^2)"}
        stage = {"minimize": "loss", "optimizer": "adam", "options": {"lr": 0.01}, "steps": 2}
        variables = {"x": {"init": "normal(size=[50000])"}}
        return {"variables": variables, "graph": graph, "stages": [{"repeat": rounds, "stages": [stage]}]}

    assert peak_memory(gp, recipe(12))[1] < 1.2 * peak_memory(gp, recipe(2))[1]


@pytest.mark.heavy
def test_memory_stays_flat_over_100000_steps(gp):
    body = """problem:evaluate()
    state.recent = state.recent or {}
    state.recent[problem.step % 3 + 1] = v.grad * (1 / (1 + problem.step))
    state.size = gp.sum(gp.abs(x), { axis = 0 })
    x:set(gp.soft_threshold(x, 1e-9 * problem.step) + gp.normal(0, 1e-3, { 3 }))
    x:set(x - 1e-3 * gp.clip(v.grad, -1, math.random()))"""
    short, long = (peak_memory(gp, scripted(gp, body, steps=steps, log_every=1000)) for steps in (2000, 100_000))
    assert long[0] < short[0] + 1e6
    assert long[1] == short[1]
