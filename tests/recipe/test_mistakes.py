"""A mistake gives file, line, column and cause, once, and writes nothing."""

import json
import re

import numpy as np
import pytest

STAGE = "variables:\n  x: {init: 1, shape: [2]}\nstages:\n  - optimizer: adam\n    steps: 1\n"

# The recipe after its first line, with § where the error must point; and its cause.
MISTAKES = [
    ("§ouputs:\n  y: 1\n", "did you mean 'outputs'"),
    ("§grahp:\n  a: 1\noutputs:\n  y: a\n", "did you mean 'graph'"),
    ("graph:\n  r:\n    op: tv\n    volume: ones([2, 2, 2])\n    §knd: iso\n", "'knd'; did you mean 'kind'?"),
    ("graph:\n  r:\n    op: tv\n    volume: ones([2, 2, 2])\n    kind: §isoo\noutputs: {r: r}\n", "did you mean 'iso'"),
    ("graph:\n  r: {op: §tvv, volume: 1}\n", "did you mean 'tv'"),
    ("graph:\n  a: ones(2) §+ ones(3)\n  b: a * 2\noutputs: {a: a, b: b}\n", "[2]"),
    ("graph:\n  width: 1\noutputs:\n  y: 2 * §widht\n", "did you mean 'width'"),
    ("graph:\n  a: b + 1\n  b: 2 * §a\noutputs: {y: a}\n", "a -> b -> a"),
    ("variables:\n  x: {init: §x}\noutputs: {y: x}\n", "x -> x"),
    ("graph:\n  a: 1\n  §a: 2\n", "line 3"),
    ("params:\n  a: 1\ngraph:\n  §a: 2\n", "already defined on line 3"),
    ("graph:\n  a: 1\n  §a.b: 2\n", "cannot have members"),
    ("graph:\n  §step: 1\n", "reserved"),
    ("graph:\n  §2x: 1\n", "does not start with a digit"),
    ("inputs:\n  x: {file: data.h5, dataset: §/imgaes}\noutputs: {y: x, z: 2 * x}\n", "did you mean '/images'"),
    ("inputs:\n  x: {file: §absent.h5}\noutputs: {y: x}\n", "No such file"),
    ("inputs:\n  x: {file: data.h5, §datset: images}\noutputs: {y: x + 1}\n", "did you mean 'dataset'"),
    ('inputs:\n  x: {file: §"${dta}"}\nparams: {data: a}\noutputs: {y: x}\n', "did you mean 'data'"),
    ("inputs:\n  x: {file: data.h5, dtype: §float16}\noutputs: {y: x}\n", "cannot be 'float16'"),
    ("graph:\n  a: [1, 2] §* 2\n", "starts with a bracket or a quote needs double quotes"),
    ("graph:\n  a: 'iso' §== kind\n", "starts with a bracket or a quote needs double quotes"),
    ("graph:\n  a: x[1§: 3]\n", "contains ': ' needs double quotes"),
    ("outputs:\n  y: {value: §sum(x, axis=0)}\n", "commas or brackets needs double quotes"),
    ("outputs:\n  y: {value: x§[0]}\n", "commas or brackets needs double quotes"),
    ("inputs:\n  x: {file: $§{data}}\n", "needs double quotes"),
    ("graph:\n§\ta: 1\n", "not tabs"),
    ("graph:\n  a: 1\n§\tb: 1\n", "not tabs"),
    ("graph:\n§\u00a0\u00a0a: 1\n", "no-break space"),
    ("seed:§\u00a01 # one:\u00a0\ngraph: {}\n", "no-break space"),
    ("variables:\n  x: {§init:1}\n", "space after the colon"),
    ("outputs:\n  y: 2 §\u2212 1\n", "typeset minus"),
    ("outputs:\n  y: (1 + 2§\n", "expected ')'"),
    ("outputs:\n  y: 1 < 2 §< 3\n", "do not chain"),
    ("outputs:\n  y: true §& false\n", "use and, or, not"),
    ("outputs:\n  y: §0x10\n", "decimal"),
    ("outputs:\n  y: 1 if ones(2) §> 0 else 2\n", "one constant"),
    ("outputs:\n  y: sum(**§3)\n", "spreads a record"),
    ("outputs:\n  y: §item\n", "only in a stage with 'items'"),
    ("blocks:\n  f: {args: [a], result: a}\noutputs:\n  y: §f()\n", "needs 'a'"),
    ("blocks:\n  f: {args: [a], result: a}\noutputs:\n  y: f(1, §2)\n", "too many"),
    ("blocks:\n  f: {args: [a], result: §b}\n", "'b' is not defined"),
    ("outputs:\n  y: §relative_error(ones(2), ones(3))\n", "[3]"),
    ("variables:\n  x: {init: §ones(3), shape: [2]}\noutputs: {y: x}\n", "[3]"),
    ("variables:\n  x: {init: 0, min: 2, max: §1}\noutputs: {y: x}\n", "above its max"),
    ("variables:\n  x: {init: 0, §shpe: [2]}\noutputs:\n  y: x[1]\n", "did you mean 'shape'"),
    ("variables:\n  x: {init: 0, shape: §-2}\noutputs: {y: x}\n", "negative"),
    ("graph: {c: 1}\nstages:\n  - assign: {§c: 2}\n", "not a variable"),
    (STAGE + "    minimize: §x\n", "[2]"),
    (STAGE + "    §minimise: sum(x)\n", "did you mean 'minimize'"),
    (STAGE + "    minimize: sum(x)\n    when: x§[0]\n", "one constant"),
    ("stages:\n  - §asign: {}\n", "did you mean 'assign'"),
    ("include: §tomo_vt\n", "did you mean 'tomo_tv'"),
    ("include: §recipe.yaml\n", "cycle"),
    ("seed: §lucky\n", "whole number"),
    ("---\n§gradpipe: 1\n", "second document"),
]  # fmt: skip


