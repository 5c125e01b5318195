import numpy as np
import pytest

from harness import relative_error
from tomo.scans import awkward_angles

# (slices, height, width, views, detector): shallow and deep volumes, which take different kernels.
GEOMETRIES = [(1, 1, 1, 2, 1), (3, 7, 11, 9, 10), (2, 5, 300, 4, 310), (9, 40, 33, 17, 21), (37, 35, 66, 19, 79)]


def joseph(volume, angles, shifts, centre, detector):
    """The definition, as dense float64 matrices."""
    slices, height, width = volume.shape
    x, y = np.arange(width) - (width - 1) / 2, ((height - 1) / 2 - np.arange(height))[:, None]
    views = []
    for angle, (down, across) in zip(angles, shifts, strict=True):
        reach = max(abs(np.cos(angle)), abs(np.sin(angle)))
        lands = (x * np.cos(angle) + y * np.sin(angle) + centre + across).reshape(-1, 1)
        columns = np.maximum(0, 1 - np.abs(lands - np.arange(detector)) / reach) / reach
        rows = np.maximum(0, 1 - np.abs(np.arange(slices)[:, None] - np.arange(slices) - down))
        views.append(rows @ volume.reshape(slices, -1) @ columns)
    return np.array(views)


def random_scan(geometry, precision):
    slices, height, width, views, detector = geometry
    rng = np.random.default_rng(views)
    angles = awkward_angles(rng, views)
    arrays = {
        "volume": rng.normal(size=(slices, height, width)),
        "angles": angles,
        "shifts": rng.normal(size=(views, 2)) * [0.3 * slices, 0.05 * detector],
        "centre": np.array([0.45 * (detector - 1)]),
        "measured": rng.normal(size=(views, slices, detector)),
    }
    return {name: array.astype(precision).astype(np.float64) for name, array in arrays.items()}


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "bound"), [("float32", 5e-6), ("float64", 1e-12)])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_projection_and_its_exact_transpose(gp, geometry, precision, bound):
    scan = random_scan(geometry, precision)
    _, height, width, views, detector = geometry
    recipe = {
        "inputs": gp.save(**scan),
        "graph": {"forward": f"project(volume, angles, shifts, centre, detector={detector})"},
        "outputs": {
            "forward": "forward",
            "unshifted": "project(volume, angles)",
            "back": f"backproject(measured, angles, shifts, centre, height={height}, width={width})",
            "accumulated": "grad(sum(forward * measured) + sum(volume^2), volume) - 2 * volume",
        },
    }
    got = gp.run(recipe, "--precision", precision).outputs
    want = joseph(scan["volume"], scan["angles"], scan["shifts"], scan["centre"][0], detector)
    assert relative_error(got["forward"], want) < bound
    unshifted = joseph(scan["volume"], scan["angles"], np.zeros((views, 2)), (width - 1) / 2, width)
    assert relative_error(got["unshifted"], unshifted) < bound
    mismatch = np.vdot(got["forward"], scan["measured"]) - np.vdot(scan["volume"], got["back"])
    assert abs(mismatch) < bound * np.linalg.norm(got["forward"]) * np.linalg.norm(scan["measured"])
    assert relative_error(got["accumulated"], got["back"]) < bound


def both_directions(gp, geometry):
    _, height, width, _, detector = geometry
    outputs = {
        "forward": f"project(volume, angles, shifts, centre, detector={detector})",
        "back": f"backproject(measured, angles, shifts, centre, height={height}, width={width})",
    }
    return {"inputs": gp.save(**random_scan(geometry, "float32")), "outputs": outputs}


@pytest.mark.gpu
@pytest.mark.parametrize("geometry", [(9, 21, 38, 301, 70), (9, 1030, 1011, 14, 203), (10, 1, 1, 9, 1)])
def test_deep_volumes_in_parts(gp, geometry):
    """A GPU takes many views in chunks, and so it does many lines. Views that diverge far cannot share their voxels."""
    recipe = both_directions(gp, geometry)
    got, wide = gp.run(recipe, debug="poison").outputs, gp.run(recipe, "--precision", "float64").outputs
    for name in wide:
        assert relative_error(got[name], wide[name]) < 5e-6, name


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_deep_volumes_under_the_sanitizer(gp, tool):
    gp.sanitize(tool, both_directions(gp, (9, 37, 45, 19, 70)))


@pytest.mark.gpu
def test_gradients_of_the_geometry(gp):
    scan = random_scan((9, 12, 10, 5, 14), "float64")
    scan["angles"] += 0.1  # off the kinks of max(|cos|, |sin|)
    pose = ("angles", "shifts", "centre")
    recipe = {
        "inputs": gp.save(**scan),
        "graph": {"loss": "sum(project(volume, angles, shifts, centre, detector=14) * measured)"},
        "outputs": {name: f"grad(loss, {name})" for name in pose},
    }
    outputs = gp.run(recipe, "--precision", "float64").outputs

    def loss(name, change):
        moved = scan | {name: scan[name] + change}
        return np.vdot(
            joseph(scan["volume"], moved["angles"], moved["shifts"], moved["centre"][0], 14), scan["measured"]
        )

    for name in pose:
        changes = 1e-7 * np.eye(scan[name].size).reshape(-1, *scan[name].shape)
        differences = np.array([(loss(name, change) - loss(name, -change)) / 2e-7 for change in changes])
        assert relative_error(outputs[name].ravel(), differences) < 1e-6


@pytest.mark.gpu
def test_a_disc_comes_back_at_its_own_density(gp):
    stage = {"minimize": "mean((project(v, angles) - views)^2)", "optimizer": "adam", "steps": 150}
    recipe = {
        "variables": {"v": {"init": 0, "shape": [1, 64, 64], "min": 0}},
        "graph": {
            "x": "arange(64) - 31.5",
            "radius": "sqrt(x^2 + x[:, None]^2)[None]",
            "angles": "linspace(0, pi, 90, endpoint=false)",
            "views": "project(radius <= 20, angles)",
        },
        "stages": [stage | {"options": {"lr": "0.1 * cosine_decay(step, steps)"}}],
        "outputs": {"fbp": "backproject(ramp_filter(views), angles)[radius < 17]", "iterative": "v[radius < 17]"},
    }
    for inside in gp.run(recipe).outputs.values():
        assert abs(inside.mean() - 1) < 0.002
        assert np.sqrt(np.mean((inside - 1) ** 2)) < 0.02


@pytest.mark.gpu
def test_an_angle_that_is_not_finite_is_named(gp):
    recipe = {"inputs": gp.save(angles=[0, 1, np.nan]), "outputs": {"p": "project(ones([12, 8, 8]), angles)"}}
    assert "view 2 is not finite" in gp.run(recipe, status=2).stderr


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("project(zeros([4, 4]), [0.0])", "[Z, Y, X] with no empty axis, not [4, 4]"),
        ("project(zeros([1, 4, 4]), [0.0, 1.0], zeros([3, 2]))", "[2, 2], not [3, 2]"),
        ("project(zeros([1, 4, 4]), [0.0], centre=[1, 2])", "'centre' must be one number"),
        ("backproject(zeros([3, 1, 4]), [0.0, 1.0])", "'angles' has shape [2], but projections of shape [3, 1, 4]"),
    ],
)
def test_wrong_shapes_are_refused(gp, call, cause):
    assert cause in gp.run({"outputs": {"x": call}}, status=2).stderr
