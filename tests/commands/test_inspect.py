"""`gradpipe inspect` shows what a file holds, under names that work in a recipe."""

import re

import h5py
import numpy as np

from harness import ROOT


def names_in(shown):
    return re.findall(r"^  (data\.\S+)  \w+\[?", shown, re.MULTILINE)


def test_datasets_with_their_ranges_units_and_names(gp):
    with h5py.File(gp.folder / "it's.h5", "w") as file:
        file["entry/counts"] = np.arange(12, dtype=">u2").reshape(3, 4)
        file["entry/counts"].attrs["units"] = "photons"
        file["entry/two words"] = [1.0, np.nan] * 4
        file["entry/title"] = "a scan"
        file["entry/up"] = h5py.SoftLink("/entry")
        file["lost"] = h5py.ExternalLink("gone.h5", "/x")
    shown = gp.command("inspect", "it's.h5").stdout
    assert re.search(r"data.entry.counts  .*3, 4.*: 0 to 11, in photons", shown)
    assert re.search(r"dataset: /entry/two words  .*4 not finite", shown)
    assert "(text) a scan" in shown and "gone.h5" in shown and shown.count("counts") == 1
    inputs = shown[shown.index("inputs:") :].split("\n\n")[0]
    assert gp.run(f"gradpipe: 1\n{inputs}\noutputs: {{x: sum(data.entry.counts)}}\n").outputs["x"] == 66


def test_every_field_that_it_lists_can_be_used(gp):
    gp.run({"outputs": {"map": {"value": "ones([2, 3, 4])", "file": "map.mrc", "spacing": 2}}}, directory="made")
    gp.write("a.tlt", "-3\n0\n3\n")
    for path, field in [
        ("made/map.mrc", "data.spacing"),
        ("a.tlt", "data.angles"),
        (ROOT / "examples/helix.pdb", "data.xyz"),
    ]:
        shown = gp.command("inspect", path).stdout
        assert field in names_in(shown)
        outputs = {name.replace(".", "_"): name for name in names_in(shown)}
        gp.run({"inputs": {"data": {"file": str(path)}}, "outputs": outputs})


def test_a_scan_that_its_reader_refuses_still_shows_its_datasets(gp):
    gp.save(**{"exchange/data": np.zeros((5, 2, 2)), "exchange/theta": np.zeros(4)})
    assert "4 angles" in gp.command("inspect", "data.h5").stdout
    gp.save(**{"exchange/data": np.zeros((5, 2)), "exchange/theta": np.zeros(4)})
    done = gp.command("inspect", "data.h5", status=2)
    assert "must have shape [frames, rows, columns]" in done.stderr and "data.exchange.theta" in done.stdout


def test_what_is_no_supported_file(gp):
    gp.write("notes.txt", "hello\n")
    for path in ["notes.txt", "absent.h5"]:
        done = gp.command("inspect", path, status=2)
        assert path in done.stderr and "inspect.yaml" not in done.stderr and not done.stdout
