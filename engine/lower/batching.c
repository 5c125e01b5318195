#include "lower/batching.h"

#include "core/hash.h"
#include "ir/collect.h"
#include "lower/forms.h"
#include "lower/lower.h"
#include "lower/names.h"

enum { MOST_SHARDS = 1 << 16 };

gp_value *batching_indices(Graph *graph, const Term *term, const char *what) {
    gp_value *vector = term_tensor(graph, term, what);
    const gp_dtype dtype = vector->type.dtype;
    if (vector->type.rank != 1 || (gp_size(&vector->type) > 0 && dtype != GP_INT32 && dtype != GP_INT64))
        gp_fail(graph, "%s must be a vector of integers, such as arange(n) or compress(mask, arange(n)), not %s", what,
                type_text(graph->scratch, &vector->type));
    graph_ask_for_constant(graph, vector);
    if (vector->depends & VARYING)
        gp_fail(graph, "%s must be a constant; at_start(...) gives a variable's value when the stage began", what);
    return gp_cast(vector, GP_INT64);
}

static Batches batches_of(Graph *graph, const Term *items, Location items_at, const Term *size, Location size_at) {
    graph->where = size_at;
    int64_t wanted = size->kind == TERM_NULL ? INT64_MAX : term_integer(graph, size, "'batch'");
    if (wanted < 1)
        gp_fail(graph, "'batch' must be at least 1, not %lld", (long long)wanted);
    graph->where = items_at;
    gp_value *vector = batching_indices(graph, items, "'items'");
    int64_t count = vector->type.shape[0];
    return (Batches){vector, count == 0 ? 1 : MIN(wanted, count)};
}

typedef struct {
    Lowered *place, value;
} Saved;

typedef VECTOR(Saved) SavedTerms;

/* Makes the definitions that have used `item` wait again. */
static SavedTerms take_item_users(Arena *arena, Scope *scope) {
    SavedTerms saved = {0};
    for (; scope; scope = scope->outer) {
        for (Lowered *lowered = scope->lowered; lowered < scope->lowered + scope->names->all.count; lowered++) {
            if (lowered->state != LOWERED || !lowered->uses_item)
                continue;
            PUSH(arena, saved, (Saved){lowered, *lowered});
            *lowered = (Lowered){0};
        }
    }
    return saved;
}

void batching_choose(Lowering *lowering, const Batches *batches, BatchKind kind) {
    take_item_users(lowering->graph->scratch, &lowering->root);
    lowering->item = batches->items ? batches_item(batches, kind) : NULL;
}

static Term optional_term(Lowering *lowering, const Expr *expr, const char *key) {
    return expr ? lower(lowering, expr, key) : term_of(NULL);
}

static Batches lower_batches(Lowering *lowering, const Stage *stage) {
    Graph *graph = lowering->graph;
    Term items = optional_term(lowering, stage->items, "items");
    Term size = optional_term(lowering, stage->batch, "batch");
    if (items.kind == TERM_NULL)
        return (Batches){0};
    Batches batches =
        batches_of(graph, &items, stage->items->where, &size, stage->batch ? stage->batch->where : stage->where);
    if (batches_item_count(&batches) == 0)
        gp_fail(graph, "'items' is empty, so there is nothing to make a batch of");
    Term shuffle = optional_term(lowering, stage->shuffle, "shuffle");
    batches.shuffled = shuffle.kind != TERM_NULL && term_flag(graph, &shuffle, "'shuffle'");
    const Term shards = optional_term(lowering, stage->shards, "shards");
    graph->where = stage->shards ? stage->shards->where : graph->where;
    const int64_t count = shards.kind == TERM_NULL ? 1 : term_integer(graph, &shards, "'shards'");
    if (count < 1 || count > MOST_SHARDS)
        gp_fail(graph, "'shards' must be from 1 to %d, not %lld", MOST_SHARDS, (long long)count);
    batches.shards = count == 1 || batches.size == 1 ? 0 : MIN(count, batches.size);
    batches.key = hash_number(hash_text(hash_text(lowering->model->seed, "shuffle"), stage->name),
                              (uint64_t)lowering->state->stages_run);
    return batches;
}

