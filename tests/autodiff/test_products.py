"""vjp, jvp and their nestings: what they mean, where they are delicate, and what is refused."""

import numpy as np
import pytest

from harness import ROOT, relative_error
from install.prefixes import shell
from oracle import compute, sample

X = np.array([0.5, -1.5, 2.0])
DOUBLE = ("--precision", "float64")


def assert_values(gp, want, arrays, **options):
    for expression, value in compute(gp, want, arrays, *DOUBLE, **options).items():
        np.testing.assert_allclose(value, want[expression], rtol=1e-12, atol=1e-14, err_msg=expression)


def test_products_of_complex_values(gp):
    rng = np.random.default_rng(0)
    a, z, v = (sample(rng, shape, "complex128") for shape in [(4, 3), (3,), (4,)])
    want = {
        "vjp(a @ z, z, v)": a.conj().T @ v,
        "vjp(a @ x, x, v)": (a.conj().T @ v).real,
        "vjp(a @ z, z, 2)": 2 * a.conj().sum(0),
        "jvp(a @ conj(z), z, 1j)": -1j * a.sum(1),
        "jvp(abs2(z), z, x)": 2 * z.real * X,
        "jvp(grad(sum(abs2(a @ z)), z), z, z)": 2 * a.conj().T @ a @ z,
    }
    assert_values(gp, want, {"a": a, "z": z, "v": v, "x": X})


def test_v_is_held_in_the_product_but_has_a_gradient(gp):
    want = {f"{product}(sin(x), x, x)": X * np.cos(X) for product in ("vjp", "jvp")}
    want |= {f"grad(sum({product}), x)": np.cos(X) - X * np.sin(X) for product in list(want)}
    assert_values(gp, want, {"x": X})


def test_an_inner_derivative_is_not_confused_with_an_outer_one(gp):
    blocks = {"slope": {"args": ["u", "c"], "result": "jvp(c * u + u^2, u, 1)"}}
    recipe = {"variables": {"x": {"init": 3.0}}, "blocks": blocks, "outputs": {"d": "jvp(x * slope(x, x), x, 1)"}}
    assert gp.run(recipe).outputs["d"] == 18  # of 3 x^2


@pytest.mark.gpu
def test_second_derivatives_at_zero(gp):
    want = {
        "jvp(grad(sum(softplus(o)), o), o, 1)": [0.25] * 2,
        "jvp(grad(sum(sigmoid(o + [800, -800])), o), o, 1)": [0, 0],
        "jvp(grad(norm(o), o), o, 1)": [0, 0],
        "jvp(grad(sum(abs(complex(o, o)) + angle(complex(o, o))), o), o, 1)": [0, 0],
        "jvp(grad(sum(o^p), o), o, 1)": [0, 2],
        "jvp(o^p, p, 1)": [0, 0],
        "jvp(grad(sum((o + 2)^p), o), p, 1)": [0.5, 2 + 4 * np.log(2)],
    }
    assert_values(gp, want, {"o": np.zeros(2), "p": np.array([0.0, 2.0])})


def test_a_named_constant_exponent_has_a_gradient(gp):
    want = {"grad(sum(x^n), n)": np.sum(X**2 * np.log(np.abs(X))), "jvp(grad(sum(x^n), x), x, 1)": [2] * 3}
    assert_values(gp, want, {"x": np.abs(X)}, graph={"n": "2.0"})


BLOCKS = {
    "slope": {"args": ["u"], "result": "grad(sum(u * x), u)"},
    "of_pair": {"args": ["u", "w"], "result": "grad(sum(u^2 * w), u)"},
    "of_field": {"args": ["r"], "result": "vjp(r.a * r.b, r.a, 1)"},
    "handed": {"args": ["y", "u"], "result": "grad(y, u)"},
    "through": {"args": ["u"], "result": "handed(sum(u * x), u)"},
    "stopped": {"args": ["u"], "result": "grad(sum(detach(u) * x), u)"},
    "reads_another": {"args": ["u"], "result": "grad(sum(u * named), u)"},
}


@pytest.mark.parametrize("passed", ["x", "x + 0"])
def test_a_derivative_by_an_argument_is_the_same_whatever_was_passed(gp, passed):
    want = {"slope": X, "through": X, "stopped": 0 * X, "reads_another": 2 * X**2}
    outputs = {name: f"{name}({passed})" for name in want} | {
        "pair": f"of_pair({passed}, x)",
        "field": "of_field(both)",
    }
    graph = {"both.a": passed, "both.b": "both.a", "named": "of_pair(x, x)"}
    got = gp.run({"inputs": gp.save(x=X), "blocks": BLOCKS, "graph": graph, "outputs": outputs}).outputs
    for name, value in (want | {"pair": 2 * X**2, "field": X}).items():
        np.testing.assert_array_equal(got[name], value, name)


def test_a_derivative_of_what_was_passed_is_by_what_was_passed(gp):
    blocks = {"handed": BLOCKS["handed"]}
    got = gp.run({"inputs": gp.save(x=X), "blocks": blocks, "outputs": {"d": "handed(sum(x^2), x)"}}).outputs
    np.testing.assert_array_equal(got["d"], 2 * X)


