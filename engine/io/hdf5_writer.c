#include "io/hdf5_writer.h"

#include "core/text.h"
#include "io/hdf5_file.h"

#include <errno.h>
#include <unistd.h>

struct Hdf5Writer {
    Arena *arena, *handles;
    hid_t file, dataset_options, group_options, transfer, text_type, bool_type;
    int *descriptor; /* the library's */
    const char *error;
    char cause[HDF5_ERROR_BYTES]; /* not in the arena, as rows are written on another thread */
};

hid_t hdf5_check(Hdf5Writer *writer, hid_t result) {
    if (result < 0 && !writer->error)
        writer->error = hdf5_copy_last_error(writer->cause);
    return result;
}

static hid_t untimed(Hdf5Writer *writer, hid_t kind) {
    hid_t options = hdf5_owned(writer->handles, H5Pcreate(kind));
    H5Pset_obj_track_times(options, false);
    return options;
}

Hdf5Writer *hdf5_create(Arena *arena, const char *name) {
    Hdf5Writer *writer = NEW(arena, Hdf5Writer);
    writer->arena = arena;
    writer->handles = arena_create(arena);
    writer->dataset_options = untimed(writer, H5P_DATASET_CREATE);
    writer->group_options = untimed(writer, H5P_GROUP_CREATE);
    /* Only text is converted. For each piece, HDF5 would clear two buffers of 1 MiB. */
    writer->transfer = hdf5_owned(writer->handles, H5Pcreate(H5P_DATASET_XFER));
    H5Pset_buffer(writer->transfer, 4096, NULL, NULL);
    writer->text_type = hdf5_owned(writer->handles, H5Tcopy(H5T_C_S1));
    H5Tset_size(writer->text_type, H5T_VARIABLE);
    H5Tset_cset(writer->text_type, H5T_CSET_UTF8);
    writer->bool_type = hdf5_owned(writer->handles, H5Tenum_create(H5T_NATIVE_INT8));
    H5Tenum_insert(writer->bool_type, "FALSE", &(int8_t){0});
    H5Tenum_insert(writer->bool_type, "TRUE", &(int8_t){1});

    hid_t access = hdf5_owned(writer->handles, H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_file_locking(access, false, true); /* nobody else knows the file's name yet */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110);
    writer->file = name ? hdf5_check(writer, H5Fcreate(name, H5F_ACC_TRUNC, untimed(writer, H5P_FILE_CREATE), access))
                        : H5I_INVALID_HID;
    writer->error = name ? writer->error : "";
    if (!writer->error)
        hdf5_check(writer, H5Fget_vfd_handle(writer->file, H5P_DEFAULT, (void **)&writer->descriptor));
    return writer;
}

static void write_parents(Hdf5Writer *writer, const char *path) {
    const char *slash = strrchr(path, '/');
    if (slash && slash != path)
        hdf5_write_group(writer, text_copy(writer->arena, path, (size_t)(slash - path)));
}

void hdf5_write_group(Hdf5Writer *writer, const char *path) {
    write_parents(writer, path);
    if (!writer->error && H5Lexists(writer->file, path, H5P_DEFAULT) <= 0)
        H5Gclose(hdf5_check(writer, H5Gcreate2(writer->file, path, H5P_DEFAULT, writer->group_options, H5P_DEFAULT)));
}

static hid_t create_dataset(Hdf5Writer *writer, const char *path, hid_t element, const gp_type *type, hid_t options) {
    write_parents(writer, path);
    if (writer->error)
        return H5I_INVALID_HID;
    hid_t space = H5Screate_simple(type->rank, (const hsize_t *)type->shape, NULL);
    hid_t dataset =
        hdf5_check(writer, H5Dcreate2(writer->file, path, element, space, H5P_DEFAULT, options, H5P_DEFAULT));
    H5Sclose(space);
    return dataset;
}

static void write_dataset(Hdf5Writer *writer, const char *path, hid_t element, const gp_type *type, const void *data) {
    hid_t dataset = create_dataset(writer, path, element, type, writer->dataset_options);
    if (dataset >= 0 && gp_size(type) > 0)
        hdf5_check(writer, H5Dwrite(dataset, element, H5S_ALL, H5S_ALL, writer->transfer, data));
    hdf5_check(writer, H5Dclose(dataset));
}

static hid_t element_of(const Hdf5Writer *writer, gp_dtype dtype) {
    return dtype == GP_BOOL ? writer->bool_type : hdf5_memory_type(writer->handles, dtype, "r", "i");
}

