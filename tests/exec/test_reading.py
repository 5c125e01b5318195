"""Indexed inputs are read in parts. The debug word `stream` makes the smallest files take that way, in tiny loads."""

import itertools

import h5py
import numpy as np
import pytest

STREAM = "poison stream"
RAMP = np.arange(24 * 10 * 6).reshape(24, 10, 6) % 120


def store(gp, array, name="x", **options):
    with h5py.File(gp.folder / f"{name}.h5", "w") as file:
        file.create_dataset(name, data=array, **options)
    return {name: {"file": f"{name}.h5", "dataset": name}}


LAYOUTS = {
    "contiguous": {},
    "chunked": {"chunks": (5, 3, 4)},
    "gzip": {"chunks": (1, 10, 6), "compression": "gzip"},
    "shuffled gzip": {"chunks": (5, 3, 4), "compression": "gzip", "shuffle": True},
    "lzf": {"chunks": (7, 10, 6), "compression": "lzf"},
    "checked lzf": {"chunks": (7, 4, 6), "compression": "lzf", "shuffle": True, "fletcher32": True},
}
# What is collected for each batch, and the number of items.
PICKS = {
    "x[item]": 24,
    "x[-1 - item]": 24,
    "x[1::3, 2:9:2, ::-1][item]": 8,
    "transpose(x[:, item], [1, 0, 2])": 10,
    "transpose(x[3:, :, item], [2, 0, 1])": 6,
    "transpose(x, [1, 2, 0])[item]": 10,
    "reshape(x, [-1, 6])[item]": 240,
    "reshape(x, [8, -1])[item]": 8,
    "reshape(x, [5, -1])[item]": 5,
    "reshape(x[2], [-1])[item]": 60,
    "x[item // 10, item % 10]": 240,
}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("layout", "dtype"),
    [
        *zip(LAYOUTS, itertools.repeat("uint16")),
        *zip(itertools.repeat("shuffled gzip"), ["bool", "int8", "uint8", ">i2", "uint32", "float32", "complex64"]),
    ],
)
def test_any_indexing_of_any_layout(gp, layout, dtype):
    x = (RAMP - 20).astype(dtype)
    items = {pick: np.random.default_rng(count).integers(0, count, count + 1) for pick, count in PICKS.items()}
    outputs = {f"out{i}": f"collect({pick}, {items[pick].tolist()}, batch=4)" for i, pick in enumerate(PICKS)}
    outputs |= {"constant": "x[[[3, -1], [4, 5]]]", "whole": "x"}
    got = gp.run({"inputs": store(gp, x, **LAYOUTS[layout]), "outputs": outputs}, debug=STREAM).outputs
    for i, pick in enumerate(PICKS):
        assert np.array_equal(got[f"out{i}"], eval(pick, vars(np) | {"x": x, "item": items[pick]})), pick
    assert np.array_equal(got["constant"], x[np.array([[3, -1], [4, 5]])])
    assert np.array_equal(got["whole"], x)


def training(inputs, batch, **stage):
    loss = "mean((w * x[item] - 1)^2) + mean(abs(y[item] - w)) + mean(x[(item + 1) % 24] * w)"
    stages = [{"minimize": loss, "optimizer": "adam", "items": "arange(23)", "batch": batch, "epochs": 3} | stage]
    return {"inputs": inputs, "variables": {"w": {"init": "ones([10, 6])"}}, "stages": stages, "outputs": {"w": "w"}}


@pytest.mark.gpu
@pytest.mark.parametrize("batch", [1, 5, 23])
def test_training_gives_the_same_bits_held_streamed_or_cached(gp, batch):
    inputs = store(gp, RAMP.astype("uint8"), **LAYOUTS["gzip"]) | store(gp, RAMP[::-1] / 7, "y")
    recipe = training(inputs, batch, shuffle=True)
    results = [gp.run(recipe, debug=debug).outputs["w"] for debug in ("", STREAM, f"{STREAM} uncached")]
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


@pytest.mark.gpu
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_two_inputs_stay_in_step(gp, threads):
    ramp = np.arange(64)[:, None] * np.ones(50, "int32")
    inputs = store(gp, ramp, chunks=(3, 50), compression="gzip") | store(gp, 1000 * ramp, "y")
    outputs = {f"sum{batch}": f"collect(x[item] + y[item], arange(64), {batch})" for batch in range(1, 21)}
    for got in gp.run({"inputs": inputs, "outputs": outputs}, "--threads", threads, debug=STREAM).outputs.values():
        assert np.array_equal(got, 1001 * ramp)


