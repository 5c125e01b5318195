"""xtal_rfactors on exact data, stored in the ways that data come. R is then 0."""

import gemmi
import numpy as np
import pytest
from scipy.integrate import quad

from harness import reading, relative_error
from xtal.crystals import symops_of
from xtal.models import (
    add_residue,
    amplitudes_of,
    coordinates,
    diffract,
    helix,
    moved,
    on_model,
    reflections_of,
    score,
    waters,
    write_columns,
    write_data,
)

pytestmark = pytest.mark.gpu
BOX = (19, 23, 26, 90, 90, 90), "P 21 21 21"
TRIGONAL = (33, 33, 28, 90, 90, 120), "P 32"


def exact(cell, group, d_min=2.0):
    model = waters(cell, group)
    hkl = reflections_of(model, d_min)
    return model, hkl, amplitudes_of(model, hkl)


def test_french_wilson_is_the_posteriors_mean_and_deviation(gp):
    hkl = reflections_of(waters(*BOX), 1.2)
    rng, operations = np.random.default_rng(0), gemmi.SpaceGroup(BOX[1]).operations()
    centric, epsilon = operations.centric_flag_array(hkl), operations.epsilon_factor_without_centering_array(hkl)
    intensity = rng.normal(
        epsilon * 10 * np.where(centric, rng.chisquare(1, len(hkl)), rng.exponential(1, len(hkl))), 3
    )
    intensity[5] = np.nan
    call = f"french_wilson(i, 0 * hkl[:, 0] + 3.0, hkl, symops, cell={list(BOX[0])})"
    inputs = gp.save(i=intensity, hkl=hkl, symops=symops_of(BOX[1]))
    got = gp.run({"inputs": inputs, "outputs": {"y": call}}).outputs["y"]

    def moment(k, power):
        def prior(f):
            return np.exp(-(f**2) / (20 * epsilon[k])) if centric[k] else f * np.exp(-(f**2) / (10 * epsilon[k]))

        return quad(lambda f: f**power * prior(f) * np.exp(-((f**2 - intensity[k]) ** 2) / 18), 0, 12)[0]

    assert np.isnan(got["f"][5])
    for k in np.argsort(intensity)[:3000:100]:
        mean = moment(k, 1) / moment(k, 0)
        assert got["f"][k] == pytest.approx(mean, rel=0.04)
        assert got["sigma"][k] == pytest.approx(np.sqrt(moment(k, 2) / moment(k, 0) - mean**2), rel=0.04)


@pytest.mark.parametrize("labels", [["I"], ["I(+)", "I(-)"]], ids=["mean", "pairs"])
def test_intensities_serve(gp, labels):
    model, hkl, f = exact(*BOX)
    value, sigma = "JQ" if len(labels) == 1 else "KM"
    write_columns(gp, model, hkl, [c for name in labels for c in [(name, value, f**2), (f"SIG{name}", sigma, 0.5)]])
    assert score(gp, model).outputs["r_work"] < 0.003


def test_mates_are_merged_and_rows_without_a_sigma_are_left_out(gp):
    model, hkl, f = exact(*BOX)
    lost = np.arange(len(f)) % 7 == 0
    rows = (
        np.r_[hkl, -hkl],
        np.r_[np.where(lost, 0, 1.1 * f), np.where(lost, f, 0.9 * f)],
        np.r_[~lost, np.ones(len(f))],
    )
    write_data(gp, model, *rows)
    got = score(gp, model).outputs
    assert len(got["hkl"]) == len(hkl) and max(got["r_work"], got["r_free"]) < 0.003


def test_the_flag_of_mmcif_gives_the_free_set_if_the_status_does_not(gp):
    model, hkl, f = exact(*BOX)
    tags = "index_h index_k index_l status pdbx_r_free_flag F_meas_au F_meas_sigma_au".split()
    rows = [f"{h} {k} {z} o {int(i % 9 == 0)} {f[i] * (2 if i % 9 == 0 else 1)} 1" for i, (h, k, z) in enumerate(hkl)]
    gp.write("sf.cif", "\n".join(["data_sf", "loop_", *(f"_refln.{tag}" for tag in tags), *rows, ""]))
    got = score(gp, model, data="sf.cif").outputs
    assert [got["r_work"], got["r_free"]] == pytest.approx([0, 0.5], abs=0.003)


@pytest.mark.parametrize(
    ("cell", "group", "count"),
    [(*BOX, 1), (*TRIGONAL, 4), ((20, 20, 31, 90, 90, 90), "I 4", 2), ((20, 24, 31, 90, 90.4, 90), "P 1 21 1", 2)],
)
def test_twin_laws_keep_the_lattice_and_are_not_the_groups(gp, cell, group, count):
    recipe = {"inputs": gp.save(symops=symops_of(group)), "outputs": {"y": f"twin_laws({list(cell)}, symops)"}}
    laws = gp.run(recipe).outputs["y"]
    metric = np.array(gemmi.UnitCell(*cell).reciprocal_metric_tensor().as_mat33())
    assert len(laws) == count and all(relative_error(law @ metric @ law.T, metric) < 0.02 for law in laws)
    cosets = {tuple((law @ symop[:, :3]).ravel()) for law in laws for symop in symops_of(group)}
    assert len(cosets) == count * len(gemmi.SpaceGroup(group).operations().sym_ops)


