"""Runs the recipes, scripts and commands of each page in order, in one folder, as a reader would."""

import os
import re
import sys

import gemmi
import h5py
import numpy as np
import pytest
import yaml
from scipy.ndimage import gaussian_filter

from docs.blocks import PAGES, blocks
from harness import ROOT
from install.prefixes import shell
from io_files import mrc_bytes

pytestmark = pytest.mark.heavy

MEASURED = {
    "scan.h5": "tomo/tooth.h5",
    "patterns.h5": "tomo/siemens_star.h5",
    "emd_1080.map.gz": "fit/groel-11.5A.mrc.gz",
    "subunit.pdb": "fit/1oel_A.pdb",
    "1CBS.cif": "xtal/1cbs.cif",
    "model.pdb": "xtal/1cbs_shaken.pdb",
    "uvt.nc": "sphere/nc4uvt.nc",
    "other.nc": "sphere/nc4uvt.nc",
}
# What a part of a recipe is merged into.
SURROUNDINGS = """gradpipe: 1
inputs: {nc: {file: uvt.nc}}
variables:
  volume: {init: "uniform(size=[10, 12, 14])"}
  shifts: {init: [1, 2]}
graph:
  loss: sum(volume^2) + sum(shifts^2)
  uv: stack([nc.U[:, 0], nc.V[:, 0]])
  x: ones([1, 2, 6, 12])
"""


def write_maps(folder, random):
    """Of model.pdb, at 1 Å a voxel."""
    xyz = np.array([at.atom.pos.tolist() for at in gemmi.read_structure(str(folder / "model.pdb"))[0].all()])
    start = np.round(xyz.mean(axis=0)).astype(int) - 30
    atoms, _ = np.histogramdd((xyz - start)[:, ::-1], [np.arange(61) - 0.5] * 3)
    density = gaussian_filter(atoms, 1)
    for name in "map.mrc", "half1.mrc", "half2.mrc":
        (folder / name).write_bytes(mrc_bytes(density + random.normal(0, 0.01, density.shape), 1, start))


def write_stand_ins(gp, data):
    random, folder = np.random.default_rng(0), gp.folder
    (folder / "examples").symlink_to(ROOT / "examples")
    for name, source in MEASURED.items():
        (folder / name).symlink_to(data / source)
    reflections = gemmi.read_mtz_file(str(data / "xtal/1cbs.mtz"))
    gp.write("1CBS-sf.cif", gemmi.MtzToCif().write_cif_to_string(reflections))
    write_maps(folder, random)
    (folder / "series.mrc").write_bytes(mrc_bytes(517 + 27000 * random.uniform(size=(11, 16, 16)) ** 4))
    gp.write("series.tlt", "\n".join(map(str, range(-50, 60, 10))))
    gp.save("stem.h5", patterns=random.poisson(5, (3, 3, 256, 256)))
    gp.save(images=random.uniform(size=(2, 8, 8)), psf=np.eye(8) / 8)
    gp.write("my_recipe.yaml", SURROUNDINGS)
    (folder / "runs/first").mkdir(parents=True)
    gp.save("runs/first/checkpoint.h5", **{"variables/volume": np.ones((2, 2))})
    with h5py.File(folder / "model.h5", "w") as model:
        model["weights/encoder/weight"], model["tables/encoder/kernel_shape"] = np.ones((2, 2, 3)), [3, 2]
        model["tables/attention/heads"] = 1
        for name in ("q", "k", "v", "proj"):
            model[f"weights/attention/{name}_weights"] = np.ones((2, 2, 1, 1))


def run_recipe(gp, text):
    part = yaml.safe_load(text)
    if "gradpipe" in part:
        gp.run(text, *(["--set", "data=data.h5"] if "data" in part.get("params", {}) else []))
        return
    whole = yaml.safe_load(SURROUNDINGS)
    whole["outputs"] = {name: name for name in [*part.get("graph", []), *part.get("variables", [])]}
    for name, block in part.get("blocks", {}).items():
        whole["outputs"][name] = f"{name}({', '.join(['2.0'] * len(block['args']))})"
    gp.run(
        whole | {key: whole.get(key, {}) | value if isinstance(value, dict) else value for key, value in part.items()}
    )


def run_script(gp, text):
    is_prox = text.startswith("-- ridge.lua")
    gp.write("ridge.lua" if is_prox else "mine.lua", text)
    optimiser = "optimizer: fista, options: {prox: ridge}" if is_prox else "optimizer: ./mine.lua"
    loss = gp.run(SURROUNDINGS + f"stages: [{{name: s, minimize: loss, {optimiser}, steps: 4}}]").history["s"]["loss"]
    assert loss[-1] < loss[0]


def run_c(gp, texts):
    source = gp.write("mine.c", "\n".join(texts))
    shell("cc", "-shared", "-fPIC", f"-I{ROOT}/engine/include", source, "-o", gp.folder / "mine.so")
    assert gp.run({"outputs": {"y": "smooth_abs(3, scale=4)"}}, "--plugin", "mine.so").outputs["y"] == 5


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_what_a_page_shows_works(gp, shared, page, request):
    write_stand_ins(gp, shared / "data")
    environment = {"PROGRAM": str(gp.program), "ROOT": str(ROOT), "CLIBD_MON": str(shared / "data/xtal/monomers")}
    if "$HOME/.local" in page.read_text():
        (gp.folder / ".local").symlink_to(request.getfixturevalue("prefix"))
        environment |= {"HOME": str(gp.folder)}
    for language, text in blocks(page):
        named = re.match(r"# (\w+\.yaml)\n", text)
        excerpt = re.match(r"# From (\S+)\n", text)
        if excerpt:
            assert text[excerpt.end() :] in (ROOT / excerpt[1]).read_text()
        elif named:
            gp.write(named[1], text)
        elif language == "yaml":
            run_recipe(gp, text)
        elif language == "lua":
            run_script(gp, text)
        elif language == "sh":
            shell("bash", "-c", f"source {ROOT}/tests/docs/stand_ins.sh\n{text}", cwd=gp.folder, **environment)
        elif language == "python" and "export_model" not in text:  # that needs PyTorch; see tests/sphere
            if "import torch" in text:
                pytest.importorskip("torch")
            package = os.pathsep.join([str(gp.program.parent / "python"), *sys.path])
            shell(sys.executable, "-c", text, cwd=gp.folder, PYTHONPATH=package)
    if sources := [text for language, text in blocks(page) if language == "c"]:
        run_c(gp, sources)
