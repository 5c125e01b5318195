"""A folder or a pattern as one input, and an output as numbered files."""

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile

from harness import listing, reading
from io_files import mrc_bytes

FRAMES = np.arange(12 * 24, dtype="u2").reshape(12, 4, 6)
WRITERS = {
    "tif": tifffile.imwrite,
    "npy": np.save,
    "fortran.npy": lambda path, image: np.save(path, np.asfortranarray(image)),
    "mrc": lambda path, image: path.write_bytes(mrc_bytes(image[None], 2, mode=6)),
    "turned.mrc": lambda path, image: path.write_bytes(mrc_bytes(image[None], axes=(2, 1, 3))),
}


def save(gp, name="scan/proj_{}.tif", frames=FRAMES, write=tifffile.imwrite):
    (gp.folder / name).parent.mkdir(exist_ok=True)
    for i in np.random.default_rng(0).permutation(len(frames)):
        write(gp.folder / name.format(i + 1), frames[i])


@pytest.mark.gpu
@pytest.mark.parametrize("kind", WRITERS)
def test_images_stack_in_natural_order_and_stream(gp, kind):
    save(gp, "scan/proj_{}." + kind, write=WRITERS[kind])
    parts = {"y": "f.data", "part": "f.data[2::3, 1:3]", "picked": "collect(f.data[item], [11, 1, 2, 9, 0], batch=2)"}
    got = gp.run(reading("scan") | {"outputs": parts}, debug="stream").outputs
    assert np.array_equal(got["y"], FRAMES) and np.array_equal(got["part"], FRAMES[2::3, 1:3])
    assert np.array_equal(got["picked"], FRAMES[[11, 1, 2, 9, 0]])


@pytest.mark.parametrize(
    "numbers",
    [
        "_-6 _-3.5 _0 _0.25 _0.5 _+10",
        "-6.00 -3.00 0.00 3.00",
        "-1 -2 -010 -11",
        "1.9 1.10 2.1",
        "1_z2 1_z10 2_z1 10_z1",
    ],
)
def test_numbers_in_names_count_by_their_values(gp, numbers):
    for i, number in enumerate(numbers.split()):
        np.save(gp.folder / f"tilt{number}.npy", [i])
    assert gp.read("tilt*.npy", "f.data[:, 0]", gaps=True).tolist() == list(range(len(numbers.split())))


def test_volumes_and_datasets_stack_too(gp):
    for i, volume in enumerate(FRAMES.reshape(3, 4, 4, 6)):
        with h5py.File(gp.folder / f"part_{['1', '02', '10'][i]}.h5", "w") as file:
            file.create_dataset("d", data=volume, compression="gzip")
    picked = gp.read("part_*.h5", "collect(f[item], [2, 0, 1], 2)", {"debug": "stream"}, dataset="d")
    assert np.array_equal(picked, FRAMES.reshape(3, 4, 4, 6)[[2, 0, 1]])
    gp.refuses(reading("part_*.h5", "f.d"), "say with 'dataset'")


def test_a_folder_passes_over_logs_but_not_over_flats(gp):
    save(gp, "run [1]/proj_{}.tif")
    for name in "scan.log", "Thumbs.db", "._proj_1.tif", *(f"proj_{i}.tif.txt" for i in range(13)):
        gp.write(f"run [1]/{name}", "text")
    assert np.array_equal(gp.read("run [1]"), FRAMES)
    save(gp, "run [1]/flat_{}.tif", FRAMES[:2])
    gp.refuses(reading("run [1]"), r"flat_1.tif' is not named like .* such as 'run \[1\]/proj_\*.tif'")
    assert np.array_equal(gp.read("run [1]/proj_*.tif"), FRAMES)


def test_files_that_do_not_belong_together(gp):
    gp.refuses(reading("*.tif"), "no file matches")
    save(gp)
    tifffile.imwrite(gp.folder / "scan/proj_4.tif", FRAMES[3], resolution=(5, 5), resolutionunit="centimeter")
    assert np.array_equal(gp.read("scan"), FRAMES)
    gp.refuses(reading("scan", "f.spacing"), "differ in their spacing, from 'scan/proj_4.tif'")
    tifffile.imwrite(gp.folder / "scan/proj_4.tif", FRAMES[3].T)
    gp.refuses(reading("scan"), r"'scan/proj_4.tif' has shape \[1, 6, 4\]")


@pytest.mark.parametrize("numbers", ["1 2 3 5 6", "00 10 20 40 50", "-6 -3 0 6 9", "0.5 1.0 1.5 2.5 3.0"])
def test_a_lost_file_is_refused_unless_gaps_are_meant(gp, numbers):
    names = [f"tilt_{number}.npy" for number in numbers.split()]
    for i, name in enumerate(names):
        np.save(gp.folder / name, [i])
    gp.refuses(reading("tilt*.npy"), f"skip from '{names[2]}' to '{names[3]}'")
    assert gp.read("tilt*.npy", "f.data[:, 0]", gaps=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("numbers", ["0.5 1.0 1.5 2.0", "1 2 4 8 16", "100 207 314 422 529", "1_8 1_9 2_8 2_9"])
def test_other_numberings_have_no_gap(gp, numbers):
    for number in numbers.split():
        np.save(gp.folder / f"tilt_{number}.npy", [0])
    assert len(gp.read("tilt*.npy")) == len(numbers.split())


def test_losing_a_file_changes_the_run(gp):
    save(gp)
    recipe = reading("scan/*.tif", "sum(f.data)")
    gp.run(recipe, directory="out")
    gp.command("rerun", "out", "-o", "again")
    (gp.folder / "scan/proj_12.tif").unlink()
    assert "'scan/*.tif' has changed" in gp.run(recipe, "--resume", directory="out", status=2).stderr


def from_hdf5(path):
    with h5py.File(path) as file:
        assert file["y"].attrs["spacing"] == 2.5
        return file["y"][()]


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "stream"])
@pytest.mark.parametrize(
    ("extension", "load", "compressed"),
    [("tif", tifffile.imread, False), ("mrc", mrcfile.read, False), ("h5", from_hdf5, False), ("h5", from_hdf5, True)],
)
def test_numbered_outputs_are_padded_and_streamed(gp, debug, extension, load, compressed):
    output = {"value": "collect(a[item], arange(12), batch=5)", "file": f"s/z_###.{extension}", "spacing": "sqrt(6.25)"}
    done = gp.run({"inputs": gp.save(a=FRAMES), "outputs": {"y": output | {"compressed": compressed}}}, debug=debug)
    assert listing(done.directory / "s") == [f"z_{i:03}.{extension}" for i in range(1, 13)]
    assert np.array_equal([load(done.directory / "s" / name) for name in listing(done.directory / "s")], FRAMES)
    assert np.array_equal(done.outputs["y"], FRAMES)


@pytest.mark.heavy
def test_a_folder_to_numbered_files_in_less_memory_than_it_fills(gp):
    frames = [np.full((512, 512), i % 200, "u1") for i in range(600)]
    save(gp, frames=frames, write=lambda path, image: tifffile.imwrite(path, image, compression="zlib"))
    recipe = reading("scan", {"value": "collect(f.data[item], arange(600), 4)", "file": "#.tif", "compressed": True})
    done = gp.run(recipe, "--threads=2", "--device=cpu", debug="", prefix=["prlimit", f"--data={400 << 20}"])
    assert (tifffile.imread(done.directory / "600.tif") == 199).all()
    for path in done.directory.glob("*.tif"):
        path.unlink()
