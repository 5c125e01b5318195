/* A reduction among ranks, of tensors that have one layout. Each rank gets the same share of the bytes of every one,
 * reduces those in an order of its own choice, and gives the result to all. So what a rank sends, receives and reduces
 * does not grow with their number. MPI's own reductions would not keep the order. */
#ifndef EXEC_SHARES_H
#define EXEC_SHARES_H

#include "comm/ranks.h"
#include "device/device.h"

enum { SHARE_ALIGNMENT = 256 };

typedef struct {
    const Ranks *ranks;
    int64_t stride;     /* between two ranks' shares */
    int64_t start, end; /* of this rank's, which may be empty */
    /* Staging memory; NULL on one rank. `whole` holds this rank's tensor, and later the result. */
    char *whole, *incoming;
} Shares;

/* `rounds` is how many tensors of each rank can wait to be reduced. A lack of memory is the device's error. */
Shares shares_create(Arena *arena, Device *device, const Ranks *ranks, int64_t bytes, int64_t rounds);
void shares_exchange(const Shares *shares, int64_t round); /* sends `whole` */
const char *shares_received(const Shares *shares, int64_t round, int from);
void shares_gather(const Shares *shares); /* once each rank has put its share of the result in `whole` */

#endif
