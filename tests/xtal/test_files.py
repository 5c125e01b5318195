"""Models and reflections as people save them, and what is written back."""

import gzip

import gemmi
import numpy as np
import pytest

from harness import ROOT, relative_error

HELIX = (ROOT / "examples" / "helix.pdb").read_text()
CELL, GROUP = gemmi.UnitCell(22, 24, 25, 90, 100, 90), gemmi.SpaceGroup("P 1 21 1")
HKL = gemmi.make_miller_array(CELL, GROUP, 2.5)
FREE = np.arange(len(HKL)) % 10 == 3


def amplitudes():
    structure = gemmi.read_pdb_string(HELIX)
    structure.setup_cell_images()
    calculator = gemmi.StructureFactorCalculatorX(structure.cell)
    return np.array([abs(calculator.calculate_sf_from_model(structure[0], h)) for h in HKL.tolist()], "float32")


F = amplitudes()
USUAL = [("FREE", "I", ~FREE), ("FP", "F", F), ("SIGFP", "Q", F / 8)]


def write_mtz(gp, columns=USUAL, cell=CELL, group=GROUP):
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = group
    mtz.set_cell_for_all(cell)
    mtz.add_dataset("test")
    for label, kind, _ in columns:
        mtz.add_column(label, kind)
    mtz.set_data(np.column_stack([HKL, *(values for *_, values in columns)]).astype("float32"))
    mtz.write_to_file(str(gp.folder / "data.mtz"))
    return gp.folder / "data.mtz"


def reading(path, *names, **settings):
    return {"inputs": {"x": {"file": str(path)} | settings}, "outputs": {name: f"x.{name}" for name in names}}


def rfactors(gp, model=HELIX, *flags, **options):
    return gp.run(
        "xtal_rfactors", "--set", f"model={gp.write('model.pdb', model)}", "--set", "data=data.mtz", *flags, **options
    )


@pytest.mark.parametrize(
    "columns",
    [
        USUAL,
        [
            ("FC", "F", 2 * F),
            ("PHIC", "P", F),
            ("F_nat", "F", F),
            ("SIGF_nat", "Q", F / 8),
            ("R-free-flags", "I", FREE),
        ],
        [
            ("FreeR_flag", "I", np.where(FREE, 0, 1 + np.arange(len(F)) % 19)),
            ("I", "J", F**2),
            ("SIGI", "Q", F),
            *USUAL[1:],
        ],
        [("TEST", "I", np.where(FREE, 1, -(np.arange(len(F)) == 0).astype(int))), *USUAL[1:]],
        [
            USUAL[0],
            ("F(+)", "G", F * 1.25),
            ("SIGF(+)", "L", F / 32**0.5),
            ("F(-)", "G", F * 0.75),
            ("SIGF(-)", "L", F / 32**0.5),
        ],
    ],
    ids=["usual", "calculated_first", "twenty_flags", "negative_flag", "friedel_pairs"],
)
def test_amplitudes_and_free_flags_are_found(gp, columns):
    done = gp.run(reading(write_mtz(gp, columns), "hkl", "f", "sigma", "free"))
    assert np.array_equal(done.outputs["hkl"], HKL) and np.array_equal(done.outputs["free"], FREE)
    assert done.outputs["f"] == pytest.approx(F, rel=1e-6) and done.outputs["sigma"] == pytest.approx(F / 8, rel=1e-6)
    assert f"{sum(~FREE)} work and {sum(FREE)} free" in done.stderr


def test_big_endian_gzipped_and_with_a_number_for_missing(gp):
    raw = write_mtz(gp, [USUAL[0], ("FP", "F", np.where(np.arange(len(F)) == 5, 7777, F)), USUAL[2]]).read_bytes()
    end = 4 * (int.from_bytes(raw[4:8], "little") - 1)
    swapped = (
        raw[:4] + raw[4:8][::-1] + b"\x11\x11\0\0" + raw[12:80] + np.frombuffer(raw[80:end], "u4").byteswap().tobytes()
    )
    (gp.folder / "other.MTZ.gz").write_bytes(gzip.compress(swapped + raw[end:].replace(b"VALM NAN ", b"VALM 7777")))
    f = gp.run(reading("other.MTZ.gz", "f")).outputs["f"]
    assert np.isnan(f[5]) and np.array_equal(np.delete(f, 5), np.delete(F, 5))


