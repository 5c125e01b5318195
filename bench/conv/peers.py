"""The same layers in PyTorch, with cuDNN's fastest algorithms and without TF32."""

from typing import Any

from conv.layers import Layer
from timing import Engine, Figures, torch_milliseconds


def convolution(engine: Engine, layer: Layer) -> Figures:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    x = torch.randn(layer.batch, layer.inputs, *layer.sides, device=engine.device, requires_grad=True)
    weight = x.new_empty(layer.outputs, layer.inputs // layer.groups, *layer.taps).normal_().requires_grad_()
    bias = x.new_empty(layer.outputs).normal_()
    settings = {"stride": layer.stride, "padding": [taps // 2 for taps in layer.taps], "groups": layer.groups}

    def forward() -> Any:
        return getattr(torch.nn.functional, f"conv{len(layer.taps)}d")(x, weight, bias, **settings)

    cotangent = torch.randn_like(forward())
    peer_ms = torch_milliseconds(lambda: torch.autograd.grad(forward(), [x, weight], cotangent), device=engine.device)
    expression = f"conv(x, weight, bias, {', '.join(f'{name}={value}' for name, value in settings.items())})"
    difference = engine.difference(forward(), expression, x=x, weight=weight, bias=bias)
    return {"peer": f"PyTorch {torch.__version__.split('+')[0]}", "peer_ms": peer_ms, "peer_difference": difference}
