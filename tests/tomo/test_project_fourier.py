import numpy as np
import pytest

from harness import relative_error, settings
from tomo.scans import awkward_angles, project, run, save_scan, slice_error, with_noise

# (slices, height, width, views, detector): part of a group of slices and several; detectors narrow and wide.
GEOMETRIES = [(1, 1, 1, 2, 1), (3, 7, 11, 9, 10), (2, 5, 150, 4, 310), (9, 40, 33, 37, 21), (17, 96, 66, 10, 79)]
ALIASING = 1e-4  # of the gridding's window, in either precision


def band_limited_joseph(volume, angles, centre, detector):
    """The definition: Joseph's footprint, below the detector's Nyquist frequency, on a periodic line."""
    slices, height, width = volume.shape
    lengths = (2**a * 3**b * 5**c for a in range(4, 12) for b in range(4) for c in range(3))
    period = min(length for length in lengths if length >= np.hypot(height, width) + 8)
    x, y = np.arange(width) - (width - 1) / 2, ((height - 1) / 2 - np.arange(height))[:, None]
    frequencies = np.arange(1 - period // 2, period // 2) / period
    from_axis = np.arange(detector) - np.floor(centre)
    to_columns = np.exp(2j * np.pi * np.outer(frequencies, np.arange(detector))) / period
    to_columns *= (-period / 2 <= from_axis) & (from_axis < period / 2)
    views = []
    for angle in angles:
        lands = (x * np.cos(angle) + y * np.sin(angle) + centre).ravel()
        spectrum = volume.reshape(slices, -1) @ np.exp(-2j * np.pi * np.outer(lands, frequencies))
        views.append(spectrum * np.sinc(max(abs(np.cos(angle)), abs(np.sin(angle))) * frequencies) ** 2 @ to_columns)
    return np.real(views)


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "rounding"), [("float32", 5e-6), ("float64", 1e-12)])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_projection_and_its_exact_transpose(gp, geometry, precision, rounding):
    slices, height, width, views, detector = geometry
    rng = np.random.default_rng(views)
    angles = awkward_angles(rng, views)
    arrays = {
        "volume": rng.normal(size=(slices, height, width)),
        "measured": rng.normal(size=(views, slices, detector)),
    }
    arrays |= {"angles": angles, "centre": np.array([0.45 * (detector - 1)])}
    scan = {name: array.astype(precision).astype(np.float64) for name, array in arrays.items()}
    recipe = {
        "inputs": gp.save(**scan),
        "graph": {
            "forward": f"project_fourier(volume, angles, centre, detector={detector})",
            "back": f"backproject_fourier(measured, angles, centre, height={height}, width={width})",
        },
        "outputs": {
            "forward": "forward",
            "back": "back",
            "accumulated": "grad(sum(forward * measured) + sum(volume^2), volume) - 2 * volume",
            "of_back": "grad(sum(back * volume), measured)",
        },
    }
    got = gp.run(recipe, "--precision", precision).outputs
    want = band_limited_joseph(scan["volume"], scan["angles"], scan["centre"][0], detector)
    assert relative_error(got["forward"], want) < ALIASING
    mismatch = np.vdot(got["forward"], scan["measured"]) - np.vdot(scan["volume"], got["back"])
    assert abs(mismatch) < rounding * np.linalg.norm(got["forward"]) * np.linalg.norm(scan["measured"])
    assert relative_error(got["accumulated"], got["back"]) < rounding
    assert relative_error(got["of_back"], got["forward"]) < rounding


@pytest.mark.gpu
def test_a_slice_depends_on_no_other(gp):
    graph = {
        "angles": "linspace(0, 3, 40)",
        "clean": "normal(size=[11, 30, 30])",
        "spoilt": "where(arange(11)[:, None, None] == 2, nan, clean)",
    }
    outputs = {
        name: f"backproject_fourier(project_fourier({name}, angles), angles)[3:]" for name in ("clean", "spoilt")
    }
    got = gp.run({"graph": graph, "outputs": outputs}).outputs
    np.testing.assert_array_equal(got["spoilt"], got["clean"])


@pytest.mark.gpu
@pytest.mark.parametrize("centre", [63.5, 61.2])
def test_discs_come_back_as_well_as_by_the_direct_method(gp, centre):
    rng = np.random.default_rng(0)
    discs = [(0, 0, 55, 1), *rng.uniform([-30, -30, 2, -0.5], [30, 30, 12, 1], (10, 4))]
    angles = np.linspace(0, np.pi, 200, endpoint=False)[:, None, None]
    fine = (np.arange(512) + 0.5) / 4 - 64
    truth = sum(d * ((fine - x) ** 2 + (-fine[:, None] - y) ** 2 < r * r) for x, y, r, d in discs)
    truth = truth.reshape(128, 4, 128, 4).mean(axis=(1, 3))
    misses = [(np.arange(128) - centre - x * np.cos(angles) - y * np.sin(angles), r, d) for x, y, r, d in discs]
    sinogram = sum(2 * d * np.sqrt(np.maximum(r * r - miss**2, 0)) for miss, r, d in misses)
    outputs = {
        name: f"filtered_backprojection(sinogram, angles, {centre}, projector='{name}')[0]"
        for name in ("auto", "direct", "fourier")
    }
    got = gp.run({"inputs": gp.save(sinogram=sinogram, angles=angles.ravel()), "outputs": outputs}).outputs
    seen = np.hypot(*np.mgrid[:128, :128] - 63.5) < 60
    direct, fourier = (relative_error(got[name][seen], truth[seen]) for name in ("direct", "fourier"))
    assert fourier < 1.1 * direct < 0.05
    np.testing.assert_array_equal(got["auto"], got["direct"])


@pytest.mark.gpu
@pytest.mark.parametrize(("recipe", "params"), [("tomo_fbp", {}), ("tomo_tv", {"iterations": 100})])
@pytest.mark.parametrize(("last", "centre", "columns"), [(180, 41.3, 80), (360, 8.4, 44)], ids=["whole", "halves"])
def test_the_recipes_are_as_right_with_it(gp, recipe, params, last, centre, columns):
    degrees = np.arange(0, last, 3.0)
    views = with_noise(project(degrees, centre, columns), 0.01)
    direct, fourier = (
        run(gp, recipe, views, degrees, centre=centre, projector=name, **params).outputs["volume"][0]
        for name in ("direct", "fourier")
    )
    assert not np.array_equal(direct, fourier)
    assert slice_error(fourier) < 1.1 * slice_error(direct) < 0.2


def test_poses_are_refined_only_with_the_direct_projector(gp):
    save_scan(gp, project())
    flags = settings(scan="scan.h5", projector="fourier", refine_centre="true")
    gp.refuses("tomo_tv", "need the direct projector", *flags)
