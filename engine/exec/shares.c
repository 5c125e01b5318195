#include "exec/shares.h"

#include "device/staging.h"

Shares shares_create(Arena *arena, Device *device, const Ranks *ranks, int64_t bytes, int64_t rounds) {
    const int64_t stride = roundup(howmany(bytes, ranks->count), SHARE_ALIGNMENT);
    Shares shares = {ranks, stride, MIN(stride * ranks->rank, bytes), MIN(stride * (ranks->rank + 1), bytes)};
    if (ranks->count > 1)
        shares.whole = staging_allocate(device, arena, MAX((1 + rounds) * ranks->count * stride, 1));
    if (shares.whole)
        shares.incoming = shares.whole + ranks->count * stride;
    return shares;
}

void shares_exchange(const Shares *s, int64_t round) {
    ranks_all_to_all(s->ranks, s->whole, s->incoming + round * s->ranks->count * s->stride, s->stride);
}

const char *shares_received(const Shares *s, int64_t round, int from) {
    return s->incoming + (round * s->ranks->count + from) * s->stride;
}

void shares_gather(const Shares *s) {
    ranks_gather(s->ranks, s->whole, s->stride);
}
