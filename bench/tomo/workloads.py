"""Total variation, a whole tomography step, and the corrections of a scan."""

from functools import partial
from math import inf, prod
from typing import Any

from timing import Engine, Figures, Workload, figures, floor, kernels, whole_step
from tomo import peers

CONE_TASKS = ("forward", "back", "fdk")


def tv(engine: Engine, kind: str, sides: tuple[int, ...]) -> Figures:
    result = engine.run("tomo/tv", "--profile", kind=kind, sides=",".join(map(str, sides)))
    seconds = sum(seconds for seconds, _ in kernels(result, "evaluation", "variation: tv"))
    return figures(result, seconds) | floor(8 * prod(sides))


def tv_product(engine: Engine, kind: str, side: int) -> Figures:
    """The floor is reading the volume and the direction, and writing the product."""
    result = engine.run("tomo/tv_product", "--profile", kind=kind, sides=f"{side},{side},{side}")
    seconds = sum(seconds for seconds, _ in kernels(result, "evaluation", "variation: tv"))
    return figures(result, seconds) | floor(12 * side**3)


def project_product(engine: Engine, by: str) -> Figures:
    """Both include the forward pass."""
    gradient, product = (
        sum(s for s, _ in kernels(engine.run("tomo/project_products", "--profile", by=by, hessian=h), "evaluation", ""))
        for h in ("false", "true")
    )
    return {"ms": round(1e3 * product, 4), "gradients": round(product / gradient, 2)}


def step(engine: Engine, rows: int, side: int, views: int) -> Figures:
    """The floor is two multiply-adds for each voxel, view and direction, and Adam's bytes."""
    result = engine.run("tomo/tomo", "--profile", rows=rows, side=side, views=views)
    return whole_step(result) | floor(28 * rows * side**2, 8 * rows * side**2 * views)


def fourier_step(engine: Engine, rows: int, side: int, views: int) -> Figures:
    """The floor is Adam's bytes, and the volume and the sinogram once in each direction."""
    return step(engine, rows, side, views) | floor(4 * rows * side * (9 * side + 2 * views))


def fbp(engine: Engine, rows: int, side: int, views: int) -> Figures:
    """The floor is reading the scan and writing the volume. The miss may be a tenth above the direct method's."""
    result = engine.run("tomo/fbp", "--profile", rows=rows, side=side, views=views)
    seconds = sum(seconds for seconds, _ in kernels(result, "update", "treated"))
    misses = {name: float(f"{result['outputs'][name][()]:.3g}") for name in result["outputs"]}
    if misses["miss"] > 1.1 * misses.get("direct_miss", inf):
        raise ArithmeticError(f"the discs come back too poorly: {misses}")
    return figures(result, seconds) | misses | floor(4 * rows * side * (views + side))


def correction(engine: Engine, task: str, views: int = 1500, rows: int = 64) -> Figures:
    """The floor is reading and writing the scan once."""
    result = engine.run("tomo/preparation", "--profile", task=task, views=views, rows=rows)
    seconds = sum(seconds for seconds, _ in kernels(result, "update", "treated"))
    if task != "centre":
        return figures(result, seconds) | floor(8 * views * rows * 2048)
    miss = round(float(result["outputs/miss"][()]), 2)
    if miss > 0.5:
        raise ArithmeticError(f"the centre is {miss} columns off")
    return figures(result, seconds) | {"miss": miss} | floor(4 * views * rows * 2048)


def cone(engine: Engine, task: str, side: int, views: int, lamino_angle: float) -> Figures:
    """The floor is two multiply-adds for each voxel and view. FDK must give back the blobs that were projected."""
    result = engine.run("tomo/cone", "--profile", task=task, side=side, views=views, lamino_angle=lamino_angle)
    seconds = sum(seconds for seconds, _ in kernels(result, "update", "treated"))
    if task == "fdk" and not lamino_angle and result["outputs/miss"][()] > 0.02:
        raise ArithmeticError(f"FDK is {result['outputs/miss'][()]} off")
    return figures(result, seconds) | floor(flops=4 * side**3 * views)


def of_cone(task: str, side: int = 512, views: int = 720, lamino_angle: float = 0, like: str = "") -> Workload:
    sizes: dict[str, Any] = {"task": task, "side": side, "views": views}
    peer = None if like else partial(peers.cone, **sizes)
    return Workload(partial(cone, **sizes, lamino_angle=lamino_angle), peer, largest_difference=0.02, like=like)


def of_fbp(rows: int, side: int, views: int, like: str = "") -> Workload:
    sizes: dict[str, Any] = {"rows": rows, "side": side, "views": views}
    return Workload(partial(fbp, **sizes), partial(peers.fbp, **sizes), largest_difference=0.05, like=like)


def of_tv(kind: str, *sides: int, like: str = "") -> Workload:
    return Workload(partial(tv, kind=kind, sides=sides), partial(peers.tv, kind=kind, sides=sides), like=like)


def of_step(rows: int, side: int, views: int, like: str = "") -> Workload:
    sizes: dict[str, Any] = {"rows": rows, "side": side, "views": views}
    return Workload(partial(step, **sizes), partial(peers.step, **sizes), largest_difference=2e-3, like=like)


WORKLOADS = {f"tv_{kind}_512": of_tv(kind, 512, 512, 512) for kind in ("iso", "sq", "l1")} | {
    "tv_hvp_512": Workload(partial(tv_product, kind="iso", side=512)),
    "project_hvp_256": Workload(partial(project_product, by="volume")),
    "project_pose_hvp_256": Workload(partial(project_product, by="angles")),
    "tomo_256": of_step(256, 256, 180),
    "tomo_512": of_step(512, 512, 180),
    "tomo_2048": Workload(partial(fourier_step, rows=64, side=2048, views=1500)),
    "fbp_2048": of_fbp(64, 2048, 1500),
    "fbp_1024": of_fbp(256, 1024, 900),
    **{f"cone_{task}": of_cone(task) for task in CONE_TASKS},
    **{f"cone_{task}_333": of_cone(task, 333, 401, like=f"cone_{task}") for task in CONE_TASKS},
    **{f"lamino_{task}": of_cone(task, 256, 360, 30, like=f"cone_{task}") for task in CONE_TASKS},
    "stripes_sorting": Workload(partial(correction, task="sorting")),
    "stripes_all": Workload(partial(correction, task="all")),
    "zingers": Workload(partial(correction, task="zingers")),
    "centre_2048": Workload(partial(correction, task="centre", rows=1)),
    "paganin_2048": Workload(partial(correction, task="paganin", views=300, rows=2048)),
    "tv_iso_301x417x255": of_tv("iso", 301, 417, 255, like="tv_iso_512"),
    "tv_sq_97x1023x513": of_tv("sq", 97, 1023, 513, like="tv_sq_512"),
    "fbp_37x1301": of_fbp(37, 1301, 721, like="fbp_2048"),
    "fbp_16x2048": of_fbp(16, 2048, 1500, like="fbp_2048"),
    "fbp_16x1024": of_fbp(16, 1024, 900, like="fbp_1024"),
    "tomo_101x333": of_step(101, 333, 91, like="tomo_256"),
    "tomo_37x1000": of_step(37, 1000, 361, like="tomo_512"),
    "tomo_700x129": of_step(700, 129, 180, like="tomo_256"),
}
