/* For the readers of scans, tilt series and CF attributes. The bytes describe a sound HDF5 file with odd contents, as
 * damaged bytes would mostly test the HDF5 library. */
#include "targets.h"

#include "io/hdf5_file.h"

#include <math.h>

enum { MOST_ELEMENTS = 512 };

typedef struct {
    const uint8_t *next, *end;
} Bytes;

static unsigned take(Bytes *bytes, unsigned choices) {
    return bytes->next < bytes->end ? *bytes->next++ % choices : 0;
}

#define CHOOSE(bytes, list) ((list)[take(bytes, COUNT_OF(list))])

static const char *const PATHS[] = {"/exchange/data",
                                    "/exchange/data_white",
                                    "/exchange/data_dark",
                                    "/exchange/theta",
                                    "/measurement/instrument/detector/pixel_size_x",
                                    "/measurement/instrument/objective/resolution",
                                    "/entry/instrument/detector/data",
                                    "/entry/instrument/detector/image_key",
                                    "/entry/instrument/detector/image_key_control",
                                    "/entry/instrument/detector/x_pixel_size",
                                    "/entry/instrument/other/image_key",
                                    "/entry/sample/rotation_angle",
                                    "/entry/data/rotation_angle",
                                    "/entry/data/theta",
                                    "/entry/definition",
                                    "/tilt_series",
                                    "/tilt_angles",
                                    "/entry",
                                    "/a b"};
static const char *const ATTRIBUTES[] = {"units",      "axes",       "NX_class",      "scale_factor",
                                         "add_offset", "_FillValue", "missing_value", "DIMENSION_LIST"};
static const char *const WORDS[] = {"degree", "rad", "y:theta:x", "theta:y:x", "x:y", "um", "m", "NXtomo", "", "\xff"};
static const double NUMBERS[] = {0, 1, 2, 3, -1, 0.5, 90, 1e300, NAN, INFINITY, 4e9};

/* A dataset, or with `attribute` an attribute of what is at the path. */
static void add_array(Arena *arena, Bytes *bytes, hid_t file, const char *path, const char *attribute) {
    const hid_t text = hdf5_owned(arena, H5Tcopy(H5T_C_S1));
    H5Tset_size(text, take(bytes, 2) ? H5T_VARIABLE : 9);
    const hid_t types[] = {H5T_IEEE_F32LE,
                           H5T_STD_U16BE,
                           H5T_IEEE_F64BE,
                           H5T_STD_I8LE,
                           H5T_STD_U64LE,
                           text,
                           hdf5_memory_type(arena, GP_COMPLEX64, "r", "i")};
    const hid_t type = CHOOSE(bytes, types), links = hdf5_owned(arena, H5Pcreate(H5P_LINK_CREATE));
    const hid_t options = hdf5_owned(arena, H5Pcreate(H5P_DATASET_CREATE));
    const int rank = (int)take(bytes, 5);
    hsize_t shape[4], chunk[4], count = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= shape[axis] = take(bytes, 5);
        chunk[axis] = shape[axis] > 1 ? 1 + take(bytes, (unsigned)shape[axis]) : 1;
    }
    if (rank > 0 && count > 0 && take(bytes, 2)) {
        H5Pset_chunk(options, rank, chunk);
        H5Pset_shuffle(options);
        H5Pset_deflate(options, 1);
    }
    H5Pset_create_intermediate_group(links, true);

    double numbers[2 * MOST_ELEMENTS] = {0};
    const char *words[MOST_ELEMENTS];
    char fixed[MOST_ELEMENTS][9] = {{0}};
    for (hsize_t i = 0; i < count; i++) {
        numbers[i] = i < 8 ? CHOOSE(bytes, NUMBERS) : (double)i;
        words[i] = i < 2 && type == text ? CHOOSE(bytes, WORDS) : "";
        memcpy(fixed[i], words[i], strlen(words[i]));
    }
    const hid_t space = hdf5_owned(arena, H5Screate_simple(rank, shape, NULL));
    const hid_t memory = type == text || H5Tget_class(type) == H5T_COMPOUND ? type : H5T_NATIVE_DOUBLE;
    const void *data = type != text ? (void *)numbers : H5Tis_variable_str(text) > 0 ? (void *)words : fixed;
    if (attribute)
        H5Awrite(hdf5_owned(arena, H5Acreate_by_name(file, path, attribute, type, space, H5P_DEFAULT, H5P_DEFAULT,
                                                     H5P_DEFAULT)),
                 memory, data);
    else
        H5Dwrite(hdf5_owned(arena, H5Dcreate2(file, path, type, space, links, options, H5P_DEFAULT)), memory, H5S_ALL,
                 H5S_ALL, H5P_DEFAULT, data);
}

void fuzz_hdf5(const uint8_t *data, size_t size) {
    jmp_buf exhausted;
    Arena *arena = arena_create_root(&exhausted);
    hdf5_borrow(arena);
    const hid_t file = hdf5_owned(arena, H5Fcreate(FUZZED_FILE, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    for (Bytes bytes = {data, data + size}; bytes.next < bytes.end;) {
        const char *path = CHOOSE(&bytes, PATHS);
        const unsigned kind = take(&bytes, 4);
        if (kind == 3)
            H5Lcreate_soft(CHOOSE(&bytes, PATHS), file, path, H5P_DEFAULT, H5P_DEFAULT);
        else
            add_array(arena, &bytes, file, path, kind == 2 ? CHOOSE(&bytes, ATTRIBUTES) : NULL);
    }
    arena_destroy(arena);
    obey(GP_DESCRIBE_FILE);
}
