"""The shipped recipe, on files as detectors write them and on a measured scan."""

import numpy as np
import pytest

from harness import relative_error, settings

SIDE = 16


def small_scan():
    rng = np.random.default_rng(0)
    return {
        "patterns": rng.poisson(9, (12, SIDE, SIDE + 4)).astype("uint16"),
        "positions": 2.5 * np.stack(np.divmod(np.arange(12), 4), axis=1),
        "probe": np.exp(1j * rng.normal(size=(SIDE, SIDE + 4))),
    }


def reconstruct(gp, arrays, **params):
    gp.save("scan.h5", **arrays)
    return gp.run("ptycho", *settings(**{"scan": "scan.h5", "epochs": 3, "batch": 5} | params)).outputs


@pytest.mark.parametrize(
    ("stored", "params"),
    [
        (lambda p: p.reshape(3, 4, SIDE, -1), {"scan_step": 1.25, "pixel": 0.5}),
        (lambda p: np.fft.ifftshift(p, axes=(1, 2)), {"zero_frequency": "corner"}),
        (lambda p: p[:, ::-1], {"flip_rows": "true"}),
        (lambda p: p.transpose(0, 2, 1)[:, :, ::-1], {"flip_columns": "true", "transposed": "true"}),
    ],
    ids=["4-D", "corner", "flipped", "transposed"],
)
def test_every_layout_gives_the_same_object(gp, stored, params):
    scan = small_scan()
    want, got = reconstruct(gp, scan), reconstruct(gp, scan | {"patterns": stored(scan["patterns"])}, **params)
    assert relative_error(got["phase"], want["phase"]) < 1e-4


@pytest.mark.gpu
def test_modes_come_out_orthogonal_and_positions_move(gp):
    scan, geometry = small_scan(), {"slices": 2, "pixel": 0.2, "distance": 5, "energy": 200}
    got = reconstruct(gp, scan, probe_modes=5, refine_positions="true", tv_weight=0.1, **geometry)
    modes = got["probe"].reshape(5, -1)
    overlaps = abs(modes @ modes.conj().T)
    assert np.all(np.diff(np.diag(overlaps)) <= 0)
    assert abs(overlaps - np.diag(np.diag(overlaps))).max() < 1e-5 * overlaps[0, 0]
    assert 0.01 < abs(got["positions"] - 8 - scan["positions"]).max() < 0.5


@pytest.mark.parametrize(
    ("change", "params", "cause"),
    [
        ({"positions": np.zeros((11, 2))}, {}, "one position for each pattern"),
        ({"patterns": np.zeros((12, SIDE, SIDE + 4))}, {}, "no counts"),
        ({}, {"slices": 2, "pixel": 0.2, "distance": 5}, "give energy or wavelength"),
        ({}, {"aperture": 20, "energy": 80}, "give pixel"),
        ({}, {"scan_step": 1, "pixel": 0.2}, "needs 4-D patterns"),
    ],
)
def test_mistakes_name_their_cause(gp, change, params, cause):
    gp.save("scan.h5", **small_scan() | change)
    gp.refuses("ptycho", cause, *settings(scan="scan.h5", **params))


@pytest.mark.gpu
@pytest.mark.slow
def test_the_siemens_star(gp, shared):
    scan = shared / "data" / "tomo" / "siemens_star.h5"
    flags = settings(scan=scan, probe_modes=3, batch=29, hold_out=10)
    assert gp.run("ptycho", *flags, "--set=epochs=0").outputs["held_out_error"] == pytest.approx(0.8724, abs=1e-4)
    assert gp.run("ptycho", *flags, "--set=max_epochs=20", debug="").outputs["held_out_error"] <= 0.21
