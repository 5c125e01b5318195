"""Datasets that take their values from other files: no fill value may pass for data."""

import fcntl
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from harness import reading

FRAMES = np.arange(1, 241, dtype="u2").reshape(10, 4, 6)
MASTER = reading("master.h5", "f", dataset="d")


@pytest.fixture(autouse=True)
def in_folder(gp, monkeypatch):
    monkeypatch.chdir(gp.folder)
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)


def save(name, data, **options):
    with h5py.File(name, "a") as file:
        return h5py.VirtualSource(file.create_dataset("raw", data=data, **options))


def virtual(mappings, shape=FRAMES.shape, name="master.h5", **options):
    layout = h5py.VirtualLayout(shape, "u2")
    for where, source in mappings:
        layout[where] = source
    with h5py.File(name, "a") as file:
        file.create_virtual_dataset("d", layout, **options)


def link(target="frames.h5", name="master.h5", path="raw"):
    with h5py.File(name, "w") as file:
        file["d"] = h5py.ExternalLink(target, path)


def nested():
    virtual([(np.s_[:], save("frames.h5", FRAMES))], name="inner.h5")
    inner = h5py.VirtualSource("inner.h5", "d", FRAMES.shape)
    virtual([(np.s_[::2], inner[:5]), (np.s_[1::2], inner[5:])])


def unlimited(name, whole):
    """Frames along an axis that grows with the sources."""
    target = h5py.h5s.create_simple((0, 4, 6), (h5py.h5s.UNLIMITED, 4, 6))
    target.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (2, 1, 1), (2, 4, 6))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(target, name.encode(), b"raw", h5py.h5s.create_simple((2, 4, 6)) if whole else target)
    with h5py.File("master.h5", "w") as file:
        h5py.h5d.create(file.id, b"d", h5py.h5t.STD_U16LE, target, dcpl=creation)


def numbered():
    for i in range(5):
        save(f"part%{i}.h5", FRAMES[2 * i : 2 * i + 2])
    unlimited("part%%%b.h5", whole=True)


LAYOUTS = {
    "joined": lambda: virtual(
        [(np.s_[:3], save("a.h5", FRAMES[:3], compression="gzip")), (np.s_[3:], save("b.h5", FRAMES)[3:])]
    ),
    "interleaved": lambda: virtual([(np.s_[i::2], save(f"{i}.h5", FRAMES[i::2])) for i in (0, 1)]),
    "images": lambda: virtual([(i, save(f"{i}.h5", frame)) for i, frame in enumerate(FRAMES)]),
    "reshaped": lambda: virtual([(np.s_[:], save("a.h5", FRAMES.reshape(2, 5, 24)))]),
    "converted": lambda: virtual([(np.s_[:], save("a.h5", FRAMES.astype(">i4")))]),
    "modules": lambda: virtual(
        [(np.s_[:, :, at], save(f"{at.start}.h5", FRAMES[:, :, at])) for at in (np.s_[0:2], np.s_[3:6])], fillvalue=7
    ),
    "overlapping": lambda: virtual([(np.s_[:], save("a.h5", FRAMES)), (np.s_[4:6], save("b.h5", FRAMES[:2]))]),
    "nested": nested,
    "numbered": numbered,
    "growing": lambda: (save("a.h5", FRAMES, maxshape=(None, 4, 6)), unlimited("a.h5", whole=False)),
}


@pytest.mark.gpu
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_reads_as_in_h5py(gp, layout):
    LAYOUTS[layout]()
    with h5py.File("master.h5") as file:
        want = file["d"][()]
    assert want.shape == FRAMES.shape and want.all()
    parts = {"y": "f", "part": "f[1:9:3, 1:, ::2]", "picked": "collect(f[item], [7, 2, 3, 9, 0], batch=2)"}
    got = gp.run(MASTER | {"outputs": parts}, debug="stream").outputs
    assert np.array_equal(got["y"], want) and np.array_equal(got["part"], want[1:9:3, 1:, ::2])
    assert np.array_equal(got["picked"], want[[7, 2, 3, 9, 0]])


def test_more_sources_than_the_hard_limit_on_open_files(gp):
    virtual([(i, save(f"{i}.h5", [i + 1, 2])) for i in range(150)], shape=(150, 2))
    assert gp.run(MASTER, prefix=["prlimit", "--nofile=64:64"]).outputs["y"][:, 0].tolist() == list(range(1, 151))


