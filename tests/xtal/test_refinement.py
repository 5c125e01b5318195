"""xtal_refine on simulated crystals."""

import re

import gemmi
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from harness import ROOT
from xtal.models import (
    add_residue,
    amplitudes_of,
    coordinates,
    crystal,
    diffract,
    helix,
    length_of,
    moved,
    on_model,
    place_of,
    refine,
    refined_model,
    reflections_of,
    rms_distance,
    score,
    shaken,
    write_columns,
    write_data,
)

pytestmark = [pytest.mark.gpu, pytest.mark.heavy]
TETRAGONAL = (52, 52, 30, 90, 90, 90), "P 4"


def centred(xyz):
    """In P 1 the origin is free."""
    return xyz - xyz.mean(axis=0)


def test_a_chain_without_a_name_holds_together_in_weak_data(gp):
    model = helix(chain="")
    diffract(gp, model, 3.5, noise=0.4)
    done = refine(gp, shaken(model, 0.1), hydrogens="riding")
    links = [length_of(refined_model(done), (number, "C"), (number + 1, "N")) for number in range(1, 16)]
    assert links == pytest.approx([1.336] * 15, abs=0.02) and done.outputs["rms_bonds"] < 0.01


def test_a_misplaced_model_moves_as_a_body_and_converges(gp):
    truth = helix(crystal((44, 46, 50, 90, 90, 90), "P 21 21 21"), (9, 11, 7))
    diffract(gp, truth, 2.4, noise=0.03)
    xyz = coordinates(truth)
    start = Rotation.from_rotvec([0.05, -0.06, 0.04]).apply(centred(xyz)) + xyz.mean(axis=0) + [0.8, -0.7, 0.8]
    done = refine(gp, moved(truth, start), cycles="null")
    assert "as rigid bodies" in done.stderr and rms_distance(done.outputs["xyz"], xyz) < 0.05
    assert len(done.history["atoms"]["loss"]) < 10 * 30


def test_the_overall_b_ends_in_the_atoms(gp):
    diffract(gp, helix(), 2.2)
    start = helix()
    for at in start[0].all():
        at.atom.b_iso = 85
    assert np.median(refine(gp, start, cycles=2).outputs["b"]) == pytest.approx(20, abs=2)


def test_an_atom_stays_on_its_axis(gp):
    def with_water(x):
        return add_residue(helix(crystal(*TETRAGONAL), (13, 13, 15)), "HOH", 40, {"O": (x, 0, 3)}, occ=0.25)

    diffract(gp, with_water(0.7), 2.5)
    assert place_of(refined_model(refine(gp, with_water(0.01))), 40, "O")[:2] == pytest.approx([0, 0], abs=1e-3)


def test_a_twin_refines_and_its_drawn_free_set_has_no_mate_at_work(gp):
    truth = helix(crystal(*TETRAGONAL), (13, 15, 15))
    hkl = reflections_of(truth, 2.2)
    f = np.sqrt(0.6 * amplitudes_of(truth, hkl) ** 2 + 0.4 * amplitudes_of(truth, hkl[:, [1, 0, 2]] * [1, 1, -1]) ** 2)
    write_columns(gp, truth, hkl, [("FP", "F", f), ("SIGFP", "Q", 0.02 * f.mean())])
    done = refine(gp, shaken(truth, 0.2), cycles=3)
    assert done.outputs["twin_fractions"] == pytest.approx([0.6, 0.4], abs=0.01) and done.outputs["r_free"] < 0.02
    assert rms_distance(centred(done.outputs["xyz"]), centred(coordinates(truth))) < 0.03
    written = gemmi.read_mtz_file(str(done.directory / "refined.mtz"))
    is_free = written.column_with_label("FreeR_flag").array == 0
    orbits = [(*sorted([abs(h), abs(k)]), abs(z)) for h, k, z in written.make_miller_array().tolist()]
    assert is_free.mean() == pytest.approx(0.05, abs=0.005)
    assert len(set(zip(orbits, is_free, strict=True))) == len(set(orbits))
    again = score(gp, refined_model(done), data=done.directory / "refined.mtz")
    assert again.outputs["r_free"] == pytest.approx(done.outputs["r_free"], abs=0.002)


