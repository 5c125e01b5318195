"""The shipped recipe on scans as detectors and stages record them."""

import h5py
import numpy as np
import pytest

from harness import relative_error, settings

SIDE, QUICK = 24, {"probe_modes": 1, "epochs": 25, "batch": 8}
GRID = 3.0 * np.stack(np.divmod(np.arange(64), 8), axis=1)
POSITIONS = GRID + np.random.default_rng(0).integers(0, 2, (64, 2))
RADII = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE // 2))
PROBE = np.exp(-((RADII / 6) ** 2) + 0.1j * RADII**2)


def patterns_at(positions=POSITIONS, probe=PROBE):
    y, x = np.indices((70, 70))
    phase = 0.4 * np.sin(0.5 * x + 2 * np.sin(0.21 * y)) * np.cos(0.37 * y + 0.01 * x**2)
    waves = [probe * np.exp(1j * phase[r : r + SIDE, c : c + SIDE]) for r, c in positions.astype(int)]
    power = np.fft.fftshift(abs(np.fft.fft2(waves)) ** 2, axes=(1, 2))
    return np.round(power * 20000 / power.max())


PATTERNS = patterns_at()


def save(gp, **arrays):
    arrays = {"patterns": PATTERNS, "positions": POSITIONS, "probe": PROBE} | arrays
    gp.save("scan.h5", **{name: value for name, value in arrays.items() if value is not None})


def reconstruct(gp, **params):
    return gp.run("ptycho", *settings(**{"scan": "scan.h5", "hold_out": 8} | QUICK | params))


def damaged(dtype, value, place=np.s_[:, :, 13:15]):
    patterns = PATTERNS.astype(dtype)
    patterns[place] = value
    return patterns


DAMAGE = {
    "u2": (damaged("u2", 65535), "48 flagged"),
    "u4": (damaged("u4", 2**32 - 1), "48 flagged"),
    "negative": (damaged("i4", -2), "48 flagged"),
    "nan": (damaged("f4", np.nan), "48 flagged"),
    "zero": (damaged("u2", 0, np.s_[:, 9:16, 13]), "7 dead"),
    "hot": (damaged("u2", 900, np.s_[:, 2, 3]), "1 hot"),
    "cluster": (damaged("f4", 1e6, np.s_[:, 10:12, 12:14]), "4 hot"),
    "band": (damaged("u2", 5000, np.s_[:, :, 1:4]), "72 hot"),
    "pedestal": (PATTERNS + 700, "pedestal of 700"),
    "blank frame": (damaged("u2", 0, 4), "576 single readings"),
    "14 bits": (np.minimum(PATTERNS, 16383), "single readings"),
    "now and then": (damaged("u2", 65535, np.s_[::3, 11:14, 12]), "66 single readings"),
    "corners": (np.fft.ifftshift(PATTERNS, axes=(1, 2)), "in the corners"),
    "displaced": (np.roll(PATTERNS, (3, -4), axis=(1, 2)), "3 rows and -4 columns"),
}


@pytest.mark.gpu
@pytest.mark.parametrize(("patterns", "note"), DAMAGE.values(), ids=DAMAGE)
def test_a_detectors_faults_change_neither_the_phase_nor_the_score(gp, patterns, note):
    save(gp)
    clean = reconstruct(gp)
    assert "left out" not in clean.stderr and "beam" not in clean.stderr
    save(gp, patterns=patterns)
    done = reconstruct(gp)
    assert note in done.stderr
    middle = np.s_[0, 0, 20:40, 20:40]
    assert np.corrcoef(done.outputs["phase"][middle].ravel(), clean.outputs["phase"][middle].ravel())[0, 1] > 0.97
    assert done.outputs["held_out_error"] == pytest.approx(clean.outputs["held_out_error"], rel=0.5)


def test_sound_pixels_are_kept(gp):
    random = np.random.default_rng(2)
    faint = random.poisson(PATTERNS * 100 / PATTERNS[0].sum())
    subtracted = np.maximum(np.round(PATTERNS / 100 + random.normal(0, 0.4, PATTERNS.shape)), -2)
    for patterns in faint, subtracted.astype("i2"):
        save(gp, patterns=patterns)
        assert "left out" not in reconstruct(gp, epochs=0).stderr


