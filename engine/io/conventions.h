/* The attributes by which the CF conventions pack a variable and mark its missing values. Where the conventions leave
 * room, they are read as netCDF4-python reads them. */
#ifndef IO_CONVENTIONS_H
#define IO_CONVENTIONS_H

#include "core/readable.h"
#include "gradpipe_op.h"

enum { MOST_ATTRIBUTE_NUMBERS = 8 };

typedef struct {
    /* Returns how many numbers the attribute has; 0 if it is absent, too long, or text. */
    int (*numbers)(const void *variable, const char *name, double values[MOST_ATTRIBUTE_NUMBERS]);
    const void *variable;
    int bits;             /* of a stored element */
    bool is_signed;       /* as an integer */
    bool marked_unsigned; /* by _Unsigned */
    bool is_netcdf;       /* what was never written then holds netCDF's default fill value */
} Attributes;

/* All but `scale` and `offset` is in terms of stored values, after `wrap`. */
typedef struct {
    double wrap; /* is added to what is stored negative */
    int missing_count;
    double missing[2 * MOST_ATTRIBUTE_NUMBERS];
    double least, greatest;
    double scale, offset;
    bool change_values; /* else integers stay so, and a missing one is an error, as they have no NaN */
} Conventions;

/* `dtype` is that of the stored values. With `as_floats`, plain integers too are to become floats. */
Conventions conventions_read(const Attributes *attributes, gp_dtype dtype, bool as_floats);

/* Floats at `precision`, unpacked, with NaN for what is missing. Doubles in a file must reach it as float64. */
const Readable *conventions_apply(Arena *arena, const Readable *stored, const Conventions *conventions,
                                  gp_dtype precision);

#endif
