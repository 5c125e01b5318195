"""Total variation in PyTorch, and a tomography step there on ASTRA's projector or a sparse matrix."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from timing import CORES, Engine, Figures, fastest, host_milliseconds

Linear = Callable[[Any], Any]


def variation(x: Any, kind: str) -> Any:
    d, h, w = x[1:] - x[:-1], x[:, 1:] - x[:, :-1], x[:, :, 1:] - x[:, :, :-1]
    if kind == "iso":
        return (d[:, :-1, :-1] ** 2 + h[:-1, :, :-1] ** 2 + w[:-1, :-1] ** 2 + 1e-8).sqrt().mean()
    return sum((step**2 if kind == "sq" else step.abs()).sum() for step in (d, h, w))


def best_variation(engine: Engine) -> Any:
    import torch

    return torch.compile(variation, dynamic=False) if engine.compiles else variation


def tv(engine: Engine, kind: str, sides: tuple[int, ...]) -> Figures:
    import torch

    x, small = torch.rand(*sides, device=engine.device, requires_grad=True), torch.rand(9, 14, 11)
    function, name = best_variation(engine), "torch.compile" if engine.compiles else "eager"
    timed = fastest(engine, {f"PyTorch {torch.__version__}, {name}": lambda: torch.autograd.grad(function(x, kind), x)})
    return timed | {"peer_difference": engine.difference(variation(small, kind), f"sum(tv(x, kind='{kind}'))", x=small)}


def astra_projector(rows: int, side: int, angles: Any) -> tuple[Linear, Linear]:
    """From [rows, side, side] to [rows, views, side], and back. Its y runs the other way."""
    import astra

    if not angles.is_cuda:
        raise ImportError("ASTRA projects volumes only on a GPU")
    scan = astra.create_proj_geom("parallel3d", 1, 1, rows, side, -angles.cpu().numpy())
    projector = astra.create_projector("cuda3d", scan, astra.create_vol_geom(side, side, rows))
    return (
        lambda x: astra.projector3d.direct_FP(projector, x, out=x.new_empty(rows, len(angles), side)),
        lambda y: astra.projector3d.direct_BP(projector, y, out=y.new_empty(rows, side, side)),
    )


def joseph_matrix(side: int, angles: Any) -> Any:
    """Sparse [views side, side^2]. A voxel meets the two columns around its centre, with a triangle's weights."""
    import torch

    voxel = torch.arange(side**2, device=angles.device)
    x, y = voxel % side - (side - 1) / 2, (side - 1) / 2 - voxel // side
    places, weights = [], []
    for view, angle in enumerate(angles):
        centre, width = x * angle.cos() + y * angle.sin() + (side - 1) / 2, angle.cos().abs().maximum(angle.sin().abs())
        for column in (centre.floor(), centre.floor() + 1):
            weight = (1 - (column - centre).abs() / width) / width
            met = (weight > 0) & (column >= 0) & (column < side)
            places.append(torch.stack([view * side + column[met].long(), voxel[met]]))
            weights.append(weight[met])
    return torch.sparse_coo_tensor(torch.cat(places, 1), torch.cat(weights), (len(angles) * side, side**2))


def sparse_projector(rows: int, side: int, angles: Any) -> tuple[Linear, Linear]:
    matrix = joseph_matrix(side, angles)
    there, back = matrix.to_sparse_csr(), matrix.t().to_sparse_csr()
    return (
        lambda x: (there @ x.reshape(rows, -1).T.contiguous()).T.reshape(rows, -1, side),
        lambda y: (back @ y.reshape(rows, -1).T.contiguous()).T.reshape(rows, side, side),
    )


def step(engine: Engine, rows: int, side: int, views: int, sparse: bool = True) -> Figures:
    import torch

    angles = torch.arange(views, device=engine.device) * (torch.pi / views)
    x = torch.rand(rows, side, side, device=engine.device, requires_grad=True)
    measured = side * torch.rand(rows, views, side, device=engine.device)
    adam, function = torch.optim.Adam([x], fused=True), best_variation(engine)

    def iterate(project: Linear, backproject: Linear) -> None:
        x.grad = backproject((project(x.detach()) - measured).mul_(2 / measured.numel())).contiguous()
        (0.1 * function(x, "iso")).backward()
        adam.step()
        x.detach().clamp_(min=0)

    projectors = {}
    with suppress(ImportError):
        projectors["astra-toolbox in PyTorch"] = astra_projector(rows, side, angles)
    if 2 * views * side**2 < 2e8 and sparse:  # beyond that, building the matrix takes tens of gigabytes
        projectors["a sparse matrix in PyTorch"] = sparse_projector(rows, side, angles)
    if not projectors:
        raise ImportError("it needs astra-toolbox")
    difference = max(
        engine.difference(project(x.detach())[:2].transpose(0, 1), "project(x, angles)", x=x[:2], angles=angles)
        for project, _ in projectors.values()
    )
    timed = fastest(engine, {name: partial(iterate, *pair) for name, pair in projectors.items()}, 6)
    return timed | {"peer_difference": difference}


