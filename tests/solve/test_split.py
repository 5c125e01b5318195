"""Stages that run for each part of the data: their values, and that ranks and interruptions do not change them."""

import itertools
import re

import numpy as np
import pytest

from harness import listing
from runs import STOPPED, assert_same, contents, in_pieces, mpirun

DATA = np.random.default_rng(0).normal(size=(11, 5))


def splitting(gp, *later, batch=4, **keys):
    """Each part descends on its own rows. `gain` is set before the parts, and changed within each."""
    fit = {"name": "fit", "minimize": "sum((x - gain * data[rows])^2)", "variables": ["x"], "steps": 3}
    fit |= {"optimizer": "sgd", "options": {"lr": 0.25}, "log": {"first": "rows[0]"}}
    split = {"name": "parts", "split": "rows", "batch": batch, "stages": [{"assign": {"gain": "gain + 1"}}, fit]}
    return {
        "inputs": gp.save(data=DATA),
        "variables": {"x": {"init": "0 * data[rows]"}, "gain": {"init": 1.0}, "sizes": {"init": 0}, "y": {"init": 0}},
        "graph": {"rows": "arange(shape(data)[0])"},
        "stages": [{"assign": {"gain": 3}}, split | {"keep": {"x": "x", "sizes": "[size(rows)]"}} | keys, *later],
        "outputs": {"x": {"value": "x", "file": "x.h5"}, "gain": "gain", "sizes": "sizes", "y": "y", "rows": "rows"},
    }


LATER = {"name": "later", "minimize": "(y - sum(x))^2", "optimizer": "sgd", "options": {"lr": 0.25}, "steps": 3}


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison stream"])
@pytest.mark.parametrize(("batch", "sizes"), [(4, [4, 4, 3]), (1, [1] * 11), (11, [11]), (99, [11])])
def test_each_part_starts_afresh_and_what_it_keeps_is_joined(gp, batch, sizes, debug):
    done = gp.run(splitting(gp, LATER, batch=batch), debug=debug)
    out = done.outputs
    assert out["x"] == pytest.approx(4 * DATA * 7 / 8, rel=1e-6)
    assert out["y"] == pytest.approx(out["x"].sum() * 7 / 8, rel=1e-5)
    assert (out["gain"], out["sizes"].tolist(), out["rows"].tolist()) == (3, sizes, list(range(11)))
    assert done.history["fit"]["first"].tolist() == np.repeat(np.cumsum([0, *sizes[:-1]]), 3).tolist()
    assert listing(done.directory) == ["report.html", "result.h5", "x.h5"]


def test_with_no_batch_the_stages_run_once_and_keep_their_variables(gp):
    out = gp.run(splitting(gp, {"assign": {"x": "-x"}}, batch=None)).outputs
    assert out["x"] == pytest.approx(-4 * DATA * 7 / 8, rel=1e-6) and (out["gain"], out["sizes"]) == (4, 0)


def test_a_variable_that_a_check_cannot_foresee_starts_afresh_too(gp):
    recipe = splitting(gp, stages=[{"when": "at_start(gain) > 0", "assign": {"y": "y + 1"}}], keep={"sizes": "[y]"})
    assert gp.run(recipe | {"outputs": {"sizes": "sizes"}}).outputs["sizes"].tolist() == [1, 1, 1]


def test_parts_may_differ_in_length_and_a_check_does_not_guess_their_values(gp):
    recipe = splitting(gp, stages=[], keep={"x": "ones([rows[0]])"})
    recipe["outputs"] = {"x": "require(x, min(x) == 1, 'they are not ones')"}
    assert gp.run(recipe).outputs["x"].tolist() == [1] * 12


def test_parts_draw_their_own_random_numbers(gp):
    recipe = splitting(gp, stages=[], keep={"x": "normal(size=[2], key=rows[0])"})
    assert len(set(gp.run(recipe).outputs["x"])) == 6


@pytest.mark.gpu
def test_a_run_resumes_to_the_same_bits_wherever_it_stops(gp):
    recipe = splitting(gp, LATER)
    whole = contents(gp.run(recipe).directory)
    for chance in range(1, 16):
        found, stops = in_pieces(gp, recipe, [chance, 999])
        assert stops == 1
        assert_same(found, whole)


def test_finished_parts_are_not_computed_again_and_a_damaged_one_is(gp):
    recipe = splitting(gp)
    whole = contents(gp.run(recipe).directory)
    assert_same(in_pieces(gp, recipe, itertools.repeat(6))[0], whole)
    stopped = gp.run(recipe, debug="stop=10", directory="damaged", status=STOPPED)
    first, second = sorted((stopped.directory / ".gradpipe.parts").iterdir())
    first.write_bytes(first.read_bytes()[:900])
    assert_same(contents(gp.run(recipe, "--resume", directory="damaged").directory), whole)


def test_a_fresh_start_takes_no_part_of_the_run_before(gp):
    recipe = splitting(gp)
    gp.run(recipe, debug="stop=10", directory="again", status=STOPPED)
    recipe["stages"][0] = {"assign": {"gain": 1}}
    assert gp.run(recipe, "--force", directory="again").outputs["x"] == pytest.approx(2 * DATA * 7 / 8, rel=1e-6)


@pytest.mark.parametrize("ranks", [2, 5])
def test_ranks_share_the_parts_and_resume_each_others(gp, ranks):
    recipe = splitting(gp, LATER)
    recipe["outputs"]["sums"] = "collect(sum(x[item], axis=1), arange(11), 2)"
    whole = contents(gp.run(recipe).directory)
    assert_same(contents(gp.run(recipe, prefix=mpirun(ranks)).directory), whole)
    found, stops = in_pieces(gp, recipe, [7, 7, 999], prefixes=[mpirun(ranks), ()])
    assert stops > 0
    assert_same(found, whole)


def test_memory_does_not_grow_with_the_parts(gp):
    def planned(count):
        recipe = {
            "variables": {"x": {"init": "rows[:, None] * ones([2^20])"}},
            "graph": {"rows": f"arange({count})"},
            "stages": [{"split": "rows", "batch": 8, "stages": [{"assign": {"x": "x + 1"}}], "keep": {"x": "x"}}],
            "outputs": {"x": "x"},
        }
        return int(re.search(r"memory: \S+ \S+ \((\d+) bytes", gp.check(recipe).stdout)[1])

    assert planned(100000) < 1.02 * planned(100) < 400 << 20


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"split": "x"}, "must name a node under 'graph'"),
        ({"split": "fractions"}, "'split' must be a vector of integers"),
        ({"split": "nothing"}, "'split' is empty"),
        ({"batch": 0}, "'batch' must be at least 1"),
        ({"keep": {"rows": "x"}}, "'rows' is not a variable"),
        ({"keep": {"x": "sum(x)"}}, r"write x\[None\]"),
        ({"keep": {"x": "transpose(x)"}}, "only axis 0 may differ"),
        ({"keep": None}, "needs 'split', 'batch' and 'keep'"),
        ({"stages": [{"split": "rows", "batch": 1, "keep": {"y": "[y]"}}]}, "cannot be inside another"),
    ],
)
def test_mistakes_are_named(gp, keys, cause):
    recipe = splitting(gp, **keys)
    recipe["graph"] |= {"fractions": "[0.5]", "nothing": "arange(0)"}
    gp.refuses(recipe, cause)


def test_a_kept_variable_is_a_constant(gp):
    gp.refuses(splitting(gp, {"assign": {"x": "2 * x"}}), "once a split stage has kept it")
