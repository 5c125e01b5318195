/* The one file that includes CUB, which compiles slowly. */
#include "array/argsort.h"
#include "common/launch.cuh"

#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

static __device__ int64_t first_of_line(const ArgsortArgs &sort, int64_t line) {
    return line / sort.inner * sort.length * sort.inner + line % sort.inner;
}

static __device__ void store(const ArgsortArgs &sort, int64_t first, int64_t rank, int64_t place) {
    sort.order[first + rank * sort.inner] = place;
    sort_copy(sort.dtype, sort.sorted, first + rank * sort.inner, sort.values, first + place * sort.inner);
}

/* Each element goes after those of its line that are less, or equal and earlier. */
static void sort_by_counting(const gp_stream *stream, const ArgsortArgs sort) {
    for_each(stream, sort.outer * sort.length * sort.inner, [=] __device__(int64_t i) {
        const int64_t own = i / sort.inner % sort.length, first = i - own * sort.inner;
        const uint64_t key = sort_key(&sort, i);
        int rank = 0;
        for (int other = 0; other < sort.length; other++) {
            const uint64_t other_key = sort_key(&sort, first + other * sort.inner);
            rank += other_key < key || (other_key == key && other < own);
        }
        store(sort, first, rank, own);
    });
}

/* Neighbouring lines share sectors of memory. Their blocks run at the same time, so they meet in the L2 cache. */
template <int THREADS, int ITEMS>
static __global__ void __launch_bounds__(THREADS) sort_line(const __grid_constant__ ArgsortArgs sort) {
    using BlockSort = cub::BlockRadixSort<uint32_t, THREADS, ITEMS, uint16_t, THREADS <= 128 ? 5 : 4>;
    __shared__ typename BlockSort::TempStorage storage;
    const int64_t first = first_of_line(sort, blockIdx.x);
    uint32_t keys[ITEMS];
    uint16_t places[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        places[i] = threadIdx.x * ITEMS + i;
        keys[i] = places[i] < sort.length ? uint32_t(sort_key(&sort, first + places[i] * sort.inner)) : UINT32_MAX;
    }
    BlockSort(storage).SortBlockedToStriped(keys, places);
    for (int i = 0; i < ITEMS; i++)
        if (threadIdx.x + i * THREADS < sort.length)
            store(sort, first, threadIdx.x + i * THREADS, places[i]);
}

template <int THREADS, int ITEMS>
static bool sort_if_it_fits(const gp_stream *stream, const ArgsortArgs &sort) {
    if (sort.length <= THREADS * ITEMS)
        sort_line<THREADS, ITEMS><<<unsigned(sort.outer * sort.inner), THREADS, 0, cuda_stream(stream)>>>(sort);
    return sort.length <= THREADS * ITEMS;
}

static bool sort_in_blocks(const gp_stream *stream, const ArgsortArgs &sort) {
    return sort_if_it_fits<64, 7>(stream, sort) || sort_if_it_fits<128, 7>(stream, sort) ||
           sort_if_it_fits<128, 15>(stream, sort) || sort_if_it_fits<256, 16>(stream, sort) ||
           sort_if_it_fits<512, LONGEST_IN_BLOCK / 512>(stream, sort);
}

/* All elements are sorted by value, and then stably by line. */
static void sort_by_radix(const gp_stream *stream, const ArgsortArgs sort) {
    const int64_t lines = sort.outer * sort.inner, total = lines * sort.length, words = argsort_array_bytes(&sort) / 8;
    uint64_t *memory = static_cast<uint64_t *>(sort.workspace);
    cub::DoubleBuffer<uint64_t> keys(memory, memory + words), places(memory + 2 * words, memory + 3 * words);
    auto sort_by_keys = [&](int bits) {
        size_t room = size_t(argsort_table_bytes(&sort));
        return cub::DeviceRadixSort::SortPairs(memory + 4 * words, room, keys, places, total, 0, bits,
                                               cuda_stream(stream));
    };

    for_each(stream, total, [=] __device__(int64_t i) {
        memory[i] = sort_key(&sort, first_of_line(sort, i / sort.length) + i % sort.length * sort.inner);
        memory[2 * words + i] = i;
    });
    cudaError_t status = sort_by_keys(8 * int(gp_dtype_size(sort.dtype)));
    if (lines > 1 && status == cudaSuccess) {
        uint64_t *line_numbers = keys.Current(), *sorted = places.Current();
        for_each(stream, total, [=] __device__(int64_t i) { line_numbers[i] = sorted[i] / sort.length; });
        status = sort_by_keys(64 - __builtin_clzll(lines));
    }
    const uint64_t *sorted = places.Current();
    const gp_reporter reporter = stream->reporter;
    for_each(stream, total, [=] __device__(int64_t i) {
        store(sort, first_of_line(sort, i / sort.length), i % sort.length, sorted[i] % sort.length);
        if (i == 0 && status != cudaSuccess)
            gp_report(reporter, status);
    });
}

CUDA_KERNEL(argsort, ArgsortArgs) {
    if (args->outer * args->inner == 0)
        return;
    if (args->length <= LONGEST_COUNTED)
        sort_by_counting(stream, *args);
    else if (sorts_in_blocks(args))
        sort_in_blocks(stream, *args);
    else
        sort_by_radix(stream, *args);
}

/* Tile by tile, so that the scattered writes to a sector meet in the L2 cache. */
CUDA_KERNEL(unsort, ArgsortArgs) {
    const ArgsortArgs sort = *args;
    const int64_t lanes = lesser(sort.inner, SORT_LANES), across = divide_up(sort.inner, SORT_LANES);
    for_each(stream, sort_tiles(args) * sort.length * lanes, [=] __device__(int64_t i) {
        const int64_t tile = i / lanes / sort.length, lane = tile % across * SORT_LANES + i % lanes;
        const int64_t first = tile / across * sort.length * sort.inner + lane;
        const int64_t from = first + i / lanes % sort.length * sort.inner;
        if (lane < sort.inner)
            sort_copy(sort.dtype, sort.values, first + sort.order[from] * sort.inner, sort.sorted, from);
    });
}
