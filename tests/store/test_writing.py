"""Outputs that are written batch by batch, and the memory that whole runs take."""

import sys

import h5py
import numpy as np
import pytest
import tifffile

from harness import listing, relative_error
from runs import STOPPED

STREAM = "poison stream"
VOLUME = "item[:, None, None] * 1.5 + reshape(arange(15), [5, 3])"
WANT = np.arange(7)[:, None, None] * 1.5 + np.arange(15).reshape(5, 3)
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.mark.gpu
@pytest.mark.parametrize("batch", [1, 3, 7, 8])
def test_every_file_is_as_if_written_whole(gp, batch):
    files = {name: f"volume.{name}" for name in ("mrc", "tif", "h5")} | {"numbered": "slice_#.h5"}
    outputs = {
        name: {"value": f"collect({VOLUME} + {i}, arange(7), {batch})", "file": file}
        for i, (name, file) in enumerate(files.items())
    }
    whole, streamed = (gp.run({"outputs": outputs}, debug=debug) for debug in ("", STREAM))
    for i, name in enumerate(files):
        assert np.array_equal(streamed.outputs[name], WANT + i)
    assert streamed.read("provenance/output_hashes") == whole.read("provenance/output_hashes")
    assert (streamed.directory / "volume.mrc").read_bytes() == (whole.directory / "volume.mrc").read_bytes()
    assert (streamed.directory / "volume.tif").read_bytes() == (whole.directory / "volume.tif").read_bytes()
    with h5py.File(streamed.directory / "volume.h5") as file, h5py.File(streamed.directory / "slice_7.h5") as last:
        assert file["h5"].chunks
        assert np.array_equal(file["h5"], WANT + 2)
        assert np.array_equal(last["numbered"], WANT[6] + 3)


def counting(rows, length, batch, **keys):
    """Each element is its own index, so none can land in another's place unseen."""
    value = f"collect(astype(item[:, None] * {length} + arange({length}), 'int32'), arange({rows}), {batch})"
    return {"outputs": {"x": {"value": value} | keys}}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("rows", "length", "batch"), [(19, 1_100_003, 9), (9000, 1001, 1700)], ids=["long rows", "batches that cut chunks"]
)
def test_large_batches_are_stopped_and_resumed(gp, rows, length, batch):
    recipe, want = counting(rows, length, batch, file="x.h5"), np.arange(rows * length).reshape(rows, length)
    gp.run(recipe, directory="run", debug="stream stop=2", status=STOPPED)
    done = gp.run(recipe, "--resume", directory="run", debug="stream")
    assert "computed again" not in done.stderr
    with h5py.File(done.directory / "x.h5") as file:
        assert np.array_equal(file["x"], want) and np.array_equal(done.outputs["x"], want)
    assert done.read("provenance/output_hashes") == gp.run(recipe, debug="").read("provenance/output_hashes")


@pytest.mark.heavy
@pytest.mark.slow
def test_more_chunks_than_are_worth_looking_up(gp):
    done = gp.run(counting(4200, 1 << 18, 64), debug="")
    with h5py.File(done.directory / "result.h5") as result:
        assert np.array_equal(result["outputs/x"][:, -1], np.arange(1, 4201) * (1 << 18) - 1)
    (done.directory / "result.h5").unlink()


@pytest.mark.gpu
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("megabytes", [2, 10, 16])
def test_a_disk_that_fills_behind_the_computation(gp, compressed, megabytes):
    noise = "collect(astype(uniform(-2e9, 2e9, [size(item), 1048576]), 'int32'), arange(6), 1)"
    recipe = {"outputs": {"x": {"value": noise, "compressed": compressed}}}
    first = gp.run(recipe, directory="run", debug="stream")
    before, full = first.outputs["x"], ["prlimit", f"--fsize={megabytes << 20}"]
    failed = gp.run(recipe, "--force", directory="run", debug="stream", prefix=full, status=1)
    assert "result.h5': File too large" in failed.stderr
    assert not list(first.directory.glob(".*.partial"))
    assert np.array_equal(first.outputs["x"], before)


@pytest.mark.gpu
def test_a_large_input_that_is_an_output_is_written_in_batches(gp):
    x = np.arange(40 * 500_000, dtype="float32").reshape(40, -1)
    recipe = {"inputs": gp.save(x=x), "outputs": {"part": "x[2:]"}}
    done = gp.run(recipe, debug="")
    with h5py.File(done.directory / "result.h5") as result:
        assert result["outputs/part"].chunks and np.array_equal(result["outputs/part"], x[2:])


