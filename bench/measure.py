"""Times gradpipe's workloads with `--profile`: device events, after a warm-up, as medians."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import h5py

import peers

BENCH = Path(__file__).resolve().parent
LARGEST_ERROR = 5e-5

Figures = dict[str, float | str]


@dataclass
class Engine:
    program: Path
    device: str
    folder: Path
    device_name: str = ""

    def run(self, recipe: str, *flags: str, **params: object) -> h5py.File:
        settings = [f"--set={name}={value}" for name, value in params.items()]
        command = [str(self.program), "run", str(BENCH / f"{recipe}.yaml"), "-o", str(self.folder), "--force"]
        subprocess.run(
            [*command, "--quiet", "--device", self.device, *flags, *settings], check=True, stdout=subprocess.PIPE
        )
        result = h5py.File(self.folder / "result.h5", locking=False)
        self.device_name = result["provenance/device"].asstr()[()]
        return result


def kernels(result: h5py.File, phase: str, word: str) -> list[tuple[float, int]]:
    """Seconds and bytes of the timed stage's kernels in one phase whose label holds a word."""
    table = result["profile/kernels"]
    rows = zip(table["phase"].asstr(), table["label"].asstr(), table["seconds"], table["bytes"], strict=True)
    return [
        (float(seconds), int(size)) for at, label, seconds, size in rows if at == f"timed: {phase}" and word in label
    ]


def figures(result: h5py.File, seconds: float) -> Figures:
    return {"ms": round(1e3 * seconds, 4), "error": float(f"{result['outputs/error'][()]:.2g}")}


def whole_step(result: h5py.File) -> Figures:
    return figures(result, float(result["profile/step_seconds/timed"][()]))


def tv(engine: Engine, kind: str) -> Figures:
    result = engine.run("tv", "--profile", kind=kind)
    return figures(result, sum(seconds for seconds, _ in kernels(result, "evaluation", "variation: tv")))


def tomo(engine: Engine, side: int) -> Figures:
    timed = whole_step(engine.run("tomo", "--profile", side=side))
    return timed | {"peak_bytes": int(engine.run("tomo", side=side, checked="false")["provenance/peak_memory"][()])}


def update(engine: Engine, optimiser: object) -> Figures:
    result = engine.run("adam", "--profile", optimiser=optimiser)
    launched = kernels(result, "update", "")
    return figures(result, sum(seconds for seconds, _ in launched)) | {"kernels": len(launched)}


def chain(engine: Engine) -> Figures:
    result = engine.run("chain", "--profile")
    seconds, size = max(kernels(result, "update", ""))
    return figures(result, seconds) | {"of_copy": round(size / seconds / result["profile/copy_bandwidth"][()], 3)}


def start_up(engine: Engine) -> Figures:
    """A whole command of one step, with a warm kernel cache: more than the time to its first step."""
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        engine.run("tiny", iterations=1)
        seconds.append(time.perf_counter() - start)
    return {"ms": round(1e3 * median(seconds[1:]))}


WORKLOADS: dict[str, Callable[[Engine], Figures]] = {
    "tv_iso_512": lambda engine: tv(engine, "iso"),
    "tv_sq_512": lambda engine: tv(engine, "sq"),
    "tv_l1_512": lambda engine: tv(engine, "l1"),
    "tomo_256": lambda engine: tomo(engine, 256),
    "tomo_512": lambda engine: tomo(engine, 512),
    "adam_512": lambda engine: update(engine, "adam"),
    "user_adam_512": lambda engine: update(engine, BENCH / "user_adam.lua"),
    "chain_512": chain,
    "tiny_step": lambda engine: whole_step(engine.run("tiny", "--profile")),
    "start_up": start_up,
}


def current_commit() -> str:
    described = subprocess.run(
        ["git", "-C", str(BENCH), "describe", "--always", "--dirty"], capture_output=True, text=True
    )
    return described.stdout.strip() or "unknown"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {' '.join(WORKLOADS)}")
    parser.add_argument("--gradpipe", type=Path, default=BENCH.parent / "build" / "gradpipe")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peers", action="store_true", help="also time PyTorch on the workloads that it has")
    parser.add_argument("--commit", default=current_commit(), help="to record, outside a git checkout")
    parser.add_argument("--results", type=Path, help="bench/results.json by default, if every workload is run")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")

    measured = {}
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(options.gradpipe, options.device, Path(folder))
        for name in options.names or WORKLOADS:
            measured[name] = WORKLOADS[name](engine) | (peers.measure(name) if options.peers else {})
            print(f"{name:14} {json.dumps(measured[name])}", flush=True)
    if options.results or not options.names:
        report = {"device": engine.device_name, "commit": options.commit, "workloads": measured}
        (options.results or BENCH / "results.json").write_text(json.dumps(report, indent=1) + "\n")
    wrong = [name for name, row in measured.items() if not float(row.get("error", 0)) <= LARGEST_ERROR]
    if wrong:
        print(f"wrong results: {', '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
