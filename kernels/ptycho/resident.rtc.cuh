/* Multislice with each wave on the chip from slice to slice, compiled for the constants of compile_resident. Only what
 * the way back needs goes to device memory. */
#include "ptycho/cluster_fft.rtc.cuh"
#include "ptycho/resident.rtc.h"

/* Some steps of one wave, each through a slice. */
struct Leg {
    int view, mode, first_step, end_step;

    long long wave(const ResidentArgs &args) const {
        return (long long)view * args.modes + mode;
    }

    float2 *saved(const ResidentArgs &args, int slice) const {
        return args.waves + ((long long)slice * args.views * args.modes + wave(args)) * AREA;
    }
};

/* ---- Order among the clusters. A leg only waits for those with earlier tickets, which have begun. A block waits for
 * the one of its own rank, which had the same pixels and frequencies. ---- */

inline int *steps_done(const ResidentArgs &args, const Leg &leg) {
    return args.counters + 1 + leg.wave(args) * BLOCKS + block_rank();
}

inline int *modes_added(const ResidentArgs &args, const Leg &leg, int slice) {
    return args.counters + 1 + (args.views * args.modes + leg.view * args.slices + slice) * BLOCKS + block_rank();
}

/* A barrier must follow. */
inline void await(const int *counter, int value) {
    for (int seen = 0; threadIdx.x == 0 && seen < value;)
        asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
}

/* A barrier must come before. */
inline void announce(int *counter, int value) {
    if (threadIdx.x == 0)
        asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(counter), "r"(value) : "memory");
}

inline int take_ticket(const ResidentArgs &args) {
    __shared__ int ticket;
    if (threadIdx.x == THREADS - 1 && block_rank() == 0) {
        const int taken = atomicAdd(args.counters, 1);
        for (int rank = 0; rank < BLOCKS; rank++)
            Remote(&ticket, rank).store(taken);
    }
    meet_cluster();
    return ticket;
}

/* The views go in groups, through which the tickets count [modes, views]. So a view's modes come to a slice one after
 * another, but soon enough to find its gradient in the cache. */
inline Leg leg_of(const ResidentArgs &args, int ticket) {
    const int waves = args.views * args.modes, first_step = ticket / waves * args.leg_slices;
    const int first_view = ticket % waves / (args.group * args.modes) * args.group,
              views = min(args.group, args.views - first_view);
    const int within = ticket % waves - first_view * args.modes;
    return {first_view + within % views, within / views, first_step, min(first_step + args.leg_slices, args.slices)};
}

/* ---- A slice ---- */

/* Keeps the loads that follow from rising above the last stage, where they would spill. */
inline void hold_back_loads() {
    __syncwarp(~0U >> (WARP - X2));
}

/* Spelled out, so that each address costs little. */
inline float load_row(const float *first, int row, int pitch) {
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(first) : "r"(pitch), "r"(row * int(sizeof(float))));
    return __ldcg(first);
}

struct ObjectStrip {
    float amplitude[Y1], phase[Y1];

    void fetch(const ResidentArgs &args, long long start, Strip strip) {
        if (!strip.exists())
            return;
        const long long first = start + (strip.y() * (long long)args.pitch + strip.x());
        hold_back_loads();
#pragma unroll
        for (int m = 0; m < Y1; m++) {
            phase[m] = load_row(args.phase + first, m * Y2 * Y3, args.pitch);
            amplitude[m] = load_row(args.amplitude + first, m * Y2 * Y3, args.pitch);
        }
    }

    /* The hardware's sine errs by 4e-7, which is about what a transform does. */
    float2 turn(int m) const {
        float2 z;
        __sincosf(phase[m], &z.y, &z.x);
        return z;
    }
};

inline void fetch_incident(const float2 *saved, Strip strip, float2 (&incident)[Y1]) {
    if (!strip.exists())
        return;
    hold_back_loads();
#pragma unroll
    for (int m = 0; m < Y1; m++)
        incident[m] = __ldcs(saved + strip.place() + m * STRIP_STRIDE);
}

