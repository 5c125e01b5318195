import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest

from harness import ROOT, relative_error, settings
from sphere import dense

SMALL = ["--set", "width=4", "--set", "reach=4"]


def write_fields(path, grid, shape, *, stored=lambda x: x, gaps=False):
    """Returns U, V and T as [3, levels, H, W]. `stored` turns the last two axes into the file's."""
    latitudes, longitudes = 90 - np.degrees(dense.colatitudes(grid, shape[0])), np.arange(shape[1]) * 360 / shape[1]
    lat, lon = np.meshgrid(latitudes, longitudes, indexing="ij")
    fields = 280 + np.cos(np.radians(lat)) * np.cos(np.radians(2 * lon + lat) + np.arange(12).reshape(3, 4, 1, 1))
    with h5py.File(path, "w") as file:
        file["lat"], file["lon"] = stored(lat)[:, 0].round(2), stored(lon)[0]
        for name, field in zip("UVT", fields, strict=True):
            missing = gaps & (np.random.default_rng(ord(name)).uniform(size=field.shape) < 0.7)
            file[name] = stored(np.where(missing, -999, field))[None].astype("float32")
            file[name].attrs["_FillValue"] = np.float32(-999)
    return fields


def test_the_order_of_rows_and_columns_in_the_file_changes_nothing(gp):
    orders = [lambda x: x, lambda x: x[..., ::-1, ::-1], lambda x: np.concatenate([x, x[..., :1]], -1)]
    results = []
    for order in orders:
        write_fields(gp.folder / "fields.nc", "lobatto", (13, 24), stored=order)
        results.append(gp.run("sphere_inpaint", "--set", "fields=fields.nc", "--set", "iterations=3", *SMALL).outputs)
    assert all(np.array_equal(result["filled"], results[0]["filled"]) for result in results)


@pytest.mark.gpu
def test_trained_weights_fill_the_gaps_of_a_field_on_any_grid(gp):
    write_fields(gp.folder / "fields.nc", "legendre_gauss", (16, 32))
    trained = gp.run("sphere_inpaint", "--set", "fields=fields.nc", "--set", "iterations=60", *SMALL)
    applying = ["--set", "fields=fields.nc", "--set", f"weights={trained.directory / 'result.h5'}", *SMALL]
    again = gp.run("sphere_inpaint", *applying)
    assert again.outputs["held_out_error"] == trained.outputs["held_out_error"] and not again.history
    gp.refuses("sphere_inpaint", "trained with another reach", *applying, "--set", "reach=2.5")
    gp.refuses("sphere_inpaint", "weights are for 3 field.*names", *applying, "--set", "names=U,V")
    for grid, shape in zip(dense.GRIDS, [(19, 36), (20, 35), (17, 32), (25, 40), (18, 36)], strict=True):
        whole = write_fields(gp.folder / "fields.nc", grid, shape, gaps=True)
        filled = gp.run("sphere_inpaint", *applying).outputs["filled"]
        assert relative_error(filled - 280, whole - 280) < 0.3, grid