@pytest.mark.gpu
def test_a_collect_within_a_stage_reads_again_at_each_step(gp):
    stage = {"minimize": "(w - collect(sum(x[item] * step), arange(24), 5, reduce='sum') / 1e6)^2", "optimizer": "sgd"}
    recipe = {"inputs": store(gp, RAMP), "variables": {"w": {"init": 1}}, "outputs": {"w": "w"}}
    recipe["stages"] = [stage | {"steps": 4}]
    assert gp.run(recipe, debug=STREAM).outputs["w"] == gp.run(recipe).outputs["w"]


def test_a_shuffle_keeps_to_a_few_large_chunks_at_a_time(gp):
    x = (np.arange(203)[:, None] * np.ones(32)).astype("uint16")  # a load holds 32 rows, and a chunk 8
    stage = {"name": "look", "minimize": "w^2", "optimizer": "sgd", "items": "arange(203)", "batch": 1, "epochs": 2}
    stage |= {"shuffle": True, "log": {"seen": "max(x[item])", "asked": "item[0]"}}
    inputs = store(gp, x, chunks=(8, 32), compression="gzip")
    history = gp.run({"inputs": inputs, "variables": {"w": {"init": 1}}, "stages": [stage]}, debug=STREAM).history
    assert np.array_equal(history["look"]["seen"], history["look"]["asked"])
    first, second = history["look"]["seen"].reshape(2, 203)
    assert sorted(first) == sorted(second) == list(range(203))
    assert np.mean(first == second) < 0.1
    assert np.mean(abs(np.diff(first)) == 1) < 0.2
    assert max(len(set(first[start : start + 32] // 8)) for start in range(0, 203, 32)) == 4


def test_slabs_of_a_scan_in_plain_chunks_read_it_once(gp):
    x = np.random.default_rng(0).integers(0, 60000, (8, 512, 2048), dtype="uint16")
    slabs = "collect(sum(x[:, item], axis=[0, 2]), arange(512), 16)"
    recipe = {"inputs": store(gp, x, chunks=(1, 512, 2048)), "outputs": {"sums": slabs}}
    done = gp.run(recipe, debug="stream", prefix=["sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh"])
    assert np.array_equal(done.outputs["sums"], x.sum(axis=(0, 2)))
    assert x.nbytes < int(done.stdout.split()[-1]) < 4 * x.nbytes  # once more for its hash


def test_a_virtual_dataset_and_an_external_link(gp):
    layout = h5py.VirtualLayout(RAMP.shape, "uint16")
    for half in (0, 1):
        store(gp, RAMP[half::2].astype("uint16"), f"part{half}", compression="lzf")
        layout[half::2] = h5py.VirtualSource(f"part{half}.h5", f"part{half}", (12, 10, 6))
    with h5py.File(gp.folder / "all.h5", "w") as file:
        file.create_virtual_dataset("joined", layout)
        file["linked"] = h5py.ExternalLink("part1.h5", "part1")
    outputs = {"a": "collect(f.joined[item], arange(24), 5)", "b": "collect(f.linked[item], arange(12), 5)"}
    got = gp.run({"inputs": {"f": {"file": "all.h5"}}, "outputs": outputs}, debug=STREAM).outputs
    assert np.array_equal(got["a"], RAMP)
    assert np.array_equal(got["b"], RAMP[1::2])


@pytest.mark.parametrize("index", ["item", "item + 0 * item"])
def test_an_index_beyond_the_file(gp, index):
    recipe = {"inputs": store(gp, RAMP), "outputs": {"y": f"collect(x[{index}], arange(25), 2)"}}
    done = gp.run(recipe, status=2, debug=STREAM)
    assert "index 24 is out of range" in done.stderr
    assert not list(done.directory.glob("*"))


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_a_damaged_chunk(gp, compression):
    inputs = store(gp, RAMP, chunks=(2, 10, 6), compression=compression)
    with h5py.File(gp.folder / "x.h5", "r+") as file:
        file["x"].id.write_direct_chunk((20, 0, 0), file["x"].id.read_direct_chunk((20, 0, 0))[1][:-9])
    done = gp.run({"inputs": inputs, "outputs": {"y": "collect(x[item], arange(24), 2)"}}, status=2, debug=STREAM)
    assert "cannot read /x in x.h5: the file is damaged" in done.stderr
