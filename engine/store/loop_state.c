#include "store/loop_state.h"

#include "core/clock.h"
#include "exec/launch_run.h"
#include "io/hdf5_own.h"
#include "lower/finite.h"
#include "store/resume.h"

#include <math.h>

typedef struct {
    RunDirectory *run_dir;
    Loop *loop;
    ScriptState script;
} SavedLoop;

static const char *numbered(Arena *arena, const char *group, int number) {
    return text_format(arena, "/loop/%s/%d", group, number);
}

static const gp_type *output_type(const Evaluation *evaluation, int output) {
    return &evaluation->merged.items[output];
}

static void write_optimiser(const SavedLoop *s, Hdf5Writer *writer) {
    RunDirectory *run_dir = s->run_dir;
    Arena *arena = s->script.arena;
    const Evaluation *e = &s->loop->evaluation;
    const gp_type integer = {GP_INT64};
    hdf5_write(writer, "/loop/evaluations", &integer, &e->count);
    /* 0 for neither, 1 for the loss, 2 for the gradients too */
    hdf5_write(writer, "/loop/still_valid", &integer, &(int64_t){e->has_loss + e->has_gradients});
    for (int i = 0; i < e->outputs.count; i++)
        checkpoint_write_tensor(run_dir, writer, numbered(arena, "evaluation", i), output_type(e, i),
                                e->outputs.items[i]);
    hdf5_write_bytes(writer, "/loop/script", s->script.text);
    hdf5_write(writer, "/loop/random", &(gp_type){GP_INT64, 1, {COUNT_OF(s->script.random)}}, s->script.random);
    for (int i = 0; i < s->script.tensors.count; i++) {
        const ScriptTensor *tensor = &s->script.tensors.items[i];
        if (tensor->on_device)
            checkpoint_write_tensor(run_dir, writer, numbered(arena, "tensors", i), &tensor->type, tensor->data);
        else
            hdf5_write(writer, numbered(arena, "tensors", i), &tensor->type, tensor->data);
    }
}

/* The variable as the stage found it; NULL unless that has been kept apart. */
static const void *saved_start(const Loop *loop, const Variable *variable) {
    const void *start = session_state(loop->solver->session, variable->start)->data;
    return start != variable->data ? start : NULL;
}

static void write_loop(void *context, Hdf5Writer *writer) {
    const SavedLoop *s = context;
    RunDirectory *run_dir = s->run_dir;
    hdf5_write(writer, "/loop/step", &(gp_type){GP_INT64}, &(int64_t){run_dir->solver->state->step_now + 1});
    FOR_EACH (const Variable *variable, run_dir->solver->state->variables) {
        const void *start = saved_start(s->loop, variable);
        if (start)
            checkpoint_write_tensor(run_dir, writer, text_format(s->script.arena, "/loop/start/%s", variable->name),
                                    &variable->slot->type, start);
    }
    if (s->loop->script)
        write_optimiser(s, writer);
}

int64_t loop_tensor_bytes(const Loop *loop) {
    int64_t bytes = loop->script ? script_held_bytes(loop->script) : 0;
    FOR_EACH_ADDRESS (const gp_type *type, loop->evaluation.merged)
        bytes += type_bytes(type);
    FOR_EACH (const Variable *variable, loop->solver->state->variables)
        bytes += saved_start(loop, variable) ? type_bytes(&variable->slot->type) : 0;
    return bytes;
}

static void build_finite_check(void *context) {
    Loop *loop = context;
    Graph *graph = loop->solver->graph;
    Target any = {gp_full(graph, &(gp_type){GP_BOOL}, 0)};
    graph->label = "finite check";
    FOR_EACH (Variable *variable, loop->watched)
        any.value = gp_binary(GP_OR, any.value, is_not_finite(variable->slot));
    loop->finite_flag = device_allocate(loop->solver->session->device, loop->arena, 1);
    loop->finite_check = launch_require(loop->arena, loop->solver->session, &any, 1, PLAN_REPEATED);
}

