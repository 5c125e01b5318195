/* Writes classic netCDF: version 2, or version 5 if a variable passes 4 GiB. The layout is a header and then plain
 * big-endian arrays, so writing needs no library, and works in builds that have none. */
#include "common/ports.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { VALUE, LAT, LON, VARIABLES, DIMENSIONS, UNITS };
enum { TYPE_CHAR = 2, TYPE_FLOAT = 5, TYPE_DOUBLE = 6, DIMENSION_LIST = 10, VARIABLE_LIST = 11, ATTRIBUTE_LIST = 12 };

static int variable_count(const gp_call *call) {
    return gp_given(call, VARIABLES) ? gp_count(call, VARIABLES) : 1;
}

/* Of one variable. */
static gp_type variable_type(const gp_call *call) {
    gp_type type = *port_type(call, VALUE);
    if (variable_count(call) > 1)
        memmove(type.shape, type.shape + 1, (size_t)--type.rank * sizeof *type.shape);
    return type;
}

static const char *variable_name(const gp_call *call, int variable) {
    return gp_given(call, VARIABLES) ? gp_texts_setting(call, VARIABLES)[variable] : "value";
}

static const char *dimension_name(const gp_call *call, int axis) {
    const int rank = variable_type(call).rank;
    if (axis < gp_count(call, DIMENSIONS))
        return gp_texts_setting(call, DIMENSIONS)[axis];
    return axis == rank - 1 && gp_given(call, LON)   ? "lon"
           : axis == rank - 2 && gp_given(call, LAT) ? "lat"
                                                     : gp_printf(gp_graph_of(call), "dim_%d", axis);
}

static void check_names(const gp_call *call) {
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789-.";
    const int rank = variable_type(call).rank, count = rank + variable_count(call);
    const char **names = gp_allocate(gp_graph_of(call), (size_t)count * sizeof *names);
    for (int i = 0; i < count; i++) {
        const char *name = names[i] = i < rank ? dimension_name(call, i) : variable_name(call, i - rank);
        if (name[strspn(name, ALLOWED)] || strchr("-.", name[0]) || strlen(name) > 256)
            gp_fail(gp_graph_of(call), "'%s' cannot be a name in netCDF; use letters, digits and _", name);
        for (int k = 0; k < i; k++)
            if (strcmp(names[k], name) == 0)
                gp_fail(gp_graph_of(call), "the name '%s' is used twice", name);
    }
}

static void check(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type *whole = port_type(call, VALUE);
    const char *shape = gp_shape_text(gp_port(call, VALUE));
    if (whole->rank == 0 || gp_size(whole) == 0)
        gp_fail(graph, "this format holds an array with no empty axis, not shape %s", shape);
    if (variable_count(call) != 1 && variable_count(call) != whole->shape[0])
        gp_fail(graph, "'variables' has %d names, but they count along the first axis of %s", variable_count(call),
                shape);
    if (gp_given(call, UNITS) && gp_count(call, UNITS) != variable_count(call))
        gp_fail(graph, "'units' must have one text for each of the %d variables", variable_count(call));
    const gp_type type = variable_type(call);
    if (gp_count(call, DIMENSIONS) > type.rank || type.rank < (gp_given(call, LAT) ? 2 : gp_given(call, LON)))
        gp_fail(graph, "each variable has %d axes, too few for these dimensions and coordinates", type.rank);
    for (int port = LAT; port <= LON; port++)
        if (gp_given(call, port))
            expect_rows(call, port, type.shape[type.rank - 2 + port - LAT], 0);
    check_names(call);
}

static void to_big_endian(void *to, const void *from, int64_t size, int64_t count) {
    const int64_t flip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 0 : size - 1;
    for (int64_t i = 0; i < size * count; i++)
        ((char *)to)[i] = ((const char *)from)[i ^ flip];
}

typedef struct {
    const gp_call *call;
    Growing bytes;
    int count_size; /* 4 or 8, by the version */
    int64_t offset; /* of the next variable's data */
} Header;

static void add_integer(Header *h, int64_t value, int size) {
    char bytes[8];
    to_big_endian(bytes, &value, sizeof value, 1);
    growing_add(&h->bytes, bytes + 8 - size, (size_t)size);
}

static void add_list(Header *h, int tag, int64_t count) {
    add_integer(h, count ? tag : 0, 4), add_integer(h, count, h->count_size);
}

static void add_text(Header *h, const char *text) {
    add_integer(h, (int64_t)strlen(text), h->count_size);
    growing_add(&h->bytes, text, strlen(text));
    add_integer(h, 0, (int)(-strlen(text) % 4));
}

