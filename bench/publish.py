"""Rewrites the tables of docs/performance.md, and its chart, from results.json."""

import json
import re
from collections.abc import Callable
from math import ceil, log10
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ROWS: dict[str, dict[str, Any]] = json.loads((ROOT / "bench/results.json").read_text())["workloads"]

MAIN = {
    "tv_iso_512": "value and gradient of `tv` at 512³",
    "tv_sq_512": "the same, squared",
    "tv_l1_512": "the same, L1",
    "tomo_256": "a tomography step at 256³ with 180 views",
    "tomo_512": "the same at 512³",
    "tomo_2048": "the same on 64 × 2,048² with 1,500 views, by `project_fourier`",
    "fbp_2048": "filtered back-projection at that size",
    "fbp_1024": "the same on 256 × 1,024² with 900 views",
    "cone_forward": "`project_cone`: 512³ to 720 views of 512²",
    "cone_back": "`backproject_cone` on the same",
    "cone_fdk": "`fdk` on the same: weights, filter and back-projection",
    "adam_512": "Adam's update of 512³ numbers",
    "small_1cbs": "a structure-factor step for PDB entry 1CBS",
    "large_91k": "the same for 91,000 atoms",
    "ensemble_64": "the same for 64 models",
    "lcc_search_45": "70,728 rotations on 45 × 35 × 35 voxels",
    "lcc_search_60": "7,416 rotations on 60³",
    "lcc_search_96": "7,416 rotations on 96³",
    "lcc_search_192": "648 rotations on 192³",
    "pty_wse2": "a ptychography step: 32 patterns of 128², 6 modes, 6 slices",
    "pty_pso": "the same at 256², with 4 modes and 21 slices",
    "kp_light": "K-Planes features and gradients at 1.6 million points: 4 rotations, 8 channels",
    "kp_heavy": "the same with 8 rotations and 32 channels",
    "kp_step": "a step of 2,048 rays: 3 scales, 8 rotations, 48 channels",
    "disco_128": "`disco_conv` and its gradients: 4 × 64 channels on 128 × 256",
    "disco_local": "256 channels on 360 × 720",
    "disco_encoder": "65 to 780 channels in 65 groups, from 721 × 1440 to 360 × 720",
    "disco_up": "transposed: 64 channels, from 128 × 256 to 256 × 512",
    "disco_decoder": "780 to 65 channels on 721 × 1440",
    "attn_128": "`sphere_attention` and its gradients: 4 × 128 channels on 128 × 256",
    "attn_256": "256 channels on 256 × 512",
    "attn_down": "64 channels, from 721 × 1440 to 360 × 720",
    "sht_721": "`sht`, `isht` and the gradient: 73 channels on 721 × 1440, to degree 360",
    "hvp_256": "a Hessian-vector product of smooth total variation on 256³",
    "pdhg_512": "a step of PDHG denoising on 512³",
    "conv_512": "`conv` and both its gradients: 3 × 3, 64 channels on 512²",
}
MAIN = {name: what for name, what in MAIN.items() if name in ROWS}  # one may not have been measured yet
CORRECTIONS = {
    "stripes_sorting": "`remove_stripes` on 1,500 views of 64 × 2,048",
    "stripes_all": "the same, with `method='all'`",
    "zingers": "`remove_outliers` on that scan",
    "centre_2048": "`find_centre` on one row of it",
    "paganin_2048": "`paganin` and the logarithm: 300 views of 2,048², padded by 128",
}
RANKS = {
    "ranks_cpu": "of 7,416 rotations, on four CPU threads a rank",
    "ranks_one_gpu": "of 70,728 rotations on 192³ voxels; the ranks share one GPU, so they gain nothing",
    "ranks_merging": "of very few rotations on that grid",
}


def shown(figure: object) -> str:
    if isinstance(figure, int | float):
        return f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3g}"
    return str(figure)


def best_peer_ms(row: dict[str, Any]) -> float | None:
    return min((float(row[field]) for field in ("peer_ms", "known_peer_ms") if field in row), default=None)


def markdown(headings: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [headings, ["---"] * len(headings), *rows])


def table(chosen: Callable[[str], bool], **columns: str) -> str:
    """`columns` gives each field's heading."""
    lines = []
    for name in filter(chosen, dict.fromkeys([*MAIN, *ROWS])):
        row: dict[str, Any] = {**ROWS[name], "what": (MAIN | CORRECTIONS | RANKS).get(name)}
        if name in MAIN and "device" in row:
            row["what"] += f" ({row['device']})"
        if peer_ms := best_peer_ms(row):
            row["ratio"] = round(peer_ms / row.get("ordered_ms", row["ms"]), 1)
        if "ordered_ms" in row:
            row["ms"] = f"{shown(row['ordered_ms'])} ({shown(row['ms'])})"
        lines.append([f"`{name}`", *(shown(row.get(field, "")) for field in columns)])
    return markdown(["workload", *columns.values()], lines)


