/* Launches the kernels of passes.rtc.cuh, which are float32. */
#ifndef KERNELS_PASSES_CUH
#define KERNELS_PASSES_CUH

#include "common/launch.cuh"
#include "ptycho/multislice_memory.h"
#include "ptycho/passes.rtc.h"

namespace {

/* By ColumnJob. */
const char *const COLUMN_KERNELS[] = {"shift_columns",  "propagate_columns",   "propagate_columns",
                                      "finish_columns", "detect_columns_back", "finish_columns"};

/* That of TeamConvolution. */
struct LineTable {
    float2 *at;
    int length, frequencies; /* there are none if the line is transformed directly */
    int generator;           /* 0 unless it is permuted */
    int parts, team;
};

/* Some terms of the response to the chirp's conjugate, at lags of either sign. Frequency 0 also stores the chirp. */
__device__ __forceinline__ double2 chirp_response(const LineTable &table, int frequency, int first) {
    double2 sum = {0, 0};
    for (int lag = first; lag < table.length; lag += WARP) {
        double2 turn;
        sincospi(double(lag * lag % (2 * table.length)) / table.length, &turn.y, &turn.x);
        const double weight = lag ? 2 * cospi(2.0 * (frequency * lag % table.frequencies) / table.frequencies) : 1;
        sum = {sum.x + weight * turn.x, sum.y + weight * turn.y};
        if (frequency == 0)
            table.at[table.frequencies + lag] = {float(turn.x), float(-turn.y)};
    }
    return sum;
}

__device__ __forceinline__ int generator_power(const LineTable &table, int exponent) {
    int power = 1;
    for (int square = table.generator; exponent > 0; exponent /= 2, square = square * square % table.length)
        power = exponent % 2 ? power * square % table.length : power;
    return power;
}

__device__ __forceinline__ double2 rader_response(const LineTable &table, int frequency, int first) {
    const int step = generator_power(table, WARP);
    double2 sum = {0, 0};
    for (int lag = first, power = generator_power(table, first); lag < table.frequencies; lag += WARP) {
        const int turns = power * table.frequencies + frequency * lag % table.frequencies * table.length;
        double2 turn;
        sincospi(-2.0 * turns / (table.length * table.frequencies), &turn.y, &turn.x);
        sum = {sum.x + turn.x, sum.y + turn.y};
        power = power * step % table.length;
    }
    return sum;
}

/* A warp for each frequency. */
__global__ void tabulate_responses(LineTable of_rows, LineTable of_columns, LineTable of_end_columns) {
    const LineTable table = blockIdx.y == 0 ? of_rows : blockIdx.y == 1 ? of_columns : of_end_columns;
    const int frequency = int(thread_index() / WARP), lane = threadIdx.x % WARP;
    if (frequency >= table.frequencies)
        return;
    const double2 part =
        table.generator ? rader_response(table, frequency, lane) : chirp_response(table, frequency, lane);
    const double2 sum = {lanes_sum<WARP>(part.x), lanes_sum<WARP>(part.y)};
    const bool has_two_axes = table.generator && are_coprime(table.parts, table.team);
    const int place = has_two_axes ? frequency % table.parts + table.parts * (frequency % table.team) : frequency;
    if (lane == 0)
        table.at[place] = {float(sum.x / table.frequencies), float(sum.y / table.frequencies)};
}

/* Each pass reads all that the last one wrote. To find it in the cache, the positions go through all the slices a
 * group at a time, and each pass starts where the last one ended. */
class Passes {
  public:
    Passes(const gp_stream *stream, const MultisliceArgs &m, bool backward)
        : stream(stream), m(m), shape(pass_shape(&m)), module(compile_passes(stream, &m)),
          layout(multislice_layout(stream, GP_FLOAT32, &m, backward)) {}

    float2 *waves(int64_t slice) const {
        return reinterpret_cast<float2 *>(waves_at(&m, slice));
    }

    float2 *gradients() const {
        return in_workspace<float2>(layout.spectra);
    }

