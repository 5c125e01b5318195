"""Prints what lbfgs, gauss_newton and newton_cg each need to reach one loss on needle.yaml.

The time is the whole process's, in CPU seconds on one thread, and is the least of the repeats.
"""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import h5py

HERE = Path(__file__).resolve().parent


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(program: Path, data: Path, optimizer: str, repeats: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), "run", str(HERE / "needle.yaml"), "-o", f"{folder}/run", "--force", "--quiet"]
        command += ["--device", "cpu", "--threads", "1", "--set", f"data={data}", "--set", f"optimizer={optimizer}"]
        seconds = min(cpu_seconds(command) for _ in range(repeats))
        with h5py.File(f"{folder}/run/result.h5") as result:
            (stage,) = result["history"]
            steps = result[f"history/{stage}/step"][-1]
            evaluations = result[f"provenance/evaluations/{stage}"][()]
            return f"| `{optimizer}` | {result['outputs/loss'][()]:.2f} | {steps} | {evaluations} | {seconds:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="needle_haadf.h5")
    parser.add_argument("--gradpipe", type=Path, default=HERE.parents[1] / "build" / "gradpipe")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| optimiser | loss | steps | evaluations | CPU seconds |\n|---|---|---|---|---|")
    for optimizer in ("lbfgs", "gauss_newton", "newton_cg"):
        print(measure(arguments.gradpipe, arguments.data, optimizer, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
