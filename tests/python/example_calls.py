"""The examples of the descriptors, with their arguments as Python's values."""

import ast
import warnings

import numpy as np

NOT_IN_OPS = {"grad", "vjp", "jvp", "detach"}
# A recipe has a default for these, but a call on arrays does not.
GRID_SETTINGS = {"sht": "grid", "isht": "grid"} | dict.fromkeys(
    "disco disco_transpose disco_conv disco_conv_transpose sphere_attention sphere_attention_layer".split(), "grid_in"
)


def evaluate(gradpipe, text):
    """In float64. A draw has a node of its own, so it needs no key."""
    recipe = {"gradpipe": 1, "graph": {"it": text}, "blocks": {"value": {"args": [], "result": "it"}}}
    return gradpipe.function(recipe, "value", precision="float64")()


def value_of(gradpipe, example, node):
    text = ast.get_source_segment(example, node)
    try:
        return ast.literal_eval(text)
    except ValueError:
        if isinstance(node, ast.List):
            return [value_of(gradpipe, example, item) for item in node.elts]
        return evaluate(gradpipe, text)


def example_calls(gradpipe, ops):
    """Each op, with the keyword arguments of one of its examples."""
    for op in ops:
        for example in op.examples if op.name not in NOT_IN_OPS else []:
            arguments = {"key": 1} if op.name in ("normal", "uniform", "poisson") else {}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for keyword in ast.parse(example, mode="eval").body.keywords:
                    value = value_of(gradpipe, example, keyword.value)
                    arguments |= {keyword.arg: value} if keyword.arg else value._asdict()
            if op.name in GRID_SETTINGS and "col_idx" not in arguments:
                arguments.setdefault(GRID_SETTINGS[op.name], "equiangular")
            yield op, arguments


def results_of(result):
    return list(result) if isinstance(result, tuple) else [result]


def is_float_array(value):
    return isinstance(value, np.ndarray) and value.dtype.kind in "fc"
