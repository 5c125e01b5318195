"""A workload of each family on all the CPU's cores, beside its peer there; and how well it uses them."""

from collections.abc import Callable
from dataclasses import replace

import conv.workloads
import cpu.arithmetic
import fit.workloads
import kplanes.workloads
import ptycho.workloads
import sphere.workloads
import tomo.workloads
import xtal.workloads
from timing import CORES, Engine, Figures, Workload

CHOSEN = {
    "tv_iso_512": tomo.workloads,
    "tomo_256": tomo.workloads,
    "fbp_16x1024": tomo.workloads,
    "fbp_16x2048": tomo.workloads,
    "large_91k": xtal.workloads,
    "lcc_search_60": fit.workloads,
    "pty_wse2": ptycho.workloads,
    "kp_light": kplanes.workloads,
    "disco_128": sphere.workloads,
    "attn_128": sphere.workloads,
} | {name: family for family in (conv.workloads, cpu.arithmetic) for name in family.WORKLOADS}
SHORTER = {"lcc_search_60": ("--set=angle=20",)}


def on_cpu(engine: Engine, *flags: str) -> Engine:
    return replace(engine, device="cpu", flags=engine.flags + flags)


def one_thread_ms(engine: Engine, workload: Workload) -> float:
    return float(workload.ours(on_cpu(engine, "--threads=1", "--set=repeats=2", "--set=checked=false"))["ms"])


def ours(engine: Engine, workload: Workload) -> Figures:
    alone = one_thread_ms(engine, workload)
    row = workload.ours(on_cpu(engine, f"--threads={CORES}", "--set=repeats=5"))
    kept = {name: row[name] for name in ("ms", "error", "miss", "square_ms", "over_square") if name in row}
    return kept | {"cores": CORES, "one_core_ms": alone, "efficiency": round(alone / CORES / float(row["ms"]), 2)}


def peer(engine: Engine, workload: Workload) -> Figures:
    return workload.peer(on_cpu(engine)) if workload.peer else {}


def of_chosen(name: str, timed: Callable[[Engine, Workload], Figures]) -> Callable[[Engine], Figures]:
    return lambda engine: timed(replace(engine, flags=SHORTER.get(name, ())), CHOSEN[name].WORKLOADS[name])


WORKLOADS = {
    f"cpu_{name}": replace(family.WORKLOADS[name], ours=of_chosen(name, ours), peer=of_chosen(name, peer), slow=True)
    for name, family in CHOSEN.items()
}
