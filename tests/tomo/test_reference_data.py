"""Measured scans, which are kept outside the repository."""

import numpy as np
import pytest

pytestmark = pytest.mark.gpu

ATTENUATION = "flat_field(scan.data, scan.flats, scan.darks)"


@pytest.mark.heavy
@pytest.mark.slow
def test_the_tooth_from_a_quarter_of_its_views(gp, shared):
    params = [f"scan={shared}/data/tomo/tooth.h5", "every=4"]
    first, second = (gp.run("tomo_tv", *(f"--set={param}" for param in params)) for _ in range(2))
    assert first.outputs["held_out_error"] <= 0.0195
    assert first.outputs["centre"] == pytest.approx(295.9, abs=0.2)  # where the slice is sharpest
    assert "warning" not in first.stderr
    assert np.array_equal(first.outputs["volume"], second.outputs["volume"])


def test_raw_counts_of_the_tooth_warn(gp, shared):
    inputs = {"scan": {"file": f"{shared}/data/tomo/tooth.h5"}}
    finished = gp.run(
        {
            "inputs": inputs,
            "outputs": {"centre": "find_centre(scan.data, scan.angles, method='mass')", "mean": f"mean({ATTENUATION})"},
        }
    )
    assert "edges are not near zero" in finished.stderr
    assert finished.outputs["mean"] == pytest.approx(0.45168, abs=1e-5)


def test_a_nexus_scan_with_external_links(gp, shared):
    frames = "[shape(scan.data)[0], shape(scan.flats)[0], shape(scan.darks)[0], size(scan.angles)]"
    inputs = {"scan": {"file": f"{shared}/data/tomo/k11_diad/k11-18014.nxs"}}
    outputs = gp.run({"inputs": inputs, "outputs": {"frames": frames, "mean": f"mean({ATTENUATION})"}}).outputs
    assert list(outputs["frames"]) == [3001, 100, 100, 3001]
    assert outputs["mean"] == pytest.approx(0.17577, abs=1e-5)
