#include "io/hdf5_dataset.h"

#include "core/hash.h"
#include "core/text.h"
#include "core/type.h"
#include "io/conventions.h"
#include "io/hdf5_read.h"
#include "io/hdf5_storage.h"
#include "io/hdf5_virtual.h"

#include <strings.h>

/* HDF5 reads members that it cannot match by name as nothing, and succeeds, so the file's own names are used. */
static const char *describe_pair(Dataset *dataset, Arena *scratch, hid_t stored, gp_dtype precision) {
    static const char *const spellings[][2] = {{"r", "i"}, {"real", "imag"}, {"re", "im"}};
    const char *names[2] = {"", ""};
    for (unsigned i = 0; H5Tget_nmembers(stored) == 2 && i < 2; i++) {
        char *name = H5Tget_member_name(stored, i);
        if (name && H5Tget_member_class(stored, i) == H5T_FLOAT)
            names[i] = text_format(scratch, "%s", name);
        H5free_memory(name);
    }
    for (int i = 0; i < 2 * COUNT_OF(spellings); i++) {
        const char *real = names[i % 2];
        const char *imag = names[1 - i % 2];
        if (strcasecmp(real, spellings[i / 2][0]) == 0 && strcasecmp(imag, spellings[i / 2][1]) == 0) {
            dataset->readable.type.dtype = gp_complex_dtype(precision);
            dataset->memory_type = hdf5_memory_type(dataset->arena, dataset->readable.type.dtype, real, imag);
            return NULL;
        }
    }
    return "it is a table of records, not an array of numbers";
}

static const char *describe_dtype(Dataset *dataset, Arena *scratch, hid_t stored, gp_dtype precision) {
    gp_dtype *dtype = &dataset->readable.type.dtype;
    size_t size = H5Tget_size(stored);
    switch (H5Tget_class(stored)) {
    case H5T_FLOAT:
        *dtype = precision;
        break;
    case H5T_INTEGER:
        *dtype = size < 4 || (size == 4 && H5Tget_sign(stored) == H5T_SGN_2) ? GP_INT32 : GP_INT64;
        break;
    case H5T_ENUM:
        *dtype = H5Tget_nmembers(stored) == 2 && H5Tget_member_index(stored, "TRUE") >= 0 ? GP_BOOL : GP_INT64;
        break;
    case H5T_COMPOUND:
        return describe_pair(dataset, scratch, stored, precision);
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
        *dtype = gp_complex_dtype(precision);
        dataset->memory_type = precision == GP_FLOAT32 ? H5T_NATIVE_FLOAT_COMPLEX : H5T_NATIVE_DOUBLE_COMPLEX;
        return NULL;
#endif
    case H5T_STRING:
        return "it holds text, not numbers";
    default:
        return "it does not hold plain numbers";
    }
    dataset->memory_type = hdf5_memory_type(dataset->arena, *dtype, NULL, NULL);
    return NULL;
}

static void describe_packing(Dataset *dataset, hid_t stored, hid_t creation) {
    const hid_t packed[] = {dataset->memory_type, H5T_NATIVE_INT8,   H5T_NATIVE_UINT8,
                            H5T_NATIVE_INT16,     H5T_NATIVE_UINT16, H5T_NATIVE_UINT32};
    for (Packing packing = PACKED_INT8; packing <= PACKED_UINT32; packing++)
        if (H5Tget_class(stored) == H5T_INTEGER && H5Tget_size(stored) == H5Tget_size(packed[packing]) &&
            H5Tget_sign(stored) == H5Tget_sign(packed[packing]))
            dataset->readable.packing = packing;
    dataset->packed_type = packed[dataset->readable.packing];
    if (dataset->readable.packing != UNPACKED)
        dataset->readable.count_bits = 8 * (int)H5Tget_size(stored);
    if (H5Tequal(stored, dataset->packed_type) > 0)
        dataset->filters = hdf5_chunk_filters(creation);
}

