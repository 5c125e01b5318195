"""Jacobian products and higher derivatives of every op and shipped block, on the examples in its descriptor."""

import numpy as np
import pytest

from op_examples import graph_of, weighted_sum
from oracle import assert_same_bits, compute

BATCHES = 6
DOUBLE = ("--precision", "float64")
STEP = 1e-6


def noise_like(name, value):
    draw = f"normal(size=shape({name}))" if value.ndim else "normal()"
    return f"complex({draw}, {draw})" if value.dtype.kind == "c" else draw


def moving_graph(gp, ops):
    """The examples, with each float port moving along a line of its own with t; and each float result's ports."""
    graph, results = graph_of(ops)
    values = compute(gp, graph, {}, graph=graph)
    floats = {name for name, value in values.items() if value.dtype.kind in "fc"}
    results = {result: [port for port in ports if port in floats] for result, ports in results.items()}
    results = {result: ports for result, ports in results.items() if ports and result in floats}
    for result, ports in results.items():
        graph[f"pull_{result}"] = noise_like(result, values[result])
        graph[f"loss_{result}"] = f"sum(abs2({result} + pull_{result}))"
        for port in (port for port in ports if f"still_{port}" not in graph):
            graph[f"still_{port}"] = graph[port]
            graph[f"way_{port}"] = noise_like(f"still_{port}", values[port])
            graph[port] = f"still_{port} + t * way_{port}"
    return graph, results


def at(gp, t, graph, names, *flags, **options):
    return compute(gp, names, {"t": np.float64(t)}, *flags, graph=graph, **options)


def wrong_slopes(gp, graph, slopes):
    """`slopes` maps expressions to those of which they should be the derivatives by t."""
    got = at(gp, 0, graph, slopes, *DOUBLE)
    ahead, behind = (at(gp, t, graph, set(slopes.values()), *DOUBLE) for t in (STEP, -STEP))
    wrong = {}
    for slope, name in slopes.items():
        want = (ahead[name] - behind[name]) / (2 * STEP)
        error = np.linalg.norm(got[slope] - want) / (np.linalg.norm(want) + 0.01 * np.linalg.norm(ahead[name]) + 0.01)
        wrong |= {} if error < 2e-5 else {slope: error}
    return wrong


def second_derivatives(graph, results):
    """Both modes, over both modes."""
    firsts = {f"tangent_{result}": f"jvp({result}, t, 1)" for result in results}
    for result, ports in results.items():
        firsts |= {f"gradient_{result}_{port}": f"grad(loss_{result}, {port})" for port in ports}
    graph |= firsts | {f"sum_{name}": weighted_sum(name) for name in firsts}
    return {f"jvp({name}, t, 1)": name for name in firsts} | {f"grad(sum_{name}, t)": f"sum_{name}" for name in firsts}


@pytest.mark.gpu
@pytest.mark.parametrize("batch", range(BATCHES))
def test_first_and_second_derivatives_match_differences(gp, ops, batch):
    graph, results = moving_graph(gp, ops[batch::BATCHES])
    slopes = {f"jvp({result}, t, 1)": result for result in results} | second_derivatives(graph, results)
    assert slopes
    assert not wrong_slopes(gp, graph, slopes)


@pytest.mark.gpu
@pytest.mark.parametrize("batch", range(BATCHES))
def test_jvp_and_vjp_are_adjoint_for_each_port(gp, ops, batch):
    graph, results = moving_graph(gp, ops[batch::BATCHES])
    pairs = {
        f"sum(real(conj(pull_{result}) * jvp({result}, {port}, way_{port})))": (
            f"sum(real(conj(vjp({result}, {port}, pull_{result})) * way_{port}))"
        )
        for result, ports in results.items()
        for port in ports
    }
    got = at(gp, 0, graph, [*pairs, *pairs.values()], *DOUBLE)
    for forward, backward in pairs.items():
        assert got[forward] == pytest.approx(got[backward], rel=1e-9, abs=1e-9), forward


@pytest.mark.parametrize("batch", [pytest.param(0, marks=pytest.mark.gpu), *range(1, BATCHES)])
def test_second_derivatives_repeat_and_agree_across_precisions(gp, ops, batch):
    graph, results = moving_graph(gp, ops[batch::BATCHES])
    wanted = [slope for slope in second_derivatives(graph, results) if slope.startswith("jvp")]
    graph["t"] = "zeros([1])[0]"
    first = compute(gp, wanted, {}, "--threads", 1, graph=graph)
    assert_same_bits(first, compute(gp, wanted, {}, "--threads", 3, graph=graph, debug=""))
    for name, exact in compute(gp, wanted, {}, *DOUBLE, graph=graph).items():
        assert np.linalg.norm(first[name] - exact) <= 1e-3 * np.linalg.norm(exact) + 1e-4, name


@pytest.mark.parametrize("batch", range(BATCHES))
def test_third_derivatives_are_right_or_refused_by_name(gp, ops, batch):
    graph, slopes = {}, {}
    for op in (op for op in ops[batch::BATCHES] if op.differentiable and op.examples):
        own, results = moving_graph(gp, [op])
        thirds = {}
        for result in results:
            own[f"second_{result}"] = f"jvp(grad(loss_{result}, t), t, 1)"
            thirds |= {f"{mode}(second_{result}, t, 1)": f"second_{result}" for mode in ("jvp", "vjp")}
        outputs = {f"out{i}": third for i, third in enumerate(thirds)} or {"t": "t"}
        checked = gp.check({"variables": {"t": {"init": 0.0}}, "graph": own, "outputs": outputs}, status=None)
        if checked.status == 0:
            graph, slopes = graph | own, slopes | thirds
        else:
            assert "has no derivative of this order" in checked.stderr and f"'{op.name}'" in checked.stderr
    assert slopes
    assert not wrong_slopes(gp, graph, slopes)
