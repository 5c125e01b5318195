#include "script/functions.h"

#include "core/hash.h"
#include "ir/call.h"
#include "ir/elementwise.h"
#include "ir/leaves.h"
#include "script/lineage.h"
#include "script/sandbox.h"
#include "script/trace.h"

#include <math.h>

enum { MOST_ARGUMENTS = 64, DEEPEST_LIST = GP_MAX_RANK + 1, LONGEST_TRACE = 8192 };

static void push_element(lua_State *lua, gp_dtype dtype, const void *data, int64_t index) {
    if (dtype == GP_BOOL)
        lua_pushboolean(lua, (int)element_as_integer(dtype, data, index));
    else if (gp_is_inexact(dtype))
        lua_pushnumber(lua, element_as_real(dtype, data, index));
    else
        lua_pushinteger(lua, element_as_integer(dtype, data, index));
}

/* A tensor or a number as a value of the trace; NULL for anything else. A `fixed` number is compiled in. */
static gp_value *operand(lua_State *lua, int index, bool fixed) {
    Script *script = script_of(lua);
    Scalar number = {0};
    gp_dtype dtype = GP_BOOL;
    switch (lua_type(lua, index)) {
    case LUA_TUSERDATA:
        return tensor_value(script, lua_touserdata(lua, index));
    case LUA_TBOOLEAN:
        number.b = (uint8_t)lua_toboolean(lua, index);
        break;
    case LUA_TNUMBER:
        dtype = lua_isinteger(lua, index) ? GP_INT64 : GP_FLOAT64;
        number =
            dtype == GP_INT64 ? (Scalar){.i64 = lua_tointeger(lua, index)} : (Scalar){.f64 = lua_tonumber(lua, index)};
        break;
    default:
        return NULL;
    }
    return fixed ? graph_literal(script->graph, &(gp_type){dtype}, &number, true) : trace_number(script, dtype, number);
}

gp_value *script_operand(lua_State *lua, int index) {
    return operand(lua, index, false);
}

/* Compiling in the usual exponents lets x^2 become a product. */
static bool is_fixed(lua_State *lua, const gp_op *op, int parameter, int index) {
    if (parameter < 0)
        return true;
    if (!parameter_is_port(&op->parameters[parameter]) || op->parameters[parameter].constant)
        return true;
    if (op != script_of(lua)->power || parameter != 1 || lua_type(lua, index) != LUA_TNUMBER)
        return false;
    double exponent = lua_tonumber(lua, index);
    return exponent == 0.5 || (fabs(exponent) <= 4 && exponent == floor(exponent));
}

typedef struct {
    lua_State *lua;
    Arena *arena;
    const gp_op *op;
    const char *block;
    bool is_own;        /* the block is the recipe's */
    bool fixes_numbers; /* of a block */
    Argument arguments[MOST_ARGUMENTS];
    int count;
    Term result;
} Invocation;

static Term read_term(Invocation *call, int index, bool fixed, int depth) {
    lua_State *lua = call->lua;
    if (lua_isnil(lua, index))
        return term_of(NULL);
    if (lua_type(lua, index) == LUA_TSTRING)
        return (Term){TERM_TEXT, .text = text_format(call->arena, "%s", lua_tostring(lua, index))};
    if (!lua_istable(lua, index) || depth > DEEPEST_LIST) {
        gp_value *value = operand(lua, index, fixed);
        if (!value)
            luaL_error(lua, "expected a tensor, a number or a list of them, not a %s", luaL_typename(lua, index));
        return term_of(value);
    }
    luaL_checkstack(lua, 4, NULL);
    Term list = {TERM_LIST, (int)lua_rawlen(lua, index)};
    list.items = NEW_ARRAY(call->arena, Term, list.count);
    for (int i = 0; i < list.count; i++) {
        lua_rawgeti(lua, index, i + 1);
        list.items[i] = read_term(call, lua_gettop(lua), fixed, depth + 1);
        lua_pop(lua, 1);
    }
    return list;
}

static bool is_settings_table(lua_State *lua, int index) {
    return lua_istable(lua, index) && lua_rawlen(lua, index) == 0;
}

static int parameter_for(const Invocation *call, const char *name, int position) {
    if (name)
        return op_find_parameter(call->op, name, &(int){0});
    int parameter = 0;
    while (parameter < position && call->op->parameters[parameter].name &&
           call->op->parameters[parameter].kind != GP_PORT_NUMBERED)
        parameter++;
    return call->op->parameters[parameter].name ? parameter : -1;
}

