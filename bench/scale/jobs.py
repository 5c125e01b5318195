"""A job for each shipped recipe, at any multiple of its usual size. Each writes its inputs and gives its params."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from timing import Engine

Params = dict[str, object]


def tooth_with_rows(engine: Engine, rows: int) -> Path:
    with h5py.File(engine.data_file("tomo/tooth.h5")) as tooth, h5py.File(engine.folder / "scan.h5", "w") as scan:
        scan["exchange/theta"] = tooth["exchange/theta"][()]
        for name in ("exchange/data", "exchange/data_white", "exchange/data_dark"):
            scan[name] = np.tile(tooth[name][()], (1, rows // 2, 1))
    return engine.folder / "scan.h5"


def tilt_series(engine: Engine, times: int) -> Params:
    with h5py.File(engine.data_file("tomo/needle_haadf.h5")) as one, h5py.File(engine.folder / "tilts.h5", "w") as all_:
        for name in ("tilt_series", "tilt_angles"):
            all_[name] = np.repeat(one[name][()], times, axis=0)
    return {"series": engine.folder / "tilts.h5", "rays": 4096 * times}


def stars_in_a_row(engine: Engine, times: int) -> Params:
    with h5py.File(engine.data_file("tomo/siemens_star.h5")) as one, h5py.File(engine.folder / "scan.h5", "w") as row:
        positions = one["positions"][()]
        row["patterns"], row["probe"] = np.tile(one["patterns"][()], (times, 1, 1)), one["probe"][()]
        row["positions"] = np.concatenate([positions + [0, i * np.ptp(positions[:, 1])] for i in range(times)])
    return {"scan": engine.folder / "scan.h5"}


def groel(engine: Engine, times: int) -> Params:
    files = {"map": engine.data_file("fit/groel-11.5A.mrc.gz"), "model": engine.data_file("fit/1oel_A.pdb")}
    return files | {"resolution": 11.5, "angle": 10 / times ** (1 / 3)}


def chains_in_a_row(engine: Engine, times: int) -> Any:
    """Writes model.pdb, of GroEL subunits side by side in P1. Gives their density, before they were moved a little."""
    import gemmi

    structure = gemmi.read_structure(str(engine.data_file("fit/1oel_A.pdb")))
    model, box = structure[0], structure.calculate_box(margin=6)
    original, size = model[0].clone(), gemmi.Position(*np.ceil(box.get_size().tolist()))
    del model[:]
    for i in range(times):
        original.name = chr(ord("A") + i)
        for residue in model.add_chain(original):
            for atom in residue:
                atom.pos += gemmi.Position(i * size.x, 0, 0) - box.minimum
                atom.occ, atom.b_iso = 1, 30  # the file has neither
    structure.cell, structure.spacegroup_hm = gemmi.UnitCell(times * size.x, size.y, size.z, 90, 90, 90), "P 1"
    density = gemmi.DensityCalculatorX()
    density.grid.setup_from(structure)
    density.grid.set_size(*(round(edge) for edge in structure.cell.parameters[:3]))  # cubes of 1 angstrom
    density.put_model_density_on_grid(model)
    random = np.random.default_rng(1)
    for site in model.all():
        site.atom.pos += gemmi.Position(*random.normal(0, 0.1, 3))
    structure.write_minimal_pdb(str(engine.folder / "model.pdb"))
    return density.grid


def crystal(engine: Engine, times: int) -> Params:
    import gemmi

    grid = chains_in_a_row(engine, times)
    factors = gemmi.transform_map_to_f_phi(grid, half_l=True).prepare_asu_data(dmin=2.5)
    amplitudes = np.abs(factors.value_array)
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = grid.spacegroup
    mtz.set_cell_for_all(grid.unit_cell)
    for label, kind in [("FP", "F"), ("SIGFP", "Q"), ("FreeR_flag", "I")]:
        mtz.add_column(label, kind)
    flags = np.random.default_rng(2).integers(0, 20, len(amplitudes))
    mtz.set_data(np.column_stack([factors.miller_array, amplitudes, 1 + amplitudes / 20, flags]).astype(np.float32))
    mtz.write_to_file(str(engine.folder / "data.mtz"))
    return {"model": engine.folder / "model.pdb", "data": engine.folder / "data.mtz"}


def model_in_a_map(engine: Engine, times: int) -> Params:
    import gemmi

    stored = gemmi.Ccp4Map()
    stored.grid = chains_in_a_row(engine, times)
    stored.update_ccp4_header()
    stored.write_ccp4_map(str(engine.folder / "map.mrc"))
    return {"model": engine.folder / "model.pdb", "map": engine.folder / "map.mrc", "resolution": 3}


def ensemble(engine: Engine, times: int) -> Params:
    files = {"model": engine.data_file("xtal/1cbs.cif"), "data": engine.data_file("xtal/1cbs.mtz")}
    return files | {"monomers": engine.data_file("xtal/monomers"), "members": 8 * times, "cycles": 2}


def fields(engine: Engine, times: int) -> Params:
    """On a finer grid, with as many points in each neighbourhood."""
    rows = 2 * round(32 * times**0.5)
    latitudes, longitudes = np.arcsin(np.polynomial.legendre.leggauss(rows)[0]), np.arange(2 * rows) * np.pi / rows
    with h5py.File(engine.folder / "fields.h5", "w") as file:
        file["lat"], file["lon"] = np.degrees(latitudes), np.degrees(longitudes)
        for wave, name in enumerate("UVT", 2):
            file[name] = np.cos(latitudes)[:, None] * np.sin(wave * longitudes + np.arange(14)[:, None, None])
    return {"fields": engine.folder / "fields.h5", "reach": 64 / rows}


JOBS: dict[str, Callable[[Engine, int], Params]] = {
    "tomo_tv": lambda engine, times: {"scan": tooth_with_rows(engine, 16 * times)},
    "tomo_fbp": lambda engine, times: {"scan": tooth_with_rows(engine, 64 * times)},
    "tomo_kplanes": tilt_series,
    "ptycho": stars_in_a_row,
    "fit_map": groel,
    "map_refine": model_in_a_map,
    "xtal_rfactors": crystal,
    "xtal_refine": crystal,
    "xtal_ensemble": ensemble,
    "sphere_inpaint": fields,
}
