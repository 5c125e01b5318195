/* Integers that a file stores narrower than their dtype. They are widened as late as they can be. */
#ifndef CORE_PACKING_H
#define CORE_PACKING_H

#include "gradpipe_op.h"

typedef enum { UNPACKED, PACKED_INT8, PACKED_UINT8, PACKED_INT16, PACKED_UINT16, PACKED_UINT32 } Packing;

/* The packing, the stored type and the wide one. */
#define PACKINGS(X)                                                                                                    \
    X(PACKED_INT8, int8_t, int32_t)                                                                                    \
    X(PACKED_UINT8, uint8_t, int32_t)                                                                                  \
    X(PACKED_INT16, int16_t, int32_t)                                                                                  \
    X(PACKED_UINT16, uint16_t, int32_t)                                                                                \
    X(PACKED_UINT32, uint32_t, int64_t)

int64_t packed_size(Packing packing, gp_dtype dtype); /* of an element, in bytes */
/* Copies every `step`-th element, widening it. `size` is that of an element that is not packed. */
void unpack_row(Packing packing, int64_t size, const void *from, int64_t step, int64_t count, void *to);

#endif
