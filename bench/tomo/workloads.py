"""Total variation, and a whole tomography step."""

from functools import partial

from timing import Engine, Figures, Workload, figures, kernels, whole_step
from tomo import peers


def tv(engine: Engine, kind: str) -> Figures:
    result = engine.run("tomo/tv", "--profile", kind=kind)
    return figures(result, sum(seconds for seconds, _ in kernels(result, "evaluation", "variation: tv")))


def step(engine: Engine, side: int) -> Figures:
    timed = whole_step(engine.run("tomo/tomo", "--profile", side=side))
    unchecked = engine.run("tomo/tomo", side=side, checked="false")
    return timed | {"peak_bytes": int(unchecked["provenance/peak_memory"][()])}


WORKLOADS = {
    f"tv_{kind}_512": Workload(partial(tv, kind=kind), partial(peers.tv, kind=kind)) for kind in ("iso", "sq", "l1")
} | {f"tomo_{side}": Workload(partial(step, side=side)) for side in (256, 512)}
