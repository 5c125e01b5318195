"""splat, the transforms and the solvent mask."""

import gemmi
import numpy as np
import pytest
from scipy import ndimage

from harness import relative_error
from xtal import crystals
from xtal.crystals import CELLS, random_atoms, symops_of, unique_hkl

pytestmark = pytest.mark.gpu

ATOMS = "xyz, b, u, occ, ff_a, ff_b"
ROUND = "occ=occ, ff_a=ff_a, ff_b=ff_b"
PARAMETERS = ["xyz", "b", "u", "occ"]


def chain_and_sum(group, hkl="hkl", splat=""):
    crystal = f"hkl={hkl}, symops=symops, cell={CELLS[group]}"
    graph = {
        "grid": f"fft_grid({CELLS[group]}, 0.6, symops=symops)",
        "rho": f"splat({ATOMS}, cell={CELLS[group]}, grid=grid, blur=30, cutoff=6 {splat})",
        "chain": f"structure_factors(rho, {crystal}, blur=30)",
        "exact": f"direct_sum({ATOMS}, {crystal} {splat})",
        "weights": "expi(uniform(0, 6, shape(exact)))",
    }
    outputs = {"chain": "chain", "exact": "exact"}
    for f in ["chain", "exact"]:
        outputs |= {f"{f}_{name}": f"grad(sum(real(weights * {f})), {name})" for name in PARAMETERS}
    return graph, outputs


def assert_chain_matches_sum(outputs, bound=2e-4):
    for name in ["", *(f"_{name}" for name in PARAMETERS)]:
        assert relative_error(outputs[f"chain{name}"], outputs[f"exact{name}"]) < bound, name


@pytest.mark.parametrize(
    ("group", "grid", "anisotropic"),
    [("P 21 21 21", [9, 16, 21], False), ("P 61", [13, 12, 8], False), ("C 1 2 1", [17, 3, 10], True)],
)
def test_splat_against_the_sum_over_all_voxels(gp, group, grid, anisotropic):
    atoms = random_atoms(1, 4, anisotropic)
    outputs = {"rho": f"splat({ATOMS}, cell={CELLS[group]}, grid={grid}, blur=4, cutoff=8)"}
    recipe, want = {"inputs": gp.save(**atoms), "outputs": outputs}, crystals.density(atoms, CELLS[group], grid, 4)
    assert relative_error(gp.run(recipe).outputs["rho"], want) < 2e-6
    assert relative_error(gp.run(recipe, "--precision", "float64").outputs["rho"], want) < 1e-12


@pytest.mark.parametrize("group", CELLS)
def test_splat_and_transform_give_the_direct_sum(gp, group):
    atoms, symops, hkl = random_atoms(2, 70, group != "P 21 21 21"), symops_of(group), unique_hkl(group, 2.2)
    atoms["occ"][5] = 0
    graph, outputs = chain_and_sum(group)
    graph["early"] = "symmetrize(rho, symops)"
    outputs["early"] = f"structure_factors(early, hkl=hkl, symops=symops[:1], cell={CELLS[group]}, blur=30)"
    got = gp.run({"inputs": gp.save(**atoms, symops=symops, hkl=hkl), "graph": graph, "outputs": outputs}).outputs
    assert relative_error(got["exact"], crystals.structure_factors(atoms, CELLS[group], symops, hkl)) < 1e-6
    assert relative_error(got["early"], got["chain"]) < 1e-5
    assert_chain_matches_sum(got)
    assert got["chain_occ"][5] != 0


def round_atoms_on_a_large_grid(gp, group, grid):
    """On a GPU, atoms without a U have a kernel of their own, and large grids a pruned transform."""
    graph, outputs = chain_and_sum(group)
    graph = {name: text.replace("u, occ, ff_a, ff_b", ROUND) for name, text in graph.items()}
    outputs = {name: text for name, text in outputs.items() if not name.endswith("_u")}
    inputs = gp.save(**random_atoms(7, 9, False), symops=symops_of(group), hkl=unique_hkl(group, 2.2))
    return {"inputs": inputs, "graph": graph | {"grid": str(grid)}, "outputs": outputs}


@pytest.mark.parametrize(
    ("group", "grid"), [("P 21 21 21", [96, 81, 70]), ("P 61", [77, 91, 78]), ("C 1 2 1", [125, 64, 75])]
)
def test_round_atoms_and_large_grids(gp, group, grid):
    got = gp.run(round_atoms_on_a_large_grid(gp, group, grid)).outputs
    for name in ["", "_xyz", "_b", "_occ"]:
        assert relative_error(got[f"chain{name}"], got[f"exact{name}"]) < 2e-4, name


