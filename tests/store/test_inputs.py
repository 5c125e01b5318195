"""An input is all the files that it reads, and no run passes for current once one of them has changed."""

import os

import h5py
import numpy as np
import pytest

from harness import finish, reading
from runs import STOPPED, wait_for

FIT = {"minimize": "(x - mean(f.data))^2", "optimizer": "sgd", "options": {"lr": 0.1}, "steps": 5}


@pytest.mark.parametrize("is_virtual", [False, True])
def test_each_file_on_the_way_to_the_values_counts(gp, is_virtual):
    gp.save("frames.h5", data=np.ones(4))
    for name, target in ("middle.h5", "frames.h5"), ("master.h5", "middle.h5"):
        with h5py.File(gp.folder / name, "w") as file:
            layout = h5py.VirtualLayout((4,), "f8")
            layout[:] = h5py.VirtualSource(target, "data", (4,))
            if is_virtual:
                file.create_virtual_dataset("data", layout)
            else:
                file["data"] = h5py.ExternalLink(target, "data")
    recipe = reading("master.h5", "x") | {"variables": {"x": {"init": 0}}, "stages": [FIT]}
    assert sorted(gp.run(recipe).read("provenance/inputs")["path"]) == [b"frames.h5", b"master.h5", b"middle.h5"]
    gp.run(recipe, directory="out", debug="stop=3", status=STOPPED)
    gp.save("frames.h5", data=np.zeros(4))
    assert "'frames.h5' has changed" in gp.run(recipe, "--resume", directory="out", status=2).stderr


@pytest.mark.heavy
def test_one_byte_anywhere_in_a_large_file_counts_and_its_time_does_not(gp):
    path = gp.folder / "large.npy"
    np.lib.format.open_memmap(path, "w+", "u1", (300 << 20,)).flush()
    recipe = reading("large.npy", "f.data[0]")
    gp.run(recipe, directory="out")
    times = path.stat()
    with open(path, "r+b", buffering=0) as file:
        os.pwrite(file.fileno(), b"\1", 123456789)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert "has changed" in gp.run(recipe, "--resume", directory="out", status=2).stderr
        os.pwrite(file.fileno(), b"\0", 123456789)
    assert "already finished" in gp.run(recipe, "--resume", directory="out").stderr


@pytest.mark.heavy
def test_a_short_run_knows_a_huge_file_by_its_size_and_time(gp):
    np.lib.format.open_memmap(gp.folder / "huge.npy", "w+", "u1", (1 << 39,)).flush()
    recipe = reading("huge.npy", "f.data[0]")
    assert gp.run(recipe, directory="out").read("provenance/inputs")["hash"][0].startswith(b"unhashed:")
    assert "already finished" in gp.run(recipe, "--resume", directory="out").stderr
    os.utime(gp.folder / "huge.npy", (1e9, 1e9))
    assert "another modification time" in gp.run(recipe, "--resume", directory="out", status=2).stderr
    (gp.folder / "huge.npy").unlink()


@pytest.mark.parametrize(("value", "status"), [(1, STOPPED), (5, 2)], ids=["equal", "different"])
def test_a_file_that_is_replaced_during_the_run(gp, value, status):
    np.save(gp.folder / "a.npy", np.ones(9))
    np.save(gp.folder / "b.npy", np.full(9, float(value)))
    endless = FIT | {"steps": 10**9, "preview": "x * ones([2, 2])", "preview_seconds": 0.5}
    recipe = reading("a.npy", "x") | {"variables": {"x": {"init": 0}}, "stages": [endless]}
    process = gp.start("run", gp.recipe(recipe), "-o", "out", "--device", gp.device)
    preview = gp.folder / "out" / "preview.png"
    wait_for(preview.exists)
    # The first preview can come before the thread that hashes inputs has run. A file that is replaced so early
    # counts as changed, as nothing shows that it was equal.
    first = preview.stat().st_mtime_ns
    wait_for(lambda: preview.stat().st_mtime_ns != first)
    os.replace(gp.folder / "b.npy", gp.folder / "a.npy")
    process.terminate()
    assert ("'a.npy' changed during the run" in finish(process, status).stderr) == (value != 1)
    assert (gp.folder / "out" / "checkpoint.h5").exists() == (value == 1)


def with_gain(y):
    return {"params": {"gain": {"default": 1, "env": "GAIN"}}, "outputs": {"y": y}}


def test_a_variable_of_the_environment_counts_only_if_its_param_is_used(gp):
    unused = gp.run(with_gain("2"), directory="out", env={"GAIN": "secret"})
    assert not [path for path in unused.directory.iterdir() if b"secret" in path.read_bytes()]
    assert "already finished" in gp.run(with_gain("2"), "--resume", directory="out").stderr
    assert gp.run(with_gain("gain"), "--set=gain=3", env={"GAIN": "7"}).read("provenance/environment")["name"].size == 0
    assert "must be a whole number" in gp.run(with_gain("gain"), env={"GAIN": "secret"}, status=2).stderr
    used = gp.run(with_gain("gain"), directory="used", env={"GAIN": "7"})
    assert used.outputs["y"] == 7 and "comes from $GAIN" in used.stderr
    assert "was 7, and is 1" in gp.run(with_gain("gain"), "--resume", directory="used", status=2).stderr


def test_another_spelling_of_a_path_is_the_same_param(gp):
    np.save(gp.folder / "a.npy", [1])
    recipe = reading("${path}") | {"params": {"path": {"type": "path"}}}
    gp.run(recipe, "--set=path=a.npy", directory="out")
    assert "already finished" in gp.run(recipe, f"--set=path={gp.folder}/a.npy", "--resume", directory="out").stderr