    /* Finds each view's window, and the factors of its ramp. */
    void tabulate(const gp_stream *on) const {
        const MultisliceArgs m = this->m;
        const RampArgs ramps = multislice_ramps(&m, layout);
        const int64_t length = m.shifted ? m.height + m.width : 1;
        long long *starts = in_workspace<long long>(layout.starts);
        for_each(on, view_count(&m) * length, [=] __device__(int64_t i) {
            if (i % length == 0)
                starts[i / length] = object_start(&m, i / length, 0);
            if (m.shifted)
                tabulate_factor(&ramps, i / length, i % length);
        });
    }

    /* Fills the tables of the sides that are not transformed directly. */
    void prepare_convolutions() {
        const LineTable of_rows = line_table(layout.row_table, m.width, shape.row);
        const LineTable of_columns = line_table(layout.column_table, m.height, shape.column);
        const LineTable of_end_columns = line_table(layout.end_column_table, m.height, shape.end_column);
        const dim3 blocks(unsigned(divide_up(greater(of_rows.frequencies, of_columns.frequencies) * WARP, BLOCK)), 3);
        if (blocks.x > 0)
            tabulate_responses<<<blocks, BLOCK, 0, cuda_stream(stream)>>>(of_rows, of_columns, of_end_columns);
        if (shape.column.method == LINE_CHIRPED && m.slices > 1) {
            queue = *stream;
            launch_columns("pad_propagator", ColumnJob::TRANSFORM, 1, 1, m.propagator,
                           in_workspace<float2>(layout.propagator));
        }
    }

    /* The two kinds of table do not wait for each other. */
    void prepare() {
        const bool convolves = shape.row.method != LINE_DIRECT || shape.column.method != LINE_DIRECT;
        const gp_stream aside = convolves ? gp_fork(stream) : *stream;
        tabulate(&aside);
        prepare_convolutions();
        if (convolves)
            gp_join(stream);
    }

    /* Calls carry() for each group of positions. The groups go to two queues in turn. */
    template <class Carry>
    void each_group(Carry carry) {
        const int64_t FITS_CACHE = 32 << 20, GROUP_BYTES = 9 << 20;
        const int64_t bytes = view_count(&m) * m.modes * m.height * m.width * int64_t(sizeof(float2));
        const int64_t groups = divide_up(bytes, GROUP_BYTES);
        const int64_t positions = divide_up(m.batch, bytes <= FITS_CACHE ? lesser(groups, 2) : round_up(groups, 2));
        const gp_stream queues[] = {*stream, positions < m.batch ? gp_fork(stream) : *stream};
        for (int group = 0; first_view < view_count(&m); first_view += views, group++) {
            queue = queues[group % 2];
            views = lesser(positions * m.object_modes, view_count(&m) - first_view);
            carry();
        }
        if (positions < m.batch)
            gp_join(stream);
    }

    void rows(const char *kernel, int64_t slice, float2 *leaving, float2 *incident_gradient) {
        const int64_t area = m.height * m.width, plane = m.windows.corners ? m.windows.rows * m.windows.columns : area;
        auto of_slice = [&](const void *planes, int64_t stride) {
            return planes ? static_cast<float *>(const_cast<void *>(planes)) + slice * stride : nullptr;
        };
        const RowPass pass = {first_view,
                              reversed,
                              slice == 0,
                              waves(slice),
                              leaving,
                              incident_gradient,
                              of_slice(m.amplitude, plane),
                              of_slice(m.phase, plane),
                              in_workspace<long long>(layout.starts),
                              object_pitch(&m),
                              of_slice(m.amplitude_gradient, area),
                              of_slice(m.phase_gradient, area),
                              m.slices * area,
                              in_workspace<float2>(layout.row_table)};
        const size_t exchanges = greater(shape.row.held, shape.row.parts) * shape.warps * (WARP + 1) * sizeof(float2);
        const size_t object = shape.row.held * WARP * 3 * sizeof(float);
        launch(kernel, views * divide_up(m.height, shape.rows), shape.warps * WARP, exchanges + object, &pass);
    }

