/* The netCDF library, which is loaded at first use, as it brings many others with it. It is not thread-safe, so its
 * callers take hdf5_lock where a reader's thread may be at work. */
#ifndef IO_NETCDF_LIBRARY_H
#define IO_NETCDF_LIBRARY_H

#include "core/library.h"

#include <netcdf.h>
#include <netcdf_mem.h>

#define NETCDF_FUNCTIONS(X)                                                                                            \
    X(nc_open_mem)                                                                                                     \
    X(nc_create)                                                                                                       \
    X(nc_close)                                                                                                        \
    X(nc_strerror)                                                                                                     \
    X(nc_inq_nvars)                                                                                                    \
    X(nc_inq_varid)                                                                                                    \
    X(nc_inq_var)                                                                                                      \
    X(nc_inq_dimlen)                                                                                                   \
    X(nc_inq_type)                                                                                                     \
    X(nc_inq_att)                                                                                                      \
    X(nc_get_att_double)                                                                                               \
    X(nc_get_att_text)                                                                                                 \
    X(nc_get_vars_double)                                                                                              \
    X(nc_set_fill) X(nc_def_dim) X(nc_def_var) X(nc_put_att_text) X(nc_enddef) X(nc_put_var) X(nc_put_vara)

typedef struct {
    NETCDF_FUNCTIONS(LIBRARY_POINTER)
} NetcdfLibrary;

/* Returns NULL, or why it cannot be loaded. */
static inline const char *netcdf_load(Arena *arena, NetcdfLibrary *library) {
    static const char *const functions[] = {NETCDF_FUNCTIONS(LIBRARY_NAME) NULL};
    return library_load(arena, NETCDF_LIBRARY, NETCDF_DIRECTORY, functions, library);
}

#endif
