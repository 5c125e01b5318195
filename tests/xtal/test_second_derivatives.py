"""Hessian-vector products and jvps of the crystallographic ops, and of a whole refinement's loss."""

import numpy as np
import pytest
from scipy import special

from harness import relative_error
from xtal import models
from xtal.crystals import CELLS, random_atoms, symops_of, unique_hkl
from xtal.second_order import assert_second_derivatives, recipe_at

pytestmark = pytest.mark.gpu

DOUBLE = ("--precision", "float64")
EVERYTHING = ["xyz", "b", "u", "occ"]


def splat_of(group, anisotropic, moving, more=""):
    """The call, its moving ports and its constants. `anisotropic` is None to leave out u. One atom has no occupancy."""
    atoms = random_atoms(4, 7, bool(anisotropic))
    atoms["occ"][2], atoms["ff_a"][3, 1] = 0, 0
    u = "null" if anisotropic is None else "u"
    call = f"splat(xyz, b, {u}, occ, ff_a, ff_b, cell={CELLS[group]}, grid=[17, 12, 11], blur=30, cutoff=9 {more})"
    return call, {name: atoms.pop(name) for name in moving}, atoms


SPLATS = {
    "separable": splat_of("P 61", None, ["xyz", "b", "occ"]),
    "round in an oblique cell": splat_of("P 1", None, ["xyz", "b", "occ"]),
    "anisotropic": splat_of("P 1", True, EVERYTHING),
    "some separable": splat_of("P 61", True, ["xyz", "b", "occ"]),
    "separable, but not staying so": splat_of("P 21 21 21", False, EVERYTHING),
    "only b": splat_of("C 1 2 1", None, ["b"]),
    "only u": splat_of("R 3:R", True, ["u"]),
    "ragged": splat_of("P 61", True, EVERYTHING, ", offsets=[0, 0, 3, 7]"),
}


@pytest.mark.parametrize("case", SPLATS)
def test_splat(gp, case):
    call, ports, constants = SPLATS[case]
    exact = assert_second_derivatives(gp, call, ports, **constants)
    recipe = recipe_at(gp, 0.0, call, ports, constants, derivatives=True)
    recipe["graph"]["loss"] = "sum(y^2)"
    narrow, again, wide = (gp.run(recipe, *flags).outputs for flags in (["--threads=1"], ["--threads=3"], DOUBLE))
    for name in exact:
        assert relative_error(narrow[name], wide[name]) < 2e-4 and np.array_equal(narrow[name], again[name]), name


def test_splat_of_a_dense_batch(gp):
    atoms = random_atoms(5, 6, False)
    ports = {name: atoms[name].reshape(2, 3, *atoms[name].shape[1:]) for name in ["xyz", "b", "occ"]}
    call = f"splat(xyz, b, null, occ, ff_a[:3], ff_b[:3], cell={CELLS['P 61']}, grid=[9, 10, 12], blur=30, cutoff=9)"
    assert_second_derivatives(gp, call, ports, ff_a=atoms["ff_a"], ff_b=atoms["ff_b"])


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("case", ["separable", "some separable"])
def test_splat_under_the_sanitizer(gp, case, tool):
    gp.sanitize(tool, recipe_at(gp, 0.0, *SPLATS[case], derivatives=True))


@pytest.mark.parametrize("moving", [EVERYTHING, ["b"], ["xyz", "occ"]], ids=" ".join)
def test_direct_sum(gp, moving):
    _, ports, constants = splat_of("P 61", True, moving)
    call = f"direct_sum(xyz, b, u, occ, ff_a, ff_b, [0, 2, 7], ff_a[:, 0], hkl, symops, cell={CELLS['P 61']})"
    assert_second_derivatives(gp, call, ports, **constants, hkl=unique_hkl("P 61", 4), symops=symops_of("P 61"))


def test_the_grids_products_are_the_direct_sums(gp):
    """At the default cutoff, and on more tiles than a GPU shares among warps."""
    atoms, cell = random_atoms(6, 30, False), CELLS["P 21 21 21"]
    ports, crystal = "xyz, b, null, occ, ff_a, ff_b", f"hkl=hkl, symops=symops, cell={cell}"
    graph = {
        "grid": f"structure_factors(splat({ports}, cell={cell}, grid=[160, 160, 168]), {crystal})",
        "exact": f"direct_sum({ports}, {crystal})",
    }
    outputs = {f: f"jvp(grad(sum(abs2({f})), xyz), xyz, cos(9 * xyz))" for f in graph}
    inputs = gp.save(**atoms, hkl=unique_hkl("P 21 21 21", 2.5), symops=symops_of("P 21 21 21"))
    got = gp.run({"inputs": inputs, "graph": graph, "outputs": outputs}).outputs
    assert relative_error(got["grid"], got["exact"]) < 1e-3