/* No evaluation has yet vouched for the last update. If it was bad, the next step says why. */
static bool check_update(Loop *loop, bool *finite) {
    uint8_t bad = 0;
    if ((!loop->finite_check &&
         lowering_try(loop->solver->lowering, loop->stage->where, build_finite_check, loop) != BUILT) ||
        !launch_run(loop->finite_check, &loop->finite_flag))
        return false;
    device_download(loop->solver->session->device, &bad, loop->finite_flag, sizeof bad);
    *finite = !bad;
    return true;
}

bool loop_save(void *context, Loop *loop, CheckpointAction action) {
    RunDirectory *run_dir = context;
    const double began = clock_seconds();
    bool finite = true;
    if (loop->solver->in_part) /* the run is to stop, and will begin this part again */
        return false;
    if (loop->script && !check_update(loop, &finite))
        return false;
    if (!finite)
        return true;
    SavedLoop s = {run_dir, loop, {arena_create(loop->arena)}};
    bool ok = !loop->script || script_save(loop->script, &s.script);
    if (ok && s.script.obstacle) {
        (action == SAVE ? report_warning : report_mistake)(
            run_dir->diagnostics, loop->stage->optimizer->where,
            "stage '%s' cannot be checkpointed: %s; keep to numbers, strings, booleans, tensors and tables",
            loop->stage->name, s.script.obstacle);
        checkpoint_put_off(run_dir->checkpoints, 0);
        ok = action == SAVE;
    } else if (ok) {
        ok = checkpoint_save(run_dir->checkpoints, action, &(LoopRecord){write_loop, &s, began});
    }
    arena_destroy(s.script.arena);
    return ok;
}

static void restore_evaluation(const Checkpoints *c, Evaluation *e) {
    const int64_t valid = resume_integer(c, "/loop/still_valid");
    e->count = resume_integer(c, "/loop/evaluations");
    e->has_loss = valid > 0;
    e->has_gradients = valid > 1;
    for (int i = 0; i < e->outputs.count; i++)
        resume_upload(c, numbered(c->run_dir->graph->scratch, "evaluation", i), output_type(e, i), e->outputs.items[i]);
}

static void restore_script(const Checkpoints *c, Loop *loop) {
    Arena *arena = loop->solver->graph->scratch;
    const HostTensor random = resume_tensor(c, arena, "/loop/random");
    ScriptState state = {arena, hdf5_read_bytes(c->file, arena, "/loop/script")};
    if (!state.text || type_bytes(&random.type) != sizeof state.random)
        resume_refuse(c, "/loop/script");
    memcpy(state.random, random.data, sizeof state.random);
    while (hdf5_entry(c->file, numbered(arena, "tensors", state.tensors.count)) != GP_NOTHING) {
        const HostTensor tensor = resume_tensor(c, arena, numbered(arena, "tensors", state.tensors.count));
        PUSH(arena, state.tensors, (ScriptTensor){tensor.type, tensor.data});
    }
    graph_require(loop->solver->graph, script_restore(loop->script, &state));
}

static void restore(void *context) {
    const SavedLoop *s = context;
    Loop *loop = s->loop;
    RunDirectory *run_dir = s->run_dir;
    Checkpoints *c = run_dir->checkpoints;
    Arena *arena = run_dir->graph->scratch;
    loop->first_step = loop->book.first_step = resume_integer(c, "/loop/step");
    if (loop->first_step < 1 || loop->first_step >= loop->steps)
        resume_refuse(c, "/loop/step");
    FOR_EACH (const Variable *variable, run_dir->solver->state->variables) {
        if (hdf5_entry(c->file, text_format(arena, "/loop/start/%s", variable->name)) == GP_DATASET)
            resume_upload(c, text_format(arena, "/variables/%s", variable->name), &variable->slot->type,
                          variable->data);
    }
    if (loop->script) {
        restore_evaluation(c, &loop->evaluation);
        restore_script(c, loop);
    }
    resume_arrive(c);
}

static void forget_loop(void *checkpoints) {
    ((Checkpoints *)checkpoints)->loop = NULL;
}

bool loop_restore(void *context, Loop *loop) {
    RunDirectory *run_dir = context;
    Checkpoints *c = run_dir->checkpoints;
    if (!c)
        return true;
    c->loop = loop;
    arena_defer(loop->arena, forget_loop, c);
    return !c->file ||
           lowering_try(loop->solver->lowering, loop->stage->where, restore, &(SavedLoop){run_dir, loop}) == BUILT;
}
