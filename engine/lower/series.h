/* The files of a folder or a pattern as one input. Each is read as it would be alone, and their data are stacked. */
#ifndef LOWER_SERIES_H
#define LOWER_SERIES_H

#include "lower/lowering.h"

Term series_open(Lowering *lowering, const Definition *input, const char *path, gp_dtype dtype, bool converts);

#endif
