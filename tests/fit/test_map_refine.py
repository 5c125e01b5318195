"""The map_refine recipe, on maps of a helix."""

import gemmi
import numpy as np
import pytest

from harness import settings
from io_files import mrc_bytes
from xtal.models import coordinates, helix, length_of, moved, refined_model, rms_distance, shaken

pytestmark = [pytest.mark.gpu, pytest.mark.heavy]
TRUTH = helix(centre=(18, 18, 18), chain="")
S2 = np.sum(np.square(np.meshgrid(*[np.fft.fftfreq(36)] * 3, indexing="ij")), axis=0)


def write_map(gp, name="map.mrc", b=60, noise=0.02, seed=0, sharpening=0, side=36):
    """Of voxels of 1 angstrom. `noise` is a share of the peak."""
    spectrum = 0
    for at, place in zip(TRUTH[0].all(), coordinates(TRUTH), strict=True):
        table = at.atom.element.c4322
        z, y, x = np.exp(-2j * np.pi * place[::-1, None] * np.fft.fftfreq(36))
        form = np.exp(-S2[..., None] * (np.array(table.b) + b) / 4) @ table.a
        spectrum = spectrum + form * z[:, None, None] * y[:, None] * x
    volume = np.fft.ifftn(spectrum).real
    volume = np.random.default_rng(seed).normal(volume, noise * volume.max())
    volume = np.fft.ifftn(np.fft.fftn(volume) * np.exp(sharpening * np.minimum(S2, 0.12) / 4)).real
    (gp.folder / name).write_bytes(mrc_bytes(volume[:side], 1.0))


def flags(gp, model, resolution, **params):
    gp.write("model.pdb", model.make_pdb_string())
    return settings(model="model.pdb", resolution=resolution, monomers="null", **params)


def test_a_shaken_chain_returns_with_ideal_links(gp):
    write_map(gp)
    done = gp.run("map_refine", *flags(gp, shaken(TRUTH, 0.3), 3, map="map.mrc", cycles=2))
    links = [length_of(refined_model(done), (number, "C"), (number + 1, "N")) for number in range(1, 16)]
    assert links == pytest.approx([1.336] * 15, abs=0.02) and done.outputs["fsc_average"] > 0.95
    assert rms_distance(done.outputs["xyz"], coordinates(TRUTH)) < 0.15


def test_a_bent_helix_straightens_in_a_coarse_map(gp):
    write_map(gp, b=250)
    xyz = coordinates(TRUTH)
    axes = np.linalg.svd(xyz - 18)[2]
    bent = xyz + 0.015 * ((xyz - 18) @ axes[0])[:, None] ** 2 * axes[1]
    done = gp.run("map_refine", *flags(gp, moved(TRUTH, bent), 6, map="map.mrc", cycles=2))
    assert rms_distance(done.outputs["xyz"], xyz) < 0.5 * rms_distance(bent, xyz)


def test_half_maps_discount_sharpened_noise(gp):
    for seed in 1, 2:
        write_map(gp, f"half{seed}.mrc", b=160, noise=0.1, seed=seed, sharpening=160)
    done = gp.run("map_refine", *flags(gp, shaken(TRUTH, 0.25), 2.4, half_maps="half1.mrc,half2.mrc", cycles=2))
    limits, model, halves, work, free = done.outputs["fsc"].T
    assert np.all(np.diff(limits) < 0) and limits[-1] == pytest.approx(2.4)
    assert min(model[0], halves[0], free[0]) > 0.9 and abs(halves[-1]) < 0.15 and abs(np.mean(work - free)) < 0.08
    assert rms_distance(done.outputs["xyz"], coordinates(TRUTH)) < 0.3


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({}, "param map needs a value"),
        ({"half_maps": "map.mrc"}, "takes two files"),
        ({"half_maps": "map.mrc,map.mrc"}, "the same map"),
        ({"half_maps": "map.mrc,cut.mrc"}, "differ in their shape"),
    ],
)
def test_maps_that_cannot_be_used(gp, params, cause):
    write_map(gp)
    write_map(gp, "cut.mrc", side=32)
    gp.refuses("map_refine", cause, *flags(gp, TRUTH, 3, **params))


def test_a_model_that_lies_in_noise_is_refused(gp):
    (gp.folder / "map.mrc").write_bytes(mrc_bytes(np.random.default_rng(0).normal(size=(36, 36, 36)), 1.0))
    done = gp.run("map_refine", *flags(gp, TRUTH, 3, map="map.mrc"), status=None)
    assert done.status != 0 and "does not match the map" in done.stderr
    assert not (done.directory / "refined.cif").exists()


def test_the_refined_atoms_are_round(gp):
    write_map(gp)
    model = TRUTH.clone()
    for at in model[0].all():
        at.atom.aniso = gemmi.SMat33f(0.2, 0.3, 0.4, 0, 0, 0)
    done = gp.run("map_refine", *flags(gp, model, 3, map="map.mrc", cycles=0))
    assert not any(at.atom.aniso.nonzero() for at in refined_model(done)[0].all())


def test_the_b_of_a_model_that_starts_out_of_place_settles(gp):
    write_map(gp)
    done = gp.run("map_refine", *flags(gp, moved(TRUTH, coordinates(TRUTH) + 1.2), 3, map="map.mrc"))
    assert rms_distance(done.outputs["xyz"], coordinates(TRUTH)) < 0.15
    assert np.median(done.outputs["b"]) == pytest.approx(60, rel=0.2)
    assert refined_model(done).info["_exptl.method"] == "ELECTRON MICROSCOPY"


def test_a_model_that_matches_only_the_envelope_is_refused(gp):
    write_map(gp, b=3000, noise=0.3)
    done = gp.run("map_refine", *flags(gp, TRUTH, 2.2, map="map.mrc", cycles=1, iterations=3), status=None)
    assert done.status != 0 and "refined model does not match the map" in done.stderr