def test_a_mask_over_half_of_the_beam_does_not_move_it(gp):
    save(gp, bad=np.indices((SIDE, SIDE))[1] > 12)
    assert "off the middle" not in reconstruct(gp, mask_dataset="bad", epochs=0).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("probe", [PROBE, PROBE.conj()], ids=["under", "over"])
def test_a_missing_probes_defocus_is_found(gp, probe):
    phases = []
    for stored in probe, None:
        save(gp, patterns=patterns_at(probe=probe), probe=stored)
        phases.append(reconstruct(gp).outputs["phase"][0, 0, 20:40, 20:40].ravel())
    assert np.corrcoef(phases)[0, 1] > 0.95


def test_a_sparse_scan_does_not_favour_a_probe_that_is_too_small(gp):
    sparse = 2 * GRID + np.random.default_rng(3).integers(0, 2, (64, 2))
    save(gp, patterns=patterns_at(sparse), positions=sparse, probe=None)
    assert reconstruct(gp).outputs["held_out_error"] < 0.15


def test_a_rough_stored_probe_does_not_mislead_the_search(gp):
    lopsided = np.fft.ifft2(np.fft.fft2(PROBE) * np.exp(6 * np.fft.fftfreq(SIDE)))
    save(gp, patterns=PATTERNS.transpose(0, 2, 1), probe=lopsided)
    assert "flip_rows=false, flip_columns=false and transposed=true" in reconstruct(gp, epochs=1).stderr


def test_what_a_mask_hides_has_no_effect(gp):
    mask = np.zeros((SIDE, SIDE), "u1")
    mask[8:11, 12:17] = 8
    results = []
    for junk in 7, 3000:
        save(gp, patterns=np.where(mask, junk, PATTERNS), bad=mask)
        results.append(reconstruct(gp, mask_dataset="bad", epochs=3).outputs)
    assert all(np.array_equal(results[0][name], results[1][name]) for name in results[0])
    save(gp, bad=mask == 0)
    gp.refuses("ptycho", "must be 0 for good", *settings(scan="scan.h5", mask_dataset="bad"))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["rms", "poisson"])
@pytest.mark.parametrize("shape", [(4, 5), (3, 4, 5)])
def test_the_loss_averages_over_the_good_pixels(gp, kind, shape):
    random = np.random.default_rng(1)
    model, measured = random.uniform(0.5, 2, (2, 3, 4, 5))
    mask = random.uniform(size=shape) < 0.4
    good = ~np.broadcast_to(mask, model.shape)
    loss = f"pattern_loss(m, measured, mask=mask, kind='{kind}')"
    inputs = gp.save(model=model, measured=np.where(good, measured, np.nan), mask=mask)
    got = gp.run(
        {"inputs": inputs, "variables": {"m": {"init": "model"}}, "outputs": {"y": loss, "g": f"grad({loss}, m)"}}
    )
    a, b = np.sqrt(model[good]), np.sqrt(measured[good])
    want = np.sqrt(np.mean((a - b) ** 2)) if kind == "rms" else np.mean(a - b * np.log(a + 1e-6))
    assert got.outputs["y"] == pytest.approx(want / b.mean(), rel=1e-5)
    assert np.array_equal(got.outputs["g"] != 0, good) and np.isfinite(got.outputs["g"]).all()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("stored", "params"),
    [
        (PATTERNS[:, :, ::-1], {"flip_columns": "true"}),
        (PATTERNS.transpose(0, 2, 1)[:, ::-1], {"flip_rows": "true", "transposed": "true"}),
    ],
)
def test_the_orientation_is_found(gp, stored, params):
    save(gp, patterns=stored)
    found = reconstruct(gp)
    assert all(f"{name}=true" in found.stderr for name in params) and found.stderr.count("=true") == len(params)
    assert found.outputs["held_out_error"] == pytest.approx(
        reconstruct(gp, **params).outputs["held_out_error"], rel=0.3
    )


