"""The energies of restraints, and the searches that list them."""

import itertools

import gemmi
import numpy as np
import pytest

from xtal.crystals import CELLS, symops_of, to_cartesian


@pytest.mark.gpu
def test_each_kind_of_restraint(gp):
    x = np.random.default_rng(0).normal(size=(6, 3)).astype("float32").astype(float)
    at = [gemmi.Position(*point) for point in x]
    turn = np.array([[0, 1, 0, 0.5], [0, 0, 1, 0], [1, 0, 0, -1]])
    volume, torsion = np.linalg.det(x[1:4] - x[0]), np.degrees(gemmi.calculate_dihedral(*at[:4]))
    tables = {
        "bond": [[0, 1]],
        "bond_param": [[1.5, 0.5]],
        "angle": [[0, 1, 2]],
        "angle_param": [[109, 4]],
        "torsion": [[0, 1, 2, 3]] * 2,
        "torsion_param": [[torsion + 350, 5, 0], [torsion - 100, 10, 3]],
        "chiral": [[0, 1, 2, 3], [0, 2, 1, 3]],
        "chiral_param": [[2, 0.5, 1], [2, 0.5, 1]],
        "plane": [0, 1, 2, 3, 5],
        "plane_offsets": [0, 0, 5],
        "plane_sigma": [1, 0.25],
        "contact": [[4, 5], [4, 5]],
        "contact_param": [[9, 2], [0.01, 2]],
        "contact_xform": [turn] * 2,
    }
    squares = [
        ((at[0].dist(at[1]) - 1.5) / 0.5) ** 2,
        ((np.degrees(gemmi.calculate_angle(*at[:3])) - 109) / 4) ** 2,
        (10 / 5) ** 2 + (20 / 10) ** 2,
        2 * ((abs(volume) - 2) / 0.5) ** 2,
        (np.linalg.svd(x[tables["plane"]] - x[tables["plane"]].mean(axis=0))[1][-1] / 0.25) ** 2,
        ((np.linalg.norm(x[4] - turn @ [*x[5], 1]) - 9) / 2) ** 2,
    ]
    call = {"op": "geometry_restraints", "xyz": "x"} | {name: name for name in tables}
    outputs = {
        "g": "g",
        "b": "b_restraints([10, 20, 50], [[0, 1], [2, 0]], [1, 2])",
        "none": "geometry_restraints(x).loss",
    }
    got = gp.run({"inputs": gp.save(x=x, **tables), "graph": {"g": call}, "outputs": outputs}).outputs
    assert got["g"]["terms"] == pytest.approx(np.array(squares) / 2, rel=2e-5)
    assert got["g"]["loss"] == pytest.approx(sum(squares) / 2, rel=2e-5)
    assert got["b"] == pytest.approx((np.log(2) ** 2 + (np.log(5) / 2) ** 2) / 2, rel=1e-6)
    assert got["none"] == 0


def test_atoms_that_coincide_have_finite_gradients(gp):
    tables = "bond=[[0, 1]], bond_param=[[1, 1]], angle=[[0, 1, 2]], angle_param=[[90, 1]], torsion=[[0, 1, 2, 3]], "
    tables += "torsion_param=[[9, 1, 1]], plane=[0, 1, 2, 3], plane_offsets=[0, 4], plane_sigma=[1]"
    recipe = {"graph": {"x": "ones([4, 3])"}, "outputs": {"slope": f"grad(geometry_restraints(x, {tables}), x)"}}
    assert not np.any(gp.run(recipe).outputs["slope"])


def test_an_index_out_of_range_is_refused(gp):
    call = "geometry_restraints(ones([4, 3]), bond=[[0, -1]], bond_param=[[1, 1]])"
    gp.refuses({"outputs": {"y": call}}, "'bond' holds -1")


def test_close_pairs_stay_within_a_member(gp):
    xyz = np.random.default_rng(1).uniform(-9, 9, (300, 3)).astype("float32")
    xyz[17] = 9000
    got = gp.run({"inputs": gp.save(xyz=xyz), "outputs": {"p": "close_pairs(xyz, [0, 100, 100, 300], radius=3)"}})
    distance = np.linalg.norm(xyz[:, None] - xyz, axis=-1)
    want = [[i, j] for i, j in np.argwhere(np.triu(distance <= 3, 1)).tolist() if (i < 100) == (j < 100)]
    assert sorted(got.outputs["p"]["pair"].tolist()) == want
    assert got.outputs["p"]["distance"] == pytest.approx(distance[tuple(got.outputs["p"]["pair"].T)], rel=1e-6)


@pytest.mark.parametrize("group", ["C 1 2 1", "P 61", "P 1"])
def test_contacts_lists_each_symmetry_pair_once(gp, group):
    xyz = np.random.default_rng(2).uniform(-6, 12, (25, 3)).astype("float32").astype(float)
    matrix, symops, shifts = (
        to_cartesian(CELLS[group]),
        symops_of(group),
        list(itertools.product(range(-6, 7), repeat=3)),
    )
    call = f"contacts(xyz, full([25], 6), zeros([0, 2], dtype='int32'), symops, cell={CELLS[group]}, radius=6.5)"
    got = gp.run({"inputs": gp.save(xyz=xyz, symops=symops), "outputs": {"c": call}}).outputs["c"]
    first, second = xyz[got["contact"].T]
    lengths = np.linalg.norm(
        first - np.einsum("kij,kj->ki", got["contact_xform"], np.c_[second, np.ones(len(second))]), axis=1
    )

    want = []
    for symop in symops:
        copies = (np.linalg.solve(matrix, xyz.T).T @ symop[:, :3].T + symop[:, 3] / 24)[:, None] + shifts
        distance = np.linalg.norm(xyz[:, None, None] - copies @ matrix.T, axis=-1)
        for i, j, k in np.argwhere(distance <= 6.5):
            is_own_inverse = np.allclose(
                symop[:, :3] @ copies[j, k] + symop[:, 3] / 24 + shifts[k], np.linalg.solve(matrix, xyz[j])
            )
            if i < j or (i == j and distance[i, j, k] >= 0.8):
                want += [distance[i, j, k]] * (2 if i < j or is_own_inverse else 1)
    assert np.sort(lengths) == pytest.approx(np.sort(want)[::2], abs=1e-4)


def test_what_contacts_leaves_out(gp):
    xyz = [[0.7 * i, 0, 0] for i in range(5)] + [[0, 2, 0], [0, 2, 1], [0, -2, 0], [0, 0, 2]]
    call = f"contacts({xyz}, [7, 6, 6, 6, 8, 16, 6, 1, 30], [[0, 1], [1, 2], [2, 3], [3, 4]], conformer=conformer)"
    got = gp.run({"graph": {"conformer": [0, 0, 0, 0, 0, 65, 66, 0, 0]}, "outputs": {"c": call}}).outputs["c"]
    ideal = {
        tuple(pair): round(float(row[0]), 2)
        for pair, row in zip(got["contact"].tolist(), got["contact_param"], strict=True)
    }
    assert {pair: ideal[pair] for pair in ideal if pair[1] < 5} == {(0, 3): 2.6, (1, 4): 2.6, (0, 4): 2.6}
    assert (ideal[1, 5], ideal[4, 6]) == (3.4, 3.12)
    assert (5, 6) not in ideal and max(map(max, ideal)) == 6
