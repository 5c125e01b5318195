#include "store/profile.h"

#include "store/checkpoint.h"

#include <stdlib.h>

double profile_median(Arena *arena, const double *values, int count) {
    double *sorted = arena_copy(arena, values, (size_t)count * sizeof *values);
    qsort(sorted, (size_t)count, sizeof *sorted, reals_ascending);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

static void write_checkpoints(const Checkpoints *c, Hdf5Writer *writer, Text *table) {
    const int count = c->costs.count;
    double *stalls = NEW_ARRAY(c->arena, double, count);
    double *backgrounds = NEW_ARRAY(c->arena, double, count);
    int64_t *bytes = NEW_ARRAY(c->arena, int64_t, count);
    int longest = 0;
    for (int i = 0; i < count; i++) {
        stalls[i] = c->costs.items[i].stall_seconds;
        backgrounds[i] = c->costs.items[i].background_seconds;
        bytes[i] = c->costs.items[i].snapshot_bytes;
        longest = stalls[i] > stalls[longest] ? i : longest;
    }
    hdf5_write(writer, "/profile/checkpoints/stall_seconds", &(gp_type){GP_FLOAT64, 1, {count}}, stalls);
    hdf5_write(writer, "/profile/checkpoints/background_seconds", &(gp_type){GP_FLOAT64, 1, {count}}, backgrounds);
    hdf5_write(writer, "/profile/checkpoints/snapshot_bytes", &(gp_type){GP_INT64, 1, {count}}, bytes);
    text_add(table, "the longest stall for a checkpoint: %.1f ms\n", 1e3 * stalls[longest]);
}

/* The table goes to the listener as the result is written. */
void profile_write(RunDirectory *run_dir, Hdf5Writer *writer) {
    Arena *arena = run_dir->arena;
    Session *session = run_dir->session;
    int count = session->timings.count;
    const char **phases = NEW_ARRAY(arena, const char *, count), **labels = NEW_ARRAY(arena, const char *, count);
    double *seconds = NEW_ARRAY(arena, double, count);
    double ceiling = device_copy_bandwidth(session->device);
    int64_t *bytes = NEW_ARRAY(arena, int64_t, count);
    Text table = {.arena = arena};
    text_add(&table, "profile on %s, where a copy moves %.0f GB/s\n%10s %12s %8s %8s\n", session->device->name,
             1e-9 * ceiling, "ms", "bytes", "GB/s", "of copy");
    for (int i = 0; i < count; i++) {
        const Timing *timing = session->timings.items[i];
        phases[i] = timing->once && !text_ends_with(timing->phase, "constants") && !text_equal(timing->phase, "outputs")
                        ? text_format(arena, "%s (computed once)", timing->phase)
                        : timing->phase;
        labels[i] = timing->label;
        bytes[i] = timing->bytes;
        seconds[i] = profile_median(arena, timing->seconds.items, timing->seconds.count);
        if (i == 0 || !text_equal(phases[i], phases[i - 1]))
            text_add(&table, "%s\n", phases[i]);
        double rate = seconds[i] > 0 ? (double)bytes[i] / seconds[i] : 0;
        text_add(&table, "%10.4f %12s %8.1f %7.0f%%  %s\n", 1e3 * seconds[i], text_of_bytes(arena, bytes[i]),
                 1e-9 * rate, ceiling > 0 ? 100 * rate / ceiling : 0, labels[i]);
    }
    hdf5_write(writer, "/profile/copy_bandwidth", &(gp_type){GP_FLOAT64}, &ceiling);
    hdf5_write_texts(writer, "/profile/kernels/phase", phases, count);
    hdf5_write_texts(writer, "/profile/kernels/label", labels, count);
    hdf5_write(writer, "/profile/kernels/seconds", &(gp_type){GP_FLOAT64, 1, {count}}, seconds);
    hdf5_write(writer, "/profile/kernels/bytes", &(gp_type){GP_INT64, 1, {count}}, bytes);

    FOR_EACH (const History *history, run_dir->solver->histories) {
        if (history->step_seconds.count == 0)
            continue;
        double step = profile_median(arena, history->step_seconds.items, history->step_seconds.count);
        hdf5_write(writer, text_format(arena, "/profile/step_seconds/%s", history->stage), &(gp_type){GP_FLOAT64},
                   &step);
        text_add(&table, "a whole step of %s: %.4f ms\n", history->stage, 1e3 * step);
    }
    if (run_dir->checkpoints->costs.count > 0)
        write_checkpoints(run_dir->checkpoints, writer, &table);
    report_note(run_dir->diagnostics, "%speak memory: %s", text_string(&table),
                text_of_bytes(arena, session->device->peak_bytes));
}
