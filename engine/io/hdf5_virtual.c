/* Finds and checks the sources of a virtual dataset. */
#include "io/hdf5_virtual.h"

#include "core/table.h"
#include "core/text.h"
#include "core/type.h"
#include "io/hdf5_read.h"
#include "io/hdf5_storage.h"

#include <limits.h>

enum { DEEPEST_NESTING = 16 };

typedef struct {
    Dataset *dataset;
    const Hdf5File *file;
    gp_dtype precision;
    int depth;
    Arena *scratch;
    Table sources; /* by file and path, as many mappings may share one */
    Mappings *mappings;
    const char *why;
} SourceSurvey;

/* ---- Sources ---- */

/* In the names of a mapping, %b is the number of a block, and %% a percent sign. */
static const char *spell(Arena *arena, const char *pattern, hsize_t block) {
    Text name = {.arena = arena};
    for (const char *c = pattern; *c; c++) {
        if (c[0] == '%' && c[1] == 'b')
            text_add(&name, "%llu", (unsigned long long)block);
        else
            text_add_bytes(&name, c, 1);
        c += c[0] == '%' && c[1];
    }
    return text_string(&name);
}

/* NULL if it is missing, or with `*why` set if it will not open. */
static const Hdf5File *open_source_file(const SourceSurvey *s, Arena *arena, const char *name, const char **why) {
    *why = NULL;
    if (text_equal(name, "."))
        return s->file;
    const char *found = hdf5_find_file(arena, s->file, name, "HDF5_VDS_PREFIX");
    return found ? hdf5_open_linked(arena, s->file, found, why) : NULL;
}

static bool source_exists(const SourceSurvey *s, const char *name, const char *path) {
    Arena *arena = arena_create(s->scratch);
    const char *why;
    const Hdf5File *file = open_source_file(s, arena, name, &why);
    const bool exists = why || (file && hdf5_entry(file, path) != GP_NOTHING);
    arena_destroy(arena);
    return exists;
}

static void refuse_source(SourceSurvey *s, const Dataset *source, const char *why) {
    s->why =
        text_format(s->dataset->arena, "it is a virtual dataset, and its source %s %s", source->readable.name, why);
}

static const Dataset *find_source(SourceSurvey *s, const char *name, const char *path) {
    Arena *arena = s->dataset->arena;
    const char *label = text_format(s->scratch, "%s in '%s'", path, name);
    Dataset *source = table_get_text(&s->sources, label);
    if (source)
        return source;
    source = NEW_WITH(arena, Dataset, {.name = text_format(arena, "%s", label), .read = hdf5_read}, arena,
                      s->dataset->input, path);
    Arena *opened = arena_create(s->scratch);
    const char *why;
    const Hdf5File *file = open_source_file(s, opened, name, &why);
    if (file && hdf5_entry(file, path) != GP_NOTHING)
        why = hdf5_describe(source, file, s->precision, s->depth + 1);
    else if (!why)
        refuse_source(s, source, "is missing");
    if (why)
        refuse_source(s, source, text_format(opened, "cannot be read: %s", why));
    arena_destroy(opened);
    table_set_text(&s->sources, label, source);
    return s->why ? NULL : source;
}

/* ---- Selections ---- */

typedef struct {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    int endless; /* the axis along which it grows with its sources, or -1 */
} Hyperslab;

static Hyperslab hyperslab_of(hid_t selection) {
    Hyperslab slab = {.endless = -1};
    if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(selection) <= 0)
        return slab;
    H5Sget_regular_hyperslab(selection, slab.start, slab.stride, slab.count, slab.block);
    for (int axis = 0; axis < H5Sget_simple_extent_ndims(selection); axis++)
        if (slab.count[axis] == H5S_UNLIMITED || slab.block[axis] == H5S_UNLIMITED)
            slab.endless = axis;
    return slab;
}

/* How many places of an endless hyperslab lie within this length of its axis. */
static hsize_t places_within(const Hyperslab *slab, hsize_t length) {
    const int axis = slab->endless;
    const hsize_t span = length > slab->start[axis] ? length - slab->start[axis] : 0;
    if (slab->block[axis] == H5S_UNLIMITED)
        return span;
    const hsize_t rest = span % slab->stride[axis];
    return span / slab->stride[axis] * slab->block[axis] + MIN(rest, slab->block[axis]);
}

