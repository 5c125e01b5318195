#include "io/netcdf_file.h"

#include "core/type.h"
#include "io/conventions.h"
#include "io/hdf5_file.h"
#include "io/netcdf_library.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

bool netcdf_recognise(const PlainFile *bytes) {
    const int version = bytes->size >= 4 && memcmp(bytes->bytes, "CDF", 3) == 0 ? bytes->bytes[3] : 0;
    return version == 1 || version == 2 || version == 5;
}

struct NetcdfFile {
    NetcdfLibrary library;
    int id;
    Arena *arena;
    const char *name, **members;
    char *room; /* after the end of a short file, or NULL */
};

enum { ROOM = 1 << 16 };

typedef struct {
    Readable readable;
    const NetcdfFile *file;
    int id;
} NetcdfVariable;

static void close_file(void *resource) {
    const NetcdfFile *file = resource;
    file->library.nc_close(file->id);
}

static void list_members(NetcdfFile *file) {
    int count = 0;
    file->library.nc_inq_nvars(file->id, &count);
    file->members = NEW_ARRAY(file->arena, const char *, count + 1);
    for (int id = 0, listed = 0; id < count; id++) {
        char name[NC_MAX_NAME + 1];
        nc_type type;
        if (file->library.nc_inq_var(file->id, id, name, &type, NULL, NULL, NULL) == NC_NOERR && type != NC_CHAR)
            file->members[listed++] = text_format(file->arena, "/%s", name);
    }
}

/* From memory, because the library reads the missing end of a file on disk as zeros. It takes the header in blocks
 * that may pass the end of a file with little data, so such a file gets a second try with room after it. */
static int open_bytes(NetcdfFile *file, const PlainFile *bytes) {
    enum { LONGEST_COPIED = 1 << 24 };
    const size_t size = (size_t)bytes->size;
    const int status = file->library.nc_open_mem("classic", NC_NOWRITE, size, (void *)bytes->bytes, &file->id);
    if (status <= 0 || size > LONGEST_COPIED)
        return status;
    char *copy = memcpy(arena_alloc(file->arena, size + ROOM), bytes->bytes, size);
    file->room = memset(copy + size, 0xFF, ROOM); /* zeros would pass for the end of a header */
    return file->library.nc_open_mem("classic", NC_NOWRITE, size + ROOM, copy, &file->id);
}

const NetcdfFile *netcdf_open(Arena *arena, const char *name, const PlainFile *bytes, const char **why) {
    NetcdfFile *file = NEW_WITH(arena, NetcdfFile, .arena = arena, .name = name);
    const char *unloaded = netcdf_load(arena, &file->library);
    if (unloaded) {
        *why = text_format(arena, "it is classic netCDF, which needs the netCDF library: %s", unloaded);
        return NULL;
    }
    const int status = open_bytes(file, bytes);
    if (status != NC_NOERR) {
        *why = text_format(arena, "its classic netCDF header is damaged or cut short (%s)",
                           file->library.nc_strerror(status));
        return NULL;
    }
    arena_defer(arena, close_file, file);
    list_members(file);
    return file;
}

const char *const *netcdf_members(const NetcdfFile *file) {
    return file->members;
}

static int read_window(const NetcdfVariable *variable, const Window *window, double *out) {
    size_t start[GP_MAX_RANK], count[GP_MAX_RANK];
    ptrdiff_t step[GP_MAX_RANK];
    for (int axis = 0; axis < variable->readable.type.rank; axis++) {
        start[axis] = (size_t)window->start[axis];
        count[axis] = (size_t)window->count[axis];
        step[axis] = window->step[axis];
    }
    hdf5_lock(); /* this library is not thread-safe either */
    const int status =
        variable->file->library.nc_get_vars_double(variable->file->id, variable->id, start, count, step, out);
    hdf5_unlock();
    return status;
}

static void place_piece(const gp_type *type, const Piece *piece, const double *values, const ReadRequest *request) {
    const int64_t length = type->rank ? piece->window.count[type->rank - 1] : 1;
    int64_t index[GP_MAX_RANK] = {0};
    do {
        int64_t to = 0;
        for (int axis = 0; axis < type->rank; axis++)
            to = to * request->shape[axis] + piece->to[axis] + index[axis];
        for (int64_t i = 0; i < length; i++)
            element_store_real(type->dtype, request->out, to + i, *values++);
    } while (box_next_row(type->rank, piece->window.count, index));
}