def errors(done):
    return re.findall(r"^(\S+?):(\d+):(\d+): error: (.*)", done.stderr, re.MULTILINE)


def place(marked):
    before = marked[: marked.index("§")].split("\n")
    return "recipe.yaml", str(len(before)), str(len(before[-1]) + 1)


@pytest.mark.parametrize(("marked", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_mistake(gp, marked, cause):
    gp.save(images=np.ones(3))
    marked = "gradpipe: 1\n" + marked
    done = gp.run(marked.replace("§", ""), status=2)
    assert [error[:3] for error in errors(done)] == [place(marked)], done.stderr
    assert cause in errors(done)[0][3]
    assert not done.directory.exists() and not done.stdout
    assert gp.check("recipe.yaml", status=2).stderr == done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n", "empty"), ("gradpipe: 2\n", "version 1"), ("graph: {}\n", "gradpipe: 1"), ("- a\n", "gradpipe: 1")],
)
def test_not_a_recipe(gp, text, cause):
    assert cause in gp.check(text, status=2).stderr


def test_the_line_is_shown_and_underlined(gp):
    assert gp.check("gradpipe: 1\ngraph:\n  a: 1\n  b: a + nope\n", status=2).stderr.splitlines()[1:] == [
        "    4 |   b: a + nope",
        "      |          ^~~~",
    ]


def test_several_mistakes_at_once(gp):
    recipe = """gradpipe: 1
params:
  n: {default: 1, hlep: a count}
inputs:
  data: {file: absent.h5}
graph:
  a: ones(2) + ones(3)
  b: sqr(2)
  c: a + b + data
  d: reshape(ones(4), [3])
outputs:
  c: c
  d: d + c
"""
    assert sorted(int(line) for _, line, _, _ in errors(gp.check(recipe, status=2))) == [3, 5, 7, 8, 10]


def test_a_mistake_in_a_block_also_names_the_call(gp):
    recipe = """gradpipe: 1
blocks:
  shifted: {args: [x], result: x + ones(2)}
outputs:
  fine: shifted(1)
  wrong: shifted(ones(3))
"""
    done = gp.check(recipe, status=2)
    assert [line for _, line, _, _ in errors(done)] == ["3"] and "recipe.yaml:6:10: note:" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le", "utf-32-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_positions_in_any_encoding(gp, encoding, newline):
    marked = "gradpipe: 1\ndescription: 5 \u00c5 \U0001f52c\noutputs: {a: \"'\u00b5' == '\u00b5'\", b: 1 + §nope}\n"
    (gp.folder / "recipe.yaml").write_bytes(
        ("\ufeff" + marked).replace("§", "").replace("\n", newline).encode(encoding)
    )
    assert [error[:3] for error in errors(gp.check("recipe.yaml", status=2))] == [place(marked)]


@pytest.mark.parametrize(
    "scalar",
    [
        '"[1, 2][0] + §nope"',
        "'''a'' == ''a'' and §nope'",
        '"\\"a\\" == \\"a\\" and §nope"',
        ">\n    1 +\n    2 * §nope",
        ">- # no, not one\n    §nope + 1",
        "|\n    1 +\n\n    §nope",
        "1 +\n    §nope",
        "&name §nope",
        '"1 +\\n §nope"',
    ],
)
def test_positions_in_any_style_of_scalar(gp, scalar):
    marked = f"gradpipe: 1\noutputs:\n  y: {scalar}\n"
    assert [error[:3] for error in errors(gp.check(marked.replace("§", ""), status=2))] == [place(marked)]


def test_latin_1_is_refused_with_its_line_unless_it_is_in_a_comment(gp):
    (gp.folder / "recipe.yaml").write_bytes(b"gradpipe: 1\n# 5 \xb5m\noutputs: {y: 1}\n")
    assert gp.run("recipe.yaml").outputs["y"] == 1
    (gp.folder / "recipe.yaml").write_bytes(b"gradpipe: 1\ndescription: 5 \xb5m\n")
    assert "recipe.yaml:2:14: error: this text is not UTF-8" in gp.check("recipe.yaml", status=2).stderr


def bomb():
    levels = [f"  a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]" for i in range(9)]
    return "graph:\n  a0: &a0 1\n" + "\n".join(levels)


def doubling_blocks():
    blocks = {f"f{i}": {"args": ["x"], "result": f"f{i + 1}(x) + f{i + 1}(x)"} for i in range(30)}
    return "blocks: " + json.dumps(blocks | {"f30": {"args": ["x"], "result": "x"}}) + "\noutputs: {y: f0(1)}"


LIMITS = {
    "size": (lambda: "#" + "x" * (16 << 20), "16 MiB"),
    "nesting": (lambda: "graph: " + "[" * 50000, "64"),
    "aliases": (bomb, "million values"),
    "brackets": (lambda: "outputs:\n  y: " + "(" * 50000 + "1", "256"),
    "signs": (lambda: "outputs:\n  y: " + "-" * 50000 + "1", "256"),
    "powers": (lambda: "outputs:\n  y: 1" + "^1" * 50000, "256"),
    "indices": (lambda: "outputs:\n  y: pi" + "[...]" * 50000, "256"),
    "recursion": (lambda: "blocks:\n  f: {args: [x], result: f(x) + f(x)}\noutputs: {y: f(1)}", "32"),
    "calls": (doubling_blocks, "million nodes"),
    "fold": (lambda: "outputs:\n  y: fold(maximum, 0, zeros(10^9))", "million nodes"),
    "rank": (lambda: f"outputs:\n  y: zeros({[1] * 17})", "16"),
    "new axes": (lambda: "outputs:\n  y: pi[" + "None, " * 17 + "]", "16"),
    "variable rank": (lambda: f"variables:\n  x: {{init: 0, shape: {[1] * 17}}}\noutputs: {{y: x}}", "16"),
    "elements": (lambda: "outputs:\n  y: zeros([2^31, 2^31, 2^31])", "2^40"),
    "broadcast": (lambda: "outputs:\n  y: zeros([2^30, 1]) + zeros(2^30)", "2^40"),
    "variable size": (lambda: "variables:\n  x: {init: 0, shape: [2^40, 2^40]}\noutputs: {y: x}", "2^40"),
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.heavy] * (n == "calls")) for n in LIMITS])
def test_limits_are_refused_quickly(gp, name):
    make, cause = LIMITS[name]
    caps = ["prlimit", "--cpu=10", *([] if gp.is_sanitized else [f"--data={2 << 30}"])]
    done = gp.check(f"gradpipe: 1\n{make()}\n", status=2, prefix=caps)
    assert re.search(f"error: .*limit of .*{re.escape(cause)}", done.stderr) and len(done.stderr) < 2000, done.stderr


def test_includes_are_limited_to_32_deep(gp):
    for level in range(33):
        gp.write(f"{level}.yaml", f"gradpipe: 1\ninclude: {level + 1}.yaml\n")
    gp.write("33.yaml", "gradpipe: 1\n")
    gp.check("1.yaml")
    assert "limit of 32" in gp.check("0.yaml", status=2).stderr


@pytest.mark.heavy
def test_a_long_chain_of_nodes_may_be_written_last_node_first(gp):
    count = 100_000
    graph = {f"n{i}": f"n{i - 1} + 1" for i in range(count, 0, -1)}
    recipe = {"variables": {"n0": {"init": "zeros(3)"}}, "graph": graph, "outputs": {"y": f"n{count}"}}
    assert gp.run(recipe).outputs["y"].tolist() == [count] * 3
