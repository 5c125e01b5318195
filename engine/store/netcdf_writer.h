/* Unlike the formats in ops/, it needs a library that the engine loads at first use. */
#ifndef STORE_NETCDF_WRITER_H
#define STORE_NETCDF_WRITER_H

#include "gradpipe_op.h"

extern const gp_format NETCDF_WRITER;

#endif
