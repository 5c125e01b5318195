#include "commands/inspect.h"

#include "core/path.h"
#include "input/file.h"
#include "lower/lower.h"

#include <ctype.h>
#include <math.h>

enum { MOST_LISTED = 6, MOST_SUMMARISED = 1 << 22, MOST_ENTRIES = 2000, DEEPEST = 16, LONGEST_TEXT = 60 };

static const char RECIPE[] = "gradpipe: 1\nparams: {path: {type: path}}\n"
                             "inputs: {file: {file: '${path}'}, root: {file: '${path}', dataset: /}}\n";

typedef struct {
    Lowering *lowering;
    const char *subject;
    const char *name; /* for the input */
    Text lines;
    Term input;
    int entries;

    /* What is being described. */
    gp_value *value;
    const char *path, *description;
} Inspection;

static bool is_name(const char *text) {
    const char *end = text;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end > text && !*end && !isdigit((unsigned char)text[0]);
}

static bool is_field(const Term *input, const char *name) {
    for (int i = 0; input->names && i < input->count; i++)
        if (text_equal(input->names[i], name))
            return true;
    return false;
}

static const char *number_text(Arena *arena, gp_value *x, int64_t index) {
    return element_text(arena, x->type.dtype, gp_known(x), index);
}

static const char *extreme(Arena *arena, gp_value *x, gp_reduction which, gp_value *finite) {
    gp_value *least_extreme = gp_number(gp_owner(x), which == GP_MIN ? INFINITY : -INFINITY);
    return number_text(arena, gp_reduce(which, finite ? gp_where(finite, x, least_extreme) : x, GP_ALL_AXES, false), 0);
}

static const char *summary(Arena *arena, gp_value *x) {
    const int64_t size = gp_size(&x->type);
    Text text = {.arena = arena};
    text_add(&text, "%s", type_text(arena, &x->type));
    for (int64_t i = 0; size <= MOST_LISTED && i < size; i++)
        text_add(&text, "%s%s", i ? ", " : ": ", number_text(arena, x, i));
    if (size <= MOST_LISTED || size > MOST_SUMMARISED || gp_is_complex(x->type.dtype))
        return text_string(&text);
    gp_value *finite = gp_is_inexact(x->type.dtype) ? gp_unary(GP_ISFINITE, x) : NULL;
    const int64_t good =
        finite ? element_as_integer(GP_INT64, gp_known(gp_reduce(GP_SUM, finite, GP_ALL_AXES, false)), 0) : size;
    if (good > 0)
        text_add(&text, ": %s to %s", extreme(arena, x, GP_MIN, finite), extreme(arena, x, GP_MAX, finite));
    if (good < size)
        text_add(&text, "; %lld not finite", (long long)(size - good));
    return text_string(&text);
}

static void summarise(void *context) {
    Inspection *in = context;
    in->description = summary(in->lines.arena, in->path ? gp_file_dataset(in->input.file, in->path) : in->value);
}

/* Of a value, or of the dataset at a path. What cannot be read says why, and does not hide the rest. */
static const char *describe(Inspection *in, gp_value *value, const char *path) {
    Diagnostics *diagnostics = in->lowering->model->diagnostics;
    in->value = value;
    in->path = path;
    diagnostics->muted = diagnostics->keeps_muted = true;
    const Outcome outcome = lowering_try(in->lowering, NOWHERE, summarise, in);
    diagnostics->muted = diagnostics->keeps_muted = false;
    session_forget_from(in->lowering->session, 0);
    return outcome == BUILT ? in->description : text_format(in->lines.arena, "(%s)", diagnostics->last_muted);
}

static void list_fields(Inspection *in) {
    const gp_output *fields = in->input.file->format->op.outputs;
    text_add(&in->lines, "%s\n\n", in->input.file->format->op.help);
    for (int i = 0; i < in->input.count; i++)
        if (in->input.items[i].tensor && !fields[i].hidden)
            text_add(&in->lines, "  %s.%s  %s\n      %s\n", in->name, fields[i].name,
                     describe(in, in->input.items[i].tensor, NULL), fields[i].help);
}

static bool links_back(Arena *arena, const gp_file *file, const char *path) {
    for (const char *above = path; file->hdf5 && above[1];)
        if (hdf5_is_same_object(file->hdf5, path, above = path_directory(arena, above)))
            return true;
    return false;
}

