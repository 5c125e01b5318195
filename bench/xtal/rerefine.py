"""Re-refines deposited entries with xtal_refine and with Servalcat, both at their defaults, and prints a table.

Both models are judged alike: R by xtal_rfactors with riding hydrogens, and the geometry by gemmi, less hydrogen.
"""

import argparse
import itertools
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import gemmi
import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Entry:
    model: str
    data: str
    servalcat: tuple[str, ...] = ("--source", "xray")  # it must be told what gradpipe finds


ENTRIES = {
    "1CBS": Entry("1cbs.cif", "1cbs.mtz"),
    "1CBS, shaken": Entry("1cbs_shaken.pdb", "1cbs.mtz"),
    "4XOF": Entry("4xof.pdb", "4xof.mtz"),
    "5ORL": Entry("5orl.pdb", "5orl.mtz"),
    "5WKD": Entry("5wkd.pdb", "5wkd-sf.cif"),
    "1L2H, twinned": Entry("1l2h.cif.gz", "1l2h.mtz.gz", ("--source", "xray", "--twin")),
    "1V9G, neutrons": Entry("1v9g.cif.gz", "1v9g-sf.cif.gz", ("--source", "neutron")),
}


def dictionary_of(residue: gemmi.Residue) -> str:
    """A stand-in for a compound that the library lacks: its own bonds and angles, and no hydrogens but its own."""
    atoms = list(residue.first_conformer())
    bonds = [
        (a, b)
        for a, b in itertools.combinations(atoms, 2)
        if a.pos.dist(b.pos) < a.element.covalent_r + b.element.covalent_r + 0.3
    ]
    arms = bonds + [(b, a) for a, b in bonds]
    angles = [(a, b, c) for (b, a), (other, c) in itertools.combinations(arms, 2) if b.name == other.name]
    group = "peptide" if {"N", "CA", "C"} <= {atom.name for atom in atoms} else "NON-POLYMER"
    document = gemmi.cif.Document()
    document.add_new_block("comp_list").set_pairs("_chem_comp.", {"id": residue.name, "group": group})
    block = document.add_new_block(f"comp_{residue.name}")

    def add_loop(category: str, tags: str, rows: list[list[object]]) -> None:
        loop = block.init_loop(f"_chem_comp_{category}.", ["comp_id", *tags.split()])
        for row in rows:
            loop.add_row(gemmi.cif.quote_list([residue.name, *map(str, row)]))

    elements = ["H" if atom.is_hydrogen() else atom.element.name.upper() for atom in atoms]
    add_loop("atom", "atom_id type_symbol type_energy", [[a.name, e, e] for a, e in zip(atoms, elements, strict=True)])
    add_loop(
        "bond",
        "atom_id_1 atom_id_2 type value_dist value_dist_esd value_dist_nucleus value_dist_nucleus_esd",
        [[a.name, b.name, "single", *[a.pos.dist(b.pos), 0.02] * 2] for a, b in bonds],
    )
    add_loop(
        "angle",
        "atom_id_1 atom_id_2 atom_id_3 value_angle value_angle_esd",
        [[a.name, b.name, c.name, np.degrees(gemmi.calculate_angle(a.pos, b.pos, c.pos)), 3] for a, b, c in angles],
    )
    return str(document.as_string())


def completed_library(given: Path, model: Path, library: Path) -> None:
    shutil.copytree(given, library, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for residue in (residue for chain in gemmi.read_structure(str(model))[0] for residue in chain):
        path = library / residue.name[0].lower() / f"{residue.name}.cif"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(dictionary_of(residue))


def timed(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def run_recipe(gradpipe: Path, recipe: str, directory: Path, **params: object) -> float:
    settings = (f"--set={name}={value}" for name, value in params.items())
    return timed(gradpipe, "run", recipe, *settings, "-o", directory, "--force", "--quiet")


def geometry_of(model: Path, library: Path) -> tuple[float, float]:
    structure = gemmi.read_structure(str(model))
    structure.remove_hydrogens()
    structure.setup_entities()
    dictionaries = gemmi.read_monomer_lib(str(library), structure[0].get_all_residue_names())
    topology = gemmi.prepare_topology(structure, dictionaries)
    bonds = [bond.calculate() - bond.restr.value for bond in topology.bonds]
    angles = [np.degrees(angle.calculate()) - angle.restr.value for angle in topology.angles]
    return float(np.sqrt(np.mean(np.square(bonds)))), float(np.sqrt(np.mean(np.square(angles))))


def judged(gradpipe: Path, model: Path, data: Path, library: Path) -> str:
    directory = library.parent / "scored"
    run_recipe(gradpipe, "xtal_rfactors", directory, model=model, data=data, monomers=library, hydrogens="riding")
    with h5py.File(directory / "result.h5") as result:
        r_work, r_free = (result["outputs"][name][()] for name in ("r_work", "r_free"))
    bonds, angles = geometry_of(model, library)
    return f"{r_work:.4f}, {r_free:.4f} | {bonds:.4f}, {angles:.2f}"


def table_row(name: str, options: argparse.Namespace) -> str:
    entry, folder = ENTRIES[name], options.output / Path(ENTRIES[name].model).name.split(".")[0]
    model, data, library = options.data / entry.model, options.data / entry.data, folder / "monomers"
    completed_library(options.data / "monomers", model, library)
    params = dict(setting.split("=") for setting in options.set)
    run_recipe(options.gradpipe, "xtal_refine", folder / "ours", model=model, data=data, monomers=library, **params)
    theirs = folder / "servalcat.mmcif"
    if not theirs.exists():
        files = ["--model", model, "--hklin", data, "--monlib", library, "-o", theirs.with_suffix("")]
        timed(options.servalcat, "refine_xtal_norefmac", *files, *entry.servalcat)
    scores = (judged(options.gradpipe, path, data, library) for path in (folder / "ours/refined.cif", theirs))
    return f"| {name} | {' | '.join(scores)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the entries, with the library in monomers/")
    parser.add_argument("entries", nargs="*", help="by the start of their names; all by default")
    parser.add_argument("--gradpipe", type=Path, default=ROOT / "build/gradpipe")
    parser.add_argument("--servalcat", default="servalcat", help="its command, from `pip install servalcat`")
    parser.add_argument("--output", type=Path, default=ROOT / "build/rerefine", help="Servalcat's models are reused")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a param of xtal_refine")
    options = parser.parse_args()
    print("| entry | gradpipe: R-work, R-free | bonds (Å), angles (°) | Servalcat: R-work, R-free | bonds, angles |")
    print("|---|---|---|---|---|")
    for name in ENTRIES:
        if name.startswith(tuple(options.entries or [""])):
            print(table_row(name, options), flush=True)


if __name__ == "__main__":
    main()
