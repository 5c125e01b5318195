"""Multislice ptychography, at the sizes of PtyRAD's two examples."""

from functools import partial

from timing import Engine, Figures, Workload, whole_step

PROBLEMS = {
    "pty_wse2": {"window": 128, "side": 592, "modes": 6, "slices": 6},
    "pty_pso": {"window": 256, "side": 640, "modes": 4, "slices": 21},
}


def step(engine: Engine, name: str) -> Figures:
    return whole_step(engine.run("ptycho/step", "--profile", **PROBLEMS[name]))


WORKLOADS = {name: Workload(partial(step, name=name)) for name in PROBLEMS}
