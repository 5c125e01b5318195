#include "store/nexus.h"

#include "solve/logbook.h"

enum { MOST_PLOTS = 200 };

static void mark_plot(Hdf5Writer *writer, const char *group, const char *signal) {
    hdf5_attribute(writer, group, "NX_class", "NXdata");
    hdf5_attribute(writer, group, "signal", signal);
}

/* Returns its name within /entry. */
static const char *add_plot(Arena *arena, Hdf5Writer *writer, const OutputTensor *tensor) {
    char *name = text_format(arena, "%s", tensor->path);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    const char *group = text_format(arena, "/entry/%s", name);
    if (!hdf5_link(writer, text_format(arena, "%s/data", group), text_format(arena, "/outputs/%s", tensor->path)))
        return name;
    mark_plot(writer, group, "data");
    hdf5_attribute(writer, text_format(arena, "/outputs/%s", tensor->path), "interpretation",
                   tensor->value->type.rank > 1 ? "image" : "spectrum");
    return name;
}

/* Returns the group of the last one that has a curve, or NULL. */
static const char *mark_histories(RunDirectory *run_dir, Hdf5Writer *writer) {
    const char *last = NULL;
    FOR_EACH (const History *history, run_dir->solver->histories) {
        const char *group = text_format(run_dir->arena, "/history/%s", history->stage);
        if (history->series.count == 0) {
            hdf5_attribute(writer, group, "NX_class", "NXcollection");
            continue;
        }
        mark_plot(writer, group, history_find_series(history, "loss") >= 0 ? "loss" : history->series.items[0].name);
        hdf5_attribute(writer, group, "axes", "step");
        last = group;
    }
    return last;
}

void nexus_describe(RunDirectory *run_dir, Hdf5Writer *writer, const Outputs *outputs) {
    const char *const collections[] = {"/outputs", "/history", "/provenance"};
    const char *best = NULL;
    for (int i = 0; i < COUNT_OF(collections); i++)
        hdf5_attribute(writer, collections[i], "NX_class", "NXcollection");
    hdf5_write_group(writer, "/entry");
    hdf5_attribute(writer, "/", "NX_class", "NXroot");
    hdf5_attribute(writer, "/", "default", "entry");
    hdf5_attribute(writer, "/entry", "NX_class", "NXentry");
    const char *last_curve = mark_histories(run_dir, writer);
    for (int i = 0, plots = 0, best_rank = 0; i < outputs->tensors.count && plots < MOST_PLOTS; i++) {
        const OutputTensor *tensor = &outputs->tensors.items[i];
        if (gp_size(&tensor->value->type) <= 1 || tensor->show == SHOW_NOTHING)
            continue;
        const char *name = add_plot(run_dir->arena, writer, tensor);
        const int rank = thumbnails_picture_count(tensor->thumbnails) ? 2 : 1;
        if (plots++ == 0 || rank > best_rank) {
            best = name;
            best_rank = rank;
        }
    }
    if (!best && last_curve)
        hdf5_link(writer, "/entry/history", last_curve);
    if (best || last_curve)
        hdf5_attribute(writer, "/entry", "default", best ? best : "history");
}
