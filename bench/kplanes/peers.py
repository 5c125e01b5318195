"""The same features and step with the quantem package's K-Planes, which are plain PyTorch."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from timing import Engine, Figures, fastest


def eager_or_compiled(engine: Engine, function: Any, iterate: Callable[[Any], object]) -> Figures:
    import torch

    variants = {"eager": function} | ({"compiled": torch.compile(function, dynamic=False)} if engine.compiles else {})
    named = {f"quantem {version('quantem')}, {name}": partial(iterate, way) for name, way in variants.items()}
    return fastest(engine, dict(named), 6)


def difference(engine: Engine, points: Any, rotations: Any, planes: Any) -> Figures:
    from quantem.core.ml.models.kplanes import interpolate_ms_features_tilted as features_at

    tensors = {"points": points[::997], "rotations": rotations, "planes": planes.permute(0, 2, 3, 1)}
    theirs = features_at(points[::997], [planes], rotations)
    return {"peer_difference": engine.difference(theirs, "kplanes(points, rotations, planes)", **tensors)}


def features(engine: Engine, turns: int, channels: int, side: int, rays: int) -> Figures:
    import torch
    from quantem.core.ml.models.kplanes import interpolate_ms_features_tilted as features_at

    with torch.device(engine.device):
        across, along = 2 * torch.rand(rays, 1, 2) - 1, torch.linspace(-1, 1, 200)[:, None]
        points = torch.cat([across.expand(-1, 200, -1), along.expand(rays, -1, -1)], 2).reshape(-1, 3)
        rotations, planes = torch.linalg.qr(torch.randn(turns, 3, 3))[0], torch.rand(3 * turns, channels, side, side)
        cotangent = torch.randn(len(points), turns * channels)
    inputs = [x.requires_grad_() for x in (points, rotations, planes)]
    timed = eager_or_compiled(
        engine, features_at, lambda way: torch.autograd.grad(way(points, [planes], rotations), inputs, cotangent)
    )
    return timed | difference(engine, *inputs)


def step(engine: Engine, turns: int, channels: int, side: int, rays: int, scales: tuple[float, ...]) -> Figures:
    """Its rays are made once, and turned about the tilt axis by a pose that gets a gradient."""
    import torch
    from quantem.core.ml.models.kplanes import KPlanesTILTED

    with torch.device(engine.device):
        model = KPlanesTILTED(3, channels, (side,) * 3, scales, T=turns, so3_param_type="quat")
        x, y = 2 * torch.rand(2, rays, 1) - 1
        z, measured, tilt = torch.linspace(-1, 1, side), torch.rand(rays), 2.4 * torch.rand(rays, 1) - 1.2
    adam = torch.optim.Adam([*model.parameters(), tilt.requires_grad_()], fused=True)

    def points() -> Any:
        return torch.stack([x.expand(-1, side), y * tilt.cos() - z * tilt.sin(), y * tilt.sin() + z * tilt.cos()], 2)

    def loss() -> Any:
        return ((model(points()).reshape(rays, side).mean(1) * 2 - measured) ** 2).mean()

    def iterate(way: Any) -> None:
        adam.zero_grad()
        way().backward()
        adam.step()

    timed = eager_or_compiled(engine, loss, iterate)
    return timed | difference(engine, points().reshape(-1, 3), model.so3.as_matrix(), model.grids[0])