def test_ragged_members_may_be_empty(gp):
    group, offsets = "C 1 2 1", [0, 0, 3, 3, 9, 10, 10]
    graph, outputs = chain_and_sum(group, splat=f", offsets={offsets}")
    inputs = gp.save(**random_atoms(3, 10, True), symops=symops_of(group), hkl=unique_hkl(group, 2.5))
    got = gp.run({"inputs": inputs, "graph": graph, "outputs": outputs}).outputs
    assert [bool(np.any(member)) for member in got["chain"]] == [False, True, False, True, True, False]
    assert_chain_matches_sum(got)


def test_a_dense_batch_is_its_members(gp):
    setting = f"ff_a=ff_a, ff_b=ff_b, cell={CELLS['P 61']}, grid=[15, 15, 21]"
    outputs = {
        "batch": f"splat(stack([xyz, -xyz]), stack([b, 2 * b]), occ=stack([occ, occ]), {setting})",
        "each": f"stack([splat(xyz, b, occ=occ, {setting}), splat(-xyz, 2 * b, occ=occ, {setting})])",
    }
    got = gp.run({"inputs": gp.save(**random_atoms(4, 12, False)), "outputs": outputs}).outputs
    assert relative_error(got["batch"], got["each"]) < 1e-6


def test_anomalous_scattering_breaks_friedels_law(gp):
    group = "P 61"
    atoms, symops, f_imag = random_atoms(5, 6, True), symops_of(group), np.arange(6.0)
    hkl = np.concatenate([unique_hkl(group, 2.5), -unique_hkl(group, 2.5), [[0, 0, 0]]])
    graph, outputs = chain_and_sum(group)
    graph["extra"] = graph["rho"].replace("ff_a, ff_b", "f_imag[:, None] * [0, 0, 0, 0, 1], 0 * ff_b")
    graph["chain"] = graph["chain"].replace("rho", "rho, extra")
    graph["exact"] = graph["exact"].replace("hkl=", "f_imag=f_imag, hkl=")
    inputs = gp.save(**atoms, symops=symops, hkl=hkl, f_imag=f_imag)
    got = gp.run({"inputs": inputs, "graph": graph, "outputs": outputs}).outputs
    assert relative_error(got["exact"], crystals.structure_factors(atoms, CELLS[group], symops, hkl, f_imag)) < 1e-6
    assert_chain_matches_sum(got)


def test_terms_that_cancel_neither_slow_nor_spoil_it(gp):
    group, atoms = "P 21 21 21", random_atoms(6, 2, False)
    nitrogen = gemmi.Element("N").it92
    atoms["ff_a"], atoms["ff_b"] = [[*nitrogen.a, nitrogen.c], [2, -2, 1, -1, 0]], [[*nitrogen.b, 0], [20, 9, 4, 1, 0]]
    graph, outputs = chain_and_sum(group)
    inputs = gp.save(**atoms, symops=symops_of(group), hkl=unique_hkl(group, 2.2))
    assert_chain_matches_sum(gp.run({"inputs": inputs, "graph": graph, "outputs": outputs}).outputs)


@pytest.mark.parametrize("grid", [[24, 24, 24], [176, 168, 160]], ids=["crowded", "many_tiles"])
def test_many_atoms_repeat_and_keep_their_mass(gp, grid):
    cell = [*(0.7 * np.array(grid)).tolist(), 90, 90, 90]
    graph = {
        "xyz": "uniform(-60, 60, [3000, 3])",
        "rho": f"splat(xyz, uniform(25, 60, [3000]), occ=ones([3000]), **form_factors(full([3000], 8)), cell={cell}, "
        f"grid={grid})",
    }
    outputs = {"rho": "rho", "slope": "grad(sum(rho^2), xyz)", "mass": "sum(form_factors([8]).ff_a)"}
    first, second = (gp.run({"graph": graph, "outputs": outputs}, "--threads", n).outputs for n in (1, 3))
    assert np.array_equal(first["rho"], second["rho"]) and np.array_equal(first["slope"], second["slope"])
    assert first["rho"].sum(dtype=float) * 0.7**3 == pytest.approx(3000 * first["mass"], rel=1e-4)


@pytest.mark.parametrize("group", ["P 61", "C 1 2 1"])
def test_fourier_map_is_gemmis(gp, group):
    hkl, symops, grid = unique_hkl(group, 2.0), symops_of(group), [24, 24, 30]
    f = crystals.structure_factors(random_atoms(7, 5, True), CELLS[group], symops, hkl).astype("complex64")
    outputs = {"map": f"fourier_map(f, hkl, symops, cell={CELLS[group]}, grid={grid})"}
    got = gp.run({"inputs": gp.save(f=f, hkl=hkl, symops=symops), "outputs": outputs}).outputs
    data = gemmi.ComplexAsuData(gemmi.UnitCell(*CELLS[group]), gemmi.SpaceGroup(group), hkl, f)
    assert relative_error(got["map"], data.transform_f_phi_to_map(exact_size=grid).array) < 1e-5