/* Selects so many places along the endless axis, from the start of a block. */
static void select_places(hid_t space, Hyperslab slab, hsize_t first_block, hsize_t places) {
    const int axis = slab.endless;
    const hsize_t whole_blocks = places / slab.block[axis];
    H5Sselect_none(space);
    slab.start[axis] += first_block * slab.stride[axis];
    slab.count[axis] = whole_blocks;
    if (whole_blocks > 0)
        H5Sselect_hyperslab(space, H5S_SELECT_OR, slab.start, slab.stride, slab.count, slab.block);
    slab.start[axis] += whole_blocks * slab.stride[axis];
    slab.count[axis] = 1;
    slab.block[axis] = places % slab.block[axis];
    if (slab.block[axis] > 0)
        H5Sselect_hyperslab(space, H5S_SELECT_OR, slab.start, slab.stride, slab.count, slab.block);
}

/* The part of the source that a mapping takes, in a space of the source's present shape. Negative if it has another
 * rank. */
static hid_t selection_in(const Dataset *source, hid_t declared) {
    const gp_type *type = &source->readable.type;
    const hsize_t *shape = (const hsize_t *)type->shape;
    if (H5Sget_select_type(declared) == H5S_SEL_ALL)
        return hdf5_owned(source->arena, H5Screate_simple(type->rank, shape, NULL));
    if (H5Sget_simple_extent_ndims(declared) != type->rank)
        return -1;
    const hid_t taken = hdf5_owned(source->arena, H5Scopy(declared));
    H5Sset_extent_simple(taken, type->rank, shape, NULL);
    const Hyperslab slab = hyperslab_of(taken);
    if (slab.endless >= 0)
        select_places(taken, slab, 0, places_within(&slab, shape[slab.endless]));
    return taken;
}

static bool is_shift(const Dataset *dataset, Mapping *m) {
    const int rank = dataset->readable.type.rank;
    hsize_t source_high[GP_MAX_RANK];
    if (m->source->readable.type.rank != rank || H5Tequal(m->source->stored_type, dataset->stored_type) <= 0 ||
        H5Sget_select_bounds(m->taken, m->source_low, source_high) < 0)
        return false;
    hsize_t volume = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (source_high[axis] - m->source_low[axis] != m->high[axis] - m->low[axis])
            return false;
        volume *= m->high[axis] - m->low[axis] + 1;
    }
    return volume == (hsize_t)H5Sget_select_npoints(m->target);
}

/* "All" would grow with its space, and cannot be joined with another selection. */
static void spell_out_all(hid_t selection) {
    const hsize_t start[H5S_MAX_RANK] = {0};
    hsize_t shape[H5S_MAX_RANK];
    if (H5Sget_select_type(selection) == H5S_SEL_ALL && H5Sget_simple_extent_dims(selection, shape, NULL) > 0)
        H5Sselect_hyperslab(selection, H5S_SELECT_SET, start, NULL, shape, NULL);
}

/* ---- Mappings ---- */

static void add_mapping(SourceSurvey *s, const Dataset *source, hid_t target, hid_t taken) {
    Mapping m = {source, target, taken};
    const hssize_t elements = H5Sget_select_npoints(target);
    if (elements == 0)
        return;
    spell_out_all(target);
    H5Sget_select_bounds(target, m.low, m.high);
    if (taken < 0 || H5Sselect_valid(taken) <= 0 || H5Sget_select_npoints(taken) != elements)
        refuse_source(s, source,
                      text_format(s->scratch,
                                  "has shape %s, which is not what was mapped; was the acquisition interrupted?",
                                  type_shape_text(s->scratch, &source->readable.type)));
    else if (!hdf5_is_written(source, taken))
        refuse_source(s, source, text_format(s->scratch, "cannot be read: %s", source->gaps));
    m.is_shift = !s->why && is_shift(s->dataset, &m);
    PUSH(s->dataset->arena, s->mappings->all, m);
}

/* Each block of an endless target has a source of its own, and the dataset ends where those do. */
static void add_numbered_mappings(SourceSurvey *s, const char *name, const char *path, hid_t target, hid_t declared) {
    const Hyperslab slab = hyperslab_of(target);
    for (hsize_t block = 0; !s->why; block++) {
        const char *own_name = spell(s->scratch, name, block);
        const char *own_path = spell(s->scratch, path, block);
        if (block > 0 && !source_exists(s, own_name, own_path) &&
            !source_exists(s, spell(s->scratch, name, block + 1), spell(s->scratch, path, block + 1)))
            return;
        const Dataset *source = find_source(s, own_name, own_path);
        const hid_t part = hdf5_owned(s->dataset->arena, H5Scopy(target));
        select_places(part, slab, block, slab.block[slab.endless]);
        if (source)
            add_mapping(s, source, part, selection_in(source, declared));
    }
}

