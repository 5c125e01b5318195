"""The library leaves its process as it found it, and takes nothing from it for good."""

import numpy as np
import pytest
import tifffile

from harness import ROOT
from install.prefixes import shell

SHARED_LIBRARIES = """
from ctypes import *
import gradpipe
from gradpipe._library import library as theirs  # it finds the functions of what it links

def run(**inputs):
    outputs = {name: f"{name} if {inputs[name].get('dataset') is not None} else {name}.data" for name in inputs}
    return gradpipe.run({"gradpipe": 1, "inputs": inputs, "outputs": outputs}, device="cpu", directory="a", force=True)
"""


def test_hdf5_keeps_its_error_printer_and_its_filters_and_flushes_at_exit(gp, in_new_process):
    import h5py

    with h5py.File(gp.folder / "lzf.h5", "w") as file:
        file.create_dataset("x", data=np.zeros(999), compression="lzf")
    in_new_process(
        SHARED_LIBRARIES
        + """
def printer():
    function = c_void_p()
    assert theirs.H5Eget_auto2(c_int64(0), byref(function), None) >= 0
    return function.value

recipe = {"gradpipe": 1, "inputs": {"x": {"file": "lzf.h5", "dataset": "x"}}}
f = gradpipe.function(recipe | {"blocks": {"f": {"args": [], "result": "sum(x + 1)"}}}, "f")
assert f() == 999 and printer()
run(x={"file": "lzf.h5", "dataset": "x"})
assert printer()
theirs.H5Fcreate.restype = c_int64
file = c_int64(theirs.H5Fcreate(b"hosts.h5", 2, c_int64(0), c_int64(0)))
theirs.H5Gcreate2(file, b"unflushed", c_int64(0), c_int64(0), c_int64(0))
"""
    )
    with h5py.File(gp.folder / "hosts.h5") as file:
        assert "unflushed" in file
    in_new_process(
        SHARED_LIBRARIES + 'run(x={"file": "lzf.h5", "dataset": "x"})\nassert theirs.H5Zfilter_avail(32000) == 0'
    )


def test_libtiff_keeps_its_handlers_and_says_nothing(gp, in_new_process):
    tifffile.imwrite(gp.folder / "a.tif", np.ones((3, 3), "uint16"), extratags=[(65000, "s", 0, "unknown", True)])
    code = """
run(x={"file": "a.tif"})
assert theirs.TIFFSetErrorHandler(None) and theirs.TIFFSetWarningHandler(None)
"""
    assert "TIFF" not in in_new_process(SHARED_LIBRARIES + code)


def test_openblas_and_openmp_keep_their_threads(in_new_process):
    in_new_process(
        SHARED_LIBRARIES
        + """
import numpy as np
x = np.ones((300, 300))
gradpipe.ops.matmul(x, x)
blas = CDLL(next(line.split()[-1] for line in open("/proc/self/maps") if "/libopenblas" in line))
blas.openblas_set_num_threads(2)
theirs.omp_set_num_threads(3)
assert gradpipe.ops.matmul(x, x[:, 1:])[0, 0] == 300
assert (blas.openblas_get_num_threads(), theirs.omp_get_max_threads()) == (2, 3)
"""
    )


def test_a_plugin_works_and_h5py_can_follow_it(gp, in_new_process):
    source = """#include <gradpipe_op.h>
    static void build(gp_call *call) { gp_set_result(call, 0, gp_add(gp_port(call, 0), gp_port(call, 0))); }
    static const gp_op OP = {"twice", "2 x.", .parameters = (gp_parameter[]){{"x", "any"}, {0}}, .build = build};
    GP_PLUGIN(.ops = (const gp_op *const[]){&OP, NULL});
    """
    shell("cc", "-shared", "-fPIC", f"-I{ROOT}/engine/include", gp.write("p.c", source), "-o", gp.folder / "p.so")
    in_new_process("""
import gradpipe, numpy as np
recipe = {"gradpipe": 1, "blocks": {"f": {"args": ["x"], "result": "twice(x)"}}, "outputs": {"y": "f(4)"}}
assert gradpipe.function(recipe, "f", plugins=["p.so"])(np.ones(1)) == 2
assert gradpipe.run(recipe, plugins=["p.so"], device="cpu", directory="a").outputs["y"] == 8
""")


