"""Multislice ptychography, at the sizes of PtyRAD's two examples and at others."""

from dataclasses import asdict
from functools import partial
from math import log2

from ptycho.peers import Problem, ptyrad
from timing import Engine, Figures, Workload, floor, whole_step


def step(engine: Engine, problem: Problem, masked: bool = False) -> Figures:
    """The floor is four transforms for each wave and slice, and Adam's bytes."""
    pixels, slices = problem.window**2, problem.slices
    transforms = 4 * slices * problem.batch * problem.modes
    timed = whole_step(engine.run("ptycho/step", "--profile", masked=str(masked).lower(), **asdict(problem)))
    return timed | floor(56 * slices * problem.side**2, transforms * 5 * pixels * log2(pixels))


def workload(problem: Problem, like: str = "") -> Workload:
    return Workload(partial(step, problem=problem), partial(ptyrad, problem=problem), like=like)


WORKLOADS = {
    "pty_wse2": workload(Problem(128, 592, 6, 6)),
    "pty_pso": workload(Problem(256, 640, 4, 21)),
    "pty_wse2_masked": Workload(partial(step, problem=Problem(128, 592, 6, 6), masked=True), like="pty_wse2"),
    "pty_pso_masked": Workload(partial(step, problem=Problem(256, 640, 4, 21), masked=True), like="pty_pso"),
    "pty_96": workload(Problem(96, 701, 5, 9, batch=41), "pty_wse2"),
    "pty_120": workload(Problem(120, 555, 7, 5, batch=29), "pty_wse2"),
    "pty_147": workload(Problem(147, 613, 3, 7, batch=37), "pty_wse2"),
    "pty_200": workload(Problem(200, 777, 5, 11), "pty_pso"),
    "pty_131": workload(Problem(131, 592, 6, 6), "pty_wse2"),
}
