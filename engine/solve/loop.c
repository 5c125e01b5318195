#include "solve/loop.h"

#include "solve/explain.h"
#include "solve/iteration.h"

void loop_refuse_item_in_shards(const Loop *loop, const gp_value *value, const char *name) {
    if (loop->batches.shards && (value->depends & ON_ITEM))
        gp_fail(
            loop->solver->graph,
            "'%s' cannot depend on 'item' in a stage with 'shards', as only the loss, the logs and 'until' are merged",
            name);
}

bool loop_wait(Loop *loop) {
    if (loop->iteration)
        return iteration_wait(loop);
    int32_t halt;
    if (!session_finish(loop->solver->session, &halt))
        return false;
    if (halt && evaluation_explain(&loop->evaluation, loop->stage, halt - 1)) {
        loop->book.rows = halt < INT32_MAX ? (int)(halt - loop->book.first_step) : 0;
        logbook_fetch(&loop->book);
        loop->solver->hooks.keep_last_good(loop->solver->hooks.context);
    }
    loop->waited = loop->evaluation.guarded;
    return !halt;
}
