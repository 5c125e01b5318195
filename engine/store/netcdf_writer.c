/* Writes classic netCDF: version 2, or version 5 if a variable passes 4 GiB. */
#include "store/netcdf_writer.h"

#include "core/path.h"
#include "core/type.h"
#include "io/hdf5_file.h"
#include "io/netcdf_library.h"
#include "ir/graph.h"

enum { VALUE, LAT, LON, VARIABLES, DIMENSIONS, UNITS };

static const gp_type *port_type(const gp_call *call, int port) {
    return gp_type_of(gp_port(call, port));
}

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
    const int rank = variable_type(call).rank;
    const int count = rank + variable_count(call);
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

static void load_library(const gp_call *call, NetcdfLibrary *library) {
    const char *why = netcdf_load(gp_graph_of(call)->scratch, library);
    if (why)
        gp_fail(gp_graph_of(call), "writing netCDF needs the netCDF library: %s", why);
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
    for (int port = LAT; port <= LON; port++) {
        const int64_t length = gp_given(call, port) ? type.shape[type.rank - 2 + port - LAT] : 0;
        if (length && (port_type(call, port)->rank != 1 || port_type(call, port)->shape[0] != length))
            gp_fail(graph, "'%s' must have shape [%lld], not %s", gp_op_of(call)->parameters[port].name,
                    (long long)length, gp_shape_text(gp_port(call, port)));
    }
    check_names(call);
    load_library(call, &(NetcdfLibrary){0});
}

typedef struct {
    NetcdfLibrary library;
    const gp_call *call;
    int id;
    int status;         /* the first failure */
    int first_variable; /* the coordinates come before it */
} Writer;

static void note(Writer *w, int status) {
    if (w->status == NC_NOERR)
        w->status = status;
}

static void define_variable(Writer *w, const char *name, int rank, const int *dimensions, const char *units) {
    const nc_type stored = port_type(w->call, VALUE)->dtype == GP_FLOAT32 ? NC_FLOAT : NC_DOUBLE;
    int variable = 0;
    note(w, w->library.nc_def_var(w->id, name, stored, rank, dimensions, &variable));
    if (units)
        note(w, w->library.nc_put_att_text(w->id, variable, "units", strlen(units), units));
}

static void write_header(Writer *w) {
    const gp_call *call = w->call;
    const gp_type type = variable_type(call);
    int dimensions[GP_MAX_RANK];
    note(w, w->library.nc_set_fill(w->id, NC_NOFILL, &(int){0}));
    for (int axis = 0; axis < type.rank; axis++)
        note(w, w->library.nc_def_dim(w->id, dimension_name(call, axis), (size_t)type.shape[axis], &dimensions[axis]));
    for (int port = LAT; port <= LON; port++) {
        const int axis = type.rank - 2 + port - LAT;
        if (gp_given(call, port))
            define_variable(w, dimension_name(call, axis), 1, &dimensions[axis],
                            port == LAT ? "degrees_north" : "degrees_east");
    }
    for (int i = 0; i < variable_count(call); i++)
        define_variable(w, variable_name(call, i), type.rank, dimensions,
                        gp_given(call, UNITS) ? gp_texts_setting(call, UNITS)[i] : NULL);
    note(w, w->library.nc_enddef(w->id));
    for (int port = LAT; port <= LON; port++)
        if (gp_given(call, port))
            note(w, w->library.nc_put_var(w->id, w->first_variable++, gp_port_data(call, port, 0)));
}

/* A row of the value is one of several variables, or a row of the only one. */
static void write_row(Writer *w, int64_t row, const void *data) {
    const gp_type *type = port_type(w->call, VALUE);
    size_t start[GP_MAX_RANK] = {(size_t)row};
    size_t count[GP_MAX_RANK] = {1};
    for (int axis = 1; axis < type->rank; axis++)
        count[axis] = (size_t)type->shape[axis];
    hdf5_lock();
    if (variable_count(w->call) > 1)
        note(w, w->library.nc_put_var(w->id, w->first_variable + (int)row, data));
    else
        note(w, w->library.nc_put_vara(w->id, w->first_variable, start, count, data));
    hdf5_unlock();
}

static const char *write_netcdf(gp_call *call, const char *path) {
    Arena *scratch = gp_graph_of(call)->scratch;
    const gp_type type = variable_type(call);
    Writer w = {.call = call};
    load_library(call, &w.library);
    const int version = type_bytes(&type) > UINT32_MAX - 4 ? NC_64BIT_DATA : NC_64BIT_OFFSET;
    path = path_join(scratch, ".", path); /* or it might be taken for a URL */
    hdf5_lock();
    const int created = w.library.nc_create(path, NC_CLOBBER | version, &w.id);
    hdf5_unlock();
    if (created != NC_NOERR)
        return w.library.nc_strerror(created);
    write_header(&w);
    for (int64_t row = 0; row < port_type(call, VALUE)->shape[0] && w.status == NC_NOERR; row++) {
        const void *data = gp_written_row(call, row);
        if (data)
            write_row(&w, row, data);
        else
            note(&w, NC_EINVAL);
    }
    hdf5_lock();
    note(&w, w.library.nc_close(w.id));
    hdf5_unlock();
    return w.status == NC_NOERR ? NULL : w.library.nc_strerror(w.status);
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
