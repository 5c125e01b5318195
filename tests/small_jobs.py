"""For each shipped recipe, tiny inputs and the params of a run of a second."""

import gemmi
import h5py
import numpy as np

from harness import ROOT
from io_files import mrc_bytes

SCAN = {"scan": "scan.h5"}
CRYSTAL = {"model": "helix.pdb", "data": "data.mtz"}
MAP = {"model": "helix.pdb", "map": "map.mrc", "resolution": 6}
SMALL_JOBS = {
    "tomo_scan": SCAN,
    "tomo_centre": SCAN | {"centres": "7:8:0.5"},
    "tomo_fbp": SCAN | {"centre": 7.5},
    "tomo_tv": SCAN | {"centre": 7.5, "iterations": 12},
    "tomo_kplanes": {"series": "series.h5", "iterations": 6, "rays": 32, "scale": 50, "channels": 2, "rotations": 1},
    "ptycho": {"scan": "patterns.h5", "epochs": 3, "batch": 5, "zero_frequency": "centre"},
    "xtal_rfactors": CRYSTAL,
    "xtal_refine": CRYSTAL | {"cycles": 1, "iterations": 6},
    "xtal_ensemble": CRYSTAL | {"cycles": 1, "iterations": 2, "members": 2},
    "fit_map": MAP | {"angle": 90},
    "map_refine": MAP | {"angle": 90, "cycles": 1, "iterations": 2},
    "sphere_inpaint": {"fields": "fields.h5", "iterations": 6, "width": 4, "reach": 4},
}


def write_scan(gp):
    degrees = np.arange(0, 180.0, 12)
    offsets = np.arange(16) - 7.5 - np.cos(np.radians(degrees))[:, None, None] + np.zeros((3, 1))
    with h5py.File(gp.folder / "scan.h5", "w") as file:
        file["exchange/data"] = 1e4 * np.exp(-0.05 * np.sqrt(np.maximum(20 - offsets**2, 0)))
        file["exchange/data_white"] = np.full((1, 3, 16), 1e4)
        file.create_dataset("exchange/theta", data=degrees).attrs["units"] = "degrees"
        file.create_dataset("measurement/instrument/detector/x_pixel_size", data=0.65).attrs["units"] = "um"


def write_structure(gp, random):
    structure = gemmi.read_structure(str(gp.write("helix.pdb", (ROOT / "examples" / "helix.pdb").read_text())))
    calculator = gemmi.StructureFactorCalculatorX(structure.cell)
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = structure.find_spacegroup()
    mtz.set_cell_for_all(structure.cell)
    for label, kind in ("FREE", "I"), ("FP", "F"), ("SIGFP", "Q"):
        mtz.add_column(label, kind)
    for label, kind in ("F(+)", "G"), ("SIGF(+)", "L"), ("F(-)", "G"), ("SIGF(-)", "L"):
        mtz.add_column(label, kind)
    mtz.datasets[0].wavelength = 1.5
    hkl = gemmi.make_miller_array(structure.cell, mtz.spacegroup, 2.5)
    f = np.abs([calculator.calculate_sf_from_model(structure[0], list(index)) for index in hkl])
    f *= random.uniform(0.9, 1.1, len(f))
    mtz.set_data(np.column_stack([hkl, np.arange(len(hkl)) % 10, *[f, f / 10] * 3]).astype("f4"))
    mtz.write_to_file(str(gp.folder / "data.mtz"))
    xyz = np.array([at.atom.pos.tolist() for at in structure[0].all()])
    start = np.round(xyz.mean(axis=0) / 1.5).astype(int) - 8
    voxels = 1.5 * (np.moveaxis(np.mgrid[:16, :16, :16][::-1], 0, -1) + start)
    volume = sum(np.exp(-np.sum((voxels - atom) ** 2, axis=-1) / 4) for atom in xyz)
    (gp.folder / "map.mrc").write_bytes(mrc_bytes(volume, 1.5, start))


def write_inputs(gp):
    random = np.random.default_rng(0)
    write_scan(gp)
    write_structure(gp, random)
    gp.save("series.h5", tilt_series=random.poisson(50, (5, 8, 8)), tilt_angles=[-60, -30.5, 0, 30.25, 60])
    positions = 2.0 * np.stack(np.divmod(np.arange(12), 4), axis=1)
    probe = np.exp(1j * random.normal(size=(8, 8)))
    sample = np.exp(0.5j * random.normal(size=(16, 16)))
    waves = [probe * sample[row : row + 8, column : column + 8] for row, column in positions.astype(int)]
    patterns = random.poisson(np.fft.fftshift(abs(np.fft.fft2(waves)) ** 2, axes=(1, 2)))
    gp.save("patterns.h5", patterns=patterns, positions=positions, probe=probe)
    fields = {name: random.normal(size=(2, 9, 16)).astype("f4") for name in "UVT"}
    gp.save("fields.h5", lat=np.linspace(90, -90, 9), lon=np.arange(16) * 22.5, **fields)
