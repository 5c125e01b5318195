"""solve of a block: its values, its implicit derivatives, and what it refuses."""

import re

import numpy as np
import pytest

from harness import relative_error
from oracle import sample, typed_inputs

RIDGE = {"ridge": {"args": ["u"], "result": "conj(transpose(a)) @ (a @ u) + weight^2 * u"}}
EXACTLY = "steps=40, tolerance=1e-14"


def run(gp, blocks, outputs, arrays, *flags, graph=None, **options):
    recipe = {"inputs": typed_inputs(gp, arrays), "blocks": blocks, "graph": graph or {}, "outputs": outputs}
    return gp.run(recipe, *flags, **options)


def in_double(gp, *arguments, **options):
    finished = run(gp, *arguments, "--precision", "float64", **options)
    assert "warning" not in finished.stderr
    return finished.outputs


@pytest.mark.gpu
@pytest.mark.parametrize("dtypes", [("float64", "float64"), ("complex128", "complex128"), ("complex128", "float64")])
def test_it_has_every_derivative_of_the_solve_of_its_matrix(gp, dtypes):
    rng = np.random.default_rng(0)
    arrays = {"a": sample(rng, (8, 5), dtypes[0]), "b": sample(rng, (5,), dtypes[1]), "weight": np.float64(0.8)}
    graph = {"block": f"solve(ridge, b, {EXACTLY})", "matrix": "solve(conj(transpose(a)) @ a + weight^2 * eye(5), b)"}
    loss = "sum(abs2({0})^2)"
    forms = ["{0}", "jvp({0}, a, 1)", "jvp(jvp({0}, weight, 1), b, b)"]
    forms += [f"grad({loss}, {name})" for name in arrays]
    forms += [f"jvp(grad({loss}, {name}), weight, 1)" for name in arrays]
    forms += [f"grad(grad(grad({loss}, weight), weight), weight)"]
    outputs = {f"{name}{i}": form.format(name) for i, form in enumerate(forms) for name in graph}
    got = in_double(gp, RIDGE, outputs, arrays, graph=graph)
    for i, form in enumerate(forms):
        assert relative_error(got[f"block{i}"], got[f"matrix{i}"]) < 1e-9, form


OPERATORS = {
    "an adjoint": "vjp(project(u, angles), u, project(u, angles)) + weight * u",
    "a Gauss-Newton matrix": "vjp(views, image, jvp(views, image, u)) + u",
    "another solve": "u + solve(damped, u, steps=2)",
}


@pytest.mark.gpu
@pytest.mark.parametrize("operator", OPERATORS)
def test_blocks_that_differentiate_or_solve(gp, operator):
    blocks = {"a": {"args": ["u"], "result": OPERATORS[operator]}, "damped": {"args": ["u"], "result": "weight * u"}}
    graph = {"image": "uniform(1, 2, [1, 4, 4])", "angles": "weight * arange(3)", "b": "normal(size=[1, 4, 4])"}
    graph |= {"views": "project(image^2, angles)^2 / 100", "x": f"solve(a, b, {EXACTLY})", "loss": "sum(x^3)"}
    outputs = {"left": "norm(a(x) - b)", "loss": "loss", "slope": "grad(loss, weight)"}
    outputs["curvature"] = "jvp(grad(loss, weight), weight, 1)"
    at, ahead, behind = (
        in_double(gp, blocks, outputs, {"weight": np.float64(0.7 + step)}, graph=graph) for step in (0, 1e-6, -1e-6)
    )
    assert at["left"] < 1e-10
    assert at["slope"] == pytest.approx((ahead["loss"] - behind["loss"]) / 2e-6, rel=1e-6)
    assert at["curvature"] == pytest.approx((ahead["slope"] - behind["slope"]) / 2e-6, rel=1e-6)


