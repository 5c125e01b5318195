import os

import pytest

from harness import ROOT


def test_the_notebook_runs(package_folder, gp, torch, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("PYTHONPATH", str(package_folder), prepend=os.pathsep)
    notebook = nbformat.read(ROOT / "examples" / "tomography.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("assert errors['network'] < 0.7 * errors['filtered'], errors"))
    nbclient.execute(notebook, cwd=gp.folder)
    shown = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert shown.count("image/png") == 2 and shown.count("text/html") == 1
