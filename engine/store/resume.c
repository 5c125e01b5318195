#include "store/resume.h"

#include "core/path.h"
#include "io/hdf5_own.h"
#include "lower/lower.h"
#include "lower/variables.h"
#include "solve/split.h"
#include "store/histories.h"
#include "store/input_facts.h"
#include "store/messages.h"
#include "store/outputs.h"

#include <assert.h>
#include <dirent.h>

static void adopt_from(Command *command, const char *directory) {
    Arena *arena = arena_create(command->context->arena);
    const Hdf5File *file = open_own_file(arena, directory, CHECKPOINT_NAME);
    if (!file && !command->job->force)
        file = open_own_file(arena, directory, RESULT_NAME);
    const Provenance earlier = file ? provenance_read(arena, file) : (Provenance){0};
    const Facts sources = earlier.facts[FACTS_SOURCES];
    command->guesses |= provenance_guessed(&earlier);
    FOR_EACH_ADDRESS (const Fact *fact, sources)
        sources_replace_shipped(command->model->sources, fact->name, fact->text);
    arena_destroy(arena);
}

void resume_adopt_shipped(Command *command, const char *directory) {
    adopt_from(command, directory);
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strchr(entry->d_name, '='))
            adopt_from(command, path_join(command->context->arena, directory, entry->d_name));
    if (listing)
        closedir(listing);
}

/* The earlier run may have come to a param that this one has not yet used, or have recorded one that it never used. */
static void recall_environment(RunDirectory *run_dir, const Provenance *before) {
    const Namespace *names = &run_dir->model->recipe->names;
    for (int i = 0; i < names->all.count; i++) {
        const Param *param = &run_dir->point->params[i];
        const char *was = provenance_fact(before, FACTS_PARAMS, names->all.items[i]->name);
        if (param->inherited && was && param->text && text_equal(was, param->text))
            table_set_pointer(&run_dir->model->used_environment, names->all.items[i], param);
    }
}

/* "./scan.h5" is the same param as "scan.h5", and so is its path from another working directory. */
static void respell_paths(RunDirectory *run_dir, const Provenance *before, Facts *params) {
    const char *began = provenance_fact(before, FACTS_COMMAND, "working_directory");
    FOR_EACH_ADDRESS (Fact *fact, *params) {
        const Definition *definition = table_get_text(&run_dir->model->recipe->names.by_name, fact->name);
        const char *was = provenance_fact(before, FACTS_PARAMS, fact->name);
        const char *directory = run_dir->point->params[definition->index].directory;
        if (was && definition->param.type == PARAM_PATH &&
            path_is_same_file(path_join(run_dir->arena, began, was), path_join(run_dir->arena, directory, fact->text)))
            fact->text = was;
    }
}

const char *resume_changes(RunDirectory *run_dir, const Provenance *before) {
    recall_environment(run_dir, before);
    Provenance now = provenance_gather(run_dir->arena, run_dir->command, run_dir->point, run_dir->session->device);
    respell_paths(run_dir, before, &now.facts[FACTS_PARAMS]);
    /* Only the real pass comes to some files. */
    const Facts *inputs = &before->facts[FACTS_INPUTS];
    const Facts *sources = &before->facts[FACTS_SOURCES];
    FOR_EACH_ADDRESS (const Fact *fact, *inputs)
        if (!input_log_includes(run_dir->model->inputs, fact->name) && path_is_file(fact->name))
            PUSH(run_dir->arena, now.facts[FACTS_INPUTS], input_file_fact(run_dir->arena, fact->name));
    FOR_EACH_ADDRESS (const Fact *fact, *sources) {
        const Source *source = provenance_fact(&now, FACTS_SOURCES, fact->name) || !path_is_file(fact->name)
                                   ? NULL
                                   : sources_load(run_dir->model->sources, fact->name, "script", NOWHERE);
        if (source)
            PUSH(run_dir->arena, now.facts[FACTS_SOURCES], (Fact){fact->name, source->text});
    }
    const char *lines = provenance_differences(run_dir->arena, before, &now, FACTS_SETTINGS, FACTS_INPUTS);
    return text_copy(run_dir->arena, lines, lines[0] ? strlen(lines) - 1 : 0);
}

void resume_refuse(const Checkpoints *c, const char *path) {
    c->run_dir->graph->where = NOWHERE;
    gp_fail(c->run_dir->graph, "'%s' is damaged: %s is missing or does not fit; --force without --resume starts afresh",
            c->file->name, path);
}

