"""What the CPU's interpreter and its FFT cost: an optimiser's update, a transcendental function and a prime side."""

from dataclasses import replace

import numpy as np

from engine.workloads import torch_update, update
from timing import CORES, Engine, Figures, Workload, fastest, whole_step

POINTS, IMAGES, SIDE = 1 << 24, 256, 131
REPEATS = 10  # enough for the update to be timed too


def adam_update(engine: Engine) -> Figures:
    return update(replace(engine, flags=(*engine.flags, f"--set=repeats={REPEATS}")), "adam")


def sine_step(engine: Engine) -> Figures:
    sine, square = (
        whole_step(engine.run("cpu/function", "--profile", count=POINTS, sine=sine, repeats=REPEATS))
        for sine in ("true", "false")
    )
    return sine | {"square_ms": square["ms"], "over_square": round(float(sine["ms"]) / float(square["ms"]), 2)}


def torch_sine_step(engine: Engine) -> Figures:
    import torch

    x = torch.randn(POINTS, requires_grad=True)
    optimiser = torch.optim.SGD([x], lr=0.01)

    def step() -> None:
        optimiser.zero_grad()
        torch.autograd.backward(x.sin().sum())
        optimiser.step()

    return fastest(engine, {f"PyTorch {torch.__version__}": step})


def fft_step(engine: Engine) -> Figures:
    return whole_step(engine.run("cpu/fft", "--profile", side=SIDE, images=IMAGES, repeats=REPEATS))


def scipy_transforms(engine: Engine) -> Figures:
    """Only the step's two transforms, on the same cores."""
    import scipy

    z = np.random.default_rng(0).normal(size=(IMAGES, SIDE, 2 * SIDE)).astype(np.float32).view(np.complex64)
    name = f"SciPy {scipy.__version__}, the two transforms alone"
    return fastest(engine, {name: lambda: scipy.fft.ifft2(scipy.fft.fft2(z, workers=CORES), workers=CORES)})


WORKLOADS = {
    "adam_512": Workload(adam_update, torch_update),
    "sine": Workload(sine_step, torch_sine_step),
    "fft_131": Workload(fft_step, scipy_transforms),
}
