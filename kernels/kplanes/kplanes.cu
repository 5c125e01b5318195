#include "kplanes/walker.cuh"

template <int V, int L>
static __global__ void __launch_bounds__(WALK_BLOCK, sizeof(real) == 8 ? 1 : 5)
    gather(const __grid_constant__ Pass pass) {
    __shared__ Legs legs;
    const KplanesArgs &k = pass.k;
    Walker<V, L> walker(pass, legs);
    Pack<V> weights = {};
    for (int v = 0; k.weights && walker.live && v < V; v++)
        weights.at[v] = static_cast<const real *>(k.weights)[walker.feature() + v];
    real *row = static_cast<real *>(k.result) + walker.first * k.stride + walker.feature();
    int stored = walker.live ? walker.length : 0;
    for (int leg = 0; leg < pass.walk.run; leg += L) {
        Pack<1> kept = {};
        walker.begin_leg(leg);
#pragma unroll 1
        for (int step = 0; step < L; step++, row += k.stride) {
            walker.advance(step, [](int, int, unsigned) {});
            const Shares shares[] = {walker.shares(0, step), walker.shares(1, step), walker.shares(2, step)};
            Pack<V> features;
            real sum = 0;
            for (int v = 0; v < V; v++) {
                features.at[v] = walker.read(0, v, shares[0]).value * walker.read(1, v, shares[1]).value *
                                 walker.read(2, v, shares[2]).value;
                sum += weights.at[v] * features.at[v];
            }
            if (k.weights)
                walker.keep(step, sum, kept.at[0]);
            else if (leg + step < stored)
                *reinterpret_cast<Pack<V> *>(row) = features;
        }
        if (k.weights)
            walker.end_leg(leg, kept);
    }
}

CUDA_KERNEL(kplanes, KplanesArgs) {
    const KplanesArgs k = *args;
    const real *by_rotation = nullptr;
    for_each_pass(stream, k, [&](const Pass &pass, auto group) {
        gather<group.V, group.L><<<pass.grid(), WALK_BLOCK, 0, cuda_stream(stream)>>>(pass);
        by_rotation = pass.by_rotation;
    });
    for_each(stream, k.weights ? k.count : 0, [=] __device__(int64_t i) {
        real *result = static_cast<real *>(k.result) + i, sum = k.add_by_point ? *result : 0;
        for (int64_t t = 0; t < k.rotation_count; t++)
            sum += by_rotation[t * k.count + i];
        *result = sum;
    });
}
