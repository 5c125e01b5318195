"""A step of each real-data command in its peer, on random numbers of the same sizes."""

from collections.abc import Callable
from functools import partial

import fit.workloads
import kplanes.peers
import ptycho.peers
import tomo.peers
import xtal.workloads
from timing import Engine, Figures


def filtered_backprojection(engine: Engine, rows: int, side: int, views: int) -> Figures:
    import torch

    frames, angles = torch.rand(rows, views, side, device=engine.device), torch.rand(views, device=engine.device)
    spectra = torch.fft.rfft(-frames.log(), 2 * side) * torch.fft.rfftfreq(2 * side, device=engine.device)
    tomo.peers.astra_projector(rows, side, angles)[1](torch.fft.irfft(spectra)[..., :side].contiguous())
    return {"peer": "astra-toolbox in PyTorch"}


def structure_factors(engine: Engine, model: str, group: str, d_min: float) -> Figures:
    return xtal.workloads.peer_step(engine, {"model": engine.data_file(model), "d_min": d_min}, group)


def inpainting_network(engine: Engine) -> Figures:
    """The layers of sphere_inpaint, on its test's batch of seven levels and then in a training step."""
    import torch
    import torch_harmonics as th

    fine, coarse = (64, 128), (32, 64)
    grids = {"grid_in": "legendre-gauss", "grid_out": "legendre-gauss"}
    network = torch.nn.Sequential(
        th.DiscreteContinuousConvS2(7, 16, fine, fine, (5, 4), theta_cutoff=0.15, **grids),
        th.DiscreteContinuousConvS2(16, 16, fine, coarse, (3, 3), "harmonic", theta_cutoff=0.2, **grids),
        th.NeighborhoodAttentionS2(16, coarse, coarse, num_heads=2, theta_cutoff=0.25, **grids),
        th.DiscreteContinuousConvTransposeS2(16, 16, coarse, fine, (3, 4), theta_cutoff=0.2, **grids),
        th.DiscreteContinuousConvS2(16, 3, fine, fine, (3, 4), theta_cutoff=0.075, **grids),
    ).to(engine.device)
    with torch.no_grad():
        network(torch.rand(7, 7, *fine, device=engine.device))
    network(torch.rand(1, 7, *fine, device=engine.device)).sum().backward()
    return {"peer": f"torch-harmonics {th.__version__.split('+')[0]}"}


STEPS: dict[str, Callable[[Engine], Figures]] = {
    "tomo_tv": partial(tomo.peers.step, rows=2, side=640, views=46, sparse=False),
    "tomo_fbp": partial(filtered_backprojection, rows=22, side=26, views=3001),
    "tomo_kplanes": partial(kplanes.peers.step, turns=4, channels=8, side=64, rays=4096, scales=(0.25, 0.5, 1)),
    "ptycho": partial(ptycho.peers.ptyrad, problem=ptycho.peers.Problem(128, 461, 3, 1, batch=29, count=516)),
    "fit_map": partial(fit.workloads.peer_search, grid="60"),
    "xtal_rfactors": partial(structure_factors, model="xtal/5orl.pdb", group="P 61 2 2", d_min=1.69),
    "xtal_refine": partial(structure_factors, model="xtal/1cbs_shaken.pdb", group="P 21 21 21", d_min=1.8),
    "sphere_inpaint": inpainting_network,
}
