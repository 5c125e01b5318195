"""Each rank merges a share of a result. Where the shares end changes no bit."""

import numpy as np
import pytest

from harness import ROOT
from install.prefixes import shell
from runs import assert_same, contents, in_pieces, mpirun

# Each of five parts raises some of the elements. Runs of them are zero in some parts, in one output or everywhere.
# Unless ELEMENTWISE, the second output is smaller, so only whole outputs can be merged.
PARTED_OP = """#include <gradpipe_kernel.h>
#include <gradpipe_op.h>
enum { PARTS = 5, SIZE = 1100003, PERIOD = 499 };
static void build(gp_call *call) {
    gp_set_type(call, 0, &(gp_type){GP_INT32, 1, {SIZE}});
    gp_set_type(call, 1, &(gp_type){GP_INT64, 1, {ELEMENTWISE ? SIZE : 3}});
}
static void keep_larger(gp_call *call, void *const *held, const void *const *found) {
    int32_t *first = held[0];
    int64_t *second = held[1];
    for (int64_t i = 0; i < (ELEMENTWISE ? gp_merged_elements(call) : SIZE); i++) {
        if (((const int32_t *)found[0])[i] > first[i])
            first[i] = ((const int32_t *)found[0])[i];
        if (ELEMENTWISE || i < 3)
            second[i] |= ((const int64_t *)found[1])[i];
    }
}
static void forward(gp_call *call) {
    const gp_span span = gp_parts_wanted(gp_stream_of(call), PARTS);
    int32_t *first = gp_output_data(call, 0);
    int64_t *second = gp_output_data(call, 1);
    for (int64_t part = span.first; part < span.end; part++) {
        for (int64_t i = 0; i < SIZE; i++) {
            const int64_t place = i % PERIOD;
            const int32_t value = place < 41 * part ? (int32_t)(i * (part + 3) % 1009) : 0;
            first[i] = part == span.first || value > first[i] ? value : first[i];
            const int64_t bits = !ELEMENTWISE || place == 300 + 20 * part ? i << PARTS | 1 << part : 0;
            if (ELEMENTWISE || i < 3)
                second[i] = (part == span.first ? 0 : second[i]) | bits;
        }
        if (gp_parts_pause(gp_stream_of(call), part + 1))
            return;
    }
}
static int64_t parts(gp_call *call) { return PARTS; }
static const gp_op OP = {"parted", "A test.", .parameters = (const gp_parameter[]){{"x", "unused"}, {0}},
    .outputs = (const gp_output[]){{"first", "the largest"}, {"second", "a bit for each part"}, {0}},
    .build = build, .forward = forward, .parts = parts, .merge = keep_larger, .merges_elementwise = ELEMENTWISE};
static const gp_op *const OPS[] = {&OP, NULL};
GP_PLUGIN(.ops = OPS);
"""


@pytest.mark.parametrize("elementwise", [0, 1])
def test_an_op_in_parts_with_pauses_and_idle_ranks(gp, elementwise):
    options = ["-shared", "-fPIC", f"-DELEMENTWISE={elementwise}", f"-I{ROOT}/engine/include"]
    shell("cc", *options, gp.write("parted.c", PARTED_OP), "-o", gp.folder / "parted.so")
    recipe = {"outputs": {"y": {"value": "parted(ones([2]))", "show": "none"}}}
    i = np.arange(1100003)
    first = np.max([(i % 499 < 41 * part) * (i * (part + 3) % 1009) for part in range(5)], axis=0)
    second = sum((i % 499 == 300 + 20 * part) * (i << 5 | 1 << part) for part in range(5))
    want = {"first": first.astype("int32"), "second": second if elementwise else i[:3] << 5 | 31}
    found, stops = in_pieces(gp, recipe, [2, 2, 99], "--plugin", "parted.so", prefixes=[mpirun(2), (), mpirun(3)])
    assert stops == 2
    assert_same(found["outputs"]["y"], want)
    assert_same(gp.run(recipe, "--plugin", "parted.so", prefix=mpirun(3)).outputs["y"], want)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_search_of_several_pieces(gp, precision):
    shape = "[81, 84, 80]" if precision == "float32" else "[75, 70, 72]"
    atoms = "normal(0, 2, [9, 3]), ones([9]), 1.7 * ones([9])"
    target = f"uniform(size={shape}) * (uniform(size={shape}[:2])[:, :, None] < 0.5)"  # half of the lines are empty
    search = f"lcc_search({target}, probe.template, probe.mask, rotation_set(angle=20)[::120])"
    recipe = {
        "graph": {"probe": f"model_template({atoms}, shape={shape}, spacing=1.5, resolution=6)"},
        "outputs": {"best": {"value": search, "show": "none"}},
    }
    alone, shared = (gp.run(recipe, "--precision", precision, prefix=prefix) for prefix in ((), mpirun(3)))
    assert len(np.unique(alone.outputs["best"]["index"])) > 4
    assert_same(shared.outputs, alone.outputs)


@pytest.mark.gpu
@pytest.mark.parametrize(("ranks", "shards"), [(2, 5), (3, 2), (4, 7)])
def test_gradients_and_sums_that_the_shares_cut(gp, ranks, shards):
    """The last batch has fewer items than shards, and a line search asks for the loss alone."""
    fit = {"minimize": "loss", "optimizer": "lbfgs", "items": "arange(17)", "batch": 8, "shards": shards, "epochs": 2}
    recipe = {
        "variables": {"x": {"init": "normal(size=[7, 143])"}, "z": {"init": "expi(arange(333))"}, "b": {"init": 1.0}},
        "graph": {"loss": "sum((x - sin(sum(item)))^2 * b^2) + sum(abs2(z * mean(item) - b)) / 99"},
        "stages": [fit | {"log": {"count": "size(item)", "last": "max(item)"}}],
        "outputs": {
            "x": "x",
            "z": "z",
            "total": "collect(z / (1 + sum(item)), arange(23), 2, 'sum')",
            "largest": "collect(sin(x * sum(item)), arange(23), 3, 'max')",
        },
    }
    want = contents(gp.run(recipe).directory)
    assert_same(contents(gp.run(recipe, prefix=mpirun(ranks)).directory), want)
    assert_same(contents(gp.run(recipe, "--checkpoint-every", 0, debug="stream", prefix=mpirun(ranks)).directory), want)
