"""Deposited structures, which are kept outside the repository. gemmi gives the figures to match."""

import shutil

import gemmi
import h5py
import numpy as np
import pytest

from harness import read_group
from xtal.models import next_to


@pytest.fixture
def data(shared):
    return shared / "data" / "xtal"


def run(gp, recipe, **params):
    return gp.run(recipe, *(f"--set={name}={value}" for name, value in params.items()), debug="")


def changed_mtz(gp, data, change):
    mtz = gemmi.read_mtz_file(str(data / "1cbs.mtz"))
    change({label: mtz.array[:, i] for i, label in enumerate(mtz.column_labels())}, mtz.make_d_array())
    mtz.write_to_file(str(gp.folder / "changed.mtz"))
    return gp.folder / "changed.mtz"


def gemmi_r_factors(model, reflections, monomers):
    """With gemmi's own riding hydrogens."""
    structure, mtz = gemmi.read_structure(str(model)), gemmi.read_mtz_file(str(reflections))
    structure.setup_entities()
    library = gemmi.read_monomer_lib(str(monomers), structure[0].get_all_residue_names())
    gemmi.prepare_topology(structure, library, h_change=gemmi.HydrogenChange.ReAddButWater)
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min = mtz.resolution_high() - 1e-4
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.grid.setup_from(structure)
    calculator.put_model_density_on_grid(structure[0])
    f_calc = gemmi.transform_map_to_f_phi(calculator.grid).prepare_asu_data(calculator.d_min, calculator.blur)
    gemmi.SolventMasker(gemmi.AtomicRadiiSet.Cctbx).put_mask_on_float_grid(calculator.grid, structure[0])
    f_mask = gemmi.transform_map_to_f_phi(calculator.grid).prepare_asu_data(calculator.d_min)
    rows, sets = np.array(mtz.array), []
    for is_free in (False, True):
        mtz.set_data(rows[(rows[:, mtz.column_labels().index("FREE")] == 0) == is_free])
        sets.append(mtz.get_value_sigma("FP", "SIGFP"))
    scaling = gemmi.Scaling(structure.cell, structure.find_spacegroup())
    scaling.use_solvent = True
    scaling.prepare_points(f_calc, sets[0], f_mask)
    scaling.fit_isotropic_b_approximately()
    scaling.fit_parameters()
    scaling.scale_data(f_calc, f_mask)
    model = dict(zip(map(tuple, f_calc.miller_array), abs(f_calc.value_array), strict=True))
    observed = [(np.array([r.value.value for r in part]), [model[tuple(r.hkl)] for r in part]) for part in sets]
    return [np.sum(abs(f_obs - f_model)) / np.sum(f_obs) for f_obs, f_model in observed]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("model", "reflections", "counts", "r_work", "r_free", "free_bound"),
    [
        ("1cbs.cif", "1cbs.mtz", "13061 work and 1479", 0.1824, 0.1869, 0.003),
        ("5orl.pdb", "5orl.mtz", "37495 work and 1985", 0.2159, 0.2515, 0.003),
        ("4xof.pdb", "4xof.mtz", "21118 work and 1112", 0.1453, 0.1774, 0.003),
        ("5wkd.pdb", "5wkd-sf.cif", "345 work and 22", 0.1950, 0.1773, 0.015),
    ],
)
def test_r_factors(gp, data, model, reflections, counts, r_work, r_free, free_bound):
    done = run(gp, "xtal_rfactors", model=data / model, data=data / reflections)
    assert counts in done.stderr and "warning" not in done.stderr
    assert done.outputs["r_work"] == pytest.approx(r_work, abs=0.003)
    assert done.outputs["r_free"] == pytest.approx(r_free, abs=free_bound)


@pytest.mark.gpu
@pytest.mark.slow
def test_an_ensemble_of_64(gp, data):
    done = run(gp, "xtal_ensemble", model=data / "1cbs.cif", data=data / "1cbs.mtz", members=64)
    assert [done.outputs["r_work"], done.outputs["r_free"]] == pytest.approx([0.2555, 0.2639], abs=0.003)
    assert len(gemmi.read_structure(str(done.directory / "ensemble.pdb"))) == 64
    again = run(gp, "xtal_ensemble", model=done.directory / "ensemble.pdb", data=data / "1cbs.mtz")
    assert again.outputs["r_work"] == pytest.approx(done.outputs["r_work"], abs=1e-4)


