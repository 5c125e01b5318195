"""sgd, adam, adamw and rmsprop against the algorithms that PyTorch documents, and against PyTorch itself."""

import importlib
import os

import numpy as np
import pytest

from harness import relative_error

STEPS = 100
RANDOM = np.random.default_rng(3)
START = {"a": RANDOM.normal(size=7), "b": RANDOM.normal(size=(3, 4)), "z": RANDOM.normal(size=(5, 2))}
START = {name: x.astype(np.float32).astype(float) for name, x in START.items()}

# z is complex in the recipe, and real pairs here.
LOSS = "sum(log(1 + (a - 4)^2)) + 0.1 * sum((b + 5)^2) + 0.2 * mean(a) * sum(sin(b)) + 0.3 * sum(abs2(z - (3 + 4j)))"


def gradients(a, b, z):
    return {
        "a": 2 * (a - 4) / (1 + (a - 4) ** 2) + 0.2 * np.sin(b).sum() / a.size,
        "b": 0.2 * (b + 5) + 0.2 * a.mean() * np.cos(b),
        "z": 0.6 * (z - [3, 4]),
    }


def sgd(x, g, state, t, lr=1e-3, momentum=0, dampening=0, nesterov=False, weight_decay=0):
    g = g + weight_decay * x
    if momentum:
        state["b"] = momentum * state["b"] + (1 - dampening) * g if t > 1 else g
        g = g + momentum * state["b"] if nesterov else state["b"]
    return x - lr * g


def adam(x, g, state, t, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, amsgrad=False, **more):
    if more.get("decoupled_weight_decay"):
        x = x - lr * weight_decay * x
    else:
        g = g + weight_decay * x
    m = state["m"] = betas[0] * state.get("m", 0) + (1 - betas[0]) * g
    v = state["v"] = betas[1] * state.get("v", 0) + (1 - betas[1]) * g**2
    if amsgrad:
        v = state["largest"] = np.maximum(state.get("largest", 0), v)
    return x - lr * m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)


def adamw(*arguments, weight_decay=1e-2, **options):
    return adam(*arguments, weight_decay=weight_decay, decoupled_weight_decay=True, **options)


def rmsprop(x, g, state, t, lr=1e-2, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0, centered=False):
    g = g + weight_decay * x
    v = state["v"] = alpha * state.get("v", 0) + (1 - alpha) * g**2
    if centered:
        state["mean"] = alpha * state.get("mean", 0) + (1 - alpha) * g
        v = v - state["mean"] ** 2
    state["b"] = momentum * state.get("b", 0) + g / (np.sqrt(v) + eps)
    return x - lr * state["b"]


def documented(optimizer, options, own=None, schedule=lambda step: {}):
    options = dict(options)
    clip_norm, clip_value = options.pop("clip_norm", np.inf), options.pop("clip_value", np.inf)
    sign = -1 if options.pop("maximize", False) else 1
    values, states = dict(START), {name: {} for name in START}
    for step in range(STEPS):
        slopes = gradients(**values)
        scale = min(1, clip_norm / (np.sqrt(sum(np.sum(g**2) for g in slopes.values())) + 1e-6))
        for name, g in slopes.items():
            g = sign * np.clip(scale * g, -clip_value, clip_value)
            settings = options | schedule(step) | (own or {}).get(name, {})
            values[name] = optimizer(values[name], g, states[name], step + 1, **settings)
        yield dict(values)


def pytorch(optimizer, options):
    torch = importlib.import_module("torch") if os.environ.get("CI") == "true" else pytest.importorskip("torch")
    options = dict(options)
    clip_norm, clip_value = options.pop("clip_norm", None), options.pop("clip_value", None)
    values = {name: torch.tensor(x, dtype=torch.float32, requires_grad=True) for name, x in START.items()}
    a, b, z = values.values()
    kind = {sgd: "SGD", adam: "Adam", adamw: "AdamW", rmsprop: "RMSprop"}[optimizer]
    theirs = getattr(torch.optim, kind)([a, b, z], **options)
    for _ in range(STEPS):
        theirs.zero_grad()
        misfit = (torch.view_as_complex(z) - (3 + 4j)).abs().square().sum()
        (
            ((a - 4) ** 2).log1p().sum() + 0.1 * ((b + 5) ** 2).sum() + 0.2 * a.mean() * b.sin().sum() + 0.3 * misfit
        ).backward()
        if clip_norm:
            torch.nn.utils.clip_grad_norm_([a, b, z], clip_norm)
        if clip_value:
            torch.nn.utils.clip_grad_value_([a, b, z], clip_value)
        theirs.step()
        yield {name: x.detach().numpy().copy() for name, x in values.items()}