@pytest.mark.parametrize(("names", "levels"), [("sst", ()), ("sst", (3,)), ("a,b", ()), ("a,b,c,d", (2, 1))])
def test_any_named_fields_are_filled_with_or_without_levels(gp, names, levels):
    """As climate products are saved: cell centres, south first, from 180 degrees west, in packed shorts."""
    lat, lon, axes = np.arange(-85, 90, 10), np.arange(-175, 180, 10), ["time", "depth"][: len(levels)]
    rng, truths = np.random.default_rng(0), {}
    with netCDF4.Dataset(gp.folder / "fields.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, values in [*zip(axes, map(np.arange, levels), strict=True), ("lat", lat), ("lon", lon)]:
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", name)[:] = values
        for n, name in enumerate(names.split(",")):
            phase = rng.uniform(0, 6, (*levels, 1, 1))
            truth = 10 * n + np.cos(np.radians(lat[:, None])) * np.cos(np.radians(lon + lat[:, None]) + phase)
            variable = file.createVariable(name, "i2", (*axes, "lat", "lon"), fill_value=-32767)
            variable.scale_factor, variable.add_offset = 1e-4, 10.0 * n
            variable[:] = np.ma.array(truth, mask=rng.random(truth.shape) < 0.2)
            truths[name] = truth[..., ::-1, :].reshape(-1, 18, 36) if levels else truth[::-1]
    finished = gp.run("sphere_inpaint", *settings(fields="fields.nc", names=names, iterations=20), *SMALL)
    with netCDF4.Dataset(finished.directory / "filled.nc") as file:
        assert list(file.variables) == ["lat", "lon", *truths]
        assert np.array_equal(file["lat"][:], lat[::-1]) and np.array_equal(file["lon"][:], lon)
        for name, truth in truths.items():
            assert file[name].shape == truth.shape
            assert np.sqrt(np.mean((file[name][:] - truth) ** 2)) < 0.1 * truth.std(), name


def write_waves(path, rows, missing):
    """Returns 6 levels of T, on cell centres."""
    lat, lon = 90 - (np.arange(rows) + 0.5) * 180 / rows, np.arange(2 * rows) * 180 / rows
    y, x = np.radians(lat[:, None]), np.radians(lon)
    whole = 280 + 2 * np.sin(y) + np.cos(y) ** 3 * np.cos(3 * x + 2 * y + np.arange(6)[:, None, None])
    with h5py.File(path, "w") as file:
        file["lat"], file["lon"], file["T"] = lat, lon, np.where(missing, np.nan, whole)
    return whole


def test_a_few_gaps_are_filled_no_worse_than_many(gp):
    """The network is trained on a quarter of the points, and must not be thrown by seeing nearly all."""
    gaps = np.random.default_rng(0).random((6, 24, 48)) < 0.05
    whole = write_waves(gp.folder / "fields.nc", 24, gaps)
    outputs = gp.run("sphere_inpaint", *settings(fields="fields.nc", names="T", iterations=150, width=4)).outputs
    assert outputs["held_out_error"] < outputs["local_mean_error"]
    assert np.sqrt(np.mean((outputs["filled"] - whole)[gaps] ** 2)) < outputs["held_out_error"] * whole.std()
    assert np.array_equal(outputs["filled"][~gaps], whole[~gaps].astype("float32"))


def test_a_wide_gap_follows_the_nearest_data(gp):
    gaps = np.zeros((6, 24, 48), bool)
    gaps[:, 16:] = gaps[:, 6, 10] = True
    whole = write_waves(gp.folder / "fields.nc", 24, gaps)
    finished = gp.run("sphere_inpaint", *settings(fields="fields.nc", names="T", iterations=20, width=4))
    filled = finished.outputs["filled"]
    y, x = np.meshgrid(np.radians(90 - (np.arange(24) + 0.5) * 7.5), np.radians(np.arange(48) * 7.5), indexing="ij")
    places = np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)], axis=-1)
    weights = np.cos(y)[~gaps[0]] / (1.02 - places[19:] @ places[~gaps[0]].T) ** 2
    means = np.einsum("hwp,lp->lhw", weights, whole[:, ~gaps[0]]) / weights.sum(axis=-1)
    assert abs(filled[:, 19:] - means).max() < 0.05 * whole.std()
    assert abs(filled - whole)[:, :17].max() < whole.std() and filled.min() > whole[~gaps].min() - 1e-3
    assert "missing values are beyond the reach of the network" in finished.stderr


def test_reach_follows_the_grid_or_the_weights(gp):
    write_waves(gp.folder / "coarse.nc", 16, False)
    write_waves(gp.folder / "fine.nc", 32, False)
    trained = gp.run("sphere_inpaint", *settings(fields="coarse.nc", names="T", iterations=1, width=2))
    applied = gp.run("sphere_inpaint", *settings(fields="fine.nc", names="T", weights=trained.directory / "result.h5"))
    assert trained.outputs["reach"] == applied.outputs["reach"] == 4


def test_named_fields_may_come_from_a_file_for_each_day(gp):
    for day in 1, 2:
        fields = write_fields(gp.folder / f"day_{day}.nc", "lobatto", (13, 24))
    recipe = {
        "params": {"names": ["T", "U"]},
        "inputs": {"fields": {"file": "day_*.nc", "dataset": "${names}"}},
        "outputs": {"y": "reshape(stack(fields), [2, 2, 4, 13, 24])"},
    }
    assert relative_error(gp.run(recipe).outputs["y"], np.stack([fields[[2, 0]]] * 2, 1)) < 1e-7


