"""Structure factors and their gradients, on models made from PDB entry 1CBS."""

from functools import partial

import h5py

from timing import Engine, Figures, Workload, figures, floor, kernels, whole_step
from xtal import peers

MODEL = "xtal/1cbs.cif"
ERRORS = ("error", "xyz_error", "b_error", "occ_error")

# The params of step.yaml, and the peer's errors at its default radius, which ours may not exceed.
PROBLEMS: dict[str, tuple[dict[str, object], tuple[float, ...]]] = {
    "small_1cbs": ({"cutoff": 3}, (0.00729, 0.0394, 0.127, 0.00893)),
    "large_91k": (
        {"copies": "5,5,3", "added_b": 30, "spread": 0.5, "d_min": 2.5, "cutoff": 3.5, "sampled": 300},
        (0.00256, 0.00581, 0.00976, 0.00203),
    ),
    "ensemble_64": ({"members": 64, "spread": 0.5, "cutoff": 3.2}, (0.00686, 0.0311, 0.108, 0.00797)),
}

# Exact copies of a cell would make most structure factors zero, where the loss has no gradient.
OTHER_SIZES: dict[str, tuple[dict[str, object], str]] = {
    "xtal_3x1x1": ({"copies": "3,1,1", "spread": 0.5, "d_min": 2.3}, "small_1cbs"),
    "xtal_3x1x5": ({"copies": "3,1,5", "spread": 0.5, "d_min": 1.5, "sampled": 300}, "large_91k"),
    "xtal_7x3x2": ({"copies": "7,3,2", "spread": 0.5, "d_min": 3.1, "added_b": 45, "sampled": 300}, "large_91k"),
    "xtal_7_members": ({"members": 7, "spread": 0.5, "d_min": 1.3}, "ensemble_64"),
    "xtal_101_members": ({"members": 101, "spread": 0.5, "d_min": 2.2}, "ensemble_64"),
}

# The params of products.yaml.
DERIVATIVES: dict[str, dict[str, object]] = {
    "1cbs": {"cutoff": 4.5, "sampled": 500},
    "anisotropic": {"cutoff": 4.5, "sampled": 500, "anisotropy": 0.03},
    "91k": PROBLEMS["large_91k"][0] | {"cutoff": 4.5, "sampled": 30},
}

LIKE_GEMMI: dict[str, object] = {"cutoff": 4.5}


def run(engine: Engine, *flags: str, **params: object) -> h5py.File:
    return engine.run("xtal/step", *flags, **{"model": engine.data_file(MODEL)} | params)


def step(engine: Engine, params: dict[str, object], limits: tuple[float, ...] = ()) -> Figures:
    """The floor is the grids and their gradients, each written and read once."""
    result = run(engine, "--profile", **params)
    errors = {key: float(f"{result['outputs'][key][()]:.2g}") for key in ERRORS if key in result["outputs"]}
    if not all(error <= limit for error, limit in zip(errors.values(), limits, strict=False)):
        raise ArithmeticError(f"it is less accurate than its peer: {errors}")
    return whole_step(result) | errors | floor(16 * float(result["outputs/voxels"][()]))


def splat_derivative(engine: Engine, derivative: str, params: dict[str, object]) -> Figures:
    """Only the kernels of splat count, which for a product are four."""
    result = engine.run("xtal/products", "--profile", model=engine.data_file(MODEL), derivative=derivative, **params)
    return figures(result, sum(seconds for seconds, _ in kernels(result, "evaluation", "splat")))


def problem_for_peer(engine: Engine, params: dict[str, object]) -> h5py.Group:
    return run(engine, "--set=repeats=0", "--set=checked=false", **params, for_peer="true")["outputs/problem"]


def peer_step(engine: Engine, params: dict[str, object], group: str = "P 21 21 21") -> Figures:
    return peers.torchref_step(problem_for_peer(engine, params), group, engine.device)


def workload(params: dict[str, object], limits: tuple[float, ...] = (), like: str = "") -> Workload:
    """The peer's own error, at its default radius, sets how closely it agrees."""
    ours, peer = partial(step, params=params, limits=limits), partial(peer_step, params=params)
    return Workload(ours, peer, limits[0] if limits else 0.007, largest_difference=0.02, like=like)


def on_one_thread(engine: Engine) -> Figures:
    result = run(engine, "--profile", "--device=cpu", "--threads=1", **LIKE_GEMMI, repeats=30, sampled=100)
    forward = kernels(result, "evaluation", "f.density: splat")[:1] + kernels(result, "evaluation", "to_reflections")
    return whole_step(result) | {"ms": round(1e3 * sum(seconds for seconds, _ in forward), 2)}


def peer_on_one_thread(engine: Engine) -> Figures:
    return peers.gemmi_structure_factors(engine.data_file(MODEL), problem_for_peer(engine, LIKE_GEMMI))


WORKLOADS = {name: workload(*problem) for name, problem in PROBLEMS.items()}
WORKLOADS |= {name: workload(params, like=like) for name, (params, like) in OTHER_SIZES.items()}
WORKLOADS |= {
    f"splat_{derivative}_{name}": Workload(partial(splat_derivative, derivative=derivative, params=params), None, 3e-3)
    for name, params in DERIVATIVES.items()
    for derivative in ("gradient", "hvp")
}
WORKLOADS |= {"cpu_1cbs": Workload(on_one_thread, peer_on_one_thread, largest_error=2e-4)}