def test_a_probe_in_focus_cannot_decide_the_orientation(gp):
    focused = patterns_at(probe=abs(PROBE))[:, 1:, 1:]
    save(gp, patterns=focused[:, ::-1], probe=abs(PROBE)[1:, 1:])
    gp.refuses("ptycho", "two orientations fit alike", *settings(scan="scan.h5", **QUICK))
    save(gp, patterns=focused, probe=abs(PROBE)[1:, 1:])
    assert "flip_rows" not in reconstruct(gp, epochs=1).stderr


def test_a_half_turn_is_not_told_from_a_defocus_of_the_wrong_sign(gp):
    save(gp, probe=PROBE.conj())
    gp.refuses("ptycho", "right sign", *settings(scan="scan.h5", **QUICK))
    reconstruct(gp, orientation="given", epochs=1)


def test_an_orientation_that_is_set_stands(gp):
    save(gp)
    assert "fit best" not in reconstruct(gp, flip_rows="true", epochs=1).stderr


def test_a_run_goes_on_while_its_loss_falls(gp):
    save(gp)
    slow = {"epochs": 20, "lr": 0.001, "probe_lr": 0}
    exact, capped, settled = (reconstruct(gp, max_epochs=most, **slow) for most in (20, 30, 1000))
    assert "converge" not in exact.stderr and "still falling" in capped.stderr and "still falling" not in settled.stderr
    assert settled.outputs["held_out_error"] < exact.outputs["held_out_error"] / 2
    assert "converge" not in reconstruct(gp, epochs=19).stderr


def positions_of(gp, **params):
    return reconstruct(gp, epochs=0, **params).outputs["positions"] - 8


def test_positions_in_any_units_from_any_origin(gp):
    save(gp, positions=(POSITIONS + 3e7) * 0.04)
    gp.refuses("ptycho", "give pixel", *settings(scan="scan.h5", position_units="um"))
    assert positions_of(gp, position_units="um", pixel=400) == pytest.approx(POSITIONS, abs=1e-4)
    with h5py.File(gp.folder / "stage.h5", "w") as file:
        file.create_dataset("xy", data=POSITIONS * 4e-5).attrs["units"] = "millimeters"
    elsewhere = {"positions_file": "stage.h5", "positions_dataset": "xy", "pixel": 400}
    assert positions_of(gp, **elsewhere) == pytest.approx(POSITIONS, abs=1e-4)
    gp.refuses("ptycho", "unknown units", *settings(scan="scan.h5", position_units="steps"))


@pytest.mark.parametrize("factor", [1e-8, 0.05, 40])
def test_lengths_with_no_units_are_refused(gp, factor):
    save(gp, positions=POSITIONS * factor)
    gp.refuses("ptycho", "position_units", *settings(scan="scan.h5"))


@pytest.mark.parametrize(("factor", "probe"), [(0.25, PROBE), (3, PROBE), (3, None)], ids=["um", "nm", "no probe"])
def test_lengths_that_could_pass_for_pixels_are_refused_by_their_fit(gp, factor, probe):
    save(gp, positions=POSITIONS * factor, probe=probe)
    gp.refuses("ptycho", "do not fit as pixels", *settings(scan="scan.h5", **QUICK))
    reconstruct(gp, position_units="pixels", orientation="given", epochs=1)


def test_a_raster_turns_its_rows_towards_its_columns(gp):
    save(gp, positions=None)
    got = positions_of(gp, scan_shape="[8, 8]", scan_step=1.5, pixel=0.5, scan_rotation=30)
    assert got[8] - got[0] == pytest.approx([3 * np.sqrt(0.75), 1.5], abs=1e-4)
    assert got[1] - got[0] == pytest.approx([-1.5, 3 * np.sqrt(0.75)], abs=1e-4)


