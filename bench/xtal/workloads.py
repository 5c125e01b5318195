"""Structure factors and their gradients, on models made from PDB entry 1CBS."""

from functools import partial

import h5py

from timing import Engine, Figures, Workload, kernels, whole_step
from xtal import peers

MODEL = "xtal/1cbs.cif"
ERRORS = ("error", "xyz_error", "b_error", "occ_error")

# The params of step.yaml, and the peer's errors at its default radius, which ours may not exceed.
PROBLEMS: dict[str, tuple[dict[str, object], tuple[float, ...]]] = {
    "small_1cbs": ({"cutoff": 3}, (0.00729, 0.0394, 0.127, 0.00893)),
    "large_91k": (
        {"copies": "5,5,3", "added_b": 30, "spread": 0.5, "d_min": 2.5, "cutoff": 3.5, "checked": 300},
        (0.00256, 0.00581, 0.00976, 0.00203),
    ),
    "ensemble_64": ({"members": 64, "spread": 0.5, "cutoff": 3.2}, (0.00686, 0.0311, 0.108, 0.00797)),
}


def run(engine: Engine, *flags: str, **params: object) -> h5py.File:
    return engine.run("xtal/step", *flags, model=engine.data_file(MODEL), **params)


def step(engine: Engine, name: str) -> Figures:
    params, limits = PROBLEMS[name]
    result = run(engine, "--profile", **params)
    errors = {key: float(f"{result['outputs'][key][()]:.2g}") for key in ERRORS}
    if not all(error <= limit for error, limit in zip(errors.values(), limits, strict=True)):
        raise ArithmeticError(f"{name} is less accurate than its peer: {errors}")
    return whole_step(result) | errors


def peer_step(engine: Engine, name: str) -> Figures:
    result = run(engine, **PROBLEMS[name][0] | {"iterations": 0, "checked": 1, "for_peer": "true"})
    return peers.torchref_step(result["outputs/problem"], engine.device)


def on_one_thread(engine: Engine) -> Figures:
    result = run(engine, "--profile", "--device=cpu", "--threads=1", cutoff=4.5, iterations=30, checked=100)
    forward = kernels(result, "evaluation", "f.density: splat")[:1] + kernels(result, "evaluation", "to_reflections")
    return whole_step(result) | {"ms": round(1e3 * sum(seconds for seconds, _ in forward), 2)}


WORKLOADS = {
    name: Workload(partial(step, name=name), partial(peer_step, name=name), largest_error=limits[0])
    for name, (_, limits) in PROBLEMS.items()
} | {
    "cpu_1cbs": Workload(
        on_one_thread, lambda engine: peers.gemmi_structure_factors(engine.data_file(MODEL), 1.8), largest_error=2e-4
    )
}
