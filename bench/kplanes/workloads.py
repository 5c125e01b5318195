"""K-Planes, with --unordered (`ms`), and in the default mode whose bits repeat (`ordered_ms`)."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kplanes import peers
from timing import Engine, Figures, Workload, figures, floor, kernels, whole_step

SAMPLES = 200  # of a ray


def features(engine: Engine, *flags: str, turns: int, channels: int, side: int, rays: int) -> Figures:
    """The floor is writing the features and reading their cotangent, and thrice the points and the planes."""
    result = engine.run("kplanes/features", "--profile", *flags, turns=turns, channels=channels, side=side, rays=rays)
    seconds = [seconds for seconds, _ in kernels(result, "evaluation", ": kplanes")]
    numbers = rays * SAMPLES * (2 * turns * channels + 9) + 9 * turns * channels * side**2
    return figures(result, sum(seconds)) | {"forward_ms": round(1e3 * seconds[0], 4)} | floor(4 * numbers)


def step(engine: Engine, *flags: str) -> Figures:
    """The floor is 100 operations a feature, and Adam's bytes."""
    least = floor(28 * 24 * 48 * (50**2 + 100**2 + 200**2), 100 * 2048 * SAMPLES * 24 * 48)
    return whole_step(engine.run("kplanes/step", "--profile", *flags)) | least


def in_both_modes(engine: Engine, timed: Callable[..., Figures]) -> Figures:
    if engine.device == "cpu":  # which has only the one
        return timed(engine)
    return timed(engine, "--unordered") | {"ordered_ms": timed(engine)["ms"]}


def of_features(turns: int, channels: int, side: int = 200, rays: int = 8192, like: str = "") -> Workload:
    sizes: dict[str, Any] = {"turns": turns, "channels": channels, "side": side, "rays": rays}
    ours = partial(in_both_modes, timed=partial(features, **sizes))
    return Workload(ours, partial(peers.features, **sizes), like=like)


WORKLOADS = {
    "kp_light": of_features(4, 8),
    "kp_heavy": of_features(8, 32),
    "kp_step": Workload(
        partial(in_both_modes, timed=step),
        partial(peers.step, turns=8, channels=48, side=200, rays=2048, scales=(0.25, 0.5, 1)),
    ),
    "kp_3x12": of_features(3, 12, 151, 7001, "kp_light"),
    "kp_5x7": of_features(5, 7, 200, 8191, "kp_light"),
    "kp_1x16": of_features(1, 16, 333, 9999, "kp_light"),
    "kp_6x24": of_features(6, 24, 97, 5003, "kp_heavy"),
    "kp_11x20": of_features(11, 20, 257, 4099, "kp_heavy"),
}
