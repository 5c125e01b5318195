#include "io/hdf5_own.h"

#include "core/text.h"
#include "core/type.h"
#include "io/hdf5_dataset.h"

static gp_dtype stored_precision(const Hdf5File *file, Arena *scratch, const char *path) {
    const hid_t type = hdf5_owned(scratch, H5Dget_type(hdf5_owned(scratch, H5Dopen2(file->id, path, H5P_DEFAULT))));
    const size_t parts = H5Tget_class(type) == H5T_COMPOUND ? 2 : 1;
    return H5Tget_size(type) == parts * sizeof(float) ? GP_FLOAT32 : GP_FLOAT64;
}

const void *hdf5_read_whole(const Hdf5File *file, Arena *arena, const char *path, gp_type *type) {
    Arena *scratch = arena_create(arena);
    const Hdf5File borrowed = {scratch, file->name, file->id};
    const char *why;
    const Readable *dataset = hdf5_dataset(&borrowed, path, stored_precision(file, scratch, path), NULL, 0, &why);
    void *data = NULL;
    if (dataset) {
        const Window window = window_of_all(&dataset->type);
        *type = dataset->type;
        data = arena_alloc(arena, (size_t)type_bytes(type));
        why = gp_size(type) > 0 ? readable_read(scratch, dataset, &window, data) : NULL;
    }
    arena_destroy(scratch);
    return why ? NULL : data;
}

const Readable *hdf5_own_dataset(const Hdf5File *file, Arena *arena, const char *path, const char **why) {
    Hdf5File *lasting = NEW_WITH(arena, Hdf5File, arena, text_format(arena, "%s", file->name), file->id);
    Dataset *dataset = (Dataset *)hdf5_dataset(lasting, path, stored_precision(file, file->arena, path), NULL, 0, why);
    if (dataset)
        dataset->file_name = lasting->name;
    return (const Readable *)dataset;
}

const char *hdf5_read_bytes(const Hdf5File *file, Arena *arena, const char *path) {
    Arena *scratch = arena_create(arena);
    const hid_t dataset = hdf5_owned(scratch, H5Dopen2(file->id, path, H5P_DEFAULT));
    const hssize_t length = dataset < 0 ? -1 : H5Sget_simple_extent_npoints(hdf5_owned(scratch, H5Dget_space(dataset)));
    char *text =
        length < 0 || (hsize_t)length != H5Dget_storage_size(dataset) ? NULL : arena_alloc(arena, (size_t)length + 1);
    const bool ok = text && H5Dread(dataset, H5T_NATIVE_UCHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, text) >= 0;
    arena_destroy(scratch);
    return ok ? text : NULL;
}

int64_t hdf5_integer_label(const Hdf5File *file, const char *name) {
    Arena *scratch = arena_create(file->arena);
    const hid_t attribute = hdf5_owned(scratch, H5Aopen(file->id, name, H5P_DEFAULT));
    int64_t value = 0;
    if (attribute >= 0 && H5Sget_simple_extent_npoints(hdf5_owned(scratch, H5Aget_space(attribute))) == 1)
        H5Aread(attribute, H5T_NATIVE_INT64, &value);
    arena_destroy(scratch);
    return value;
}