int64_t batching_begin_stage(Lowering *lowering, const Stage *stage, Batches *batches) {
    Graph *graph = lowering->graph;
    *batches = lower_batches(lowering, stage);
    int64_t per_epoch = batches->items ? batches_per_epoch(batches) : 1;
    int64_t steps = stage->steps ? lower_integer(lowering, stage->steps, "steps", 0) : 0;
    if (stage->epochs && __builtin_mul_overflow(lower_integer(lowering, stage->epochs, "epochs", 0), per_epoch, &steps))
        gp_fail(graph, "these epochs have more steps than can be counted");
    lowering->state->steps = gp_integer(graph, steps);
    lowering->state->steps_per_epoch = per_epoch;
    lowering_forget_nodes(lowering);
    batching_choose(lowering, batches, FULL_BATCH);
    return steps;
}

Term batching_item(Lowering *lowering) {
    lowering->item_uses++;
    if (!lowering->item)
        gp_fail(lowering->graph,
                "'item' has a value only in a stage with 'items', and inside collect(x, items, batch)");
    return term_of(lowering->item);
}

typedef struct {
    Frame frame;
    const Expr *x;
    gp_value *value;
} CollectBody;

static void lower_body(void *context) {
    CollectBody *body = context;
    Term term = lower_in_frame(&body->frame, body->x);
    body->value = gp_settle(term_tensor(body->frame.lowering->graph, &term, "what is collected"));
}

/* Leaves the scopes as it found them, however it ends. */
static gp_value *lower_with_item(const Frame *frame, const Expr *x, gp_value *item) {
    Lowering *lowering = frame->lowering;
    CollectBody body = {*frame, x};
    gp_value *outer = lowering->item;
    const int64_t uses = lowering->item_uses;
    SavedTerms saved = take_item_users(lowering->graph->scratch, frame->scope);
    lowering->item = item;
    frame->scope->collecting++;
    Outcome outcome = lowering_try(lowering, lowering->graph->where, lower_body, &body);
    lowering->item = outer;
    lowering->item_uses = uses;
    frame->scope->collecting--;
    take_item_users(lowering->graph->scratch, frame->scope);
    for (int i = 0; i < saved.count; i++)
        *saved.items[i].place = saved.items[i].value;
    if (outcome != BUILT)
        graph_escape(lowering->graph, outcome);
    return body.value;
}

static Joining lower_joining(Frame *frame, const Expr *expr) {
    static const char *const names[] = {[COLLECT_SUM] = "sum", [COLLECT_MIN] = "min", [COLLECT_MAX] = "max", NULL};
    if (!expr)
        return COLLECT_CONCATENATE;
    frame_locate_errors(frame, expr->where);
    bool bare = expr->kind == EXPR_NAME && expr->written && !name_lookup(frame->scope, expr->text, &(Resolved){0});
    Term term = bare ? (Term){TERM_TEXT, .text = expr->text} : evaluate(frame, expr);
    int found = term.kind == TERM_TEXT ? text_find(names, term.text) : -1;
    if (found < 0 && term.kind != TERM_NULL)
        gp_fail(frame->lowering->graph, "'reduce' must be 'sum', 'min' or 'max', or be left out to concatenate");
    return found < 0 ? COLLECT_CONCATENATE : (Joining)found;
}

Term evaluate_collect(Frame *frame, const Expr *call) {
    enum { X, ITEMS, BATCH, REDUCE, PARTS };
    Graph *graph = frame->lowering->graph;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"x", "items", "batch", "reduce", NULL}, 2, parts);
    Term items = evaluate(frame, parts[ITEMS]);
    Term size = parts[BATCH] ? evaluate(frame, parts[BATCH]) : term_of(NULL);
    Joining joining = lower_joining(frame, parts[REDUCE]);
    frame_locate_errors(frame, call->where);
    const Location where = graph->where;
    Batches batches = batches_of(graph, &items, where, &size, where);
    Frame inner = {frame->lowering, frame->scope, frame->label, hash_number(frame->random_key, frame->draws++)};
    gp_value *bodies[BATCH_KINDS] = {0};
    for (int kind = 0; kind < batches_kinds(&batches); kind++)
        bodies[kind] = lower_with_item(&inner, parts[X], batches_item(&batches, kind));
    graph->where = where;
    graph->label = frame->label;
    return term_of(graph_collect(&batches, bodies, joining));
}