def test_plugins_are_offered_every_function(package_folder):
    library, offered = (
        {
            line.split()[-1]
            for line in shell("nm", "-D", "--defined-only", package_folder / "gradpipe" / name).splitlines()
        }
        for name in ("libgradpipe.so", "libgradpipe_symbols.so")
    )
    assert offered == library | {"gradpipe_library"}


def test_a_forked_child_can_go_on(in_new_process):
    in_new_process(
        """
import multiprocessing, gradpipe, numpy as np
x = np.ones(10**6)
assert gradpipe.ops.sum(x) == x.size
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(gradpipe.ops.sum, [x]) == x.size == gradpipe.ops.sum(x)
""",
        timeout=60,
    )


@pytest.mark.parametrize("imports", ["gradpipe, torch", "torch, gradpipe"])
def test_loaders_fork_while_a_thread_plans_and_calls(torch, in_new_process, imports):
    """The order of import chooses the OpenMP runtime, where PyTorch brings its own."""
    in_new_process(
        f"import {imports}"
        + """
import itertools, threading, numpy as np
ops, x, angles = gradpipe.ops, np.ones((8, 32, 32)), np.linspace(0, 3, 20)
want, stop = ops.project(x, angles), threading.Event()

def work():
    for length in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(2)):
        ops.project(x, angles), ops.fft(np.ones(length), axes=[0]), ops.matmul(x, x)

def load(batch):
    volume = torch.from_numpy(x).requires_grad_()
    ops.fft(np.ones(7 + batch[0]), axes=[0]), ops.matmul(x, x), ops.project(volume, angles).sum().backward()
    return ops.project(x, angles)

thread = threading.Thread(target=work)
thread.start()
try:
    for _ in range(8):
        for got in torch.utils.data.DataLoader(range(2), num_workers=2, collate_fn=load, timeout=60):
            assert np.array_equal(got, want) and torch.ones(10**5).sum() == 10**5
finally:
    stop.set()
"""
    )


def test_a_child_that_is_forked_during_a_run_is_refused(in_new_process):
    in_new_process(
        """
import os, warnings, gradpipe, pytest

def fork(*_):
    if not os.fork():
        with pytest.raises(gradpipe.RunError, match="spawn"):
            gradpipe.run(recipe)
        os._exit(7)
    statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))

recipe, statuses = {"gradpipe": 1, "graph": {"a": 1.0, "b": 2.0}, "outputs": {"y": "grad(a, b)"}}, []
warnings.simplefilter("ignore", DeprecationWarning)
warnings.showwarning = fork
gradpipe.run(recipe)
assert statuses == [7]
""",
        timeout=60,
    )


@pytest.mark.gpu
def test_a_hundred_thousand_calls_leak_nothing(gp, torch, in_new_process):
    """Most repeat one plan. Others are mistakes, or each need a plan of their own."""
    in_new_process(
        """
import contextlib, gc, sys
import gradpipe, numpy as np, torch

x, angles = torch.ones(1, 4, 4, device=sys.argv[1], requires_grad=True), torch.zeros(2, device=sys.argv[1])

def resident_after(rounds):
    for i in rounds:
        for _ in range(80):
            gradpipe.ops.project(x, angles)
        for _ in range(8):
            torch.autograd.grad(gradpipe.ops.project(x, angles).sum(), x)
        gradpipe.ops.add(np.ones(2), i)
        for _ in range(2):
            with contextlib.suppress(gradpipe.RecipeError):
                gradpipe.ops.take(np.ones(2), np.array([i + 2]))
        with contextlib.suppress(gradpipe.RecipeError):
            gradpipe.ops.project(angles, angles)
    gc.collect()
    return 4096 * int(open("/proc/self/statm").read().split()[1]), torch.cuda.memory_allocated()

for i in range(1000):  # until the recent plans, and the heap that they take turns in, have their full size
    gradpipe.ops.add(np.ones(2), -i)
before, after = resident_after(range(300)), resident_after(range(300, 1300))
assert after[0] - before[0] < 2**21 and after[1] == before[1], (before, after)
""",
        gp.device,
    )
