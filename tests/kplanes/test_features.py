"""The K-Planes ops against NumPy in float64, and the fused chain against the plain one."""

import numpy as np
import pytest

from harness import relative_error


def bilinear(plane, columns, rows):
    places = [np.clip((g + 1) * (n - 1) / 2, 0, n - 1) for g, n in zip((rows, columns), plane.shape, strict=False)]
    hats = [np.maximum(1 - abs(p[:, None] - np.arange(n)), 0) for p, n in zip(places, plane.shape, strict=False)]
    return np.einsum("bh,bw,hwc->bc", *hats, plane)


def features(p):
    columns = []
    for planes in (p["coarse"], p["fine"]):
        for t, rotation in enumerate(p["rotations"]):
            r = rotation @ p["points"].T
            reads = [bilinear(planes[3 * t + i], r[a], r[b]) for i, (a, b) in enumerate([(0, 1), (2, 0), (1, 2)])]
            columns.append(np.prod(reads, axis=0))
    return np.concatenate(columns, axis=1)


def problem(turns, channels):
    rng = np.random.default_rng(channels)
    along = rng.uniform(-1, 1, (7, 1, 3)) + np.linspace(-1, 1, 43)[:, None] * rng.normal(size=(7, 1, 3)) / 2
    return {
        "points": along.reshape(-1, 3),
        "rotations": rng.normal(size=(turns, 3, 3)) / 2,
        "coarse": rng.normal(size=(3 * turns, 1, 3, channels)),
        "fine": rng.normal(size=(3 * turns, 13, 9, channels)),
        "weight": rng.normal(size=(1, 2 * turns * channels)) / channels,
    }


def loss(p):
    return np.sum(np.logaddexp(0, features(p) @ p["weight"][0] - 1) ** 2)


def recipe(gp, p):
    graph = {"features": "kplanes(points, rotations, coarse, fine)"}
    graph["loss"] = "sum(decode(features, weight_0=weight, bias_0=[0.0])^2)"
    outputs = {"features": "features", "loss": "loss"} | {name: f"grad(loss, {name})" for name in p}
    return {"inputs": gp.save(**p), "graph": graph, "outputs": outputs}


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison unfused"])
@pytest.mark.parametrize(("turns", "channels"), [(1, 1), (2, 8), (9, 3), (3, 12), (2, 36)])
def test_values_and_gradients(gp, turns, channels, debug):
    p = problem(turns, channels)
    wide = gp.run(recipe(gp, p), "--precision", "float64", debug=debug).outputs
    assert relative_error(wide["features"], features(p)) < 1e-12
    assert wide["loss"] == pytest.approx(loss(p), rel=1e-12)
    for name in p:
        direction = wide[name] / np.linalg.norm(wide[name])
        ahead, behind = (loss(p | {name: p[name] + step * direction}) for step in (1e-7, -1e-7))
        assert (ahead - behind) / 2e-7 == pytest.approx(np.linalg.norm(wide[name]), rel=1e-5), name
    for flags in ([], ["--unordered"]):
        got = gp.run(recipe(gp, p), *flags, debug=debug)
        assert got.read("provenance/settings")["unordered"] == (b"true" if flags else b"false")
        for name in wide:
            assert relative_error(got.outputs[name], wide[name]) < 2e-5, name


@pytest.mark.gpu
def test_the_bits_repeat(gp):
    p = problem(4, 8)
    whole = recipe(gp, p | {"points": np.tile(p["points"], (100, 1))})
    first, second = (gp.run(whole, "--threads", threads).outputs for threads in (1, 3))
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


def crowded(shape, turns, channels, count=70001):
    """Enough points for a GPU to sort them into bricks. Some are beyond the planes, and some have no cotangent. A
    tenth coincide, and all that they add has one sign, so a brick's 32-bit sums wrap around many times."""
    rng = np.random.default_rng(channels)
    points = rng.uniform(-1.1, 1.1, (count, 3))
    points[::10] = 0.3
    return {
        "points": points,
        "rotations": np.linalg.qr(rng.normal(size=(turns, 3, 3)))[0],
        "planes": rng.uniform(0.5, 1, (3 * turns, *shape, channels)),
        "weight": rng.normal(size=(1, turns * channels)) / channels,
        "factor": rng.uniform(0.5, 1, (count, 1)) * (rng.uniform(size=(count, 1)) < 0.9),
    }


def crowded_recipe(gp, p, decoded):
    graph = {"features": "kplanes(points, rotations, planes)"}
    read = "decode(features, weight_0=weight, bias_0=[0.0])[:, None]" if decoded else "features * weight"
    graph["loss"] = f"sum({read} * factor)"
    outputs = {name: f"grad(loss, {name})" for name in ("points", "rotations", "planes", "weight")}
    return {"inputs": gp.save(**p), "graph": graph, "outputs": outputs}


