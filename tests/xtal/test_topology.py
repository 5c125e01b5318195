"""Bonds come from chemistry and distance, however the file is laid out; and hydrogens ride on them."""

import re

import gemmi
import numpy as np
import pytest

from xtal.models import add_residue, coordinates, crystal, helix, moved, next_to, place_of, shaken

LIGAND = """\
data_comp_list
loop_
_chem_comp.id
_chem_comp.group
{0} NON-POLYMER
data_comp_{0}
loop_
_chem_comp_atom.comp_id
_chem_comp_atom.atom_id
_chem_comp_atom.type_symbol
_chem_comp_atom.type_energy
{0} C1 C C
{0} O1 O O
loop_
_chem_comp_bond.comp_id
_chem_comp_bond.atom_id_1
_chem_comp_bond.atom_id_2
_chem_comp_bond.type
_chem_comp_bond.value_dist
_chem_comp_bond.value_dist_esd
{0} C1 O1 single {1} 0.02
"""


def recipe_for(gp, model, outputs, graph=None, ligands=None):
    gp.write("model.pdb", model if isinstance(model, str) else model.make_pdb_string())
    return {
        "params": {"ligands": {"type": "paths", "default": ligands}},
        "inputs": {"atoms": {"file": "model.pdb"}, "own": {"file": "${ligands}"}},
        "graph": {"t": "restraint_tables(atoms, null, own)"} | (graph or {}),
        "outputs": outputs,
    }


def bonds_of(gp, model, **more):
    """Ideal lengths, by the places of the two atoms."""
    got = gp.run(recipe_for(gp, model, {"t": "t", "xyz": "atoms.xyz"}, **more)).outputs
    ends = got["xyz"].astype(float).round(3)[got["t"]["bond"]].tolist()
    return {frozenset(map(tuple, pair)): ideal for pair, ideal in zip(ends, got["t"]["bond_param"][:, 0], strict=True)}


def between(structure, *atoms):
    return frozenset(tuple(place_of(structure, *atom).round(3)) for atom in atoms)


def test_a_helix_of_ideal_geometry_is_at_rest_and_its_mirror_image_is_not(gp):
    outputs = {
        "bonds": "rms_bond_error(atoms.xyz, t.bond, t.bond_param)",
        "angles": "rms_angle_error(atoms.xyz, t.angle, t.angle_param)",
        "own": "geometry_restraints(atoms.xyz, **t).terms",
        "mirrored": "geometry_restraints(-atoms.xyz, **t).terms",
    }
    done = gp.run(recipe_for(gp, helix(), outputs))
    assert done.outputs["bonds"] < 0.006 and done.outputs["angles"] < 0.5 and "warning" not in done.stderr
    assert done.outputs["own"][3] < 2 and done.outputs["mirrored"][3] > 1000


def test_the_ideals_do_not_follow_the_model(gp):
    assert sorted(bonds_of(gp, shaken(helix(), 0.15)).values()) == sorted(bonds_of(gp, helix()).values())


def test_the_layout_of_the_file_changes_no_bond(gp):
    model = add_residue(helix(), "HOH", 90, {"O": (1, 2, 3)})
    del model[0]["A"][7]
    lines = [line for line in model.make_pdb_string().splitlines(True) if line.startswith(("ATOM", "HETATM"))]
    before, after, water = (
        [s for s in lines if int(s[22:26]) in numbers] for numbers in (range(8), range(9, 17), [90])
    )
    want = bonds_of(gp, "".join(lines))
    assert sum(ideal == pytest.approx(1.336) for ideal in want.values()) == 13
    for layout in [*before, "TER\n", *after, *water], water + before + after, before + water + after:
        assert bonds_of(gp, "".join(layout)) == want
        assert bonds_of(gp, "".join(f"{s[:21]} {s[22:]}" if len(s) > 22 else s for s in layout)) == want


def test_numbers_do_not_decide_a_link(gp):
    model = helix()
    for residue, number in zip(model[0]["A"], [*range(1, 8), *range(30, 39)], strict=True):
        residue.seqid = gemmi.SeqId(number, " ")
    assert bonds_of(gp, model) == bonds_of(gp, helix())


