#include "input/file.h"

#include "core/hash.h"
#include "core/path.h"
#include "core/type.h"
#include "input/open.h"
#include "io/decoded_array.h"
#include "io/hdf5_dataset.h"
#include "io/joined_array.h"
#include "io/plain_array.h"
#include "ir/leaves.h"

/* Floats that are to become integers are read whole, so that large ones stay exact. */
gp_dtype gp_file_precision(const gp_file *file) {
    return gp_is_inexact(file->dtype) ? gp_real_dtype(file->dtype) : GP_FLOAT64;
}

/* Classic netCDF and .npz files have arrays, but no groups. */
static const char *const *flat_members(const gp_file *file) {
    return file->netcdf ? netcdf_members(file->netcdf) : npz_members(file->npz);
}

gp_entry gp_file_entry(gp_file *file, const char *path) {
    if (file->hdf5)
        return hdf5_entry(file->hdf5, path);
    return text_equal(path, "/") ? GP_GROUP : text_find(flat_members(file), path) < 0 ? GP_NOTHING : GP_DATASET;
}

int gp_file_rank(gp_file *file, const char *path) {
    return hdf5_rank(file->hdf5, path);
}

bool gp_file_is_same(gp_file *file, const char *path, const char *other_path) {
    return file->hdf5 && hdf5_is_same_object(file->hdf5, path, other_path);
}

const char *const *gp_file_members(gp_file *file, const char *group) {
    return file->hdf5 ? hdf5_members(file->hdf5, file->graph->scratch, group) : flat_members(file);
}

const char *gp_file_text(gp_file *file, const char *path, const char *attribute) {
    return file->hdf5 ? hdf5_text(file->hdf5, file->graph->scratch, path, attribute) : NULL;
}

/* Names the first part of the path that is not there. */
_Noreturn static void refuse_path(gp_file *file, const char *path) {
    Arena *scratch = file->graph->scratch;
    const char *missing = path;
    while (strrchr(missing, '/') > missing && gp_file_entry(file, path_directory(scratch, missing)) != GP_GROUP)
        missing = path_directory(scratch, missing);
    if (gp_file_entry(file, missing) == GP_BROKEN_LINK)
        gp_fail(file->graph, "%s in %s %s", missing, gp_file_name(file), hdf5_why_broken(file->hdf5, missing));
    if (gp_file_entry(file, missing) == GP_GROUP)
        gp_fail(file->graph, "%s in %s is a group, not a dataset", missing, gp_file_name(file));
    const char *const *members = gp_file_members(file, path_directory(scratch, missing));
    const char *near[41] = {NULL};
    for (int i = 0; members[i] && i < COUNT_OF(near) - 1; i++)
        near[i] = members[i];
    gp_fail(file->graph, "%s has no dataset %s%s", gp_file_name(file), path, guess_among(scratch, missing, near));
}

static const Readable *open_dataset(gp_file *file, const char *path, gp_dtype precision, const int64_t *frames,
                                    int64_t count) {
    const char *key = gp_printf(file->graph, "%d %d %llx %s", precision, frames != NULL,
                                (unsigned long long)hash_bytes(0, frames, (size_t)count * sizeof *frames), path);
    const char *why;
    const Readable *dataset = table_get_text(&file->datasets, key);
    if (dataset)
        return dataset;
    if (gp_file_entry(file, path) != GP_DATASET)
        refuse_path(file, path);
    const bool as_floats = file->converts && gp_is_inexact(file->dtype);
    dataset = file->netcdf ? netcdf_variable(file->netcdf, path, precision, as_floats, &why)
                           : hdf5_dataset(file->hdf5, path, precision, frames, count, &why);
    if (!dataset)
        gp_fail(file->graph, "cannot read %s in %s: %s", path, gp_file_name(file), why);
    dataset = file->hdf5 ? hdf5_with_conventions(dataset, precision, as_floats) : dataset;
    table_set_text(&file->datasets, key, dataset);
    return dataset;
}

static gp_value *converted(gp_file *file, const Readable *array) {
    gp_value *stored = graph_read(file->graph, array);
    if (file->converts && gp_is_complex(stored->type.dtype) && !gp_is_complex(file->dtype))
        gp_fail(file->graph, "%s is complex, and cannot be read as %s", array->name, DTYPE_NAMES[file->dtype]);
    return file->converts ? gp_cast(stored, file->dtype) : stored;
}

gp_value *gp_file_frames(gp_file *file, const char *path, const int64_t *frames, int64_t count) {
    return converted(file, open_dataset(file, path, gp_file_precision(file), frames, count));
}

gp_value *gp_file_dataset(gp_file *file, const char *path) {
    if (file->npz && gp_file_entry(file, path) == GP_DATASET)
        return file_read_npz_member(file, path);
    return gp_file_frames(file, path, NULL, 0);
}

static void check_joinable(Graph *graph, const Readable *first, const Readable *other) {
    gp_type expected = first->type;
    expected.shape[0] = other->type.shape[0];
    if (expected.rank == 0 || expected.dtype != other->type.dtype || !type_same_shape(&expected, &other->type))
        gp_fail(graph, "%s is %s, so it cannot continue %s, which is %s", other->name,
                type_text(graph->scratch, &other->type), first->name, type_text(graph->scratch, &first->type));
}

gp_value *gp_file_joined(gp_file *file, const char *const *paths) {
    Graph *graph = file->graph;
    Arena *arena = file->inputs->arena;
    const char *key = gp_printf(graph, "joined %s", text_join(graph->scratch, paths, "\n"));
    if (!table_get_text(&file->datasets, key)) {
        VECTOR(const Readable *) members = {0};
        for (const char *const *path = paths; *path; path++) {
            PUSH(arena, members, open_dataset(file, *path, gp_file_precision(file), NULL, 0));
            check_joinable(graph, members.items[0], LAST(members));
        }
        const char *name = text_format(arena, "the frames of %s", file->name);
        table_set_text(&file->datasets, key, joined_array(arena, name, members.items, members.count));
    }
    return converted(file, table_get_text(&file->datasets, key));
}

