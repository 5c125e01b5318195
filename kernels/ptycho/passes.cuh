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
    void tabulate() const {
        const MultisliceArgs m = this->m;
        const RampArgs ramps = multislice_ramps(&m, layout);
        const int64_t length = m.shifted ? m.height + m.width : 1;
        long long *starts = in_workspace<long long>(layout.starts);
        for_each(stream, view_count(&m) * length, [=] __device__(int64_t i) {
            if (i % length == 0)
                starts[i / length] = object_start(&m, i / length, 0);
            if (m.shifted)
                tabulate_factor(&ramps, i / length, i % length);
        });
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
                              m.slices * area};
        const size_t exchanges = shape.warps * (WARP + 1) * sizeof(float2), object = WARP * 3 * sizeof(float);
        launch(kernel, views * divide_up(m.height, shape.rows), shape.warps * WARP,
               shape.row.held * (exchanges + object), &pass);
    }

    void columns(ColumnJob job, const void *in, float2 *out) {
        const int64_t run = job == ColumnJob::DETECT ? m.object_modes * m.modes : run_length();
        const ColumnPass pass = {first_view,
                                 reversed,
                                 job,
                                 int(run),
                                 static_cast<const float2 *>(in),
                                 out,
                                 static_cast<const float2 *>(m.propagator),
                                 in_workspace<float2>(layout.ramps),
                                 static_cast<const float *>(m.occupancy),
                                 int(m.object_modes),
                                 float(m.eps),
                                 static_cast<float *>(m.intensity)};
        launch(COLUMN_KERNELS[int(job)], views * m.modes / run * divide_up(m.width, shape.columns),
               shape.columns * shape.column.team, m.height * shape.columns * sizeof(float2), &pass);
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
        while (run > 1 && (m.modes % run != 0 || views * m.modes / run * m.width * shape.column.team < ENOUGH_THREADS))
            run--;
        return run;
    }

    void launch(const char *kernel, int64_t blocks, int threads, size_t shared_bytes, const void *pass) {
        const gp_launch launch = {kernel, {unsigned(blocks)}, unsigned(threads), unsigned(shared_bytes), true};
        gp_launch_run(&queue, module, &launch, pass);
        reversed = !reversed;
    }
};

void multislice_in_passes(const gp_stream *stream, const MultisliceArgs m) {
    Passes passes(stream, m, false);
    passes.tabulate();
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
    passes.tabulate();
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
