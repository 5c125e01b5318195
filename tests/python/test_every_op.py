"""Every example of every op, called from Python."""

import importlib.util
import pickle
import pydoc

import numpy as np
import pytest

from harness import ROOT, relative_error
from python.example_calls import example_calls, is_float_array, results_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PARTS = 4  # so that workers can share them


def shifted(value):
    """The same, one element into its memory."""
    if not isinstance(value, np.ndarray):
        return value
    memory = np.empty(value.size + 1, value.dtype)
    memory[1:] = value.ravel()
    return memory[1:].reshape(value.shape)


def as_recipe(op, arguments):
    inputs = {}

    def spelt(value):
        if isinstance(value, np.ndarray):
            inputs[f"array_{len(inputs)}"] = value
            return f"array_{len(inputs) - 1}"
        return f"[{', '.join(map(spelt, value))}]" if isinstance(value, list) else repr(value)

    call = f"{op.name}({', '.join(f'{name}={spelt(value)}' for name, value in arguments.items())})"
    return {"gradpipe": 1, "inputs": dict.fromkeys(inputs, {}), "outputs": {"y": call}}, inputs


def test_each_gives_the_bits_of_a_recipe_wherever_its_arrays_start(gradpipe, ops):
    for op, arguments in example_calls(gradpipe, ops):
        recipe, inputs = as_recipe(op, arguments)
        precision = "float64" if any(map(is_float_array, inputs.values())) else "float32"
        want = gradpipe.run(recipe, inputs=inputs, device="cpu", precision=precision, quiet=True).outputs
        got = results_of(getattr(gradpipe.ops, op.name)(**{name: shifted(value) for name, value in arguments.items()}))
        assert len(got) == len(want), op.name
        for ours, theirs in zip(got, want.values(), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), op.name
            assert op.name in ("normal", "uniform", "poisson") or np.array_equal(ours, theirs, equal_nan=True), op.name


def as_function(gradpipe, torch, op, arguments):
    """Of the float arrays at its differentiable ports."""
    ports = [name for name, value in arguments.items() if op.is_differentiable(name) and is_float_array(value)]

    def function(*tensors):
        results = results_of(getattr(gradpipe.ops, op.name)(**arguments | dict(zip(ports, tensors, strict=True))))
        return [y for y in results if y.is_floating_point() or y.is_complex()]

    return function, [torch.tensor(arguments[name], requires_grad=True) for name in ports]


def inner(first, second):
    return sum((a.conj() * b).real.sum() for a, b in zip(first, second, strict=True))


def flat(tensors):
    return np.concatenate([tensor.numpy(force=True).ravel() for tensor in tensors])


def in_one_graph(gradpipe, op, arguments, ports, cotangents, directions):
    """The gradient and the Hessian's product, as a recipe takes them."""
    recipe, inputs = as_recipe(op, arguments)
    xs = [next(name for name, array in inputs.items() if array is arguments[port]) for port in ports]
    call = recipe["outputs"]["y"]
    kinds = gradpipe.run(recipe, inputs=inputs, device="cpu", precision="float64", quiet=True).outputs
    ys = [name.replace("/", ".") for name, y in kinds.items() if y.dtype.kind in "fc"]
    inputs |= {f"u_{i}": u.numpy(force=True) for i, u in enumerate(cotangents)}
    inputs |= {f"v_{i}": v.numpy(force=True) for i, v in enumerate(directions)}
    graph = {"y": call, "loss": " + ".join(f"sum(real(conj(u_{i}) * {y}))" for i, y in enumerate(ys))}
    graph["slope"] = " + ".join(f"sum(real(conj(v_{i}) * grad(loss, {x})))" for i, x in enumerate(xs))
    outputs = {f"{of}_{x}": f"grad({of}, {x})" for of in ("loss", "slope") for x in xs}
    recipe = {"gradpipe": 1, "inputs": dict.fromkeys(inputs, {}), "graph": graph, "outputs": outputs}
    got = list(gradpipe.run(recipe, inputs=inputs, device="cpu", precision="float64", quiet=True).outputs.values())
    return (np.concatenate([each.ravel() for each in half]) for half in (got[: len(xs)], got[len(xs) :]))