    void columns(ColumnJob job, const void *in, float2 *out) {
        const int64_t run = job == ColumnJob::DETECT ? m.object_modes * m.modes : run_length();
        launch_columns(COLUMN_KERNELS[int(job)], job, views * m.modes / run, run, in, out);
    }

  private:
    const gp_stream *stream;
    const MultisliceArgs &m;
    const PassShape shape;
    gp_module *module;
    const MultisliceLayout layout;
    int64_t first_view = 0, views = 0;
    gp_stream queue = {};
    bool reversed = false;

    template <class T>
    T *in_workspace(int64_t offset) const {
        return reinterpret_cast<T *>(static_cast<char *>(m.workspace) + offset);
    }

    /* The longest run of a view's modes that leaves enough threads to fill a GPU. */
    int64_t run_length() const {
        const int64_t ENOUGH_THREADS = 65536;
        int64_t run = m.modes;
        while (run > 1 &&
               (m.modes % run != 0 || views * m.modes / run * m.width * shape.column_threads < ENOUGH_THREADS))
            run--;
        return run;
    }

    LineTable line_table(int64_t offset, int64_t length, LineSplit split) const {
        return {in_workspace<float2>(offset), int(length), response_length(split),
                generator_for(split),         split.parts, split.team};
    }

    void launch_columns(const char *kernel, ColumnJob job, int64_t runs, int64_t run, const void *in, float2 *out) {
        const ColumnPass pass = {first_view,
                                 reversed,
                                 job,
                                 int(run),
                                 unsigned(runs * m.width),
                                 static_cast<const float2 *>(in),
                                 out,
                                 shape.column.method == LINE_CHIRPED ? in_workspace<float2>(layout.propagator)
                                                                     : static_cast<const float2 *>(m.propagator),
                                 in_workspace<float2>(layout.ramps),
                                 in_workspace<float2>(layout.row_table),
                                 in_workspace<float2>(layout.column_table),
                                 in_workspace<float2>(layout.end_column_table),
                                 static_cast<const float *>(m.occupancy),
                                 int(m.object_modes),
                                 float(m.eps),
                                 static_cast<float *>(m.intensity)};
        launch(kernel, divide_up(pass.columns, shape.columns), shape.columns * shape.column_threads,
               shape.column.parts * shape.column_pitch * sizeof(float2), &pass);
    }

    void launch(const char *kernel, int64_t blocks, int threads, size_t shared_bytes, const void *pass) {
        const gp_launch launch = {kernel, {unsigned(blocks)}, unsigned(threads), unsigned(shared_bytes), true};
        gp_launch_run(&queue, module, &launch, pass);
        reversed = !reversed;
    }
};

void multislice_in_passes(const gp_stream *stream, const MultisliceArgs m) {
    Passes passes(stream, m, false);
    passes.prepare();
    passes.each_group([&] {
        if (m.shifted)
            passes.columns(ColumnJob::SHIFT, m.probes, passes.waves(0));
        for (int64_t slice = 0; slice < m.slices; slice++) {
            float2 *leaving = passes.waves(slice + 1);
            passes.rows("transmit_rows", slice, leaving, nullptr);
            passes.columns(slice + 1 < m.slices ? ColumnJob::PROPAGATE : ColumnJob::DETECT, leaving, leaving);
        }
    });
}

void multislice_backward_in_passes(const gp_stream *stream, const MultisliceArgs m) {
    Passes passes(stream, m, true);
    float2 *gradients = passes.gradients();
    float2 *of_probes = wants_ramp_gradients(&m) ? gradients : static_cast<float2 *>(m.probe_gradient);
    passes.prepare();
    passes.each_group([&] {
        passes.columns(ColumnJob::DETECT_BACK, passes.waves(m.slices), gradients);
        for (int64_t slice = m.slices - 1; slice > 0; slice--) {
            passes.rows("transmit_rows_back", slice, gradients, gradients);
            passes.columns(ColumnJob::PROPAGATE_BACK, gradients, gradients);
        }
        passes.rows("transmit_rows_back", 0, gradients, of_probes);
        if (wants_ramp_gradients(&m))
            passes.columns(ColumnJob::TRANSFORM, gradients, gradients);
    });
}

} // namespace

#endif
