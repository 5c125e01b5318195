"""The ptychography ops against NumPy in float64, fused and not."""

import numpy as np
import pytest

from harness import relative_error

VARIABLES = ("amplitude", "phase", "probe", "shifts")


def problem(window, object_modes=1, slices=3, modes=2, batch=3):
    rng = np.random.default_rng(sum(window))
    shape = (object_modes, slices, window[0] + 9, window[1] + 6)
    return {
        "amplitude": rng.uniform(0.7, 1.2, shape),
        "phase": rng.normal(size=shape),
        "probe": rng.normal(size=(modes, *window)) + 1j * rng.normal(size=(modes, *window)),
        "shifts": rng.uniform(-1, 1, (batch, 2)),
        "corners": rng.integers(0, 7, (batch, 2)),
        "measured": rng.poisson(2, (batch, *window)) * 1.0,
    }


def intensities(p):
    height, width = p["probe"].shape[1:]
    rows, columns = np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width)
    propagator = np.exp(2j * np.pi * 10 * np.sqrt(1 / 0.025**2 - (rows**2 + columns**2) / 0.2**2))
    transmission = p["amplitude"] * np.exp(1j * p["phase"])
    for (top, left), (down, across) in zip(p["corners"], p["shifts"], strict=True):
        spectrum = np.fft.fft2(p["probe"]) * np.exp(-2j * np.pi * (down * rows + across * columns))
        for s in range(transmission.shape[1]):
            wave = np.fft.ifft2(spectrum * propagator if s else spectrum)
            spectrum = np.fft.fft2(wave * transmission[:, s, None, top : top + height, left : left + width])
        yield 1e-10 + np.fft.fftshift((abs(spectrum) ** 2).sum(axis=1).mean(axis=0)) / (height * width)


def loss(p):
    model, measured = np.sqrt(list(intensities(p))), np.sqrt(p["measured"])
    return np.sqrt(np.mean((model - measured) ** 2)) / measured.mean()


def recipe(gp, p):
    height, width = p["probe"].shape[1:]
    model = {name: f"patches({name}, corners, height={height}, width={width})" for name in VARIABLES[:2]}
    model |= {
        "probes": "fourier_shift(probe, shifts)",
        "propagator": f"propagator(height={height}, width={width}, pixel=0.2, distance=10, wavelength=0.025)",
    }
    return {
        "inputs": gp.save(**p),
        "graph": {"model": {"op": "multislice"} | model, "loss": "pattern_loss(model, measured)"},
        "outputs": {"model": "model", "loss": "loss"} | {name: f"grad(loss, {name})" for name in VARIABLES},
    }


def assert_values_and_gradients(gp, window, sizes, debug):
    p = problem(window, **sizes)
    got = gp.run(recipe(gp, p), debug=debug).outputs
    wide = gp.run(recipe(gp, p), "--precision", "float64", debug=debug).outputs
    assert relative_error(wide["model"], np.array(list(intensities(p)))) < 1e-11
    assert wide["loss"] == pytest.approx(loss(p), rel=1e-11)
    for name in VARIABLES:
        direction = wide[name] / np.linalg.norm(wide[name])
        ahead, behind = (loss(p | {name: p[name] + step * direction}) for step in (1e-4, -1e-4))
        assert (ahead - behind) / 2e-4 == pytest.approx(np.linalg.norm(wide[name]), rel=1e-5), name
    for name in wide:
        assert relative_error(got[name], wide[name]) < 1e-4, name


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison unfused"])
@pytest.mark.parametrize(
    ("window", "sizes"),
    [
        ((11, 13), {"object_modes": 2}),
        ((9, 14), {"slices": 2}),
        ((7, 20), {"slices": 2}),
        ((124, 251), {"slices": 2, "batch": 2}),
        ((37, 48), {"object_modes": 2, "modes": 9}),
        ((26, 67), {"slices": 1}),
        ((20, 41), {"object_modes": 2, "modes": 9}),
        ((29, 46), {"modes": 3}),
        ((32, 32), {"slices": 1, "modes": 1}),
        ((45, 70), {"object_modes": 2, "modes": 9}),
        ((128, 96), {"modes": 3}),
        ((256, 256), {"slices": 2, "batch": 2}),
    ],
    ids=str,
)
def test_values_and_gradients(gp, window, sizes, debug):
    assert_values_and_gradients(gp, window, sizes, debug)


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("window", "sizes"),
    [
        ((147, 128), {"slices": 2, "batch": 16, "modes": 5, "object_modes": 3}),
        ((128, 128), {"slices": 4, "batch": 12, "modes": 6, "object_modes": 2}),
        ((96, 120), {"slices": 2, "batch": 23, "modes": 3}),
        ((160, 96), {"slices": 2, "batch": 35, "modes": 2}),
        ((256, 240), {"slices": 4, "batch": 7, "modes": 5}),
        ((131, 131), {"slices": 2, "batch": 13, "modes": 6}),
        ((587, 17), {"slices": 2}),
        ((17, 587), {"slices": 2, "modes": 3}),
    ],
    ids=[
        "passes_in_two_queues",
        "several_legs",
        "short_lines",
        "few_lines",
        "cluster",
        "prime",
        "long_columns",
        "long_rows",
    ],
)
def test_many_waves(gp, window, sizes):
    """On a GPU, the second to the fifth stay on the chip."""
    assert_values_and_gradients(gp, window, sizes, "poison")