static bool read_pieces(const Readable *readable, ReadRequest *request) {
    const NetcdfVariable *variable = (const NetcdfVariable *)readable;
    for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
        const gp_type box = type_make(GP_FLOAT64, readable->type.rank, piece->window.count);
        double *values = malloc((size_t)type_bytes(&box) + 1);
        const int status = values ? read_window(variable, &piece->window, values) : NC_ENOMEM;
        if (status == NC_NOERR)
            place_piece(&readable->type, piece, values, request);
        free(values);
        if (status != NC_NOERR)
            return request_fail(request, "%s", variable->file->library.nc_strerror(status));
    }
    return true;
}

static int attribute_numbers(const void *owner, const char *name, double values[MOST_ATTRIBUTE_NUMBERS]) {
    const NetcdfVariable *variable = owner;
    const NetcdfFile *file = variable->file;
    size_t count;
    const bool found = file->library.nc_inq_att(file->id, variable->id, name, NULL, &count) == NC_NOERR &&
                       count <= MOST_ATTRIBUTE_NUMBERS &&
                       file->library.nc_get_att_double(file->id, variable->id, name, values) == NC_NOERR;
    return found ? (int)count : 0;
}

/* The first two versions of the format have no unsigned types, only this attribute. */
static bool is_marked_unsigned(const NetcdfVariable *variable) {
    const NetcdfFile *file = variable->file;
    char text[8] = "";
    size_t length;
    return file->library.nc_inq_att(file->id, variable->id, "_Unsigned", NULL, &length) == NC_NOERR &&
           length < sizeof text &&
           file->library.nc_get_att_text(file->id, variable->id, "_Unsigned", text) == NC_NOERR &&
           strcasecmp(text, "true") == 0;
}

/* An element that lies in the room after the file changes with what that holds. */
static bool is_in_file(const NetcdfVariable *variable, const Window *element) {
    double seen[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (variable->file->room)
            memset(variable->file->room, i, ROOM);
        if (read_window(variable, element, &seen[i]) != NC_NOERR)
            return false;
    }
    return seen[0] == seen[1] || (isnan(seen[0]) && isnan(seen[1]));
}

static const char *describe(NetcdfVariable *variable, const char *path, gp_dtype precision, nc_type *stored) {
    const NetcdfFile *file = variable->file;
    gp_type *type = &variable->readable.type;
    int dimensions[GP_MAX_RANK];
    if (file->library.nc_inq_varid(file->id, path + 1, &variable->id) != NC_NOERR ||
        file->library.nc_inq_var(file->id, variable->id, NULL, stored, &type->rank, NULL, NULL) != NC_NOERR)
        return "its name is damaged";
    if (type->rank > GP_MAX_RANK)
        return "its rank is beyond the limit of 16";
    file->library.nc_inq_var(file->id, variable->id, NULL, NULL, NULL, dimensions, NULL);
    type->dtype = *stored == NC_FLOAT    ? precision
                  : *stored == NC_DOUBLE ? GP_FLOAT64
                  : *stored >= NC_UINT   ? GP_INT64
                                         : GP_INT32;
    Window last;
    for (int axis = 0; axis < type->rank; axis++) {
        size_t length = 0;
        file->library.nc_inq_dimlen(file->id, dimensions[axis], &length);
        type->shape[axis] = (int64_t)length;
        last.start[axis] = type->shape[axis] - 1;
        last.step[axis] = last.count[axis] = 1;
    }
    if (!type_within_limits(type))
        return "it is beyond the limit of 2^40 elements";
    return gp_size(type) == 0 || is_in_file(variable, &last) ? NULL : "the file is cut short";
}

const Readable *netcdf_variable(const NetcdfFile *file, const char *path, gp_dtype precision, bool as_floats,
                                const char **why) {
    NetcdfVariable *variable =
        NEW_WITH(file->arena, NetcdfVariable,
                 {.name = text_format(file->arena, "%s in %s", path, file->name), .read = read_pieces}, file);
    nc_type stored;
    if ((*why = describe(variable, path, precision, &stored)))
        return NULL;
    size_t size = 0;
    file->library.nc_inq_type(file->id, stored, NULL, &size);
    const gp_dtype dtype = variable->readable.type.dtype;
    const Attributes attributes = {attribute_numbers,
                                   variable,
                                   .bits = 8 * (int)size,
                                   .is_signed = stored <= NC_INT || stored == NC_INT64,
                                   .marked_unsigned = is_marked_unsigned(variable),
                                   .is_netcdf = true};
    if (!gp_is_inexact(dtype) && (int64_t)size < gp_dtype_size(dtype))
        variable->readable.count_bits = attributes.bits;
    const Conventions conventions = conventions_read(&attributes, dtype, as_floats);
    return conventions_apply(file->arena, &variable->readable, &conventions, precision);
}
