"""GroEL against PowerFit's runs, and a simulated map of a deposited model. They are kept outside the repository."""

import gemmi
import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from harness import read_group, relative_error
from io_files import mrc_bytes

pytestmark = pytest.mark.gpu

D7 = Rotation.create_group("D7").as_matrix()


def run(gp, recipe, **params):
    return gp.run(recipe, *(f"--set={name}={value}" for name, value in params.items()), debug="")


def groel(gp, shared, **params):
    data = shared / "data" / "fit"
    return run(gp, "fit_map", map=data / "groel-11.5A.mrc.gz", model=data / "1oel_A.pdb", **params)


def coordinates(path, names=None):
    structure = gemmi.read_structure(str(path))
    return np.array([at.atom.pos.tolist() for at in structure[0].all() if not names or at.atom.name in names])


def site_errors(shared, solutions):
    """For each symmetry image of the best solution, the least r.m.s. distance to any."""
    xyz = coordinates(shared / "data" / "fit" / "1oel_A.pdb")
    placed = (xyz - xyz.mean(axis=0)) @ solutions[:, 6:].reshape(-1, 3, 3).transpose(0, 2, 1) + solutions[:, None, 3:6]
    return np.array([np.sqrt(np.mean(np.sum((placed - placed[0] @ g.T) ** 2, axis=2), axis=1)).min() for g in D7])


@pytest.mark.parametrize("name", ["default", "angle_20", "angle_20_plain", "resolution_20"])
@pytest.mark.slow
def test_the_scores_are_powerfits(gp, shared, name):
    with h5py.File(shared / "data" / "fit" / "groel_powerfit.h5") as file:
        want, params = (
            read_group(file[name]),
            {key: value for key, value in file[name].attrs.items() if key != "source"},
        )
    done = groel(gp, shared, **params)
    assert relative_error(done.outputs["score"], want["score"]) < 1e-3 and "warning" not in done.stderr
    got = done.outputs["solutions"]
    assert got[0, :3] == pytest.approx(want["solutions"][0, :3], rel=1e-3)
    assert all(np.linalg.norm(got[:, 3:6] - row[3:6], axis=1).min() < 0.01 for row in want["solutions"][:14])
    if name == "default":
        assert site_errors(shared, got).max() < 3
        theirs = (shared / "data" / "fit" / "groel_solutions.out").read_text().splitlines()
        ours = (done.directory / "solutions.out").read_text().splitlines()
        assert ours[0] == theirs[0] and [len(line) for line in ours] == [len(line) for line in theirs]


@pytest.mark.slow
def test_polishing_beats_the_finer_search(gp, shared):
    errors = site_errors(shared, groel(gp, shared, resolution=11.5, angle=20, polish="true").outputs["solutions"])
    print(f"mean {errors.mean():.3f}, worst {errors.max():.3f}")
    assert errors.max() < 0.5


@pytest.mark.slow
def test_a_shaken_model_in_a_random_pose_is_docked_and_refined(gp, shared):
    rng, data = np.random.default_rng(0), shared / "data" / "xtal"
    structure = gemmi.read_structure(str(data / "1cbs.cif"))
    structure.cell, structure.spacegroup_hm = gemmi.UnitCell(64, 64, 64, 90, 90, 90), "P 1"
    xyz = coordinates(data / "1cbs.cif")

    def write(name, positions):
        for at, position in zip(structure[0].all(), positions, strict=True):
            at.atom.pos = gemmi.Position(*position)
        structure.write_pdb(str(gp.folder / name))

    write("truth.pdb", xyz - xyz.mean(axis=0) + 32)
    calculator = gemmi.DensityCalculatorE()
    calculator.d_min, calculator.blur = 3, 40
    calculator.grid.setup_from(structure)
    calculator.put_model_density_on_grid(structure[0])
    spectrum = gemmi.transform_map_to_f_phi(calculator.grid).prepare_asu_data(dmin=3, unblur=40)
    volume = np.array(spectrum.transform_f_phi_to_map(exact_size=[64, 64, 64])).T
    (gp.folder / "map.mrc").write_bytes(mrc_bytes(volume + rng.normal(0, volume.std(), volume.shape)))
    write("model.pdb", Rotation.random(random_state=1).apply(xyz + rng.normal(0, 0.5, xyz.shape)))

    angle = 10 if gp.device != "cpu" else 20
    done = run(
        gp,
        "map_refine",
        map="map.mrc",
        model="model.pdb",
        resolution=3,
        monomers=data / "monomers",
        search="true",
        angle=angle,
    )
    refined, truth = (
        coordinates(path, {"N", "CA", "C", "O"}) for path in (done.directory / "refined.pdb", gp.folder / "truth.pdb")
    )
    main_chain = np.sqrt(np.mean(np.sum((refined - truth)[: 4 * 137] ** 2, axis=1)))
    print(f"main chain {main_chain:.3f}", done.stdout)
    assert main_chain < 0.3 and done.outputs["rms_bonds"] < 0.015 and done.outputs["cc"] > 0.85
