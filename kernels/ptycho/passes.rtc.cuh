/* Multislice in two passes a slice, compiled for the constants of compile_passes.
 *
 * Between passes a wave is half transformed: its rows are spectra and its columns are images. A row pass takes the
 * rows to real space, lets the slice act and transforms them again; a column pass does the like with the propagator.
 * So each pass does a whole 2-D transform's work for one reading and writing, and what a row pass reads is what
 * the way back needs: saving it costs nothing. */
#include "ptycho/passes.rtc.h"
#include "ptycho/team_fft.rtc.cuh"

constexpr int WARP = 32, AREA = HEIGHT * WIDTH;

extern __shared__ float2 shared[];

/* Lets the next pass start up while this one runs, and waits for the results of the last. */
inline void follow_last_pass() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

inline unsigned block_index(bool reversed) {
    return reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
}

/* The blocks that share a multiprocessor, if a thread has `registers`, or all that it can have for long lines. */
constexpr int resident_blocks(int threads, int held, int registers) {
    const int blocks = 65536 / ((threads + WARP - 1) / WARP * WARP) / (held > 16 ? 256 : registers);
    return blocks < 1 ? 1 : blocks > 16 ? 16 : blocks;
}

/* ---- Rows. A warp takes a few rows of one wave, and a block the same rows of all of a view's modes. ---- */

constexpr int ROWS = WARP / ROW_TEAM, ROW_TILES = (HEIGHT + ROWS - 1) / ROWS, ROW_HELD = WIDTH / ROW_TEAM;

/* Each warp has [ROW_HELD, PITCH] of shared memory, with a column for each lane. */
struct WarpExchange {
    static constexpr int PITCH = WARP + 1, SIZE = ROW_HELD * PITCH;
    float2 *team;

    float2 &at(int k, int member) const {
        return team[k * PITCH + member];
    }

    void sync() const {
        __syncwarp();
    }
};

using RowFft = TeamFft<WIDTH, ROW_TEAM, WarpExchange>;

/* The warps share out the work on the object: entries warp + WARPS i of each lane's image. */
constexpr int SHARE = (ROW_HELD + WARPS - 1) / WARPS;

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

    RowFft fft() const {
        return {member, {shared + warp * WarpExchange::SIZE + lane - member}};
    }

    /* The place of this thread's first entry. */
    long long row_of(int mode) const {
        return ((view * MODES + mode) * HEIGHT + y) * WIDTH + member;
    }

    /* The slice at entry j of this lane's image; these follow the warps' exchanges. */
    float2 &factor(int j) const {
        return shared[WARPS * WarpExchange::SIZE + j * WARP + lane];
    }

    float &amplitude(int j) const {
        return reinterpret_cast<float *>(shared + WARPS * WarpExchange::SIZE + ROW_HELD * WARP)[j * WARP + lane];
    }

    int first_of_share() const {
        return member + ROW_TEAM * warp;
    }

    /* Calls visit(i, j, x) for this thread's share; the column is first_of_share() + x. */
    template <class Visit>
    void each_of_share(Visit visit) const {
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            if ((i + 1) * WARPS <= ROW_HELD || warp + WARPS * i < ROW_HELD)
                visit(i, warp + WARPS * i, ROW_TEAM * WARPS * i);
    }
};

/* A thread's share of the slice, on its way from memory. */
struct SliceShare {
    float amplitude[SHARE], phase[SHARE];

