"""How a recipe adapts to its data and says so: field, assume, note and tally; and params that are ranges."""

import numpy as np
import pytest


def test_a_missing_field_is_null(gp):
    gp.save(a=[1, 2])
    outputs = {"own": "field(pair, 'left')", "stored": "field(f, 'a')[1]"}
    outputs |= {name: f"field({name}, 'other') == null" for name in ("pair", "f", "pi")}
    recipe = {"inputs": {"f": {"file": "data.h5"}}, "graph": {"pair.left": 4}, "outputs": outputs}
    assert gp.run(recipe).outputs == {"own": 4, "stored": 2, "pair": True, "f": True, "pi": True}


@pytest.mark.gpu
def test_a_check_assumes_what_a_run_computes(gp):
    graph = {
        "found.count": "sum(sort(arange(1500000)) < 7)",
        "found.half": "[0.5, 1.5]",
        "usual.count": 3,
        "known": "assume(found, usual)",
    }
    recipe = {"graph": graph, "outputs": {"y": "ones([known.count])", "half": "known.half"}}
    assert "float32 [3]" in gp.check(recipe).stdout
    outputs = gp.run(recipe).outputs
    assert outputs["y"].shape == (7,) and list(outputs["half"]) == [0.5, 1.5]
    gp.refuses({"variables": {"v": {"init": 1}}, "outputs": {"y": "assume(1j * v, 0)"}}, "must be real")


def test_notes_are_said_once_and_stay_text_in_the_report(gp):
    graph = {
        "used": "note(2, '{} is <b>{}</b>, not {}', [name, 1 / 4, 12345678])",
        "unused": "note(3, 'never')",
        "counted": "collect(tally(item, item % 3 == 0, '{} are threes'), arange(10), batch=4)",
    }
    recipe = {"params": {"name": "%s{}"}, "graph": graph, "outputs": {"y": "used + used", "z": "counted"}}
    done = gp.run(recipe)
    assert done.stderr.count("%s{} is <b>0.25</b>, not 12345678\n") == done.stderr.count("4 are threes\n") == 1
    assert "never" not in done.stderr and "0.25" not in gp.check(recipe).stderr
    page = (done.directory / "report.html").read_text()
    assert "<li>%s{} is &lt;b&gt;0.25&lt;/b&gt;" in page and "<li>4 are threes" in page
    gp.refuses({"outputs": {"y": "note(1, '{} and {}', [2])"}}, "one value for each")


def test_each_run_of_a_sweep_has_its_own_notes(gp):
    recipe = {"params": {"n": 1}, "outputs": {"y": "note(note(n, 'always'), 'n is {}', [n])"}}
    gp.on_recipe("sweep", recipe, "--over", "n=1,2", "-o", "swept")
    page = (gp.folder / "swept/n=2/report.html").read_text()
    assert "<li>always" in page and "<li>n is 2" in page and "<li>n is 1" not in page


RANGED = {"params": {"r": {"type": "range"}}, "outputs": {"y": "stack(r)"}}


@pytest.mark.parametrize(
    ("text", "values"), [("1:2:0.5", [1, 1.5, 2]), ("0.1 : 0.3 : 0.1", [0.1, 0.2, 0.3]), ("3:1:-2", [3, 1]), ("4", [4])]
)
def test_a_range_includes_both_ends(gp, text, values):
    assert np.allclose(gp.run(RANGED, f"--set=r={text}").outputs["y"], values)


@pytest.mark.parametrize("text", ["1:", "2:1", "1:2:0", "1:2:3:4", "0:1e9", "a:b", "1,5:3"])
def test_what_is_no_range(gp, text):
    gp.refuses(RANGED, "must be a range", f"--set=r={text}")
