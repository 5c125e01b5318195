/* NumPy's .npy files: a magic, a version, and a header that is a Python dict of descr, fortran_order and shape. */
#include "gradpipe_op.h"

#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";

/* By gp_stored. */
static const char *const CODES[] = {"i1", "u1", "i2", "u2", "i4",  "f2", "f4", "f8",
                                    "u4", "i8", "b1", "c8", "c16", "u8", NULL};

static bool is_npy(gp_graph *graph, gp_file *file) {
    int64_t size;
    const char *bytes = gp_file_bytes(file, &size);
    return size >= 12 && memcmp(bytes, MAGIC, strlen(MAGIC)) == 0;
}

static const char *value_of(gp_graph *graph, const gp_file *file, const char *header, const char *key) {
    const char *found = strstr(header, key), *colon = found ? strchr(found, ':') : NULL;
    if (!colon)
        gp_fail(graph, "%s is damaged: its header has no %s", gp_file_name(file), key);
    return colon + 1 + strspn(colon + 1, " ");
}

static const char *read_header(gp_graph *graph, const gp_file *file, int64_t *end) {
    int64_t size, length = 0;
    const uint8_t *bytes = (const uint8_t *)gp_file_bytes(file, &size);
    const int start = bytes[6] == 1 ? 10 : 12;
    for (int i = start - 1; i >= 8; i--)
        length = length << 8 | bytes[i];
    if (bytes[6] > 3 || (*end = start + length) > size || length > 1 << 20)
        gp_fail(graph, "%s is cut short, or has an unknown version of the .npy format", gp_file_name(file));
    return gp_printf(graph, "%.*s", (int)length, (const char *)bytes + start);
}

static void read_shape(gp_graph *graph, const gp_file *file, const char *text, gp_layout *layout) {
    char *rest = (char *)text + (*text == '(');
    while (*rest >= '0' && *rest <= '9' && layout->rank < GP_MAX_RANK) {
        layout->shape[layout->rank++] = strtoll(rest, &rest, 10);
        rest += strspn(rest, "L, ");
    }
    if (*text != '(' || *rest != ')')
        gp_fail(graph, "%s is damaged, or has more than %d axes", gp_file_name(file), GP_MAX_RANK);
}

static void read_dtype(gp_graph *graph, const gp_file *file, const char *text, gp_layout *layout) {
    const char *descr = *text == '\'' ? gp_printf(graph, "%.*s", (int)strcspn(text + 1, "'"), text + 1) : "of a record";
    while (CODES[layout->stored] && !(descr[0] && strcmp(descr + 1, CODES[layout->stored]) == 0))
        layout->stored++;
    if (!CODES[layout->stored])
        gp_fail(graph, "%s has the dtype %.20s, which cannot be read; save it as floats or integers",
                gp_file_name(file), descr);
    layout->big_endian = descr[0] == '>';
}

static void read_npy(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    gp_layout given = {0};
    const char *header = read_header(graph, file, &given.offset);
    read_dtype(graph, file, value_of(graph, file, header, "'descr'"), &given);
    read_shape(graph, file, value_of(graph, file, header, "'shape'"), &given);
    const bool is_transposed = *value_of(graph, file, header, "'fortran_order'") == 'T';
    gp_layout layout = given;
    int reversed[GP_MAX_RANK] = {0};
    for (int axis = 0; is_transposed && axis < given.rank; axis++) {
        reversed[axis] = given.rank - 1 - axis;
        layout.shape[axis] = given.shape[reversed[axis]];
    }
    gp_value *data = gp_file_array(file, &layout);
    gp_set_result(call, 0, is_transposed ? gp_transpose(data, reversed) : data);
}

const gp_format NPY_READER = {
    .op = {"npy", "An array of bools, integers, floats or complex numbers, from numpy.save.",
           .parameters = (const gp_parameter[]){{0}}, (const gp_output[]){{"data", "the array"}, {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_npy,
    .read = read_npy,
};
