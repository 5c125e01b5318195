/* Checks on data that go along with a value. */
#include "common/ports.h"

enum { X, CONDITION, MESSAGE };

static void build_require(gp_call *call) {
    gp_value *failures = count_true(gp_unary(GP_NOT, gp_port(call, CONDITION)));
    gp_set_result(call, 0, gp_notice(gp_port(call, X), failures, GP_ERROR, gp_text_setting(call, MESSAGE)));
}

const gp_op REQUIRE = {
    .name = "require",
    .help = "x itself; but if it is used and the condition fails anywhere, the run ends with the message.",
    .examples = {"require(x=normal(size=[3]), condition=[true, true], message='{} of them are wrong')"},
    .parameters = (const gp_parameter[]){[X] = {"x", "a tensor", .differentiable = true},
                                         [CONDITION] = {"condition", "a tensor of any shape"},
                                         [MESSAGE] = {"message", "{} stands for the number of failures", GP_TEXT,
                                                      .positional = true},
                                         {0}},
    .build = build_require,
};

static void build_tally(gp_call *call) {
    gp_value *count = count_true(gp_cast(gp_port(call, CONDITION), GP_BOOL));
    gp_set_result(call, 0, gp_notice(gp_port(call, X), count, GP_NOTE, gp_text_setting(call, MESSAGE)));
}

const gp_op TALLY = {
    .name = "tally",
    .help = "x itself; but if it is used and the condition holds anywhere, the run notes the message. In a collect, "
            "the count is that of all batches.",
    .examples = {"tally(x=normal(size=[3]), condition=[false, false], message='{} of them are odd')"},
    .parameters =
        (const gp_parameter[]){[X] = {"x", "a tensor", .differentiable = true},
                               [CONDITION] = {"condition", "a tensor of any shape"},
                               [MESSAGE] = {"message", "{} stands for how often it holds", GP_TEXT, .positional = true},
                               {0}},
    .build = build_tally,
};
