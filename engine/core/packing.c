#include "core/packing.h"

#include <string.h>

int64_t packed_size(Packing packing, gp_dtype dtype) {
#define SIZE(name, Stored, Wide) [name] = sizeof(Stored),
    static const int64_t sizes[] = {PACKINGS(SIZE)};
    return packing == UNPACKED ? gp_dtype_size(dtype) : sizes[packing];
}

void unpack_row(Packing packing, int64_t size, const void *from, int64_t step, int64_t count, void *to) {
#define WIDEN(name, Stored, Wide)                                                                                      \
    for (int64_t i = 0; packing == (name) && i < count; i++)                                                           \
        ((Wide *)to)[i] = (Wide)((const Stored *)from)[i * step];
    PACKINGS(WIDEN)
    if (packing == UNPACKED && step == 1)
        memcpy(to, from, (size_t)(count * size));
    for (int64_t i = 0; packing == UNPACKED && step != 1 && i < count; i++)
        memcpy((char *)to + i * size, (const char *)from + i * step * size, (size_t)size);
}
