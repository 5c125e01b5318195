/* Multislice in two passes a slice, compiled for the constants of compile_passes.
 *
 * Between passes a wave is half transformed: its rows are spectra and its columns are images. A row pass takes the
 * rows to real space, lets the slice act and transforms them again; a column pass does the like with the propagator.
 * So each pass does a whole 2-D transform's work for one reading and writing, and what a row pass reads is what
 * the way back needs: saving it costs nothing.
 *
 * A side that does not split into short transforms is convolved: chirped (ChirpFft) or, for some primes, permuted
 * (RaderFft). The rows' chirps commute with all that happens between two transforms, and cancel, so they are applied
 * only where a wave enters or leaves. Likewise, only the waves that meet the first slice have their rows in order. */
#include "common/early.rtc.cuh"
#include "ptycho/chirp_fft.rtc.cuh"
#include "ptycho/passes.rtc.h"
#include "ptycho/rader_fft.rtc.cuh"
#include "ptycho/team_fft.rtc.cuh"

#define ROWS_CONVOLVED (ROWS_CHIRPED || ROW_GENERATOR)

constexpr int WARP = 32, AREA = HEIGHT * WIDTH;

extern __shared__ float2 shared[];

inline unsigned block_index(bool reversed) {
    return reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
}

/* The blocks that share a multiprocessor, if a thread has `registers`, or all that it can have for long lines. */
constexpr int resident_blocks(int threads, int held, int registers) {
    const int blocks = 65536 / ((threads + WARP - 1) / WARP * WARP) / (held > 16 ? 256 : registers);
    return blocks < 1 ? 1 : blocks > 16 ? 16 : blocks;
}

/* ---- Rows. A warp takes a few rows of one wave, and a block the same rows of all of a view's modes. ---- */

constexpr int ROWS = WARP / ROW_TEAM, ROW_TILES = (HEIGHT + ROWS - 1) / ROWS;

/* Each warp has rows of PITCH in shared memory, with a column for each lane. */
struct WarpExchange {
    static constexpr int PITCH = WARP + 1, SIZE = (ROWS_CHIRPED ? 2 : 1) * ROW_HELD * PITCH;
    static constexpr int WORKERS = WARP, LINES = ROWS;
    float2 *warp, *team;

    int worker() const {
        return threadIdx.x % WARP;
    }

    float2 &own(int k) const {
        return (warp + worker())[k * PITCH];
    }

    float2 &in_line(int line, int k, int member) const {
        return warp[k * PITCH + line * ROW_TEAM + member];
    }

    float2 &at(int k, int member) const {
        return team[k * PITCH + member];
    }

    void sync() const {
        __syncwarp();
    }
};

#if ROWS_CHIRPED
using RowFft = ChirpFft<WIDTH, ROW_HELD, ROW_TEAM, WarpExchange, false>;
#elif ROW_GENERATOR
using RowFft = RaderFft<ROW_HELD - 1, ROW_TEAM, WarpExchange>;
#else
using RowFft = TeamFft<WIDTH, ROW_TEAM, WarpExchange>;
#endif

inline const auto &row_order() {
    return RADER_ORDER<(ROW_GENERATOR ? WIDTH : 2), ROW_GENERATOR, (ROW_GENERATOR ? ROW_TEAM : 1)>;
}

inline int frequency_of(int entry) {
    return ROW_GENERATOR ? row_order().frequency[entry] : entry;
}

inline int point_of(int entry) {
    return ROW_GENERATOR ? row_order().point[entry] : entry;
}

/* Where entry member + k of a spectrum is in memory, counted from place `member`. */
inline int spectrum_place(bool in_order, int member, int k) {
    return ROW_GENERATOR && in_order ? frequency_of(member + k) - member : k;
}

/* z times the rows' chirp at x; or, with a SIGN of -1, its conjugate. */
template <int SIGN>
inline float2 row_chirped(float2 z, const float2 *table, int x) {
    if (!ROWS_CHIRPED)
        return z;
    const float2 chirp = __ldg(table + 2 * ROW_HELD * ROW_TEAM + x);
    return SIGN > 0 ? z * chirp : times_conj(z, chirp);
}

