"""What is said of reflections: symmetry, scaling, and the targets."""

import gemmi
import numpy as np
import pytest
from scipy import special

from harness import relative_error
from xtal.crystals import CELLS, TENSOR, symops_of, to_cartesian, unique_hkl


@pytest.mark.parametrize("group", CELLS)
def test_reflection_lists_and_their_symmetry(gp, group):
    hkl, ops = np.mgrid[-4:5, -4:5, 1:7].reshape(3, -1).T.astype("int32"), gemmi.SpaceGroup(group).operations()
    outputs = {
        "info": f"reflection_info(hkl, symops, cell={CELLS[group]})",
        "unique": f"unique_reflections(astype({CELLS[group]}, 'float64'), symops, d_min=2.13)",
    }
    got = gp.run({"inputs": gp.save(hkl=hkl, symops=symops_of(group)), "outputs": outputs}).outputs
    assert got["info"]["d"] == pytest.approx(gemmi.UnitCell(*CELLS[group]).calculate_d_array(hkl), rel=1e-6)
    assert np.array_equal(got["info"]["epsilon"], ops.epsilon_factor_without_centering_array(hkl))
    assert np.array_equal(got["info"]["centric"], ops.centric_flag_array(hkl))
    assert np.array_equal(got["info"]["absent"], ops.systematic_absences(hkl))
    assert sorted(got["unique"].tolist()) == sorted(unique_hkl(group, 2.13).tolist())


def test_grids_are_even_smooth_and_symmetric(gp):
    outputs = {
        "plain": "fft_grid([45.65, 47.56, 77.61, 90, 90, 90], 0.6)",
        "screw": f"fft_grid([12, 12, 15, 90, 90, 120], 1, symops={symops_of('P 61').tolist()})",
    }
    got = gp.run({"outputs": outputs}).outputs
    assert (got["plain"].tolist(), got["screw"].tolist()) == ([80, 80, 144], [12, 12, 18])


@pytest.mark.gpu
def test_scale_model(gp):
    rng, hkl = np.random.default_rng(0), unique_hkl("P 1", 2)
    f_calc, f_mask = rng.normal(size=(2, len(hkl))) + 1j * rng.normal(size=(2, len(hkl)))
    scale, s = np.array([0.3, 4, -2, 1, 3, -1, 2, 0.35, 46]), hkl @ np.linalg.inv(to_cartesian(CELLS["P 1"]))
    solvent = scale[7] * np.exp(-scale[8] * np.sum(s**2, axis=1) / 4)
    want = np.exp(scale[0] - np.sum(s @ scale[1:7][TENSOR] * s, axis=1) / 4) * (f_calc + solvent * f_mask)
    inputs = gp.save(f_calc=f_calc, f_mask=f_mask, hkl=hkl, scale=scale)
    outputs = {"f": f"scale_model(f_calc, f_mask, hkl, scale, cell={CELLS['P 1']})"}
    assert relative_error(gp.run({"inputs": inputs, "outputs": outputs}).outputs["f"], want) < 1e-6


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "bound"), [("float32", 2e-6), ("float64", 1e-12)])
def test_targets_skip_what_is_missing_and_survive_strong_reflections(gp, precision, bound):
    rng, count = np.random.default_rng(1), 200
    f_obs = np.geomspace(0.01, 3000, count)
    f_model = f_obs * rng.uniform(0.7, 1.3, count) * np.exp(6j * rng.uniform(size=count))
    f_model[7], f_obs[[3, 50]] = 0, np.nan
    weight, sigma, alpha, beta = rng.uniform(0.5, 2, (4, count))
    epsilon, centric, free = rng.integers(1, 4, count), rng.integers(0, 2, count), np.arange(count) % 5 == 0
    names = "f_model f_obs weight sigma alpha beta epsilon centric free".split()
    inputs = gp.save(**{name: value for name, value in locals().items() if name in names})
    graph = {"ml": f"amplitude_ml({', '.join(names[:-1])})", "ls": "amplitude_ls(f_model, f_obs, weight)"}
    outputs = {"ml": "ml", "ls": "ls", "r": "r_factors(f_model, f_obs, free)", "slope": "grad(ml + ls, f_model)"}
    got = gp.run({"inputs": inputs, "graph": graph, "outputs": outputs}, "--precision", precision).outputs

    v, m, error = epsilon * beta + (2 - centric) * sigma**2, alpha * abs(f_model), abs(f_obs - abs(f_model))
    x, normal = f_obs * m / v, np.log(v) + (f_obs**2 + m**2) / v
    with np.errstate(invalid="ignore"):
        terms = np.where(
            centric, normal / 2 - np.logaddexp(x, -x) + np.log(2), normal - np.log(special.i0e(2 * x)) - 2 * x
        )
    assert got["ml"] == pytest.approx(np.nansum(weight * terms), rel=bound)
    assert got["ls"] == pytest.approx(np.nansum(weight * error**2) / 2, rel=bound)
    for name, chosen in [("r_work", ~free), ("r_free", free)]:
        assert got["r"][name] == pytest.approx(np.nansum(error[chosen]) / np.nansum(f_obs[chosen]), rel=bound)
    assert np.all(np.isfinite(got["slope"])) and not np.any(got["slope"][[3, 7, 50]])


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "bound"), [("float32", 2e-7), ("float64", 1e-14)])
def test_bessel_ratio(gp, precision, bound):
    x = np.concatenate([np.linspace(-40, 40, 641), [2.0**-60, 2.0**20, 2.0**100]])
    got = gp.run({"inputs": gp.save(x=x), "outputs": {"y": "bessel_ratio(x)"}}, "--precision", precision).outputs
    assert got["y"] == pytest.approx(special.i1e(x) / special.i0e(x), rel=bound, abs=0)
