"""Bonds come from chemistry and distance, however the file is laid out; and hydrogens ride on them."""

import gemmi
import numpy as np
import pytest

from xtal.models import add_residue, coordinates, helix, moved, next_to, place_of, shaken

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
