/* Classic netCDF files, through the netCDF library, which is loaded at first use. netCDF-4 files are HDF5. */
#ifndef IO_NETCDF_FILE_H
#define IO_NETCDF_FILE_H

#include "core/readable.h"
#include "io/plain_file.h"

typedef struct NetcdfFile NetcdfFile;

bool netcdf_recognise(const PlainFile *bytes);

/* Functions that can fail return NULL and set `*why`. */
const NetcdfFile *netcdf_open(Arena *arena, const char *name, const PlainFile *bytes, const char **why);
const char *const *netcdf_members(const NetcdfFile *file); /* "/name" for each variable of numbers; NULL ends them */
/* One of those, with the CF conventions applied; see conventions_read. */
const Readable *netcdf_variable(const NetcdfFile *file, const char *path, gp_dtype precision, bool as_floats,
                                const char **why);

#endif
