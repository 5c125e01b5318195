"""What the workloads share. Both sides are timed with device events, after a warm-up, as medians."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import h5py
import numpy as np

BENCH = Path(__file__).resolve().parent

BYTES_A_SECOND, FLOPS = 3e12, 60e12  # of an H100, in float32
CORES = len(os.sched_getaffinity(0))

Figures = dict[str, float | str]


@dataclass
class Engine:
    program: Path
    device: str
    folder: Path  # for a workload's own files too
    data: Path  # public measurements and models, by field
    debug: str = ""
    device_name: str = ""
    launcher: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # for every run
    environment: dict[str, str] = field(default_factory=dict)
    compiles: bool = True  # whether peers use torch.compile, which can take minutes

    def data_file(self, name: str) -> Path:
        if not (self.data / name).exists():
            raise FileNotFoundError(f"it needs {self.data / name}; see --data")
        return self.data / name

    def run(self, recipe: str, *flags: str, **params: object) -> h5py.File:
        """Runs bench/RECIPE.yaml, and opens its result."""
        return self.run_shipped(str(BENCH / f"{recipe}.yaml"), *flags, **params)

    def run_shipped(self, recipe: str, *flags: str, **params: object) -> h5py.File:
        settings = [f"--set={name}={value}" for name, value in params.items()]
        command = [str(self.program), "run", recipe, "-o", str(self.folder / "run"), "--force"]
        subprocess.run(
            [*self.launcher, *command, "--quiet", "--device", self.device, *self.flags, *flags, *settings],
            check=True,
            stdout=subprocess.PIPE,
            env=os.environ | {"GRADPIPE_DEBUG": self.debug} | self.environment,
        )
        result = self.last_result()
        self.device_name = self.device_name or result["provenance/platform/device"].asstr()[()]
        return result

    def last_result(self) -> h5py.File:
        return h5py.File(self.folder / "run" / "result.h5", locking=False)

    def difference(self, of_peer: Any, expression: str, **tensors: Any) -> float:
        """The relative difference of a peer's result from our expression on the same tensors."""
        with h5py.File(self.folder / "given.h5", "w") as file:
            for name, tensor in tensors.items():
                file[name] = on_host(tensor)
        inputs = {name: {"file": "given.h5", "dataset": name} for name in tensors}
        recipe = self.folder / "compared.yaml"
        recipe.write_text(json.dumps({"gradpipe": 1, "inputs": inputs, "outputs": {"ours": expression}}))
        ours = replace(self, device="cpu", flags=()).run_shipped(str(recipe))["outputs/ours"][()]
        return relative_difference(of_peer, ours)


def relative_difference(of_peer: Any, ours: Any) -> float:
    return float(f"{np.linalg.norm(on_host(of_peer) - ours) / np.linalg.norm(ours):.2g}")


def on_host(tensor: Any) -> Any:
    return tensor.detach().cpu().numpy() if hasattr(tensor, "detach") else np.asarray(tensor)


@dataclass
class Workload:
    ours: Callable[[Engine], Figures]
    peer: Callable[[Engine], Figures] | None = None  # gives `peer` and `peer_ms`; imports what it needs itself
    largest_error: float = 5e-5
    largest_difference: float = 1e-4  # of the peer's result from ours
    like: str = ""  # the nearest main workload, for one that looks for cliffs
    slow: bool = False  # it runs only when asked for


def kernels(result: h5py.File, phase: str, word: str) -> list[tuple[float, int]]:
    """Seconds and bytes of the kernels whose label holds a word, in one phase of the stage named `timed`."""
    table = result["profile/kernels"]
    rows = zip(table["phase"].asstr(), table["label"].asstr(), table["seconds"], table["bytes"], strict=True)
    return [
        (float(seconds), int(size)) for at, label, seconds, size in rows if at == f"timed: {phase}" and word in label
    ]


def figures(result: h5py.File, seconds: float) -> Figures:
    checked: Figures = {"error": float(f"{result['outputs/error'][()]:.2g}")} if "outputs/error" in result else {}
    return {"ms": round(1e3 * seconds, 4)} | checked


def floor(moved: float = 0, flops: float = 0) -> Figures:
    """The time of the bytes that must be moved and the arithmetic that must be done. It is the measure of work too."""
    return {"floor_ms": float(f"{1e3 * (moved / BYTES_A_SECOND + flops / FLOPS):.3g}")}


def whole_step(result: h5py.File) -> Figures:
    """A stage of two steps has none to spare after timing its kernels. On the CPU, their sum is as good."""
    if "profile/step_seconds" in result:
        return figures(result, float(result["profile/step_seconds/timed"][()]))
    timed = kernels(result, "evaluation", "") + kernels(result, "update", "")
    return figures(result, sum(seconds for seconds, _ in timed))


def host_milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def cuda_milliseconds(work: Callable[[], object]) -> float:
    import torch

    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def torch_milliseconds(work: Callable[[], object], repeats: int = 20, device: str = "cuda") -> float:
    if device == "cpu":
        return round(min(host_milliseconds(work) for _ in range(3)), 4)  # the first may compile
    warm_up = min(3, repeats // 3)
    return round(median([cuda_milliseconds(work) for _ in range(warm_up + repeats)][warm_up:]), 4)


def fastest(engine: Engine, variants: dict[str, Callable[[], object]], repeats: int = 20) -> Figures:
    """Of a peer's ways to do the work, by name."""
    times, failures = {}, []
    for name, work in variants.items():
        try:
            times[name] = torch_milliseconds(work, repeats, engine.device)
        except RuntimeError as error:
            failures.append(f"{name}: {str(error).strip().splitlines()[0][:100]}")
    if not times:
        raise RuntimeError(failures[0])
    best = min(times, key=times.__getitem__)
    others = "; ".join([f"{name}: {ms:.4g}" for name, ms in times.items() if name != best] + failures)
    row: Figures = {"peer": best, "peer_ms": times[best]}
    return row | ({"slower_peers": others} if others else {})