def with_ligands(gp):
    """One is bound to a serine, with no record of that."""
    model = helix()
    carbon = next_to(*(place_of(model, 2, name) for name in ("CA", "CB", "OG")), 1.45, 112, 180)
    oxygen = next_to(place_of(model, 2, "CB"), place_of(model, 2, "OG"), carbon, 1.4, 110, 180)
    add_residue(model, "LG1", 50, {"C1": carbon, "O1": oxygen}, "B")
    add_residue(model, "LG2", 51, {"C1": (1, 1, 1), "O1": (2.4, 1, 1)}, "B")
    return model, [gp.write(f"{name}.cif", LIGAND.format(name, d)).name for name, d in [("LG1", 1.42), ("LG2", 1.21)]]


def test_each_dictionary_counts_and_an_unlisted_bond_keeps_its_length(gp):
    model, files = with_ligands(gp)
    bonds = bonds_of(gp, model, ligands=files)
    pairs = [[(50, "C1"), (50, "O1")], [(51, "C1"), (51, "O1")], [(2, "OG"), (50, "C1")]]
    assert [bonds[between(model, *pair)] for pair in pairs] == pytest.approx([1.42, 1.21, 1.45], abs=2e-3)


def test_a_ligand_without_a_dictionary_is_refused(gp):
    model, files = with_ligands(gp)
    gp.refuses(recipe_for(gp, model, {"t": "t"}, ligands=files[:1]), r"no dictionary for residue LG2 \(B 51\).*ligands")


@pytest.mark.parametrize(("residue", "atom"), [("HOH", "O"), ("SOL", "OW"), ("TIP", "OH2")])
def test_a_water_is_linked_to_no_ligand_however_it_is_spelt(gp, residue, atom):
    model, files = with_ligands(gp)
    dry = bonds_of(gp, model, ligands=files)
    add_residue(model, residue, 61, {atom: (0.5, 2.4, 1)}, "W")
    assert bonds_of(gp, model, ligands=files) == dry


def test_a_metal_gets_ideal_distances_and_a_near_water_gets_no_bond(gp):
    model = helix()
    path = [place_of(model, 7, name) for name in ("CA", "CB", "SG")]
    add_residue(model, "ZN", 60, {"ZN": next_to(*path, 2.6, 105, 180)})
    path = [place_of(model, 15, name) for name in ("CA", "CB", "OG")]
    add_residue(model, "HOH", 61, {"O": next_to(*path, 1.6, 110, 180)})
    bonds = bonds_of(gp, model)
    assert bonds[between(model, (7, "SG"), (60, "ZN"))] == pytest.approx(2.33, abs=0.04)
    assert len(bonds) == len(bonds_of(gp, helix())) + 1


RIDING = {"h": "riding_hydrogens(atoms, bond=restraint_tables(atoms, hydrogens=false).bond)"}


def hydrogens_of(gp, model):
    got = gp.run(recipe_for(gp, model, {"xyz": "ride(atoms.xyz, h.frame, h.mix, h.arm)", "h": "h"}, RIDING)).outputs
    return got["xyz"], got["h"]["frame"][:, 0]


def test_hydrogens_make_tetrahedra_and_planes(gp):
    model = helix()
    heavy, names = coordinates(model), [at.atom.name for at in model[0].all()]
    xyz, parents = hydrogens_of(gp, model)
    # The first N has three and each other one; so has each CA. CB has two or three, and ND2 two.
    assert len(xyz) == 18 + 16 + 3 * 10 + 2 * 6 + 2 * 2
    for parent in set(parents):
        arms = np.r_[heavy, xyz[parents == parent]] - heavy[parent]
        lengths = np.linalg.norm(arms, axis=1)
        assert np.all((lengths[len(heavy) :] > 0.85) & (lengths[len(heavy) :] < 1))
        units = (arms / np.maximum(lengths, 0.1)[:, None])[(lengths > 0.1) & (lengths < 1.9)]
        angles = np.degrees(np.arccos((units @ units.T)[np.triu_indices(len(units), 1)]))
        assert angles == pytest.approx(120 if names[parent][0] == "N" and parent else 109.5, abs=5)


def test_hydrogens_turn_with_the_model(gp):
    turned = moved(helix(), np.roll(coordinates(helix()), 1, axis=1))
    assert hydrogens_of(gp, turned)[0] == pytest.approx(np.roll(hydrogens_of(gp, helix())[0], 1, axis=1), abs=1e-4)