/* The warps share out the work on the object: points member + ROW_TEAM (warp + WARPS i) of each lane's row. */
constexpr int SHARE = (ROW_HELD + WARPS - 1) / WARPS;

/* Entry j of a lane's image. */
struct Slot {
    int j, lane;
};

struct RowThread {
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, member = lane % ROW_TEAM;
    const long long view;
    const int y;

    explicit RowThread(const RowPass &p)
        : view(p.first_view + block_index(p.reversed) / ROW_TILES),
          y(block_index(p.reversed) % ROW_TILES * ROWS + lane / ROW_TEAM) {}

    bool idle() const {
        return (WARP % ROW_TEAM != 0 && lane >= ROWS * ROW_TEAM) || (HEIGHT % ROWS != 0 && y >= HEIGHT);
    }

    RowFft fft(const RowPass &p) const {
        float2 *own = shared + warp * WarpExchange::SIZE;
#if ROWS_CONVOLVED
        return {member, {own, own + lane - member}, !idle(), p.row_table};
#else
        return {member, {own, own + lane - member}};
#endif
    }

    /* The place of this thread's first entry. */
    long long row_of(int mode) const {
        return ((view * MODES + mode) * HEIGHT + y) * WIDTH + member;
    }

    /* The slice at a slot; these follow the warps' exchanges. */
    float2 &factor(Slot slot) const {
        return shared[WARPS * WarpExchange::SIZE + slot.j * WARP + slot.lane];
    }

    float &amplitude(Slot slot) const {
        return reinterpret_cast<float *>(shared + WARPS * WarpExchange::SIZE +
                                         ROW_HELD * WARP)[slot.j * WARP + slot.lane];
    }

    int first_of_share() const {
        return member + ROW_TEAM * warp;
    }

    Slot slot_of_share(int i) const {
        if (!ROW_GENERATOR)
            return {warp + WARPS * i, lane};
        const unsigned entry = row_order().entry[first_of_share() + ROW_TEAM * WARPS * i];
        return {int(entry / ROW_TEAM), lane - member + int(entry % ROW_TEAM)};
    }

    /* Calls visit(i, slot, x) for this thread's share; the column is first_of_share() + x. */
    template <class Visit>
    void each_of_share(Visit visit) const {
        if (ROWS_CONVOLVED && idle())
            return;
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            if ((i + 1) * WARPS * ROW_TEAM <= WIDTH || first_of_share() + ROW_TEAM * WARPS * i < WIDTH)
                visit(i, slot_of_share(i), ROW_TEAM * WARPS * i);
    }
};

/* A thread's share of the slice, on its way from memory. */
struct SliceShare {
    float amplitude[SHARE], phase[SHARE];

    SliceShare(const RowPass &p, const RowThread &me) {
        const long long row = p.starts[me.view] + me.y * p.pitch + me.first_of_share();
        me.each_of_share([&](int i, Slot, int x) {
            amplitude[i] = __ldg(p.amplitude + row + x);
            phase[i] = __ldg(p.phase + row + x);
        });
    }

    float2 turn(int i) const {
        float2 z;
        sincospif(phase[i] * 0.318309886183790672f, &z.y, &z.x);
        return z;
    }
};

/* The incident waves are not needed again soon, so they should be the first to leave the cache. */
inline float2 load_once(const float2 *place) {
    return __ldcs(place);
}

/* A convolution costs more than a store, so the way back is left its result. */
template <bool BACK>
inline RowFft::Image incident_row(const RowPass &p, const RowFft &fft, float2 *row, RowFft::Spectrum loaded) {
    RowFft::Image image = {};
    if (!SHIFTED && p.first_slice) {
        fft.each_point([&](int j, int x) {
            const int point = point_of(fft.member + x);
            image.at[j] = row_chirped<1>(row[point - fft.member], p.row_table, point);
        });
        return image;
    }
#if ROWS_CONVOLVED
    if (BACK)
        return RowFft::as_image(loaded);
#endif
    image = fft.inverse(loaded);
    if (ROWS_CONVOLVED)
        fft.each_point([&](int j, int x) { __stcs(row + x, image.at[j]); });
    return image;
}

