"""project_cone and its transpose, against Joseph's method written out in float64."""

import numpy as np
import pytest
from scipy import ndimage

from harness import relative_error

# (the volume's shape, views, rows, columns, a pixel's size): they reach each size of the kernels' stacks and tiles.
SIZES = [((1, 1, 1), 2, 1, 1, 1), ((1, 9, 11), 5, 1, 17, 1), ((5, 7, 6), 7, 9, 8, 0.55), ((70, 9, 12), 18, 41, 13, 1.9)]
# These are large enough for a GPU to sweep with each height of stack, and to scatter into bricks of several heights.
# Their rays are from half a voxel to two apart, and the volume reaches beyond the detector on some sides.
LARGE_SIZES = [((101, 93, 99), 9, 150, 131, 0.66), ((250, 99, 93), 19, 171, 90, 1), ((67, 91, 97), 261, 19, 23, 1.9)]


def trajectory(kind, views, pixel, source=90):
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
    if kind == "mixed":  # in turn upright, upside down, and rolled
        frames[1::3, 1:] *= -1
        frames[2::3] = np.array([[1, 0, 0], [0, 0.96, 0.28], [0, -0.28, 0.96]]) @ frames[2::3]
    ray, across, up = frames.swapaxes(0, 1)
    middle = source / 3 * ray + rng.uniform(-0.4, 0.4, (views, 3))
    return np.hstack([-source * ray + [0, 0, 0.1], middle, 1.3 * pixel * across, 1.4 * pixel * up])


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


def large_back_projections(gp, size, kind, views=None):
    shape, count, rows, columns, pixel = size
    views = np.random.default_rng(0).normal(size=(count, rows, columns)) if views is None else views
    arrays = {"p": views, "g": trajectory(kind, count, pixel, source=450)}
    inputs = gp.save(**{name: array.astype("float32") for name, array in arrays.items()})
    calls = {"back": "backproject_cone", "fdk": "backproject_fdk"}
    return {"inputs": inputs, "outputs": {name: f"{op}(p, g, shape={list(shape)})" for name, op in calls.items()}}


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["mixed", "any"])
@pytest.mark.parametrize("size", LARGE_SIZES)
def test_large_volumes_agree_with_float64(gp, size, kind):
    recipe = large_back_projections(gp, size, kind)
    exact, single = gp.run(recipe, "--precision", "float64").outputs, gp.run(recipe).outputs
    # A float32 place is rounded in proportion to the volume's side.
    assert max(relative_error(single[name], exact[name]) for name in exact) < 5e-5


@pytest.mark.parametrize("source", [60, 450])
@pytest.mark.parametrize("kind", ["tilted", "mixed", "any"])
def test_the_transpose_is_exact_across_the_cpus_boxes(gp, kind, source):
    rng, shape = np.random.default_rng(1), [25, 53, 49]
    arrays = {"x": rng.normal(size=shape), "p": rng.normal(size=(9, 47, 61)), "g": trajectory(kind, 9, 0.9, source)}
    outputs = {"forward": "project_cone(x, g, rows=47, columns=61)", "back": f"backproject_cone(p, g, shape={shape})"}
    got = gp.run({"inputs": gp.save(**arrays), "outputs": outputs}, "--precision", "float64").outputs
    assert np.vdot(got["back"], arrays["x"]) == pytest.approx(np.vdot(got["forward"], arrays["p"]), rel=1e-10)


@pytest.mark.gpu
@pytest.mark.parametrize("scale", [2.0**-110, 2.0**120])
def test_leaning_views_may_have_any_scale(gp, scale):
    size = LARGE_SIZES[0]
    views = np.full(size[1:4], 0.999)  # of one sign, so that the sums are largest
    exact = gp.run(large_back_projections(gp, size, "tilted", views), "--precision", "float64").outputs["back"]
    scaled = gp.run(large_back_projections(gp, size, "tilted", scale * views)).outputs["back"]
    assert relative_error(scaled.astype(float) / scale, exact) < 2e-5


@pytest.mark.gpu
def test_a_nan_in_a_leaning_view_spoils_only_the_voxels_near_its_ray(gp):
    size = LARGE_SIZES[0]
    views = np.ones(size[1:4])
    clean = gp.run(large_back_projections(gp, size, "tilted", views)).outputs["back"]
    views[3, 70, 60] = np.nan
    back = gp.run(large_back_projections(gp, size, "tilted", views)).outputs["back"]
    spoilt = np.isnan(back)
    assert 100 < spoilt.sum() < 3000
    assert relative_error(back[~spoilt], clean[~spoilt]) < 2e-5


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_large_volumes_have_no_stray_access_or_race(gp, tool):
    shape, _, *detector = LARGE_SIZES[0]
    gp.sanitize(tool, large_back_projections(gp, (shape, 3, *detector), "mixed"))


@pytest.mark.gpu
@pytest.mark.parametrize("is_large", [False, True])
def test_threads_and_runs_do_not_change_the_bits(gp, is_large):
    recipe = large_back_projections(gp, LARGE_SIZES[0], "mixed") if is_large else both_ways(gp, SIZES[-1], "any")[1]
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
