import numpy as np
import pytest

from harness import relative_error
from xtal.second_order import assert_second_derivatives

# Sizes on both sides of the tiles of either back end, aligned and not.
SHAPES = [(2, 2, 2), (1, 6, 5), (5, 1, 4), (3, 4, 1), (2, 3, 4, 5, 8), (37, 19, 68), (35, 18, 263), (66, 9, 12)]


def reference(volume, kind, weights, eps=1e-8):
    """The loss, and the gradient of its weighted sum."""
    x = volume.astype(np.float64)
    steps = [np.diff(x, axis=axis, append=np.take(x, [-1], axis)) for axis in (-3, -2, -1)]
    if kind == "iso":
        whole = np.zeros(x.shape, bool)
        whole[..., :-1, :-1, :-1] = True
        root = np.sqrt(sum(step**2 for step in steps) + eps)
        share = whole / max(whole.sum(), 1)
        loss, fluxes = (root * share).sum(), [weights * step / root * share for step in steps]
    elif kind == "sq":
        loss, fluxes = sum((step**2).sum() for step in steps), [2 * weights * step for step in steps]
    else:
        loss = np.array([np.abs(step).sum() for step in steps])
        fluxes = [weight * np.sign(step) for weight, step in zip(weights, steps, strict=True)]
    return loss, -sum(np.diff(flux, axis=axis, prepend=0) for axis, flux in zip((-3, -2, -1), fluxes, strict=True))


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "bound"), [("float32", 1e-6), ("float64", 1e-13)])
@pytest.mark.parametrize("kind", ["iso", "sq", "l1"])
def test_value_and_gradient(gp, kind, precision, bound):
    rng = np.random.default_rng(1)
    volumes = {f"x{i}": rng.integers(0, 50, shape).astype(precision) / 8 for i, shape in enumerate(SHAPES)}
    weights = [0.5, -2.0, 3.0] if kind == "l1" else 1.5
    recipe = {"inputs": gp.save(**volumes), "variables": {}, "outputs": {}}
    for name in volumes:
        recipe["variables"][f"v{name}"] = {"init": name}
        recipe["outputs"] |= {
            f"{name}_alone": f"tv({name}, kind='{kind}')",
            f"{name}_loss": f"tv(v{name}, kind='{kind}')",
            f"{name}_gradient": f"grad(sum({weights} * tv(v{name}, kind='{kind}')), v{name})",
        }
    outputs = gp.run(recipe, "--precision", precision).outputs
    for name, volume in volumes.items():
        loss, gradient = reference(volume, kind, weights)
        assert relative_error(outputs[f"{name}_loss"], loss) < bound
        assert relative_error(outputs[f"{name}_gradient"], gradient) < bound
        assert np.array_equal(outputs[f"{name}_alone"], outputs[f"{name}_loss"])


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "bound"), [("float32", 3e-6), ("float64", 1e-7)])
@pytest.mark.parametrize("kind", ["iso", "sq", "l1"])
def test_derivatives_along_a_direction(gp, kind, precision, bound):
    """The volumes have no ties, which would be kinks, and the direction leans to them, so that no sum cancels."""
    rng = np.random.default_rng(3)
    weights = [0.5, -2.0, 3.0] if kind == "l1" else 1.5
    arrays, outputs = {}, {}
    for i, shape in enumerate(SHAPES):
        x = arrays[f"x{i}"] = rng.permutation(np.prod(shape)).reshape(shape) / 8
        arrays[f"v{i}"] = (x + x.std() * rng.normal(size=shape)).astype("float32") / 2 ** np.ceil(np.log2(x.std()))
        outputs[f"rate{i}"] = f"jvp(tv(x{i}, kind='{kind}'), x{i}, v{i})"
        outputs[f"product{i}"] = f"jvp(grad(sum({weights} * tv(x{i}, kind='{kind}')), x{i}), x{i}, v{i})"
    got = gp.run({"inputs": gp.save(**arrays), "outputs": outputs}, "--precision", precision).outputs
    for i in range(len(SHAPES)):
        x, v = arrays[f"x{i}"], arrays[f"v{i}"].astype(float)
        units = np.eye(3) if kind == "l1" else [1]
        rate = np.squeeze([np.sum(reference(x, kind, unit)[1] * v) for unit in units])
        up, down = (reference(x + h * v, kind, weights)[1] for h in (1e-4, -1e-4))
        assert relative_error(got[f"rate{i}"], rate) < bound
        assert relative_error(got[f"product{i}"], (up - down) / 2e-4) < bound


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["iso", "sq", "l1"])
def test_second_derivatives_of_a_function_of_it(gp, kind):
    volume = np.random.default_rng(4).normal(size=(2, 3, 4, 5))
    assert_second_derivatives(gp, f"tv(volume, kind='{kind}', eps=0.1)", {"volume": volume})


def test_a_flat_volume_with_no_eps_has_finite_products(gp):
    product = "jvp(grad(tv(x, eps=0), x), x, normal(size=shape(x)))"
    assert not gp.run({"graph": {"x": "ones([3, 4, 5])"}, "outputs": {"y": product}}).outputs["y"].any()


def test_a_hessian_vector_product_is_one_pass(gp):
    stage = {"minimize": "sum(v * detach(product))", "optimizer": "sgd", "steps": 1}
    graph = {"product": "jvp(grad(0.1 * tv(v), v), v, v)"}
    recipe = {"variables": {"v": {"init": "normal(size=[4, 5, 6])"}}, "graph": graph, "stages": [stage]}
    assert gp.on_recipe("graph", recipe).stdout.count(": tv ->") == 1


def test_a_weight_that_depends_on_the_value(gp):
    volume = np.random.default_rng(2).normal(size=(4, 5, 6))
    recipe = {"inputs": gp.save(x=volume), "variables": {"v": {"init": "x"}}, "outputs": {"g": "grad(tv(v)^2, v)"}}
    loss, gradient = reference(volume, "iso", 1)
    assert relative_error(gp.run(recipe, "--precision", "float64").outputs["g"], 2 * loss * gradient) < 1e-13


def test_value_and_gradient_share_one_pass(gp):
    stage = {"minimize": "0.1 * tv(v)", "optimizer": "adam", "steps": 1}
    recipe = {"variables": {"v": {"init": "normal(size=[4, 5, 6])"}}, "stages": [stage]}
    assert gp.on_recipe("graph", recipe).stdout.count(": tv ->") == 1


def test_a_leading_axis_changes_nothing(gp):
    recipe = {"graph": {"x": "normal(size=[4, 5, 6])"}, "outputs": {"plain": "tv(x)", "batched": "tv(x[None])"}}
    outputs = gp.run(recipe).outputs
    assert outputs["plain"] == outputs["batched"] > 0


def test_iso_on_one_slice_warns(gp):
    finished = gp.run({"outputs": {"loss": "tv(normal(size=[1, 5, 6]))"}})
    assert finished.outputs["loss"] == 0
    assert "warning: tv: kind 'iso' is always 0" in finished.stderr


def test_an_image_is_refused(gp):
    assert "[..., D, H, W], not [5, 6]" in gp.run({"outputs": {"loss": "tv(zeros([5, 6]))"}}, status=2).stderr