static void add_declared_mapping(SourceSurvey *s, hid_t creation, size_t index) {
    char name[PATH_MAX] = "";
    char path[PATH_MAX] = "";
    H5Pget_virtual_filename(creation, index, name, sizeof name - 1);
    H5Pget_virtual_dsetname(creation, index, path, sizeof path - 1);
    const hid_t target = hdf5_owned(s->dataset->arena, H5Pget_virtual_vspace(creation, index));
    const hid_t declared = hdf5_owned(s->scratch, H5Pget_virtual_srcspace(creation, index));
    if (H5Sget_select_type(target) == H5S_SEL_NONE)
        return;
    if (H5Sget_simple_extent_ndims(target) != s->dataset->readable.type.rank) {
        s->why = "it is a virtual dataset, and one of its mappings is damaged";
        return;
    }
    const Hyperslab slab = hyperslab_of(target);
    const Hyperslab source_slab = hyperslab_of(declared);
    if (slab.endless >= 0 && source_slab.endless < 0) {
        add_numbered_mappings(s, name, path, target, declared);
        return;
    }
    const Dataset *source = find_source(s, spell(s->scratch, name, 0), spell(s->scratch, path, 0));
    if (!source)
        return;
    if (slab.endless >= 0)
        select_places(target, slab, 0,
                      places_within(&source_slab, (hsize_t)source->readable.type.shape[source_slab.endless]));
    add_mapping(s, source, target, selection_in(source, declared));
}

/* The library's own idea of an endless axis leaves out the sources that it could not open. */
static void settle_shape(const SourceSurvey *s) {
    gp_type *type = &s->dataset->readable.type;
    const Mapping *first = s->mappings->all.items;
    const Mapping *end = first + s->mappings->all.count;
    for (const Mapping *m = first; m < end; m++)
        for (int axis = 0; axis < type->rank; axis++)
            if ((int64_t)m->high[axis] >= type->shape[axis])
                type->shape[axis] = (int64_t)m->high[axis] + 1;
    for (const Mapping *m = first; m < end && type->rank > 0; m++)
        H5Sset_extent_simple(m->target, type->rank, (const hsize_t *)type->shape, NULL);
}

static bool covers_all(const SourceSurvey *s) {
    const Mapping *all = s->mappings->all.items;
    const int64_t size = gp_size(&s->dataset->readable.type);
    if (s->mappings->all.count == 0)
        return size == 0;
    const hid_t covered = hdf5_owned(s->scratch, H5Scopy(all[0].target));
    for (int i = 1; i < s->mappings->all.count && H5Sget_select_npoints(covered) < size; i++)
        H5Smodify_select(covered, H5S_SELECT_OR, all[i].target);
    return H5Sget_select_npoints(covered) == size;
}

static void describe_gaps(const SourceSurvey *s, hid_t creation) {
    Dataset *dataset = s->dataset;
    void *fill = arena_alloc(dataset->arena, H5Tget_size(dataset->stored_type));
    s->mappings->fill = fill;
    if (hdf5_has_chosen_fill(creation))
        H5Pget_fill_value(creation, dataset->stored_type, fill);
    else
        dataset->gaps = "it is a virtual dataset, and parts of it have no source; if they are meant to be empty, make "
                        "it again with a fill value";
}

const char *hdf5_describe_virtual(Dataset *dataset, const Hdf5File *file, hid_t creation, gp_dtype precision,
                                  int depth) {
    if (depth >= DEEPEST_NESTING)
        return "it is a virtual dataset that is its own source, or is nested beyond the limit of 16";
    Arena *scratch = arena_create(dataset->arena);
    SourceSurvey s = {dataset, file, precision, depth, scratch, {.arena = scratch}, NEW(dataset->arena, Mappings)};
    dataset->mappings = s.mappings;
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    for (size_t i = 0; i < count && !s.why; i++)
        add_declared_mapping(&s, creation, i);
    if (!s.why)
        settle_shape(&s);
    if (!s.why && !type_within_limits(&dataset->readable.type))
        s.why = "it is beyond the limit of 2^40 elements";
    if (!s.why && !covers_all(&s))
        describe_gaps(&s, creation);
    if (!s.why && s.mappings->all.count > 0 && s.mappings->all.items[0].is_shift)
        memcpy(dataset->readable.chunk, s.mappings->all.items[0].source->readable.chunk,
               sizeof dataset->readable.chunk);
    arena_destroy(scratch);
    return s.why;
}
