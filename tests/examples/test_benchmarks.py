"""The benchmarks need a GPU, but their recipes can be checked without one."""

import pytest
import yaml

from harness import ROOT


def needs_no_file(path):
    params = yaml.safe_load(path.read_text()).get("params", {})
    return "include" not in path.read_text() and {"type": "path"} not in params.values()


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(ROOT.glob("bench/*/*.yaml")) if needs_no_file(path)],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_benchmarks_recipe_passes_the_check(gp, path):
    assert " bytes)" in gp.command("check", path, "--device", "cuda").stdout