static const char *describe_shape(gp_type *type, hid_t space) {
    hsize_t shape[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
        return "it has no shape and no values";
    if (rank > GP_MAX_RANK)
        return "its rank is beyond the limit of 16";
    for (type->rank = 0; type->rank < rank; type->rank++)
        type->shape[type->rank] = (int64_t)shape[type->rank];
    return type_within_limits(type) ? NULL : "it is beyond the limit of 2^40 elements";
}

static const char *describe(Dataset *dataset, Arena *scratch, const Hdf5File *file, gp_dtype precision, int depth) {
    Arena *arena = dataset->arena;
    const Hdf5Object found = hdf5_find_object(scratch, file, dataset->input_path);
    Arena *handle = arena_create(scratch);
    const Hdf5Object object = found.why ? found : hdf5_open_object(handle, found.file, found.path);
    if (object.id < 0)
        return text_format(arena, "it %s", object.why);
    if (H5Iget_type(object.id) != H5I_DATASET)
        return "it is not a dataset";
    hdf5_note_files(object.file);
    dataset->file_name = object.file == dataset->input ? NULL : text_format(arena, "%s", object.file->name);
    dataset->path = text_format(arena, "%s", object.path);
    dataset->stored_type = hdf5_owned(arena, H5Tcopy(object.id));
    const hid_t creation = hdf5_owned(scratch, H5Dget_create_plist(object.id));
    const char *why = describe_dtype(dataset, scratch, dataset->stored_type, precision);
    if (!why)
        why = describe_shape(&dataset->readable.type, hdf5_owned(scratch, H5Dget_space(object.id)));
    if (why)
        return why;
    describe_packing(dataset, dataset->stored_type, creation);
    if (H5Pget_layout(creation) != H5D_VIRTUAL)
        return hdf5_check_storage(dataset, scratch, &object, creation);
    arena_destroy(handle); /* for an endless one, the library is holding every source open */
    return hdf5_describe_virtual(dataset, object.file, creation, precision, depth);
}

const char *hdf5_describe(Dataset *dataset, const Hdf5File *file, gp_dtype precision, int depth) {
    Arena *scratch = arena_create(dataset->arena);
    const char *why = describe(dataset, scratch, file, precision, depth);
    arena_destroy(scratch);
    return why;
}

static Dataset *blank_dataset(const Hdf5File *file, const char *path) {
    Arena *arena = file->arena;
    return NEW_WITH(arena, Dataset, {.name = text_format(arena, "%s in %s", path, file->name), .read = hdf5_read},
                    arena, file, text_format(arena, "%s", path));
}

const Readable *hdf5_unfinished_dataset(const Hdf5File *file, const char *path, const gp_type *type) {
    Dataset *dataset = blank_dataset(file, path);
    const gp_dtype precision = gp_is_inexact(type->dtype) ? gp_real_dtype(type->dtype) : GP_FLOAT64;
    const char *why = hdf5_describe(dataset, file, precision, 0);
    const gp_type *found = &dataset->readable.type;
    return !why && found->dtype == type->dtype && type_same_shape(found, type) ? &dataset->readable : NULL;
}

const Readable *hdf5_dataset(const Hdf5File *file, const char *path, gp_dtype precision, const int64_t *frames,
                             int64_t count, const char **why) {
    Dataset *dataset = blank_dataset(file, path);
    *why = hdf5_describe(dataset, file, precision, 0);
    if (!*why)
        *why = dataset->gaps;
    if (frames) {
        dataset->frames = arena_copy(file->arena, frames, (size_t)count * sizeof *frames);
        dataset->readable.type.shape[0] = count;
        dataset->readable.selection = hash_bytes(0, frames, (size_t)count * sizeof *frames);
    }
    return *why ? NULL : &dataset->readable;
}

/* ---- The CF conventions ---- */

static int attribute_numbers(const void *variable, const char *name, double values[MOST_ATTRIBUTE_NUMBERS]) {
    const hid_t id = H5Aopen(*(const hid_t *)variable, name, H5P_DEFAULT);
    if (id < 0)
        return 0;
    const hid_t space = H5Aget_space(id);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    const bool found = count > 0 && count <= MOST_ATTRIBUTE_NUMBERS && H5Aread(id, H5T_NATIVE_DOUBLE, values) >= 0;
    H5Sclose(space);
    H5Aclose(id);
    return found ? (int)count : 0;
}

static const Readable *as_float64(const Dataset *dataset) {
    Dataset *wide = blank_dataset(dataset->input, dataset->input_path);
    if (hdf5_describe(wide, dataset->input, GP_FLOAT64, 0))
        return &dataset->readable;
    wide->frames = dataset->frames;
    wide->readable.type.shape[0] = dataset->readable.type.shape[0];
    wide->readable.selection = dataset->readable.selection;
    return &wide->readable;
}

const Readable *hdf5_with_conventions(const Readable *readable, gp_dtype precision, bool as_floats) {
    const Dataset *dataset = (const Dataset *)readable;
    const H5T_class_t class = H5Tget_class(dataset->stored_type);
    if (class != H5T_FLOAT && class != H5T_INTEGER)
        return readable;
    Arena *scratch = arena_create(dataset->arena);
    const Hdf5Object object = hdf5_open_object(scratch, dataset->input, dataset->input_path);
    const char *marked = hdf5_text(dataset->input, scratch, dataset->input_path, "_Unsigned");
    const bool is_netcdf = object.id >= 0 && (H5Aexists(object.file->id, "_NCProperties") > 0 ||
                                              (class == H5T_FLOAT && H5Aexists(object.id, "DIMENSION_LIST") > 0));
    const Attributes attributes = {attribute_numbers,
                                   &object.id,
                                   .bits = 8 * (int)H5Tget_size(dataset->stored_type),
                                   .is_signed = class == H5T_INTEGER && H5Tget_sign(dataset->stored_type) == H5T_SGN_2,
                                   .marked_unsigned = marked && strcasecmp(marked, "true") == 0,
                                   .is_netcdf = is_netcdf};
    const Conventions conventions = conventions_read(&attributes, readable->type.dtype, as_floats);
    arena_destroy(scratch);
    const bool widens = conventions.change_values && class == H5T_FLOAT && attributes.bits > 32;
    return conventions_apply(dataset->arena, widens ? as_float64(dataset) : readable, &conventions, precision);
}