/* `dotted` is NULL once a part of the path is no name. */
static void list_group(Inspection *in, const char *group, const char *dotted, int depth) {
    gp_file *file = in->input.file;
    Arena *arena = in->lines.arena;
    for (const char *const *path = gp_file_members(file, group); *path && in->entries++ < MOST_ENTRIES; path++) {
        const char *last = strrchr(*path, '/') + 1;
        const bool is_hidden = depth == 0 && is_field(&in->input, last);
        const char *name = dotted && is_name(last) && !is_hidden ? text_format(arena, "%s.%s", dotted, last) : NULL;
        const gp_entry entry = gp_file_entry(file, *path);
        const char *text = entry == GP_DATASET ? gp_file_text(file, *path, NULL) : NULL;
        const char *units = gp_file_text(file, *path, "units");
        if (entry == GP_GROUP && links_back(arena, file, *path))
            text_add(&in->lines, "  %s  (a link to a group that holds it)\n", *path);
        else if (entry == GP_GROUP && depth < DEEPEST)
            list_group(in, *path, name, depth + 1);
        else if (text)
            text_add(&in->lines, "  %s  (text) %.*s\n", *path, (int)fmin(LONGEST_TEXT, (double)strcspn(text, "\r\n")),
                     text);
        else if (entry != GP_GROUP)
            text_add(&in->lines, "  %s%s  %s%s%.*s\n", name ? "" : "dataset: ", name ? name : *path,
                     describe(in, NULL, *path), units ? ", in " : "", LONGEST_TEXT, units ? units : "");
    }
}

static void open_fields(void *context) {
    Inspection *in = context;
    in->input = lower_name(in->lowering, "file");
}

static void open_root(void *context) {
    Inspection *in = context;
    in->input = lower_name(in->lowering, "root");
}

static void list_all(void *context) {
    Inspection *in = context;
    gp_file *file = in->input.file;
    const char *path = in->subject;
    text_add(&in->lines, "%s: %s\n\ninputs:\n  %s: {file: '", path,
             in->input.names ? file->format->op.name
             : file->hdf5    ? "HDF5"
             : file->npz     ? "npz"
                             : "classic netCDF",
             in->name);
    for (const char *c = path; *c; c++)
        text_add_bytes(&in->lines, *c == '\'' ? "''" : c, *c == '\'' ? 2 : 1);
    text_add(&in->lines, "'}\n\n");
    if (in->input.names)
        list_fields(in);
    if (in->input.names && file->format->contents)
        text_add(&in->lines, "\n%s\n", file->format->contents(in->lowering->graph, file));
    if (file_has_names(file)) {
        text_add(&in->lines, "%s", in->input.names ? "\n" : "");
        list_group(in, "/", in->name, 0);
    }
    if (in->entries > MOST_ENTRIES)
        text_add(&in->lines, "  and more, beyond the first %d\n", MOST_ENTRIES);
}

/* An HDF5 file that its format's reader refuses still shows its datasets. */
void describe_file(Model *model, const char *subject) {
    if (!subject) {
        report_mistake(model->diagnostics, NOWHERE, "name a file to inspect");
        return;
    }
    const gp_job job = {.assignments = (const char *[]){text_format(model->arena, "path=%s", subject), NULL}};
    model->diagnostics->placeless = true;
    sources_restore(model->sources, "./inspect.yaml", RECIPE);
    model->recipe = recipe_load(model->sources, "./inspect.yaml");
    Session *session = session_create(model->arena, model->graph, device_open_cpu(model->arena), (Debug){0});
    Inspection in = {lowering_create(model->arena, model, session, params_read(model, &job).items),
                     subject,
                     "data",
                     {.arena = model->arena}};
    if (lowering_try(in.lowering, NOWHERE, open_fields, &in) != BUILT) {
        model->diagnostics->muted = true;
        const bool opens = lowering_try(in.lowering, NOWHERE, open_root, &in) == BUILT;
        model->diagnostics->muted = false;
        if (!opens)
            return;
    }
    if (lowering_try(in.lowering, NOWHERE, list_all, &in) == BUILT)
        report_output(model->diagnostics, text_string(&in.lines));
}