RESTRAINTS = {
    "bond": "bond=[[0, 1], [1, 2]], bond_param=[[1.5, 0.5], [1, 2]]",
    "angle": "angle=[[0, 1, 2], [3, 0, 1]], angle_param=[[109, 40], [180, 30]]",
    "torsion": "torsion=[[0, 1, 2, 3], [5, 4, 1, 0]], torsion_param=[[60, 50, 1], [10, 20, 3]]",
    "chiral": "chiral=[[0, 1, 2, 3], [0, 2, 1, 3], [0, 2, 1, 4]], chiral_param=[[2, 1, 1], [3, 2, 1], [2, 1, 0]]",
    "plane": "plane=[0, 1, 2, 3, 5, 1, 2, 4, 0, 1], plane_offsets=[0, 0, 5, 8, 10], plane_sigma=[1, 0.5, 1, 1]",
    "contact": "contact=[[4, 5], [4, 5], [0, 1]], contact_param=[[9, 2], [0.01, 2], [-0.1, 1]]",
    "mate": "contact=[[4, 5], [1, 1]], contact_param=[[9, 2], [9, 3]], "
    "contact_xform=[[0, 1, 0, 0.5], [0, 0, 1, 0], [1, 0, 0, -1]] * ones([2, 1, 1])",
}


@pytest.mark.parametrize("kind", RESTRAINTS)
def test_geometry_restraints(gp, kind):
    xyz = np.random.default_rng(0).normal(size=(6, 3))
    assert_second_derivatives(gp, f"geometry_restraints(xyz, {RESTRAINTS[kind]}).terms", {"xyz": xyz})


