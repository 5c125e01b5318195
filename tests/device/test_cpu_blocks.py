"""Arrays of several blocks, on which the CPU runs arithmetic as chains and stores results early."""

import random

import numpy as np
import pytest

from oracle import assert_same_bits, compute, numpy_value, sample, typed_inputs, with_one_nan

# IEEE 754 defines each of these to the bit, so NumPy must agree exactly.
FORMS = ["{} + {}", "{} - {}", "{} * {}", "{} / (1 + abs({}))", "minimum({}, {})", "maximum({}, {})", "-{}"]
FORMS += ["sqrt(abs({}))", "0.5 * {}", "3 - {}", "{} / 4", "{0} * {0}", "where({} > 0, {}, {})", "floor({})"]
NAMES = ["a", "b", "c", "d"]


def random_expression(chooser, leaves, depth):
    if depth == 0 or chooser.random() < 0.15:
        return chooser.choice(leaves)
    return f"({chooser.choice(FORMS).format(*(random_expression(chooser, leaves, depth - 1) for _ in range(3)))})"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 256), (7, 331), (130, 512)], ids=str)
def test_variables_that_read_each_other_are_updated_as_in_numpy(gp, shape, dtype):
    """Each new value takes the memory of an old one, which others may still need."""
    chooser, rng = random.Random(shape[0]), np.random.default_rng(0)
    arrays = {f"first_{name}": sample(rng, shape, dtype) for name in NAMES} | {"row": sample(rng, shape[1:], dtype)}
    variables, assign = {}, {}
    for group in range(12):
        names = [f"{name}{group}" for name in NAMES]
        variables |= {name: {"init": f"first_{name[0]}"} for name in names}
        leaves = [*names, *names, "row", *([f"{names[0]}[:, ::-1]"] if group % 3 == 0 else [])]
        shared = random_expression(chooser, leaves, 2)
        for name in names:
            assign[name] = f"{chooser.choice(names)} + {random_expression(chooser, [*leaves, shared], 2)}"
        assign[names[-1]] = chooser.choice([assign[names[-1]], assign[names[0]], names[0]])
    recipe = {"inputs": typed_inputs(gp, arrays), "variables": variables, "stages": [{"assign": assign, "steps": 2}]}
    want = {name: arrays[variable["init"]] for name, variable in variables.items()}
    for _ in range(2):
        want = {name: numpy_value(expression, arrays | want) for name, expression in assign.items()}
    got = gp.run(recipe | {"outputs": {name: name for name in variables}}, "--precision", dtype).outputs
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, err_msg=assign[name], strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fusion_changes_no_bit_of_a_large_array(gp, dtype):
    rng = np.random.default_rng(0)
    arrays = {"x": sample(rng, (67, 1024), dtype), "y": sample(rng, (67, 1024), dtype)}
    expressions = ["sin(x) * cos(x) + cos(y) / sin(y) - sin(x[0, 0]) * cos(x[0, 0])", "abs2(expi(x * y) * x + y)"]
    expressions += ["sum(x * y - x / 3, axis=0)", "sum(x * y - y, axis=1)", "max(x * x + y > 9)", "min(x * x + y)"]
    expressions += ["abs(x * 2 + y) ** y + tanh(x - y * y)", "astype(x * y + 1, 'float64') * 3 + 1", "log(x + y * y)"]
    fused, unfused = (
        compute(gp, expressions, arrays, "--precision", dtype, debug=how) for how in ("poison", "unfused")
    )
    assert_same_bits(with_one_nan(fused), with_one_nan(unfused))
