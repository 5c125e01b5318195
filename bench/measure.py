"""Times the workloads of bench/*/workloads.py through the real engine, and checks their results."""

import argparse
import fnmatch
import gc
import importlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import BENCH, Engine, Figures, Workload

SHARED = BENCH.parent.parent / "shared"


def find_workloads() -> dict[str, Workload]:
    families = sorted(path.parent.name for path in BENCH.glob("*/workloads.py"))
    modules = [importlib.import_module(f"{family}.workloads") for family in families]
    return {name: workload for module in modules for name, workload in module.WORKLOADS.items()}


def time_peer(workload: Workload, engine: Engine) -> Figures:
    try:
        return workload.peer(engine) if workload.peer else {}
    except (ImportError, RuntimeError, MemoryError) as error:
        return {"peer": f"not run: {str(error).splitlines()[0]}"}
    finally:
        if "torch" in sys.modules:  # it would keep the GPU's memory from the next workload
            gc.collect()
            sys.modules["torch"].cuda.empty_cache()


def has_peer_figures(row: Figures) -> bool:
    return "peer_ms" in row or "peer_mib" in row


def earlier_peers(path: Path | None) -> dict[str, Figures]:
    """The peers' figures in a file of results, with the device that gave them. Our changes do not outdate them."""
    results = json.loads(path.read_text()) if path and path.exists() else {"workloads": {}}
    return {
        name: {"peer_device": results["device"]} | {field: row[field] for field in row if "peer" in field}
        for name, row in results["workloads"].items()
        if has_peer_figures(row)
    }


def cost_against(row: Figures, main: Figures) -> float:
    """For each unit of work."""
    return round(float(row["ms"]) / float(row["floor_ms"]) * float(main["floor_ms"]) / float(main["ms"]), 2)


def is_right(row: Figures, workload: Workload) -> bool:
    agrees = float(row.get("peer_difference", 0)) <= workload.largest_difference
    return agrees and float(row.get("error", 0)) <= workload.largest_error


def current_commit() -> str:
    described = subprocess.run(
        ["git", "-C", str(BENCH), "describe", "--always", "--dirty"], capture_output=True, text=True
    )
    return described.stdout.strip() or "unknown"


def parse_options(workloads: dict[str, Workload]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"or patterns such as 'tv_*'; all but the slow ones by default: {' '.join(workloads)}",
    )
    parser.add_argument("--gradpipe", type=Path, default=BENCH.parent / "build" / "gradpipe")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--data", type=Path, default=SHARED / "data", help="public data")
    parser.add_argument("--peers", action="store_true", help="also time the peers that are installed")
    parser.add_argument("--eager", action="store_true", help="without torch.compile, which can take minutes")
    parser.add_argument("--commit", help="to record, outside a git checkout")
    parser.add_argument("--results", type=Path, help="rows are added or replaced; bench/results.json if none is named")
    options = parser.parse_args()
    if unknown := {pattern for pattern in options.names if not fnmatch.filter(workloads, pattern)}:
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    options.names = [name for pattern in options.names for name in fnmatch.filter(workloads, pattern)]
    return options


def record(path: Path, device: str, commit: str, name: str, row: Figures, workloads: dict[str, Workload]) -> None:
    """Other rows stay, if they are of the same device. One from another commit than the file's names its own."""
    before: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {"device": None}
    kept = before["workloads"] if before["device"] == device else {}
    rows = {other: {"commit": before["commit"]} | figures for other, figures in kept.items()} | {name: row}
    for other, figures in rows.items():
        if figures.get("commit") == commit:
            del figures["commit"]
        like = workloads[other].like if other in workloads else ""
        if "floor_ms" in figures and "floor_ms" in rows.get(like, {}):
            figures |= {"like": like, "cost": cost_against(figures, rows[like])}
    ordered = {other: rows[other] for other in workloads if other in rows}
    path.write_text(json.dumps({"device": device, "commit": commit, "workloads": ordered}, indent=1) + "\n")


def main() -> int:
    workloads = find_workloads()
    options = parse_options(workloads)
    commit, wrong = options.commit or current_commit(), []
    results = options.results or (None if options.names else BENCH / "results.json")
    earlier = earlier_peers(results)
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(options.gradpipe.resolve(), options.device, Path(folder), options.data.resolve())
        engine.compiles = not options.eager
        engine.run("engine/tiny", iterations=1)  # to learn the device's name
        for name in options.names or [name for name in workloads if not workloads[name].slow]:
            start = time.perf_counter()
            try:
                row = workloads[name].ours(engine)
            except FileNotFoundError as error:
                print(f"{name:14} not run: {error}")
                continue
            except (subprocess.CalledProcessError, ArithmeticError) as error:
                print(f"{name:14} {error}")
                wrong.append(name)
                continue
            row |= {"seconds_to_run": round(time.perf_counter() - start, 1)}
            row |= time_peer(workloads[name], engine) if options.peers else {}
            print(f"{name:14} {json.dumps(row)}", flush=True)
            if not is_right(row, workloads[name]):
                wrong.append(name)
            if not has_peer_figures(row):
                row |= earlier.get(name, {})
            if results:
                record(results, engine.device_name, commit, name, row, workloads)
    if wrong:
        print(f"failed or wrong: {', '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
