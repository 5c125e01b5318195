"""gradcheck on recipes that take derivatives of their own."""

import re

import pytest

RIGHT = "sum(abs2(sin(x) * z)^2) + sum(std(x * z))"
# The gradient of this is right, and its second derivative is 0.
WRONG_AT_SECOND_ORDER = "sum(detach(x)^3 + 3 * detach(x)^2 * (x - detach(x)) + abs2(z))"
SCRIPT = """return { defaults = {}, step = function(problem)
  if problem.step > 9 then problem:hvp({}) end
end }
"""
STAGES = {
    "loss": {"minimize": "sum(grad(energy, x)^2) + sum(abs2(z))", "optimizer": "adam", "variables": ["x", "z"]},
    "jvp": {"assign": {"x": "x - jvp(grad(energy, x), x, 1)"}},
    "block": {"assign": {"x": "curved(x)"}},
    "hvp": {"minimize": "energy", "optimizer": "./second.lua"},
}


def gradcheck(gp, energy, stage, **options):
    gp.write("second.lua", SCRIPT)
    recipe = {
        "variables": {"x": {"init": "[0.3, -1.2, 2.0]"}, "z": {"init": "[1, 0.5j, 1 - 1j]"}},
        "blocks": {
            "energy_of": {"args": ["x"], "result": energy},
            "curved": {"args": ["u"], "result": "vjp(grad(energy_of(u), u), u, u)"},
        },
        "graph": {"energy": energy},
        "stages": [{"name": "fit", "steps": 1} | stage],
    }
    return gp.on_recipe("gradcheck", recipe, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("stage", STAGES)
def test_second_derivatives_are_checked_where_they_are_used(gp, stage):
    assert "fit: x" in gradcheck(gp, RIGHT, STAGES[stage]).stdout
    said = gradcheck(gp, WRONG_AT_SECOND_ORDER, STAGES[stage], status=1).stdout
    assert re.search(r"fit: x.*MISMATCH", said) and re.search(r"fit: x.*ok", said), said


@pytest.mark.parametrize("stage", [{"minimize": "energy", "optimizer": "adam"}, {"assign": {"x": "grad(energy, x)"}}])
def test_they_are_not_checked_elsewhere(gp, stage):
    assert "fit: x" in gradcheck(gp, WRONG_AT_SECOND_ORDER, stage).stdout


def test_an_iteration_with_no_derivative_has_nothing_to_check(gp):
    assert "no gradient to check" in gradcheck(gp, RIGHT, {"assign": {"x": "x / 2"}}, status=2).stderr


@pytest.mark.parametrize(("height", "status"), [("p[0]", 0), ("detach(p[0])", 1)])
def test_a_vector_whose_elements_differ_in_unit(gp, height, status):
    loss = f"sum(({height} * exp(-t / p[1]) - 3e6 * exp(-t / 0.012))^2)"
    recipe = {"variables": {"p": {"init": [1e6, 0.02]}}, "graph": {"t": "linspace(0, 0.05, 100)"}}
    gp.on_recipe("gradcheck", recipe | {"stages": [{"minimize": loss, "optimizer": "sgd", "steps": 1}]}, status=status)
