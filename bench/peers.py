"""The same workloads in PyTorch, timed the same way. PyTorch is imported only when one is asked for."""

from collections.abc import Callable
from statistics import median
from typing import Any

SIDE = 512


def milliseconds(work: Callable[[], object]) -> float:
    import torch

    times = []
    for _ in range(25):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)))
    return round(median(times[5:]), 4)


def variation(x: Any, kind: str) -> Any:
    d, h, w = x[1:] - x[:-1], x[:, 1:] - x[:, :-1], x[:, :, 1:] - x[:, :, :-1]
    if kind == "iso":
        return (d[:, :-1, :-1] ** 2 + h[:-1, :, :-1] ** 2 + w[:-1, :-1] ** 2 + 1e-8).sqrt().mean()
    return sum((step**2 if kind == "sq" else step.abs()).sum() for step in (d, h, w))


def measure(name: str) -> dict[str, float | str]:
    """Empty for a workload that has no peer here."""
    if name != "adam_512" and not name.startswith("tv_"):
        return {}
    import torch

    x = torch.rand(SIDE, SIDE, SIDE, device="cuda", requires_grad=True)
    if name == "adam_512":
        x.grad = torch.randn_like(x)
        return {
            "peer": f"fused Adam, PyTorch {torch.__version__}",
            "peer_ms": milliseconds(torch.optim.Adam([x], fused=True).step),
        }
    compiled = torch.compile(variation, dynamic=False)
    peer_ms = milliseconds(lambda: torch.autograd.grad(compiled(x, name.split("_")[1]), x))
    return {"peer": f"torch.compile, PyTorch {torch.__version__}", "peer_ms": peer_ms}
