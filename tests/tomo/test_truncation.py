"""Grey levels of a sample that is wider than the view, on exact projections of discs."""

import numpy as np
import pytest

from tomo.scans import DEGREES, fbp, run, with_noise

COLUMNS, DENSITY = 96, 0.01
ACROSS = np.arange(COLUMNS) - (COLUMNS - 1) / 2
CENTRE = (COLUMNS - 1) / 2
MIDDLE = np.hypot(ACROSS, ACROSS[:, None]) < 30


def disc(offset, radius, degrees=DEGREES, source=1e9, centre=CENTRE):
    turn, fan = np.radians(degrees)[:, None, None], np.arctan2(np.arange(COLUMNS) - centre, source)
    miss = offset * np.cos(turn) * np.cos(fan) - (source - offset * np.sin(turn)) * np.sin(fan)
    return with_noise(2 * DENSITY * np.sqrt(np.maximum(radius**2 - miss**2, 0)), 0.005)


@pytest.mark.gpu
@pytest.mark.parametrize(("offset", "radius"), [(0, 54), (0, 64), (0, 110), (15, 45), (6, 53)])
def test_a_cylinder_that_leaves_the_view_keeps_its_density(gp, offset, radius):
    image = fbp(gp, disc(offset, radius), centre=CENTRE)[0]
    assert image[MIDDLE].mean() == pytest.approx(DENSITY, rel=0.02)


def test_in_a_fan_beam_too(gp):
    degrees, scanner = np.arange(0, 360, 3.0), {"source_distance": 0.04, "detector_distance": 0.04, "pixel_size": 2e-4}
    image = fbp(gp, disc(3, 56, degrees, 400), degrees, centre=CENTRE, **scanner)[0]
    assert image[MIDDLE].mean() == pytest.approx(DENSITY, rel=0.02)


def test_beyond_the_far_edge_of_a_half_acquisition_too(gp):
    degrees = np.arange(0, 360, 2.0)
    image = fbp(gp, disc(0, 92, degrees, centre=15.5), degrees, centre=15.5)[0]
    assert image[50:-50, 50:-50].mean() == pytest.approx(DENSITY, rel=0.02)


@pytest.mark.parametrize(("offset", "radius"), [(0, 56), (15, 45)])
def test_under_total_variation_too(gp, offset, radius):
    image = run(gp, "tomo_tv", disc(offset, radius), centre=CENTRE, iterations=100).outputs["volume"][0]
    assert image[MIDDLE].mean() == pytest.approx(DENSITY, rel=0.03)


def test_under_total_variation_in_a_fan_beam_too(gp):
    degrees, scanner = np.arange(0, 360, 4.0), {"source_distance": 0.04, "detector_distance": 0.04, "pixel_size": 2e-4}
    done = run(gp, "tomo_tv", disc(0, 56, degrees, 400), degrees, centre=CENTRE, iterations=100, **scanner)
    assert done.outputs["volume"][0][MIDDLE].mean() == pytest.approx(DENSITY, rel=0.03)