gp_value *gp_file_numbers(gp_file *file, const char *path) {
    Graph *graph = file->graph;
    const Readable *dataset = open_dataset(file, path, GP_FLOAT64, NULL, 0);
    gp_type type = dataset->type;
    if (gp_size(&type) > 1 << 24 || gp_is_complex(type.dtype))
        gp_fail(graph, "%s should be a short list of real numbers, not %s", dataset->name,
                type_text(graph->scratch, &type));
    void *stored = gp_allocate(graph, (size_t)type_bytes(&type));
    const char *why =
        gp_size(&type) ? readable_read(graph->scratch, dataset,
                                       &((const FileWindow *)graph_read(graph, dataset)->node->detail)->window, stored)
                       : NULL;
    if (why)
        gp_fail(graph, "cannot read %s: %s", dataset->name, why);
    double *numbers = NEW_ARRAY(graph->scratch, double, gp_size(&type));
    for (int64_t i = 0; i < gp_size(&type); i++)
        numbers[i] = element_as_real(type.dtype, stored, i);
    type.dtype = GP_FLOAT64;
    return gp_literal(graph, &type, numbers);
}

const char *file_member_path(gp_file *file, const char *group, const char *name) {
    return gp_printf(file->graph, "%s%s%s", group, text_ends_with(group, "/") ? "" : "/", name);
}

Term file_entry_term(gp_file *file, const char *path) {
    if (gp_file_entry(file, path) == GP_GROUP)
        return (Term){TERM_GROUP, .text = graph_intern_text(file->graph, path), .file = file};
    return term_of(gp_file_dataset(file, path));
}

bool file_has_member(gp_file *file, const char *group, const char *name) {
    return file_has_names(file) && gp_file_entry(file, file_member_path(file, group, name)) != GP_NOTHING;
}

Term file_member(gp_file *file, const char *group, const char *name) {
    return file_entry_term(file, file_member_path(file, group, name));
}

const char *const *file_member_names(gp_file *file, const char *group, bool without_texts) {
    VECTOR(const char *) names = {0};
    for (const char *const *path = gp_file_members(file, group); *path; path++)
        if (!without_texts || !gp_file_text(file, *path, NULL))
            PUSH(file->graph->scratch, names, strrchr(*path, '/') + 1);
    PUSH(file->graph->scratch, names, NULL);
    return names.items;
}

const char *gp_file_bytes(const gp_file *file, int64_t *size) {
    *size = file->plain.size;
    return file->plain.bytes;
}

/* Only a start that decodes to text is worth going on from. */
const char *gp_file_decoded(gp_file *file, int64_t *size) {
    enum { START_BYTES = 4096, LONGEST_TEXT = INT32_MAX / 3 };
    const PlainFile *plain = &file->plain;
    size_t length = 0;
    if (!file->decoded.bytes && plain->bytes && plain->size <= LONGEST_TEXT) {
        const size_t start = plain->size < START_BYTES ? (size_t)plain->size : START_BYTES;
        const char *text = text_decode(file->graph->scratch, plain->bytes, start, &length);
        if (strlen(text) == length)
            file->decoded.bytes = text_decode(file->inputs->arena, plain->bytes, (size_t)plain->size, &length);
        file->decoded.size = file->decoded.bytes ? (int64_t)length : 0;
    }
    *size = file->decoded.size;
    return file->decoded.bytes;
}

gp_value *gp_file_planes(gp_file *file, const gp_planes *planes) {
    const char *shape = type_text(file->graph->scratch, &planes->type);
    if (planes->type.rank < 2 || !type_within_limits(&planes->type))
        gp_fail(file->graph, "%s is damaged: it claims an array of %s", file->name, shape);
    const char *key = gp_printf(file->graph, "planes %p %s", planes->contents, shape);
    if (!table_get_text(&file->datasets, key))
        table_set_text(&file->datasets, key, decoded_array(file->inputs->arena, file->name, planes));
    return converted(file, table_get_text(&file->datasets, key));
}

gp_value *gp_file_array(gp_file *file, const gp_layout *layout) {
    Graph *graph = file->graph;
    gp_type type = type_make(GP_INT32, layout->rank, layout->shape);
    const char *shape = type_shape_text(graph->scratch, &type);
    if (!type_within_limits(&type) || layout->offset < 0)
        gp_fail(graph, "%s is damaged: it claims an array of shape %s", file->name, shape);
    int64_t end = layout->offset + gp_size(&type) * stored_size(layout->stored);
    if (end > file->plain.size)
        gp_fail(graph, "%s is cut short: it has %lld bytes, but its array of shape %s ends at byte %lld", file->name,
                (long long)file->plain.size, shape, (long long)end);
    const char *key =
        gp_printf(graph, "%lld %d %d %s", (long long)layout->offset, layout->stored, layout->big_endian, shape);
    const Readable *array = table_get_text(&file->datasets, key);
    if (!array)
        table_set_text(&file->datasets, key,
                       array =
                           plain_array(file->inputs->arena, &file->plain, file->name, layout, gp_file_precision(file)));
    return converted(file, array);
}

void gp_file_keep(gp_file *file, void *contents, void (*release)(void *contents)) {
    arena_defer(file->inputs->arena, release, file->kept = contents);
}

void *gp_file_kept(const gp_file *file) {
    return file->kept;
}

const gp_format *gp_file_format(const gp_file *file) {
    return file->format;
}
