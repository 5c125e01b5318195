"""K-Planes, with --unordered (`ms`), and in the default mode whose bits repeat (`ordered_ms`)."""

import time
from collections.abc import Callable
from functools import partial

from timing import Engine, Figures, Workload, figures, kernels, whole_step


def features(engine: Engine, *flags: str, turns: int, channels: int) -> Figures:
    result = engine.run("kplanes/features", "--profile", *flags, turns=turns, channels=channels)
    seconds = [seconds for seconds, _ in kernels(result, "evaluation", ": kplanes")]
    return figures(result, sum(seconds)) | {"forward_ms": round(1e3 * seconds[0], 4)}


def step(engine: Engine, *flags: str) -> Figures:
    return whole_step(engine.run("kplanes/step", "--profile", *flags))


def in_both_modes(engine: Engine, timed: Callable[..., Figures]) -> Figures:
    return timed(engine, "--unordered") | {"ordered_ms": timed(engine)["ms"]}


def needle(engine: Engine) -> Figures:
    """The second of two whole commands, so that the kernel cache is warm."""
    params = {"series": engine.data_file("tomo/needle_haadf.h5"), "background": 517, "scale": 27000, "hold_out": 5}
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        outputs = engine.run("../pipelines/tomo_kplanes", **params)["outputs"]
        seconds.append(time.perf_counter() - start)
    row: Figures = {"ms": round(1e3 * seconds[1]), "first_ms": round(1e3 * seconds[0])}
    return row | {"error": round(float(outputs["held_out_error"][()]), 4), "axis": float(outputs["axis_angle"][()])}


TIMED: dict[str, Callable[..., Figures]] = {
    "kp_light": partial(features, turns=4, channels=8),
    "kp_heavy": partial(features, turns=8, channels=32),
    "kp_step": step,
}
WORKLOADS = {name: Workload(partial(in_both_modes, timed=timed)) for name, timed in TIMED.items()} | {
    "kp_needle": Workload(needle, largest_error=0.025)
}
