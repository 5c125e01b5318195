"""A repeat's counter, history and `until`, and what a repeated `assign` may hold."""

import shutil

import h5py
import numpy as np
import pytest


def repeating(*stages, graph=None, outputs=None, **keys):
    return {
        "variables": {"x": {"init": 0.0}},
        "graph": graph,
        "blocks": {"jolt": {"args": ["u"], "graph": {"noise": "uniform()"}, "result": "u + noise"}},
        "stages": [{"name": "outer", "repeat": 4, "counter": "k", "stages": list(stages)} | keys],
        "outputs": outputs or {"x": "x"},
    }


def adding(value, **keys):
    return {"assign": {"x": f"x + {value}"}} | keys


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("stage", "total"),
    [
        (adding("k^2"), 14),
        (adding("10", when="k % 2 == 1"), 20),
        (adding("size(zeros([k]))"), 6),
        (adding("sum(collect(1.0 * item, arange(5) + k, 2))"), 70),
        (adding("1", steps="2 * k"), 12),
        (adding("sum([ones([2]), ones([3]), 7, 8][k])"), 20),
        (adding("(5 if ['a', 'b', 'a', 'c'][k] == 'a' else 0)"), 10),
        ({"repeat": "k", "counter": "j", "stages": [adding("10 * k + j")]}, 144),
        ({"minimize": "-x", "optimizer": "sgd", "options": {"lr": "k * (1 + step)"}, "steps": 2}, 18),
        ({"minimize": "-x", "optimizer": "sgd", "options": {"lr": "0.5^k"}, "steps": 1}, 1.875),
    ],
)
def test_the_counter_is_a_constant_within_a_round(gp, stage, total):
    assert gp.run(repeating(stage)).outputs["x"] == total


@pytest.mark.gpu
def test_an_option_may_join_the_step_with_a_variables_first_value(gp):
    fit = {"minimize": "-x", "optimizer": "sgd", "options": {"lr": "at_start(x) * step"}, "steps": 2}
    assert gp.run(repeating(adding(1), fit, repeat=2)).outputs["x"] == 6


def test_a_round_is_logged_and_tested_after_its_stages(gp):
    done = gp.run(repeating(adding("k"), repeat=99, until="x >= 10", log={"loss": "x", "k": "k"}, log_every=2))
    assert done.outputs["x"] == 10
    assert {name: rows.tolist() for name, rows in done.history["outer"].items()} == {
        "step": [0, 2, 4],
        "k": [0, 2, 4],
        "loss": [0, 3, 10],
    }


def test_memory_does_not_grow_with_the_rounds(gp):
    stage = adding("median(normal(size=[9000], key=k))")
    few, many = (gp.run(repeating(stage, repeat=count)).read("provenance")["peak_memory"] for count in (2, 40))
    assert few == many


@pytest.mark.parametrize("value", ["heavy", "heavy * k", "2 * heavy * ones([3])"])
def test_a_constant_is_computed_once(gp, value):
    recipe = repeating(adding(value), graph={"heavy": "sum(cumsum(normal(size=[9000])))"}, log={"y": "sum(x - heavy)"})
    recipe["variables"]["x"]["shape"] = [3]
    labels = gp.run(recipe, "--profile").read("profile/kernels")["label"]
    assert sum(b"cumsum" in label for label in labels) == 1


AMBIGUOUS = "ambiguous.*key=step"


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (repeating(adding("step")), "'counter: NAME'"),
        (repeating(adding("decay"), graph={"decay": "0.5^epoch"}), "'counter: NAME'"),
        (repeating() | {"stages": [adding("normal(key=step)")]}, "'counter: NAME'"),
        (repeating(adding(1), until="step > 2"), "'counter: NAME'"),
        (repeating(adding(1), until="[x, x] > 2"), "'until' must be one real number"),
        (repeating(adding(1), counter="x"), "'x' is already defined"),
        (repeating(adding(1), counter="step"), "'step' is reserved"),
        (repeating({"repeat": 2, "counter": "k", "stages": []}), "already counts an outer repeat"),
        (repeating(adding(1), outputs={"k": "k"}), "only within the repeat"),
        (repeating(adding(1)) | {"variables": {"x": {"init": "k"}}}, "cannot be defined by the counter"),
        (repeating(adding("normal()")), AMBIGUOUS),
        (repeating(adding("poisson(key=null)")), AMBIGUOUS),
        (repeating(adding("jolt(1)")), AMBIGUOUS),
        (repeating(adding("uniform()", steps=2), repeat=1), AMBIGUOUS),
        (repeating(adding("normal()", steps=2, minimize="x", optimizer="sgd"), repeat=1), AMBIGUOUS),
    ],
)
def test_mistakes(gp, recipe, cause):
    gp.refuses(recipe, cause)


def test_draws_that_can_mean_only_one_thing_are_allowed(gp):
    graph = {"fixed": "jolt(normal())"}
    got = gp.run(repeating(adding("fixed"), graph=graph, outputs={"x": "x", "fixed": "fixed"})).outputs
    assert got["x"] == pytest.approx(4 * got["fixed"])
    once, same_key = (gp.run(repeating(adding("normal(0, 1, [], 7)"), repeat=n)).outputs["x"] for n in (1, 4))
    assert same_key == pytest.approx(4 * once)
    gp.run(repeating(adding("normal()"), adding("normal()", steps=1), repeat=1))


def test_a_stored_run_that_had_what_is_now_refused_is_repeated_as_it_was(gp):
    """Earlier releases recorded no `checks`. Their draw was the same in each round, and their `step` was 0."""
    first = gp.run(repeating(adding("normal() + 0 * 1234"), repeat=1))
    old = shutil.copytree(first.directory, gp.folder / "old")
    with h5py.File(old / "result.h5", "r+") as result:
        del result["provenance/command/checks"]
        sources = result["provenance/sources"]
        texts = [
            text.decode().replace("0 * 1234", "step").replace('"repeat": 1', '"repeat": 2') for text in sources["text"]
        ]
        del sources["text"]
        sources["text"] = texts
        result["outputs/x"][()] *= np.float32(2)
    said = gp.command("rerun", old, "-o", "again").stderr
    assert "identical" in said and "ambiguous" in said