def test_a_derivative_by_a_list_sees_its_items(gp):
    recipe = {
        "params": {"given": [3.0, 2.0]},
        "variables": {"w": {"init": 3.0}},
        "blocks": {"product": {"args": ["u"], "result": "grad(u[0] * u[1], u)"}},
        "graph": {"p": "[3.0, 2]", "mixed": "[w, 2.0]", "rows": "[[3.0, 2.0]]", "pair": "[w * ones([2]), ones([2])]"},
        "outputs": {name: f"grad({name}[0] * {name}[-1], {name})" for name in ("given", "p", "mixed")},
    }
    recipe["outputs"] |= {"argument": "product([3.0, 2.0])", "rows": "grad(rows[0][0] * rows[0, 1], rows)[0]"}
    recipe["outputs"] |= {"both_ways": "grad(sum(stack(p)) + p[0] + 2 * p[1], p)"}
    recipe["outputs"] |= {"tensors": "grad(sum(pair[0] * (1 + pair[1])), pair)[:, 0]"}
    for name, value in gp.run(recipe).outputs.items():
        assert value.tolist() == [2, 3], name


def test_a_derivative_by_something_unrelated_is_zero_with_a_warning(gp):
    finished = gp.run({"variables": {"x": {"init": 1.0}, "ahead": {"init": "x"}}, "outputs": {"d": "vjp(ahead, x, 1)"}})
    assert finished.outputs["d"] == 0 and "so this derivative is 0" in finished.stderr


CHAINS = {
    "multislice": "multislice(patches(1 + t * a, at, height=4, width=5), patches(t^2 * a, at, height=4, width=5), "
    "fourier_shift(expi(t * a[0, :, :4, :5]), t * at), expi(a[0, 0, :4, :5]))",
    "decode": "decode(kplanes(t * uniform(-1, 1, [9, 3]), t * eye(3)[None], t * normal(size=[3, 4, 1, 2])), "
    "weight_0=t * normal(size=[1, 2]), bias_0=[t])",
    "attention upwards": "sphere_attention(9 * t * a[:1, :, :4, :4], t * a[1:, :, :4, :4], 9 * t^2 * a[:1, :, :5])",
    "direct disco": "disco_conv(t * a, t^2 * normal(size=[3, 2, 2]), t * ones([3]), ker_idx=[0, 1], row_idx=[1, 2], "
    "col_idx=[3, 20], vals=[1.0, 2.0], kernel_size=2)",
    "project": "project(t * normal(size=[11, 9, 6]), t * arange(1, 9), t * normal(0, 3, [8, 2]), [5 * t], detector=8)",
}


@pytest.mark.gpu
@pytest.mark.parametrize("chain", CHAINS)
def test_fused_chains_and_other_layouts_to_the_third_order(gp, chain):
    graph = {"a": "normal(size=[2, 2, 6, 8])", "at": "[[0, 1], [2, 3], [1, 1]]", "y": CHAINS[chain]}
    graph |= {"d0": "sum((y + 1)^2)", "d1": "grad(d0, t)", "d2": "jvp(d1, t, 1)", "d3": "grad(d2, t)"}
    at, ahead, behind = (
        compute(gp, ["d0", "d1", "d2", "d3"], {"t": np.float64(0.63 + step)}, *DOUBLE, graph=graph)
        for step in (0, 1e-7, -1e-7)
    )
    for order in range(3):
        assert at[f"d{order + 1}"] == pytest.approx((ahead[f"d{order}"] - behind[f"d{order}"]) / 2e-7, rel=1e-6)


