/* The one file that includes CUB, which compiles slowly. */
#include "array/argsort.h"
#include "common/launch.cuh"

#include <cub/device/device_radix_sort.cuh>

/* Rows up to this long, such as a batch's indices, are quicker to sort by counting. */
constexpr int LONGEST_COUNTED = 64;

/* Each element goes after those of its row that are less, or equal and earlier. */
static void sort_by_counting(const gp_stream *stream, const ArgsortArgs sort) {
    for_each(stream, sort.rows * sort.length, [=] __device__(int64_t i) {
        const int64_t own = i % sort.length, first = i - own;
        const uint64_t key = sort_key(&sort, i);
        int rank = 0;
        for (int other = 0; other < sort.length; other++) {
            const uint64_t other_key = sort_key(&sort, first + other);
            rank += other_key < key || (other_key == key && other < own);
        }
        sort.order[first + rank] = own;
    });
}

/* All elements are sorted by value, and then stably by row. */
static void sort_by_radix(const gp_stream *stream, const ArgsortArgs *args) {
    const ArgsortArgs sort = *args;
    const int64_t total = sort.rows * sort.length, words = argsort_array_bytes(args) / 8;
    uint64_t *memory = static_cast<uint64_t *>(sort.workspace);
    cub::DoubleBuffer<uint64_t> keys(memory, memory + words), places(memory + 2 * words, memory + 3 * words);
    auto sort_by_keys = [&](int bits) {
        size_t room = size_t(argsort_table_bytes(args));
        return cub::DeviceRadixSort::SortPairs(memory + 4 * words, room, keys, places, total, 0, bits,
                                               cuda_stream(stream));
    };

    for_each(stream, total, [=] __device__(int64_t i) { memory[i] = sort_key(&sort, i), memory[2 * words + i] = i; });
    cudaError_t status = sort_by_keys(64);
    if (sort.rows > 1 && status == cudaSuccess) {
        uint64_t *rows = keys.Current(), *sorted = places.Current();
        for_each(stream, total, [=] __device__(int64_t i) { rows[i] = sorted[i] / sort.length; });
        status = sort_by_keys(64 - __builtin_clzll(sort.rows));
    }
    const uint64_t *sorted = places.Current();
    const gp_reporter reporter = stream->reporter;
    for_each(stream, total, [=] __device__(int64_t i) {
        sort.order[i] = sorted[i] % sort.length;
        if (i == 0 && status != cudaSuccess)
            gp_report(reporter, status);
    });
}

CUDA_KERNEL(argsort, ArgsortArgs) {
    if (args->length <= LONGEST_COUNTED)
        sort_by_counting(stream, *args);
    else
        sort_by_radix(stream, args);
}
