#include "io/hdf5_file.h"

#include "core/path.h"
#include "io/hdf5_links.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void close_id(void *id) {
    H5Idec_ref(*(hid_t *)id);
}

hid_t hdf5_owned(Arena *arena, hid_t id) {
    if (id >= 0)
        arena_defer(arena, close_id, arena_copy(arena, &id, sizeof id));
    return id;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *text) {
    if (depth == 0)
        snprintf(text, HDF5_ERROR_BYTES, "%s", error->desc);
    return 0;
}

const char *hdf5_copy_last_error(char text[HDF5_ERROR_BYTES]) {
    snprintf(text, HDF5_ERROR_BYTES, "the HDF5 library gave no reason");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, text);
    char *system = strstr(text, "error message = '");
    char *cause = system ? strchr(system, '\'') + 1 : text;
    cause[strcspn(cause, system ? "'" : "\n")] = 0;
    if (strstr(cause, "already open for write"))
        return "a program is writing it, or died while it was; once none is, h5clear -s unmarks the file";
    if (strstr(cause, "bad version number") || strstr(cause, "superblock version"))
        return "it has a layout from a newer HDF5 than this build's " H5_PACKAGE_VERSION
               "; write it without libver='latest', or build gradpipe with that HDF5";
    return cause;
}

const char *hdf5_last_error(Arena *arena) {
    char text[HDF5_ERROR_BYTES];
    return text_format(arena, "%s", hdf5_copy_last_error(text));
}

hid_t hdf5_memory_type(Arena *arena, gp_dtype dtype, const char *real_name, const char *imag_name) {
    const hid_t native[] = {H5T_NATIVE_UINT8, H5T_NATIVE_INT32, H5T_NATIVE_INT64, H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    hid_t part = native[gp_real_dtype(dtype)];
    if (!gp_is_complex(dtype))
        return part;
    hid_t pair = hdf5_owned(arena, H5Tcreate(H5T_COMPOUND, (size_t)gp_dtype_size(dtype)));
    H5Tinsert(pair, real_name, 0, part);
    H5Tinsert(pair, imag_name, H5Tget_size(part), part);
    return pair;
}

bool hdf5_recognise(const char *name) {
    return path_is_file(name) && H5Fis_hdf5(name) > 0;
}

/* A file that is still marked as a SWMR writer's opens only for a SWMR reader. Others are not opened so, as the library
 * would then read the missing end of one as zeros. */
hid_t hdf5_open_id(const char *name) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true); /* reading needs no lock, and Lustre and NFS may have none */
    hid_t id = H5Fopen(name, H5F_ACC_RDONLY, access);
    char text[HDF5_ERROR_BYTES];
    if (id < 0 && strstr(hdf5_copy_last_error(text), "h5clear"))
        id = H5Fopen(name, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access);
    const hid_t errors = H5Eget_current_stack(); /* which the next call would clear */
    H5Pclose(access);
    H5Eset_current_stack(errors);
    return id;
}

Hdf5File *hdf5_open(Arena *arena, const char *name, const char **why) {
    FILE *probe = fopen(name, "rb");
    *why = !probe ? strerror(errno) : !path_is_file(name) ? "it is a directory" : NULL;
    if (probe)
        fclose(probe);
    if (!*why && !hdf5_recognise(name))
        *why = "it is not an HDF5 or NeXus file";
    if (*why)
        return NULL;
    Hdf5File file = {arena, text_format(arena, "%s", name), hdf5_owned(arena, hdf5_open_id(name))};
    if (file.id < 0)
        *why = hdf5_last_error(arena);
    return file.id < 0 ? NULL : arena_copy(arena, &file, sizeof file);
}

gp_entry hdf5_entry(const Hdf5File *file, const char *path) {
    Arena *scratch = arena_create(file->arena);
    const Hdf5Object object = hdf5_open_object(scratch, file, path);
    const H5I_type_t type = object.id < 0 ? H5I_BADID : H5Iget_type(object.id);
    arena_destroy(scratch);
    return type == H5I_GROUP     ? GP_GROUP
           : type == H5I_DATASET ? GP_DATASET
           : object.broken       ? GP_BROKEN_LINK
                                 : GP_NOTHING;
}

bool hdf5_is_same_object(const Hdf5File *file, const char *path, const char *other_path) {
    Arena *scratch = arena_create(file->arena);
    H5G_stat_t a, b; /* the newer calls differ between versions of the library */
    const bool same = H5Gget_objinfo(hdf5_open_object(scratch, file, path).id, ".", true, &a) >= 0 &&
                      H5Gget_objinfo(hdf5_open_object(scratch, file, other_path).id, ".", true, &b) >= 0 &&
                      memcmp(a.fileno, b.fileno, sizeof a.fileno) == 0 && memcmp(a.objno, b.objno, sizeof a.objno) == 0;
    arena_destroy(scratch);
    return same;
}

