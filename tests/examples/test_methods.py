"""The recipes of examples/methods, against NumPy with dense matrices or against a known truth."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.signal import correlate2d

from harness import ROOT, relative_error, settings
from oracle import compute, differences

pytestmark = pytest.mark.gpu

SIDE, VIEWS = 10, 12
UNITS = np.eye(SIDE**2).reshape(-1, SIDE, SIDE)
BELL = np.exp(-((np.arange(5) - 2) ** 2) / 2)
BLUR = np.stack([correlate2d(unit, np.outer(BELL, BELL) / BELL.sum() ** 2, "same").ravel() for unit in UNITS], 1)
SLOPES = np.stack([differences(unit).ravel() for unit in UNITS], 1)


def run(gp, method, **params):
    return gp.run(ROOT / f"examples/methods/{method}.yaml", *settings(**params), "--precision", "float64")


def small(gp, method, **params):
    return {name: np.ravel(value) for name, value in run(gp, method, side=SIDE, views=VIEWS, **params).outputs.items()}


def projector(gp):
    """[view, column, voxel]"""
    call = f"project(units, arange({VIEWS}) * pi / {VIEWS})"
    return compute(gp, [call], {"units": UNITS}, "--precision", "float64")[call].transpose(0, 2, 1)


def least_with_total_variation(a, b, weight, **bounds):
    """By L-BFGS on ever less smoothed objectives."""

    def objective(x, smoothing):
        residual, slopes = a @ x - b, (SLOPES @ x).reshape(2, -1)
        lengths = np.sqrt(np.sum(slopes**2, 0) + smoothing**2)
        gradient = a.T @ residual + weight * SLOPES.T @ (slopes / lengths).ravel()
        return residual @ residual / 2 + weight * lengths.sum(), gradient

    x = np.zeros(SIDE**2)
    for smoothing in (1e-2, 1e-3, 1e-4, 1e-5):
        x = minimize(objective, x, (smoothing,), "L-BFGS-B", True, options={"ftol": 1e-14, "gtol": 1e-9}, **bounds).x
    return x


def test_pdhg_finds_the_minimum(gp):
    got = small(gp, "pdhg")
    a = projector(gp).reshape(-1, SIDE**2)
    want = least_with_total_variation(a, got["sinogram"], 1.0, bounds=[(0, None)] * SIDE**2)
    assert relative_error(got["x"], want) < 2e-3


def test_admm_finds_the_minimum(gp):
    got = small(gp, "admm")
    assert relative_error(got["x"], least_with_total_variation(BLUR, got["seen"], 0.01)) < 5e-3


def test_osem_takes_the_steps_of_numpy(gp):
    got, a, x = small(gp, "osem"), 20 * projector(gp), np.ones(SIDE**2)
    counts = got["counts"].reshape(VIEWS, SIDE)
    for first in list(range(6)) * 4:
        rows = a[first::6].reshape(-1, SIDE**2)
        seen = rows.sum(0) > 0
        x[seen] *= (rows.T @ (counts[first::6].ravel() / np.maximum(rows @ x, 1e-12)))[seen] / rows.sum(0)[seen]
    assert relative_error(got["x"], x) < 1e-10


def test_richardson_lucy_takes_the_steps_of_numpy(gp):
    got, a, x = small(gp, "richardson_lucy"), 2000 * BLUR, np.ones(SIDE**2)
    for _ in range(20):
        x *= a.T @ (got["counts"] / (a @ x)) / a.sum(0)
    assert relative_error(got["x"], x) < 1e-10


def test_langevin_samples_the_gaussian_posterior(gp):
    got = small(gp, "langevin")
    covariance = np.linalg.inv(BLUR.T @ BLUR / 0.1**2 + 5 * SLOPES.T @ SLOPES)
    deviation = np.sqrt(np.diag(covariance))
    assert relative_error(got["deviation"], deviation) < 0.06
    assert np.abs((got["mean"] - covariance @ BLUR.T @ got["seen"] / 0.1**2) / deviation).max() < 0.4


def test_a_deep_image_prior_stops_before_it_fits_the_noise(gp):
    finished = run(gp, "deep_image_prior")
    assert finished.outputs["error"] < 0.7 * finished.outputs["before"]
    assert len(finished.history["fit"]["loss"]) < 2000


def test_an_unrolled_network_learns_the_weight_that_numpy_finds(gp):
    got = small(gp, "unrolled")
    clean, noisy = (got[name].reshape(3, -1).T for name in ("clean", "noisy"))

    def loss(weight):
        u = noisy
        for _ in range(12):
            slopes = (SLOPES @ u).reshape(2, -1, 3)
            pulls = slopes / np.sqrt(np.sum(slopes**2, 0) + 0.01)
            u = u - 0.1 * (u - noisy + weight * SLOPES.T @ pulls.reshape(-1, 3))
        return np.mean((u - clean) ** 2)

    best = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-8}).x
    assert got["weight"] == pytest.approx(best, rel=1e-4)