@pytest.mark.gpu
def test_the_pose_of_project_takes_the_same_side_of_a_kink_both_ways(gp):
    rng = np.random.default_rng(0)
    arrays = {"angles": np.arange(4) * np.pi / 4, "shifts": np.zeros((4, 2)), "x": sample(rng, (2, 7, 7))}
    arrays |= {"pull": sample(rng, (4, 2, 7))}
    for port in ("angles", "shifts"):
        graph = {"y": "project(x, angles, shifts)", "way": f"normal(size=shape({port}))"}
        pair = [f"sum(pull * jvp(y, {port}, way))", f"sum(vjp(y, {port}, pull) * way)"]
        got = compute(gp, [*pair, *(f"grad({side}, x)" for side in pair)], arrays, *DOUBLE, graph=graph)
        forward, backward, *gradients = got.values()
        assert forward == pytest.approx(backward, rel=1e-12)
        assert relative_error(*gradients) < 1e-12


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("jvp(x^2, x, 1j)", "'v' is complex, but 'x' is real"),
        ("vjp(x^2, x, 1j)", "'v' is complex, but 'y' is real"),
        ("vjp(sum(x), x, x)", r"shape \[3\] cannot be broadcast to \[\]"),
        ("jvp(backproject(ones([3, 1, 4]), x), x, 1)", "port 'angles' of 'backproject' has no gradient"),
        ("grad(sum(vjp(backproject(views, x), views, 1)), x)", "port 'angles' of 'backproject' has no gradient"),
        ("jvp(collect(x[item], arange(3)), x, 1)", r"collect\(...\) has no gradient"),
        ("jvp(collect(sort(x)[item], arange(3)), x, 1)", r"collect\(...\) has no gradient"),
        (
            "jvp(std(x, ddof=x[0]), x, 1)",
            "'ddof' of 'std' is made from the second argument, but is a constant of that op",
        ),
        ("grad(sum(x * grad(sum(eigh(square).eigenvalues^2), square)), square)", "eigh has no second derivative"),
        ("grad(sum(x^2), x[0])", "is not made from the second, but from what that is made from"),
        ("jvp(grad(sum(eigh(square).eigenvalues^2), square), square, 1)", "eigh has no second derivative where"),
        ("jvp(grad(sum(pattern), wave), windows, 1)", "gradient of 'multislice' was taken in one kernel"),
    ],
)
def test_what_cannot_be_had_is_refused_with_no_advice_to_detach(gp, value, cause):
    graph = {"views": "ones([3, 1, 4])", "square": "eye(3)", "wave": "expi(normal(size=[1, 1, 2, 2]))"}
    graph |= {"windows": "patches(ones([1, 1, 3, 3]), [[0, 1]], height=2, width=2)"}
    graph |= {"pattern": "multislice(windows, windows, wave)"}
    recipe = {"inputs": gp.save(x=X), "graph": graph, "outputs": {"d": value}}
    gp.refuses(recipe, cause)
    assert "detach" not in gp.run(recipe, status=2).stderr


PLUGIN = """#include "gradpipe_op.h"
static void build(gp_call *call) {
    gp_set_type(call, 0, gp_type_of(gp_port(call, 0)));
    gp_set_type(call, 1, gp_type_of(gp_port(call, 0)));
    DECLARE;
}
static void run(gp_call *call) {
    const float x = *(float *)gp_port_data(call, 0, 0);
    if (gp_is_backward(call)) {
        *(float *)gp_gradient_data(call, 0, 0) = 2 * x * *(const float *)gp_cotangent_data(call, 0);
        return;
    }
    *(float *)gp_output_data(call, 0) = x * x;
    *(float *)gp_output_data(call, 1) = 2 * x;
}
static void by_slope(gp_call *call) {
    gp_set_gradient(call, 0, 0, gp_multiply(gp_cotangent(call, 0), gp_result(call, 1)));
}
static const gp_op SQUARE = {
    "my_square", "x^2.", .parameters = (const gp_parameter[]){{"x", "", .differentiable = true}, {0}},
    .outputs = (const gp_output[]){{"y", ""}, {"slope", "", .hidden = true}, {0}},
    .build = build, .forward = run, RULE};
GP_PLUGIN(.ops = (const gp_op *const[]){&SQUARE, NULL});
"""
CALLBACKS = """#include "gradpipe_op.h"
static void decompose(gp_call *call) {
    gp_set_result(call, 0, gp_multiply(gp_port(call, 0), gp_port(call, 0)));
}
static void tangent(gp_call *call) {
    gp_set_result(call, 0, gp_multiply(gp_add(gp_port(call, 0), gp_port(call, 0)), gp_direction(call, 0, 0)));
}
"""


@pytest.mark.parametrize(
    ("rule", "declaration"),
    [
        (".backward = run", ""),
        (".gradient = by_slope", ""),
        (".backward = run", "gp_set_decomposition(call, decompose)"),
        (".backward = run", "gp_set_tangent(call, tangent)"),
    ],
)
def test_a_plugins_second_derivative_needs_a_rule(gp, rule, declaration):
    source = gp.write("mine.c", CALLBACKS + PLUGIN.replace("RULE", rule).replace("DECLARE", declaration))
    shell("cc", "-shared", "-fPIC", f"-I{ROOT}/engine/include", source, "-o", gp.folder / "mine.so")
    recipe = {"variables": {"x": {"init": 3.0}}, "graph": {"y": "my_square(x) * x"}}
    flags = ("--plugin", "mine.so")
    assert gp.run(recipe | {"outputs": {"d": "grad(y, x)"}}, *flags).outputs["d"] == 27
    recipe["outputs"] = {"a": "grad(grad(y, x), x)", "b": "jvp(grad(y, x), x, 1)", "c": "jvp(jvp(y, x, 1), x, 1)"}
    if declaration:
        assert gp.run(recipe, *flags).outputs == dict.fromkeys("abc", 18)
    else:
        gp.refuses(recipe, "'my_square' has no derivative of this order", *flags)


def test_an_argument_of_its_own_costs_no_second_forward_pass(gp):
    blocks = {"slope": {"args": ["u"], "result": "grad(sum(cumsum(sin(u))^3), u)"}}
    recipe = {"variables": {"x": {"init": "normal(size=[9000])"}}, "blocks": blocks}
    recipe["stages"] = [{"assign": {"x": "slope(x) + cumsum(sin(x))"}, "steps": 2}]
    assert gp.on_recipe("graph", recipe).stdout.count(": cumsum") == 2  # forward, and back
