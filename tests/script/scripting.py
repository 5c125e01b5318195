"""Runs a few lines of Lua as an optimiser."""

TEMPLATE = """local M = {{ defaults = {defaults} }}
function M.step(problem, state, options) local v = problem.variables[1]; local x = v.value
{body}
end
return M
"""
FIRST_LINE = 3


def scripted(gp, body, defaults="{}", recipe=None, **stage):
    """A recipe whose one step is `body`, in which v is the first variable and x its value."""
    gp.write("mine.lua", TEMPLATE.format(body=body, defaults=defaults))
    return {
        "variables": {"x": {"init": "[1, 2, 3]"}},
        "graph": {"loss": "sum(x^2)", "twice": "2 * x"},
        "stages": [{"name": "fit", "minimize": "loss", "optimizer": "./mine.lua", "steps": 1} | stage],
        "outputs": {"x": "x"},
    } | (recipe or {})


def printed(run):
    """What a script printed after a '>'."""
    return [line.split(">", 1)[1].strip() for line in run.stderr.splitlines() if line.startswith(">")]
