"""DISCO convolutions and attention, forward and backward with their changes of layout; and a whole training."""

import time
from dataclasses import asdict
from functools import partial

from sphere import peers
from sphere.layers import LAYERS, NEAREST, Attention, Convolution
from timing import Engine, Figures, Workload, figures, kernels


def forward_and_backward(engine: Engine, layer: Convolution | Attention) -> Figures:
    params = {name: str(value).strip("()").replace(" ", "").lower() for name, value in asdict(layer).items()}
    result = engine.run(f"sphere/{type(layer).__name__.lower()}", "--profile", **params)
    parts = [kernels(result, "evaluation", f": {op}") for op in ("ring_", "disco_conv", "sphere_attention")]
    return figures(result, sum(seconds for part in parts for seconds, _ in part)) | layer.floor()


def inpaint(engine: Engine) -> Figures:
    """The second of two whole commands, and what its 600 steps add to one that takes none."""
    files = {"fields": engine.data_file("sphere/nc4uvt.nc"), "job": engine.data_file("sphere/inpaint_job.h5")}
    seconds = []
    for iterations in (600, 0, 600):
        start = time.perf_counter()
        outputs = engine.run("../pipelines/sphere_inpaint", iterations=iterations, **files)["outputs"]
        seconds.append(time.perf_counter() - start)
    row: Figures = {"ms": round(1e3 * (seconds[2] - seconds[1])), "command_ms": round(1e3 * seconds[2])}
    return row | {"first_ms": round(1e3 * seconds[0]), "error": round(float(outputs["held_out_error"][()]), 5)}


def workload(layer: Convolution | Attention, like: str) -> Workload:
    peer = (
        partial(peers.attention, layer=layer)
        if isinstance(layer, Attention)
        else partial(peers.convolution, layer=layer)
    )
    return Workload(partial(forward_and_backward, layer=layer), peer, largest_error=1e-5, like=like)


WORKLOADS = {name: workload(layer, NEAREST.get(name, "")) for name, layer in LAYERS.items()} | {
    "sphere_inpaint": Workload(inpaint, largest_error=0.1)
}