def test_a_block_that_collects_over_batches(gp):
    rng = np.random.default_rng(1)
    arrays = {"a": sample(rng, (7, 4)), "b": sample(rng, (4,))}
    blocks = {"gram": {"args": ["u"], "result": "collect((a[item] @ u) @ a[item], arange(7), 3, 'sum')"}}
    got = in_double(gp, blocks, {"x": "solve(gram, b, steps=8, tolerance=1e-12)"}, arrays)
    assert relative_error(got["x"], np.linalg.solve(arrays["a"].T @ arrays["a"], arrays["b"])) < 1e-10


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_float32_of_any_scale_with_many_spare_steps(gp, scale):
    rng = np.random.default_rng(2)
    a, b = sample(rng, (9, 4), "float32"), sample(rng, (4,), "float32") * np.float32(scale)
    outputs = {"x": "solve(ridge, b, steps=100, tolerance=0)", "none": "solve(ridge, 0 * b)"}
    got = run(gp, RIDGE, outputs, {"a": a, "b": b}, graph={"weight": "1"}).outputs
    assert relative_error(got["x"] / scale, np.linalg.solve(a.T @ a + np.eye(4), b / scale)) < 1e-5
    assert not got["none"].any()


def test_it_fails_when_the_steps_run_out_unless_just_so_many_are_meant(gp):
    rng = np.random.default_rng(3)
    arrays = {"a": sample(rng, (9, 6)), "b": sample(rng, (6,)), "weight": np.float64(0.1)}
    assert "2 steps did not reach" in run(gp, RIDGE, {"x": "solve(ridge, b, steps=2)"}, arrays, status=2).stderr
    assert "warning" in run(gp, RIDGE, {"x": "solve(ridge, b, steps=2, tolerance=1e-6)"}, arrays).stderr
    assert in_double(gp, RIDGE, {"x": "solve(ridge, b, steps=2, tolerance=0)"}, arrays)["x"].all()


@pytest.mark.parametrize(
    ("result", "call", "cause"),
    [
        ("-u", "solve(f, b)", "not positive"),
        ("0 * u", "solve(f, b)", "not positive"),
        ("2 * u + roll(u, 1)", "solve(f, b)", "not linear and symmetric"),
        ("u * (2 + b^2) + 1", "solve(f, b)", "not linear and symmetric"),
        ("u + u^3", "solve(f, b)", "not linear and symmetric"),
        ("u[1:]", "solve(f, b)", r"the shape of its argument, \[6\], not \[5\]"),
        ("u", "solve(f, b, steps=0)", "'steps' must be at least 1"),
        ("u", "solve(f, b, steps=1e9)", "at most .* steps"),
        ("u", "solve(f, b, step=3)", "no argument 'step'"),
    ],
)
def test_what_conjugate_gradients_cannot_solve_is_refused(gp, result, call, cause):
    blocks = {"f": {"args": ["u"], "result": result}}
    gp.refuses({"blocks": blocks, "graph": {"b": "normal(size=[6])"}, "outputs": {"x": call}}, cause)


def test_the_memory_of_its_gradient_does_not_grow_with_the_steps(gp):
    def temporary_memory(steps):
        recipe = {
            "variables": {"weight": {"init": 3.0}},
            "blocks": {"smooth": {"args": ["u"], "result": "u + weight * vjp(differences(u), u, differences(u))"}},
            "graph": {"x": f"solve(smooth, normal(size=[512, 512]), steps={steps})"},
            "stages": [{"minimize": "sum(x^2)", "optimizer": "sgd", "steps": 1}],
        }
        schedule = gp.on_recipe("graph", recipe).stdout
        return max(float(size) for size in re.findall(r"temporary memory: ([\d.]+) MiB", schedule))

    assert temporary_memory(100) < 1.1 * temporary_memory(5)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_spare_steps_do_no_harm_where_the_block_is_singular(gp, precision):
    blocks = {"kept": {"args": ["u"], "result": "ifft(mask * fft(u))"}}
    graph = {"mask": "uniform(size=[32, 32]) < 0.4", "b": "kept(expi(normal(size=[32, 32])))"}
    outputs = {f"after{n}": f"relative_error(solve(kept, b, steps={n}, tolerance=0), b)" for n in (5, 100)}
    assert max(run(gp, blocks, outputs, {}, "--precision", precision, graph=graph).outputs.values()) < 1e-5


def test_it_warns_when_a_good_start_leaves_too_few_steps_for_the_gradient(gp):
    blocks = {"scaled": {"args": ["u"], "result": "diagonal * u"}}
    graph = {"w": "1.0", "diagonal": "w + linspace(0, 1000, 50)"}
    outputs = {"d": "grad(sum(solve(scaled, ones([50]), 1 / diagonal, steps=5, tolerance=0)), w)"}
    assert "5 steps were too few for a derivative" in run(gp, blocks, outputs, {}, graph=graph).stderr