@pytest.mark.gpu
@pytest.mark.parametrize("decoded", [False, True])
@pytest.mark.parametrize(("shape", "turns", "channels"), [((63, 63), 5, 20), ((70, 37), 8, 11), ((2, 40), 3, 33)])
def test_crowded_points(gp, shape, turns, channels, decoded):
    whole = crowded_recipe(gp, crowded(shape, turns, channels), decoded)
    wide = gp.run(whole, "--precision", "float64").outputs
    first, second = (gp.run(whole, debug="poison").outputs for _ in range(2))
    assert all(first[name].tobytes() == second[name].tobytes() for name in wide)
    for name in ("planes", "weight"):
        assert relative_error(first[name], wide[name]) < 2e-5, name
    # Rounding puts a few points in the next cell, where the slopes are others.
    assert np.mean(abs(first["points"] - wide["points"]) > 1e-4 * abs(wide["points"]).max()) < 1e-3
    assert relative_error(first["rotations"], wide["rotations"]) < 1e-2


def dense_recipe(gp, side, turns, channels, count):
    """Square planes with fewer cells than points, whose weighted sums a GPU takes through a lattice. Half of the points
    lie along a line, so that they share their cells."""
    p = crowded((side, side), turns, channels, count)
    p["points"][: count // 2] = np.linspace([-1.2, 0.4, -0.9], [1.1, -0.7, 1], count // 2)
    whole = crowded_recipe(gp, p, True)
    whole["outputs"]["density"] = "decode(features, weight_0=weight, bias_0=[0.0])"
    return whole


@pytest.mark.gpu
@pytest.mark.parametrize(("side", "turns", "channels", "count"), [(2, 1, 24, 37), (7, 9, 28, 1001), (13, 3, 44, 5003)])
def test_more_points_than_cells(gp, side, turns, channels, count):
    whole = dense_recipe(gp, side, turns, channels, count)
    wide = gp.run(whole, "--precision", "float64").outputs
    first, second = (gp.run(whole, debug="poison").outputs for _ in range(2))
    for name in wide:
        assert first[name].tobytes() == second[name].tobytes(), name
        assert relative_error(first[name], wide[name]) < 2e-5, name


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["points", "planes", "weight"])
def test_one_gradient_of_more_points_than_cells(gp, name):
    whole = dense_recipe(gp, 5, 2, 24, 301)
    whole["outputs"] = {name: whole["outputs"][name]}
    wide = gp.run(whole, "--precision", "float64").outputs[name]
    assert relative_error(gp.run(whole, debug="poison").outputs[name], wide) < 2e-5


@pytest.mark.gpu
def test_a_large_cotangent_leaves_distant_nodes_their_precision(gp):
    p = crowded((90, 90), 8, 16)
    p["factor"][1] = 1e6
    whole = crowded_recipe(gp, p, True)
    got, wide = (gp.run(whole, "--precision", precision).outputs["planes"] for precision in ("float32", "float64"))
    assert np.median(abs(got[wide != 0] / wide[wide != 0] - 1)) < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_point_that_is_not_finite_is_named(gp, bad):
    p = problem(2, 8)
    p["points"][77, 1] = bad
    gp.refuses(recipe(gp, p), "point 77 is not finite")


def test_the_fused_chain_stores_no_features(gp):
    def peak(channels):
        graph = {
            "planes": f"uniform(size=[6, 2, 2, {channels}])",
            "points": "rays(zeros([512, 3], dtype='int32'), [0.0], [0.0], [0.0], [[0.0, 0]], size=9, samples=64)",
            "features": "kplanes(points, normal(size=[2, 3, 3]), planes)",
            "density": f"decode(features, weight_0=ones([1, {2 * channels}]), bias_0=[0.0])",
        }
        outputs = {"gradient": "grad(sum(ray_sum(density, points, samples=64)), planes)"}
        return gp.run({"graph": graph, "outputs": outputs}).read("provenance")["peak_memory"]

    assert peak(128) < 1.5 * peak(16) + 2**19


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_under_the_sanitizer(gp, tool):
    gp.sanitize(tool, recipe(gp, problem(3, 20)))


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_bricks_under_the_sanitizer(gp, tool):
    p = crowded((70, 37), 8, 11)
    p["factor"][2000:] = 0  # which spares the tool most of the work
    gp.sanitize(tool, crowded_recipe(gp, p, False))


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_lattice_under_the_sanitizer(gp, tool):
    gp.sanitize(tool, dense_recipe(gp, 5, 2, 28, 301))