@pytest.mark.gpu
@pytest.mark.slow
def test_a_shaken_model_refines(gp, data):
    done = run(gp, "xtal_refine", model=data / "1cbs_shaken.pdb", data=data / "1cbs.mtz", monomers=data / "monomers")
    r_work, r_free = gemmi_r_factors(done.directory / "refined.pdb", done.directory / "refined.mtz", data / "monomers")
    assert r_free <= 0.205 and r_work == pytest.approx(done.outputs["r_work"], abs=0.003)
    structure = gemmi.read_structure(str(done.directory / "refined.cif"))
    library = gemmi.read_monomer_lib(str(data / "monomers"), structure[0].get_all_residue_names())
    topology = gemmi.prepare_topology(structure, library)
    rms_bonds = np.sqrt(np.mean([(bond.calculate() - bond.restr.value) ** 2 for bond in topology.bonds]))
    assert rms_bonds <= 0.015 and rms_bonds == pytest.approx(done.outputs["rms_bonds"], abs=2e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("hydrogens", ["input", "riding"])
def test_hydrogens_conformers_and_anisotropy(gp, data, hydrogens):
    files = {"model": data / "4xof.pdb", "data": data / "4xof.mtz", "monomers": data / "monomers"}
    params = {"cycles": 1, "iterations": 12, "anisotropic": "true", "occupancies": "true", "hydrogens": hydrogens}
    done = run(gp, "xtal_refine", **files, **params)
    assert done.outputs["r_free"] < 0.1774 and done.outputs["rms_bonds"] < 0.015
    before, after = (gemmi.read_structure(str(path))[0] for path in (files["model"], done.directory / "refined.pdb"))
    pairs = list(zip(before.all(), after.all(), strict=True))
    assert all(new.atom.aniso.nonzero() != new.atom.is_hydrogen() for _, new in pairs)
    # The entry's valines have eclipsed methyls, which riding staggers.
    kept = [(old, new) for old, new in pairs if hydrogens == "input" or not old.atom.name.startswith(("HG1", "HG2"))]
    assert max(old.atom.pos.dist(new.atom.pos) for old, new in kept) < 0.7
    assert all(new.atom.occ == 1 for old, new in pairs if old.atom.occ == 1)
    assert any(abs(new.atom.occ - old.atom.occ) > 0.015 for old, new in pairs if old.atom.altloc != "\0")


@pytest.mark.gpu
def test_the_chain_matches_the_golden_direct_sums(gp, shared):
    path = shared / "golden" / "direct_sum.h5"
    with h5py.File(path) as golden:
        for name, case in golden.items():
            ports = ", ".join(f"{port}=x.{port}" for port in ("xyz", "b", "u", "occ", "offsets") if port in case["in"])
            settings = f"cell={case.attrs['cell'].tolist()}, blur={case.attrs['chain_blur']}"
            splat = f"splat({ports}, ff_a=%s, ff_b=%s, grid={case.attrs['chain_grid'].tolist()}, {settings})"
            imaginary = (
                splat % ("x.f_imag[:, None] * [0, 0, 0, 0, 1]", "0 * x.ff_b") if "f_imag" in case["in"] else "null"
            )
            f = f"structure_factors({splat % ('x.ff_a', 'x.ff_b')}, {imaginary}, x.hkl, x.symops, {settings})"
            inputs = {
                key: {"file": str(path), "dataset": f"{name}/{part}"} for key, part in [("x", "in"), ("c", "cot/f")]
            }
            outputs = {"f": "f"} | {port: f"grad(sum(real(conj(c) * f)), x.{port})" for port in case["grad"]}
            got = gp.run({"inputs": inputs, "graph": {"f": f}, "outputs": outputs}).outputs
            for key, want in (read_group(case["out"]) | read_group(case["grad"])).items():
                assert np.linalg.norm(got[key] - want) <= case.attrs["chain_rtol"] * np.linalg.norm(want), (name, key)


def restraints_of(gp, model, library, **more):
    inputs = {name: {"file": str(path)} for name, path in ({"atoms": model, "library": library} | more).items()}
    return {"inputs": inputs, "outputs": {"t": f"restraint_tables({', '.join(inputs)})"}}


def test_restraint_tables_are_gemmis(gp, data):
    got = gp.run(restraints_of(gp, data / "1cbs_shaken.pdb", data / "monomers")).outputs["t"]
    with h5py.File(data / "1cbs_restraints.h5") as file:
        want = read_group(file)
    for kind in ("bond", "angle", "torsion", "chiral"):
        ours, theirs = (np.array(sorted(np.c_[t[kind], t[f"{kind}_param"]].tolist())) for t in (got, want))
        assert ours == pytest.approx(theirs, abs=1e-4), kind
    ours, theirs = (sorted(map(sorted, np.split(t["plane"], t["plane_offsets"][1:-1]))) for t in (got, want))
    assert ours == theirs


@pytest.mark.parametrize("entry", ["1cbs.cif", "1v9g.cif.gz"])
def test_the_built_in_chemistry_fits_deposited_polymers(gp, data, entry):
    structure = gemmi.read_structure(str(data / entry))
    structure.setup_entities()
    structure.remove_ligands_and_waters()
    structure.remove_hydrogens()
    # In ribose, O2' is on the face of the ring that has O3'.
    for residue in structure[0][0] if entry.startswith("1v9g") else []:
        c1, c2, c3, o3 = (np.array(residue[name][0].pos.tolist()) for name in ("C1'", "C2'", "C3'", "O3'"))
        places = [next_to(c1, c3, c2, 1.41, 112, torsion) for torsion in (118, -118)]
        oxygen = residue["O3'"][0].clone()
        oxygen.name, oxygen.pos = "O2'", gemmi.Position(*min(places, key=lambda at: np.linalg.norm(at - o3)))
        residue.add_atom(oxygen)
        residue.name = residue.name[1]
    structure.write_pdb(str(gp.folder / "polymer.pdb"))
    outputs = {
        "bonds": "rms_bond_error(atoms.xyz, t.bond, t.bond_param)",
        "angles": "rms_angle_error(atoms.xyz, t.angle, t.angle_param)",
        "chirality": "geometry_restraints(atoms.xyz, **t).terms[3] / len(t.chiral)",
    }
    recipe = {"inputs": {"atoms": {"file": "polymer.pdb"}}, "graph": {"t": "restraint_tables(atoms)"}}
    got = gp.run(recipe | {"outputs": outputs}).outputs
    assert got["bonds"] < 0.02 and got["angles"] < 2 and got["chirality"] < 1


def test_a_ligand_needs_its_dictionary(gp, data):
    library = shutil.copytree(data / "monomers", gp.folder / "library", ignore=shutil.ignore_patterns("REA.cif"))
    gp.refuses(restraints_of(gp, data / "1cbs.cif", library), r"no dictionary for residue REA \(A 200\)")
    done = gp.run(restraints_of(gp, data / "1cbs.cif", library, ligand=data / "monomers" / "r" / "REA.cif"))
    assert len(done.outputs["t"]["bond"]) == 1129


@pytest.mark.parametrize(
    ("shift", "said", "bonds"), [(1.5, "they are linked all the same", 47), (6, "broken there", 46)]
)
def test_a_long_peptide_bond_is_reported(gp, data, shift, said, bonds):
    structure = gemmi.read_structure(str(data / "5wkd.pdb"))
    carbon, nitrogen = structure[0]["A"][1]["C"][0], structure[0]["A"][2]["N"][0]
    nitrogen.pos += (nitrogen.pos - carbon.pos) * (shift / 1.33)
    structure.write_pdb(str(gp.folder / "broken.pdb"))
    done = gp.run(restraints_of(gp, "broken.pdb", data / "monomers"))
    assert "301 and 302 of chain A" in done.stderr and said in done.stderr and len(done.outputs["t"]["bond"]) == bonds


def test_neither_the_flags_spelling_nor_the_free_amplitudes_move_the_fit(gp, data):
    def invert(columns, _):
        columns["FREE"][:] = 1 - columns["FREE"]

    def spread(columns, _):
        columns["FREE"] *= 1 + np.arange(len(columns["FREE"])) % 19

    def triple(columns, _):
        columns["FP"][columns["FREE"] == 0] *= 3

    plain = run(gp, "xtal_rfactors", model=data / "1cbs.cif", data=data / "1cbs.mtz").outputs
    for change in (invert, spread, triple):
        got = run(gp, "xtal_rfactors", model=data / "1cbs.cif", data=changed_mtz(gp, data, change)).outputs
        assert got["r_work"] == plain["r_work"] and np.array_equal(got["scale"], plain["scale"])
        assert (got["r_free"] == plain["r_free"]) == (change != triple)


@pytest.mark.parametrize("beyond", [2.0, 1000])
def test_shells_without_free_reflections(gp, data, beyond):
    def unflag(columns, d):
        columns["FREE"][d < beyond] = 1

    files = {"model": data / "1cbs_shaken.pdb", "data": changed_mtz(gp, data, unflag), "monomers": data / "monomers"}
    outputs = run(gp, "xtal_refine", **files, cycles=1, iterations=10, free_fraction=0).outputs
    assert outputs["r_work"] < 0.3 and ("r_free" in outputs) == (beyond == 2)


def test_the_b_of_an_anisotropic_atom_is_ignored(gp, data):
    structure = gemmi.read_structure(str(data / "4xof.pdb"))
    for at in structure[0].all():
        at.atom.b_iso = 99 if at.atom.aniso.nonzero() else at.atom.b_iso
    structure.write_pdb(str(gp.folder / "changed.pdb"))
    r = [
        run(gp, "xtal_rfactors", model=model, data=data / "4xof.mtz").outputs["r_work"]
        for model in (data / "4xof.pdb", "changed.pdb")
    ]
    assert r[0] == r[1]
