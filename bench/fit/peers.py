"""The same search in the powerfit-em package."""

from importlib.metadata import version
from types import SimpleNamespace

import h5py
import numpy as np

from timing import CORES, Engine, Figures, host_milliseconds, relative_difference


def on_gpu(problem: h5py.Group, rotations: np.ndarray) -> tuple[Figures, np.ndarray]:
    """Its search loop alone, at the faster of two batch sizes. The memory is that of the smaller."""
    import cupy
    from powerfit_em.correlators.cuda import CUDABatchedCorrelator

    target, template, mask = (problem[name][()] for name in ("target", "template", "mask"))
    pool, timed = cupy.get_default_memory_pool(), []
    for batch in sorted({min(batch, max(2**28 // target.size, 1), len(rotations)) for batch in (100, 400)}):
        search = CUDABatchedCorrelator(target, template, rotations, mask, cupy.cuda.Stream(), True, batch_size=batch)
        timed.append((min(host_milliseconds(search.scan) for _ in range(2)), batch, pool.total_bytes()))
        scores = np.array(search.lcc)
        del search
        pool.free_all_blocks()
    ms, batch, _ = min(timed)
    return {"peer_ms": round(ms, 1), "peer_batch": batch, "peer_mib": round(timed[0][2] / 2**20)}, scores


def on_cpu(problem: h5py.Group, rotations: np.ndarray) -> tuple[Figures, np.ndarray]:
    from powerfit_em.powerfitter import PowerFitter

    target, template, mask = (SimpleNamespace(array=problem[name][()]) for name in ("target", "template", "mask"))
    target.shape = target.array.shape
    times = {}
    for backend in ("py", "rust"):
        search = PowerFitter(target, rotations, template, mask, None, CORES, laplace=True, cpu_backend=backend)
        times[backend] = host_milliseconds(search.scan)
    return {"peer_ms": round(min(times.values())), "peer_backend": min(times, key=times.__getitem__)}, search.lcc


def powerfit(engine: Engine, problem: h5py.Group) -> Figures:
    """`problem` holds the volumes, rotations and scores of our own run."""
    timed, scores = (on_cpu if engine.device == "cpu" else on_gpu)(problem, problem["rotations"][()])
    difference = relative_difference(np.nan_to_num(scores), problem["score"][()])
    return {"peer": f"powerfit-em {version('powerfit-em')}", **timed, "peer_difference": difference}
