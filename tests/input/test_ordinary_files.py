"""Paths, numbers and folders as people really have them."""

import os
import shutil

import h5py
import numpy as np
import pytest

from harness import ROOT

SUM = {
    "params": {"path": {"type": "path"}},
    "inputs": {"x": {"file": "${path}", "dataset": "x"}},
    "outputs": {"x": "sum(x)"},
}


def test_spaces_accents_and_the_home_directory(gp):
    home = gp.folder / "home"
    (home / "données à moi").mkdir(parents=True)
    gp.save("home/données à moi/SCAN 1.H5", x=[1, 2])
    gp.on_recipe("run", SUM, "--set", "path=~/données à moi/SCAN 1.H5", "-o", "~/é 1", env={"HOME": str(home)})
    with h5py.File(home / "é 1/result.h5") as result:
        assert result["outputs/x"][()] == 3
    assert not (gp.folder / "~").exists()


def test_extensions_in_upper_case(gp):
    shutil.copy(ROOT / "examples/helix.pdb", gp.folder / "MODEL.PDB")
    gp.write("ANGLES.TLT", "0\n90\n")
    inputs = {"model": {"file": "MODEL.PDB"}, "list": {"file": "ANGLES.TLT"}}
    made = gp.run(
        {
            "inputs": inputs,
            "outputs": {"m": {"value": "ones([2, 2, 2]) * list.angles[1]", "file": "A.MRC"}, "xyz": "model.xyz"},
        }
    )
    assert made.outputs["xyz"].shape[1] == 3 and (made.directory / "A.MRC").read_bytes()[208:212] == b"MAP "


@pytest.mark.parametrize("spelling", ["1000", "1e3", "1.E+3", "+1000.0", " 1000 ", "1_000", "01000", ".1e4"])
def test_any_spelling_of_a_number(gp, spelling):
    recipe = {"params": {"n": 1, "x": 1.5}, "outputs": {"both": "n + x"}}
    assert gp.run(recipe, f"--set=n={spelling}", f"--set=x={spelling}").outputs["both"] == 2000


def test_a_comma_in_a_number_is_ambiguous(gp):
    gp.refuses({"params": {"x": 1.5}, "outputs": {"x": "x"}}, "decimal point", "--set=x=1,000")


def test_a_read_only_file_that_another_program_has_locked(gp):
    (gp.folder / "archive").mkdir()
    gp.save("archive/data.h5", x=[1, 2])
    with h5py.File(gp.folder / "archive/data.h5", "r+"):
        os.chmod(gp.folder / "archive/data.h5", 0o444), os.chmod(gp.folder / "archive", 0o555)
        assert gp.run(SUM, "--set=path=archive/data.h5").outputs["x"] == 3
    os.chmod(gp.folder / "archive", 0o755)
    assert os.listdir(gp.folder / "archive") == ["data.h5"]


def test_a_scan_with_no_darks(gp):
    gp.save(
        **{
            "exchange/data": np.full((3, 2, 4), 5),
            "exchange/data_white": np.full((1, 2, 4), 10),
            "exchange/theta": [0.0, 60, 120],
        }
    )
    done = gp.run({"inputs": {"scan": {"file": "data.h5"}}, "outputs": {"darks": "scan.darks"}})
    assert done.outputs["darks"].shape[1:] == (2, 4) and not done.outputs["darks"].any()