def test_the_free_amplitudes_of_a_twin_move_no_atom(gp):
    truth = helix(crystal(*TETRAGONAL), (13, 15, 15))
    hkl = reflections_of(truth, 2.8)
    f = np.sqrt(0.7 * amplitudes_of(truth, hkl) ** 2 + 0.3 * amplitudes_of(truth, hkl[:, [1, 0, 2]] * [1, 1, -1]) ** 2)
    write_data(gp, truth, hkl, f)
    recipe = {
        "include": "xtal_refine",
        "variables": {"nudge": {"init": 0, "shape": "shape(mtz.f)"}},
        "graph": {"mates.residual": "f_obs + nudge - twin.amplitude"},
        "outputs": {"slope": "grad(likelihood, nudge)", "free": "free"},
    }
    got = gp.run(recipe, *on_model(gp, shaken(truth, 0.1), cycles=0)).outputs
    assert np.array_equal(got["slope"] == 0, got["free"])


def test_jelly_keeps_a_good_model_in_coarse_data(gp):
    diffract(gp, helix(), 4.2, noise=0.3)
    held, loose = (refine(gp, helix(), cycles=2, **params).outputs["xyz"] for params in ({}, {"jelly_weight": 0}))
    truth = centred(coordinates(helix()))
    assert rms_distance(centred(held), truth) < 0.7 * rms_distance(centred(loose), truth)


def test_copies_stay_alike(gp):
    truth = helix(helix(crystal((58, 27, 33, 90, 90, 90))), (41, 16, 11), "B")
    diffract(gp, truth, 3.2, noise=0.3)

    def unlikeness(ncs):
        one, other = map(pdist, np.split(refine(gp, shaken(truth, 0.15), jelly_weight=0, ncs=ncs).outputs["xyz"], 2))
        return np.std((one - other)[one < 4.2])

    assert unlikeness("true") < 0.8 * unlikeness("false")


def test_riding_hydrogens_scatter_and_are_not_written(gp):
    model = helix()
    diffract(gp, model, 2)
    outputs = {"sites": "sites.xyz", "parents": "riders.parent", "elements": "sites.element"}
    got = gp.run({"include": "xtal_refine", "outputs": outputs}, *on_model(gp, model, cycles=0)).outputs
    truth = helix()
    for number, place in enumerate(got["sites"][got["elements"] == 1], 100):
        add_residue(truth, "UNL", number, {"H": place})
    diffract(gp, truth, 2, noise=1e-3)
    riding, bare = (refine(gp, model, cycles=0, hydrogens=choice) for choice in ("riding", "input"))
    assert riding.outputs["r_work"] < 0.003 < 0.05 < bare.outputs["r_work"]
    assert refined_model(riding)[0].count_atom_sites() == model[0].count_atom_sites()


def test_friedel_mates_give_an_anomalous_peak(gp):
    model = add_residue(helix(), "SE", 40, {"SE": (3, 20, 5)})
    hkl = reflections_of(model, 2.2)
    s2, fractional = model.cell.calculate_1_d2_array(hkl) / 4, coordinates(model) / model.cell.parameters[:3]
    elements = [at.atom.element for at in model[0].all()]
    normal = np.array([[element.it92.calculate_sf(s) for element in elements] for s in s2])
    dispersion = [complex(*gemmi.cromer_liberman(element.atomic_number, gemmi.hc / 0.97)) for element in elements]
    columns = []
    for sign, mark in (1, "+"), (-1, "-"):
        f = np.sum((normal + dispersion) * np.exp(sign * 2j * np.pi * hkl @ fractional.T), axis=1) * np.exp(-20 * s2)
        columns += [(f"F({mark})", "G", abs(f)), (f"SIGF({mark})", "L", 1)]
    write_columns(gp, model, hkl, columns)
    gp.refuses("xtal_refine", "no wavelength", *on_model(gp, model, anomalous="true"))
    write_columns(gp, model, hkl, columns, wavelength=0.97)
    done = refine(gp, model, anomalous="true", cycles=0)
    peaks = gemmi.read_mtz_file(str(done.directory / "refined.mtz")).transform_f_phi_to_map(
        "FAN", "PHAN", sample_rate=3
    )
    assert done.outputs["r_work"] < 0.003 and peaks.interpolate_value(gemmi.Position(3, 20, 5)) > 15 * peaks.array.std()


