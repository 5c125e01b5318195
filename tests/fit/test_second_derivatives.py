"""Hessian-vector products and jvps of the ops that fit models into maps."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from harness import relative_error
from xtal.second_order import assert_second_derivatives

pytestmark = pytest.mark.gpu

RNG = np.random.default_rng(0)
VOLUME, OTHER = RNG.normal(size=(2, 7, 6, 8))
ROTATIONS = Rotation.random(2, random_state=1).as_matrix()
MODEL = {"coords": RNG.normal(0, 2, (5, 3)), "weights": RNG.uniform(-8, 8, 5)}
TEMPLATE = "model_template(coords, weights, full([5], 4.0), shape=[7, 6, 8], spacing=2, resolution=6).template"


@pytest.mark.parametrize("moving", [["coords", "weights"], ["coords"], ["weights"]], ids=" ".join)
def test_model_template(gp, moving):
    constants = {name: value for name, value in MODEL.items() if name not in moving}
    assert_second_derivatives(gp, TEMPLATE, {name: MODEL[name] for name in moving}, **constants)


def test_model_template_refuses_a_third_derivative(gp):
    graph = {"second": f"jvp(grad(sum({TEMPLATE}), coords), coords, coords)"}
    recipe = {"inputs": gp.save(**MODEL), "graph": graph, "outputs": {"y": "jvp(second, coords, 1)"}}
    gp.refuses(recipe, "'model_template' has no derivative")


@pytest.mark.parametrize("settings", ["", ", radius=2", ", radius=9"])
def test_rotate(gp, settings):
    assert_second_derivatives(gp, f"rotate(volume, turns {settings})", {"volume": VOLUME, "turns": ROTATIONS})


def test_rotate_to_the_nearest_voxel(gp):
    assert_second_derivatives(gp, "rotate(volume, turns, mode='nearest')", {"volume": VOLUME}, turns=ROTATIONS)


def test_rotate_has_derivatives_of_any_order(gp):
    """These are its third and fourth, and the fifth of a square."""
    call = "jvp(grad(sum(other * rotate(volume, turns)), turns), turns, cos(turns))"
    assert_second_derivatives(gp, call, {"volume": VOLUME, "turns": ROTATIONS}, other=OTHER)
    call = "grad(sum(jvp(jvp(rotate(volume, turns), turns, turns), turns, cos(turns))^2), volume)"
    assert_second_derivatives(gp, call, {"volume": VOLUME, "turns": ROTATIONS})


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_sums_in_fixed_point_follow_the_size_of_the_direction(gp, size):
    def products(v):
        return {
            f"template_{v}": f"jvp({TEMPLATE}, coords, {v} * coords) / {v}",
            f"volume_{v}": f"jvp(grad(sum(other * rotate(volume, turns)), volume), turns, {v} * turns) / {v}",
        }

    inputs = gp.save(**MODEL, volume=VOLUME, other=OTHER, turns=ROTATIONS)
    recipe = {"inputs": inputs, "graph": {"one": 1.0, "far": size}, "outputs": products("one") | products("far")}
    got = gp.run(recipe).outputs
    for name in ("template", "volume"):
        assert got[f"{name}_one"].any() and relative_error(got[f"{name}_far"], got[f"{name}_one"]) < 1e-6


@pytest.mark.parametrize("laplace", ["true", "false"])
def test_lcc(gp, laplace):
    """It divides the target by a maximum that is detached, which the score does not depend on."""
    ports = {"target": abs(VOLUME) + 1, "template": OTHER, "turn": ROTATIONS[0]}
    mask = np.roll(np.pad(np.arange(1.0, 28).reshape(3, 3, 3), [(0, 4), (0, 3), (0, 5)]), -1, (0, 1, 2))
    assert_second_derivatives(gp, f"lcc(target, template, mask, turn, laplace={laplace})", ports, mask=mask)