def test_copies_of_a_chain_are_matched_atom_by_atom(gp):
    model = helix(helix(), (45, 13, 16), "B", first=101)
    count = len(coordinates(helix()))
    got = gp.run(recipe_for(gp, add_residue(model, "HOH", 300, {"O": (52, 9, 9)}, "W"), {"s": "subunits(atoms)"}))
    assert got.outputs["s"]["body"].tolist() == [0] * count + [1] * (count + 1)
    assert got.outputs["s"]["counterpart"].tolist() == [*range(count), *range(count), 2 * count]


@pytest.mark.parametrize(
    ("residue", "path", "angle"), [(3, ("N", "CA", "CB"), 112), (2, ("CA", "CB", "OG"), 75)], ids=["methyl", "sideways"]
)
def test_a_contact_that_chemistry_rules_out_is_no_link(gp, residue, path, angle):
    model, files = with_ligands(gp)
    near = [place_of(model, residue, name) for name in path]
    carbon = next_to(*near, 1.5, angle, 180)
    del model[0]["B"][0]
    add_residue(model, "LG1", 50, {"C1": carbon, "O1": next_to(*near[1:], carbon, 1.4, 170, 180)}, "B")
    assert len(bonds_of(gp, model, ligands=files)) == len(bonds_of(gp, helix())) + 2


def test_a_ligand_that_runs_through_the_chain_is_not_linked_to_it(gp):
    model, files = with_ligands(gp)
    done = gp.run(recipe_for(gp, model, {"t": "t"}, ligands=files))
    assert re.search(r"found 1 link.*SER 2/OG.*LG1 50/C1", done.stderr)
    add_residue(model, "ALA", 70, {"CB": place_of(model, 50, "O1") + np.array([0, 0, 0.6])}, "C")
    assert between(model, (2, "OG"), (50, "C1")) not in bonds_of(gp, model, ligands=files)


def test_an_isopeptide_is_flat(gp):
    def planes_of(model):
        got = gp.run(recipe_for(gp, model, {"t": "t"})).outputs["t"]
        names = np.array([f"{at.residue.seqid.num} {at.atom.name}" for at in model[0].all()])
        return [set(plane) for plane in np.split(names[got["plane"]], got["plane_offsets"][1:-1])]

    model = helix()
    nitrogen = place_of(model, 4, "ND2")
    model[0]["A"][3].remove_atom("ND2", "*")
    carbon = next_to(place_of(model, 4, "CB"), place_of(model, 4, "CG"), nitrogen, 1.46, 121, 180)
    add_residue(model, "ALA", 70, {"N": nitrogen, "CA": carbon}, "C")
    assert {"4 CB", "4 CG", "4 OD1", "70 N"} in planes_of(model)


def test_a_broken_dictionary_is_named_unless_the_built_in_values_serve(gp):
    model, files = with_ligands(gp)
    broken = LIGAND.replace("single", "sinlge")
    with_broken = [gp.write("SER.cif", broken.format("SER", 1.4)).name, *files]
    assert bonds_of(gp, model, ligands=with_broken) == bonds_of(gp, model, ligands=files)
    gp.write("LG1.cif", broken.format("LG1", 1.4))
    gp.refuses(recipe_for(gp, model, {"t": "t"}, ligands=files), r"dictionary '.*LG1.cif' cannot be read")


def test_conformers_that_meet_are_one_disordered_group(gp):
    model = helix()
    for number in 2, 3, 9:
        for atom in model[0]["A"][number - 1]:
            atom.altloc = "A"
    add_residue(model, "HOH", 70, {"O": place_of(model, 9, "OG") + 0.3})[0]["A"][-1][0].altloc = "B"
    got = gp.run(recipe_for(gp, model, {"group": "subunits(atoms).disorder", "residue": "atoms.residue"})).outputs
    assert dict(zip(got["residue"], got["group"], strict=True)) == {i: i for i in range(17)} | {2: 1, 16: 8}


def test_half_a_molecule_on_an_axis_is_not_repelled_by_its_other_half(gp):
    model = add_residue(
        crystal(group="P 1 2 1"), "SO4", 1, {"S": (0, 5, 0), "O1": (1.2, 5.85, 0), "O2": (0, 4.15, 1.2)}
    )
    near = "contacts(atoms.xyz, atoms.element, [[0, 1], [0, 2]], atoms.symops, cell=atoms.cell, links=true)"
    ideals = gp.run(recipe_for(gp, model, {"near": near})).outputs["near"]["contact_param"][:, 0]
    assert np.all(ideals < 0)  # bonds, and no contacts
