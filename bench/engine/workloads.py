"""What the engine itself costs: optimisers, fused arithmetic, a step, and starting."""

from functools import partial
from statistics import median

from timing import (
    BENCH,
    Engine,
    Figures,
    Workload,
    figures,
    floor,
    host_milliseconds,
    kernels,
    torch_milliseconds,
    whole_step,
)


def update(engine: Engine, optimiser: object) -> Figures:
    result = engine.run("engine/adam", "--profile", optimiser=optimiser)
    launched = kernels(result, "update", "")
    return figures(result, sum(seconds for seconds, _ in launched)) | {"kernels": len(launched)} | floor(28 * 512**3)


def torch_update(_: Engine) -> Figures:
    import torch

    x = torch.rand(512, 512, 512, device="cuda", requires_grad=True)
    x.grad = torch.randn_like(x)
    peer_ms = torch_milliseconds(torch.optim.Adam([x], fused=True).step)
    return {"peer": f"fused Adam, PyTorch {torch.__version__}", "peer_ms": peer_ms}


def chain(engine: Engine) -> Figures:
    result = engine.run("engine/chain", "--profile")
    seconds, size = max(kernels(result, "update", ""))
    return figures(result, seconds) | {"of_copy": round(size / seconds / result["profile/copy_bandwidth"][()], 3)}


def tiny_step(engine: Engine) -> Figures:
    return whole_step(engine.run("engine/tiny", "--profile"))


def lbfgs_step(engine: Engine) -> Figures:
    return whole_step(engine.run("engine/lbfgs", "--profile"))


def start_up(engine: Engine) -> Figures:
    """A whole command of one step, with a warm kernel cache: more than the time to its first step."""
    times = [host_milliseconds(lambda: engine.run("engine/tiny", iterations=1)) for _ in range(4)]
    return {"ms": round(median(times[1:]))}


WORKLOADS = {
    "adam_512": Workload(partial(update, optimiser="adam"), torch_update),
    "user_adam_512": Workload(partial(update, optimiser=BENCH / "engine" / "user_adam.lua")),
    "chain_512": Workload(chain),
    "tiny_step": Workload(tiny_step),
    "lbfgs_step": Workload(lbfgs_step, largest_error=1e-3),
    "start_up": Workload(start_up),
}
