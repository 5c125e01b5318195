"""Checking a recipe takes time in proportion to its length."""

import resource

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


def seconds_to_check(gp, graph):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    gp.check(recipe_of(graph), debug="")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [chain, wide])
def test_check_is_fast_and_near_linear(gp, shape):
    small, large = (seconds_to_check(gp, shape(count)) for count in (10_000, 100_000))
    print(f"{shape.__name__}: {small:.2f} s for 10,000 nodes, {large:.2f} s for 100,000")
    assert small < 1
    assert large < 15 * small
