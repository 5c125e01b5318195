#include "solve/script_blocks.h"

#include "core/hash.h"
#include "lower/batching.h"
#include "lower/calls.h"
#include "lower/lower.h"
#include "lower/uses.h"

typedef struct {
    Loop *loop;
    const Block *block;
    const Argument *arguments;
    int count;
    gp_value *const *variables;
    Term result;
} BlockCall;

/* A call that has been lowered. A step that repeats makes the same calls, on the same values. */
typedef struct {
    Outcome outcome;
    Term result;
} KnownBlockCall;

static uint64_t hash_call(const BlockCall *call) {
    uint64_t hash = hash_number(hash_text(0, call->block->name), call->loop->kind);
    for (const Argument *argument = call->arguments; argument < call->arguments + call->count; argument++)
        hash = hash_term(hash_text(hash, argument->name ? argument->name : ""), &argument->term);
    for (int i = 0; i < call->loop->trained->count; i++)
        hash = hash_number(hash, (uint64_t)call->variables[i]->id);
    return hash;
}

static bool calls_at_start(const Expr *expr) {
    bool calls = expr && expr->kind == EXPR_CALL && text_equal(expr->text, "at_start");
    for (int i = 0; expr && !calls && i < expr->items.count; i++)
        calls = calls_at_start(expr_item(expr, i));
    return calls;
}

static bool is_constant(const Term *term) {
    bool constant = !term->tensor || !(term->tensor->depends & VARYING);
    for (int i = 0; i < term->count; i++)
        constant &= is_constant(&term->items[i]);
    return constant;
}

_Noreturn static void refuse_at_start(const BlockCall *call, const char *name) {
    gp_fail(call->loop->solver->graph,
            "a script's tensors have no value at the stage's start, so it cannot call block '%s' while '%s' uses "
            "at_start(...) within it; give at_start(...) a node of its own in the recipe's graph",
            call->block->name, name);
}

/* at_start looks for the stage's own variables, so it is lowered before the script's take their place. */
static void lower_starts(void *context) {
    const BlockCall *call = context;
    Lowering *lowering = call->loop->solver->lowering;
    const Recipe *recipe = lowering->model->recipe;
    Table seen = {.arena = lowering->graph->scratch};
    Definitions used = {0};
    uses_find(recipe, &(Expr){EXPR_CALL, .text = call->block->name}, &seen, &used);
    FOR_EACH (const Definition *definition, used) {
        if (definition->kind != DEFINES_NODE)
            continue;
        if (!calls_at_start(definition->value)) {
            uses_find(recipe, definition->value, &seen, &used);
            continue;
        }
        const Term term = lower_name(lowering, definition->name);
        if (!is_constant(&term))
            refuse_at_start(call, definition->name);
    }
    FOR_EACH (const Block *block, recipe->blocks) {
        bool calls = calls_at_start(block->result);
        FOR_EACH (const Definition *definition, block->names.all)
            calls |= definition->kind != DEFINES_PREFIX && calls_at_start(definition->value);
        if (calls && table_get_pointer(&seen, block))
            refuse_at_start(call, block->name);
    }
}

static gp_value *from_pairs(gp_value *pairs, const gp_type *type) {
    gp_value *real = gp_slice(pairs, type->rank, 0, 1, 1);
    gp_value *imaginary = gp_slice(pairs, type->rank, 1, 1, 1);
    return gp_reshape(gp_complex(real, imaginary), type->rank, type->shape);
}

static void lower_on_script_values(void *context) {
    BlockCall *call = context;
    Lowering *lowering = call->loop->solver->lowering;
    for (int i = 0; i < call->loop->trained->count; i++) {
        const Variable *variable = call->loop->trained->items[i];
        const gp_type *type = &variable->slot->type;
        *variable->term =
            term_of(gp_is_complex(type->dtype) ? from_pairs(call->variables[i], type) : call->variables[i]);
    }
    lowering->assigns_again = true; /* so a draw needs a key, or it would give the same numbers at each call */
    Frame frame = frame_for(lowering, &lowering->root, call->block->name);
    call->result = apply_named(&frame, call->block->name, call->arguments, call->count);
}

/* Leaves the recipe's names as it found them, however it ends, but for variables that are now defined. */
static Outcome lower_call(BlockCall *call) {
    Loop *loop = call->loop;
    Lowering *lowering = loop->solver->lowering;
    const Namespace *names = lowering->root.names;
    Lowered *lowered = lowering->root.lowered;
    batching_choose(lowering, &loop->batches, loop->kind);
    const Lowered *before = arena_copy(lowering->graph->scratch, lowered, (size_t)names->all.count * sizeof *lowered);
    Outcome outcome =
        lowering->model->uses_at_start ? lowering_try(lowering, lowering->graph->where, lower_starts, call) : BUILT;
    for (int i = 0; i < names->all.count; i++)
        if (names->all.items[i]->kind != DEFINES_VARIABLE && lowered[i].state == LOWERED &&
            !is_constant(&lowered[i].term))
            lowered[i].state = WAITING;
    if (outcome == BUILT)
        outcome = lowering_try(lowering, lowering->graph->where, lower_on_script_values, call);
    for (int i = 0; i < names->all.count; i++)
        if (names->all.items[i]->kind != DEFINES_VARIABLE || lowered[i].outcome != BUILT)
            lowered[i] = before[i];
    FOR_EACH (const Variable *variable, *loop->trained)
        *variable->term = term_of(variable->slot);
    return outcome;
}

/* The arguments last only for the call, and the result may hold parts of them. */
static Term lasting_copy(Arena *arena, Term term) {
    term.text = term.text ? text_format(arena, "%s", term.text) : NULL;
    term.items = arena_copy(arena, term.items, (size_t)term.count * sizeof(Term));
    for (int i = 0; i < term.count; i++)
        term.items[i] = lasting_copy(arena, term.items[i]);
    return term;
}

static void provide_step_and_item(const Loop *loop, const Term *term, const char *name) {
    for (int i = 0; i < term->count; i++)
        provide_step_and_item(loop, &term->items[i], name);
    if (!term->tensor || !(term->tensor->depends & (ON_STEP | ON_ITEM)))
        return;
    loop_refuse_item_in_shards(loop, term->tensor, name);
    state_upload_step(loop->solver->state);
}

Term loop_call_own_block(void *context, const char *name, const Argument *arguments, int count,
                         gp_value *const *variables) {
    Loop *loop = context;
    Graph *graph = loop->solver->graph;
    const Block *block = table_get_text(&loop->solver->lowering->model->recipe->blocks_by_name, name);
    BlockCall call = {loop, block, arguments, count, variables};
    TableEntry *entry = table_entry(&loop->block_calls, &(uint64_t){hash_call(&call)}, sizeof(uint64_t));
    const KnownBlockCall *known = entry->value;
    if (!known || (known->outcome != BUILT && !graph->diagnostics->muted)) { /* a mistake must be reported */
        const Outcome outcome = lower_call(&call);
        known = entry->value = NEW_WITH(loop->arena, KnownBlockCall, outcome, lasting_copy(loop->arena, call.result));
    }
    if (known->outcome != BUILT)
        graph_escape(graph, known->outcome);
    provide_step_and_item(loop, &known->result, name);
    return known->result;
}
