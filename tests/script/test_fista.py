import numpy as np
import pytest
from scipy import optimize

from harness import relative_error

RANDOM = np.random.default_rng(5)
MATRIX, DATA = RANDOM.normal(size=(30, 20)) * np.geomspace(1, 0.1, 20), RANDOM.normal(size=30)
LIPSCHITZ = np.linalg.norm(MATRIX, 2) ** 2


def solve(gp, steps, variable=None, **options):
    recipe = {
        "inputs": gp.save(matrix=MATRIX, data=DATA),
        "variables": {"x": {"init": 0, "shape": [20]} | (variable or {})},
        "graph": {"loss": "sum((matrix @ x - data)^2) / 2"},
        "stages": [{"name": "fit", "minimize": "loss", "optimizer": "fista", "options": options, "steps": steps}],
        "outputs": {"x": "x"},
    }
    return gp.run(recipe, "--precision", "float64")


def gradient(x):
    return MATRIX.T @ (MATRIX @ x - DATA)


def test_a_fixed_step_follows_the_paper(gp):
    x = ahead = np.zeros(20)
    pace, losses = 1, []
    for _ in range(40):
        losses.append(np.sum((MATRIX @ x - DATA) ** 2) / 2)
        moved = ahead - gradient(ahead) / LIPSCHITZ
        new, new_pace = np.sign(moved) * np.maximum(abs(moved) - 0.5 / LIPSCHITZ, 0), (1 + np.sqrt(1 + 4 * pace**2)) / 2
        x, ahead, pace = new, new + (pace - 1) / new_pace * (new - x), new_pace
    run = solve(gp, 40, lr=1 / LIPSCHITZ, l1=0.5, backtracking=False, restart=False)
    assert relative_error(run.outputs["x"], x) < 1e-12
    np.testing.assert_allclose(run.history["fit"]["loss"], losses, rtol=1e-12)


@pytest.mark.parametrize("lr", [1e-6, 1e6])
def test_backtracking_solves_the_lasso_from_any_first_step(gp, lr):
    x = solve(gp, 400, lr=lr, l1=0.5).outputs["x"]
    used = x != 0
    assert 0 < used.sum() < 20
    np.testing.assert_allclose(gradient(x)[used], -0.5 * np.sign(x[used]), atol=1e-5)
    assert np.all(abs(gradient(x)[~used]) <= 0.5)


def test_restart_converges_faster(gp):
    best = np.linalg.lstsq(MATRIX, DATA, rcond=None)[0]
    errors = [
        relative_error(solve(gp, 600, lr=1 / LIPSCHITZ, backtracking=False, restart=restart).outputs["x"], best)
        for restart in (True, False)
    ]
    assert errors[0] < 1e-2 * errors[1]


def test_bounds(gp):
    assert relative_error(solve(gp, 400, {"min": 0}).outputs["x"], optimize.nnls(MATRIX, DATA)[0]) < 1e-6


@pytest.mark.gpu
def test_a_users_proximal_step(gp):
    gp.write("ridge.lua", "return function(x, step) return x / (1 + 2 * step) end")
    best = np.linalg.solve(MATRIX.T @ MATRIX + 2 * np.eye(20), MATRIX.T @ DATA)
    assert relative_error(solve(gp, 150, prox="ridge").outputs["x"], best) < 1e-6


def test_l1_shrinks_the_modulus_of_a_complex_variable(gp):
    recipe = {
        "variables": {"z": {"init": "0j", "shape": [2]}},
        "graph": {"loss": "sum(abs2(z - [3 + 4j, 0.3j])) / 2"},
        "stages": [{"minimize": "loss", "optimizer": "fista", "options": {"l1": 1}, "steps": 30}],
        "outputs": {"z": "z"},
    }
    np.testing.assert_allclose(gp.run(recipe).outputs["z"], [2.4 + 3.2j, 0], atol=1e-5)


def test_a_users_proximal_step_may_take_a_gradient(gp):
    gp.write("ridge.lua", "return function(x, step) return gp.grad(gp.dot(x, x), x) / (2 + 4 * step) end")
    best = np.linalg.solve(MATRIX.T @ MATRIX + 2 * np.eye(20), MATRIX.T @ DATA)
    assert relative_error(solve(gp, 150, prox="ridge").outputs["x"], best) < 1e-6


@pytest.mark.parametrize("lr", [1, "[[1], [0.5]]"])
def test_a_users_proximal_step_sees_complex_numbers(gp, lr):
    gp.write("shrink.lua", "return function(x, step) return gp.soft_threshold(x, step) end")
    recipe = {
        "variables": {"z": {"init": "0j", "shape": [2]}},
        "graph": {"loss": "sum(abs2(z - [3 + 4j, 2j])) / 2"},
        "stages": [{"minimize": "loss", "optimizer": "fista", "options": {"prox": "shrink", "lr": lr}, "steps": 60}],
        "outputs": {"z": "z"},
    }
    np.testing.assert_allclose(gp.run(recipe).outputs["z"], [2.4 + 3.2j, 1j], atol=1e-5)