@pytest.mark.parametrize("fractions", [[1], [0.55, 0.45], [0.6, 0.25, 0.15]])
def test_twin_domains_are_found(gp, fractions):
    model, hkl, _ = exact(*TRIGONAL)
    mates = [hkl, hkl * [-1, -1, 1], hkl[:, [1, 0, 2]] * [1, 1, -1]]
    intensity = sum(share * amplitudes_of(model, mate) ** 2 for share, mate in zip(fractions, mates, strict=False))
    write_data(gp, model, hkl, np.sqrt(intensity))
    got = score(gp, model).outputs
    assert got["r_work"] < 0.01 and sorted(got.get("twin_fractions", [1])) == pytest.approx(fractions[::-1], abs=0.01)


def test_a_poor_model_is_not_taken_for_a_twin(gp):
    model, hkl, f = exact(*TRIGONAL)
    write_data(gp, model, hkl, f)
    got = score(gp, moved(model, np.random.default_rng(0).normal(coordinates(model), 0.7))).outputs
    assert got["r_work"] > 0.35 and "twin_fractions" not in got


def test_another_indexing_is_found_and_written(gp):
    model, hkl, _ = exact(*TRIGONAL)
    write_data(gp, model, hkl, amplitudes_of(model, hkl * [-1, -1, 1]))
    done = score(gp, model)
    assert done.outputs["r_work"] < 0.003 and "reindexed" in done.stderr
    written = gemmi.read_mtz_file(str(done.directory / "f_model.mtz"))
    want = amplitudes_of(model, written.make_miller_array())
    assert all(relative_error(written.column_with_label(name).array, want) < 0.003 for name in ("FP", "FMODEL"))


def test_the_datas_screw_axes_win_if_they_fit_better(gp):
    model, hkl, f = exact(*BOX)
    write_data(gp, model, hkl, f)
    model.spacegroup_hm = "P 21 21 2"
    done = score(gp, model)
    assert done.outputs["r_work"] < 0.003 and "the data's fits better" in done.stderr


@pytest.mark.parametrize(
    ("method", "calculator"),
    [
        ("NEUTRON DIFFRACTION", gemmi.StructureFactorCalculatorN),
        ("ELECTRON CRYSTALLOGRAPHY", gemmi.StructureFactorCalculatorE),
    ],
)
def test_the_radiation_is_the_files(gp, method, calculator):
    model = waters(*BOX)
    for number, place in enumerate(np.random.default_rng(1).uniform(0, 19, (20, 3)), 100):
        add_residue(model, "UNL", number, {"HDS"[number % 3] + "1": place})
    hkl = reflections_of(model, 2)
    write_data(gp, model, hkl, amplitudes_of(model, hkl, calculator))
    text = f"EXPDTA    {method}\n{model.make_pdb_string()}"
    assert score(gp, text).outputs["r_work"] < 0.005 < 0.03 < score(gp, text, radiation="xray").outputs["r_work"]


def test_a_model_from_a_micrograph_meets_x_rays(gp):
    diffract(gp, helix(), 3, noise=0)
    assert score(gp, f"EXPDTA    ELECTRON MICROSCOPY\n{helix().make_pdb_string()}").outputs["r_work"] < 0.005


def test_flags_that_split_the_data_evenly_are_not_guessed(gp):
    model, hkl, f = exact(*BOX)
    write_columns(gp, model, hkl, [("FP", "F", f), ("SIGFP", "Q", 1), ("FREE", "I", np.arange(len(f)) % 5 < 2)])
    gp.refuses("xtal_rfactors", "too many to be a guess; set 'free_value'", *on_model(gp, model))
    assert score(gp, model, free_value=1).outputs["r_free"] < 0.005


def test_an_ensemble_is_scored_with_riding_hydrogens_if_asked(gp):
    diffract(gp, helix(), 3, noise=0)
    plain, riding = (gp.run("xtal_ensemble", *on_model(gp, helix(), **more)) for more in ({}, {"hydrogens": "riding"}))
    assert plain.outputs["r_work"] < 0.005 < 0.02 < riding.outputs["r_work"]


def test_a_joint_refinement_does_not_say_which_data_these_are(gp):
    diffract(gp, helix(), 3)
    text = f"EXPDTA    X-RAY DIFFRACTION; NEUTRON DIFFRACTION\n{helix().make_pdb_string()}"
    gp.refuses("xtal_rfactors", "say with radiation", *on_model(gp, text))


