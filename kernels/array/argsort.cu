/* The one file that includes CUB, which compiles slowly. All elements are sorted by value, and then stably by row. */
#include "array/argsort.h"
#include "common/launch.cuh"

#include <cub/device/device_radix_sort.cuh>

CUDA_KERNEL(argsort, ArgsortArgs) {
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
