"""What comes before a search, and after it."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from harness import relative_error

pytestmark = pytest.mark.gpu


def test_map_prepare(gp):
    volume = np.zeros((30, 41, 36), "float32")
    volume[9:20, 1:30, 15:] = np.random.default_rng(0).uniform(0.5, 1, (11, 29, 21))
    got = gp.run(
        {"inputs": gp.save(x=volume), "outputs": {"p": "map_prepare(x, [1.5], [1, 2, 3], resolution=10)"}}
    ).outputs["p"]
    zoomed = ndimage.zoom(volume.astype(float), 0.6, order=1)
    kept = np.argwhere(zoomed > zoomed.max() / 10)
    start, end = np.maximum(kept.min(axis=0) - 2, 0), kept.max(axis=0) + 3
    cut = zoomed[tuple(map(slice, start, end))]
    assert got["map"].shape == (12, 20, 15) != cut.shape
    assert (
        relative_error(got["map"], np.pad(cut, [(0, n - m) for n, m in zip(got["map"].shape, cut.shape, strict=True)]))
        < 1e-6
    )
    assert got["spacing"] == pytest.approx([2.5]) and got["origin"] == pytest.approx([1, 2, 3] + 2.5 * start[::-1])


def test_model_template_wraps_round(gp):
    rng, shape = np.random.default_rng(1), (5, 7, 6)
    coords, weights, radii = rng.normal(20, 4, (9, 3)).astype("float32"), rng.uniform(-2, 8, 9), rng.uniform(1, 3, 9)
    call = f"model_template(coords, weights, radii, shape={list(shape)}, spacing=2, resolution=7, mask_radius=3)"
    got = gp.run({"inputs": gp.save(coords=coords, weights=weights, radii=radii), "outputs": {"t": call}}).outputs["t"]
    template, mask, filled, width = np.zeros(shape), np.zeros(shape), np.zeros(shape), 7 / np.pi / 2**0.5
    for u in itertools.product(*(range(1 - n, n) for n in shape)):
        d = np.linalg.norm(2 * np.array(u[::-1]) - coords + coords.mean(axis=0), axis=1)
        template[u] += np.sum(weights * np.exp(-(d**2) / (2 * width**2)) * (d <= 4 * width))
        mask[u], filled[u] = mask[u] or any(d <= 3), filled[u] or any(d <= radii)
    assert relative_error(got["template"], template) < 1e-5 and np.array_equal(got["mask"], mask)
    assert got["z_sigma"] == pytest.approx([(8 * filled.sum() / 7 - 3) ** -0.5], rel=1e-6)


def test_core_weights(gp):
    mask = np.random.default_rng(2).uniform(size=(9, 12, 7)) > 0.01
    outputs = {"open": "core_weights(mask)", "periodic": "core_weights(mask, periodic=true)"}
    got = gp.run({"inputs": gp.save(mask=mask), "outputs": outputs}).outputs
    assert np.array_equal(got["open"], ndimage.distance_transform_cdt(np.pad(mask, 1), "taxicab")[1:-1, 1:-1, 1:-1])
    assert np.array_equal(
        got["periodic"], ndimage.distance_transform_cdt(np.tile(mask, (3, 3, 3)), "taxicab")[9:18, 12:24, 7:14]
    )


def test_rotation_sets_cover_all_rotations(gp):
    outputs = {"set": "rotation_set(angle=20)", "counts": "[size(rotation_set()), size(rotation_set(angle=4.71))]"}
    got = gp.run({"outputs": outputs}).outputs
    assert len(got["set"]) == 648 and got["counts"].tolist() == [9 * 7416, 9 * 70728]
    assert np.linalg.det(got["set"]) == pytest.approx(1, abs=1e-6)
    traces = Rotation.random(3000, random_state=3).as_matrix().reshape(-1, 9) @ got["set"].reshape(-1, 9).T
    assert 15 < np.degrees(np.arccos((traces.max(axis=1).min() - 1) / 2)) < 20.84


def test_peak_list(gp):
    rng = np.random.default_rng(4)
    score, index = rng.uniform(size=(6, 7, 8)).astype("float32") ** 4, rng.integers(0, 24, (6, 7, 8))
    call = "peak_list(%s, index, rotation_set(angle=60), [2], [1, 2, 3], [0.5])"
    outputs = {"found": call % "score", "none": call % "0 * score", "rotations": "rotation_set(angle=60)"}
    got = gp.run({"inputs": gp.save(score=score, index=index), "outputs": outputs}).outputs
    peaks = set()
    for level in range(1, 6):
        labels, count = ndimage.label(score >= (1 - level / 10) * score.max())
        peaks |= set(ndimage.maximum_position(score, labels, range(1, count + 1)))
    z = np.arctanh(score.astype(float))
    want = [
        [score[p], z[p], 2 * z[p], *([1, 2, 3] + 2 * np.array(p[::-1])), *got["rotations"][index[p]].ravel()]
        for p in sorted(peaks, key=lambda p: -score[p])
    ]
    assert got["found"] == pytest.approx(np.array(want), rel=1e-5) and got["none"].shape == (0, 15)