template <bool BACK>
inline RowFft::Spectrum load_incident(const RowPass &p, const RowFft &fft, const float2 *row) {
    RowFft::Spectrum spectrum = {};
    if (ROW_GENERATOR && SHIFTED && !BACK && p.first_slice)
        fft.each_frequency(
            [&](int group, int t, int k) { spectrum.at[group][t] = row[spectrum_place(true, fft.member, k)]; });
    else if (SHIFTED || !p.first_slice)
        fft.each_frequency([&](int group, int t, int k) { spectrum.at[group][t] = load_once(row + k); });
    return spectrum;
}

inline void store_transformed(const RowFft &fft, const RowFft::Image &image, float2 *row, bool in_order) {
    const RowFft::Spectrum spectrum = fft.forward(image);
    fft.each_frequency(
        [&](int group, int t, int k) { row[spectrum_place(in_order, fft.member, k)] = spectrum.at[group][t]; });
}

extern "C" __global__ void __launch_bounds__(WARPS *WARP,
                                             resident_blocks(WARPS *WARP, RowFft::MOST, ROWS_CONVOLVED ? 80 : 96))
    transmit_rows(const RowPass p) {
    const RowThread me(p);
    if (!ROWS_CONVOLVED && me.idle())
        return;
    const RowFft fft = me.fft(p);
    follow_last_kernel();
    RowFft::Spectrum loaded = load_incident<false>(p, fft, p.incident + me.row_of(me.warp));
    const SliceShare slice(p, me);
    me.each_of_share([&](int i, Slot slot, int) { me.factor(slot) = slice.amplitude[i] * slice.turn(i); });
    __syncthreads();

    for (int mode = me.warp;; mode += WARPS) {
        RowFft::Image wave = incident_row<false>(p, fft, p.incident + me.row_of(mode), loaded);
        const bool more = MODES > WARPS && mode + WARPS < MODES;
        if (more)
            loaded = load_incident<false>(p, fft, p.incident + me.row_of(mode + WARPS));
        fft.each_point([&](int j, int) { wave.at[j] = wave.at[j] * me.factor({j, me.lane}); });
        store_transformed(fft, wave, p.leaving + me.row_of(mode), false);
        if (!more)
            break;
        __syncwarp();
    }
}

/* Takes the gradient of one wave back through the slice. Leaves in the exchange its overlap with the wave, from
 * which the slice's gradient follows. */
inline void transmit_mode_back(const RowPass &p, const RowThread &me, const RowFft &fft, long long row,
                               RowFft::Spectrum incident, RowFft::Spectrum leaving) {
    RowFft::Image wave = incident_row<true>(p, fft, p.incident + row, incident);
    __syncwarp();
    RowFft::Image gradient = fft.inverse(leaving);
    fft.each_point([&](int j, int) {
        const float2 turned = times_conj(gradient.at[j], me.factor({j, me.lane}));
        wave.at[j] = times_conj(turned, wave.at[j]);
        gradient.at[j] = me.amplitude({j, me.lane}) * turned;
    });
    if (p.incident_gradient && (SHIFTED || !p.first_slice))
        store_transformed(fft, gradient, p.incident_gradient + row, p.first_slice);
    else if (p.incident_gradient)
        fft.each_point([&](int j, int x) {
            const int point = point_of(me.member + x);
            p.incident_gradient[row - me.member + point] = row_chirped<-1>(gradient.at[j], p.row_table, point);
        });
    __syncwarp();
    fft.each_point([&](int j, int) { fft.exchange.at(j, me.member) = wave.at[j]; });
}

