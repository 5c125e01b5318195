"""Recipes that keep each kind of progress, and ways to interrupt them."""

import itertools
import os
import shutil
import time

import h5py
import numpy as np
import pytest

from harness import read_group

STOPPED = 75

SEARCH = {
    "graph": {
        "probe": "model_template(normal(0, 2, [9, 3]), ones([9]), 1.7 * ones([9]), shape=[16, 18, 20], spacing=1.5, "
        "resolution=6)",
        "best": "lcc_search(uniform(size=[16, 18, 20]), probe.template, probe.mask, rotation_set(angle=15))",
    },
    "outputs": {"best": "best"},
}


def stored_frames(gp, count=23, width=6):
    frames = np.random.default_rng(0).integers(0, 99, (count, width)).astype("uint16")
    with h5py.File(gp.folder / "frames.h5", "w") as file:
        file.create_dataset("frames", data=frames, chunks=(2, width), compression="gzip")
    return {"frames": {"file": "frames.h5", "dataset": "frames"}}


def minibatches(gp, **stage):
    """A line through streamed rows, in shuffled batches of 7, 7, 7 and 2."""
    fit = {"name": "fit", "minimize": "loss", "optimizer": "adam", "options": {"lr": "0.1 / (1 + step)"}}
    fit |= {"items": "arange(23)", "batch": 7, "shuffle": True, "epochs": 3, "log": {"count": "size(item)"}}
    return {
        "params": {"weight": 0.5},
        "inputs": stored_frames(gp),
        "variables": {"x": {"init": "normal(size=[6])"}},
        "graph": {"loss": "mean((frames[item] / 99 * x - item[:, None])^2) + weight * sum(x^2)"},
        "stages": [fit | stage],
        "outputs": {"x": {"value": "x", "file": "x.h5"}},
    }


def long_output(gp, **keys):
    """Rows of a megabyte, so that each is a chunk. With the debug word `stream`, they are written as they come."""
    rows = (
        "collect(sum(frames[item], axis=1)[:, None, None] * linspace(0, 1, 512)[:, None] * ones([512]), arange(9), 2)"
    )
    return {"inputs": stored_frames(gp), "outputs": {"rows": {"value": rows, "file": "rows.mrc"} | keys}}


def contents(directory):
    """All that must not depend on how a run was interrupted or shared."""
    with h5py.File(directory / "result.h5") as result:
        found = {name: read_group(result[name]) for name in ("outputs", "history")}
        found |= {name: read_group(result["provenance"].get(name, {})) for name in ("output_hashes", "evaluations")}
    timed = ("result.h5", "report.html", ".gradpipe.files")
    files = [path for path in directory.rglob("*") if path.is_file() and path.name not in timed]
    return found | {path.name: path.read_bytes() for path in files}


def assert_same(got, want, path=""):
    if isinstance(want, dict):
        assert got.keys() == want.keys(), (path, got.keys() ^ want.keys())
        for name in want:
            assert_same(got[name], want[name], f"{path}/{name}")
    else:
        assert np.asarray(got).tobytes() == np.asarray(want).tobytes(), path


def in_pieces(gp, recipe, chances, *flags, debug="poison", prefixes=((),)):
    """Stops each attempt at the next of `chances` for a checkpoint. Returns the contents, and how often it stopped."""
    for stops, (chance, prefix) in enumerate(zip(chances, itertools.cycle(prefixes))):
        finished = gp.run(
            recipe, "--resume", *flags, directory="pieces", debug=f"{debug} stop={chance}", prefix=prefix, status=None
        )
        assert finished.status in (0, STOPPED) and "warning" not in finished.stderr, finished.stderr
        if finished.status == 0:
            found = contents(finished.directory)
            shutil.rmtree(finished.directory)
            return found, stops
        assert stops < 200 and not (finished.directory / "result.h5").exists()
    raise AssertionError("it did not finish")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.005)
    return found


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {', '.join(missing)}")


def mpirun(count):
    """Open MPI's words for any number of local ranks, whoever the user is, with no network."""
    need("mpirun")
    settings = ["--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "odls_base_sigkill_timeout", "0"]
    leaks = ["-x", "ASAN_OPTIONS=detect_leaks=0"]  # MPI's own
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *settings, *leaks, "-n", count]
