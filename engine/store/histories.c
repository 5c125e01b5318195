#include "store/histories.h"

#include "core/path.h"
#include "io/hdf5_own.h"
#include "solve/logbook.h"

#include <math.h>

void histories_write(const Solver *solver, Arena *arena, Hdf5Writer *writer) {
    hdf5_write_group(writer, "/history");
    FOR_EACH (const History *history, solver->histories) {
        gp_type column = {GP_INT64, 1, {history->steps.count}};
        hdf5_write(writer, text_format(arena, "/history/%s/step", history->stage), &column, history->steps.items);
        column.dtype = GP_FLOAT64;
        FOR_EACH_ADDRESS (const Series *series, history->series)
            hdf5_write(writer, text_format(arena, "/history/%s/%s", history->stage, series->name), &column,
                       series->values.items);
        hdf5_write(writer, text_format(arena, "/provenance/evaluations/%s", history->stage), &(gp_type){GP_INT64},
                   &history->evaluations);
    }
}

/* NULL unless it has this dtype and rank. */
static const void *read_numbers(const Hdf5File *file, const char *path, gp_dtype dtype, int rank, int64_t *count) {
    gp_type type;
    const void *data = hdf5_read_whole(file, file->arena, path, &type);
    *count = data ? gp_size(&type) : 0;
    return data && type.dtype == dtype && type.rank == rank ? data : NULL;
}

static const char *append_history(Solver *solver, const Hdf5File *file, const char *group) {
    Arena *arena = solver->arena;
    History *history = history_of(solver, text_format(arena, "%s", path_name(group)));
    const char *steps_path = path_join(file->arena, group, "step");
    const char *count_path = path_join(file->arena, "/provenance/evaluations", history->stage);
    int64_t rows;
    int64_t count;
    const int64_t *steps = read_numbers(file, steps_path, GP_INT64, 1, &rows);
    const int64_t *evaluations = read_numbers(file, count_path, GP_INT64, 0, &count);
    if (!steps || !evaluations)
        return steps ? count_path : steps_path;
    for (const char *const *path = hdf5_members(file, file->arena, group); *path; path++) {
        if (text_equal(*path, steps_path))
            continue;
        const double *values = read_numbers(file, *path, GP_FLOAT64, 1, &count);
        if (!values || count != rows)
            return *path;
        const int series = history_series(arena, history, path_name(*path));
        for (int64_t row = 0; row < rows; row++)
            PUSH(arena, history->series.items[series].values, values[row]);
    }
    for (int64_t row = 0; row < rows; row++)
        PUSH(arena, history->steps, steps[row]);
    FOR_EACH_ADDRESS (Series *series, history->series)
        while (series->values.count < history->steps.count)
            PUSH(arena, series->values, NAN);
    history->evaluations += *evaluations;
    return NULL;
}

const char *histories_append(Solver *solver, const Hdf5File *file) {
    const char *faulty = NULL;
    for (const char *const *group = hdf5_members(file, file->arena, "/history"); *group && !faulty; group++)
        faulty = append_history(solver, file, *group);
    return faulty;
}
