"""Checking a recipe takes time in proportion to its length."""

import resource
from statistics import median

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
    return after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [chain, wide])
def test_check_is_fast_and_near_linear(gp, shape):
    small = [seconds_to_check(gp, shape(10_000)) for _ in range(3)]
    assert min(user + system for user, system in small) < 1
    # Of the program's own time: what a virtual machine charges for fresh pages varies severalfold between runs.
    large, _ = seconds_to_check(gp, shape(100_000))
    assert large < 15 * median(user for user, _ in small)
