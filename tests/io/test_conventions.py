"""Packed and missing values, against netCDF4-python."""

import netCDF4
import numpy as np
import pytest

from harness import reading

# The dtype, the stored values, how many more are never written, the fill value, and the attributes.
VARIABLES = {
    "unsigned": ("i2", [100, 40000, 65535], 0, -1, {"_Unsigned": "true", "scale_factor": 0.5}),
    "unsigned_big": (">i2", [100, 40000, 32769], 0, None, {"_Unsigned": "true"}),
    "unsigned_range": ("i1", [1, 200, 251], 0, None, {"_Unsigned": "true", "valid_range": np.array([2, -6], "i1")}),
    "range": (
        "f4",
        [0.1, 0.09, 0.7, 0.71],
        1,
        None,
        {"valid_range": np.array([0.1, 0.7], "f4"), "valid_min": np.float32(0.5)},
    ),
    "least": ("f8", [0, -1e300, 1e9], 0, None, {"valid_min": 0.0}),
    "greatest_packed": ("i2", [-5, 100, 101], 0, None, {"valid_max": np.int16(100), "scale_factor": 10.0}),
    "unwritten_short": ("i2", [700], 2, None, {"scale_factor": 0.01, "add_offset": 273.0}),
    "unwritten_int": ("i4", [700], 2, None, {"add_offset": 1.0}),
    "unwritten_byte": ("i1", [70], 2, None, {"scale_factor": 2.0}),
    "huge_fill": ("f8", [280], 1, -1.7e308, {}),
    "near_its_fill": ("f8", [-9999.00001], 1, -9999, {}),
}
kinds = pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])


def save(gp, kind, variables):
    with netCDF4.Dataset(gp.folder / "a.nc", "w", format=kind) as file:
        for name, (dtype, stored, unwritten, fill, attributes) in variables.items():
            file.createDimension(f"{name}_x", len(stored) + unwritten)
            order = "big" if dtype[0] == ">" and kind == "NETCDF4" else "native"
            own = dtype if order == "big" else dtype.lstrip(">")
            variable = file.createVariable(name, own, f"{name}_x", fill_value=fill, endian=order)
            variable.setncatts(attributes)
            variable.set_auto_maskandscale(False)
            variable[: len(stored)] = np.array(stored).astype(own)


@kinds
def test_what_netcdf4_python_masks_is_nan(gp, kind):
    save(gp, kind, VARIABLES)
    got = gp.run(reading("a.nc") | {"outputs": {name: f"f.{name}" for name in VARIABLES}}).outputs
    with netCDF4.Dataset(gp.folder / "a.nc") as file:
        for name in VARIABLES:
            np.testing.assert_allclose(got[name], np.ma.filled(file[name][:].astype("f8"), np.nan), 1e-6, err_msg=name)


@kinds
def test_plain_integers_have_no_nan_to_be(gp, kind):
    save(gp, kind, {"whole": ("i2", [1, 2], 0, None, {}), "gap": ("i2", [1], 1, None, {})})
    assert gp.read("a.nc", "f.whole").dtype == "i4"
    gp.refuses(reading("a.nc", "f.gap"), "-32767, netCDF's mark for what was never written")
    np.testing.assert_equal(gp.read("a.nc", "f.gap", dtype="float32"), [1, np.nan])


@kinds
def test_a_value_beyond_float32_is_refused(gp, kind):
    save(gp, kind, {"v": ("f8", [1e300], 0, None, {})})
    gp.refuses(reading("a.nc", "f.v"), "beyond the range of float32")
