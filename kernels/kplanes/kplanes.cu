#include "kplanes/lattice.cuh"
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
        walker.begin_leg(leg, {1, 1, 1}, nullptr);
#pragma unroll 2
        for (int step = 0; step < L; step++, row += k.stride) {
            walker.advance(step, [](int, int, unsigned, bool) {});
            Pack<V> features;
            for (int p = 0; p < PLANES; p++) {
                const Pack<CORNERS> shares = walker.weights(p, step);
                for (int v = 0; v < V; v++) {
                    real value = shares.at[0] * walker.value[p][0].at[v];
                    for (int corner = 1; corner < CORNERS; corner++)
                        value += shares.at[corner] * walker.value[p][corner].at[v];
                    features.at[v] = p ? features.at[v] * value : value;
                }
            }
            real sum = 0;
            for (int v = 0; v < V; v++)
                sum += weights.at[v] * features.at[v];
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
    const KplanesLayout layout = kplanes_layout_for(stream, args);
    const real *by_rotation = reinterpret_cast<real *>(static_cast<char *>(k.workspace) + layout.by_rotation);
#if REAL_BITS == 32
    if (layout.by_lattice)
        gather_by_lattice(stream, k, layout);
#endif
    if (!layout.by_lattice)
        for_each_pass(stream, k, [&](const Pass &pass, auto group) {
            gather<group.V, group.L><<<pass.grid(), WALK_BLOCK, 0, cuda_stream(stream)>>>(pass);
        });
    for_each(stream, k.weights ? k.count : 0, [=] __device__(int64_t i) {
        real *result = static_cast<real *>(k.result) + i, sum = k.add_by_point ? *result : 0;
        for (int64_t t = 0; t < k.rotation_count; t++)
            sum += by_rotation[t * k.count + i];
        *result = sum;
    });
}