@pytest.mark.parametrize("debug", ["", STREAM])
def test_compressed_outputs(gp, debug):
    values = {
        "smooth": "collect(item[:, None] * ones([70000]), arange(11), 3)",
        "noise": "astype(uniform(-2e9, 2e9, [9]), 'int32')",
        "flags": "arange(5) > 2",
        "number": "3",
    }
    plain = gp.run({"outputs": values}).outputs
    done = gp.run({"outputs": {name: {"value": x, "compressed": True} for name, x in values.items()}}, debug=debug)
    assert all(np.array_equal(done.outputs[name], plain[name]) for name in values)
    assert (done.directory / "result.h5").stat().st_size < plain["smooth"].nbytes / 10


def test_a_mistake_in_a_late_batch_leaves_the_earlier_run(gp):
    def recipe(count):
        return {"outputs": {"x": {"value": f"collect(ones([9, 2, 2])[item], arange({count}), 2)", "file": "x.mrc"}}}

    first = gp.run(recipe(9), directory="run", debug=STREAM)
    assert "index 9 is out" in gp.run(recipe(10), "--force", directory="run", status=2, debug=STREAM).stderr
    assert listing(first.directory) == ["report.html", "result.h5", "x.mrc"]
    assert first.outputs["x"].shape == (9, 2, 2)


def write_scan(path, views, rows, width):
    """A centred disc, of a radius that changes with the row. Returns the radii."""
    radii = width * (0.2 + 0.1 * np.sin(np.arange(rows)))
    chords = 2 * np.sqrt(np.maximum(radii[:, None] ** 2 - (np.arange(width) - (width - 1) / 2) ** 2, 0))
    with h5py.File(path, "w") as file:
        view = (50000 * np.exp(-chords / width)).astype("uint16")
        file.create_dataset("exchange/data", data=[view] * views, chunks=(1, rows, width), compression="gzip")
        file["exchange/data_white"] = np.full((2, rows, width), 50000, "uint16")
        file["exchange/data_dark"] = np.zeros((2, rows, width), "uint16")
        file["exchange/theta"] = np.linspace(0, 180, views, endpoint=False)
    return radii


@pytest.mark.gpu
def test_filtered_back_projection_for_any_slab(gp):
    radii = write_scan(gp.folder / "scan.h5", 90, 7, 64)
    distances = np.hypot(*np.meshgrid(*[np.arange(64) - 31.5] * 2))
    whole = gp.run("tomo_fbp", "--set=scan=scan.h5").outputs
    assert whole["centre"] == pytest.approx(31.5, abs=0.05)
    for image, radius in zip(whole["volume"], radii, strict=True):
        assert image[distances < radius - 2].mean() == pytest.approx(1 / 64, rel=0.02)
    for slab in (1, 3):
        done = gp.run("tomo_fbp", "--set=scan=scan.h5", f"--set=slab={slab}", "--set=volume_file=v.tif", debug=STREAM)
        assert relative_error(done.outputs["volume"], whole["volume"]) < 1e-6
        assert np.array_equal(tifffile.imread(done.directory / "v.tif"), done.outputs["volume"])


def peak_megabytes(gp, recipe, *flags, limits=()):
    done = gp.run(recipe, *flags, debug="", prefix=[*limits, sys.executable, "-c", PEAK])
    return done, int(done.stdout.split()[-1]) / 1024


@pytest.mark.heavy
@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(gp):
    frame, peaks = (np.arange(512 * 512) % 7).astype("uint16").reshape(512, 512), []
    for count in (4000, 40000):  # 2 and 20 GB
        with h5py.File(gp.folder / "large.h5", "w") as file:
            options = {"dtype": "uint16", "chunks": (1, 512, 512), "compression": "gzip"}
            chunk = file.create_dataset("one", data=frame[None], **options).id.read_direct_chunk((0, 0, 0))[1]
            frames = file.create_dataset("x", (count, 512, 512), **options)
            for i in range(count):
                frames.id.write_direct_chunk((i, 0, 0), chunk)
        total = f"collect(sum(x[item][:, ::64]), arange({count}), 32, reduce='sum')"
        recipe = {"inputs": {"x": {"file": "large.h5", "dataset": "x"}}, "outputs": {"total": total}}
        done, peak = peak_megabytes(gp, recipe)
        assert done.outputs["total"] == count * int(frame[::64].sum())
        peaks.append(peak)
    assert peaks[0] < 500
    assert peaks[1] < peaks[0] + 40


@pytest.mark.heavy
def test_a_volume_larger_than_the_memory_allowed(gp):
    write_scan(gp.folder / "scan.h5", 4, 500, 512)
    done, peak = peak_megabytes(
        gp,
        "tomo_fbp",
        "--set=scan=scan.h5",
        "--set=centre=255.5",
        "--set=volume_file=v.mrc",
        "--threads=2",
        limits=["prlimit", f"--data={300 << 20}"],
    )
    assert (done.directory / "v.mrc").stat().st_size == 1024 + (500 << 20)
    assert peak < 200
    for file in done.directory.iterdir():
        file.unlink()
