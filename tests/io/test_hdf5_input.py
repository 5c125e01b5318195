"""HDF5 datasets as other programs write them, and those that must not be read in silence."""

import h5py
import numpy as np
import pytest

WIDTHS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def reading(dataset="x", **keys):
    return {"inputs": {"x": {"file": "data.h5", "dataset": dataset} | keys}, "outputs": {"x": "x"}}


def test_every_number_type_in_either_byte_order(gp):
    arrays = {}
    for width in WIDTHS:
        top = 2000.5 if width[0] == "f" else min(np.iinfo(width).max, 2**62)
        arrays |= {
            f"{name}_{width}": np.array([0, 1, top], order + width) for name, order in [("le", "<"), ("be", ">")]
        }
    arrays |= {"flags": np.array([True, False]), "scalar": 2.5, "empty": np.zeros((0, 3)), "z": np.array([1 - 2j])}
    outputs = gp.run({"inputs": gp.save(**arrays), "outputs": {name: name for name in arrays}}).outputs
    for name, array in arrays.items():
        assert np.array_equal(outputs[name], array), name
    assert [outputs[name].dtype for name in ["be_f8", "le_u2", "le_u4", "z"]] == ["f4", "i4", "i8", "c8"]


@pytest.mark.parametrize("members", [("real", "imag"), ("imag", "real"), ("r", "i")])
def test_complex_members_are_matched_by_name(gp, members):
    gp.save(x=np.array([tuple(1.0 if name[0] == "r" else -2.0 for name in members)], [(n, ">f8") for n in members]))
    assert gp.run(reading()).outputs["x"] == [1 - 2j]


def test_a_number_that_does_not_fit_asks_for_a_wider_dtype(gp):
    gp.save(x=[1e300, np.inf])
    assert "wider dtype" in gp.run(reading(), status=2).stderr
    assert list(gp.run(reading(dtype="float64")).outputs["x"]) == [1e300, np.inf]


def test_a_group_is_a_record_and_a_window_of_a_compressed_dataset_is_right(gp):
    ramp = np.arange(7 * 5 * 6).reshape(7, 5, 6)
    with h5py.File(gp.folder / "data.h5", "w") as file:
        file.create_dataset("a/b/ramp", data=ramp, chunks=(2, 3, 4), compression="gzip", shuffle=True)
    recipe = reading("/a") | {"outputs": {"part": "x.b.ramp[1:6:2, ::-1, 3]"}}
    assert np.array_equal(gp.run(recipe).outputs["part"], ramp[1:6:2, ::-1, 3])


def unwritten(file):
    file.create_dataset("x", (4, 4), "f4", chunks=(2, 4))[:2] = 1


def missing_source(file):
    layout = h5py.VirtualLayout((3,), "f4")
    layout[:] = h5py.VirtualSource("part.h5", "values", (3,))
    file.create_virtual_dataset("x", layout)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (unwritten, "never written"),
        (missing_source, "part.h5"),
        (lambda file: file.__setitem__("x", h5py.ExternalLink("other.h5", "/x")), "other.h5"),
        (lambda file: file.__setitem__("x", "words"), "text"),
        (lambda file: file.__setitem__("x", np.zeros(2, [("a", "f4"), ("b", "i4")])), "table of records"),
    ],
)
def test_what_would_be_misread_is_refused(gp, write, cause):
    with h5py.File(gp.folder / "data.h5", "w") as file:
        write(file)
    done = gp.run(reading(), status=2)
    assert cause in done.stderr and "recipe.yaml:" in done.stderr


def test_a_cut_file_is_refused(gp):
    gp.save(x=np.arange(10000.0))
    path = gp.folder / "data.h5"
    path.write_bytes(path.read_bytes()[:30000])
    assert "truncated" in gp.run(reading(), status=2).stderr
