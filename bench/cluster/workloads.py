"""What ranks gain, and what checkpoints cost."""

import os
from dataclasses import replace

from timing import Engine, Figures, Workload, host_milliseconds

USUAL_INTERVAL_MS = 300e3


def search_seconds(engine: Engine, ranks: int, **params: object) -> tuple[float, bytes]:
    """Of the search alone, with its merging; and the hash of what it found."""
    launcher = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks))
    files = {"map": engine.data_file("fit/groel-11.5A.mrc.gz"), "model": engine.data_file("fit/1oel_A.pdb")}
    threads = f"--threads={max(1, len(os.sched_getaffinity(0)) // 4)}"  # two ranks then have whole cores
    result = replace(engine, launcher=launcher).run("cluster/search", "--profile", threads, **files, **params)
    table = result["profile/kernels"]
    times = [
        float(s) for label, s in zip(table["label"].asstr(), table["seconds"], strict=True) if "lcc_search" in label
    ]
    return max(times), result["provenance/output_hashes/error"][()]


def two_ranks(engine: Engine, **params: object) -> Figures:
    (alone, want), (shared, got) = (search_seconds(engine, ranks, **params) for ranks in (1, 2))
    return {"ms": round(1e3 * shared, 1), "one_rank_ms": round(1e3 * alone, 1), "error": float(got != want)}


def checkpoint(engine: Engine) -> Figures:
    """Six steps have seven chances for one, of which five are in the loop."""

    def command_ms(every: str) -> float:
        return host_milliseconds(lambda: engine.run("cluster/checkpoint", f"--checkpoint-every={every}"))

    never, always = min(command_ms("1e9") for _ in range(2)), command_ms("0")
    each = (always - never) / 5
    return {"ms": round(each), "share_of_time": round(each / (each + max(USUAL_INTERVAL_MS, 100 * each)), 4)}


WORKLOADS = {
    "ranks_cpu": Workload(lambda engine: two_ranks(replace(engine, device="cpu"), angle=10), slow=True),
    "ranks_one_gpu": Workload(lambda engine: two_ranks(engine, stretched="192,192,192", angle=4.71), slow=True),
    "ranks_merging": Workload(lambda engine: two_ranks(engine, stretched="192,192,192", angle=45), slow=True),
    "checkpoint_512": Workload(checkpoint, slow=True),
}