def test_regrid_can_take_the_place_of_sphere_field(gp):
    write_fields(gp.folder / "fields.nc", "equiangular", (21, 24), stored=lambda x: x[..., 1:-1, :])
    globe = "regrid(by_level, latitudes, longitudes, shape=[12, 24], grid='equiangular_centred')"
    recipe = {"include": "sphere_inpaint", "graph": {"globe": globe}}
    finished = gp.run(recipe, *settings(fields="fields.nc", iterations=2), *SMALL)
    with netCDF4.Dataset(finished.directory / "filled.nc") as file:
        assert np.array_equal(file["lat"][:], np.arange(82.5, -90, -15))
        assert file["T"].shape == (4, 12, 24) and abs(file["T"][:] - 280).max() < 1.5


def test_a_name_that_the_file_lacks_is_refused(gp):
    write_fields(gp.folder / "fields.nc", "lobatto", (13, 24))
    listed = "has no dataset /W; it has T, U, V, lat, lon. Set the param "
    gp.refuses("sphere_inpaint", listed + "'names'", *settings(fields="fields.nc", names="U,W"))
    gp.refuses("sphere_inpaint", listed + "'v'.*`names`", *settings(fields="fields.nc", v="W"))


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.slow
def test_training_follows_the_peer_on_measured_winds(gp, shared):
    fields, job = shared / "data/sphere/nc4uvt.nc", shared / "data/sphere/inpaint_job.h5"
    files = ["--set", f"fields={fields}", "--set", f"job={job}"]
    finished = gp.run("sphere_inpaint", *files, debug="")
    applied = gp.run("sphere_inpaint", *files, "--set", f"weights={job}", "--set", "weights_group=/trained").outputs
    with h5py.File(job) as peer:
        assert abs(finished.history["train"]["loss"] / peer["peer/loss"] - 1).max() < 1e-3
        hidden = peer["masks"][32, 0] == 0
        level = (applied["filled"][:, 1] - peer["mean"][1][:, None, None]) / peer["std"][1][:, None, None]
        assert relative_error(level[:, hidden], peer["peer/y_level1_mask32"][0][:, hidden]) < 1e-5
    assert round(float(finished.outputs["held_out_error"]), 4) == round(float(applied["held_out_error"]), 4) == 0.0997


def test_a_model_exported_from_torch_harmonics_gives_the_same_outputs(gp, monkeypatch):
    th = pytest.importorskip("torch_harmonics")
    import torch

    fine, coarse = (12, 24), (6, 12)
    model = torch.nn.Sequential(
        th.DiscreteContinuousConvS2(2, 4, fine, coarse, (3, 4), basis_norm_mode="support", grid_in="lobatto", groups=2),
        th.NeighborhoodAttentionS2(4, coarse, coarse, num_heads=2, use_qknorm=True),
        th.DiscreteContinuousConvTransposeS2(4, 3, coarse, fine, (2, 2), "harmonic"),
    )
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    monkeypatch.syspath_prepend(ROOT / "scripts")
    __import__("export_weights").export_model(model, gp.folder / "model.h5")
    torch.save({"epoch": 3, "state_dict": model.state_dict()}, gp.folder / "model.pt")
    subprocess.run([sys.executable, ROOT / "scripts/export_weights.py", "model.pt", "w.h5"], cwd=gp.folder, check=True)

    x, y = torch.randn(1, 2, *fine), "x"
    for n, op in enumerate(["disco_conv", "sphere_attention_layer", "disco_conv_transpose"]):
        y = f"{op}({y}, **saved.weights.layer_{n}, **model.tables.layer_{n})"
    inputs = gp.save(x=x.numpy()) | {"model": {"file": "model.h5"}, "saved": {"file": "w.h5"}}
    assert (
        relative_error(gp.run({"inputs": inputs, "outputs": {"y": y}}).outputs["y"], model(x).detach().numpy()) < 1e-5
    )