static void add_argument(Invocation *call, const char *name, int index) {
    if (call->count == MOST_ARGUMENTS)
        luaL_error(call->lua, "too many arguments");
    bool fixed =
        call->op ? is_fixed(call->lua, call->op, parameter_for(call, name, call->count), index) : call->fixes_numbers;
    call->arguments[call->count++] = (Argument){name, read_term(call, index, fixed, 0)};
}

/* In the order of their names, so that slots are numbered alike on every run. */
static void add_settings(Invocation *call, int table) {
    lua_State *lua = call->lua;
    for (const char *last = "";;) {
        const char *name = NULL;
        for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
            if (lua_type(lua, -2) != LUA_TSTRING)
                luaL_error(lua, "the keys of a table of settings must be names");
            const char *key = lua_tostring(lua, -2);
            if (strcmp(key, last) > 0 && (!name || strcmp(key, name) < 0))
                name = key;
        }
        if (!name)
            return;
        lua_getfield(lua, table, name);
        add_argument(call, name, lua_gettop(lua));
        last = name;
        lua_pop(lua, 1);
    }
}

/* Replaces the tensor on top of the stack with its present content, which waits for the device. */
static void freeze(Invocation *call, const char *name, int position) {
    lua_State *lua = call->lua;
    int top = lua_gettop(lua);
    Tensor *tensor = tensor_test(lua, top);
    if (!tensor || !is_fixed(lua, call->op, parameter_for(call, name, position), top) ||
        (tensor->value && !(tensor->value->depends & VARYING)))
        return;
    gp_type type = *tensor_type(tensor);
    void *data = arena_alloc(call->arena, (size_t)type_bytes(&type));
    tensor_download(lua, top, data);
    Script *script = script_of(lua);
    const Origin source = lineage_origin(script, tensor);
    lineage_derive(script, tensor_push(lua, gp_literal(script->graph, &type, data))->value, source);
    lua_replace(lua, top);
}

/* Freezes what an op needs as a constant. That may end the trace, so it comes before any argument is read. */
static void freeze_arguments(Invocation *call, int positional) {
    lua_State *lua = call->lua;
    for (int i = 1; i <= positional; i++) {
        lua_pushvalue(lua, i);
        freeze(call, NULL, i - 1);
        lua_replace(lua, i);
    }
    int settings = positional + 1;
    if (lua_gettop(lua) < settings)
        return;
    lua_newtable(lua);
    for (lua_pushnil(lua); lua_next(lua, settings);) {
        if (lua_type(lua, -2) == LUA_TSTRING)
            freeze(call, lua_tostring(lua, -2), 0);
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_rawset(lua, settings + 1);
    }
    lua_replace(lua, settings);
}

/* A block of the recipe may read the variables by name. It gets them as the script has them now. */
static void build_own_block(Invocation *call) {
    Script *script = script_of(call->lua);
    gp_value **variables = NEW_ARRAY(call->arena, gp_value *, script->variable_count);
    for (int i = 0; i < script->variable_count; i++)
        variables[i] = tensor_value(script, script->values[i]);
    call->result =
        script->host->call_own_block(script->host->context, call->block, call->arguments, call->count, variables);
    lineage_check_derivatives(script, &call->result);
}

static void build_call(void *context) {
    Invocation *call = context;
    Script *script = script_of(call->lua);
    if (call->is_own) {
        build_own_block(call);
        return;
    }
    if (!call->op) {
        call->result =
            script->host->call_block(script->host->context, call->arena, call->block, call->arguments, call->count);
        return;
    }
    gp_value *key = NULL;
    if (call->op->random)
        key = trace_number(script, GP_INT64,
                           (Scalar){.i64 = (int64_t)hash_number(script->random_key, (uint64_t)script->draws++)});
    call->result = term_of_call(call->arena, call_op(script->graph, call->op, call->arguments, call->count, key));
    if (op_name_is_derivative(call->op->name))
        lineage_check_derivatives(script, &call->result);
}

/* Shapes and sizes come back as Lua numbers, and several outputs as a table. */
static void push_term(lua_State *lua, const Term *term) {
    luaL_checkstack(lua, 4, NULL);
    const gp_value *value = term->tensor;
    const void *known =
        value && value->weak && value->type.dtype == GP_INT64 && value->type.rank <= 1 ? literal_data(value) : NULL;
    if (term->kind == TERM_RECORD || term->kind == TERM_LIST) {
        lua_createtable(lua, term->count, 0);
        for (int i = 0; i < term->count; i++) {
            push_term(lua, &term->items[i]);
            term->kind == TERM_LIST ? lua_rawseti(lua, -2, i + 1) : lua_setfield(lua, -2, term->names[i]);
        }
    } else if (known) {
        script_push_numbers(lua, &value->type, known);
    } else if (value) {
        tensor_push(lua, term->tensor);
    } else {
        lua_pushstring(lua, term->text);
    }
}

