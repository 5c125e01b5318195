"""Each key of each shipped recipe is misspelt in turn. No data is needed, as names are checked before any is read."""

import re

import pytest

from harness import ROOT

RECIPES = sorted((ROOT / "pipelines").glob("*.yaml"))
pytestmark = pytest.mark.heavy


def keys_of(text):
    """Each key's path and place."""
    yaml = pytest.importorskip("yaml")

    def walk(node, path):
        for item in node.value if not isinstance(node, yaml.ScalarNode) else []:
            key, value = item if isinstance(item, tuple) else (None, item)
            if key:
                yield (*path, key.value), key.end_mark
            yield from walk(value, (*path, key.value) if key else path)

    return list(walk(yaml.compose(text), ()))


def is_free(path):
    """Outputs, logs and a record's fields may have any name."""
    return (len(path) == 2 and path[0] == "outputs") or path[-2:-1] == ("log",) or "." in path[-1] or path[-1] == "<<"


def is_defined_here(path):
    """If such a name is misspelt, the error is at its use; or if that still has a meaning, at its definition."""
    return len(path) == 2 and path[0] != "stages" or path[0] == "blocks" and path[2:3] == ("graph",) and len(path) == 4


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_check_and_run_point_at_each_misspelt_key(gp, recipe):
    text, tried = recipe.read_text(), 0
    plain = set(gp.check(text, status=2).stderr.splitlines())
    for path, end in keys_of(text):
        if is_free(path):
            continue
        wrong = f"{path[-1]}q"
        run = gp.run(f"{text[: end.index]}q{text[end.index :]}", status=2)
        assert gp.check("recipe.yaml", status=2).stderr == run.stderr and not run.directory.exists()
        new = [line for line in run.stderr.splitlines() if line not in plain and re.match(r"\S+:\d+:\d+: error", line)]
        if is_defined_here(path):
            assert any(f"'{path[-1]}" in line or f"'{wrong}'" in line for line in new), (path, new)
        else:
            assert any(line.startswith(f"recipe.yaml:{end.line + 1}:") and wrong in line for line in new), (path, new)
        tried += 1
    assert tried > 10


def test_a_node_that_nearly_replaces_an_included_one_is_refused(gp):
    gp.write("base.yaml", "gradpipe: 1\ngraph: {penalty: 1}\noutputs: {y: penalty}\n")
    recipe = "gradpipe: 1\ninclude: [base.yaml]\ngraph: {penalti: 2}\n"
    assert re.search(r"recipe.yaml:3:\d+: error: .*'penalti'.*'penalty'", gp.run(recipe, status=2).stderr)
    assert gp.run(recipe + "# penalti is for a script.\n").outputs["y"] == 1


@pytest.mark.parametrize(
    ("written", "advice"),
    [("np.sum(x)", "write sum"), ("x.sum()", "write sum"), ("x.shape", "write shape"), ("x.T", "write transpose")]
    + [("outer(x, x)", r"write a\[:, None\] \* b"), ("np.fft.fft2(x)", "write fft")],
)
def test_a_habit_from_numpy_gets_its_spelling_here(gp, written, advice):
    gp.refuses({"graph": {"x": "ones([3])"}, "outputs": {"y": written}}, advice)
