#include "script/problem.h"

#include "core/type.h"
#include "script/functions.h"
#include "script/lineage.h"
#include "script/sandbox.h"
#include "script/trace.h"

/* `usage` shows the call, which has `count` arguments after the problem itself. */
static void refuse_more_arguments(lua_State *lua, int count, const char *usage) {
    if (gp_repeats_guesses(script_of(lua)->graph))
        return;
    if (lua_gettop(lua) > 1 + count || (lua_gettop(lua) > 0 && !lua_istable(lua, 1)))
        luaL_error(lua, "the call is problem:%s, with no other argument", usage);
}

/* Pushes what the stage has computed from the variables that `reads` marks, or from all. Returns its leaf. */
static gp_value *push_computed(lua_State *lua, Stored stored, const bool *reads) {
    Script *script = script_of(lua);
    gp_value *leaf = tensor_push_snapshot(lua, stored);
    for (int i = 0; i < script->variable_count; i++)
        if (!reads || reads[i])
            lineage_derive(script, leaf, lineage_origin(script, script->values[i]));
    return leaf;
}

static int evaluate_with(lua_State *lua, bool gradient) {
    Script *script = script_of(lua);
    Stored loss;
    refuse_more_arguments(lua, 0, gradient ? "evaluate()" : "loss()");
    trace_flush(lua);
    script_check(lua, script->host->evaluate(script->host->context, gradient, &loss));
    gp_value *leaf = push_computed(lua, loss, NULL);
    for (int i = 0; gradient && i < script->variable_count; i++) /* they have the sources that the loss has */
        script->gradients[i]->origin = (Origin){script->trace, lineage_distinct(script, leaf)};
    return 1;
}

static int problem_evaluate(lua_State *lua) {
    return evaluate_with(lua, true);
}

static int problem_loss(lua_State *lua) {
    return evaluate_with(lua, false);
}

static int problem_value(lua_State *lua) {
    const ScriptHost *host = script_of(lua)->host;
    refuse_more_arguments(lua, 1, "value(name)");
    const char *name = luaL_checkstring(lua, 2);
    Stored value;
    const bool *reads;
    trace_flush(lua);
    script_check(lua, host->value(host->context, name, script_location(lua), &value, &reads));
    push_computed(lua, value, reads);
    return 1;
}

/* ---- Products ---- */

/* Has the next flush write the tensor or number on top of the stack into a product's input, and pops it. */
static Origin give_input(lua_State *lua, Stored input, bool as_pairs) {
    Script *script = script_of(lua);
    gp_value *value = script_operand(lua, -1);
    if (!value)
        luaL_error(lua, "expected a tensor or a number, not a %s", luaL_typename(lua, -1));
    if (as_pairs && gp_is_complex(value->type.dtype)) /* the same memory */
        input.type = type_make(gp_complex_dtype(input.type.dtype), input.type.rank - 1, input.type.shape);
    trace_write(script, (Write){input.data, script_convert(lua, value, &input.type, false)});
    lua_pop(lua, 1);
    return (Origin){script->trace, value};
}

static void check_directions(lua_State *lua, int list) {
    const int count = script_of(lua)->variable_count;
    if (!lua_istable(lua, list) || (int64_t)lua_rawlen(lua, list) != count)
        luaL_error(lua, "the directions must be a list of %d, in the order of problem.variables", count);
}

/* What it is applied to is the argument at `given`. */
static int apply_product(lua_State *lua, ProductKind kind, const char *name, int given) {
    Script *script = script_of(lua);
    const ScriptHost *host = script->host;
    if (kind != PRODUCT_VJP)
        check_directions(lua, given);
    ScriptProduct *product;
    script_check(lua, host->find_product(host->context, kind, name, script_location(lua), &product));
    script->sources_given.count = 0;
    for (int i = 0; i < product->inputs.count; i++) {
        kind == PRODUCT_VJP ? lua_pushvalue(lua, given) : (void)lua_rawgeti(lua, given, i + 1);
        PUSH(script->arena, script->sources_given,
             give_input(lua, product->inputs.items[i], kind != PRODUCT_VJP && script->variables[i].is_complex));
    }
    trace_flush(lua);
    script_check(lua, host->run_product(host->context, product));

    lua_createtable(lua, product->results.count, 0);
    for (int i = 0; i < product->results.count; i++) {
        gp_value *leaf = push_computed(lua, product->results.items[i], NULL);
        FOR_EACH (Origin source, script->sources_given)
            lineage_derive(script, leaf, source);
        if (kind != PRODUCT_JVP)
            lua_rawseti(lua, -2, i + 1);
    }
    return 1;
}

static int problem_jvp(lua_State *lua) {
    refuse_more_arguments(lua, 2, "jvp(name, directions)");
    return apply_product(lua, PRODUCT_JVP, luaL_checkstring(lua, 2), 3);
}

static int problem_vjp(lua_State *lua) {
    refuse_more_arguments(lua, 2, "vjp(name, cotangent)");
    luaL_checkany(lua, 3);
    return apply_product(lua, PRODUCT_VJP, luaL_checkstring(lua, 2), 3);
}

static int problem_hvp(lua_State *lua) {
    refuse_more_arguments(lua, 1, "hvp(directions)");
    return apply_product(lua, PRODUCT_HVP, "", 2);
}

/* ---- The stage ---- */

static int problem_log(lua_State *lua) {
    Script *script = script_of(lua);
    const char *name = luaL_checkstring(lua, 2);
    Tensor *tensor = tensor_test(lua, 3);
    double number = tensor ? 0 : lua_isboolean(lua, 3) ? lua_toboolean(lua, 3) : luaL_checknumber(lua, 3);
    if (tensor && (gp_size(tensor_type(tensor)) != 1 || gp_is_complex(tensor_type(tensor)->dtype)))
        return luaL_error(lua, "only one real number can be logged, not a %s", luaL_tolstring(lua, 3, NULL));
    Write log = {0};
    if (!script->host->log(script->host->context, name, tensor ? NULL : &number, &log.data))
        return luaL_error(lua, "'%s' cannot be logged: the name is taken, empty or holds '/'", name);
    if (!tensor)
        return 0;
    gp_type wide = *tensor_type(tensor);
    wide.dtype = GP_FLOAT64;
    log.value = script_convert(lua, tensor_value(script, tensor), &wide, false);
    trace_write(script, log);
    return 0;
}

static int problem_stop(lua_State *lua) {
    const ScriptHost *host = script_of(lua)->host;
    host->stop(host->context, luaL_optstring(lua, 2, "the optimiser stopped it"));
    return 0;
}

void script_push_problem(lua_State *lua) {
    static const luaL_Reg methods[] = {{"evaluate", problem_evaluate}, {"loss", problem_loss}, {"value", problem_value},
                                       {"jvp", problem_jvp},           {"vjp", problem_vjp},   {"hvp", problem_hvp},
                                       {"log", problem_log},           {"stop", problem_stop}, {NULL, NULL}};
    luaL_newlib(lua, methods);
}