static void add_variable(Header *h, const char *name, int first_axis, int rank, const char *units) {
    const gp_type type = variable_type(h->call);
    int64_t bytes = gp_dtype_size(type.dtype);
    add_text(h, name), add_integer(h, rank, h->count_size);
    for (int axis = first_axis; axis < first_axis + rank; axis++)
        add_integer(h, axis, h->count_size), bytes *= type.shape[axis];
    add_list(h, ATTRIBUTE_LIST, units != NULL);
    if (units)
        add_text(h, "units"), add_integer(h, TYPE_CHAR, 4), add_text(h, units);
    add_integer(h, type.dtype == GP_FLOAT32 ? TYPE_FLOAT : TYPE_DOUBLE, 4);
    add_integer(h, bytes, h->count_size), add_integer(h, h->offset, 8);
    h->offset += bytes;
}

static Growing header_of(const gp_call *call, int64_t first_offset) {
    const gp_type type = variable_type(call);
    const bool large = gp_size(&type) * gp_dtype_size(type.dtype) > UINT32_MAX - 4;
    Header h = {call, {gp_graph_of(call)}, large ? 8 : 4, first_offset};
    growing_add(&h.bytes, large ? "CDF\5" : "CDF\2", 4);
    add_integer(&h, 0, h.count_size); /* records */
    add_list(&h, DIMENSION_LIST, type.rank);
    for (int axis = 0; axis < type.rank; axis++)
        add_text(&h, dimension_name(call, axis)), add_integer(&h, type.shape[axis], h.count_size);
    add_list(&h, ATTRIBUTE_LIST, 0);
    add_list(&h, VARIABLE_LIST, gp_given(call, LAT) + gp_given(call, LON) + variable_count(call));
    for (int port = LAT, axis = type.rank - 2; port <= LON; port++, axis++)
        if (gp_given(call, port))
            add_variable(&h, dimension_name(call, axis), axis, 1, port == LAT ? "degrees_north" : "degrees_east");
    for (int i = 0; i < variable_count(call); i++)
        add_variable(&h, variable_name(call, i), 0, type.rank,
                     gp_given(call, UNITS) ? gp_texts_setting(call, UNITS)[i] : NULL);
    return h.bytes;
}

static bool write_reals(FILE *file, const char *reals, int64_t size, int64_t count) {
    enum { AT_ONCE = 4096 };
    char block[AT_ONCE * sizeof(double)];
    for (int64_t first = 0; reals && first < count; first += AT_ONCE) {
        const int64_t taken = count - first < AT_ONCE ? count - first : AT_ONCE;
        to_big_endian(block, reals + first * size, size, taken);
        if (fwrite(block, (size_t)size, (size_t)taken, file) != (size_t)taken)
            return false;
    }
    return reals != NULL;
}

static const char *write_netcdf(gp_call *call, const char *path) {
    const gp_type *type = port_type(call, VALUE);
    const int64_t size = gp_dtype_size(type->dtype);
    const Growing header = header_of(call, (int64_t)header_of(call, 0).used);
    FILE *file = fopen(path, "wb");
    if (!file)
        return strerror(errno);
    bool ok = fwrite(header.data, 1, header.used, file) == header.used;
    for (int port = LAT; ok && port <= LON; port++)
        ok = !gp_given(call, port) ||
             write_reals(file, gp_port_data(call, port, 0), size, gp_size(port_type(call, port)));
    for (int64_t row = 0; ok && row < type->shape[0]; row++)
        ok = write_reals(file, gp_written_row(call, row), size, gp_size(type) / type->shape[0]);
    const int error = errno;
    return fclose(file) != 0 ? strerror(errno) : ok ? NULL : strerror(error);
}

const gp_format NETCDF_WRITER = {
    .op = {"netcdf", "A classic netCDF file of one variable, or of several on the same grid.",
           .parameters =
               (const gp_parameter[]){
                   [VALUE] = {"value", "the variable; if several are named, its first axis counts them",
                              .accepts = GP_FLOATS},
                   [LAT] = {"lat", "of the last axis but one, in degrees", .optional = true, .accepts = GP_FLOATS},
                   [LON] = {"lon", "of the last axis, in degrees", .optional = true, .accepts = GP_FLOATS},
                   [VARIABLES] = {"variables", "their names; 'value' by default", GP_TEXTS, .optional = true},
                   [DIMENSIONS] = {"dimensions", "names for a variable's first axes", GP_TEXTS, .optional = true},
                   [UNITS] = {"units", "of each variable", GP_TEXTS, .optional = true},
                   {0}},
           .build = check},
    .extensions = (const char *const[]){".nc", ".cdf", NULL},
    .write = write_netcdf,
    .writes_rows = true,
};
