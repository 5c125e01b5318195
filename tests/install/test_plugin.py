"""The example plugin, built against an install; and plugins that must be refused."""

import numpy as np
import pytest

from harness import ROOT, relative_error
from install.prefixes import shell

pytestmark = pytest.mark.heavy

EXAMPLE = ROOT / "examples" / "plugin"
SMALL = """#include <gradpipe_op.h>
static void build(gp_call *call) { gp_set_result(call, 0, gp_add(gp_port(call, 0), gp_port(call, 0))); }
static const gp_parameter PORTS[] = {{"x", "a tensor", .differentiable = true}, {0}};
static const gp_op OP = {"twice", "2 x.", .parameters = PORTS, .build = build};
static const gp_op *const OPS[] = {&OP, NULL};
GP_PLUGIN(.ops = OPS);
"""


@pytest.fixture(scope="session")
def afterglow(built_example):
    return ("--plugin", built_example("plugin") / "afterglow.so")


def compiled(gp, source):
    shell(
        "cc", "-shared", "-fPIC", f"-I{ROOT}/engine/include", gp.write("small.c", source), "-o", gp.folder / "small.so"
    )
    return ("--plugin", "small.so")


@pytest.mark.gpu
def test_its_op_computes_differentiates_and_optimises(gp, afterglow):
    x, decay = np.random.default_rng(0).uniform(size=(6, 300)), np.linspace(0, 0.9, 300)
    want = np.array([sum(x[s] * decay ** (t - s) for s in range(t + 1)) for t in range(6)])
    recipe = {"inputs": gp.save(x=x, decay=decay), "outputs": {"y": "afterglow(x, decay)"}}
    assert relative_error(gp.run(recipe, *afterglow).outputs["y"], want) < 1e-6
    assert "decay" in gp.on_recipe("gradcheck", EXAMPLE / "calibrate.yaml", *afterglow).stdout
    assert gp.run(EXAMPLE / "calibrate.yaml", *afterglow, *afterglow).outputs["passed"]


def test_it_gets_help_checking_and_a_place_in_the_schema(gp, afterglow):
    assert "port decay (tensor, has a gradient)" in gp.command("ops", "afterglow", *afterglow).stdout
    assert '"afterglow"' in gp.command("schema", *afterglow).stdout
    gp.refuses({"outputs": {"y": "afterglow(ones([3, 2]), decy=1)"}}, "did you mean 'decay'", *afterglow)
    gp.refuses({"outputs": {"y": "afterglow(ones([3, 2]), ones([3]))"}}, "the shape of one frame", *afterglow)


def test_a_rerun_needs_the_plugin_named_again_and_notices_another(gp):
    flags = compiled(gp, SMALL)
    first = gp.run({"outputs": {"y": "twice(2)"}}, *flags).directory
    assert "needs --plugin for each of these: small" in gp.command("rerun", first, "-o", "a", status=2).stderr
    gp.command("rerun", first, "-o", "a", *flags)
    compiled(gp, SMALL.replace("2 x.", "x + x."))
    assert "the plugins was small" in gp.command("rerun", first, "-o", "b", *flags).stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("GP_PLUGIN(.ops = OPS)", "const gp_plugin gradpipe_plugin = {99, OPS}", "interface version 99"),
        ("GP_PLUGIN(.ops = OPS)", "const void *other = OPS", "not a gradpipe plugin"),
        ('"twice"', '"tv"', "name that is taken"),
        ('"twice"', '"huber"', "name that is taken"),
        (", .build = build", ", .forward = build", "needs `build`"),
        (".build = build", ".build = build, .forward = build", "neither `backward` nor `gradient`"),
        ('"a tensor"', "NULL", "help for each parameter"),
    ],
)
def test_a_flawed_plugin_is_refused(gp, old, new, cause):
    gp.refuses(
        {"outputs": {"y": 1}}, f"cannot load the plugin 'small.so': .*{cause}", *compiled(gp, SMALL.replace(old, new))
    )


def test_a_file_that_is_no_library_is_refused(gp):
    gp.refuses({"outputs": {"y": 1}}, "No such file", "--plugin", "absent.so")
    gp.refuses({"outputs": {"y": 1}}, "cannot load the plugin", "--plugin", gp.write("text.so", "text"))


def test_kernels_without_cuda_are_kept_off_the_gpu(gp):
    flags = compiled(gp, SMALL.replace(".build = build", ".build = build, .forward = build, .backward = build"))
    done = gp.command("run", gp.recipe({"outputs": {"y": 1}}), "--device", "cuda", *flags, status=2)
    assert "has no CUDA kernels" in done.stderr
