"""The fit_map recipe, on a map of a helix."""

import itertools

import gemmi
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from harness import ROOT, settings
from io_files import mrc_bytes
from xtal.models import helix, moved, rms_distance

HELIX = (ROOT / "examples" / "helix.pdb").read_text()
START, SPACING = (-7, 3, 11), 1.25


def coordinates(structure):
    return np.array([at.atom.pos.tolist() for at in structure[0].all()])


XYZ = coordinates(gemmi.read_pdb_string(HELIX))
TRUTH = Rotation.from_rotvec([0, 0, np.pi / 2]).apply(XYZ - XYZ.mean(axis=0)) + SPACING * (
    np.array(START) + [10, 12, 9]
)
VOXELS = SPACING * (np.moveaxis(np.mgrid[:18, :24, :20][::-1], 0, -1) + START)
VOLUME = sum(np.exp(-np.sum((VOXELS - atom) ** 2, axis=-1) / 1.6) for atom in TRUTH)
PARAMS = ["--set=resolution=4", "--set=angle=60", "--set=trim=false", "--set=core_weighted=false"]


def arguments(gp, raw=None, name="map.mrc", model="helix.pdb"):
    (gp.folder / name).write_bytes(raw or mrc_bytes(VOLUME, SPACING, START))
    gp.write("helix.pdb", HELIX)
    return [f"--set=map={name}", f"--set=model={model}", *PARAMS]


def fit(gp, *flags, **files):
    return gp.run("fit_map", *arguments(gp, **files), *flags)


@pytest.mark.gpu
def test_the_files_are_powerfits(gp):
    done = fit(gp, "--set=models_out=1")
    lines = (done.directory / "solutions.out").read_text().splitlines()
    assert lines[0].startswith("#rank      cc Fish-z  rel-z        x        y        z    a11    a12")
    assert lines[1].startswith("1       0.9") and lines[1].endswith(
        "   3.750   18.750   25.000  0.000 -1.000  0.000  1.000  0.000  0.000  0.000  0.000  1.000"
    )
    assert coordinates(gemmi.read_structure(str(done.directory / "fit_1.pdb"))) == pytest.approx(TRUTH, abs=2e-3)
    assert not (done.directory / "fit_2.pdb").exists()
    written = gemmi.read_ccp4_map(str(done.directory / "lcc.mrc"))
    assert np.array_equal(written.grid.array.T, done.outputs["score"])
    assert [written.header_float(word) for word in (50, 51, 52)] == [SPACING * start for start in START]


def test_how_the_map_is_stored_changes_nothing(gp):
    origin = SPACING * np.array(START)
    maps = [("map.mrc", mrc_bytes(VOLUME, SPACING, START, axes=axes)) for axes in itertools.permutations([1, 2, 3])]
    maps += [("map.map", mrc_bytes(VOLUME, SPACING, START, group=0))]
    maps += [(name, mrc_bytes(VOLUME, SPACING, origin=origin)) for name in ("map.map", "map.mrc")]
    folders = [fit(gp, name=name, raw=raw).directory for name, raw in maps]
    assert len({(folder / "solutions.out").read_text() + (folder / "fit_1.pdb").read_text() for folder in folders}) == 1


def test_how_the_model_is_stored_changes_nothing(gp):
    rows = [
        f"{z} {x} {y} {at.atom.element.name} {i} {at.atom.name} ALA A {at.residue.seqid}"
        for i, (at, (x, y, z)) in enumerate(zip(gemmi.read_pdb_string(HELIX)[0].all(), XYZ, strict=True))
    ]
    tags = "Cartn_z Cartn_x Cartn_y type_symbol id label_atom_id label_comp_id label_asym_id label_seq_id".split()
    gp.write("helix.cif", "\n".join(["data_helix", "loop_", *(f"_atom_site.{tag}" for tag in tags), *rows, ""]))
    gp.write("bare.pdb", "".join(line[:54] + "\n" for line in HELIX.splitlines()))
    first, *others = (fit(gp, model=name).outputs["score"] for name in ("helix.pdb", "helix.cif", "bare.pdb"))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.heavy
