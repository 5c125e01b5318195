#include "array/argsort.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sort_by_insertion(SortEntry *line, int64_t length) {
    for (int64_t next = 1; next < length; next++) {
        const SortEntry entry = line[next];
        int64_t at = next;
        for (; at > 0 && line[at - 1].key > entry.key; at--)
            line[at] = line[at - 1];
        line[at] = entry;
    }
}

/* Least significant digit first. qsort is not stable, and would allocate. */
static void sort_by_radix(SortEntry *line, SortEntry *spare, int64_t length) {
    uint64_t differing = 0;
    for (int64_t i = 1; i < length; i++)
        differing |= line[i].key ^ line[0].key;
    SortEntry *from = line, *to = spare;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        int64_t starts[DIGITS + 1] = {0};
        for (int64_t i = 0; i < length; i++)
            starts[(from[i].key >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t i = 0; i < length; i++)
            to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
        SortEntry *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != line)
        memcpy(line, from, (size_t)length * sizeof *line);
}

typedef struct {
    int64_t first; /* element */
    int64_t lanes;
} Tile;

static Tile tile_at(const ArgsortArgs *args, int64_t index) {
    const int64_t across = divide_up(args->inner, SORT_LANES), lane = index % across * SORT_LANES;
    return (Tile){index / across * args->length * args->inner + lane, lesser(SORT_LANES, args->inner - lane)};
}

static void sort_tile(const ArgsortArgs args, Tile tile, SortEntry *entries) {
    const int64_t length = args.length;
    for (int64_t k = 0; k < length; k++)
        for (int64_t lane = 0; lane < tile.lanes; lane++)
            entries[lane * length + k] = (SortEntry){sort_key(&args, tile.first + k * args.inner + lane), k};
    for (int64_t lane = 0; lane < tile.lanes; lane++) {
        if (length <= LONGEST_COUNTED)
            sort_by_insertion(entries + lane * length, length);
        else
            sort_by_radix(entries + lane * length, entries + tile.lanes * length, length);
    }
    for (int64_t k = 0; k < length; k++) {
        for (int64_t lane = 0; lane < tile.lanes; lane++) {
            const int64_t first = tile.first + lane, place = entries[lane * length + k].place;
            args.order[first + k * args.inner] = place;
            sort_copy(args.dtype, args.sorted, first + k * args.inner, args.values, first + place * args.inner);
        }
    }
}

static bool is_worth_threads(const ArgsortArgs *args) {
    return args->outer * args->length * args->inner > 16384;
}

CPU_KERNEL(argsort, ArgsortArgs) {
    const int64_t tiles = sort_tiles(args), workers = lesser(tiles, SORT_WORKERS);
#pragma omp parallel for if (is_worth_threads(args))
    for (int64_t worker = 0; worker < workers; worker++)
        for (int64_t tile = worker * tiles / workers; tile < (worker + 1) * tiles / workers; tile++)
            sort_tile(*args, tile_at(args, tile),
                      (SortEntry *)args->workspace + worker * sort_entries_per_worker(args));
}

CPU_KERNEL(unsort, ArgsortArgs) {
    const ArgsortArgs sort = *args;
#pragma omp parallel for if (is_worth_threads(args))
    for (int64_t index = 0; index < sort_tiles(&sort); index++) {
        const Tile tile = tile_at(&sort, index);
        for (int64_t k = 0; k < sort.length; k++) {
            for (int64_t first = tile.first; first < tile.first + tile.lanes; first++) {
                const int64_t from = first + k * sort.inner;
                sort_copy(sort.dtype, sort.values, first + sort.order[from] * sort.inner, sort.sorted, from);
            }
        }
    }
}
