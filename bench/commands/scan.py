"""A whole reconstruction of a large scan, against plainly reading and writing as many bytes."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np

from timing import Engine, Figures, host_milliseconds

BLOCK_BYTES, COUNTS = 16 << 20, 50000


def write_scan(path: Path, views: int, rows: int, width: int) -> None:
    """Counts behind a cylinder off the axis, which attenuates by 1 / width for each pixel of its chords."""
    angles = np.linspace(0, np.pi, views, endpoint=False)
    offsets = np.arange(width) - (width - 1) / 2 - width / 20 * np.cos(angles)[:, None]
    chords = 2 * np.sqrt(np.maximum((width / 4) ** 2 - offsets**2, 0))
    with h5py.File(path, "w") as file:
        frames = file.create_dataset("exchange/data", (views, rows, width), "uint16")
        for view, line in enumerate(np.round(COUNTS * np.exp(-chords / width)).astype("uint16")):
            frames[view] = np.tile(line, (rows, 1))
        file["exchange/data_white"] = np.full((8, rows, width), COUNTS, "uint16")
        file["exchange/data_dark"] = np.zeros((4, rows, width), "uint16")
        file["exchange/theta"] = np.degrees(angles)


def copy(source: Path, target: Path, size: int) -> None:
    """Reads all of one file, then writes the other and syncs it, as a run does its result."""
    block = memoryview(bytearray(BLOCK_BYTES))
    with source.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass
    with target.open("wb") as file:
        for first in range(0, size, BLOCK_BYTES):
            file.write(block[: size - first])
        file.flush()
        os.fsync(file.fileno())


def check_volume(result: h5py.File, width: int) -> None:
    middle = slice(width // 2 - width // 10, width // 2 + width // 10)
    for row in (0, -1):
        if abs((density := width * result["outputs/volume"][row, middle, middle].mean()) - 1) > 0.01:
            raise ArithmeticError(f"the cylinder has {density} times its density")


def remove_run(engine: Engine) -> None:
    """So that neither side is timed while the disk still has work of the other's."""
    shutil.rmtree(engine.folder / "run")
    os.sync()


def whole_job(engine: Engine, views: int, rows: int, width: int) -> Figures:
    """The scan is in the page cache for both. A first run, on two slabs, compiles the kernels."""
    scan, copied = engine.folder / "scan.h5", engine.folder / "copied"
    write_scan(scan, views, rows, width)
    engine.run_shipped("tomo_fbp", scan=scan, rows=":32").close()
    remove_run(engine)
    ms = host_milliseconds(lambda: engine.run_shipped("tomo_fbp", scan=scan).close())
    with engine.last_result() as result:
        check_volume(result, width)
    size = (engine.folder / "run" / "result.h5").stat().st_size
    remove_run(engine)
    copy_ms = host_milliseconds(lambda: copy(scan, copied, size))
    scan.unlink()
    copied.unlink()
    return {"ms": round(ms), "copy_ms": round(copy_ms), "over_copy": round(ms / copy_ms, 2)}
