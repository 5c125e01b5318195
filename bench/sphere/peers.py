"""The same layers in the torch-harmonics package, with its compiled kernels and without TF32."""

from typing import Any

from sphere.layers import Attention, Convolution, Harmonics
from timing import Engine, Figures, torch_milliseconds


def package_name() -> str:
    import torch_harmonics

    return f"torch-harmonics {torch_harmonics.__version__.split('+')[0]}"


def timed(engine: Engine, module: Any, inputs: list[Any], parameters: list[Any]) -> Figures:
    import torch
    import torch_harmonics

    if engine.device != "cpu" and not torch_harmonics.disco.cuda_kernels_is_available():
        raise ImportError("this build of torch-harmonics has no CUDA kernels")
    torch.backends.cudnn.allow_tf32 = False
    cotangent = torch.randn_like(module(*inputs))
    peer_ms = torch_milliseconds(
        lambda: torch.autograd.grad(module(*inputs), inputs + parameters, cotangent), 3, engine.device
    )
    return {"peer": package_name(), "peer_ms": peer_ms}


def field(engine: Engine, *shape: int) -> Any:
    import torch

    return torch.randn(*shape, device=engine.device, requires_grad=True)


def convolution(engine: Engine, layer: Convolution) -> Figures:
    import torch_harmonics as th

    kind = th.DiscreteContinuousConvTransposeS2 if layer.transposed else th.DiscreteContinuousConvS2
    module = kind(
        layer.inputs,
        layer.outputs,
        layer.in_shape,
        layer.out_shape,
        layer.kernel_shape,
        basis_type=layer.basis.replace("_", " "),
        basis_norm_mode=layer.norm,
        groups=layer.groups,
        theta_cutoff=layer.cutoff,
    ).to(engine.device)
    x = field(engine, layer.batch, layer.inputs, *layer.in_shape)
    return timed(engine, module, [x], list(module.parameters())) | convolution_difference(engine, layer, module, x)


def convolution_difference(engine: Engine, layer: Convolution, module: Any, x: Any) -> Figures:
    """Of the first output channel."""
    op, inputs = "disco_conv_transpose" if layer.transposed else "disco_conv", layer.inputs // layer.groups
    expression = (
        f"{op}(x, weight, bias, out_shape={list(layer.out_shape)}, basis='{layer.basis}', "
        f"kernel_shape={list(layer.kernel_shape)}, norm='{layer.norm}', theta_cutoff={layer.cutoff})"
    )
    tensors = {"x": x[:1, :inputs], "weight": module.weight[:1], "bias": module.bias[:1]}
    return {"peer_difference": engine.difference(module(x.detach())[:1, :1], expression, **tensors)}


def attention(engine: Engine, layer: Attention) -> Figures:
    """The package offers only the whole layer, so the time of its four projections is taken off."""
    import torch
    import torch_harmonics as th

    module = th.NeighborhoodAttentionS2(
        layer.channels, layer.in_shape, layer.out_shape, num_heads=layer.heads, bias=False, theta_cutoff=layer.cutoff
    ).to(engine.device)
    shapes = [layer.out_shape, layer.in_shape, layer.in_shape]
    fields = [field(engine, layer.batch, layer.channels, *shape) for shape in shapes]
    whole = timed(engine, module.requires_grad_(False), fields, [])
    projections = sum(
        float(timed(engine, lambda x: torch.nn.functional.conv2d(x, module.q_weights), [x], [])["peer_ms"])
        for x in [*fields, fields[0]]
    )
    return whole | {"peer_ms": round(float(whole["peer_ms"]) - projections, 4)} | attention_difference(engine)


def attention_difference(engine: Engine) -> Figures:
    """Of a small layer."""
    import torch_harmonics as th

    module = th.NeighborhoodAttentionS2(8, (17, 32), (17, 32), num_heads=2, bias=False, theta_cutoff=0.45)
    x, weights = field(engine, 2, 8, 17, 32), dict(module.to(engine.device).named_parameters())
    expression = (
        f"sphere_attention_layer(x, {', '.join(f'{name}={name}' for name in weights)}, heads=2, theta_cutoff=0.45)"
    )
    return {"peer_difference": engine.difference(module(x), expression, x=x, **weights)}


def harmonics(engine: Engine, sizes: Harmonics) -> Figures:
    """These modules have no compiled kernels. The difference is of one channel's coefficients."""
    import torch
    import torch_harmonics as th

    torch.backends.cuda.matmul.allow_tf32 = False
    arguments = sizes.rows, sizes.columns, sizes.degrees, sizes.degrees
    there, back = (kind(*arguments).float().to(engine.device) for kind in (th.RealSHT, th.InverseRealSHT))
    x = field(engine, sizes.channels, sizes.rows, sizes.columns)

    def step() -> Any:
        y = back(there(x))
        return torch.autograd.grad(y, x, y.detach())

    return {
        "peer": package_name(),
        "peer_ms": torch_milliseconds(step, 9, engine.device),
        "peer_difference": engine.difference(there(x[:1]), f"sht(x, lmax={sizes.degrees})", x=x[:1]),
    }