@pytest.mark.parametrize("group", ["C 1 2 1", "P 1"])
def test_solvent_mask_against_all_distances(gp, group):
    cell, grid, symops = [2 * x for x in CELLS[group][:3]] + CELLS[group][3:], (40, 21, 37), symops_of(group)
    matrix, xyz, radius = crystals.to_cartesian(cell), random_atoms(8, 5, False)["xyz"], [1.5, 0, 1.75, 2, 1.25]
    voxels = np.stack(np.meshgrid(*(np.arange(n) / n for n in grid), indexing="ij"), axis=-1)
    solvent = np.ones(grid, bool)
    for symop in symops:
        for centre, reach in zip(
            np.linalg.solve(matrix, xyz.T).T @ symop[:, :3].T + symop[:, 3] / 24, radius, strict=True
        ):
            solvent &= (np.linalg.norm(((voxels - centre + 0.5) % 1 - 0.5) @ matrix.T, axis=-1) > reach + 1.1) | (
                reach == 0
            )
    ball = np.linalg.norm(np.moveaxis(np.mgrid[-3:4, -3:4, -3:4], 0, -1) / grid @ matrix.T, axis=-1) <= 1.3
    outputs = {"mask": f"solvent_mask(xyz, {radius}, symops, cell={cell}, grid={list(grid)}, r_shrink=1.3)"}
    got = gp.run({"inputs": gp.save(xyz=xyz, symops=symops), "outputs": outputs}).outputs["mask"]
    assert np.array_equal(got, ndimage.maximum_filter(solvent, footprint=ball, mode="wrap"))
    assert 0.5 < got.mean() < 0.999


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("splat(xyz, b * [1, 1, -1], u, occ, ff_a, ff_b, cell=cell, grid=[8, 8, 8])", "atom 2 .*not positive definite"),
        ("splat(xyz / [[1], [0], [1]], b, u, occ, ff_a, ff_b, cell=cell, grid=[8, 8, 8])", "atom 1 .*not finite"),
        ("splat(xyz, b * [1e9, 1, 1], u, occ, ff_a, ff_b, cell=cell, grid=[8, 8, 8])", "atom 0 .*512 voxels"),
        (f"splat(xyz, b * [1, -1, 1], {ROUND}, cell=cell, grid=[8, 8, 8])", "atom 1 .*not positive definite"),
        (f"splat(xyz, b * [1, 1, 1e9], {ROUND}, cell=cell, grid=[8, 8, 8])", "atom 2 .*512 voxels"),
        (f"splat({ATOMS}, offsets=[0, 2, 1, 3], cell=cell, grid=[8, 8, 8])", "never fall"),
        (f"splat({ATOMS}, cell=[9, 9, 9, 10, 10, 90], grid=[8, 8, 8])", "no cell has"),
        ("structure_factors(ones([8, 8, 8]), hkl=[[1, -4, 0]], symops=symops, cell=cell)", "too coarse .*1 -4 0"),
        ("symmetrize(ones([8, 8, 9]), symops)", "does not map"),
    ],
)
def test_mistakes_name_their_cause(gp, expression, cause):
    inputs = gp.save(**random_atoms(9, 3, False), symops=symops_of("P 61"))
    gp.refuses({"inputs": inputs, "graph": {"cell": CELLS["P 61"]}, "outputs": {"y": expression}}, cause)


def test_many_round_atoms_have_the_gradients_of_their_halves(gp):
    """A GPU gives an atom several warps only if the atoms are few."""
    graph = {
        "xyz": "uniform(-20, 20, [4999, 3])",
        "b": "uniform(25, 60, [4999])",
        "weight": "normal(size=[21, 26, 28])",
    }
    for name, part, count in [("all", ":", 4999), ("head", ":2500", 2500), ("tail", "2500:", 2499)]:
        atoms = f"xyz[{part}], b[{part}], occ=ones([{count}]), **form_factors(full([{count}], 8))"
        graph[name + "_rho"] = f"splat({atoms}, cell=[15, 18, 20, 90, 100, 90], grid=[21, 26, 28])"
    graph["halves_rho"] = "head_rho + tail_rho"
    outputs = {f"{name}_rho": f"{name}_rho" for name in ("all", "halves")}
    outputs |= {f"{name}_slope": f"grad(sum(weight * {name}_rho), xyz)" for name in ("all", "halves")}
    got = gp.run({"graph": graph, "outputs": outputs}).outputs
    for name in ("rho", "slope"):
        assert relative_error(got[f"all_{name}"], got[f"halves_{name}"]) < 1e-5, name


