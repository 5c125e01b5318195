#include "io/hdf5_storage.h"

#include "core/path.h"
#include "io/hdf5_read.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *check_filters(Arena *arena, hid_t creation) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        const H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, &(unsigned){0}, &(size_t){0}, NULL, sizeof name, name, NULL);
        name[strcspn(name, ";")] = 0; /* some go on with an address */
        if (!filter_make_available(filter))
            return text_format(
                arena,
                "it is compressed with the filter '%s' (%d), which is not installed; get the plugin, as from the "
                "hdf5plugin package, and set HDF5_PLUGIN_PATH to its folder",
                name, filter);
    }
    return NULL;
}

static int64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

/* ---- Values in raw files ---- */

/* The library looks under HDF5_EXTFILE_PREFIX, or else in the working directory. Writers mean the file's own folder. */
static const char *raw_folder(Arena *arena, const Hdf5File *file, const char *name) {
    const char *asked = getenv("HDF5_EXTFILE_PREFIX");
    if (asked && asked[0])
        return hdf5_prefix_folder(arena, file, asked);
    const char *beside = path_directory(arena, file->name);
    char target[PATH_MAX];
    if (!path_is_file(path_join(arena, beside, name)) && realpath(file->name, target))
        beside = path_directory(arena, target);
    return path_is_file(path_join(arena, beside, name)) ? beside : "";
}

static const char *check_raw_files(Dataset *dataset, const Hdf5File *file, hid_t creation) {
    Arena *arena = dataset->arena;
    hsize_t left = (hsize_t)gp_size(&dataset->readable.type) * H5Tget_size(dataset->stored_type);
    for (int i = 0; left > 0 && i < H5Pget_external_count(creation); i++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t bytes = 0;
        H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, &offset, &bytes);
        if (!dataset->raw_folder && name[0] != '/')
            dataset->raw_folder = raw_folder(arena, file, name);
        const char *path = path_join(arena, dataset->raw_folder, name);
        bytes = MIN(bytes, left);
        left -= bytes;
        if (file_size(path) < offset + (int64_t)bytes)
            return text_format(arena, "its values are in the external file '%s', which is %s", name,
                               path_is_file(path) ? "cut short" : "missing; put it beside the HDF5 file");
        if (file->note)
            file->note(file->context, path);
    }
    return NULL;
}

/* ---- Values in the file itself ---- */

bool hdf5_has_chosen_fill(hid_t creation) {
    H5D_fill_value_t fill = H5D_FILL_VALUE_DEFAULT;
    H5Pfill_value_defined(creation, &fill);
    return fill == H5D_FILL_VALUE_USER_DEFINED;
}

/* The library checks a file's length on opening it, but not that of one which a SWMR writer has left open. */
static bool ends_early(const Dataset *dataset, const Hdf5Object *object, const hsize_t *chunk) {
    const gp_type *type = &dataset->readable.type;
    unsigned intent = 0;
    H5Fget_intent(object->file->id, &intent);
    if (!(intent & H5F_ACC_SWMR_READ))
        return false;
    haddr_t address = H5Dget_offset(object->id);
    hsize_t bytes = H5Dget_storage_size(object->id);
    hsize_t last[H5S_MAX_RANK];
    for (int axis = 0; chunk && axis < type->rank; axis++)
        last[axis] = ((hsize_t)type->shape[axis] - 1) / chunk[axis] * chunk[axis];
    if (chunk)
        H5Dget_chunk_info_by_coord(object->id, last, &(unsigned){0}, &address, &bytes);
    return address != HADDR_UNDEF && (int64_t)(address + bytes) > file_size(object->file->name);
}

static const char *check_written(Dataset *dataset, Arena *scratch, const Hdf5Object *object, hid_t creation) {
    const gp_type *type = &dataset->readable.type;
    hsize_t chunk[H5S_MAX_RANK];
    const bool chunked =
        H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, H5S_MAX_RANK, chunk) == type->rank;
    hsize_t expected = 1;
    hsize_t written = 0;
    for (int axis = 0; chunked && axis < type->rank; axis++) {
        expected *= ((hsize_t)type->shape[axis] + chunk[axis] - 1) / chunk[axis];
        (H5Pget_nfilters(creation) > 0 ? dataset->readable.chunk : dataset->plain_chunk)[axis] = (int64_t)chunk[axis];
    }
    if (chunked)
        H5Dget_num_chunks(object->id, hdf5_owned(scratch, H5Dget_space(object->id)), &written);
    else
        written = H5Dget_storage_size(object->id) > 0;
    if (written < expected)
        dataset->filters.count = 0; /* only the library fills the gaps */
    if (written < expected && !hdf5_has_chosen_fill(creation))
        dataset->gaps = "some or all of its values were never written; was the acquisition interrupted?";
    return ends_early(dataset, object, chunked ? chunk : NULL) ? "the file is cut short" : NULL;
}

const char *hdf5_check_storage(Dataset *dataset, Arena *scratch, const Hdf5Object *object, hid_t creation) {
    const char *why = check_filters(dataset->arena, creation);
    if (why || gp_size(&dataset->readable.type) == 0)
        return why;
    return H5Pget_external_count(creation) > 0 ? check_raw_files(dataset, object->file, creation)
                                               : check_written(dataset, scratch, object, creation);
}

/* Goes through the chunks that `selection` touches, from this axis on. */
static bool chunks_are_written(hid_t id, hid_t selection, int rank, const hsize_t *chunk, hsize_t *corner, int axis) {
    hsize_t low[H5S_MAX_RANK], high[H5S_MAX_RANK];
    if (axis == rank) {
        for (int i = 0; i < rank; i++)
            high[i] = corner[i] + chunk[i] - 1;
        hsize_t bytes = 0;
        return H5Sselect_intersect_block(selection, corner, high) == 0 ||
               (H5Dget_chunk_storage_size(id, corner, &bytes) >= 0 && bytes > 0);
    }
    bool written = H5Sget_select_bounds(selection, low, high) >= 0;
    for (hsize_t place = low[axis] / chunk[axis]; written && place <= high[axis] / chunk[axis]; place++) {
        corner[axis] = place * chunk[axis];
        written = chunks_are_written(id, selection, rank, chunk, corner, axis + 1);
    }
    return written;
}

bool hdf5_is_written(const Dataset *dataset, hid_t selection) {
    if (!dataset->gaps)
        return true;
    Arena *scratch = arena_create(dataset->arena);
    const int rank = dataset->readable.type.rank;
    const hid_t id = hdf5_owned(scratch, hdf5_open_dataset(dataset));
    hsize_t chunk[H5S_MAX_RANK], corner[H5S_MAX_RANK];
    const bool written = H5Pget_chunk(hdf5_owned(scratch, H5Dget_create_plist(id)), H5S_MAX_RANK, chunk) == rank &&
                         chunks_are_written(id, selection, rank, chunk, corner, 0);
    arena_destroy(scratch);
    return written;
}
