"""tomo_tv in overlapping slabs."""

import re

import numpy as np
import pytest

from harness import relative_error, settings
from tomo.scans import empty_scan, project, run, save_scan, with_noise

DEGREES = np.arange(0, 180, 10.0)
BLOBS = [(1, -1, 0, 4, 1e4, 0.03), (5, 3, -9, 1.5, 4, 0.1), (-4, 4, 3, 2, 2, 0.1), (-3, -5, 14, 1.5, 6, 0.1)]


def tall_scan(centre=12.0):
    return with_noise(project(DEGREES, centre, columns=24, rows=45, blobs=BLOBS), 0.02)


@pytest.mark.gpu
@pytest.mark.parametrize("params", [{}, {"zingers": "true", "rows": "2:43", "axis_tilt": 1}], ids=["plain", "halo"])
def test_slabs_leave_no_seam(gp, params):
    params = params | {"centre": 12, "every": 2, "iterations": 150}
    whole, parts = (run(gp, "tomo_tv", tall_scan(), DEGREES, **params, **slab) for slab in ({}, {"slab": 13}))
    assert "parts" in parts.stderr and "parts" not in whole.stderr
    assert max(map(relative_error, parts.outputs["volume"], whole.outputs["volume"])) < 0.02
    assert parts.outputs["held_out_error"] == pytest.approx(whole.outputs["held_out_error"], rel=0.01)


def test_all_slabs_share_one_refined_centre(gp):
    done = run(gp, "tomo_tv", tall_scan(12.6), DEGREES, centre=12, slab=20, refine_centre="true", iterations=150)
    assert done.outputs["centre"] == pytest.approx(12.6, abs=0.1) and done.outputs["volume"].shape == (45, 24, 24)


def test_a_recipe_that_replaces_the_stages_gets_no_part_for_the_whole(gp):
    save_scan(gp, tall_scan(), DEGREES)
    recipe = {"include": "tomo_tv", "stages": [{"minimize": "loss", "optimizer": "adam", "steps": 1}]}
    assert gp.run(recipe, *settings(scan="scan.h5", centre=12)).outputs["volume"].shape == (45, 24, 24)
    gp.refuses(recipe, "set slab to the number of rows", *settings(scan="scan.h5", centre=12, slab=5))


@pytest.mark.parametrize(
    ("recipe", "params", "gib"),
    [("tomo_tv", {}, 14), ("tomo_fbp", {"source_distance": 0.4, "detector_distance": 0.4, "pixel_size": 2e-4}, 25)],
)
def test_a_scan_and_a_volume_of_32_gib_need_less_memory_than_either(gp, recipe, params, gib):
    empty_scan(gp, 2048, 2048, 2048)
    said = gp.check(recipe, *settings(scan="scan.h5", centre=1024, **params)).stdout
    assert "[2048, 2048, 2048]" in said.split("outputs:")[1]
    assert int(re.search(r"memory: [\d.]+ \w+ \((\d+) bytes", said)[1]) < gib << 30