@pytest.mark.parametrize(
    ("tables", "xyz"),
    [
        ("angle=[[0, 1, 2]], angle_param=[[180, 30]]", [[-1.0, 0, 0], [0, 0, 0], [1.3, 0, 0]]),
        ("angle=[[0, 1, 2]], angle_param=[[180, 30]]", np.outer([-0.7, 0.3, 1.6], [0.3, 0.7, 0.9])),
        ("bond=[[0, 1]], bond_param=[[0, 1]]", np.ones((2, 3))),
        ("plane=arange(4), plane_offsets=[0, 4], plane_sigma=[1]", [[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]),
    ],
    ids=["straight along an axis", "straight", "tied", "flat"],
)
def test_a_restraint_that_is_met_exactly_is_as_stiff_as_next_to_that(gp, tables, xyz):
    assert_second_derivatives(gp, f"geometry_restraints(xyz, {tables}).loss + sum(xyz)", {"xyz": np.array(xyz)}, 1e-6)


def test_atoms_that_coincide_have_finite_products(gp):
    tables = ", ".join(RESTRAINTS[kind] for kind in RESTRAINTS if kind != "mate")
    product = f"jvp(grad(geometry_restraints(x, {tables}).loss, x), x, normal(size=[6, 3]))"
    assert np.isfinite(gp.run({"graph": {"x": "ones([6, 3])"}, "outputs": {"y": product}}).outputs["y"]).all()


def test_nothing_has_products_of_zero(gp):
    atoms = "x[:0], x[:0, 0], null, x[:0, 0], zeros([0, 5]), zeros([0, 5])"
    crystal = f"symops={symops_of('P 1').tolist()}, cell={CELLS['P 1']}"
    calls = [
        f"splat({atoms}, cell={CELLS['P 1']}, grid=[4, 4, 4])",
        f"direct_sum({atoms}, hkl=[[1, 0, 0]], {crystal})",
        "geometry_restraints(x).loss",
        "bessel_ratio(x[:0])",
    ]
    outputs = {f"y{i}": f"jvp(grad(sum(abs2({call} + 1)), x), x, 1)" for i, call in enumerate(calls)}
    assert not any(y.any() for y in gp.run({"graph": {"x": "ones([2, 3])"}, "outputs": outputs}).outputs.values())


@pytest.mark.parametrize(("precision", "bound"), [("float32", 2e-7), ("float64", 1e-10)])
def test_the_curvature_of_bessel_ratio(gp, precision, bound):
    """The ratio is the mean of cos under von Mises's distribution, so its second derivative is the third cumulant."""
    x = np.concatenate([np.arange(-40, 40.25, 0.5), [300, 20000]])
    recipe = {"inputs": gp.save(x=x), "outputs": {"y": "jvp(grad(sum(bessel_ratio(x)), x), x, 1)"}}
    fall = -2 * np.sin(np.linspace(0, np.pi, 4096, endpoint=False)) ** 2
    weights = special.softmax(np.outer(abs(x), fall), axis=1)
    want = np.sign(x) * np.sum(weights * (fall - (weights @ fall)[:, None]) ** 3, axis=1)
    assert gp.run(recipe, "--precision", precision).outputs["y"] == pytest.approx(want, rel=bound, abs=0)


def test_the_likelihood_also_where_the_model_or_the_data_are_zero(gp):
    rng, count = np.random.default_rng(1), 24
    f_obs, (alpha, beta) = np.geomspace(0.1, 30, count), rng.uniform(0.5, 2, (2, count))
    f_model = f_obs * rng.uniform(0.7, 1.3, count) * np.exp(6j * rng.uniform(size=count))
    f_model[[10, 11]], alpha[[12, 13]], f_obs[[4, 5]], f_obs[[6, 7]] = 0, 0, 0, np.nan
    call = "amplitude_ml(f_model, f_obs, ones([24]), ones([24]), alpha, beta, ones([24]), arange(24) % 2)"
    assert_second_derivatives(gp, call, {"f_model": f_model, "alpha": alpha, "beta": beta}, 1e-6, f_obs=f_obs)


@pytest.mark.parametrize(
    "call",
    [
        "splat(x, ones([3]), null, ones([3]), ones([3, 5]), ones([3, 5]), cell=[5, 5, 5, 90, 90, 90], grid=[8, 8, 8])",
        "direct_sum(x, ones([3]), null, ones([3]), ones([3, 5]), ones([3, 5]), hkl=[[1, 0, 0]], "
        "symops=[[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]], cell=[5, 5, 5, 90, 90, 90])",
        "geometry_restraints(x, bond=[[0, 1]], bond_param=[[1, 1]]).loss",
        "bessel_ratio(x)",
    ],
    ids=lambda call: call.split("(")[0],
)
def test_a_third_derivative_is_refused_by_name(gp, call):
    graph = {"x": "normal(size=[3, 3])", "second": f"jvp(grad(sum(real({call})), x), x, 1)"}
    gp.refuses({"graph": graph, "outputs": {"y": "jvp(second, x, 1)"}}, f"'{call.split('(')[0]}' has no derivative")


def test_a_fourth_derivative_of_the_likelihood_is_refused_by_its_own_name(gp):
    graph = {"x": "[1.0]", "y0": "amplitude_ml(x, [2], [1], [1], [1], [1], [1], [0])"}
    graph |= {f"y{order + 1}": f"grad(y{order}, x)" for order in range(4)}
    gp.refuses({"graph": graph, "outputs": {"y": "y4"}}, "'amplitude_ml' has no derivative")


@pytest.mark.parametrize("twinned", [False, True])
def test_the_whole_loss_of_a_refinement(gp, twinned):
    """A stage walks along a line, with the mask and the contacts held. Far tails are drawn, so that no edge jumps."""
    truth = models.helix(models.crystal((32, 32, 30, 90, 90, 90), "P 4"), (9, 8, 15))
    hkl = models.reflections_of(truth, 3.2)
    own, other = (models.amplitudes_of(truth, h) ** 2 for h in (hkl, hkl[:, [1, 0, 2]] * [1, 1, -1]))
    models.write_data(gp, truth, hkl, np.sqrt(own + 0.7 * twinned * other))
    moving = ["xyz", "log_b", "stretch", "scaling"]
    drawn = "splat(sites.xyz, site_b, site_u, at_own_sites(occ), heights, widths, cell=crystal.cell, grid=grid, "
    graph = {f"{way}_{x}": f"normal(size=shape({x}))" for x in moving for way in ("along", "across")}
    graph["rise"] = " + ".join(f"sum(across_{x} * grad(loss, {x}))" for x in moving)
    graph["bend"] = " + ".join(f"jvp(rise, {x}, along_{x})" for x in moving)
    downhill = " ".join(f"- sum(along_{x} * {x})" for x in moving)
    walk = {"minimize": downhill, "variables": moving, "optimizer": "sgd", "options": {"lr": 1e-7}, "steps": 3}
    recipe = {
        "include": "xtal_refine",
        "blocks": {"drawn_with": {"args": ["heights", "widths"], "result": drawn + "blur=blur, cutoff=8)"}},
        "graph": graph,
        "stages": [walk | {"name": "walk", "log": ["rise", "bend"]}],
    }
    done = gp.run(recipe, *DOUBLE, *models.on_model(gp, models.shaken(truth, 0.1), anisotropic="true"))
    rise, bend = (done.history["walk"][name] for name in ("rise", "bend"))
    assert ("twin_fractions" in done.outputs) == twinned
    assert bend[1] == pytest.approx((rise[2] - rise[0]) / 2e-7, rel=1e-6)
