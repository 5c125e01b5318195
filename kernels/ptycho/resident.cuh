/* Launches the kernels of resident.rtc.cuh, which are float32. */
#ifndef KERNELS_RESIDENT_CUH
#define KERNELS_RESIDENT_CUH

#include "ptycho/multislice_steps.h"
#include "ptycho/resident.rtc.h"

namespace {

/* That work on one mode of a group of views. With fewer the modes wait for each other; with more, the patches leave
 * the cache between them. */
constexpr int GROUP_BLOCKS = 32;

/* Shorter legs share the work more evenly, but each costs about a third of a slice to hand over. */
int leg_slices(const MultisliceArgs &m) {
    const ResidentShape s = resident_shape(&m);
    const int running = resident_clusters(s) * (s.blocks > 1 ? 10 : 11) / 11; /* large ones do not fit everywhere */
    int64_t best = m.slices, least_cost = INT64_MAX;
    for (int64_t length = m.slices; length > 0; length--) {
        const int64_t legs = divide_up(m.slices, length) * view_count(&m) * m.modes;
        const int64_t cost = divide_up(legs, running) * (3 * length + 1);
        if (cost < least_cost) {
            best = length;
            least_cost = cost;
        }
    }
    return int(best);
}

/* Fills the tables that a resident kernel reads, and clears its counters. */
ResidentArgs prepare_resident(const gp_stream *stream, const MultisliceArgs m, bool back) {
    const MultisliceLayout layout = multislice_layout(stream, GP_FLOAT32, &m, back);
    char *workspace = static_cast<char *>(m.workspace);
    const RampArgs ramps = multislice_ramps(&m, layout);
    const ResidentShape s = resident_shape(&m);
    const int area = int(m.height * m.width), sides = int(m.height + m.width), lines = s.y3 * s.x1;
    auto *starts = reinterpret_cast<long long *>(workspace + layout.starts);
    auto *counters = reinterpret_cast<int *>(workspace + layout.counters);
    auto *propagator = reinterpret_cast<float2 *>(workspace + layout.propagator);
    const int64_t counter_count = resident_counters(&m),
                  count = greater(area, greater(view_count(&m) * sides, counter_count));
    for_each(stream, count, [=] __device__(int64_t i) {
        if (i < counter_count)
            counters[i] = 0;
        if (i < view_count(&m))
            starts[i] = object_start(&m, i, 0);
        if (i < view_count(&m) * sides)
            tabulate_factor(&ramps, i / sides, i % sides);
        if (i < area) {
            const int line = int(i) % lines, u = int(i) / lines % s.x2, slab = int(i) / lines / s.x2;
            const int y = slab / s.y2 + s.y1 * (slab % s.y2 + s.y2 * (line / s.x1));
            const int64_t frequency = y * m.width + line % s.x1 + s.x1 * u;
            const float2 z = static_cast<const float2 *>(m.propagator)[frequency];
            propagator[i] = {z.x / float(area), (back ? -z.y : z.y) / float(area)};
        }
    });
    return {int(view_count(&m)),
            int(m.modes),
            int(m.slices),
            leg_slices(m),
            GROUP_BLOCKS / s.blocks,
            counters,
            static_cast<const float *>(m.amplitude),
            static_cast<const float *>(m.phase),
            starts,
            m.windows.corners ? m.windows.rows * m.windows.columns : area,
            int(object_pitch(&m)),
            propagator,
            static_cast<float2 *>(m.waves),
            reinterpret_cast<float2 *>(back ? static_cast<void *>(workspace + layout.spectra) : waves_at(&m, m.slices)),
            static_cast<const float2 *>(m.probes),
            static_cast<const float2 *>(ramps.workspace),
            static_cast<const float *>(m.occupancy),
            static_cast<const float *>(m.intensity),
            int(m.object_modes),
            static_cast<float *>(m.amplitude_gradient),
            static_cast<float *>(m.phase_gradient)};
}

void launch_resident(const gp_stream *stream, const MultisliceArgs &m, const char *kernel, const ResidentArgs &args) {
    const ResidentShape s = resident_shape(&m);
    const gp_launch launch = {kernel,
                              {unsigned(lesser(view_count(&m) * m.modes, resident_clusters(s)) * s.blocks)},
                              unsigned(resident_warps(s) * WARP),
                              unsigned(resident_bytes(s))};
    gp_launch_run(stream, compile_resident(stream, &m), &launch, &args);
}

void multislice_resident(const gp_stream *stream, const MultisliceArgs m) {
    launch_resident(stream, m, "carry_waves", prepare_resident(stream, m, false));
    detect_waves(stream, m);
}

void multislice_backward_resident(const gp_stream *stream, const MultisliceArgs m) {
    launch_resident(stream, m, "carry_waves_back", prepare_resident(stream, m, true));
}

} // namespace

#endif
