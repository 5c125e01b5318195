"""Total variation in PyTorch."""

from typing import Any

from timing import Engine, Figures, torch_milliseconds


def variation(x: Any, kind: str) -> Any:
    d, h, w = x[1:] - x[:-1], x[:, 1:] - x[:, :-1], x[:, :, 1:] - x[:, :, :-1]
    if kind == "iso":
        return (d[:, :-1, :-1] ** 2 + h[:-1, :, :-1] ** 2 + w[:-1, :-1] ** 2 + 1e-8).sqrt().mean()
    return sum((step**2 if kind == "sq" else step.abs()).sum() for step in (d, h, w))


def tv(_: Engine, kind: str) -> Figures:
    import torch

    x = torch.rand(512, 512, 512, device="cuda", requires_grad=True)
    compiled = torch.compile(variation, dynamic=False)
    peer_ms = torch_milliseconds(lambda: torch.autograd.grad(compiled(x, kind), x))
    return {"peer": f"torch.compile, PyTorch {torch.__version__}", "peer_ms": peer_ms}
