#include "solve/explain.h"

#include "ir/walk.h"
#include "lower/finite.h"

typedef struct {
    const Evaluation *evaluation;
    Shard shard;
    Table flags;
    const gp_value *origin;
    bool reported; /* a requirement has failed, and said so */
} OriginSearch;

static bool is_bad(OriginSearch *search, const gp_value *value) {
    gp_value *flag = value ? table_get_pointer(&search->flags, value->actual) : NULL;
    const void *known;
    return flag && session_fetch(search->evaluation->solver->session, flag, &known) == BUILT && *(const uint8_t *)known;
}

static void find_origin(void *context) {
    OriginSearch *search = context;
    const Evaluation *e = search->evaluation;
    Arena *scratch = search->flags.arena = e->solver->graph->scratch;
    Values roots = {0};
    Values flags = {0};
    const Workload *work = &e->workloads[search->shard.kind];
    if (e->batches->items)
        feed_hold(e->arena, e->solver->session, e->batches, e->solver->state->step_now, search->shard);
    for (int i = 0; i < work->targets.count; i++)
        if (i == 0 || i > e->scalars)
            PUSH(scratch, roots, work->targets.items[i].value->actual);
    Values values = graph_walk(scratch, roots.items, roots.count, follow_actual_inputs, NULL);
    FOR_EACH (gp_value *value, values) {
        if (!gp_is_inexact(value->type.dtype))
            continue;
        PUSH(scratch, flags, is_not_finite(value));
        table_set_pointer(&search->flags, value, LAST(flags));
    }
    FOR_EACH (gp_value *requirement, work->requirements)
        PUSH(scratch, flags, requirement);
    search->reported = !session_compute(e->solver->session, flags.items, flags.count);
    if (search->reported)
        return;
    gp_value *const *suspects = roots.items;
    for (int i = 0, count = roots.count; i < count; i++) {
        if (!is_bad(search, suspects[i]))
            continue;
        search->origin = suspects[i]->actual;
        suspects = search->origin->node->inputs;
        count = search->origin->node->input_count;
        i = -1;
    }
}

bool evaluation_explain(const Evaluation *evaluation, const Stage *stage, int64_t step) {
    Solver *solver = evaluation->solver;
    solver->state->step_now = step;
    OriginSearch search = {evaluation};
    for (int64_t shard = 0; !search.origin && shard < batches_shard_count(evaluation->batches); shard++) {
        search = (OriginSearch){evaluation,
                                evaluation->feed ? batches_shard(evaluation->batches, step, shard) : (Shard){0, 1}};
        lowering_begin_stage(solver->lowering);
        if (search.shard.size > 0)
            lowering_try(solver->lowering, stage->where, find_origin, &search);
        if (search.reported)
            return false;
    }
    const Node *node = search.origin ? search.origin->node : NULL;
    const char *name = node && node->label ? node->label : "the loss";
    const char *cause = "the loss or a gradient is not finite";
    if (node && node->kind == NODE_SLOT)
        cause = text_format(solver->arena, "variable '%s' is not finite; %s", name,
                            stage->minimize ? "is the learning rate too high?"
                                            : "guard the divisions and logarithms that make it");
    else if (node)
        cause = text_format(solver->arena, "%s'%s' is not finite (NaN or infinite); that begins at its '%s'",
                            node->backward ? "the gradient through " : "", name, node_operation(node));
    report_failure(solver->graph->diagnostics, node && node->where.source ? node->where : stage->where,
                   "at step %lld of stage '%s', %s", (long long)step, stage->name, cause);
    return !node || node->kind != NODE_SLOT;
}
