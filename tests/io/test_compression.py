"""The filters that detectors write, as hdf5plugin applies them."""

import h5py
import hdf5plugin
import numpy as np
import pytest

from harness import reading

FILTERS = {
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "bitshuffle_zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "bitshuffle_alone": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle_small_blocks": hdf5plugin.Bitshuffle(nelems=8),
    "lz4": hdf5plugin.LZ4(),
    "lz4_blocks": hdf5plugin.LZ4(nbytes=1000),
    "zstd": {"shuffle": True, **hdf5plugin.Zstd()},
    "blosc": hdf5plugin.Blosc(cname="zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "lzf": {"compression": "lzf"},
}
NO_PLUGINS = {"HDF5_PLUGIN_PATH": "nowhere"}


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter_on_threads_and_through_the_library(gp, name):
    """A checksum, or the other byte order, leaves the chunks to the library. Noise does not compress."""
    random = np.random.default_rng(0)
    arrays = {dtype: random.poisson(3, (5, 67, 71)).astype(dtype) for dtype in ("u1", "u2", "u4", "f8", ">u2")}
    arrays["noise"] = random.integers(0, 2**16, (5, 67, 71), "u2")
    with h5py.File(gp.folder / "a.h5", "w") as file:
        for i, array in enumerate(arrays.values()):
            file.create_dataset(f"a{i}", data=array, chunks=(2, 67, 71), **FILTERS[name])
        file.create_dataset("checked", data=arrays["u2"], chunks=(1, 30, 71), fletcher32=True, **FILTERS[name])
    got = gp.read("a.h5", "f", {"env": NO_PLUGINS})
    assert all(np.array_equal(got[f"a{i}"], array) for i, array in enumerate(arrays.values()))
    assert np.array_equal(got["checked"], arrays["u2"])


@pytest.mark.parametrize("name", ["bitshuffle", "lz4", "zstd", "blosc"])
def test_a_chunk_that_is_cut_short(gp, name):
    with h5py.File(gp.folder / "a.h5", "w") as file:
        dataset = file.create_dataset("a", data=np.arange(4000) % 7, chunks=(4000,), **FILTERS[name])
        dataset.id.write_direct_chunk((0,), dataset.id.read_direct_chunk((0,))[1][:-9])
    gp.refuses(reading("a.h5", "f.a"), "damaged")


def test_a_missing_filter_is_named_behind_a_virtual_dataset(gp):
    with h5py.File(gp.folder / "a.h5", "w") as file:
        dataset = file.create_dataset("a", (4,), "u2", chunks=(4,), compression=400, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), bytes(8))
        layout = h5py.VirtualLayout((4,), "u2")
        layout[:] = h5py.VirtualSource(".", "a", (4,))
        file.create_virtual_dataset("v", layout)
    gp.refuses(reading("a.h5", "f.v"), r"filter .*\(400\), which is not installed")


def test_the_latest_layout_is_read_or_called_newer(gp):
    with h5py.File(gp.folder / "a.h5", "w", libver="latest") as file:
        file.create_dataset("a", data=[1, 2], compression="gzip")
    done = gp.run(reading("a.h5", "f.a"), status=None)
    assert "newer HDF5" in done.stderr if done.status else done.outputs["y"].tolist() == [1, 2]