def test_the_files_describe_this_refinement(gp):
    hkl = reflections_of(helix(), 3)
    f = amplitudes_of(helix(), hkl)
    stale = [("FC", "F", 7), ("PHIC", "P", 7), ("FOM", "W", 0.7), ("FWT", "F", 7), ("PHWT", "P", 7)]
    write_columns(gp, helix(), hkl, [("FP", "F", f), ("SIGFP", "Q", 1), *stale])
    header = (
        "REMARK   3   PROGRAM     : ELDER\nREMARK   3   R VALUE            (WORKING SET) : 0.777\nREMARK 999 KEPT\n"
    )
    done = refine(gp, header + shaken(helix(), 0.1).make_pdb_string(), iterations=3)
    text = (done.directory / "refined.pdb").read_text()
    assert "ELDER" not in text and "GRADPIPE" in text.upper() and "REMARK 999 KEPT" in text
    block = gemmi.cif.read(str(done.directory / "refined.cif"))[0]
    stated = [*re.findall(r"FREE R VALUE +: ([\d.]+)", text), block.find_value("_refine.ls_R_factor_R_free")]
    assert list(map(float, stated)) == pytest.approx([done.outputs["r_free"]] * 2, abs=1e-3)
    written = gemmi.read_mtz_file(str(done.directory / "refined.mtz"))
    assert not {"FC", "PHIC", "FOM"} & set(written.column_labels()) and written.column_with_label("FWT").array.std() > 1


def test_the_files_name_the_radiation(gp):
    diffract(gp, helix(), 3)
    done = refine(gp, f"EXPDTA    THEORETICAL MODEL\n{helix().make_pdb_string()}", radiation="electron", cycles=0)
    for name in "refined.pdb", "refined.cif":
        assert gemmi.read_structure(str(done.directory / name)).info["_exptl.method"] == "ELECTRON CRYSTALLOGRAPHY"


def test_the_poses_of_two_residues_share_one_occupancy(gp):
    def with_poses(first, second):
        model = helix()
        for number, altloc, x, occ in (40, "A", 2, first), (41, "B", 3.5, second):
            add_residue(model, "BR", number, {"BR": (x, 2, 3)}, occ=occ)[0]["A"][-1][0].altloc = altloc
        return model

    diffract(gp, with_poses(0.7, 0.3), 1.8)
    occ = refine(gp, with_poses(0.5, 0.5), occupancies=True, cycles=3).outputs["occ"][-2:]
    assert sum(occ) == pytest.approx(1, abs=1e-4) and occ[0] == pytest.approx(0.7, abs=0.05)


def test_the_report_has_r_by_shell_and_names_the_outliers(gp):
    model = helix(first=701)
    hkl = reflections_of(model, 2)
    model[0]["A"][8]["OG"][0].pos += gemmi.Position(*0.5 * (place_of(model, 709, "OG") - place_of(model, 709, "CB")))
    error = np.where(model.cell.calculate_d_array(hkl) < 2.3, 0.3, 0) * (-1) ** np.arange(len(hkl))
    write_data(gp, model, hkl, amplitudes_of(model, hkl) * (1 + error))
    done = refine(gp, model, cycles=0)
    shells, worst = done.outputs["shells"], done.outputs["outliers"][0]
    assert shells[:, 2:4].sum() == len(hkl) and np.all(np.diff(shells[:, 0]) < 0)
    assert shells[[0, -1], 4] == pytest.approx([0, 0.3], abs=0.03)
    assert worst[:2] == pytest.approx([1.5 * 1.417, 1.417], abs=0.01)
    assert re.search(r"bond: [^<]*709[^<]*OG", (done.directory / "report.html").read_text())


def test_round_atoms_are_drawn_without_u(gp):
    """splat then takes the kernel that the benchmarks time."""
    diffract(gp, helix(), 3)
    recipe = {"include": "xtal_refine", "graph": {"site_u": "require(atoms.u, false, 'U is drawn')"}}
    recipe["outputs"] = dict.fromkeys(["xyz", "xyz_as_pdb"])
    gp.run(recipe, *on_model(gp, (ROOT / "examples/helix.pdb").read_text().split("\n", 2)[2], cycles=1, iterations=1))
