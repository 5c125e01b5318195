"""Gradient and repeatability tests for every op and shipped block, made from the examples in its descriptor."""

import re

import numpy as np
import pytest

from op_examples import graph_of, named_arguments, weighted_sum
from oracle import assert_same_bits, compute

BATCHES = 4


def test_every_differentiable_port_has_an_example(ops):
    assert {"add", "fft", "project", "tv", "huber"} <= {op.name for op in ops if op.differentiable}
    for op in (op for op in ops if op.name not in ("grad", "vjp", "jvp")):  # their y is made from their x
        named = {argument.arg for example in op.examples for argument in named_arguments(example)}
        assert set(op.differentiable) <= named | {re.sub(r"_\d+$", "", name) for name in named}, op.name


@pytest.mark.gpu
@pytest.mark.parametrize("batch", range(BATCHES))
def test_gradients_match_differences(gp, ops, batch):
    graph, results = graph_of(ops[batch::BATCHES])
    dtypes = {name: value.dtype for name, value in compute(gp, graph, {}, graph=graph).items()}
    moving = {
        result: [port for port in ports if dtypes[port].kind in "fc"]
        for result, ports in results.items()
        if dtypes[result].kind in "fc"
    }
    variables = {port: {"init": graph[port]} for ports in moving.values() for port in ports}
    # The last term keeps the stage valid for ops, such as floor, whose gradient is zero.
    losses = {
        result: " + ".join([weighted_sum(result), *(f"0 * sum(real({port}))" for port in ports)])
        for result, ports in moving.items()
        if ports
    }
    recipe = {
        "variables": variables,
        "graph": {name: expression for name, expression in graph.items() if name not in variables},
        "stages": [{"name": name, "minimize": loss, "optimizer": "adam", "steps": 1} for name, loss in losses.items()],
    }
    report = gp.on_recipe("gradcheck", recipe).stdout
    assert report.count(", ok") == sum(map(len, moving.values())) > 0


@pytest.mark.parametrize("batch", [pytest.param(0, marks=pytest.mark.gpu), *range(1, BATCHES)])
def test_values_and_gradients_repeat_and_agree_across_precisions(gp, ops, batch):
    graph, results = graph_of(ops[batch::BATCHES])
    dtypes = {name: value.dtype for name, value in compute(gp, graph, {}, graph=graph).items()}
    wanted = list(results)
    for result, ports in results.items():
        graph[f"loss_{result}"] = weighted_sum(result)
        wanted += [f"grad(loss_{result}, {port})" for port in ports if dtypes[port].kind in "fc"]
    first = compute(gp, wanted, {}, "--threads", 1, graph=graph)
    assert_same_bits(first, compute(gp, wanted, {}, "--threads", 3, graph=graph, debug=""))
    for name, exact in compute(gp, wanted, {}, "--precision", "float64", graph=graph).items():
        assert np.linalg.norm(first[name] * 1.0 - exact) <= 1e-4 * np.linalg.norm(exact) + 1e-6, name
