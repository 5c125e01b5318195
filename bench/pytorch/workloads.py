"""Calls from PyTorch, each beside the same work in a recipe. They take the package from the program's build folder."""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from kplanes import workloads as kplanes
from sphere import workloads as sphere
from sphere.layers import LAYERS
from timing import BENCH, Engine, Figures, Workload, cuda_milliseconds, host_milliseconds
from tomo import workloads as tomo
from xtal import workloads as xtal

Work = Callable[[], object]
STEPS = 10  # in one timing, as a training loop queues them


def libraries(engine: Engine) -> tuple[Any, Any]:
    sys.path.insert(0, str(engine.program.parent / "python"))
    try:
        return importlib.import_module("gradpipe"), importlib.import_module("torch")
    except ImportError as error:
        raise FileNotFoundError(f"it needs {error.name}") from None


def repeated(work: Work, count: int) -> Work:
    def repeat() -> None:
        for _ in range(count):
            work()

    return repeat


def milliseconds(engine: Engine, work: Work, count: int = STEPS) -> float:
    """For one of many calls in a row: the host's time or the GPU's, whichever is longer."""
    timer = host_milliseconds if engine.device == "cpu" else cuda_milliseconds
    return round(median([timer(repeated(work, count)) for _ in range(8)][1:]) / count, 4)


def small_call(engine: Engine) -> Figures:
    gradpipe, torch = libraries(engine)
    volume, angles = torch.ones(2, 8, 8, device=engine.device), torch.zeros(4, device=engine.device)
    trained = volume.clone().requires_grad_()
    calls: dict[str, Work] = {
        "ms": lambda: gradpipe.ops.project(volume, angles, detector=9),
        "elementwise_ms": lambda: gradpipe.ops.exp(volume),
        "pytorch_ms": lambda: torch.exp(volume),
        "recording_ms": lambda: gradpipe.ops.project(trained, angles, detector=9),
    }
    return {name: milliseconds(engine, work, 2000) for name, work in calls.items()}


def forward_and_backward(torch: Any, function: Callable[..., Any], inputs: Sequence[Any]) -> Work:
    for x in inputs:
        x.requires_grad_()
    cotangent = torch.randn_like(function(*inputs))
    return lambda: torch.autograd.grad(function(*inputs), inputs, cotangent)


def tv(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    return forward_and_backward(torch, gradpipe.ops.tv, [torch.rand(512, 512, 512)])


def tv_in_one_call(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    nodes = {"both.value": "tv(x)", "both.gradient": "grad(both.value, x)"}
    recipe = {"gradpipe": 1, "blocks": {"tv_and_gradient": {"args": ["x"], "graph": nodes, "result": "both"}}}
    return partial(gradpipe.function(recipe, "tv_and_gradient"), torch.rand(512, 512, 512))


def features(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    starts = (2 * torch.rand(8192, 1, 2) - 1).expand(-1, kplanes.SAMPLES, -1)
    depths = torch.linspace(-1, 1, kplanes.SAMPLES)[:, None].expand(8192, -1, -1)
    points, rotations = torch.cat([starts, depths], 2).reshape(-1, 3), gradpipe.ops.quaternion(torch.randn(8, 4))
    return forward_and_backward(
        torch, gradpipe.ops.kplanes, [points, rotations, 0.1 + 0.4 * torch.rand(24, 200, 200, 32)]
    )


def convolution(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    layer: Any = LAYERS["disco_128"]
    module = gradpipe.nn.DiscreteContinuousConvS2(
        layer.inputs, layer.outputs, layer.in_shape, layer.out_shape, layer.kernel_shape, theta_cutoff=layer.cutoff
    )
    x = torch.randn(layer.batch, layer.inputs, *layer.in_shape)
    return forward_and_backward(torch, lambda x, *_: module(x), [x, *module.parameters()])


def attention(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    layer: Any = LAYERS["attn_128"]
    inputs = [torch.randn(layer.batch, layer.channels, *layer.in_shape) for _ in "kvq"]
    return forward_and_backward(
        torch,
        partial(gradpipe.ops.sphere_attention, grid_in="equiangular", heads=layer.heads, theta_cutoff=layer.cutoff),
        inputs,
    )


def structure_factors(engine: Engine, gradpipe: Any, torch: Any) -> Work:
    params = xtal.PROBLEMS["large_91k"][0]
    problem = xtal.problem_for_peer(engine, params)
    loss = gradpipe.function(BENCH / "xtal/step.yaml", "loss_of", {"model": engine.data_file(xtal.MODEL)} | params)
    return forward_and_backward(torch, loss, [torch.tensor(problem[name][()]) for name in ("xyz", "b", "occ")])


def beside_recipe(engine: Engine, prepare: Callable[[Engine, Any, Any], Work], in_recipe: Workload) -> Figures:
    gradpipe, torch = libraries(engine)
    row = in_recipe.ours(engine)
    recipe_ms = float(row.get("ordered_ms", row["ms"]))
    with torch.device(engine.device):
        work = prepare(engine, gradpipe, torch)
    ms = milliseconds(engine, work)
    gradpipe.synchronize()
    del work
    torch.cuda.empty_cache()
    return {"ms": ms, "recipe_ms": recipe_ms, "over_recipe": round(ms / recipe_ms, 2)}


PAIRS = {
    "tv_iso_512": (tv, tomo.WORKLOADS["tv_iso_512"]),
    "tv_in_one_call": (tv_in_one_call, tomo.WORKLOADS["tv_iso_512"]),
    "kp_heavy": (features, kplanes.WORKLOADS["kp_heavy"]),
    "disco_128": (convolution, sphere.WORKLOADS["disco_128"]),
    "attn_128": (attention, sphere.WORKLOADS["attn_128"]),
    "large_91k": (structure_factors, xtal.WORKLOADS["large_91k"]),
}
WORKLOADS = {"torch_call": Workload(small_call)} | {
    f"torch_{name}": Workload(partial(beside_recipe, prepare=prepare, in_recipe=in_recipe))
    for name, (prepare, in_recipe) in PAIRS.items()
}