int hdf5_rank(const Hdf5File *file, const char *path) {
    Arena *scratch = arena_create(file->arena);
    const hid_t space = hdf5_owned(scratch, H5Dget_space(hdf5_open_object(scratch, file, path).id));
    const int rank = space < 0 ? -1 : H5Sget_simple_extent_ndims(space);
    arena_destroy(scratch);
    return rank;
}

const char *hdf5_why_broken(const Hdf5File *file, const char *path) {
    Arena *scratch = arena_create(file->arena);
    const char *why = text_format(file->arena, "%s", hdf5_open_object(scratch, file, path).why);
    arena_destroy(scratch);
    return why;
}

typedef struct {
    char *names; /* each with its NUL */
    size_t room, bytes;
} Listing;

/* It allocates nothing, as running out of memory would jump past the library's own cleaning up. */
static herr_t list_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    Listing *listing = context;
    const size_t bytes = strlen(name) + 1;
    if (listing->bytes + bytes <= listing->room)
        memcpy(listing->names + listing->bytes, name, bytes);
    listing->bytes += bytes;
    return 0;
}

const char *const *hdf5_members(const Hdf5File *file, Arena *arena, const char *group) {
    Arena *scratch = arena_create(arena);
    const hid_t id = hdf5_open_object(scratch, file, group).id;
    Listing listing = {0};
    H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, list_member, &listing);
    listing = (Listing){NEW_ARRAY(arena, char, listing.bytes + 1), listing.bytes};
    H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, list_member, &listing);
    arena_destroy(scratch);
    VECTOR(const char *) paths = {0};
    for (const char *name = listing.names; *name; name += strlen(name) + 1)
        PUSH(arena, paths, text_format(arena, "%s%s%s", group, text_ends_with(group, "/") ? "" : "/", name));
    PUSH(arena, paths, NULL);
    return paths.items;
}

typedef struct {
    char **pointers;
    hssize_t count;
} LibraryStrings;

static void free_strings(void *resource) {
    const LibraryStrings *strings = resource;
    for (hssize_t i = 0; i < strings->count; i++)
        H5free_memory(strings->pointers[i]);
}

/* Strings are of fixed or of variable length, and neither can be read as the other. */
static const char **read_texts(Arena *arena, Arena *scratch, hid_t object, bool is_attribute) {
    hid_t stored = hdf5_owned(scratch, is_attribute ? H5Aget_type(object) : H5Dget_type(object));
    hssize_t count =
        H5Sget_simple_extent_npoints(hdf5_owned(scratch, is_attribute ? H5Aget_space(object) : H5Dget_space(object)));
    bool variable = H5Tis_variable_str(stored) > 0;
    size_t size = variable ? sizeof(char *) : H5Tget_size(stored);
    if (H5Tget_class(stored) != H5T_STRING || count < 0 || (double)count * (double)size > 1 << 26)
        return NULL;
    char *raw = arena_alloc(scratch, (size_t)count * size);
    char **pointers = (char **)raw;
    if (variable)
        arena_defer(scratch, free_strings, NEW_WITH(scratch, LibraryStrings, pointers, count));
    hid_t type = hdf5_owned(scratch, H5Tget_native_type(stored, H5T_DIR_DEFAULT));
    if ((is_attribute ? H5Aread(object, type, raw) : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, raw)) < 0)
        return NULL;
    const char **texts = NEW_ARRAY(arena, const char *, count + 1);
    for (size_t i = 0; i < (size_t)count; i++) {
        const char *text = !variable ? raw + i * size : pointers[i] ? pointers[i] : "";
        texts[i] = text_copy(arena, text, variable ? strlen(text) : strnlen(text, size));
    }
    return texts;
}

const char *const *hdf5_texts(const Hdf5File *file, Arena *arena, const char *path, const char *attribute) {
    Arena *scratch = arena_create(arena);
    const Hdf5Object object = hdf5_open_object(scratch, file, path);
    const hid_t id = attribute ? hdf5_owned(scratch, H5Aopen(object.id, attribute, H5P_DEFAULT)) : object.id;
    const char **texts = id < 0 ? NULL : read_texts(arena, scratch, id, attribute != NULL);
    if (texts)
        hdf5_note_files(object.file);
    arena_destroy(scratch);
    return texts;
}

const char *hdf5_text(const Hdf5File *file, Arena *arena, const char *path, const char *attribute) {
    const char *const *texts = hdf5_texts(file, arena, path, attribute);
    return texts ? texts[0] : NULL;
}