void script_push_numbers(lua_State *lua, const gp_type *type, const void *data) {
    if (type->rank == 0) {
        push_element(lua, type->dtype, data, 0);
        return;
    }
    lua_createtable(lua, (int)gp_size(type), 0);
    for (int i = 0; i < gp_size(type); i++) {
        push_element(lua, type->dtype, data, i);
        lua_rawseti(lua, -2, i + 1);
    }
}

static Invocation *begin_call(lua_State *lua, Invocation *call, const gp_op *op) {
    Script *script = script_of(lua);
    arena_destroy(script->call_arena);
    call->is_own = call->fixes_numbers = false;
    call->lua = lua;
    call->arena = script->call_arena = arena_create(script->arena);
    call->op = op;
    call->count = 0;
    return call;
}

/* All the arguments but a final table of settings. Alone, {} is an empty list. */
static int count_positional(lua_State *lua) {
    int top = lua_gettop(lua);
    if (top == 0 || !is_settings_table(lua, top))
        return top;
    lua_pushnil(lua);
    bool empty = !lua_next(lua, top);
    lua_settop(lua, top);
    return top == 1 && empty ? 1 : top - 1;
}

static void read_arguments(Invocation *call, int positional) {
    call->count = 0;
    for (int i = 1; i <= positional; i++)
        add_argument(call, NULL, i);
    if (positional < lua_gettop(call->lua))
        add_settings(call, positional + 1);
}

static void call_in_full(lua_State *lua, const gp_op *op) {
    Invocation call;
    int positional = count_positional(lua);
    freeze_arguments(begin_call(lua, &call, op), positional);
    read_arguments(&call, positional);
    script_build(lua, build_call, &call);
    push_term(lua, &call.result);
}

/* How many of an op's first parameters take any tensor, if it has one result that they alone decide. */
static int plain_ports(const gp_op *op) {
    if (op_name_is_derivative(op->name)) /* each call is checked */
        return 0;
    int count = 0;
    while (!op->random && op_output_count(op) == 1 && count < COUNT_OF((KnownCall){0}.operands) &&
           op->parameters[count].name && op->parameters[count].kind == GP_PORT && !op->parameters[count].constant)
        count++;
    return count;
}

static gp_value *result_of(lua_State *lua, const KnownCall *known, int count) {
    Script *script = script_of(lua);
    gp_value *result = table_get(&script->results, known, offsetof(KnownCall, result));
    if (result)
        return result;
    Invocation call;
    for (begin_call(lua, &call, known->op); call.count < count; call.count++)
        call.arguments[call.count] = (Argument){.term = term_of(known->operands[call.count])};
    script_build(lua, build_call, &call);
    return table_entry(&script->results, known, offsetof(KnownCall, result))->value = call.result.tensor;
}

typedef struct {
    const gp_op *op;
    int plain_ports;
} Function;

/* The usual call, on a few tensors and numbers, is one look-up once it has been made before. */
static bool call_quickly(lua_State *lua, const Function *function, int count) {
    Script *script = script_of(lua);
    KnownCall call = {function->op};
    Tensor *tensors[COUNT_OF(call.operands)];
    if (count == 0 || count > function->plain_ports)
        return false;
    for (int i = 0; i < count; i++)
        if (!(tensors[i] = tensor_test(lua, i + 1)) && lua_type(lua, i + 1) != LUA_TNUMBER)
            return false;
    uint64_t hash = (uintptr_t)call.op;
    for (int i = 0; i < count; i++) {
        call.operands[i] = tensors[i]
                               ? tensor_value(script, tensors[i])
                               : operand(lua, i + 1, call.op == script->power && is_fixed(lua, call.op, i, i + 1));
        hash = (hash ^ (uintptr_t)call.operands[i]) * 0x9e3779b97f4a7c15U;
    }
    KnownCall *recent = &script->recent[(hash >> 48) % RECENT_CALLS];
    if (recent->op != call.op || recent->operands[0] != call.operands[0] || recent->operands[1] != call.operands[1] ||
        recent->operands[2] != call.operands[2]) {
        call.result = result_of(lua, &call, count);
        *recent = call;
    }
    if (recent->result->depends & VARYING)
        tensor_push(lua, recent->result);
    else
        push_term(lua, &(Term){TERM_TENSOR, .tensor = recent->result});
    return true;
}