@pytest.mark.parametrize("occupancy", [1, 0.33])
def test_an_atom_on_a_threefold_axis_counts_once(gp, occupancy):
    def crystal(occ):
        return add_residue(waters(TRIGONAL[0], "P 3", 8), "ZN", 70, {"ZN": (0, 0, 4)}, occ=occ)

    diffract(gp, crystal(1 / 3), 2.2, noise=1e-3)
    assert score(gp, crystal(occupancy)).outputs["r_work"] < 0.005


@pytest.mark.parametrize("seed", range(4))
def test_the_scale_escapes_the_solvents_false_minima(gp, seed):
    model = waters(*BOX, 15)
    model = moved(model, np.random.default_rng(seed).uniform(0, 19, (15, 3)))
    diffract(gp, model, 2, noise=1e-3)
    assert score(gp, model).outputs["r_work"] < 0.004


TLS = """\
REMARK   3   TLS GROUP : 1
REMARK   3    RESIDUE RANGE :   A     1        A     9
REMARK   3    ORIGIN FOR THE GROUP (A):  14.0000  12.0000  15.0000
REMARK   3    T TENSOR
REMARK   3      T11:   0.3000 T22:   0.1000
REMARK   3      T33:   0.2000 T12:   0.0500
REMARK   3      T13:   0.0000 T23:   0.0000
REMARK   3    L TENSOR
REMARK   3      L11:   0.0000 L22:   0.0000
REMARK   3      L33:  20.0000 L12:   0.0000
REMARK   3      L13:   0.0000 L23:   0.0000
REMARK   3    S TENSOR
REMARK   3      S11:   0.0000 S12:   0.0000 S13:   0.0000
REMARK   3      S21:   0.0000 S22:   0.0000 S23:   0.0000
REMARK   3      S31:   0.5000 S32:   0.0000 S33:   0.0000
"""


@pytest.mark.parametrize("is_residual", [True, False])
def test_tls_is_added_to_residual_b_alone(gp, is_residual):
    model = helix()
    says = "RESIDUAL B FACTORS ONLY" if is_residual else "SUM OF TLS AND RESIDUAL B FACTORS"
    gp.write(
        "model.pdb",
        f"REMARK   3  TLS DETAILS\nREMARK   3   ATOM RECORD CONTAINS {says}\n{TLS}{model.make_pdb_string()}",
    )
    got = gp.run({"inputs": {"x": {"file": "model.pdb"}}, "outputs": {"u": "x.u", "b": "x.b"}}).outputs
    # A turn about z moves an atom along `swing`; S31 ties that turn to a shift along x.
    swing = np.cross([0, 0, np.pi / 180], coordinates(model) - [14, 12, 15])[:, :, None]
    screw = 0.5 * swing * [1, 0, 0]
    want = [[0.3, 0.05, 0], [0.05, 0.1, 0], [0, 0, 0.2]] + 20 * swing * swing.mT + screw + screw.mT
    want *= is_residual * np.array([at.residue.seqid.num <= 9 for at in model[0].all()])[:, None, None]
    total = got["u"] + (got["b"] - 20)[:, None] * [1, 1, 1, 0, 0, 0] / (8 * np.pi**2)
    assert total == pytest.approx(want[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], abs=1e-3)


def test_tls_tells_chains_apart_by_their_case(gp):
    header = "REMARK   3   ATOM RECORD CONTAINS RESIDUAL B FACTORS ONLY\n" + TLS.replace("  A   ", "  a   ")
    model = helix(helix(), (45, 13, 16), "a")
    u = gp.read(gp.write("model.pdb", header + model.make_pdb_string()), "f.u")
    assert u.any(axis=1).tolist() == [at.chain.name == "a" and at.residue.seqid.num <= 9 for at in model[0].all()]


def test_residual_b_with_groups_that_cannot_be_read_is_refused(gp):
    header = "REMARK   3   ATOM RECORD CONTAINS RESIDUAL B FACTORS ONLY\n" + TLS.replace("RESIDUE RANGE", "SELECTION")
    gp.refuses(reading(gp.write("model.pdb", header + helix().make_pdb_string()), "f.b"), "TLSANL, or set tls=false")


def test_elements_follow_the_residue_where_the_file_has_none(gp):
    rows = [("CA  ", "GLY"), ("CA  ", " CA"), (" BR ", " BR"), ("HG  ", "SER"), ("HG  ", " HG"), ("SE  ", "MSE")]
    lines = [
        f"ATOM      1 {name} {residue} A{i:4}    {5.0 * i:8}     0.0     0.0\n"
        for i, (name, residue) in enumerate(rows)
    ]
    assert gp.read(gp.write("bare.pdb", "".join(lines)), "f.element").tolist() == [6, 20, 35, 1, 80, 34]
