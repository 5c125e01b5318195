#include "commands/sweep.h"

#include "commands/sweep_table.h"
#include "core/path.h"
#include "recipe/scalar.h"
#include "store/directory.h"
#include "store/scalars.h"

#include <dirent.h>
#include <errno.h>

static const char SEED[] = "seed";

static const char *seed_text(Arena *arena, const SweepPoint *point) {
    return text_format(arena, "%lld", (long long)point->seed);
}

static bool is_of_point(Model *model, const Provenance *recorded, const SweepPoint *point) {
    const char *seed = provenance_fact(recorded, FACTS_SETTINGS, SEED);
    if (seed && !text_equal(seed, seed_text(model->arena, point)))
        return false;
    for (int i = 0; i < model->recipe->names.all.count; i++) {
        const Param *param = &point->params[i];
        const char *was = provenance_fact(recorded, FACTS_PARAMS, model->recipe->names.all.items[i]->name);
        if (!param->inherited && (was && param->text ? !text_equal(was, param->text) : was != param->text))
            return false;
    }
    return true;
}

static void set_params(Model *model, SweepTable *table, SweepRow *row, const SweepPoint *point) {
    table_set_text(&row->params, SEED, seed_text(table->arena, point)); /* a param of that name replaces it */
    for (int i = 0; i < model->recipe->names.all.count; i++) {
        const Definition *definition = model->recipe->names.all.items[i];
        if (definition->kind != DEFINES_PARAM)
            continue;
        const Param *param = &point->params[i];
        const char *text = params_recorded_text(model, definition, param);
        const bool is_number = param->term.kind == TERM_TENSOR;
        table_set_text(&row->params, definition->name,
                       !text || is_number ? text : sweep_table_quoted(table->arena, text));
    }
}

static void set_results(SweepTable *table, SweepRow *row, const Hdf5File *result) {
    const Scalars scalars = result_scalars(table->arena, result);
    FOR_EACH_ADDRESS (const NamedScalar *scalar, scalars) {
        const char *column = sweep_table_quoted(table->arena, scalar->name);
        sweep_table_add_column(table, &table->results, column);
        table_set_text(&row->results, column, scalar->text);
    }
}

/* An earlier row stands if this job has not come to its point, or was refused because that run is still there. */
static void add_point(Model *model, SweepTable *table, const char *directory, const SweepPoint *point) {
    Arena *handles = arena_create(table->arena);
    const Hdf5File *result = open_own_file(handles, path_join(handles, directory, point->name), RESULT_NAME);
    const Provenance recorded = result ? provenance_read(handles, result) : (Provenance){0};
    const bool is_done = result && !point->failed && is_of_point(model, &recorded, point);
    SweepRow *row = sweep_table_row(table, sweep_table_quoted(table->arena, point->name));
    if (is_done || !row->status || (!result && (point->failed || text_equal(row->status, "done")))) {
        row->status = is_done ? "done" : point->failed ? "failed" : "unfinished";
        row->results = (Table){.arena = table->arena};
        set_params(model, table, row, point);
    }
    if (is_done)
        set_results(table, row, result);
    arena_destroy(handles);
}

static void fill_params(SweepTable *table, SweepRow *row, const char *own_directory) {
    Arena *handles = arena_create(table->arena);
    const Hdf5File *result = open_own_file(handles, own_directory, RESULT_NAME);
    const Provenance recorded = result ? provenance_read(handles, result) : (Provenance){0};
    FOR_EACH (const char *name, table->params) {
        const char *text = provenance_fact(&recorded, FACTS_PARAMS, name);
        if (!text && text_equal(name, SEED))
            text = provenance_fact(&recorded, FACTS_SETTINGS, SEED);
        if (!text || table_get_text(&row->params, name))
            continue;
        const bool is_number = scalar_to_real(text, &(double){0}) || scalar_to_flag(text, &(bool){0});
        table_set_text(&row->params, name,
                       is_number ? text_format(table->arena, "%s", text) : sweep_table_quoted(table->arena, text));
    }
    arena_destroy(handles);
}

