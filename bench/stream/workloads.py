"""Streaming 512 MiB of gzipped counts, by the wall clock, from the page cache.

An epoch's time is the difference between a long and a short run, which leaves out starting and ending.
"""

import time
import zlib
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np

from timing import Engine, Figures, Workload, relative_difference

FRAMES, DISTINCT, SIDE, EXTRA_EPOCHS = 16384, 64, 128, 8


@cache
def scan(folder: Path) -> tuple[Path, int]:
    """The file, and the sum of its counts."""
    patterns = np.random.default_rng(0).poisson(12, (DISTINCT, SIDE, SIDE)).astype("uint16")
    chunks = [zlib.compress(pattern.tobytes(), 4) for pattern in patterns]
    with h5py.File(folder / "frames.h5", "w") as file:
        frames = file.create_dataset("frames", (FRAMES, SIDE, SIDE), "u2", chunks=(1, SIDE, SIDE), compression="gzip")
        for i in range(FRAMES):
            frames.id.write_direct_chunk((i, 0, 0), chunks[i % DISTINCT])
    return folder / "frames.h5", int(patterns.sum()) * FRAMES // DISTINCT


@cache
def epoch_ms(program: Path, device: str, folder: Path, slices: int, debug: str) -> float:
    engine, (file, total) = Engine(program, device, folder, folder, debug), scan(folder)
    seconds = []
    for epochs in (2, 2, 2 + EXTRA_EPOCHS):  # the first fills the kernel cache
        start = time.perf_counter()
        with engine.run("stream/epoch", file=file, slices=slices, epochs=epochs) as result:
            seconds.append(time.perf_counter() - start)
            if result["outputs/total"][()] != total:
                raise ArithmeticError("the counts that were read do not add up")
    return round(1e3 * (seconds[2] - seconds[1]) / EXTRA_EPOCHS, 1)


def reading(engine: Engine) -> Figures:
    return {"ms": epoch_ms(engine.program, engine.device, engine.folder, 0, "uncached")}


def h5py_reading(engine: Engine) -> Figures:
    (path, total), seconds, counted = scan(engine.folder), 0.0, 0
    with h5py.File(path) as file:
        for first in range(0, FRAMES, 512):
            start = time.perf_counter()
            frames = file["frames"][first : first + 512]
            seconds += time.perf_counter() - start
            counted += int(frames.sum())
    difference = relative_difference(counted, total)
    return {"peer": f"h5py {h5py.__version__}", "peer_ms": round(1e3 * seconds), "peer_difference": difference}


def streamed_epoch(engine: Engine, slices: int) -> Figures:
    timed = partial(epoch_ms, engine.program, engine.device, engine.folder)
    both, read, computed = timed(slices, "uncached"), timed(0, "uncached"), timed(slices, "")
    return {"ms": both, "reading_ms": read, "computing_ms": computed, "of_larger": round(both / max(read, computed), 3)}


WORKLOADS = {"read_gzip": Workload(reading, h5py_reading)} | {
    f"stream_{slices}_slices": Workload(partial(streamed_epoch, slices=slices)) for slices in (1, 6)
}
