"""The same step in the torchref package, and structure factors in gemmi."""

import time
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import h5py

from timing import Figures, relative_difference, torch_milliseconds


def torchref_step(problem: h5py.Group, group: str, device: str) -> Figures:
    """`problem` holds the atoms and reflections of our own run. The peer keeps its default accuracy."""
    import torch
    import torchref
    from torchref.model.context import ModelContext
    from torchref.model.sf_fft import SfFFT

    def tensor(name: str) -> Any:
        return torch.as_tensor(problem[name][()], device=device)

    context = ModelContext(
        cell=torchref.Cell(problem["cell"][()].tolist(), device=device),
        spacegroup=torchref.SpaceGroup(group, device=device),
    )
    grid = tuple(int(length) for length in problem["grid"][()])
    engine = SfFFT(context, max_res=float(problem["d_min"][()]), explicit_gridsize=grid, device=torch.device(device))
    hkl, ff_a, ff_b = tensor("hkl"), tensor("ff_a"), tensor("ff_b")
    atoms = [tensor(name).requires_grad_() for name in ("xyz", "b", "occ")]

    def structure_factors() -> Any:
        f = engine.compute_structure_factors(hkl, *atoms, ff_a, ff_b)[0]
        return f.mean(0) if f.dim() == 2 else f

    difference = float((structure_factors().detach() - tensor("f")).norm() / tensor("f").norm())
    peer_ms = torch_milliseconds(
        lambda: torch.autograd.grad(((structure_factors().abs() - 100) ** 2).sum(), atoms), device=device
    )
    return {"peer": f"torchref {torchref.__version__}", "peer_ms": peer_ms, "peer_difference": round(difference, 5)}


def gemmi_structure_factors(model: Path, problem: h5py.Group) -> Figures:
    import gemmi

    structure, d_min = gemmi.read_structure(str(model)), float(problem["d_min"][()])
    seconds = []
    for _ in range(9):
        start = time.perf_counter()
        calculator = gemmi.DensityCalculatorX()
        calculator.d_min = d_min
        calculator.set_refmac_compatible_blur(structure[0])
        calculator.grid.setup_from(structure)
        calculator.put_model_density_on_grid(structure[0])
        spectrum = gemmi.transform_map_to_f_phi(calculator.grid, half_l=True)
        spectrum.prepare_asu_data(dmin=d_min, unblur=calculator.blur)
        seconds.append(time.perf_counter() - start)
    f = spectrum.get_value_by_hkl(problem["hkl"][()], unblur=calculator.blur)
    difference, peer_ms = relative_difference(f, problem["f"][()]), round(1e3 * median(seconds), 2)
    return {"peer": f"gemmi {version('gemmi')}", "peer_ms": peer_ms, "peer_difference": difference}
