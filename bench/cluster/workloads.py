"""What ranks gain, and what checkpoints cost."""

from dataclasses import replace
from functools import partial

import h5py

from timing import CORES, Engine, Figures, Workload

LARGE_GRID = "192,192,192"
FOUND_ALONE: dict[str, list[bytes]] = {}  # by device, so that the merges share one run to compare with


def search(engine: Engine, ranks: int, threads: int, **params: object) -> h5py.File:
    launcher = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks))
    files = {"map": engine.data_file("fit/groel-11.5A.mrc.gz"), "model": engine.data_file("fit/1oel_A.pdb")}
    flags = ("--profile", f"--threads={max(1, threads)}")
    return replace(engine, launcher=launcher).run("cluster/search", *flags, checked="false", **files, **params)


def milliseconds(result: h5py.File, word: str) -> float:
    table = result["profile/kernels"]
    rows = zip(table["label"].asstr(), table["seconds"], strict=True)
    return round(1e3 * max(float(seconds) for label, seconds in rows if word in label), 1)


def hashes(result: h5py.File) -> list[bytes]:
    return [result[f"provenance/output_hashes/best/{name}"][()] for name in ("score", "index")]


def two_ranks(engine: Engine, **params: object) -> Figures:
    """Of the search alone, with its merging. With a quarter of the threads each, two ranks have whole cores."""
    results = (search(engine, ranks, CORES // 4, **params) for ranks in (1, 2))
    (alone, want), (shared, got) = ((milliseconds(result, "lcc_search"), hashes(result)) for result in results)
    return {"ms": shared, "one_rank_ms": alone, "error": float(got != want)}


def merge(ranks: int, engine: Engine) -> Figures:
    """From the end of the slowest rank's rotations until the result is on the device. Every rank has some."""
    params = {"stretched": LARGE_GRID, "angle": 15}
    if engine.device not in FOUND_ALONE:
        FOUND_ALONE[engine.device] = hashes(search(engine, 1, CORES, **params))
    result = search(engine, ranks, CORES // ranks, **params)
    return {
        "ms": milliseconds(result, "merging among ranks"),
        "error": float(hashes(result) != FOUND_ALONE[engine.device]),
    }


def checkpoint(engine: Engine) -> Figures:
    """The longest stall in 15 s of steps with a checkpoint every 3 s, and the longest write beside them."""
    step_seconds = engine.run("cluster/checkpoint", "--profile", iterations=12)["profile/step_seconds/timed"][()]
    result = engine.run("cluster/checkpoint", "--profile", "--checkpoint-every=3", iterations=round(15 / step_seconds))
    costs = {name: column[:-1] for name, column in result["profile/checkpoints"].items()}  # the last ends the stage
    if not costs["background_seconds"].any():
        raise ArithmeticError("no checkpoint was written whole in the background")
    return {
        "ms": round(1e3 * costs["stall_seconds"].max()),
        "background_ms": round(1e3 * costs["background_seconds"].max()),
        "snapshot_mib": int(costs["snapshot_bytes"].max()) >> 20,
        "checkpoints": len(costs["stall_seconds"]),
        "last_ms": round(1e3 * result["profile/checkpoints/stall_seconds"][-1]),
    }


WORKLOADS = {
    "ranks_cpu": Workload(lambda engine: two_ranks(replace(engine, device="cpu"), angle=10), slow=True),
    "ranks_one_gpu": Workload(lambda engine: two_ranks(engine, stretched=LARGE_GRID, angle=4.71), slow=True),
    "ranks_merging": Workload(lambda engine: two_ranks(engine, stretched=LARGE_GRID, angle=45), slow=True),
    **{f"ranks_merge_{ranks}": Workload(partial(merge, ranks), slow=True) for ranks in (2, 4, 8, 16)},
    "checkpoint_512": Workload(checkpoint, slow=True),
}