/* When another param is swept than before, the earlier runs say what value they had. */
static void fill_earlier_rows(SweepTable *table, const char *directory) {
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        SweepRow *row = table_get_text(&table->by_directory, sweep_table_quoted(table->arena, entry->d_name));
        if (row)
            fill_params(table, row, path_join(table->arena, directory, entry->d_name));
    }
    if (listing)
        closedir(listing);
}

static const char *compose(Model *model, Arena *arena, const char *directory, const SweepPoints *points) {
    const char *earlier = path_read(arena, path_join(arena, directory, SWEEP_TABLE_NAME), 1 << 30, &(size_t){0});
    SweepTable table = sweep_table_parse(arena, earlier ? earlier : "");
    const int earlier_params = table.params.count;
    for (int i = 0; i < model->recipe->names.all.count; i++)
        if (points->items[0].params[i].varies)
            sweep_table_add_column(&table, &table.params, model->recipe->names.all.items[i]->name);
    if (points->items[0].seed_varies)
        sweep_table_add_column(&table, &table.params, SEED);
    if (table.params.count > earlier_params)
        fill_earlier_rows(&table, directory);
    FOR_EACH_ADDRESS (const SweepPoint *point, *points)
        add_point(model, &table, directory, point);
    return sweep_table_text(&table);
}

/* A table that has no manifest beside it is known by its first line. */
static Manifest *manifest_with_table(Arena *arena, const char *directory) {
    Manifest *manifest = manifest_read(arena, directory);
    const char *path = path_join(arena, directory, SWEEP_TABLE_NAME);
    const char *old = manifest_ownership(manifest, SWEEP_TABLE_NAME) == FILE_FOREIGN
                          ? path_read(arena, path, 1 << 30, &(size_t){0})
                          : NULL;
    const char *last_column = old ? strstr(old, ",directory\n") : NULL;
    if (last_column && strchr(old, '\n') > last_column && strstr(old, ",status,"))
        manifest_expect(manifest, SWEEP_TABLE_NAME, path);
    return manifest;
}

bool sweep_has_room(Model *model, const char *directory) {
    Arena *arena = arena_create(model->arena);
    lock_take(arena, directory, true); /* another task of a job array may be replacing the table */
    const Ownership ownership = manifest_ownership(manifest_with_table(arena, directory), SWEEP_TABLE_NAME);
    if (ownership > FILE_OWN)
        report_mistake(model->diagnostics, NOWHERE, "'%s' %s; move it, or choose another directory with -o",
                       path_join(arena, directory, SWEEP_TABLE_NAME),
                       ownership == FILE_CHANGED ? "has been changed since gradpipe wrote it"
                                                 : "is in the way, and is not a sweep's table");
    arena_destroy(arena);
    return ownership <= FILE_OWN;
}

static const char *publish(Arena *arena, const char *directory, const char *table) {
    Manifest *manifest = manifest_with_table(arena, directory);
    const char *partial =
        partial_until_freed(arena, path_join(arena, directory, SWEEP_TABLE_NAME)); /* it goes before the lock does */
    if (!path_write(partial, table, strlen(table)))
        return strerror(errno);
    const char *why = manifest_publish(manifest, SWEEP_TABLE_NAME, partial, true);
    if (!why) {
        manifest_confirm(manifest, (const char *[]){SWEEP_TABLE_NAME, NULL});
        manifest_write(manifest, true);
    }
    return why;
}

/* The tasks of a job array take turns, so the last table to be written has every result. */
bool sweep_write_table(Model *model, const char *directory, const SweepPoints *points, bool prints) {
    Arena *arena = arena_create(model->arena);
    const char *path = path_join(arena, directory, SWEEP_TABLE_NAME);
    const char *table = path_make_directories(arena, directory) && lock_take(arena, directory, true)
                            ? compose(model, arena, directory, points)
                            : NULL;
    const char *why = table ? publish(arena, directory, table) : strerror(errno);
    if (why)
        report_failure(model->diagnostics, NOWHERE, "cannot write '%s': %s", path, why);
    else if (prints)
        report_output(model->diagnostics, table);
    if (!why)
        report_note(model->diagnostics, "wrote %s", path);
    arena_destroy(arena);
    return !why;
}