inline void transmit(const ObjectStrip &object, float2 (&wave)[Y1], float2 *saved) {
#pragma unroll
    for (int m = 0; m < Y1; m++) {
        __stcs(saved + m * STRIP_STRIDE, wave[m]);
        wave[m] = wave[m] * (object.amplitude[m] * object.turn(m));
    }
}

/* Only one mode at a time adds to a patch, so the order of the sum is fixed. */
inline void add_to_patch(float *patches, long long place, bool first, const float (&parts)[Y1]) {
    if (patches && first) {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            __stcg(patches + place + m * STRIP_STRIDE, parts[m]);
    } else if (patches) {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            asm volatile("red.global.add.f32 [%0], %1;" ::"l"(patches + place + m * STRIP_STRIDE), "f"(parts[m]));
    }
}

inline void transmit_back(const ResidentArgs &args, const Leg &leg, long long place, const ObjectStrip &object,
                          const float2 (&incident)[Y1], float2 (&gradient)[Y1]) {
    float of_amplitude[Y1], of_phase[Y1];
#pragma unroll
    for (int m = 0; m < Y1; m++) {
        const float2 turned = times_conj(gradient[m], object.turn(m));
        gradient[m] = object.amplitude[m] * turned;
        of_amplitude[m] = times_conj(turned, incident[m]).x;
        of_phase[m] = times_conj(gradient[m], incident[m]).y;
    }
    add_to_patch(args.amplitude_gradient, place, leg.mode == 0, of_amplitude);
    add_to_patch(args.phase_gradient, place, leg.mode == 0, of_phase);
}

/* Ends the inverse, lets the slice act, and begins the next transform. */
template <bool BACK>
inline void cross_slice(const ResidentArgs &args, const Leg &leg, int slice, long long start, unsigned &parity) {
    constexpr int DEPTH = BACK || Y1 > 8 ? 1 : 2; /* rounds for whose loads there are registers */
    float2 *saved = leg.saved(args, slice), incident[ROUNDS][Y1];
    ObjectStrip object[ROUNDS];
    const auto fetch = [&](int round) {
        object[round].fetch(args, start + slice * args.slice_stride, Strip(round));
        if (BACK)
            fetch_incident(saved, Strip(round), incident[round]);
    };
    third_stage<1>();
    if (BACK)
        await(modes_added(args, leg, slice), leg.mode);
    if (Y2 > 1)
        __syncthreads();
    second_stage<1>();
    arrive_at_cluster();
#pragma unroll
    for (int round = 0; round < min(DEPTH, ROUNDS); round++)
        fetch(round);
    wait_for_cluster();
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const Strip strip(round);
        if (!strip.exists())
            break;
        float2 v[Y1];
        strip.load(v);
        dft<Y1, 1>(v);
        if (BACK)
            transmit_back(args, leg, ((long long)leg.view * args.slices + slice) * AREA + strip.place(), object[round],
                          incident[round], v);
        else
            transmit(object[round], v, saved + strip.place());
        if (round + DEPTH < ROUNDS)
            fetch(round + DEPTH);
        dft<Y1, -1>(v);
        strip.send(v);
    }
    wait_for_deliveries(AREA / BLOCKS * sizeof(float2), parity);
    if (BACK)
        announce(modes_added(args, leg, slice), leg.mode + 1);
}

/* ---- The spectrum, between slices ---- */

inline void start_inverse(Spectrum &spectrum) {
    dft<X2, 1>(spectrum.at);
    __syncwarp();
    Spectrum::each([&](int u) { Spectrum::in_line(u) = spectrum.at[u]; });
    __syncwarp();
}

