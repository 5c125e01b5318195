"""Every example, and the tuned tomography kernels, under NVIDIA's compute-sanitizer."""

import pytest

from harness import EXAMPLES

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_stays_inside_its_memory(gp, example):
    gp.sanitize("memcheck", example)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck"])
def test_the_tuned_tomography_kernels(gp, tool):
    loss = "sum(project(x, linspace(0, 6, 11))^2) + tv(x) + tv(x, kind='sq') + sum(tv(x, kind='l1'))"
    recipe = {"graph": {"x": "uniform(size=[37, 35, 44])"}, "outputs": {"gradient": f"grad({loss}, x)"}}
    gp.sanitize(tool, recipe)