@pytest.mark.gpu
@pytest.mark.parametrize("part", range(PARTS))
def test_pytorch_gets_the_derivatives_that_a_recipe_does(gradpipe, torch, ops, part):
    compared = 0
    for op, arguments in example_calls(gradpipe, ops[part::PARTS]):
        function, xs = as_function(gradpipe, torch, op, arguments)
        ys = function(*xs) if xs else []
        if not ys:
            continue
        us, vs = [torch.randn_like(y) for y in ys], [torch.randn_like(x) for x in xs]
        gradients = torch.autograd.grad(ys, xs, us, create_graph=True)
        products = torch.autograd.grad(gradients, xs, vs, materialize_grads=True)
        tangents = torch.func.jvp(function, tuple(x.detach() for x in xs), tuple(vs))[1]

        ports = [name for name, value in arguments.items() if op.is_differentiable(name) and is_float_array(value)]
        want_gradients, want_products = in_one_graph(gradpipe, op, arguments, ports, us, vs)
        assert relative_error(flat(gradients), want_gradients) < 1e-9, op.name
        assert np.allclose(flat(products), want_products, 0, 1e-8 * max(1, abs(want_products).max())), op.name
        assert inner(us, tangents).item() == pytest.approx(inner(vs, gradients).item(), rel=1e-6, abs=1e-9), op.name
        compared += 1
    assert compared > 15


def test_each_has_help_and_the_stubs_are_current(gradpipe, ops):
    for op in ops:
        if op.examples and hasattr(gradpipe.ops, op.name):
            assert op.examples[0].split()[-1] in pydoc.render_doc(getattr(gradpipe.ops, op.name))
    specification = importlib.util.spec_from_file_location("op_stubs", ROOT / "scripts" / "op_stubs.py")
    script = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(script)
    assert script.STUBS.read_text() == script.stubs(gradpipe), "run scripts/op_stubs.py"


SPOIL = """
import pickle, random, sys, warnings
import numpy as np
import gradpipe

warnings.simplefilter("ignore")
calls, generator = pickle.load(open("calls.pickle", "rb")), random.Random(int(sys.argv[1]))
ANYTHING = [None, "word", b"bytes", {}, [], [[1], [1, 2]], object(), 0, -1, 2.5, 1j, True, 2**63, 1e300, np.nan, np.inf]

def spoilt(value):
    if not isinstance(value, np.ndarray) or not value.ndim:
        return [*ANYTHING, np.zeros(0), np.ones((2, 2))]
    floats = value.real.astype(float)
    return [
        *ANYTHING[:10], value[:0], value[..., :0], value[:1], value[..., :1], value[0], value[None], value.T, value * 0,
        -floats, floats * np.nan, floats * 1e30, floats * 1j, floats.astype(bool), floats.astype("int32") - 3,
        floats.astype("int64") + 2**40, value.astype(str),
    ]

for name, arguments in calls:
    cases = [(key, bad) for key, value in arguments.items() for bad in spoilt(value)]
    for key, bad in generator.sample(cases, min(len(cases), int(sys.argv[2]))):
        print(name, key, repr(bad)[:200], flush=True)
        try:
            getattr(gradpipe.ops, name)(**arguments | {key: bad})
        except (gradpipe.RecipeError, gradpipe.RunError, MemoryError):
            pass
"""


@pytest.mark.parametrize("each", [8, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_spoilt_argument_crashes_the_interpreter(gradpipe, gp, ops, in_new_process, each):
    calls = [(op.name, arguments) for op, arguments in example_calls(gradpipe, ops)]
    (gp.folder / "calls.pickle").write_bytes(pickle.dumps(calls))
    assert len(calls) > 150
    assert in_new_process(SPOIL, 0, each, timeout=1000) == ""