inline void finish_transform(Spectrum &spectrum, const float2 *propagator, bool propagates) {
    constexpr int EARLY_FACTORS = 12; /* for which there are registers */
    second_stage<-1>();
    if (Y2 > 1)
        __syncthreads();
    third_stage<-1>();
    __syncwarp();
    float2 factors[EARLY_FACTORS];
    Spectrum::each([&](int u) {
        spectrum.at[u] = Spectrum::in_line(u);
        if (u < EARLY_FACTORS)
            factors[u] = __ldcg(Spectrum::in_own_order(propagator, u));
    });
    __syncwarp();
    dft<X2, -1>(spectrum.at);
    if (propagates)
        Spectrum::each([&](int u) {
            spectrum.at[u] =
                spectrum.at[u] * (u < EARLY_FACTORS ? factors[u] : __ldcg(Spectrum::in_own_order(propagator, u)));
        });
}

inline void shift_probe(const ResidentArgs &args, const Leg &leg, Spectrum &spectrum) {
    const float2 *probe = args.probe + (long long)leg.mode * AREA + (first_row() * WIDTH + lane());
    const float2 *ramps = args.ramps + (long long)leg.view * (HEIGHT + WIDTH);
    const float2 *down = ramps + first_row(), *across = ramps + HEIGHT + lane();
    spectrum.load_rows(
        [&](int y, int x) { return __ldg(probe + y * WIDTH + x) * (__ldg(down + y) * __ldg(across + x)); });
}

/* The middle of the detector is zero frequency. */
inline void detect_back(const ResidentArgs &args, const Leg &leg, Spectrum &spectrum) {
    const float2 *far = leg.saved(args, args.slices) + (first_row() * WIDTH + lane());
    const float *pattern = args.intensity_gradient + (long long)(leg.view / args.object_modes) * AREA;
    const float weight = 2 * args.occupancy[leg.view % args.object_modes] / AREA;
    spectrum.load_rows([&](int y, int x) {
        const float *row = pattern + unsigned(first_row() + y + HEIGHT / 2) % HEIGHT * WIDTH;
        const float gradient = __ldg(row + unsigned(lane() + x + WIDTH / 2) % WIDTH);
        return weight * gradient * __ldcs(far + y * WIDTH + x);
    });
}

template <bool BACK>
inline void travel(const ResidentArgs &args, const Leg &leg, unsigned &parity) {
    float2 *ending = args.spectra + leg.wave(args) * AREA;
    const long long start = args.starts[leg.view];
    Spectrum spectrum = {};
    if (leg.first_step == 0) {
        (BACK ? detect_back : shift_probe)(args, leg, spectrum);
    } else {
        await(steps_done(args, leg), leg.first_step);
        __syncthreads();
        Spectrum::each([&](int u) { spectrum.at[u] = __ldcg(Spectrum::in_own_order(ending, u)); });
    }
#pragma unroll 1
    for (int step = leg.first_step; step < leg.end_step; step++) {
        start_inverse(spectrum);
        cross_slice<BACK>(args, leg, BACK ? args.slices - 1 - step : step, start, parity);
        finish_transform(spectrum, args.propagator, step + 1 < args.slices);
    }
    if (leg.end_step == args.slices) {
        spectrum.store_rows(ending);
        __syncwarp();
    } else {
        Spectrum::each([&](int u) { __stcg(Spectrum::in_own_order(ending, u), spectrum.at[u]); });
        __syncthreads();
        announce(steps_done(args, leg), leg.end_step);
    }
}

template <bool BACK>
inline void take_legs(const ResidentArgs &args) {
    unsigned parity = 0;
    load_twiddles();
    open_cluster();
    for (Leg leg = leg_of(args, take_ticket(args)); leg.first_step < args.slices; leg = leg_of(args, take_ticket(args)))
        travel<BACK>(args, leg, parity);
}

#define RESIDENT_KERNEL extern "C" __global__ void CLUSTER_DIMENSIONS __launch_bounds__(THREADS, 16 / WARPS)

RESIDENT_KERNEL carry_waves(const __grid_constant__ ResidentArgs args) {
    take_legs<false>(args);
}

RESIDENT_KERNEL carry_waves_back(const __grid_constant__ ResidentArgs args) {
    take_legs<true>(args);
}
