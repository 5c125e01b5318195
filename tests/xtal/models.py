"""Small models whose truth is known, their diffraction data, and the recipes run on them."""

import gemmi
import numpy as np

from harness import settings

# Each atom follows three others, at a length, an angle and a torsion.
SIDE_CHAINS = {
    "ALA": [],
    "SER": [("OG", "N CA CB", 1.417, 111.1, -60)],
    "CYS": [("SG", "N CA CB", 1.81, 114, -60)],
    "ASN": [
        ("CG", "N CA CB", 1.51, 113, -60),
        ("OD1", "CA CB CG", 1.23, 121, -40),
        ("ND2", "CA CB CG", 1.33, 117, 140),
    ],
}
SEQUENCE = "ALA SER ALA ASN ALA ALA CYS ALA SER ALA ALA ALA ASN ALA SER ALA".split()


def next_to(a, b, c, length, angle, torsion):
    along = (c - b) / np.linalg.norm(c - b)
    normal = np.cross(b - a, along) / np.linalg.norm(np.cross(b - a, along))
    angle, torsion = np.radians([angle, torsion])
    across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
    return c + length * (np.sin(angle) * across - np.cos(angle) * along)


def crystal(cell=(30, 27, 33, 90, 90, 90), group="P 1"):
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1))
    structure.cell = gemmi.UnitCell(*cell)
    structure.spacegroup_hm = group
    return structure


def add_residue(structure, name, number, places, chain="A", occ=1.0, b=20.0):
    """An atom that is named as its residue is that element; any other is its first letter."""
    residue = gemmi.Residue()
    residue.name = name
    residue.seqid = gemmi.SeqId(number, " ")
    residue.het_flag = "A" if name in SIDE_CHAINS else "H"
    for label, place in places.items():
        atom = gemmi.Atom()
        atom.name, atom.pos, atom.occ, atom.b_iso = label, gemmi.Position(*place), occ, b
        atom.element = gemmi.Element(label if label == name else label[0])
        residue.add_atom(atom)
    if not structure[0].find_chain(chain):
        structure[0].add_chain(gemmi.Chain(chain))
    structure[0][chain].add_residue(residue)
    return structure


def helix(structure=None, centre=(15, 13, 16), chain="A", first=1):
    structure = structure or crystal()
    n, ca, c = np.array([[0, 0, 0], [1.459, 0, 0], [2.005, 1.424, 0]])
    residues = []
    for name in SEQUENCE:
        places = {"N": n, "CA": ca, "C": c, "O": next_to(n, ca, c, 1.231, 120.4, 138)}
        places["CB"] = next_to(c, n, ca, 1.53, 110.4, -122.5)
        for label, path, *internal in SIDE_CHAINS[name]:
            places[label] = next_to(*(places[key] for key in path.split()), *internal)
        residues.append(places)
        for internal in (1.336, 116.8, -42), (1.459, 121.7, 180), (1.525, 111, -62):
            n, ca, c = ca, c, next_to(n, ca, c, *internal)
    shift = centre - np.mean([places["CA"] for places in residues], axis=0)
    for number, (name, places) in enumerate(zip(SEQUENCE, residues, strict=True), first):
        add_residue(structure, name, number, {label: place + shift for label, place in places.items()}, chain)
    return structure


def waters(cell, group, count=50):
    structure = crystal(cell, group)
    for number, place in enumerate(np.random.default_rng(4).uniform(size=(count, 3)), 1):
        add_residue(structure, "HOH", number, {"O": structure.cell.orthogonalize(gemmi.Fractional(*place)).tolist()})
    return structure


def coordinates(structure):
    return np.array([at.atom.pos.tolist() for at in structure[0].all()])


def moved(structure, xyz):
    copy = structure.clone()
    for at, place in zip(copy[0].all(), xyz, strict=True):
        at.atom.pos = gemmi.Position(*place)
    return copy


def shaken(structure, sigma):
    xyz = coordinates(structure)
    return moved(structure, np.random.default_rng(6).normal(xyz, sigma))


def rms_distance(xyz, other):
    return np.sqrt(np.mean(np.sum((xyz - other) ** 2, axis=1)))


def place_of(structure, number, name):
    (atom,) = (at.atom for at in structure[0].all() if (at.residue.seqid.num, at.atom.name) == (number, name))
    return np.array(atom.pos.tolist())


def length_of(structure, one, other):
    return np.linalg.norm(place_of(structure, *one) - place_of(structure, *other))


def reflections_of(structure, d_min):
    return gemmi.make_miller_array(structure.cell, structure.find_spacegroup(), d_min)


def amplitudes_of(structure, hkl, calculator=gemmi.StructureFactorCalculatorX):
    structure.setup_cell_images()
    summing = calculator(structure.cell)
    return np.abs([summing.calculate_sf_from_model(structure[0], index) for index in hkl.tolist()])


def write_columns(gp, structure, hkl, columns, wavelength=0.0):
    """Each column is a label, a type and values."""
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = structure.find_spacegroup()
    mtz.set_cell_for_all(structure.cell)
    mtz.add_dataset("test").wavelength = wavelength
    for label, kind, _ in columns:
        mtz.add_column(label, kind)
    mtz.set_data(np.column_stack([hkl, *(values * np.ones(len(hkl)) for *_, values in columns)]).astype("f4"))
    mtz.write_to_file(str(gp.folder / "data.mtz"))


def write_data(gp, structure, hkl, f, sigma=1.0):
    flags = np.random.default_rng(7).integers(12, size=len(hkl))
    write_columns(gp, structure, hkl, [("FREE", "I", flags), ("FP", "F", f), ("SIGFP", "Q", sigma)])


def diffract(gp, structure, d_min, noise=0.01):
    """`noise` is a share of the mean amplitude."""
    hkl = reflections_of(structure, d_min)
    f = amplitudes_of(structure, hkl)
    write_data(gp, structure, hkl, abs(np.random.default_rng(8).normal(f, noise * f.mean())), noise * f.mean())


def on_model(gp, model, **params):
    """The flags for a structure, or the text of its file, and data.mtz."""
    text = model if isinstance(model, str) else model.make_pdb_string()
    path = gp.write("model.cif" if text.startswith("data_") else "model.pdb", text)
    return settings(**{"model": path.name, "data": "data.mtz", "monomers": "null"} | params)


def score(gp, model, **params):
    return gp.run("xtal_rfactors", *on_model(gp, model, **params))


def refine(gp, model, **params):
    """Briefly, and without the hydrogens that simulated data lack, unless told otherwise."""
    return gp.run("xtal_refine", *on_model(gp, model, **{"cycles": 1, "hydrogens": "none"} | params))


def refined_model(done):
    return gemmi.read_structure(str(done.directory / "refined.cif"))