def test_twenty_models_share_one_prepared_map(gp):
    lines = HELIX.splitlines(True)
    names = [gp.write(f"part{i}.pdb", "".join(lines[: 42 - i])).name for i in range(20)]
    together = fit(gp, "--profile", model=",".join(names))
    for i in (0, 7, 19):
        alone = fit(gp, model=names[i]).directory
        assert (together.directory / f"model=part{i}" / "solutions.out").read_text() == (
            alone / "solutions.out"
        ).read_text()
    assert together.stderr.count("density: read") == 1 and together.stderr.count("best: lcc_search\n") == 20


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (mrc_bytes(VOLUME, SPACING, angles=(90, 100, 90)), "skew cell"),
        (mrc_bytes(VOLUME, SPACING)[:5000], "cut short"),
        (mrc_bytes(0 * VOLUME, SPACING), "map is empty"),
        (mrc_bytes(np.where(VOLUME > 1, np.nan, VOLUME), SPACING), "NaN"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_map_that_cannot_be_used(gp, raw, cause):
    gp.refuses("fit_map", cause, *arguments(gp, raw))


@pytest.mark.gpu
def test_a_map_is_padded_until_the_model_can_turn(gp):
    whole = fit(gp, "--set=laplace=false")
    narrow = fit(gp, "--set=laplace=false", raw=mrc_bytes(VOLUME[4:14, 5:19, 5:15], SPACING, np.add(START, [5, 5, 4])))
    assert "warning" not in narrow.stderr
    assert narrow.outputs["solutions"][0, 3:] == pytest.approx(whole.outputs["solutions"][0, 3:])


def test_a_model_that_is_refused_costs_the_others_nothing(gp):
    gp.write("empty.pdb", "END\n")
    gp.write("last.pdb", HELIX)
    for models in "empty.pdb,helix.pdb,last.pdb", "helix.pdb,empty.pdb,last.pdb", "helix.pdb,last.pdb,empty.pdb":
        done = gp.run("fit_map", *arguments(gp, model=models), status=2)
        assert sorted(path.parent.name for path in done.directory.glob("*/fit_1.pdb")) == ["model=helix", "model=last"]
        assert "empty.pdb" in done.stderr


def test_a_fit_has_no_stale_u(gp):
    structure = gemmi.read_pdb_string(HELIX)
    structure[0][0][0][0].aniso = gemmi.SMat33f(0.1, 0.2, 0.6, 0, 0, 0)
    gp.write("oval.pdb", structure.make_pdb_string())
    atom = gemmi.read_structure(str(fit(gp, model="oval.pdb").directory / "fit_1.pdb"))[0][0][0][0]
    assert not atom.aniso.nonzero() and atom.b_iso == pytest.approx(0.3 * 8 * np.pi**2, abs=0.01)


def test_map_refine_needs_the_model_in_the_map(gp):
    gp.refuses("map_refine", "outside the map; dock it", *arguments(gp, mrc_bytes(VOLUME, SPACING, (90, 0, 0))))


@pytest.mark.gpu
def test_a_model_whose_centre_is_in_a_cavity_is_docked(gp):
    bundle = helix(helix(centre=(11, 25, 18)), centre=(25, 11, 18), chain="B")
    truth = coordinates(bundle)
    voxels = 1.5 * np.moveaxis(np.mgrid[:24, :24, :24][::-1], 0, -1)
    volume = sum(np.exp(-np.sum((voxels - atom) ** 2, axis=-1) / 3.6) for atom in truth)
    assert volume[12, 12, 12] < 0.01 * volume.max()
    gp.write("bundle.pdb", moved(bundle, truth[:, [1, 2, 0]] + 40).make_pdb_string())
    (gp.folder / "map.mrc").write_bytes(mrc_bytes(volume, 1.5))

    def error(**params):
        done = gp.run("fit_map", *settings(map="map.mrc", model="bundle.pdb", resolution=6, angle=60, **params))
        assert done.outputs["score"][0, 0, 0] == 0
        return rms_distance(coordinates(gemmi.read_structure(str(done.directory / "fit_1.pdb"))), truth)

    assert error() < 1 and error(centre_in_density="true") > 3
