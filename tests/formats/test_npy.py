"""Arrays from numpy.save."""

import numpy as np
import pytest

from harness import reading

RECIPE = {"inputs": {"a": {"file": "a.npy"}}, "outputs": {"a": "a.data"}}


@pytest.mark.parametrize("code", "? i1 u1 >i2 u2 i4 >u4 i8 >i8 f2 >f4 f8 c8 >c16".split())
def test_every_dtype_in_either_order_of_axes(gp, code):
    random, dtype = np.random.default_rng(0), np.dtype(code)
    if dtype.kind in "iu":
        array = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 3, 4)).astype(dtype)
    else:
        array = (random.normal(size=(2, 3, 4, 2)) @ [1, 1j if dtype.kind == "c" else 0] * np.eye(3, 4)).astype(dtype)
    for stored in (array, np.asfortranarray(array), array[0, 0, 0], array[:0]):
        np.save(gp.folder / "a.npy", stored)
        assert np.array_equal(gp.run(RECIPE, "--precision", "float64").outputs["a"], stored)


def test_what_cannot_be_read_is_named(gp):
    for array, cause in [
        (np.ones(2, "M8[s]"), "dtype <M8"),
        (np.array([1, 2**63], "u8"), "beyond the range of int64"),
        (np.array(["a"]), "dtype <U1"),
        (np.ones(1, "i4,f4"), "record"),
    ]:
        np.save(gp.folder / "a.npy", array)
        gp.refuses(RECIPE, cause)
    np.save(gp.folder / "a.npy", np.ones(9))
    whole = (gp.folder / "a.npy").read_bytes()
    for damaged in (whole[:-1], whole[:40], whole.replace(b"(9,)", b"(x,)"), whole.replace(b"descr", b"other")):
        (gp.folder / "a.npy").write_bytes(damaged)
        gp.refuses(RECIPE, "cut short|damaged")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_file_is_a_record(gp, save):
    arrays = {"counts": np.array([0, 2**60 + 1], "u8"), "gain": np.asfortranarray(np.arange(6.0).reshape(2, 3))}
    save(gp.folder / "a.npz", **arrays)
    got = gp.read("a.npz", "f")
    assert got.keys() == arrays.keys() and all(np.array_equal(got[name], arrays[name]) for name in arrays)
    assert gp.read("a.npz", "f", dataset="gain", dtype="int32").dtype == "i4"
    gp.refuses(reading("a.npz", "f.gains"), "did you mean 'gain'")


def test_a_damaged_npz_file(gp):
    np.savez(gp.folder / "a.npz", a=np.full(9, 65, "u1"))
    whole = (gp.folder / "a.npz").read_bytes()
    for damaged in whole[:-30], whole.replace(b"AAAA", b"ABAA"):
        (gp.folder / "a.npz").write_bytes(damaged)
        gp.refuses(reading("a.npz", "f.a"), "damaged")
