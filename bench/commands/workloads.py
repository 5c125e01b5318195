"""The shipped recipes on real data, from launch to exit: with an empty kernel cache, and with a warm one."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from commands import peers, scan
from timing import Engine, Figures, Workload, host_milliseconds

# Params whose value has a slash are files among the public data.
COMMANDS = {
    "tomo_tv": "scan=tomo/tooth.h5 every=4",
    "tomo_fbp": "scan=tomo/k11_diad/k11-18014.nxs centre=12.5",
    "tomo_kplanes": "series=tomo/needle_haadf.h5 hold_out=5",
    "ptycho": "scan=tomo/siemens_star.h5 probe_modes=3 batch=29 epochs=20 hold_out=10",
    "fit_map": "map=fit/groel-11.5A.mrc.gz model=fit/1oel_A.pdb resolution=11.5",
    "xtal_rfactors": "model=xtal/5orl.pdb data=xtal/5orl.mtz",
    "xtal_refine": "model=xtal/1cbs_shaken.pdb data=xtal/1cbs.mtz monomers=xtal/monomers",
    "sphere_inpaint": "fields=sphere/nc4uvt.nc job=sphere/inpaint_job.h5",
}


def command(engine: Engine, recipe: str) -> Figures:
    settings = (setting.split("=") for setting in COMMANDS[recipe].split())
    params = {name: engine.data_file(value) if "/" in value else value for name, value in settings}
    with tempfile.TemporaryDirectory() as cache:
        fresh = replace(engine, environment={"GRADPIPE_CACHE": cache, "CUDA_CACHE_PATH": cache})
        cold, *warm = (host_milliseconds(lambda: fresh.run_shipped(recipe, **params)) for _ in range(3))
    peak = int(engine.last_result()["provenance/peak_memory"][()])
    return {"ms": round(min(warm)), "cold_ms": round(cold), "device_mib": round(peak / 2**20)}


def peer_memory(engine: Engine, step: Callable[[Engine], Figures]) -> Figures:
    """What PyTorch's or CuPy's allocator holds in the peer's step at the same size, so less than its command needs."""
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    row = step(replace(engine, compiles=False))
    peak = round((torch.cuda.max_memory_allocated() - before) / 2**20)
    return {"peer": row["peer"], "peer_mib": row.get("peer_mib", peak)}


WORKLOADS = {
    f"command_{recipe}": Workload(partial(command, recipe=recipe), partial(peer_memory, step=peers.STEPS[recipe]))
    for recipe in COMMANDS
} | {"scan_2048": Workload(partial(scan.whole_job, views=1500, rows=768, width=2048))}