def ranks_model() -> str:
    """The search of `ranks_one_gpu` on several GPUs. The page states these assumptions."""
    groups, result_bytes, most_measured, network_bytes_a_ms = 1474, 8 * 192**3, 16, 25e9 / 8 / 1e3
    alone_ms, fixed_ms = (ROWS[name]["one_rank_ms"] for name in ("ranks_one_gpu", "ranks_merging"))
    lines = []
    for gpus in (2, 4, 8, 16, 32, 64):
        if (measured := ROWS.get(f"ranks_merge_{min(gpus, most_measured)}")) is None:
            continue
        computing_ms = fixed_ms + ceil(groups / gpus) * alone_ms / groups
        network_ms = 2 * result_bytes / network_bytes_a_ms if gpus > most_measured else 0
        times = [computing_ms, measured["ms"], network_ms]
        lines.append([shown(figure) for figure in (gpus, *times, alone_ms / sum(times))])
    return markdown(["GPUs", "computing, ms", "merging, ms", "network, ms", "times as fast as one"], lines)


def chart() -> str:
    """Our time and the peer's, as multiples of the floor, on a logarithmic axis."""
    left, decade, pitch = 130, 170, 19
    height = pitch * len(MAIN) + 70
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for power in range(4):
        x = left + power * decade
        parts.append(f'<path d="M{x} 30V{height - 36}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{height - 22}" text-anchor="middle">{10**power}</text>')
    parts.append(f'<text x="{left + 1.5 * decade}" y="{height - 6}" text-anchor="middle">time over the floor</text>')
    parts.append(f'<text x="{left}" y="18" fill="#06b">● gradpipe</text>')
    parts.append(f'<text x="{left + 100}" y="18" fill="#c60">● the fastest peer</text>')
    for place, name in enumerate(MAIN):
        row, y = ROWS[name], 42 + pitch * place
        parts.append(f'<text x="{left - 12}" y="{y + 4}" text-anchor="end">{name}</text>')
        for ms, colour in ((best_peer_ms(row), "#c60"), (row.get("ordered_ms", row["ms"]), "#06b")):
            if ms and "floor_ms" in row:
                x_of_dot = left + decade * log10(ms / row["floor_ms"])
                parts.append(f'<circle cx="{x_of_dot:.0f}" cy="{y}" r="4.5" fill="{colour}"/>')
    size = f'width="{left + 3 * decade + 30}" height="{height}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"]
    )


def main() -> None:
    against = {"peer": "peer", "peer_ms": "its ms", "ratio": "ratio"}
    tables = {
        "main": table(
            MAIN.__contains__,
            what="what is timed",
            ms="ms",
            floor_ms="floor",
            peer="package",
            peer_ms="its ms",
            known_peer_ms="rebuilt",
            ratio="ratio",
        ),
        "corrections": table(CORRECTIONS.__contains__, what="what is timed", ms="ms", floor_ms="floor", device="on"),
        "projectors": table(
            lambda name: "direct_miss" in ROWS[name], ms="ms", miss="error", direct_miss="the direct method's"
        ),
        "pytorch": table(lambda name: "recipe_ms" in ROWS[name], ms="ms", recipe_ms="in a recipe", over_recipe="ratio"),
        "sizes": table(lambda name: "like" in ROWS[name], ms="ms", like="nearest", cost="cost", **against, device="on"),
        "commands": table(
            lambda name: name.startswith("command_"),
            cold_ms="cold ms",
            ms="warm ms",
            device_mib="GPU MiB",
            peer="peer",
            peer_mib="its step's MiB",
        ),
        "cpu": table(lambda name: "efficiency" in ROWS[name], ms="ms", efficiency="efficiency", **against),
        "checkpoint": table(
            lambda name: "background_ms" in ROWS[name],
            snapshot_mib="MiB",
            ms="longest stall, ms",
            background_ms="write in the background, ms",
            last_ms="stall before the outputs, ms",
        ),
        "ranks": table(RANKS.__contains__, what="a rotation search", one_rank_ms="one rank, ms", ms="two ranks, ms"),
        "ranks_model": ranks_model(),
    }
    page = ROOT / "docs/performance.md"
    between_marks = r"(<!-- table: (\w+) -->\n\n).*?(\n<!-- end -->)"
    page.write_text(re.sub(between_marks, lambda m: m[1] + tables[m[2]] + m[3], page.read_text(), flags=re.S))
    (ROOT / "docs/pictures/speed.svg").write_text(chart())


if __name__ == "__main__":
    main()