def algotom_methods(angles: Any, side: int) -> dict[str, Linear]:
    """From [views, rows, side] to [rows, side, side]."""
    from algotom.rec import reconstruction

    options = {"center": (side - 1) / 2, "angles": angles, "filter_name": None, "apply_log": False, "ncore": CORES}
    name = f"algotom {version('algotom')}"
    return {
        f"{name}, FBP": lambda scan: reconstruction.fbp_reconstruction(scan, gpu=False, **options).swapaxes(0, 1),
        f"{name}, DFI": lambda scan: reconstruction.dfi_reconstruction(scan, **options).swapaxes(0, 1),
    }


def astra_methods(angles: Any, side: int) -> dict[str, Linear]:
    """The same. Its CPU code takes one slice on one thread, so a pool of threads shares the slices."""
    import astra

    geometry, grid = astra.create_proj_geom("parallel", 1, side, angles), astra.create_vol_geom(side, side)

    def one_slice(sinogram: Any) -> Any:
        data = astra.data2d.create("-sino", geometry, sinogram), astra.data2d.create("-vol", grid)
        setup = {"type": "FBP", "ProjectorId": astra.create_projector("linear", geometry, grid)}
        algorithm = astra.algorithm.create(setup | {"ProjectionDataId": data[0], "ReconstructionDataId": data[1]})
        astra.algorithm.run(algorithm)
        return astra.data2d.get(data[1])

    def all_slices(scan: Any) -> Any:
        with ThreadPoolExecutor(CORES) as pool:
            return np.stack(list(pool.map(one_slice, scan.swapaxes(0, 1))))

    return {f"astra-toolbox {astra.__version__}, FBP": all_slices}


def cpu_methods(angles: Any, side: int) -> dict[str, Linear]:
    return algotom_methods(angles, side) | astra_methods(angles, side)


def fbp(engine: Engine, rows: int, side: int, views: int) -> Figures:
    """Each CPU method once. A small, smooth problem compiles them, and is compared with ours."""
    if engine.device != "cpu":
        raise ImportError("the peers' filtered back-projection is timed only on the CPU")
    angles = np.linspace(0, np.pi, views, endpoint=False)
    blob = np.exp(-(((np.arange(129) - 64) / 15) ** 2)) * np.ones((views, 2, 1))
    slices = [method(blob.astype(np.float32)) for method in cpu_methods(angles, 129).values()]
    ours = "filtered_backprojection(p, a, 64)[:, 32:96, 32:96]"
    difference = max(engine.difference(theirs[:, 32:96, 32:96], ours, p=blob, a=angles) for theirs in slices)
    scan = np.random.default_rng(0).random((views, rows, side), np.float32)
    times = {name: host_milliseconds(partial(method, scan)) for name, method in cpu_methods(angles, side).items()}
    best, *others = sorted(times, key=times.__getitem__)
    slower = "; ".join(f"{name}: {times[name]:.0f}" for name in others)
    return {"peer": best, "peer_ms": round(times[best]), "slower_peers": slower, "peer_difference": difference}


def astra_cone(task: str, side: int, views: int) -> tuple[Linear, Any]:
    """The task, on views as [rows, views, columns], and its geometry. ASTRA's y runs the other way."""
    import astra
    import astra.experimental

    angles = 2 * np.pi * np.arange(views) / views
    scan = astra.create_proj_geom("cone", 1.5, 1.5, side, side, angles, 1000, 500)
    grid = astra.create_vol_geom(side, side, side)
    projector = astra.create_projector("cuda3d", scan, grid)
    vectors = astra.geom_2vec(scan)["Vectors"]
    if task == "forward":
        return lambda x: astra.projector3d.direct_FP(projector, x, out=x.new_empty(side, views, side)), vectors
    if task == "back":
        return lambda y: astra.projector3d.direct_BP(projector, y, out=y.new_empty(side, side, side)), vectors

    def fdk(y: Any) -> Any:
        volume = y.new_zeros(side, side, side)
        linked = astra.data3d.link("-vol", grid, volume), astra.data3d.link("-sino", scan, y.clone())  # it is filtered
        astra.experimental.accumulate_FDK(projector, *linked)
        astra.data3d.delete(list(linked))
        return volume

    return fdk, vectors


def cone(engine: Engine, task: str, side: int, views: int) -> Figures:
    """On tensors that are on the GPU already. The two are compared on a small, smooth problem."""
    import torch

    if engine.device == "cpu":
        raise ImportError("ASTRA projects volumes only on a GPU")
    along = torch.linspace(-1, 1, 64, device="cuda")
    blob = torch.exp(-30 * ((along - 0.2) ** 2 + (along[:, None] + 0.1) ** 2 + along[:, None, None] ** 2))
    project, vectors = astra_cone("forward", 64, 90)
    seen = project(blob.flip(1).contiguous())
    ours = {
        "back": "backproject_cone(p, g, shape=[64, 64, 64])",
        "fdk": "fdk(p, arange(90) * pi / 45, 1000, 31.5, [64, 64, 64])",
    }
    if task == "forward":
        difference = engine.difference(
            seen.transpose(0, 1), "project_cone(x, g, rows=64, columns=64)", x=blob, g=vectors
        )
    else:
        volume = astra_cone(task, 64, 90)[0](seen).flip(1)
        difference = engine.difference(volume, ours[task], p=seen.transpose(0, 1), g=vectors)
    given = torch.rand(side, side if task == "forward" else views, side, device="cuda")
    timed = fastest(engine, {"astra-toolbox in PyTorch": partial(astra_cone(task, side, views)[0], given)}, 4)
    return timed | {"peer_difference": difference}
