"""Rewrites the manual's tables of speed, and its chart, from results.json."""

import json
import re
from collections.abc import Iterable
from math import ceil, log10
from pathlib import Path
from typing import Any

from captions import CORRECTIONS, CPU, ENGINE, FAMILIES, MAIN, RANKS, SCALES, STREAMS

ROOT = Path(__file__).resolve().parent.parent
RESULTS: dict[str, Any] = json.loads((ROOT / "bench/results.json").read_text())
ROWS: dict[str, dict[str, Any]] = RESULTS["workloads"]
PAGES = [ROOT / "README.md", ROOT / "docs/performance.md", ROOT / "docs/gpu-kernels.md"]


def shown(figure: object) -> str:
    if isinstance(figure, int | float):
        return f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3g}"
    return str(figure)


def default_ms(row: dict[str, Any]) -> float:
    """Where a row has both modes, its `ms` is that of --unordered."""
    return float(row.get("ordered_ms", row["ms"]))


def speed_up(row: dict[str, Any]) -> float:
    return round(float(row["peer_ms"]) / default_ms(row), 1)


def having(field: str) -> list[str]:
    return [name for name in ROWS if field in ROWS[name]]


def markdown(headings: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [headings, ["---"] * len(headings), *rows])


def cells(name: str) -> dict[str, Any]:
    row: dict[str, Any] = ROWS[name] | {
        "what": (MAIN | CORRECTIONS | RANKS | CPU | ENGINE | STREAMS | SCALES).get(name)
    }
    if "peer_ms" in row:
        row["speed_up"] = speed_up(row)
    if "peer_device" in row:
        row["peer"] += " †"
    if "ordered_ms" in row:
        row["ms"] = f"{shown(row['ordered_ms'])} ({shown(row['ms'])})"
    for field in ("ms", "device_mib", "host_mib") if "ms_x10" in row else ():
        row[field] = f"{shown(row[field])} → {shown(row[field + '_x10'])}"
    return row


def table(names: Iterable[str], **columns: str) -> str:
    """`columns` gives each field's heading."""
    rows = {name: cells(name) for name in names}
    lines = [[f"`{name}`", *(shown(row.get(field, "")) for field in columns)] for name, row in rows.items()]
    return markdown(["workload", *columns.values()], lines)


def summary() -> str:
    lines = []
    for work, baseline, pattern in FAMILIES:
        ratios = [speed_up(ROWS[name]) for name in having("peer_ms") if re.match(pattern, name)]
        lines.append([work, baseline, f"{min(ratios):.2g} to {max(ratios):.2g}"])
    return markdown([f"on an {RESULTS['device']}", "baseline", "speed-up, over all cases"], lines)


def hardware() -> str:
    peers = sorted({ROWS[name]["peer_device"] for name in having("peer_device")})
    ours = f"commit {RESULTS['commit']}, on an {RESULTS['device']} with {ROWS['cpu_sine']['cores']} CPU cores"
    lines = [["gradpipe, and baselines with no mark", ours]]
    lines.append(["baselines marked †", f"separate runs, on an {' or an '.join(peers)}"])
    return markdown(["times of", "are from"], lines)


def ranks_model() -> str:
    """The search of `ranks_one_gpu` on several GPUs. The page states these assumptions."""
    groups, result_bytes, network_bytes_a_ms = 1474, 8 * 192**3, 25e9 / 8 / 1e3
    most_measured = 16
    alone_ms, fixed_ms = (ROWS[name]["one_rank_ms"] for name in ("ranks_one_gpu", "ranks_merging"))
    lines = []
    for gpus in (2, 4, 8, 16, 32, 64):
        computing_ms = fixed_ms + ceil(groups / gpus) * alone_ms / groups
        network_ms = 2 * result_bytes / network_bytes_a_ms if gpus > most_measured else 0
        times = [computing_ms, ROWS[f"ranks_merge_{min(gpus, most_measured)}"]["ms"], network_ms]
        lines.append([shown(figure) for figure in (gpus, *times, alone_ms / sum(times))])
    return markdown(["GPUs", "computing, ms", "merging, ms", "network, ms", "speed-up"], lines)