extern "C" __global__ void __launch_bounds__(WARPS *WARP,
                                             resident_blocks(WARPS *WARP, RowFft::MOST, ROWS_CONVOLVED ? 96 : 128))
    transmit_rows_back(const RowPass p) {
    const RowThread me(p);
    if (!ROWS_CONVOLVED && me.idle())
        return;
    const RowFft fft = me.fft(p);
    follow_last_kernel();
    float2 overlap[SHARE] = {};
#pragma unroll 1
    for (int first = 0; first < MODES; first += WARPS) {
        const bool has_mode = MODES % WARPS == 0 || first + me.warp < MODES;
        const long long row = me.row_of(has_mode ? first + me.warp : 0);
        RowFft::Spectrum incident = load_incident<true>(p, fft, p.incident + row), leaving = {};
        fft.each_frequency([&](int group, int t, int k) { leaving.at[group][t] = __ldcg(p.leaving + row + k); });
        if (first == 0) {
            const SliceShare slice(p, me);
            me.each_of_share([&](int i, Slot slot, int) {
                me.factor(slot) = slice.turn(i);
                me.amplitude(slot) = slice.amplitude[i];
            });
        }
        __syncthreads();
        if (has_mode)
            transmit_mode_back(p, me, fft, row, incident, leaving);
        __syncthreads();
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++)
            if (MODES % WARPS == 0 || first + warp < MODES)
                me.each_of_share([&](int i, Slot slot, int) {
                    overlap[i] =
                        overlap[i] + shared[warp * WarpExchange::SIZE + slot.j * WarpExchange::PITCH + slot.lane];
                });
    }
    const long long row = me.view * p.patch_stride + me.y * WIDTH + me.first_of_share();
    me.each_of_share([&](int i, Slot slot, int x) {
        if (p.amplitude_gradient)
            __stcs(p.amplitude_gradient + row + x, overlap[i].x);
        if (p.phase_gradient)
            __stcs(p.phase_gradient + row + x, overlap[i].y * me.amplitude(slot));
    });
}

/* ---- Columns. A block takes a few columns of a run of waves, and keeps their factor in registers. ---- */

struct BlockExchange {
    static constexpr int WORKERS = COLUMN_THREADS, LINES = 1;
    float2 *column;

    int worker() const {
        return threadIdx.x / COLUMNS;
    }

    float2 &own(int k) const {
        return (shared + threadIdx.x)[k * COLUMN_PITCH];
    }

    float2 &in_line(int, int k, int member) const {
        return at(k, member);
    }

    float2 &at(int k, int member) const {
        return column[k * COLUMN_PITCH + member * COLUMNS];
    }

    void sync() const {
        __syncthreads();
    }
};

using PaddedFft = ChirpFft<HEIGHT, COLUMN_HELD, COLUMN_TEAM, BlockExchange, true>;

#if COLUMN_GENERATOR
using ColumnFft = OrderedRaderFft<(HEIGHT - 1) / END_COLUMN_TEAM, END_COLUMN_TEAM, COLUMN_GENERATOR, BlockExchange>;
#elif COLUMNS_CHIRPED
using ColumnFft = PaddedFft;
#else
using ColumnFft = TeamFft<HEIGHT, COLUMN_TEAM, BlockExchange>;
#endif

inline float view_weight(const ColumnPass &p, long long view) {
    return p.occupancy[unsigned(view) % p.object_modes] / AREA;
}

/* The detector's pixel for frequencies (k, x); its middle is zero frequency. */
inline float &detector(const ColumnPass &p, long long view, int k, int x) {
    float *pattern = p.intensity + (long long)(unsigned(view) / p.object_modes) * AREA;
    return pattern[unsigned(k + HEIGHT / 2) % HEIGHT * WIDTH + unsigned(x + WIDTH / 2) % WIDTH];
}

struct ColumnThread {
    const unsigned column; /* among those of all runs, so that no block but the last is partly idle */
    const long long first_wave;
    const int member = threadIdx.x / COLUMNS, x;

    explicit ColumnThread(const ColumnPass &p)
        : column(block_index(p.reversed) * COLUMNS + threadIdx.x % COLUMNS),
          first_wave(p.first_view * MODES + (long long)(column / WIDTH) * p.run), x(column % WIDTH) {}

    bool idle(const ColumnPass &p) const {
        return WIDTH % COLUMNS != 0 && column >= p.columns;
    }

    BlockExchange exchange() const {
        return {shared + threadIdx.x % COLUMNS};
    }

    ColumnFft fft(const ColumnPass &p) const {
#if COLUMNS_CHIRPED
        return {member, exchange(), member < END_COLUMN_TEAM, p.end_column_table};
#else
        return {member, exchange()};
#endif
    }

    PaddedFft padded_fft(const ColumnPass &p) const {
        return {member, exchange(), member < COLUMN_TEAM, p.column_table};
    }

    /* The place of this thread's first entry. */
    long long column_of(long long wave) const {
        return wave * AREA + (member * WIDTH + x);
    }

