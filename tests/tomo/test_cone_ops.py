"""project_cone and its transpose, against Joseph's method written out in float64."""

import numpy as np
import pytest
from scipy import ndimage

from harness import relative_error

# (the volume's shape, views, rows, columns, a pixel's size): they reach each size of the kernels' stacks and tiles.
SIZES = [((1, 1, 1), 2, 1, 1, 1), ((1, 9, 11), 5, 1, 17, 1), ((5, 7, 6), 7, 9, 8, 0.55), ((70, 9, 12), 18, 41, 13, 1.9)]


def trajectory(kind, views, pixel):
    """[A, 12]. Upright views take other kernels than those that lean, and `any` has rays along every axis."""
    rng = np.random.default_rng(views)
    turn = np.concatenate([np.arange(views // 2) * np.pi / 4, rng.uniform(0, 7, views - views // 2)])
    ray, across = (
        np.stack([-np.sin(turn), np.cos(turn), 0 * turn], 1),
        np.stack([np.cos(turn), np.sin(turn), 0 * turn], 1),
    )
    frames = np.stack([ray, across, np.cross(across, ray)], 1)
    if kind == "any":
        frames[1:] = np.linalg.qr(rng.normal(size=(views - 1, 3, 3)))[0]
    if kind == "tilted":  # laminography, in which a tall stack of voxels has level rays below and steep ones above
        frames = np.array([[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]) @ frames
    ray, across, up = frames.swapaxes(0, 1)
    middle = 30 * ray + rng.uniform(-0.4, 0.4, (views, 3))
    return np.hstack([-90 * ray + [0, 0, 0.1], middle, 1.3 * pixel * across, 1.4 * pixel * up])


def joseph(volume, geometry, rows, columns):
    views = np.zeros((len(geometry), rows, columns))
    middle = (np.array(volume.shape) - 1) / 2
    for view, row, column in np.ndindex(views.shape):
        source, detector, across, up = geometry[view].reshape(4, 3)[:, ::-1] * [1, -1, 1]
        ray = detector + (column - (columns - 1) / 2) * across + (row - (rows - 1) / 2) * up - source
        main = np.argmax(abs(ray))
        steps = (np.arange(volume.shape[main]) - middle[main] - source[main]) / ray[main]
        places = (source + middle + steps[:, None] * ray).T
        samples = ndimage.map_coordinates(volume, places, order=1, mode="grid-constant")
        views[view, row, column] = samples.sum() * np.linalg.norm(ray) / abs(ray[main])
    return views


def both_ways(gp, size, kind, precision="float64"):
    shape, views, rows, columns, pixel = size
    rng = np.random.default_rng(0)
    arrays = {"v": rng.normal(size=shape), "p": rng.normal(size=(views, rows, columns))}
    arrays["g"] = trajectory(kind, views, pixel)
    arrays = {name: array.astype(precision).astype(float) for name, array in arrays.items()}
    outputs = {"forward": f"project_cone(v, g, rows={rows}, columns={columns})"}
    outputs |= {"back": f"backproject_cone(p, g, shape={list(shape)})"}
    outputs |= {"fdk": f"backproject_fdk(p, g, shape={list(shape)})"}
    return arrays, {"inputs": gp.save(**arrays), "outputs": outputs}


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["upright", "tilted", "any"])
@pytest.mark.parametrize("size", SIZES)
def test_projection_and_its_exact_transpose(gp, size, kind):
    arrays, recipe = both_ways(gp, size, kind, "float32")
    exact = gp.run(recipe, "--precision", "float64").outputs
    assert relative_error(exact["forward"], joseph(arrays["v"], arrays["g"], *size[2:4])) < 1e-10
    assert np.sum(exact["forward"] * arrays["p"]) == pytest.approx(np.sum(exact["back"] * arrays["v"]), rel=1e-9)
    single = gp.run(recipe).outputs
    assert max(relative_error(single[name], exact[name]) for name in exact) < 2e-5


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["upright", "any"])
@pytest.mark.parametrize("size", SIZES[1:])
def test_fdk_samples_each_view_where_a_voxel_lands(gp, size, kind):
    arrays, recipe = both_ways(gp, size, kind)
    shape, _, rows, columns, _ = size
    z, down, x = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in shape), indexing="ij")
    want = np.zeros(shape)
    for view, (source, middle, across, up) in zip(arrays["p"], arrays["g"].reshape(-1, 4, 3), strict=True):
        u, v, depth = np.moveaxis(
            (np.stack([x, -down, z], -1) - source) @ np.linalg.inv([across, up, middle - source]), -1, 0
        )
        places = [np.clip(v / depth + (rows - 1) / 2, 0, rows - 1), u / depth + (columns - 1) / 2]
        want += ndimage.map_coordinates(view, places, order=1, mode="grid-constant") / depth**2
    assert relative_error(gp.run(recipe, "--precision", "float64").outputs["fdk"], want) < 1e-10


@pytest.mark.gpu
def test_threads_and_runs_do_not_change_the_bits(gp):
    recipe = both_ways(gp, SIZES[-1], "any")[1]
    first, second = (gp.run(recipe, "--threads", threads).outputs for threads in (1, 3))
    assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["upright", "any"])
def test_the_kernels_stay_within_their_memory(gp, kind):
    gp.sanitize("memcheck", both_ways(gp, SIZES[-1], kind)[1])


@pytest.mark.gpu
@pytest.mark.parametrize(
    "call",
    ["project_cone(ones([4, 4, 4]), g, rows=3, columns=3)", "backproject_cone(ones([1, 3, 3]), g, shape=[4, 4, 4])"],
)
@pytest.mark.parametrize(
    "view",
    [
        "0, -1, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1",
        "0, -9, 0, 0, 9, 0, 1, 0, 0, 2, 0, 0",
        "0, nan, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1",
    ],
)
def test_a_geometry_that_makes_no_sense_is_refused(gp, call, view):
    gp.refuses({"graph": {"g": f"1.0 * [[{view}]]"}, "outputs": {"y": call}}, "source")
