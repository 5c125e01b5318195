"""What the engine itself costs: optimisers, fused arithmetic, a step, starting, and checking a recipe."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from timing import (
    BENCH,
    Engine,
    Figures,
    Workload,
    figures,
    floor,
    host_milliseconds,
    kernels,
    relative_difference,
    torch_milliseconds,
    whole_step,
)


def update(engine: Engine, optimiser: object) -> Figures:
    result = engine.run("engine/adam", "--profile", optimiser=optimiser)
    launched = kernels(result, "update", "")
    return figures(result, sum(seconds for seconds, _ in launched)) | {"kernels": len(launched)} | floor(28 * 512**3)


def torch_update(engine: Engine) -> Figures:
    import torch

    def adam(slope: Any) -> tuple[Any, Callable[[], object]]:
        x = torch.zeros_like(slope, requires_grad=True)
        x.grad = slope
        return x, torch.optim.Adam([x], lr=0.01, fused=True).step

    ours = engine.run("engine/adam", side=32, for_peer="true")["outputs"]
    x, step = adam(torch.as_tensor(ours["slope"][()], device=engine.device))
    for _ in range(ours["steps"][()]):
        step()
    difference = relative_difference(x, ours["x"][()])
    peer_ms = torch_milliseconds(adam(torch.randn(512, 512, 512, device=engine.device))[1], device=engine.device)
    return {"peer": f"fused Adam, PyTorch {torch.__version__}", "peer_ms": peer_ms, "peer_difference": difference}


def chain(engine: Engine) -> Figures:
    result = engine.run("engine/chain", "--profile")
    seconds, size = max(kernels(result, "update", ""))
    return figures(result, seconds) | {"of_copy": round(size / seconds / result["profile/copy_bandwidth"][()], 3)}


def hessian_product(engine: Engine) -> Figures:
    result = engine.run("engine/hvp", "--profile")
    return figures(result, sum(seconds for seconds, _ in kernels(result, "update", "backward"))) | floor(12 * 256**3)


def pdhg_step(engine: Engine) -> Figures:
    """The floor is reading six cubes and writing five."""
    return whole_step(engine.run("engine/pdhg", "--profile")) | floor(44 * 512**3)


def tiny_step(engine: Engine) -> Figures:
    return whole_step(engine.run("engine/tiny", "--profile"))


def lbfgs_step(engine: Engine) -> Figures:
    return whole_step(engine.run("engine/lbfgs", "--profile"))


def start_up(engine: Engine) -> Figures:
    """A whole command of one step, with a warm kernel cache: more than the time to its first step."""
    times = [host_milliseconds(lambda: engine.run("engine/tiny", iterations=1)) for _ in range(4)]
    return {"ms": round(median(times[1:]))}


def check(engine: Engine, recipe: dict[str, object]) -> Figures:
    path = engine.folder / "checked.yaml"
    path.write_text(json.dumps({"gradpipe": 1} | recipe, indent=1))
    command = [str(engine.program), "check", str(path), "--device", "cpu"]
    times = [host_milliseconds(lambda: subprocess.run(command, check=True, stdout=subprocess.PIPE)) for _ in range(3)]
    return {"ms": round(median(times))}


def check_chain(engine: Engine, count: int) -> Figures:
    """Lowering, differentiating and planning, whose time should be in proportion to the number of nodes."""
    graph = {f"n{i}": f"sin(n{i - 1}) - mean(n{i - 1})" for i in range(1, count + 1)} | {"loss": f"sum(n{count}^2)"}
    stage = {"name": "fit", "minimize": "loss", "optimizer": "adam", "steps": 2}
    variables = {"n0": {"init": 0.5, "shape": [64]}}
    return check(engine, {"variables": variables, "graph": graph, "stages": [stage], "outputs": {"loss": "loss"}})


def check_disco_table(engine: Engine) -> Figures:
    """Checking builds the filter's table, here for a grid of a quarter degree."""
    settings = "out_shape=[360, 720], basis='harmonic', kernel_shape=[3, 3], theta_cutoff=0.0277"
    return check(engine, {"outputs": {"y": f"disco_conv(ones([1, 1, 721, 1440]), ones([1, 1, 9]), {settings})"}})


WORKLOADS = {
    "adam_512": Workload(partial(update, optimiser="adam"), torch_update),
    "user_adam_512": Workload(partial(update, optimiser=BENCH / "engine" / "user_adam.lua")),
    "chain_512": Workload(chain),
    "hvp_256": Workload(hessian_product),
    "pdhg_512": Workload(pdhg_step),
    "tiny_step": Workload(tiny_step),
    "lbfgs_step": Workload(lbfgs_step, largest_error=1e-3),
    "start_up": Workload(start_up),
    "check_10k": Workload(partial(check_chain, count=10_000), slow=True),
    "check_100k": Workload(partial(check_chain, count=100_000), slow=True),
    "check_disco": Workload(check_disco_table, slow=True),
}