hid_t hdf5_create_dataset(Hdf5Writer *writer, const char *path, const gp_type *type, hid_t options) {
    return create_dataset(writer, path, element_of(writer, type->dtype), type, options);
}

void hdf5_write(Hdf5Writer *writer, const char *path, const gp_type *type, const void *data) {
    write_dataset(writer, path, element_of(writer, type->dtype), type, data);
}

int64_t hdf5_reserve(Hdf5Writer *writer, const char *path, const gp_type *type) {
    hid_t options = untimed(writer, H5P_DATASET_CREATE);
    H5Pset_alloc_time(options, H5D_ALLOC_TIME_EARLY);
    hid_t dataset = hdf5_create_dataset(writer, path, type, options);
    const int64_t offset = hdf5_check(writer, (hid_t)H5Dget_offset(dataset)); /* HADDR_UNDEF is -1 */
    hdf5_check(writer, H5Dclose(dataset));
    return offset;
}

void hdf5_write_text(Hdf5Writer *writer, const char *path, const char *text) {
    write_dataset(writer, path, writer->text_type, &(gp_type){0}, &text);
}

void hdf5_write_texts(Hdf5Writer *writer, const char *path, const char *const *texts, int count) {
    write_dataset(writer, path, writer->text_type, &(gp_type){.rank = 1, .shape = {count}}, texts);
}

void hdf5_write_bytes(Hdf5Writer *writer, const char *path, const char *text) {
    write_dataset(writer, path, H5T_NATIVE_UCHAR, &(gp_type){.rank = 1, .shape = {(int64_t)strlen(text)}}, text);
}

bool hdf5_write_at(Hdf5Writer *writer, int64_t address, const void *data, int64_t bytes) {
    for (int64_t done = 0; !writer->error && done < bytes;) {
        const ssize_t written =
            pwrite(*writer->descriptor, (const char *)data + done, (size_t)(bytes - done), address + done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            writer->error = strerror(errno);
    }
    return !writer->error;
}

/* Metadata then stays in memory between flushes, and new chunks only go after the old ones. */
bool hdf5_sync(Hdf5Writer *writer) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Fget_mdc_config(writer->file, &cache);
    cache.evictions_enabled = false;
    cache.incr_mode = H5C_incr__off;
    cache.flash_incr_mode = H5C_flash_incr__off;
    cache.decr_mode = H5C_decr__off;
    if (!writer->error && hdf5_check(writer, H5Fset_mdc_config(writer->file, &cache)) >= 0 &&
        hdf5_check(writer, H5Fflush(writer->file, H5F_SCOPE_LOCAL)) >= 0 && fsync(*writer->descriptor) != 0 &&
        errno != EINVAL)
        writer->error = strerror(errno);
    return !writer->error;
}

static void write_attribute(Hdf5Writer *writer, const char *path, const char *name, hid_t element, const void *data,
                            hsize_t count) {
    if (writer->error)
        return;
    hid_t space = hdf5_owned(writer->handles, H5Screate_simple(count != 1, &count, NULL));
    hid_t attribute = hdf5_check(
        writer, H5Acreate_by_name(writer->file, path, name, element, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hdf5_check(writer, H5Awrite(attribute, element, data));
    H5Aclose(attribute);
}

void hdf5_attribute(Hdf5Writer *writer, const char *path, const char *name, const char *text) {
    write_attribute(writer, path, name, writer->text_type, &text, 1);
}

void hdf5_number_attribute(Hdf5Writer *writer, const char *path, const char *name, const double *numbers,
                           int64_t count) {
    write_attribute(writer, path, name, H5T_NATIVE_DOUBLE, numbers, (hsize_t)count);
}

void hdf5_label_integer(Hdf5Writer *writer, const char *name, int64_t value) {
    write_attribute(writer, "/", name, H5T_NATIVE_INT64, &value, 1);
}

bool hdf5_link(Hdf5Writer *writer, const char *path, const char *target) {
    write_parents(writer, path);
    return !writer->error && H5Lexists(writer->file, path, H5P_DEFAULT) <= 0 &&
           hdf5_check(writer, H5Lcreate_soft(target, writer->file, path, H5P_DEFAULT, H5P_DEFAULT)) >= 0;
}

const char *hdf5_finish(Hdf5Writer *writer) {
    if (writer->file >= 0 && hdf5_check(writer, H5Fclose(writer->file)) < 0)
        hdf5_forgo_clean_up();
    arena_destroy(writer->handles);
    return writer->error && writer->error[0] ? writer->error : NULL;
}
