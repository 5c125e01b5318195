"""DISCO convolutions and attention, forward and backward with their changes of layout; sht; and a training."""

from dataclasses import asdict
from functools import partial

from sphere import peers
from sphere.layers import LAYERS, NEAREST, TRANSFORMS, Attention, Convolution, Harmonics
from timing import Engine, Figures, Workload, figures, host_milliseconds, kernels


def forward_and_backward(engine: Engine, layer: Convolution | Attention) -> Figures:
    params = {name: str(value).strip("()").replace(" ", "").lower() for name, value in asdict(layer).items()}
    result = engine.run(f"sphere/{type(layer).__name__.lower()}", "--profile", **params)
    parts = [kernels(result, "evaluation", f": {op}") for op in ("ring_", "disco_conv", "sphere_attention")]
    return figures(result, sum(seconds for part in parts for seconds, _ in part)) | layer.floor()


def there_and_back(engine: Engine, sizes: Harmonics) -> Figures:
    """The four transforms. Like the peer's time, it leaves out the loss."""
    result = engine.run("sphere/harmonics", "--profile", **asdict(sizes))
    parts = [kernels(result, "evaluation", f": {op}") for op in ("sht", "isht")]
    return figures(result, sum(seconds for part in parts for seconds, _ in part)) | sizes.floor()


def inpaint(engine: Engine) -> Figures:
    """What its 600 steps add to a command that takes none. The first run fills the kernel cache."""
    files = {"fields": engine.data_file("sphere/nc4uvt.nc"), "job": engine.data_file("sphere/inpaint_job.h5")}
    _, untrained, trained = (
        host_milliseconds(partial(engine.run_shipped, "sphere_inpaint", iterations=steps, **files))
        for steps in (600, 0, 600)
    )
    error = float(engine.last_result()["outputs/held_out_error"][()])
    return {"ms": round(trained - untrained), "error": round(error, 5)}


def workload(layer: Convolution | Attention, like: str) -> Workload:
    peer = (
        partial(peers.attention, layer=layer)
        if isinstance(layer, Attention)
        else partial(peers.convolution, layer=layer)
    )
    return Workload(partial(forward_and_backward, layer=layer), peer, largest_error=1e-5, like=like)


WORKLOADS = (
    {name: workload(layer, NEAREST.get(name, "")) for name, layer in LAYERS.items()}
    | {
        name: Workload(partial(there_and_back, sizes=sizes), partial(peers.harmonics, sizes=sizes), largest_error=1e-6)
        for name, sizes in TRANSFORMS.items()
    }
    | {"sphere_inpaint": Workload(inpaint, largest_error=0.1)}
)