HostTensor resume_tensor(const Checkpoints *c, Arena *arena, const char *path) {
    HostTensor tensor;
    if (!(tensor.data = hdf5_read_whole(c->file, arena, path, &tensor.type)))
        resume_refuse(c, path);
    return tensor;
}

static const void *tensor_of_type(const Checkpoints *c, Arena *arena, const char *path, const gp_type *type) {
    const HostTensor tensor = resume_tensor(c, arena, path);
    if (tensor.type.dtype != type->dtype || !type_same_shape(&tensor.type, type))
        resume_refuse(c, path);
    return tensor.data;
}

void resume_upload(const Checkpoints *c, const char *path, const gp_type *type, void *on_device) {
    Arena *arena = arena_create(c->run_dir->graph->scratch);
    device_upload(c->run_dir->session->device, on_device, tensor_of_type(c, arena, path, type), type_bytes(type));
    arena_destroy(arena);
}

int64_t resume_integer(const Checkpoints *c, const char *path) {
    return *(const int64_t *)tensor_of_type(c, c->run_dir->graph->scratch, path, &(gp_type){GP_INT64});
}

static void read_place(Checkpoints *c) {
    Arena *scratch = c->run_dir->graph->scratch;
    const char *path = "/place/levels";
    const int64_t depth = resume_tensor(c, scratch, path).type.shape[0];
    const Level *levels =
        tensor_of_type(c, scratch, path, &(gp_type){GP_INT64, 2, {depth, sizeof(Level) / sizeof(int64_t)}});
    const Stages *stages = &c->run_dir->model->recipe->stages;
    for (int64_t i = 0; i < depth; i++) {
        const bool is_outputs = depth == 1 && levels[i].stage == stages->count;
        if (levels[i].stage < 0 || (levels[i].stage >= stages->count && !is_outputs))
            resume_refuse(c, path);
        stages = is_outputs ? stages : &stages->items[levels[i].stage]->stages;
        PUSH(c->arena, c->place, levels[i]);
    }
    for (Counter counter = 0; counter < COUNTERS; counter++)
        c->counters[counter] = resume_integer(c, path_join(scratch, "/place", COUNTER_NAMES[counter]));
}

static void read_partials(Checkpoints *c) {
    enum { SIGNATURE, ENTRY_ERA, FILE_NUMBER, TENSORS, KEY_LENGTH };
    Arena *scratch = c->run_dir->graph->scratch;
    for (const char *const *group = hdf5_members(c->file, scratch, "/work"); *group; group++) {
        const int64_t *key =
            tensor_of_type(c, scratch, path_join(scratch, *group, "key"), &(gp_type){GP_INT64, 1, {KEY_LENGTH}});
        PartialResult entry = {arena_create(c->arena), (uint64_t)key[SIGNATURE], key[ENTRY_ERA], key[FILE_NUMBER]};
        for (int64_t i = 0; i < key[TENSORS]; i++)
            PUSH(entry.arena, entry.tensors,
                 resume_tensor(c, entry.arena, text_format(scratch, "%s/%d", *group, (int)i)));
        PUSH(c->arena, c->partials.entries, arena_copy(c->arena, &entry, sizeof entry));
        c->result_number = entry.file < c->result_number ? c->result_number : entry.file + 1;
    }
}

static void check_origin(Checkpoints *c) {
    RunDirectory *run_dir = c->run_dir;
    Graph *graph = run_dir->graph;
    const char *creator = hdf5_text(c->file, graph->scratch, "/", "creator");
    const int64_t version = hdf5_integer_label(c->file, "format_version");
    if (!creator || !text_equal(creator, "gradpipe") || version < 1)
        gp_fail(graph, "'%s' is not a checkpoint that gradpipe wrote", c->file->name);
    if (version > CHECKPOINT_FORMAT_VERSION)
        gp_fail(graph, "'%s' has format version %lld, which needs a later gradpipe", c->file->name, (long long)version);
    c->earlier = provenance_read(c->arena, c->file);
    const char *changes = resume_changes(run_dir, &c->earlier);
    if (changes[0])
        gp_fail(graph,
                "cannot resume '%s', as the run has changed:\n%s\nUndo that, or start a new run, which may take "
                "its first values from this one through 'inputs'",
                c->run_dir->path, changes);
    const Provenance now =
        provenance_gather(graph->scratch, run_dir->command, run_dir->point, run_dir->session->device);
    changes = provenance_differences(graph->scratch, &c->earlier, &now, FACTS_PLATFORM, FACTS_PLATFORM);
    if (changes[0])
        gp_warn(graph, "the result may differ in its last bits from that of an unbroken run:\n%.*s",
                (int)strlen(changes) - 1, changes);
}