def save_cxi(gp, basis=None, transposes=False):
    """1 angstrom, 1.2 m and pixels of 50 um make an object pixel of 1e-7 m."""
    steps = np.array([[0, -1, 0], [-1, 0, 0]]) if basis is None else np.array(basis)
    mask = np.where(RADII < 5, 0x1000, 0)
    mask[3, 4:6] = 0x2, 0x1200
    with h5py.File(gp.folder / "scan.cxi", "w") as file:
        detector = file.create_group("entry_1/instrument_1/detector_1")
        detector.update(data=PATTERNS + 50, data_dark=np.full((SIDE, SIDE), 50), mask=mask)
        detector.update(corner_position=[0, 0, 1.2], x_pixel_size=5e-5, y_pixel_size=5e-5)
        if basis is not None:
            detector["basis_vectors"] = 5e-5 * (steps.T if transposes else steps)
        file["entry_1/instrument_1/source_1/energy"] = 12398.419843 * 1.602176634e-19
        file["entry_1/sample_1/geometry_1/translation"] = 0.3 - 1e-7 * POSITIONS @ steps


@pytest.mark.parametrize(
    "layout", [{}, {"basis": [[1, 0, 0], [0, -1, 0]]}, {"basis": [[0, 1, 0], [-1, 0, 0]], "transposes": True}]
)
def test_a_cxi_file_gives_everything(gp, layout):
    save_cxi(gp, **layout)
    done = reconstruct(gp, scan="scan.cxi", epochs=0)
    assert done.outputs["positions"] - 8 == pytest.approx(POSITIONS, abs=1e-3)
    assert "2 masked" in done.stderr
    far_field = np.fft.fftshift(abs(np.fft.fft2(done.outputs["probe"][0])) ** 2)
    assert relative_error(far_field / far_field.sum(), PATTERNS.mean(0) / PATTERNS.mean(0).sum()) < 0.01


@pytest.mark.parametrize("layout", ["axis", "detectors"])
def test_a_cxi_detector_of_modules_is_refused(gp, layout):
    save_cxi(gp)
    with h5py.File(gp.folder / "scan.cxi", "a") as file:
        instrument = file["entry_1/instrument_1"]
        if layout == "axis":
            del instrument["detector_1/data"]
            instrument["detector_1"].update(data=np.stack([PATTERNS] * 2, axis=1), module_identifier=[0, 1])
        else:
            instrument["detector_2/data"] = PATTERNS
    gp.refuses("ptycho", "several modules", *settings(scan="scan.cxi"))


def save_master(gp, lengths, links=None):
    with h5py.File(gp.folder / "master.h5", "w") as master:
        for number in range(1, (links or len(lengths)) + 1):
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(f"part{number}.h5", "frames")
        master["entry/instrument/detector/detectorSpecific/nimages"] = 64
        master["entry/instrument/detector/detectorSpecific/pixel_mask"] = (RADII == 11).astype("u4")
        master["entry/instrument/detector/saturation_value"] = 19000
        master.update(positions=POSITIONS, probe=PROBE)
    for number, part in enumerate(np.split(PATTERNS.astype("u2"), np.cumsum(lengths))[:-1], 1):
        with h5py.File(gp.folder / f"part{number}.h5", "w") as file:
            file.create_dataset("frames", data=part, chunks=(1, SIDE, SIDE), compression="gzip")


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "poison stream"])
def test_a_master_file_joins_its_links(gp, debug):
    save_master(gp, [25, 25, 14], links=4)
    values = {
        "all": "f.data",
        "stepped": "f.data[3::7, 2:]",
        "picked": "collect(f.data[item], arange(64) * 27 % 64, 10)",
    }
    got = gp.run({"inputs": {"f": {"file": "master.h5"}}, "outputs": values}, debug=debug).outputs
    for name, want in zip(values, [PATTERNS, PATTERNS[3::7, 2:], PATTERNS[np.arange(64) * 27 % 64]], strict=True):
        assert np.array_equal(got[name], want), name
    assert "4 masked" in reconstruct(gp, scan="master.h5", epochs=0).stderr


def test_a_master_file_that_lacks_a_part_is_refused(gp):
    save_master(gp, [25, 25], links=3)
    gp.refuses("ptycho", "part3.h5", *settings(scan="master.h5"))


def test_readings_from_a_master_files_cutoff_on_are_left_out(gp):
    save_master(gp, [64])
    assert f"{np.sum(PATTERNS >= 19000)} single readings" in reconstruct(gp, scan="master.h5", epochs=0).stderr
