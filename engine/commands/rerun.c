#include "commands/rerun.h"

#include "commands/driver.h"
#include "core/path.h"
#include "io/hdf5_dataset.h"
#include "store/outputs.h"

#include <math.h>

enum { SLAB_BYTES = 32 << 20 };

static const char *result_in(Arena *arena, const char *place) {
    return path_is_file(place) ? place : path_join(arena, place, RESULT_NAME);
}

/* The recorded values of an option, then those given now. */
static const char *const *assignments_of(Command *command, const char *option, const char *const *given) {
    Arena *arena = command->context->arena;
    VECTOR(const char *) all = {0};
    const Facts *recorded = &command->original->facts[FACTS_ASSIGNMENTS];
    FOR_EACH_ADDRESS (const Fact *fact, *recorded)
        if (text_equal(fact->name, option))
            PUSH(arena, all, fact->text);
    for (; given && *given; given++)
        PUSH(arena, all, *given);
    PUSH(arena, all, NULL);
    return all.items;
}

static const char *given_or(const char *given, const char *otherwise) {
    return given ? given : otherwise;
}

static void restore_job(Command *command) {
    Arena *arena = command->context->arena;
    const Provenance *original = command->original;
    gp_job *job = arena_copy(arena, command->job, sizeof *job);
    const char *device = provenance_fact(original, FACTS_PLATFORM, "device");
    job->command = GP_RUN;
    job->subject = provenance_fact(original, FACTS_COMMAND, "recipe");
    job->params_file = given_or(job->params_file, provenance_fact(original, FACTS_COMMAND, "params_file"));
    job->precision = given_or(job->precision, provenance_fact(original, FACTS_SETTINGS, "precision"));
    job->seed = given_or(job->seed, provenance_fact(original, FACTS_SETTINGS, "seed"));
    job->device = given_or(job->device, device && text_equal(device, "cpu") ? "cpu" : "auto");
    const char *unordered = provenance_fact(original, FACTS_SETTINGS, "unordered");
    job->unordered |= unordered && text_equal(unordered, "true");
    job->assignments = assignments_of(command, "--set", job->assignments);
    job->sweeps = assignments_of(command, "--over", NULL);
    command->job = job;
    command->guesses = provenance_guessed(original);
    Table *environment = NEW_WITH(arena, Table, .arena = arena);
    const Facts *recorded = &original->facts[FACTS_ENVIRONMENT];
    FOR_EACH_ADDRESS (const Fact *fact, *recorded)
        table_set_text(environment, fact->name, fact->text);
    command->model->recorded_environment = environment;
    const Facts *sources = &original->facts[FACTS_SOURCES];
    FOR_EACH_ADDRESS (const Fact *fact, *sources)
        sources_restore(command->model->sources, fact->name, fact->text);
}

bool rerun_begin(Command *command) {
    Arena *arena = command->context->arena;
    Diagnostics *diagnostics = command->context->diagnostics;
    const gp_job *job = command->job;
    if (!job->subject || !job->directory) {
        report_mistake(diagnostics, NOWHERE, "name the run to repeat and a new directory: rerun DIR -o DIR2");
        return false;
    }
    const char *why;
    const char *path = result_in(arena, job->subject);
    if (!(command->original_result = hdf5_open(arena, path, &why))) {
        report_mistake(diagnostics, NOWHERE, "cannot open '%s': %s", path, why);
        return false;
    }
    Provenance original = provenance_read(arena, command->original_result);
    command->original = arena_copy(arena, &original, sizeof original);
    const char *plugins = provenance_fact(&original, FACTS_PLATFORM, "plugins");
    why = !provenance_fact(&original, FACTS_COMMAND, "recipe") || original.facts[FACTS_SOURCES].count == 0
              ? "it is not a result that gradpipe wrote"
          : path_is_same_file(path, path_join(arena, command_directory(command), RESULT_NAME))
              ? "the rerun would replace it; choose another directory with -o"
          : plugins && !(job->plugins && *job->plugins) /* a result must not choose what native code is loaded */
              ? text_format(arena, "it needs --plugin for each of these: %s", plugins)
              : NULL;
    if (why)
        report_mistake(diagnostics, NOWHERE, "cannot repeat '%s': %s", path, why);
    else
        restore_job(command);
    return !why;
}

typedef struct {
    int64_t differing;
    double largest;
} Difference;