    /* The same in the propagator, whose rows are in order. */
    int propagator_column() const {
        return member * WIDTH + frequency_of(x);
    }

    long long view() const {
        return first_wave / MODES;
    }
};

template <class Fft>
inline typename Fft::Image load_column(const Fft &fft, const float2 *column) {
    typename Fft::Image image = {};
    fft.each_point([&](int j, int y) { image.at[j] = __ldcg(column + y * WIDTH); });
    return image;
}

inline void store_filtered(const ColumnFft &fft, ColumnFft::Spectrum spectrum, const ColumnFft::Spectrum &factor,
                           float2 *column) {
    fft.each_frequency(
        [&](int group, int t, int) { spectrum.at[group][t] = spectrum.at[group][t] * factor.at[group][t]; });
    const ColumnFft::Image image = fft.inverse(spectrum);
    fft.each_point([&](int j, int y) { column[y * WIDTH] = image.at[j]; });
}

constexpr int COLUMN_MOST = COLUMNS_CHIRPED ? PaddedFft::MOST : ColumnFft::MOST;

#define COLUMN_KERNEL                                                                                                  \
    extern "C" __global__ void __launch_bounds__(COLUMNS *COLUMN_THREADS,                                              \
                                                 resident_blocks(COLUMNS *COLUMN_THREADS, COLUMN_MOST, 128))

/* Transform, times factor_at(me, k), inverse. */
template <class Factor>
inline void filter_columns(const ColumnPass &p, Factor factor_at) {
    const ColumnThread me(p);
    if (me.idle(p))
        return;
    const ColumnFft fft = me.fft(p);
    follow_last_kernel();
    const float2 *in = p.in + me.column_of(me.first_wave);
    float2 *out = p.out + me.column_of(me.first_wave);
    ColumnFft::Image next = load_column(fft, in);
    ColumnFft::Spectrum factor = {};
    fft.each_frequency([&](int group, int t, int k) { factor.at[group][t] = factor_at(me, k); });
#pragma unroll 1
    for (int left = p.run - 1; left >= 0; left--, in += AREA, out += AREA) {
        const ColumnFft::Spectrum spectrum = fft.forward(next);
        store_filtered(fft, spectrum, factor, out);
        if (left)
            next = load_column(fft, in + AREA);
    }
}

#if PROPAGATES && COLUMNS_CHIRPED
/* Propagating a column is itself a cyclic convolution, so it needs one padded convolution and not two. This finds its
 * response, [PADDED, WIDTH], with the scales of both inverse transforms. The padded kernel is the column's, followed
 * by zeros, and again at the lags from -HEIGHT on. */
COLUMN_KERNEL pad_propagator(const ColumnPass p) {
    const ColumnThread me(p);
    if (me.idle(p))
        return;
    const PaddedFft fft = me.padded_fft(p);
    follow_last_kernel();
    PaddedFft::Spectrum spectrum = {};
    fft.each_frequency(
        [&](int group, int t, int k) { spectrum.at[group][t] = (p.in + me.propagator_column())[k * WIDTH]; });
    fft.split(fft.inverse(spectrum));
    __syncthreads();
    fft.each_part([&](int, int part) {
        float2 v[COLUMN_TEAM];
        fft.transform_part(v, 0, part);
#pragma unroll
        for (int t = 0; t < COLUMN_TEAM; t++) {
            const int frequency = part + PaddedFft::PARTS * t;
            const int turn = (frequency * HEIGHT + PaddedFft::PADDED / 2) % PaddedFft::PADDED - PaddedFft::PADDED / 2;
            float2 delay;
            sincospif(2.0f * turn / PaddedFft::PADDED, &delay.y, &delay.x);
            p.out[frequency * WIDTH + me.x] = float(1.0 / AREA / PaddedFft::PADDED) * (v[t] + v[t] * delay);
        }
    });
}

