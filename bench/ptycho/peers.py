"""The same step with PtyRAD's model and loss."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from timing import Engine, Figures, fastest

OUR_MODEL = (
    "multislice(patches(a, corners, height={0}, width={0}), patches(p, corners, height={0}, width={0}), "
    "fourier_shift(probe, shifts), propagator)"
)
LOSSES = {"loss_single": {"state": True, "weight": 1}, "loss_sparse": {"state": True, "weight": 0.1, "ln_order": 1}}
UNUSED_LOSSES = ("poissn", "pacbed", "simlar")


@dataclass
class Problem:
    """The params of step.yaml."""

    window: int
    side: int
    modes: int
    slices: int
    batch: int = 32
    count: int = 1024


def random_model(problem: Problem, device: str) -> Any:
    from ptyrad.core.models import PtychoModel

    rng, window, count = np.random.default_rng(0), (problem.window, problem.window), problem.count
    volume, modes = (1, problem.slices, problem.side, problem.side), (problem.modes, *window)
    given = {
        "measurements": 4 * problem.modes * rng.random((count, *window), "float32"),
        "obj": rng.uniform(0.9, 1.1, volume) * np.exp(0.1j * rng.normal(size=volume)),
        "probe": rng.normal(size=modes) + 1j * rng.normal(size=modes),
        "probe_pos_shifts": rng.uniform(-0.5, 0.5, (count, 2)),
        "crop_pos": rng.integers(0, problem.side - problem.window, (count, 2)),
        "H": np.exp(1j * rng.normal(size=window)),
    }
    given |= {"obj_tilts": [[0, 0]], "omode_occu": [1], "slice_thickness": 2, "dx": 0.15, "dk": 1, "lambd": 0.04}
    given |= {"N_scan_slow": count, "N_scan_fast": 1}
    rates = dict.fromkeys(["obja", "objp", "probe", "probe_pos_shifts"], 1e-4) | {"obj_tilts": 0, "slice_thickness": 0}
    updates = {name: {"lr": rate, "start_iter": 1} for name, rate in rates.items()}
    settings = {"detector_blur_std": None, "update_params": updates, "optimizer_params": None}
    return PtychoModel(defaultdict(lambda: None, given), settings, device)


def difference(engine: Engine, model: Any, window: int) -> float:
    import torch

    tensors = {"a": model.opt_obja, "p": model.opt_objp, "probe": model.get_complex_probe_view(), "propagator": model.H}
    tensors |= {"corners": model.crop_pos[:2], "shifts": model.opt_probe_pos_shifts[:2]}
    with torch.no_grad():
        return engine.difference(model(torch.arange(2)), OUR_MODEL.format(window), **tensors)


def ptyrad(engine: Engine, problem: Problem) -> Figures:
    import torch
    from ptyrad.core.losses import CombinedLoss

    model = random_model(problem, engine.device)
    losses = CombinedLoss(LOSSES | {f"loss_{name}": {"state": False} for name in UNUSED_LOSSES}, engine.device)
    adam = torch.optim.Adam(model.optimizable_params, fused=True)
    chosen = torch.randperm(problem.count, device=engine.device)[: problem.batch]

    def loss(batch: Any, measured: Any) -> Any:
        return losses(model(batch), measured, *model._current_object_patches, model.omode_occu)[0]

    def iterate(function: Any) -> None:
        torch.compiler.cudagraph_mark_step_begin()
        adam.zero_grad()
        function(chosen, model.meas_loader.data[chosen]).backward()
        adam.step()
        model.clear_cache()

    name, agreement = f"ptyrad {version('ptyrad')}", difference(engine, model, problem.window)
    variants = {f"{name}, eager": partial(iterate, loss)}
    if engine.compiles:
        way = "compiled" if engine.device == "cpu" else "compiled into CUDA graphs"
        variants[f"{name}, {way}"] = partial(iterate, torch.compile(loss, mode="reduce-overhead"))
    return fastest(engine, dict(variants), 10) | {"peer_difference": agreement}