static int call_function(lua_State *lua) {
    const Function *function = lua_touserdata(lua, lua_upvalueindex(1));
    if (!call_quickly(lua, function, lua_gettop(lua)))
        call_in_full(lua, function->op);
    if (++script_of(lua)->operations > LONGEST_TRACE)
        trace_flush(lua);
    return 1;
}

/* A block does not say which arguments it needs as constants. Numbers are compiled in only if it fails otherwise, as
 * each new value would then add to the graph. */
static int call_block(lua_State *lua) {
    Graph *graph = script_of(lua)->graph;
    Invocation call;
    int positional = count_positional(lua);
    begin_call(lua, &call, NULL)->block = lua_tostring(lua, lua_upvalueindex(1));
    call.is_own = lua_toboolean(lua, lua_upvalueindex(2));
    if (call.is_own && !script_of(lua)->values)
        return luaL_error(lua, "the recipe's block '%s' can be called only within a step", call.block);
    read_arguments(&call, positional);
    bool muted = graph->diagnostics->muted;
    graph->diagnostics->muted = true;
    call.fixes_numbers = graph_try(graph, build_call, &call) != BUILT;
    graph->diagnostics->muted = muted;
    if (call.fixes_numbers) {
        read_arguments(&call, positional);
        script_build(lua, build_call, &call);
    }
    push_term(lua, &call.result);
    return 1;
}

static int negate(lua_State *lua) {
    lua_settop(lua, 1); /* Lua passes the operand twice */
    return call_function(lua);
}

typedef struct {
    gp_value *value;
    const gp_type *type;
    bool weak;
} Conversion;

static void build_conversion(void *context) {
    Conversion *conversion = context;
    gp_value *value = conversion->value;
    const gp_type *type = conversion->type;
    if ((gp_is_complex(value->type.dtype) && !gp_is_complex(type->dtype)) ||
        (gp_is_inexact(value->type.dtype) && !gp_is_inexact(type->dtype)))
        gp_fail(gp_owner(value), "a tensor of %s cannot hold %s; convert it with gp.real or gp.astype",
                DTYPE_NAMES[type->dtype], DTYPE_NAMES[value->type.dtype]);
    conversion->value = gp_broadcast(graph_cast(value, type->dtype, conversion->weak), type->rank, type->shape);
}

gp_value *script_convert(lua_State *lua, gp_value *value, const gp_type *type, bool weak) {
    if (value->type.dtype == type->dtype && value->weak == weak && type_same_shape(&value->type, type))
        return value;
    Conversion conversion = {value, type, weak};
    script_build(lua, build_conversion, &conversion);
    return conversion.value;
}

static int set(lua_State *lua) {
    const Tensor *tensor = tensor_check(lua, 1);
    gp_value *value = operand(lua, 2, false);
    luaL_argexpected(lua, value, 2, "tensor or number");
    tensor_assign(
        lua, 1,
        script_convert(lua, value, tensor_type(tensor), tensor->value ? tensor->value->weak : tensor->storage->weak));
    lua_settop(lua, 1);
    return 1;
}

static int clone(lua_State *lua) {
    tensor_push(lua, tensor_value(script_of(lua), tensor_check(lua, 1)));
    return 1;
}

static int dtype_name(lua_State *lua) {
    lua_pushstring(lua, DTYPE_NAMES[tensor_type(tensor_check(lua, 1))->dtype]);
    return 1;
}

static int describe(lua_State *lua) {
    const gp_type *type = tensor_type(tensor_check(lua, 1));
    Arena *arena = arena_create(script_of(lua)->arena);
    lua_pushfstring(lua, "tensor of %s", type_text(arena, type));
    arena_destroy(arena);
    return 1;
}

static int item(lua_State *lua) {
    const gp_type type = *tensor_type(tensor_check(lua, 1));
    if (gp_size(&type) != 1 || gp_is_complex(type.dtype)) {
        describe(lua);
        return luaL_error(lua, "item() needs one real number, not a %s", lua_tostring(lua, -1));
    }
    Scalar number;
    tensor_download(lua, 1, &number);
    push_element(lua, type.dtype, &number, 0);
    return 1;
}

static int refuse_comparison(lua_State *lua) {
    return luaL_error(lua, "tensors cannot be compared with < or >; use gp.less(a, b), or t:item() for a number");
}

