"""The rigid-body search, on GroEL (EMD-1080) and a subunit (PDB entry 1OEL)."""

from functools import partial
from math import log2

import h5py

from fit import peers
from timing import Engine, Figures, Workload, figures, floor, kernels

GRIDS: dict[str, dict[str, object]] = {
    "45": {"stretched": "35,35,35", "depth": 45, "angle": 4.71},
    "60": {"stretched": "60,60,60", "resolution": 11.5},
    "96": {"stretched": "96,96,96"},
    "192": {"stretched": "192,192,192", "angle": 20},
    "75": {"stretched": "75,75,75"},
    "84x70x54": {"stretched": "84,70,54"},
    "49x63x40": {"stretched": "49,63,40"},
    "256": {"stretched": "256,256,256", "angle": 36},
    "288": {"stretched": "288,288,288", "angle": 36},
    "400": {"stretched": "400,400,400", "angle": 36},
}
NEAREST = {"75": "60", "84x70x54": "60", "49x63x40": "45", "256": "192", "288": "192", "400": "192"}


def run(engine: Engine, grid: str, *flags: str) -> h5py.File:
    files = {"map": engine.data_file("fit/groel-11.5A.mrc.gz"), "model": engine.data_file("fit/1oel_A.pdb")}
    return engine.run("fit/search", *flags, **files, **GRIDS[grid])


def search(engine: Engine, grid: str) -> Figures:
    """The floor is three real inverse transforms and their products for each rotation."""
    result = run(engine, grid, "--profile")
    voxels, rotations = map(int, result["outputs/size"][()])
    timed = figures(result, max(kernels(result, "evaluation", "best: lcc_search"))[0])
    return timed | floor(flops=rotations * voxels * (7.5 * log2(voxels) + 9))


def peer_search(engine: Engine, grid: str) -> Figures:
    result = run(engine, grid, "--set=repeats=0", "--set=checked=false", "--set=for_peer=true")
    return peers.powerfit(engine, result["outputs/problem"])


def workload(grid: str) -> Workload:
    """On a GPU the peer rotates with textures, whose weights have eight bits."""
    like = f"lcc_search_{NEAREST[grid]}" if grid in NEAREST else ""
    return Workload(partial(search, grid=grid), partial(peer_search, grid=grid), 1e-3, 0.02, like)


WORKLOADS = {f"lcc_search_{grid}": workload(grid) for grid in GRIDS}
