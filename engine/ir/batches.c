#include "ir/batches.h"

#include "core/hash.h"
#include "ir/leaves.h"

#include <assert.h>

enum { ROUNDS = 6, FEWEST_BITS = 6 };

int64_t batches_size_at(const Batches *batches, int64_t step) {
    assert(batches->size >= 1 && step >= 0);
    const int64_t left = batches_item_count(batches) - step % batches_per_epoch(batches) * batches->size;
    return MIN(left, batches->size);
}

static int64_t shard_start(const Batches *batches, int64_t size, int64_t shard) {
    const int64_t count = batches_shard_count(batches);
    const int64_t longer = size % count;
    const int64_t start =
        batches->shard_size ? shard * batches->shard_size : shard * (size / count) + MIN(shard, longer);
    return MIN(start, size);
}

/* Returns how many there are. */
static int list_sizes(const Batches *batches, int64_t sizes[BATCH_KINDS]) {
    const int64_t items = batches_item_count(batches);
    const int64_t shards = batches_shard_count(batches);
    const int64_t full = batches->shard_size ? batches->shard_size : batches->size;
    const int64_t cuts = batches->shard_size ? 1 : shards;
    const int64_t found[] = {(full + cuts - 1) / cuts, full / cuts, (items % full + cuts - 1) / cuts,
                             items % full / cuts};
    int count = 0;
    for (int i = 0; i < BATCH_KINDS; i++)
        if (found[i] > 0 && (count == 0 || found[i] < sizes[count - 1]))
            sizes[count++] = found[i];
    return count;
}

int64_t batches_size(const Batches *batches, BatchKind kind) {
    int64_t sizes[BATCH_KINDS] = {0};
    return kind < list_sizes(batches, sizes) ? sizes[kind] : 0;
}

int batches_kinds(const Batches *batches) {
    return list_sizes(batches, (int64_t[BATCH_KINDS]){0});
}

Shard batches_shard(const Batches *batches, int64_t step, int64_t shard) {
    const int64_t size = batches_size_at(batches, step);
    const int64_t first = shard_start(batches, size, shard);
    Shard found = {first, shard_start(batches, size, shard + 1) - first};
    while (found.size > 0 && batches_size(batches, found.kind) != found.size)
        found.kind++;
    assert(found.kind < BATCH_KINDS);
    return found;
}

Batches batches_in_rounds(const Batches *batches, int64_t count) {
    assert(!batches->shards);
    Batches rounds = *batches;
    if (count > 1) {
        rounds.size *= count;
        rounds.shards = count;
        rounds.shard_size = batches->size;
    }
    return rounds;
}

gp_value *batches_item(const Batches *batches, BatchKind kind) {
    gp_type type = {GP_INT64, 1, {batches_size(batches, kind)}};
    return graph_slot(gp_owner(batches->items), SLOT_ITEM, 0, &type, false);
}

/* Where a random permutation of `count` things sends one of them: a Feistel network on the next power of two,
 * repeated until it lands inside (Black and Rogaway, 2002). Narrower networks are visibly not uniform. */
static int64_t permuted(uint64_t key, int64_t count, int64_t place) {
    assert(place >= 0 && place < count); /* or the walk might never come back inside */
    int bits = count > 1 << FEWEST_BITS ? 64 - __builtin_clzll((uint64_t)count - 1) : FEWEST_BITS;
    int half = bits / 2;
    uint64_t low_mask = (1ULL << half) - 1;
    uint64_t high_mask = (1ULL << (bits - half)) - 1;
    do {
        uint64_t low = (uint64_t)place & low_mask;
        uint64_t high = (uint64_t)place >> half;
        for (uint64_t round = 0; round < ROUNDS; round += 2) {
            low = (low + hash_mix(key + (round << 32) + high)) & low_mask;
            high = (high + hash_mix(key + ((round + 1) << 32) + low)) & high_mask;
        }
        place = (int64_t)(high << half | low);
    } while (place >= count);
    return place;
}

static int64_t shuffled(const Batches *batches, uint64_t key, int64_t place) {
    const int64_t count = batches_item_count(batches);
    const int64_t block = batches->block;
    const int64_t span = batches->span;
    if (block == 0)
        return permuted(key, count, place);
    const int64_t first = place - place % span;
    const int64_t blocks = count / block;
    place = first + permuted(hash_number(key, (uint64_t)first), MIN(count - first, span), place - first);
    return place / block < blocks ? permuted(key, blocks, place / block) * block + place % block : place;
}

void batches_places(const Batches *batches, int64_t step, int64_t *places) {
    int64_t per_epoch = batches_per_epoch(batches);
    int64_t first = step % per_epoch * batches->size;
    int64_t size = batches_size_at(batches, step);
    uint64_t key = hash_number(batches->key, (uint64_t)(step / per_epoch));
    for (int64_t i = 0; i < size; i++)
        places[i] = batches->shuffled ? shuffled(batches, key, first + i) : first + i;
}
