#include "common/ports.h"

enum { X, CONDITION, MESSAGE };

static void build(gp_call *call) {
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
    .build = build,
};
