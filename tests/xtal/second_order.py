"""Derivatives of a call along random lines, beside central differences."""

import numpy as np

from harness import relative_error

STEP = 1e-6


def along_lines(call, ports):
    """A recipe's graph, in which the ports move with t and with s; and the results that have differences taken."""
    graph = {port: f"at_{port} + t * along_{port} + s * across_{port}" for port in ports}
    graph |= {"y": call, "loss": "sum(abs2(uniform(1, 2, shape(y)) * y + 1)) + sum(real(y))"}
    return graph, {"y": "y", "across": "jvp(y, s, 1)"} | {f"by_{port}": f"grad(loss, {port})" for port in ports}


def recipe_at(gp, t, call, ports, constants, derivatives):
    """With the results themselves, or with their derivatives by t."""
    rng = np.random.default_rng(917)  # no port has this seed, which would make its line a mere scaling
    arrays = {f"at_{port}": value for port, value in ports.items()} | constants
    for port, value in ports.items():
        for way in ("along", "across"):
            turn = np.exp(6j * rng.uniform(size=value.shape)) if np.iscomplexobj(value) else 1
            arrays[f"{way}_{port}"] = rng.normal(size=value.shape) * turn * (np.std(value) / 4 or 1)
    graph, results = along_lines(call, ports)
    outputs = {name: f"jvp({text}, t, 1)" for name, text in results.items()} if derivatives else results
    if derivatives:
        outputs |= {f"reversed_{port}": f"grad(jvp(loss, t, 1), {port})" for port in ports}
    variables = {"t": {"init": t}, "s": {"init": 0.0}}
    return {"inputs": gp.save(**arrays), "variables": variables, "graph": graph, "outputs": outputs}


def assert_second_derivatives(gp, call, ports, bound=1e-7, **constants):
    """Checks the jvp, its own jvp, and the Hessian's product in both orders. `ports` and `constants` are arrays."""
    got, up, down = (
        gp.run(recipe_at(gp, t, call, ports, constants, derivatives=t == 0), "--precision", "float64").outputs
        for t in (0.0, STEP, -STEP)
    )
    for name in up:
        assert relative_error(got[name], (up[name] - down[name]) / (2 * STEP)) < bound, name
    for port in ports:
        assert np.any(got[f"by_{port}"]) and relative_error(got[f"reversed_{port}"], got[f"by_{port}"]) < 1e-9, port
    return got
