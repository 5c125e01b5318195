#include "array/argsort.h"

typedef struct {
    uint64_t key;
    int64_t place;
} Entry;

static void merge(const Entry *from, Entry *to, int64_t start, int64_t middle, int64_t end) {
    for (int64_t left = start, right = middle, out = start; out < end; out++)
        to[out] = right == end || (left < middle && from[left].key <= from[right].key) ? from[left++] : from[right++];
}

/* A bottom-up merge sort: qsort is not stable, and would allocate. */
CPU_KERNEL(argsort, ArgsortArgs) {
    const int64_t length = args->length, total = args->rows * length;
    Entry *from = args->workspace, *to = from + total;
    for (int64_t i = 0; i < total; i++)
        from[i] = (Entry){sort_key(args, i), i % length};
    for (int64_t run = 1; run < length; run *= 2) {
        int64_t pairs = divide_up(length, 2 * run);
#pragma omp parallel for if (total > 16384)
        for (int64_t pair = 0; pair < args->rows * pairs; pair++) {
            int64_t row = pair / pairs * length, start = pair % pairs * 2 * run;
            merge(from + row, to + row, start, lesser(start + run, length), lesser(start + 2 * run, length));
        }
        Entry *merged = to;
        to = from, from = merged;
    }
    for (int64_t i = 0; i < total; i++)
        args->order[i] = from[i].place;
}