static int refuse_index(lua_State *lua) {
    if (gp_repeats_guesses(script_of(lua)->graph)) /* the stored run got nil */
        return 0;
    if (lua_type(lua, 2) == LUA_TSTRING)
        return luaL_error(lua, "a tensor has no '%s'; its methods are set, clone, item and dtype",
                          lua_tostring(lua, 2));
    return luaL_error(lua, "a tensor cannot be indexed with [...]; use gp.take(t, index), which counts from 0");
}

static void push_op(lua_State *lua, const gp_op *op) {
    lua_pushlightuserdata(lua, NEW_WITH(script_of(lua)->arena, Function, op, plain_ports(op)));
}

static void set_op(lua_State *lua, const char *key, const gp_op *op, lua_CFunction function) {
    push_op(lua, op);
    lua_pushcclosure(lua, function, 1);
    lua_setfield(lua, -2, key);
}

static int weak_table(lua_State *lua) {
    lua_newtable(lua);
    lua_newtable(lua);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
    return luaL_ref(lua, LUA_REGISTRYINDEX);
}

/* Makes gp.NAME when it is first used. The shipped optimisers share `gp`, so a recipe's block displaces nothing. */
static int find_function(lua_State *lua) {
    Script *script = script_of(lua);
    Guess guess = {.typed = luaL_checkstring(lua, 2)};
    const gp_op *op = graph_find_op(script->graph, guess.typed);
    const bool is_shipped = op || text_find(script->host->block_names, guess.typed) >= 0;
    const bool is_own = script->host->own_block_names && text_find(script->host->own_block_names, guess.typed) >= 0;
    if (is_shipped && is_own && script_location(lua).source->directory && !gp_repeats_guesses(script->graph))
        return luaL_error(lua, "gp.%s could mean the shipped function or the recipe's block; rename the block",
                          guess.typed);
    if (op) {
        push_op(lua, op);
    } else if (is_shipped || is_own) {
        lua_pushvalue(lua, 2);
        lua_pushboolean(lua, !is_shipped);
    } else {
        graph_offer_ops(script->graph, &guess);
        for (const char *const *name = script->host->own_block_names; name && *name; name++)
            guess_offer(&guess, *name);
        return luaL_error(lua, "there is no function gp.%s%s", guess.typed, guess_text(script->arena, &guess));
    }
    lua_pushcclosure(lua, op ? call_function : call_block, op ? 1 : 2);
    if (is_shipped && is_own) /* it is not kept, so that the user's script is refused after a shipped one has used it */
        return 1;
    lua_pushvalue(lua, -1);
    lua_setfield(lua, 1, guess.typed);
    return 1;
}

/* For the keys that the table on top of the stack lacks. */
static void set_fallback(lua_State *lua, lua_CFunction function) {
    lua_newtable(lua);
    lua_pushcfunction(lua, function);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void script_install_tensors(lua_State *lua) {
    static const char *const operators[][2] = {{"__add", "add"},    {"__sub", "subtract"},      {"__mul", "multiply"},
                                               {"__div", "divide"}, {"__idiv", "floor_divide"}, {"__mod", "mod"},
                                               {"__pow", "power"}};
    static const luaL_Reg methods[] = {
        {"set", set}, {"clone", clone}, {"item", item}, {"dtype", dtype_name}, {NULL, NULL}};
    static const luaL_Reg events[] = {
        {"__lt", refuse_comparison}, {"__le", refuse_comparison}, {"__tostring", describe}, {NULL, NULL}};
    Script *script = script_of(lua);
    script->power = graph_find_op(script->graph, "power");
    script->pending = weak_table(lua);
    script->owners = weak_table(lua);

    luaL_newlib(lua, events);
    for (int i = 0; i < COUNT_OF(operators); i++)
        set_op(lua, operators[i][0], graph_find_op(script->graph, operators[i][1]), call_function);
    set_op(lua, "__unm", graph_find_op(script->graph, "negative"), negate);
    luaL_newlib(lua, methods);
    set_fallback(lua, refuse_index);
    lua_setfield(lua, -2, "__index");
    for (int i = 0; i < 2; i++) {
        lua_pushliteral(lua, "tensor");
        lua_setfield(lua, -2, i ? "__name" : "__metatable");
    }
    script->metatable = luaL_ref(lua, LUA_REGISTRYINDEX);

    lua_newtable(lua);
    set_fallback(lua, find_function);
    lua_setglobal(lua, "gp");
}