@pytest.mark.gpu
@pytest.mark.parametrize(("window", "modes"), [((48, 32), 2), ((46, 37), 2), ((64, 128), 7), ((256, 256), 3)], ids=str)
def test_the_bits_repeat(gp, window, modes):
    whole = recipe(gp, problem(window, slices=2, batch=20, modes=modes))
    first, second = (gp.run(whole, "--threads", threads).outputs for threads in (1, 3))
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["", "unfused"])
@pytest.mark.parametrize("corner", [[10, 0], [0, -1], [2**30, 0]], ids=str)
def test_a_window_outside_the_object_names_its_position(gp, corner, debug):
    p = problem((32, 32))
    p["corners"][1] = corner
    assert "the window at position 1 " in gp.run(recipe(gp, p), status=2, debug=debug).stderr


@pytest.mark.gpu
def test_coverage_counts_the_windows(gp):
    corners = np.random.default_rng(0).integers(0, 30, (41, 2))
    want = np.zeros((50, 75))
    for top, left in corners:
        want[top : top + 21, left : left + 37] += 1
    counts = "coverage(corners, shape=[{}], height=21, width=37)"
    inputs = gp.save(corners=corners)
    assert np.array_equal(gp.run({"inputs": inputs, "outputs": {"x": counts.format("50, 75")}}).outputs["x"], want)
    assert "leaves the object" in gp.run({"inputs": inputs, "outputs": {"x": counts.format("30, 75")}}, status=2).stderr
    gp.refuses({"inputs": inputs, "outputs": {"x": counts.format("20, 75")}}, "larger than the object, of 20 x 75")
    gp.refuses({"inputs": inputs, "outputs": {"x": counts.format("1, 50, 75")}}, "'shape' must be .* but has 3 entries")


def test_a_perfect_fit_has_no_gradient(gp):
    outputs = {"gradient": "grad(pattern_loss(x, floor(uniform(0, 1, [2, 3, 4])) + counts), x)"}
    graph = {"counts": "reshape(arange(24.0), [2, 3, 4])", "x": "counts + 0"}
    assert not gp.run({"graph": graph, "outputs": outputs}).outputs["gradient"].any()


def test_a_pixel_in_other_units_than_the_wavelength_is_refused(gp):
    gp.refuses(
        {"outputs": {"x": "propagator(height=8, width=8, pixel=1e-10, distance=10, wavelength=0.025)"}}, "same unit"
    )


@pytest.mark.heavy
@pytest.mark.parametrize(("window", "batch"), [((45, 70), 3), ((96, 120), 33), ((256, 240), 9)], ids=str)
@pytest.mark.slow
def test_the_generated_kernels_compile(gp, window, batch):
    gp.compiles(recipe(gp, problem(window, slices=2, batch=batch)))


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("window", [(45, 70), (29, 46), (20, 41)], ids=["direct", "chirped", "permuted"])
def test_the_generated_kernels_under_the_sanitizer(gp, tool, window):
    gp.sanitize(tool, recipe(gp, problem(window, object_modes=2, modes=3)))


@pytest.mark.gpu
@pytest.mark.parametrize(("window", "batch"), [((96, 120), 33), ((256, 240), 9)], ids=str)
def test_resident_waves_under_the_sanitizer(gp, window, batch):
    gp.sanitize("memcheck", recipe(gp, problem(window, slices=2, batch=batch)))
