"""No pass recurses over the graph, so a long recipe does not overflow the stack."""

import pytest

LINKS = ["sin({}) + 0.5", "{} * weight", "tanh({}) - x", "{} / 1.5", "{0} - mean({0})"]


def chain(count):
    lines = ["  n0: x"] + [f"  n{i}: " + LINKS[i % len(LINKS)].format(f"n{i - 1}") for i in range(1, count)]
    return [*lines, f"  loss: sum(n{count - 1}^2)"]


def wide(count):
    """Many terms of one variable, added by a tree."""
    lines = [f"  n{i}: sum((x * weight - {i})^2)" for i in range(count // 2, count)]
    return lines + [f"  n{i}: n{2 * i} + n{2 * i + 1}" for i in range(1, count // 2)] + ["  loss: n1"]


def recipe_of(graph):
    variables = ["variables:", "  x: {init: 0.5, shape: [64]}", "  weight: {init: 0.9}"]
    stages = ["stages:", "  - {name: fit, minimize: loss, optimizer: adam, steps: 2}"]
    return "\n".join(["gradpipe: 1", *variables, "graph:", *graph, *stages, "outputs:", "  loss: loss", ""])


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [chain, wide])
def test_a_recipe_of_100000_nodes_is_planned(gp, shape):
    assert "outputs:\n  loss: float32 []\nmemory: " in gp.check(recipe_of(shape(100_000)), debug="").stdout