def test_the_status_of_mmcif(gp):
    rows = ["1 0 0 o 10 1", "2 0 0 f 20 2", "3 0 0 x 30 3", "4 0 0 o ? ?", "5 0 0 o 50 5"]
    tags = "index_h index_k index_l status F_meas_au F_meas_sigma_au".split()
    gp.write("sf.cif", "\n".join(["data_test", "loop_", *(f"_refln.{tag}" for tag in tags), *rows, ""]))
    got = gp.run(reading("sf.cif", "f", "free")).outputs
    assert np.array_equal(got["f"], [10, 20, np.nan, np.nan, 50], equal_nan=True)
    assert got["free"].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("columns", "settings", "cause"),
    [
        ([("PHI", "P", F)], {}, "no column of observed amplitudes or intensities"),
        (USUAL, {"labels": ["FOBS"]}, "no column 'FOBS'; its columns are: FREE, FP, SIGFP"),
        (USUAL, {"free_value": 1}, "only .* to work with"),
    ],
)
def test_reflections_that_cannot_be_used(gp, columns, settings, cause):
    gp.refuses(reading(write_mtz(gp, columns), "f", **settings), cause)


def test_a_cut_mtz_is_refused(gp):
    path = write_mtz(gp)
    raw = path.read_bytes()
    for length in [10, 100, len(raw) // 2, 4 * int.from_bytes(raw[4:8], "little") + 300]:
        path.write_bytes(raw[:length])
        gp.refuses(reading(path, "f"), "cannot read the reflections")


def test_the_written_mtz_keeps_its_columns(gp):
    write_mtz(gp)
    done = rfactors(gp, HELIX, "--set", "d_min=3")
    assert done.outputs["r_work"] < 0.002 and done.outputs["k_sol"] < 0.01
    mtz = gemmi.read_mtz_file(str(done.directory / "f_model.mtz"))
    assert mtz.column_labels() == ["H", "K", "L", "FREE", "FP", "SIGFP", "FMODEL", "PHIFMODEL"]
    assert np.array_equal(mtz.array[:, 4], F) and mtz.spacegroup == GROUP
    f, phase = mtz.array[mtz.make_d_array() >= 3, 6:].T
    assert relative_error(f * np.exp(1j * np.radians(phase)), done.outputs["f_model"]) < 1e-6
    assert np.all(np.isnan(mtz.array[mtz.make_d_array() < 3, 6]))


def test_without_data_the_structure_factors_are_bare(gp):
    got = gp.run("xtal_rfactors", "--set", f"model={gp.write('model.pdb', HELIX)}", "--set", "d_min=2.5").outputs
    assert relative_error(abs(got["f_model"])[np.lexsort(got["hkl"].T)], F[np.lexsort(HKL.T)]) < 5e-4
    assert "r_work" not in got


def test_a_model_without_a_cell_takes_the_datas(gp):
    write_mtz(gp)
    bare = "".join(line for line in HELIX.splitlines(True) if not line.startswith("CRYST1"))
    done = rfactors(gp, bare)
    assert done.outputs["r_work"] < 0.002 and "no unit cell and space group" in done.stderr
    gp.refuses("xtal_rfactors", "model.pdb' has no unit cell", "--set", "model=model.pdb")


def test_small_disagreements_are_settled_aloud(gp):
    write_mtz(gp, cell=gemmi.UnitCell(22.1, 24, 25.1, 90, 100, 90), group=gemmi.SpaceGroup("P 1 2 1"))
    done = rfactors(gp)
    assert "differs from the cell" in done.stderr and "the model's is used" in done.stderr
    assert done.outputs["r_work"] < 0.003


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("22.000", "25.000", r"cell of '.*model.pdb' \(25 24 25 .* differs from the cell of '.*data.mtz' \(22 24 25"),
        ("P 1 21 1", "C 1 2 1", "space group C 1 2 1, but .* has P 1 21 1"),
        ("P 1 21 1", "P 1 7 1", "unknown space group 'P 1 7 1'"),
        ("           O\n", "          Qq\n", "unknown element 'Qq'"),
        (" 1.00 19.00", " 1.00 1x.00", "line 3 has '1x.00' for its B"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(gp, old, new, cause):
    write_mtz(gp)
    gp.write("model.pdb", HELIX.replace(old, new))
    gp.refuses("xtal_rfactors", cause, "--set", "model=model.pdb", "--set", "data=data.mtz")


ODD_MODEL = """\
CRYST1   30.000   30.000   30.000  80.00  80.00  80.00 R 3
MTRIX1   2 -1.000000  0.000000  0.000000       20.00000
MTRIX2   2  0.000000 -1.000000  0.000000        0.00000
MTRIX3   2  0.000000  0.000000  1.000000        0.00000
ATOM      1  CA AGLY A   1       1.000   2.000   3.000  0.60 99.00           C
ANISOU    1  CA AGLY A   1     1000   2000   3000    100    200    300       C
ATOM      2  CA BGLY A   1       1.500   2.000   3.000  0.40 11.00           C
HETATM    3 CA    CA A   2       5.000   5.000   5.000  1.00 12.00          CA
END
"""


@pytest.mark.parametrize("as_cif", [False, True])
def test_the_pitfalls_of_model_files(gp, as_cif):
    text = gemmi.read_pdb_string(ODD_MODEL).make_mmcif_document().as_string() if as_cif else ODD_MODEL
    (gp.folder / "model").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    got = gp.run(reading("model", "xyz", "b", "u", "element", "conformer", "symops")).outputs
    assert got["element"].tolist() == [6, 6, 20] * 2 and got["conformer"].tolist() == [65, 66, 0] * 2
    assert got["b"].tolist() == [0, 11, 12] * 2 and got["xyz"][3].tolist() == [19, -2, 3]
    assert got["u"][[0, 3]] == pytest.approx(np.array([[10, 20, 30, 1, 2, 3], [10, 20, 30, 1, -2, -3]]) / 100)
    assert len(got["symops"]) == 3


def test_a_written_model_keeps_what_was_not_changed(gp):
    gp.write("model.pdb", HELIX)
    outputs = {name: {"value": "x.xyz + 1", "like": "x", "file": f"moved.{name}"} for name in ("pdb", "cif")}
    folder = gp.run({"inputs": {"x": {"file": "model.pdb"}}, "outputs": outputs}).directory
    assert "AN IDEAL HELIX" in (folder / "moved.pdb").read_text()
    for name in outputs:
        moved = gemmi.read_structure(str(folder / f"moved.{name}"))
        assert moved.cell.approx(CELL, 1e-6) and moved.find_spacegroup() == GROUP
        for new, old in zip(moved[0].all(), gemmi.read_pdb_string(HELIX)[0].all(), strict=True):
            assert (str(new), new.atom.b_iso) == (str(old), old.atom.b_iso)
            assert (new.atom.pos - old.atom.pos).tolist() == pytest.approx([1, 1, 1], abs=1e-3)


@pytest.mark.heavy
def test_refinement_writes_maps_and_copes_without_a_free_set(gp):
    write_mtz(gp, USUAL[1:])
    params = [f"model={gp.write('model.pdb', HELIX)}", "data=data.mtz", "cycles=1", "iterations=3", "maps=true"]
    params += ["free_fraction=0", "hydrogens=none"]
    done = gp.run("xtal_refine", *(f"--set={param}" for param in params))
    assert "r_free" not in done.outputs and done.outputs["r_work"] < 0.02 and "none is flagged as free" in done.stderr
    written = gemmi.read_ccp4_map(str(done.directory / "2mFo-DFc.ccp4"))
    mtz = gemmi.read_mtz_file(str(done.directory / "refined.mtz"))
    assert written.grid.unit_cell.approx(CELL, 1e-4)
    assert (
        relative_error(written.grid.array, mtz.transform_f_phi_to_map("FWT", "PHWT", written.grid.shape).array) < 1e-4
    )


def test_a_model_without_occupancies_is_refused(gp):
    write_mtz(gp)
    empty = [f"{line[:54]}  0.00{line[60:]}" if line.startswith("ATOM") else line for line in HELIX.splitlines()]
    gp.write("model.pdb", "\n".join(empty) + "\n")
    gp.refuses("xtal_rfactors", "occupancy of 0", "--set", "model=model.pdb", "--set", "data=data.mtz")


def test_a_label_that_two_datasets_share_is_named_in_full(gp):
    mtz = gemmi.read_mtz_file(str(write_mtz(gp)))
    mtz.add_dataset("soaked")
    mtz.copy_column(-1, mtz.column_with_label("FP"), ["SIGFP"]).dataset_id = 2
    mtz.columns[-1].dataset_id = 2
    mtz.array[:, -2] *= 2
    mtz.write_to_file(str(gp.folder / "data.mtz"))
    gp.refuses(reading("data.mtz", "f", labels="['FP']"), "test/test/FP, .*soaked/soaked/FP")
    assert gp.run(reading("data.mtz", "f", labels="['soaked/soaked/FP']")).outputs["f"] == pytest.approx(2 * F)
