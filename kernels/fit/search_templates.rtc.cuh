/* The first steps for the templates of search_planes.rtc.cuh. */
#ifndef KERNELS_SEARCH_TEMPLATES_RTC_CUH
#define KERNELS_SEARCH_TEMPLATES_RTC_CUH

#include "fit/search.rtc.cuh"
#include "fit/search_pairs.rtc.h"

/* Templates are [pair, FIELDS, NZ, NY, ROW], with x = 0 in column LEFT. So what the reach covers of a row is one run,
 * and can be written as whole sectors: a part of one costs a read of the rest. */
constexpr int PLANES = FIELDS * NZ, SECTOR = 4, ROW = (NX + SECTOR - 1) / SECTOR * SECTOR, LEFT = NX - 1 - RADIUS;

/* Rotates a pair and transforms it along z, in two stages so that many threads fit. Blocks count [pair, y]; the tile is
 * [FIELDS, NZ, ROW]. Lines beyond the reach are not written. */
extern "C" __global__ void __launch_bounds__(PAIR_THREADS, 1024 / PAIR_THREADS)
    prepare_pairs(const __grid_constant__ PairArgs given) {
    constexpr int A = LINE_RADIX_Z, B = NZ / A;
    PairArgs args = given;
    const auto offset = [](int i, int n) { return i > RADIUS ? i - n : i; };
    const int pair = blockIdx.y, y = offset(blockIdx.x, NY), room = *args.reach - y * y;
    args.grid = {{NX, NY, NZ}};
    if (blockIdx.x == NY / 2 && threadIdx.x < 3)
        pole_change(&given, pair, threadIdx.x);
    if (room < 0)
        return;
    const int last = min(int(sqrtf(room)), RADIUS), width = min(2 * last + 1, NX), depth = min(2 * last + 1, NZ);
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < width * depth; item += PAIR_THREADS) {
        const int x = last - int(item % width), z = last - int(item / width);
        Complex fields[FIELDS], *place = (Complex *)tile + (z < 0 ? z + NZ : z) * ROW + LEFT + x;
        if (x * x + z * z > room)
            continue;
        rotated_fields(&args, pair, {{x, y, z}}, fields);
#pragma unroll
        for (int field = 0; field < FIELDS; field++)
            place[field * NZ * ROW] = fields[field];
    }
    const auto each_line = [&](int parts, auto body) {
        const int first = (LEFT - min(last, LEFT)) / SECTOR * SECTOR;
        const unsigned columns = (LEFT + last) / SECTOR * SECTOR + SECTOR - first;
        __syncthreads();
#pragma unroll 1
        for (unsigned item = threadIdx.x; item < FIELDS * parts * columns; item += PAIR_THREADS)
            body(item / columns / parts, first + item % columns, item / columns % parts);
    };
    each_line(B, [&](int field, int column, int j) {
        float2 v[A], *line = tile + (field * NZ + j) * ROW + column;
        const int x = column - LEFT, along = x > RADIUS ? -1 : room - x * x;
#pragma unroll
        for (int m = 0; m < A; m++)
            v[m] = square_distance(m * B + j, NZ) <= along ? line[m * B * ROW] : float2{0, 0};
        dft_stage<A, B, SIGN>(v, j);
        scatter(v, line, B * ROW);
    });
    each_line(A, [&](int field, int column, int k) {
        float2 v[B], *plane = (float2 *)args.templates + size_t(pair * PLANES + field * NZ + k) * (NY * ROW);
        gather(v, tile + (field * NZ + k * B) * ROW + column, ROW);
        dft<B, SIGN>(v);
        scatter(v, plane + blockIdx.x * ROW + column, A * NY * ROW);
    });
}

#endif
