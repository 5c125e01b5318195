"""Prints what lbfgs, gauss_newton and newton_cg each need to reach one loss, on each recipe of this folder.

The time is the whole process's, in CPU seconds on one thread, and is the least of the repeats.
"""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import h5py

HERE = Path(__file__).resolve().parent
# Each recipe's files, within the data folder.
PROBLEMS = {
    "scale": {"model": "xtal/1cbs.cif", "data": "xtal/1cbs.mtz"},
    "needle": {"data": "tomo/needle_haadf.h5"},
}


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(program: Path, problem: str, params: dict[str, object], repeats: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), "run", str(HERE / f"{problem}.yaml"), "-o", f"{folder}/run", "--force", "--quiet"]
        command += ["--device", "cpu", "--threads", "1", *(f"--set={name}={value}" for name, value in params.items())]
        seconds = min(cpu_seconds(command) for _ in range(repeats))
        with h5py.File(f"{folder}/run/result.h5") as result:
            (stage,) = result["history"]
            steps = result[f"history/{stage}/step"][-1]
            evaluations = result[f"provenance/evaluations/{stage}"][()]
            return f"{result['outputs/loss'][()]:.5g} | {steps} | {evaluations} | {seconds:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measured data")
    parser.add_argument("--gradpipe", type=Path, default=HERE.parents[1] / "build" / "gradpipe")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| problem | optimiser | loss | steps | evaluations | CPU seconds |\n|---|---|---|---|---|---|")
    for problem, files in PROBLEMS.items():
        paths: dict[str, object] = {name: arguments.data / file for name, file in files.items()}
        for optimizer in ("lbfgs", "gauss_newton", "newton_cg"):
            row = measure(arguments.gradpipe, problem, paths | {"optimizer": optimizer}, arguments.repeats)
            print(f"| {problem} | `{optimizer}` | {row} |", flush=True)


if __name__ == "__main__":
    main()
