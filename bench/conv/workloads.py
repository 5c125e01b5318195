"""conv and its gradients by the input and by the weight."""

from functools import partial

from conv import peers
from conv.layers import LAYERS, Layer
from timing import Engine, Figures, Workload, figures, kernels


def forward_and_backward(engine: Engine, layer: Layer) -> Figures:
    result = engine.run("conv/layer", "--profile", **layer.params())
    return figures(result, sum(seconds for seconds, _ in kernels(result, "evaluation", ": conv"))) | layer.floor()


WORKLOADS = {
    name: Workload(
        partial(forward_and_backward, layer=layer),
        partial(peers.convolution, layer=layer),
        largest_error=1e-5,
        like="" if name == "conv_512" else "conv_512",
    )
    for name, layer in LAYERS.items()
}