@pytest.mark.parametrize("is_virtual", [False, True])
def test_a_locked_source(gp, is_virtual):
    source = save("frames.h5", FRAMES)
    virtual([(np.s_[:], source)]) if is_virtual else link()
    with open("frames.h5") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert np.array_equal(gp.run(MASTER).outputs["y"], FRAMES)


def test_a_source_in_the_same_file_by_name(gp):
    save("master.h5", FRAMES)
    virtual([(np.s_[:], h5py.VirtualSource("./master.h5", "raw", FRAMES.shape))])
    assert np.array_equal(gp.run(MASTER).outputs["y"], FRAMES)


@pytest.mark.parametrize(("is_virtual", "variable"), [(False, "HDF5_EXT_PREFIX"), (True, "HDF5_VDS_PREFIX")])
def test_sources_are_found_where_the_library_looks(gp, is_virtual, variable):
    source = save("frames.h5", FRAMES)
    virtual([(np.s_[:], source)]) if is_virtual else link()
    os.mkdir("raw")
    os.rename("frames.h5", "raw/frames.h5")
    gp.refuses(MASTER, "frames.h5.* is missing")
    assert np.array_equal(gp.run(MASTER, env={variable: "nowhere:${ORIGIN}/raw"}).outputs["y"], FRAMES)
    os.rename("master.h5", "raw/master.h5")
    os.symlink("raw/master.h5", "master.h5")
    assert np.array_equal(gp.run(MASTER).outputs["y"], FRAMES)


def test_what_an_aborted_scan_lacks_is_refused_only_where_it_is_mapped(gp):
    with h5py.File("frames.h5", "w") as file:
        file.create_dataset("raw", FRAMES.shape, "u2", chunks=(1, 4, 6))[:7] = FRAMES[:7]
        file["short"] = FRAMES[:7]
    source = h5py.VirtualSource("frames.h5", "raw", FRAMES.shape)
    virtual([(np.s_[:], source[:7])], shape=(7, 4, 6))
    assert np.array_equal(gp.run(MASTER).outputs["y"], FRAMES[:7])
    for mappings, cause in [
        ([(np.s_[:], source)], "never written"),
        ([(np.s_[:], h5py.VirtualSource("frames.h5", "short", FRAMES.shape))], "not what was mapped"),
        ([(np.s_[:7], source[:7])], "parts of it have no source"),
        ([(np.s_[:], h5py.VirtualSource("master.h5", "d", FRAMES.shape))], "its own source"),
    ]:
        os.remove("master.h5")
        virtual(mappings)
        gp.refuses(MASTER, cause)


@pytest.mark.parametrize(("layout", "gone"), [("nested", "frames.h5"), ("numbered", "part%2.h5")])
def test_a_missing_source_is_named(gp, layout, gone):
    LAYOUTS[layout]()
    os.remove(gone)
    gp.refuses(MASTER, f"'{gone}' is missing")


def test_a_file_that_its_swmr_writer_never_closed(gp):
    writer = """import os, h5py, numpy as np
file = h5py.File("frames.h5", "w", libver=("v110", "v110"))
data = np.arange(1, 241, dtype="u2").reshape(10, 4, 6)
file.create_dataset("raw", data=data, maxshape=(None, 4, 6), chunks=(1, 4, 6))
file.swmr_mode = True
file.flush()
os._exit(0)"""
    subprocess.run([sys.executable, "-c", writer], check=True)
    link()
    assert np.array_equal(gp.run(MASTER).outputs["y"], FRAMES)
    end = (gp.folder / "frames.h5").read_bytes().index(FRAMES[-1].tobytes()) + 10
    os.truncate("frames.h5", end)
    gp.refuses(MASTER, "cut short|truncated")


def test_values_in_a_raw_file_beside_it(gp):
    os.mkdir("raw")
    FRAMES.tofile("raw/frames.bin")
    with h5py.File("raw/scan.h5", "w") as file:
        file.create_dataset("d", FRAMES.shape, "u2", external=[("frames.bin", 0, FRAMES.nbytes)])
    recipe = reading("raw/scan.h5", "f.d")
    done = gp.run(recipe)
    assert np.array_equal(done.outputs["y"], FRAMES) and b"raw/frames.bin" in done.read("provenance/inputs")["path"]
    os.truncate("raw/frames.bin", FRAMES.nbytes - 2)
    gp.refuses(recipe, "external file 'frames.bin', which is cut short")


def test_a_link_says_why_its_target_does_not_open(gp):
    save("frames.h5", FRAMES)
    os.truncate("frames.h5", 900)
    link()
    gp.refuses(MASTER, "frames.h5', which cannot be opened: truncated")