def assert_follows(gp, trajectory, optimizer, options, **stage):
    """Compares every variable at the end, and one element of each at every step."""
    trajectory = list(trajectory)
    inputs = gp.save(a0=START["a"], b0=START["b"], z0=START["z"] @ [1, 1j])
    stage |= {"name": "fit", "minimize": LOSS, "optimizer": optimizer.__name__, "options": options, "steps": STEPS}
    run = gp.run(
        {
            "inputs": inputs,
            "variables": {name: {"init": f"{name}0"} for name in START},
            "graph": {"first_a": "a[0]", "first_b": "b[0, 0]", "first_z": "real(z[0])"},
            "stages": [stage | {"log": ["first_a", "first_b", "first_z"]}],
            "outputs": {"a": "a", "b": "b", "z": "stack([real(z), imag(z)], axis=-1)"},
        }
    )
    outputs, history = run.outputs, run.history["fit"]
    for name, start in START.items():
        assert relative_error(trajectory[-1][name], start) > 1e-2
        assert relative_error(outputs[name], trajectory[-1][name]) < 1e-5
        path = [values[name].flat[0] for values in [START, *trajectory[:-1]]]
        np.testing.assert_allclose(history[f"first_{name}"], path, rtol=1e-5, atol=1e-5)


CASES = [
    (sgd, {}),
    (sgd, {"lr": 0.02, "momentum": 0.9}),
    (sgd, {"lr": 0.02, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.05}),
    (sgd, {"lr": 0.02, "momentum": 0.9, "nesterov": True, "clip_norm": 2.0}),
    (sgd, {"lr": 0.005, "maximize": True, "weight_decay": 0.1, "clip_value": 0.7}),
    (adam, {}),
    (adam, {"lr": 0.03, "betas": [0.8, 0.9], "eps": 1e-2, "weight_decay": 0.05}),
    (adam, {"lr": 0.05, "betas": [0.9, 0.9], "amsgrad": True, "clip_norm": 3.0, "clip_value": 0.6}),
    (adam, {"lr": 0.01, "maximize": True, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    (adamw, {}),
    (adamw, {"lr": 0.03, "betas": [0.5, 0.95], "eps": 1e-3, "weight_decay": 0.2, "amsgrad": True, "clip_norm": 1.0}),
    (adamw, {"lr": 0.01, "maximize": True, "clip_value": 0.5}),
    (rmsprop, {}),
    (rmsprop, {"lr": 0.003, "alpha": 0.9, "eps": 1e-2, "momentum": 0.7, "weight_decay": 0.05}),
    (rmsprop, {"centered": True, "clip_norm": 3.0}),
    (rmsprop, {"lr": 0.002, "centered": True, "momentum": 0.5, "maximize": True, "clip_value": 0.8}),
]
every_case = pytest.mark.parametrize(
    "optimizer, options", CASES, ids=["-".join([optimizer.__name__, *options]) for optimizer, options in CASES]
)


@every_case
def test_follows_the_documented_algorithm(gp, optimizer, options):
    assert_follows(gp, documented(optimizer, options), optimizer, options)


@pytest.mark.gpu
@every_case
def test_follows_pytorch(gp, optimizer, options):
    assert_follows(gp, pytorch(optimizer, options), optimizer, options)


@pytest.mark.gpu
def test_options_may_follow_the_step_and_differ_by_variable(gp):
    own = {"a": {"lr": 0.01, "betas": [0.5, 0.9]}, "b": {}, "z": {"weight_decay": 0.3}}
    trajectory = documented(adam, {}, own, lambda step: {"lr": 0.05 * 0.98**step})
    assert_follows(gp, trajectory, adam, {"lr": "0.05 * 0.98^step"}, variables=own)


def descend(optimizer="sgd", **stage):
    return {
        "variables": {"x": {"init": "[1, 1]", "min": -0.5}, "y": {"init": "[1, 1]"}},
        "stages": [{"minimize": "sum(3 * x + [6, 8] * y)", "optimizer": optimizer, "steps": 1} | stage],
        "outputs": {"x": "x", "y": "y"},
    }


def test_a_variable_may_have_its_own_limit_and_a_rate_for_each_element(gp):
    outputs = gp.run(descend(variables={"x": {"lr": [0.1, 1]}, "y": {"lr": 1, "clip_norm": 1}})).outputs
    np.testing.assert_allclose(outputs["x"], [0.7, -0.5], rtol=1e-6)
    np.testing.assert_allclose(outputs["y"], [0.4, 0.2], rtol=1e-5)


@pytest.mark.parametrize(
    "optimizer, options, complaint",
    [
        ("sgd", {"lr": -1}, "'lr' must not be negative"),
        ("sgd", {"momentum": 0.9, "nesterov": True, "dampening": 0.1}, "'nesterov' needs"),
        ("sgd", {"momentun": 0.9}, "no option 'momentun'; did you mean 'momentum'?"),
        ("adam", {"betas": [0.9, 1]}, "'betas' must be"),
        ("adam", {"betas": 0.9}, "'betas' must be a list"),
        ("adamw", {"weight_decay": -1}, "'weight_decay' must not be negative"),
        ("rmsprop", {"clip_norm": -1}, "'clip_norm' must not be negative"),
        ("lbfgs", {"history_size": 0}, "'history_size' must be"),
        ("cg", {"max_trials": 0}, "'max_trials' must be"),
        ("fista", {"lr": 0}, "'lr' must be above 0"),
        ("fista", {"prox": "absent"}, "no module 'absent'"),
        ("adan", {}, "did you mean 'adam'?"),
    ],
)
def test_check_finds_a_bad_option(gp, optimizer, options, complaint):
    assert complaint in gp.check(descend(optimizer, options=options), status=2).stderr