static void compare_elements(Difference *difference, gp_dtype dtype, const char *a, const char *b, int64_t bytes) {
    gp_dtype part = gp_real_dtype(dtype);
    int64_t size = gp_dtype_size(part);
    for (int64_t i = 0; i < bytes / size; i++) {
        if (memcmp(a + i * size, b + i * size, (size_t)size) == 0)
            continue;
        difference->differing++;
        difference->largest =
            fmax(difference->largest, fabs(element_as_real(part, a, i) - element_as_real(part, b, i)));
    }
}

/* Slab by slab, as an output may be larger than memory. NULL if they are identical. */
static const char *compare_values(Arena *arena, const Readable *a, const Readable *b) {
    const gp_type *type = &a->type;
    if (gp_size(type) == 0)
        return NULL;
    int64_t rows = type->rank ? type->shape[0] : 1;
    int64_t row_bytes = type_bytes(type) / rows;
    int64_t slab = row_bytes > SLAB_BYTES ? 1 : rows * row_bytes > SLAB_BYTES ? SLAB_BYTES / row_bytes : rows;
    char *first = arena_alloc(arena, (size_t)(slab * row_bytes));
    char *second = arena_alloc(arena, (size_t)(slab * row_bytes));
    Window window = window_of_all(type);
    Difference difference = {0};
    for (; window.start[0] < rows; window.start[0] += slab) {
        window.count[0] = MIN(rows - window.start[0], slab);
        const char *why = readable_read(arena, a, &window, first);
        if (why || (why = readable_read(arena, b, &window, second)))
            return text_format(arena, "cannot be read: %s", why);
        if (memcmp(first, second, (size_t)(window.count[0] * row_bytes)) != 0)
            compare_elements(&difference, type->dtype, first, second, window.count[0] * row_bytes);
    }
    return difference.differing ? text_format(arena, "differs in %lld of its numbers, by up to %.3g",
                                              (long long)difference.differing, difference.largest)
                                : NULL;
}

static const char *compare_dataset(Arena *arena, const Hdf5File *const files[2], const char *path) {
    const char *why;
    const Readable *a = hdf5_dataset(files[0], path, GP_FLOAT64, NULL, 0, &why);
    const Readable *b = a ? hdf5_dataset(files[1], path, GP_FLOAT64, NULL, 0, &why) : NULL;
    if (!b)
        return text_format(arena, "cannot be read: %s", why);
    if (!type_same_shape(&a->type, &b->type))
        return text_format(arena, "had shape %s, and has %s", type_shape_text(arena, &a->type),
                           type_shape_text(arena, &b->type));
    return a->type.dtype == b->type.dtype ? compare_values(arena, a, b) : "has another dtype";
}

static void compare_group(Text *lines, const Hdf5File *const files[2], const char *group) {
    const size_t prefix = strlen("/outputs/");
    for (const char *const *path = hdf5_members(files[1], lines->arena, group); *path; path++) {
        Arena *scratch = arena_create(lines->arena);
        gp_entry entry = hdf5_entry(files[1], *path);
        const char *how = hdf5_entry(files[0], *path) != entry ? "is new"
                          : entry == GP_DATASET                ? compare_dataset(scratch, files, *path)
                                                               : NULL;
        if (how)
            text_add(lines, "\n  '%s' %s", *path + prefix, how);
        else if (entry == GP_GROUP)
            compare_group(lines, files, *path);
        arena_destroy(scratch);
    }
    for (const char *const *path = hdf5_members(files[0], lines->arena, group); *path; path++)
        if (hdf5_entry(files[1], *path) == GP_NOTHING)
            text_add(lines, "\n  '%s' is missing", *path + prefix);
}

void rerun_compare(Command *command) {
    Arena *arena = command->context->arena;
    Diagnostics *diagnostics = command->context->diagnostics;
    const char *why;
    const char *path = path_join(arena, command_directory(command), RESULT_NAME);
    const Hdf5File *files[] = {command->original_result, hdf5_open(arena, path, &why)};
    if (!files[1]) {
        report_failure(diagnostics, NOWHERE, "cannot open '%s': %s", path, why);
        return;
    }
    Provenance now = provenance_read(arena, files[1]);
    const char *changes = provenance_differences(arena, command->original, &now, FACTS_PLATFORM, FACTS_INPUTS);
    if (changes[0])
        report_warning(diagnostics, NOWHERE, "this run was not made as the first was:\n%.*s", (int)strlen(changes) - 1,
                       changes);
    Text lines = {.arena = arena};
    compare_group(&lines, files, "/outputs");
    if (lines.bytes.count > 0)
        report_failure(diagnostics, NOWHERE, "the outputs differ from those in '%s':%s", files[0]->name,
                       text_string(&lines));
    else
        report_note(diagnostics, "the outputs are identical to those in '%s'", files[0]->name);
}