def round_and_general_atoms(angles, grid, count):
    """A U of zero takes the kernels for any atom. Some boxes are wider than a warp, and some wrap around the cell."""
    cell = [*(np.array([0.6, 0.7, 0.8]) * grid).tolist(), *angles]
    atoms = f"xyz, b, occ=occ, **form_factors(6 + arange({count}) % 3), cell={cell}, grid={grid}, cutoff=7"
    graph = {
        "xyz": f"uniform(-20, 20, [{count}, 3])",
        "b": f"where(arange({count}) % 11 == 3, 200, uniform(15, 50, [{count}]))",
        "occ": f"uniform(-0.2, 1, [{count}])",
        "weight": f"normal(size={grid})",
        "round_rho": f"splat({atoms})",
        "general_rho": f"splat({atoms}, u=zeros([{count}, 6]))",
    }
    outputs = {f"{kind}_rho": f"{kind}_rho" for kind in ("round", "general")}
    for kind in ("round", "general"):
        outputs |= {f"{kind}_{name}": f"grad(sum(weight * {kind}_rho), {name})" for name in ("xyz", "b", "occ")}
    return {"graph": graph, "outputs": outputs}


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    ("angles", "grid", "count"),
    [([90, 90, 90], [19, 5, 27], 37), ([90, 90, 90], [35, 42, 38], 4099), ([90, 104, 90], [25, 33, 18], 70)],
    ids=["thin", "crowded", "monoclinic"],
)
def test_round_atoms_where_axes_are_at_right_angles(gp, angles, grid, count, precision):
    got = gp.run(round_and_general_atoms(angles, grid, count), "--precision", precision).outputs
    for name in ("rho", "xyz", "b", "occ"):
        bound = 1e-7 if precision == "float64" else 2e-6 if name == "rho" else 2e-5
        assert relative_error(got[f"round_{name}"], got[f"general_{name}"]) < bound, name


@pytest.mark.parametrize("occupancy", [1, 1e-20, 1e20])
def test_round_atoms_keep_their_precision_at_any_scale(gp, occupancy):
    atoms, cell, grid = random_atoms(1, 11, False), CELLS["P 21 21 21"], [9, 16, 21]
    atoms["occ"] *= occupancy
    outputs = {"rho": f"splat(xyz, b, {ROUND}, cell={cell}, grid={grid}, blur=4, cutoff=8)"}
    got = gp.run({"inputs": gp.save(**atoms), "outputs": outputs}).outputs["rho"]
    assert relative_error(got.astype(float), crystals.density(atoms, cell, grid, 4)) < 2e-6


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_tiled_kernels_under_the_sanitizer(gp, tool):
    graph, outputs = chain_and_sum("C 1 2 1")
    inputs = gp.save(**random_atoms(2, 70, True), symops=symops_of("C 1 2 1"), hkl=unique_hkl("C 1 2 1", 4))
    gp.sanitize(tool, {"inputs": inputs, "graph": graph, "outputs": {"slope": outputs["chain_u"]}})
    gp.sanitize(tool, round_atoms_on_a_large_grid(gp, "P 61", [77, 91, 78]))
    gp.sanitize(tool, round_and_general_atoms([90, 90, 90], [19, 5, 27], 13))


def test_a_batch_of_more_than_two_billion_voxels(gp):
    if gp.device == "cpu":
        pytest.skip("it needs 18 GB, on a GPU")
    crystal = (
        "hkl=[[1, 2, 3], [9, -4, 0], [-20, 7, 31]], symops=[[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]], cell=cell"
    )
    atoms = "xyz, full([130, 4], 40.0), occ=ones([130, 4]), **form_factors([6, 7, 8, 16])"
    graph = {
        "cell": [128, 128, 128, 90, 90, 90],
        "xyz": "uniform(0, 128, [130, 4, 3])",
        "chain": f"structure_factors(splat({atoms}, cell=cell, grid=[256, 256, 256], cutoff=6), {crystal})",
        "exact": f"direct_sum({atoms}, {crystal})",
    }
    outputs = {f: f"[sum(abs({f}[-1])), norm(grad(sum(real({f})), xyz)[-1])]" for f in ["chain", "exact"]}
    got = gp.run({"graph": graph, "outputs": outputs}, debug="").outputs
    assert got["chain"] == pytest.approx(got["exact"], rel=1e-3)
