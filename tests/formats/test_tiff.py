"""TIFF files as tifffile writes them, for ImageJ, for OME and for itself."""

import numpy as np
import pytest
import tifffile

from harness import reading

STACK = np.random.default_rng(0).integers(0, 2000, (5, 37, 41)).astype("u2")


def save(gp, data, **options):
    tifffile.imwrite(gp.folder / "a.tif", data, photometric="minisblack", **options)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "options",
    [
        {"rowsperstrip": 5, "compression": "zlib", "predictor": True},
        {"tile": (16, 32), "byteorder": ">"},
        {"truncate": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"volumetric": True},
        {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib", "byteorder": ">"},
    ],
    ids=str,
)
def test_any_part_of_each_layout(gp, options):
    save(gp, STACK, **options)
    parts = {"y": "f.data", "part": "f.data[1::2, 7:30:4, 3:]", "rows": "collect(f.data[:, item], [9, 36, 0], 1)"}
    got = gp.run(reading("a.tif") | {"outputs": parts}, debug="stream").outputs
    assert np.array_equal(got["y"], STACK) and np.array_equal(got["part"], STACK[1::2, 7:30:4, 3:])
    assert np.array_equal(got["rows"], np.concatenate([STACK[:, [row]] for row in (9, 36, 0)]))


@pytest.mark.parametrize("dtype", ["f2", ">f2", "i8", "u8", "f8"])
def test_other_samples(gp, dtype):
    save(gp, STACK.astype(dtype), byteorder=">" if ">" in dtype else "<")
    assert np.array_equal(gp.read("a.tif"), STACK)


def test_one_directory_that_is_cut_short(gp):
    save(gp, STACK, imagej=True, truncate=True)
    (gp.folder / "a.tif").write_bytes((gp.folder / "a.tif").read_bytes()[:-100])
    gp.refuses(reading("a.tif"), "cut short")


@pytest.mark.parametrize(
    ("kind", "axes"), [("imagej", "ZCYX"), ("imagej", "TZCYX"), ("ome", "CTZYX"), ("ome", "ZCYX"), ("shaped", "ZCYX")]
)
def test_a_hyperstack_has_times_channels_and_slices_in_that_order(gp, kind, axes):
    shape = [{"T": 4, "C": 2, "Z": 3, "Y": 5, "X": 6}[name] for name in axes]
    data = np.arange(np.prod(shape), dtype="u2").reshape(shape)
    save(gp, data, metadata={"axes": axes}, **{kind: True})
    assert np.array_equal(gp.read("a.tif"), data.transpose([axes.index(name) for name in "TCZYX" if name in axes]))


def test_a_thumbnail_is_no_slice(gp):
    with tifffile.TiffWriter(gp.folder / "a.tif") as file:
        file.write(STACK[0], metadata=None)
        file.write(STACK[0, ::4, ::4], subfiletype=1, metadata=None)
    assert np.array_equal(gp.read("a.tif"), STACK[:1])


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u00B5m", "spacing": 0.5}}, [5000]),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "nm", "spacing": 3}}, [5, 5, 30]),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, [1]),
        ({"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}}, [6500]),
        ({"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeXUnit": "\u00c5"}}, [2]),
        ({"resolution": (300, 300)}, [1]),
    ],
)
def test_pixel_sizes(gp, options, spacing):
    save(gp, STACK, **options)
    assert gp.read("a.tif", "f.spacing") == pytest.approx(spacing)


def test_an_unknown_unit_matters_only_if_the_spacing_is_used(gp):
    save(gp, STACK, imagej=True, resolution=(2, 2), metadata={"unit": "steps"})
    assert gp.read("a.tif").shape == STACK.shape
    gp.refuses(reading("a.tif", "f.spacing"), "unknown unit 'steps'")


@pytest.mark.parametrize("spacing", [[0.002], [0.02], [1.7], [3e9], [1.5, 1.5, 4.0]], ids=str)
def test_any_spacing_is_written_right(gp, spacing):
    path = gp.run({"outputs": {"y": {"value": "ones([2, 4, 5])", "file": "a.tif", "spacing": spacing}}}).directory
    assert tifffile.imread(path / "a.tif").shape == (2, 4, 5)
    assert gp.read(path / "a.tif", "f.spacing") == pytest.approx(spacing, rel=1e-5)
