"""How the time and memory of each shipped recipe's whole command grow with ten times the work."""

import sys
from dataclasses import replace
from functools import partial

from scale.jobs import JOBS
from timing import Engine, Figures, Workload, host_milliseconds

# A process's peak memory starts from its parent's, so a small one stands between.
NOTE_PEAK = """import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(status)"""


def measure(engine: Engine, recipe: str, times: int) -> Figures:
    """The second of two runs, which has its kernels in the cache."""
    params, peak = JOBS[recipe](engine, times), engine.folder / "peak"
    watched = replace(engine, launcher=(sys.executable, "-S", "-c", NOTE_PEAK, str(peak)))
    device_bytes = int(watched.run_shipped(recipe, **params)["provenance/peak_memory"][()])
    return {
        "ms": round(host_milliseconds(lambda: engine.run_shipped(recipe, **params))),
        "device_mib": round(device_bytes / 2**20),
        "host_mib": round(int(peak.read_text()) / 2**10),
    }


def growth(engine: Engine, recipe: str) -> Figures:
    return measure(engine, recipe, 1) | {f"{name}_x10": figure for name, figure in measure(engine, recipe, 10).items()}


WORKLOADS = {f"scale_{recipe}": Workload(partial(growth, recipe=recipe), slow=True) for recipe in JOBS}
