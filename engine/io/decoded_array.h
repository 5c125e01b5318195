/* An array whose planes a format decodes. The planes of a request are shared among threads. */
#ifndef IO_DECODED_ARRAY_H
#define IO_DECODED_ARRAY_H

#include "core/readable.h"
#include "gradpipe_op.h"

const Readable *decoded_array(Arena *arena, const char *name, const gp_planes *planes);

#endif