static void read_head(void *context) {
    Checkpoints *c = context;
    const char *path = path_join(c->arena, c->run_dir->path, CHECKPOINT_NAME);
    const char *why;
    if (!(c->file = hdf5_open(arena_create(c->arena), path, &why)))
        gp_fail(c->run_dir->graph, "cannot open '%s': %s; --force without --resume starts afresh", path, why);
    check_origin(c);
    read_place(c);
    messages_restore(c->run_dir->diagnostics, c->file);
    c->run_dir->solver->resume_at = c->place;
    if (c->run_dir->ranks->rank == 0)
        read_partials(c);
    gp_note(c->run_dir->graph, "resuming from %s", path);
    if (c->place.count == 0)
        resume_arrive(c);
}

bool resume_open(Checkpoints *c) {
    return lowering_try(c->run_dir->solver->lowering, NOWHERE, read_head, c) == BUILT;
}

static void read_splits(Checkpoints *c) {
    const char *path = "/place/splits";
    Solver *solver = c->run_dir->solver;
    const Stages *stages = &c->run_dir->model->recipe->stages;
    if (hdf5_entry(c->file, path) == GP_NOTHING)
        return;
    const int64_t count = resume_tensor(c, solver->graph->scratch, path).type.shape[0];
    const JoinedSplit *splits = tensor_of_type(c, c->arena, path, &(gp_type){GP_INT64, 2, {count, 2}});
    for (const JoinedSplit *split = splits; split < splits + count; split++) {
        if (split->stage < 0 || split->stage >= stages->count || split->parts < 1 || split->parts > INT32_MAX)
            resume_refuse(c, path);
        graph_require(solver->graph, split_join(solver, *split, false));
    }
}

/* Within a stage, a variable first gets the value that it began the stage with, if at_start may ask for that. */
static void read_variable(Checkpoints *c, Variable *variable) {
    Arena *arena = arena_create(c->run_dir->graph->scratch);
    const char *start = text_format(arena, "/loop/start/%s", variable->name);
    const char *path =
        hdf5_entry(c->file, start) == GP_DATASET ? start : text_format(arena, "/variables/%s", variable->name);
    const HostTensor saved = resume_tensor(c, arena, path);
    if (!variable_restore(c->run_dir->solver->lowering, variable, &saved.type, saved.data))
        resume_refuse(c, path);
    arena_destroy(arena);
}

static void read_variables(void *context) {
    Checkpoints *c = context;
    RunDirectory *run_dir = c->run_dir;
    read_splits(c);
    const char *const *defined = hdf5_texts(c->file, run_dir->graph->scratch, "/place/defined", NULL);
    for (int i = 0; defined && defined[i]; i++)
        lower_name(run_dir->solver->lowering, defined[i]);
    FOR_EACH (Variable *variable, run_dir->solver->state->variables)
        if (!variable->is_released && (!defined || text_find(defined, variable->definition->name) >= 0))
            read_variable(c, variable);
    const char *faulty = histories_append(run_dir->solver, c->file);
    if (faulty)
        resume_refuse(c, faulty);
    run_dir->solver->state->stages_run = c->counters[STAGES_RUN];
    run_dir->solver->state->step_now = c->counters[LAST_STEP];
    run_dir->solver->state->steps =
        c->counters[LAST_STEPS] < 0 ? NULL : gp_integer(run_dir->graph, c->counters[LAST_STEPS]);
    run_dir->solver->state->steps_per_epoch = c->counters[STEPS_PER_EPOCH];
    c->partials.era = c->counters[ERA];
}

bool resume_variables(Checkpoints *c) {
    return !c->file || (lowering_try(c->run_dir->solver->lowering, NOWHERE, read_variables, c) == BUILT &&
                        session_check_device(c->run_dir->session));
}

void resume_arrive(Checkpoints *c) {
    assert(c->file);
    arena_destroy(c->file->arena);
    c->file = NULL;
    c->run_dir->solver->resume_at = (Levels){0};
    checkpoint_put_off(c, 0);
}
