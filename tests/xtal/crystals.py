"""Random crystals, and what NumPy makes of them in float64."""

import itertools

import gemmi
import numpy as np

CELLS = {
    "P 21 21 21": [11.0, 13.0, 17.0, 90, 90, 90],
    "P 61": [12.0, 12.0, 15.0, 90, 90, 120],
    "C 1 2 1": [19.0, 6.0, 11.0, 90, 107, 90],
    "P 1": [9.0, 10.5, 8.0, 75, 100, 115],
    "R 3:R": [11.0, 11.0, 11.0, 80, 80, 80],
}
TENSOR = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]


def to_cartesian(cell):
    return np.array(gemmi.UnitCell(*cell).orth.mat)


def symops_of(group):
    return np.array([np.c_[np.array(op.rot) // 24, op.tran] for op in gemmi.SpaceGroup(group).operations()])


def unique_hkl(group, d_min):
    return gemmi.make_miller_array(gemmi.UnitCell(*CELLS[group]), gemmi.SpaceGroup(group), d_min)


def random_atoms(seed, count, anisotropic):
    rng = np.random.default_rng(seed)
    roots = rng.normal(0, 0.25, (count, 3, 3)) * (anisotropic * (np.arange(count) % 3 > 0))[:, None, None]
    tables = [gemmi.Element(int(z)).it92 for z in rng.choice([1, 6, 7, 8, 16, 26], count)]
    atoms = {
        "xyz": rng.uniform(-25, 40, (count, 3)),
        "b": rng.uniform(10, 60, count),
        "u": (roots @ roots.transpose(0, 2, 1))[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]],
        "occ": rng.uniform(0, 1, count),
        "ff_a": np.array([[*table.a, table.c] for table in tables]),
        "ff_b": np.array([[*table.b, 0] for table in tables]),
    }
    return {name: values.astype("float32").astype("float64") for name, values in atoms.items()}


def density(atoms, cell, grid, blur):
    matrix = to_cartesian(cell)
    voxels = np.stack(np.meshgrid(*(np.arange(n) / n for n in grid), indexing="ij"), axis=-1)
    shifts = np.array(list(itertools.product(range(-2, 3), repeat=3)))[:, None, None, None]
    total = np.zeros(grid)
    for xyz, b, u, occ, heights, widths in zip(*atoms.values(), strict=True):
        nearest = voxels - np.linalg.solve(matrix, xyz)
        r = (nearest - np.round(nearest) + shifts) @ matrix.T
        r = np.where(np.sum(r**2, axis=-1, keepdims=True) < 200, r, 1e3)
        for height, width in zip(heights, widths, strict=True):
            covariance = u[TENSOR] + np.eye(3) * (width + b + blur) / (8 * np.pi**2)
            q = np.sum(r @ np.linalg.inv(covariance) * r, axis=-1)
            total += occ * height * np.exp(-q / 2).sum(axis=0) / np.sqrt((2 * np.pi) ** 3 * np.linalg.det(covariance))
    return total


def structure_factors(atoms, cell, symops, hkl, f_imag=0):
    inverse = np.linalg.inv(to_cartesian(cell))
    s2 = np.sum((hkl @ inverse) ** 2, axis=1)[:, None]
    scattering = np.sum(atoms["ff_a"] * np.exp(-atoms["ff_b"] * s2[..., None] / 4), axis=2) + 1j * f_imag
    f = 0
    for symop in symops:
        p = hkl @ symop[:, :3] @ inverse
        spread = atoms["b"] * s2 / 4 + 2 * np.pi**2 * np.einsum("hi,nij,hj->hn", p, atoms["u"][:, TENSOR], p)
        phase = p @ atoms["xyz"].T + (hkl @ symop[:, 3] / 24)[:, None]
        f = f + np.sum(atoms["occ"] * scattering * np.exp(2j * np.pi * phase - spread), axis=1)
    return f