COLUMN_KERNEL propagate_columns(const ColumnPass p) {
    const ColumnThread me(p);
    if (me.idle(p))
        return;
    const PaddedFft fft = me.padded_fft(p);
    follow_last_kernel();
    const float2 *in = p.in + me.column_of(me.first_wave);
    float2 *out = p.out + me.column_of(me.first_wave);
    PaddedFft::Image next = load_column(fft, in);
    float2 response[COLUMN_TEAM] = {};
    fft.each_part([&](int, int part) {
#pragma unroll
        for (int t = 0; t < COLUMN_TEAM; t++) {
            const float2 z = __ldcg(p.propagator + (part * WIDTH + me.x) + t * PaddedFft::PARTS * WIDTH);
            response[t] = {z.x, p.job == ColumnJob::PROPAGATE ? z.y : -z.y};
        }
    });
#pragma unroll 1
    for (int left = p.run - 1; left >= 0; left--, in += AREA, out += AREA) {
        const PaddedFft::Image image = fft.convolve(next, [&](int, int t) { return response[t]; });
        fft.each_point([&](int j, int y) { out[y * WIDTH] = image.at[j]; });
        if (left)
            next = load_column(fft, in + AREA);
    }
}

#elif PROPAGATES
/* The factor includes the scale of the inverse transform. */
COLUMN_KERNEL propagate_columns(const ColumnPass p) {
    const float scale = 1.0f / AREA, imaginary_scale = p.job == ColumnJob::PROPAGATE ? scale : -scale;
    filter_columns(p, [&](const ColumnThread &me, int k) {
        const float2 z = __ldg(p.propagator + me.propagator_column() + k * WIDTH);
        return float2{z.x * scale, z.y * imaginary_scale};
    });
}

#endif

COLUMN_KERNEL detect_columns_back(const ColumnPass p) {
    filter_columns(p, [&](const ColumnThread &me, int k) {
        return float2{2 * view_weight(p, me.view()) * detector(p, me.view(), me.member + k, frequency_of(me.x)), 0};
    });
}

/* The probe's spectrum times a view's ramp, inverse. */
COLUMN_KERNEL shift_columns(const ColumnPass p) {
    const ColumnThread me(p);
    if (me.idle(p))
        return;
    const ColumnFft fft = me.fft(p);
    follow_last_kernel();
    const float2 *ramps = p.ramps + me.view() * (HEIGHT + WIDTH), *down = ramps + me.member;
    ColumnFft::Spectrum factor = {};
    const float2 across = row_chirped<-1>(ramps[HEIGHT + me.x], p.row_table, me.x);
    fft.each_frequency([&](int group, int t, int k) { factor.at[group][t] = down[k] * across; });
#pragma unroll 1
    for (long long wave = me.first_wave; wave < me.first_wave + p.run; wave++) {
        const float2 *column = p.in + me.column_of(wave % MODES);
        ColumnFft::Spectrum spectrum = {};
        fft.each_frequency([&](int group, int t, int k) { spectrum.at[group][t] = __ldg(column + k * WIDTH); });
        __syncthreads();
        store_filtered(fft, spectrum, factor, p.out + me.column_of(wave));
    }
}

/* Transform, and either store the spectra or add up their power. */
COLUMN_KERNEL finish_columns(const ColumnPass p) {
    const ColumnThread me(p);
    if (me.idle(p))
        return;
    const ColumnFft fft = me.fft(p);
    follow_last_kernel();
    ColumnFft::Spectrum power = {}; /* real */
    ColumnFft::Image next = load_column(fft, p.in + me.column_of(me.first_wave));
#pragma unroll 1
    for (long long wave = me.first_wave; wave < me.first_wave + p.run; wave++) {
        const ColumnFft::Image image = next;
        if (wave + 1 < me.first_wave + p.run)
            next = load_column(fft, p.in + me.column_of(wave + 1));
        __syncthreads();
        const ColumnFft::Spectrum spectrum = fft.forward(image);
        const float weight = view_weight(p, wave / MODES);
        fft.each_frequency([&](int group, int t, int k) {
            const float2 z = spectrum.at[group][t];
            if (p.job == ColumnJob::DETECT)
                power.at[group][t].x += weight * (z.x * z.x + z.y * z.y);
            else
                (p.out + me.column_of(wave))[k * WIDTH] = row_chirped<1>(z, p.row_table, me.x);
        });
    }
    if (p.job == ColumnJob::DETECT)
        fft.each_frequency([&](int group, int t, int k) {
            detector(p, me.view(), me.member + k, frequency_of(me.x)) = power.at[group][t].x + p.eps;
        });
}