    SliceShare(const RowPass &p, const RowThread &me) {
        const long long row = p.starts[me.view] + me.y * p.pitch + me.first_of_share();
        me.each_of_share([&](int i, int, int x) {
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

inline RowFft::Image incident_row(const RowPass &p, const RowFft &fft, const float2 *row, RowFft::Spectrum loaded) {
    if (SHIFTED || !p.first_slice)
        return fft.inverse(loaded);
    RowFft::Image image;
    fft.each_point([&](int j, int x) { image.at[j] = row[x]; });
    return image;
}

inline RowFft::Spectrum load_incident(const RowPass &p, const RowFft &fft, const float2 *row) {
    RowFft::Spectrum spectrum = {};
    if (SHIFTED || !p.first_slice)
        fft.each_frequency([&](int group, int t, int k) { spectrum.at[group][t] = load_once(row + k); });
    return spectrum;
}

inline void store_transformed(const RowFft &fft, const RowFft::Image &image, float2 *row) {
    const RowFft::Spectrum spectrum = fft.forward(image);
    fft.each_frequency([&](int group, int t, int k) { row[k] = spectrum.at[group][t]; });
}

extern "C" __global__ void __launch_bounds__(WARPS *WARP, resident_blocks(WARPS *WARP, RowFft::GROUPS *ROW_TEAM, 96))
    transmit_rows(const RowPass p) {
    const RowThread me(p);
    if (me.idle())
        return;
    const RowFft fft = me.fft();
    follow_last_pass();
    RowFft::Spectrum loaded = load_incident(p, fft, p.incident + me.row_of(me.warp));
    const SliceShare slice(p, me);
    me.each_of_share([&](int i, int j, int) { me.factor(j) = slice.amplitude[i] * slice.turn(i); });
    __syncthreads();

    for (int mode = me.warp;; mode += WARPS) {
        RowFft::Image wave = incident_row(p, fft, p.incident + me.row_of(mode), loaded);
        const bool more = MODES > WARPS && mode + WARPS < MODES;
        if (more)
            loaded = load_incident(p, fft, p.incident + me.row_of(mode + WARPS));
        fft.each_point([&](int j, int) { wave.at[j] = wave.at[j] * me.factor(j); });
        store_transformed(fft, wave, p.leaving + me.row_of(mode));
        if (!more)
            break;
        __syncwarp();
    }
}

/* Takes the gradient of one wave back through the slice. Leaves in the exchange its overlap with the wave, from
 * which the slice's gradient follows. */
inline void transmit_mode_back(const RowPass &p, const RowThread &me, const RowFft &fft, long long row,
                               RowFft::Spectrum incident, RowFft::Spectrum leaving) {
    RowFft::Image wave = incident_row(p, fft, p.incident + row, incident);
    __syncwarp();
    RowFft::Image gradient = fft.inverse(leaving);
    fft.each_point([&](int j, int) {
        const float2 turned = times_conj(gradient.at[j], me.factor(j));
        wave.at[j] = times_conj(turned, wave.at[j]);
        gradient.at[j] = me.amplitude(j) * turned;
    });
    if (p.incident_gradient && (SHIFTED || !p.first_slice))
        store_transformed(fft, gradient, p.incident_gradient + row);
    else if (p.incident_gradient)
        fft.each_point([&](int j, int x) { p.incident_gradient[row + x] = gradient.at[j]; });
    __syncwarp();
    fft.each_point([&](int j, int) { fft.exchange.at(j, me.member) = wave.at[j]; });
}

extern "C" __global__ void __launch_bounds__(WARPS *WARP, resident_blocks(WARPS *WARP, RowFft::GROUPS *ROW_TEAM, 128))
    transmit_rows_back(const RowPass p) {
    const RowThread me(p);
    if (me.idle())
        return;
    const RowFft fft = me.fft();
    follow_last_pass();
    float2 overlap[SHARE] = {};
#pragma unroll 1
    for (int first = 0; first < MODES; first += WARPS) {
        const bool has_mode = MODES % WARPS == 0 || first + me.warp < MODES;
        const long long row = me.row_of(has_mode ? first + me.warp : 0);
        RowFft::Spectrum incident = load_incident(p, fft, p.incident + row), leaving = {};
        fft.each_frequency([&](int group, int t, int k) { leaving.at[group][t] = __ldcg(p.leaving + row + k); });
        if (first == 0) {
            const SliceShare slice(p, me);
            me.each_of_share([&](int i, int j, int) {
                me.factor(j) = slice.turn(i);
                me.amplitude(j) = slice.amplitude[i];
            });
        }
        __syncthreads();
        if (has_mode)
            transmit_mode_back(p, me, fft, row, incident, leaving);
        __syncthreads();
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++)
            if (MODES % WARPS == 0 || first + warp < MODES)
                me.each_of_share([&](int i, int j, int) {
                    overlap[i] = overlap[i] + shared[warp * WarpExchange::SIZE + j * WarpExchange::PITCH + me.lane];
                });
    }
    const long long row = me.view * p.patch_stride + me.y * WIDTH + me.first_of_share();
    me.each_of_share([&](int i, int j, int x) {
        if (p.amplitude_gradient)
            __stcs(p.amplitude_gradient + row + x, overlap[i].x);
        if (p.phase_gradient)
            __stcs(p.phase_gradient + row + x, overlap[i].y * me.amplitude(j));
    });
}

/* ---- Columns. A block takes a few columns of a run of waves, and keeps their factor in registers. ---- */

constexpr int COLUMN_TILES = (WIDTH + COLUMNS - 1) / COLUMNS;

struct BlockExchange {
    float2 *column;

    float2 &at(int k, int member) const {
        return column[(k * COLUMN_TEAM + member) * COLUMNS];
    }

    void sync() const {
        __syncthreads();
    }
};

using ColumnFft = TeamFft<HEIGHT, COLUMN_TEAM, BlockExchange>;

inline float view_weight(const ColumnPass &p, long long view) {
    return p.occupancy[unsigned(view) % p.object_modes] / AREA;
}

/* The detector's pixel for frequencies (k, x); its middle is zero frequency. */
inline float &detector(const ColumnPass &p, long long view, int k, int x) {
    float *pattern = p.intensity + (long long)(unsigned(view) / p.object_modes) * AREA;
    return pattern[unsigned(k + HEIGHT / 2) % HEIGHT * WIDTH + unsigned(x + WIDTH / 2) % WIDTH];
}

struct ColumnThread {
    const long long first_wave;
    const int member = threadIdx.x / COLUMNS, x;

    explicit ColumnThread(const ColumnPass &p)
        : first_wave(p.first_view * MODES + (long long)(block_index(p.reversed) / COLUMN_TILES) * p.run),
          x(block_index(p.reversed) % COLUMN_TILES * COLUMNS + threadIdx.x % COLUMNS) {}

    bool idle() const {
        return WIDTH % COLUMNS != 0 && x >= WIDTH;
    }

    ColumnFft fft() const {
        return {member, {shared + threadIdx.x % COLUMNS}};
    }

    /* The place of this thread's first entry. */
    long long column_of(long long wave) const {
        return wave * AREA + (member * WIDTH + x);
    }

    long long view() const {
        return first_wave / MODES;
    }
};

inline ColumnFft::Image load_column(const ColumnFft &fft, const float2 *column) {
    ColumnFft::Image image;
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

#define COLUMN_KERNEL                                                                                                  \
    extern "C" __global__ void __launch_bounds__(                                                                      \
        COLUMNS *COLUMN_TEAM, resident_blocks(COLUMNS *COLUMN_TEAM, ColumnFft::GROUPS *COLUMN_TEAM, 128))

/* Transform, times factor_at(me, k), inverse. */
template <class Factor>
inline void filter_columns(const ColumnPass &p, Factor factor_at) {
    const ColumnThread me(p);
    if (me.idle())
        return;
    const ColumnFft fft = me.fft();
    follow_last_pass();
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

#if PROPAGATES
/* The factor includes the scale of the inverse transform. */
COLUMN_KERNEL propagate_columns(const ColumnPass p) {
    const float scale = 1.0f / AREA, imaginary_scale = p.job == ColumnJob::PROPAGATE ? scale : -scale;
    filter_columns(p, [&](const ColumnThread &me, int k) {
        const float2 z = __ldg(p.propagator + me.column_of(0) + k * WIDTH);
        return float2{z.x * scale, z.y * imaginary_scale};
    });
}

#endif

COLUMN_KERNEL detect_columns_back(const ColumnPass p) {
    filter_columns(p, [&](const ColumnThread &me, int k) {
        return float2{2 * view_weight(p, me.view()) * detector(p, me.view(), me.member + k, me.x), 0};
    });
}

/* The probe's spectrum times a view's ramp, inverse. */
COLUMN_KERNEL shift_columns(const ColumnPass p) {
    const ColumnThread me(p);
    if (me.idle())
        return;
    const ColumnFft fft = me.fft();
    follow_last_pass();
    const float2 *ramps = p.ramps + me.view() * (HEIGHT + WIDTH), *down = ramps + me.member;
    ColumnFft::Spectrum factor = {};
    fft.each_frequency([&](int group, int t, int k) { factor.at[group][t] = down[k] * ramps[HEIGHT + me.x]; });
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
    if (me.idle())
        return;
    const ColumnFft fft = me.fft();
    follow_last_pass();
    float power[ColumnFft::GROUPS][COLUMN_TEAM] = {};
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
                power[group][t] += weight * (z.x * z.x + z.y * z.y);
            else
                (p.out + me.column_of(wave))[k * WIDTH] = z;
        });
    }
    if (p.job == ColumnJob::DETECT)
        fft.each_frequency(
            [&](int group, int t, int k) { detector(p, me.view(), me.member + k, me.x) = power[group][t] + p.eps; });
}