def chart() -> str:
    """Our time and the baseline's, as multiples of the floor, on a logarithmic axis."""
    left, decade, pitch = 130, 170, 19
    height = pitch * len(MAIN) + 70
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for power in range(4):
        x = left + power * decade
        parts.append(f'<path d="M{x} 30V{height - 36}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{height - 22}" text-anchor="middle">{10**power}</text>')
    parts.append(f'<text x="{left + 1.5 * decade}" y="{height - 6}" text-anchor="middle">time over the floor</text>')
    parts.append(f'<text x="{left}" y="18" fill="#06b">● gradpipe</text>')
    parts.append(f'<text x="{left + 100}" y="18" fill="#c60">● baseline</text>')
    for place, name in enumerate(MAIN):
        row, y = ROWS[name], 42 + pitch * place
        parts.append(f'<text x="{left - 12}" y="{y + 4}" text-anchor="end">{name}</text>')
        for ms, colour in ((row.get("peer_ms"), "#c60"), (default_ms(row), "#06b")):
            if ms and "floor_ms" in row:
                x_of_dot = left + decade * log10(ms / row["floor_ms"])
                parts.append(f'<circle cx="{x_of_dot:.0f}" cy="{y}" r="4.5" fill="{colour}"/>')
    size = f'width="{left + 3 * decade + 30}" height="{height}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"]
    )


def tables() -> dict[str, str]:
    against = {"peer": "baseline", "peer_ms": "its ms", "speed_up": "speed-up"}
    return {
        "summary": summary(),
        "hardware": hardware(),
        "main": table(MAIN, what="what is timed", ms="ms", floor_ms="floor", **against),
        "corrections": table(CORRECTIONS, what="what is timed", ms="ms", floor_ms="floor"),
        "projectors": table(having("direct_miss"), miss="error", direct_miss="the direct projector's error"),
        "pytorch": table(having("recipe_ms"), ms="ms", recipe_ms="in a recipe", over_recipe="ratio"),
        "sizes": table(having("cost"), ms="ms", like="nearest", cost="cost", **against),
        "commands": table(
            having("cold_ms"),
            cold_ms="cold ms",
            ms="warm ms",
            device_mib="GPU MiB",
            peer="baseline",
            peer_mib="its MiB",
        ),
        "scan": table(having("copy_ms"), ms="ms", copy_ms="a plain copy, ms", over_copy="ratio"),
        "scales": table(
            having("ms_x10"), what="what is multiplied by ten", ms="ms", device_mib="GPU MiB", host_mib="host MiB"
        ),
        "cpu": table(CPU, what="what is timed", ms="ms", efficiency="parallel efficiency", **against),
        "sine": table(["cpu_sine"], square_ms="the same step on `sum(x * x)`, ms", over_square="ratio"),
        "engine": table(ENGINE, what="what is timed", ms="ms"),
        "streams": table(STREAMS, what="what is timed", ms="ms", computing_ms="computing alone", **against),
        "checkpoint": table(
            having("background_ms"),
            snapshot_mib="MiB",
            ms="longest stall, ms",
            background_ms="write in the background, ms",
            last_ms="stall before the outputs, ms",
        ),
        "ranks": table(RANKS, what="a rotation search", one_rank_ms="one rank, ms", ms="two ranks, ms"),
        "ranks_model": ranks_model(),
    }


def published() -> dict[Path, str]:
    """Each file's text, as it should be."""
    if others := having("commit"):
        raise SystemExit(f"these rows are not of commit {RESULTS['commit']}; time them again: {' '.join(others)}")
    made, between_marks = tables(), re.compile(r"<!-- table: (\w+) -->.*?<!-- end -->", re.DOTALL)
    pages = {
        page: between_marks.sub(lambda m: f"<!-- table: {m[1]} -->\n\n{made[m[1]]}\n<!-- end -->", page.read_text())
        for page in PAGES
    }
    return pages | {ROOT / "docs/pictures/speed.svg": chart()}


if __name__ == "__main__":
    for path, text in published().items():
        path.write_text(text)
