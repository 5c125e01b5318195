#include "solve/logbook.h"

#include "lower/lower.h"

#include <assert.h>
#include <math.h>

History *history_of(Solver *solver, const char *stage) {
    FOR_EACH (History *history, solver->histories)
        if (text_equal(history->stage, stage))
            return history;
    PUSH(solver->arena, solver->histories, NEW_WITH(solver->arena, History, stage));
    return LAST(solver->histories);
}

int history_find_series(const History *history, const char *name) {
    for (int i = 0; i < history->series.count; i++)
        if (text_equal(history->series.items[i].name, name))
            return i;
    return -1;
}

int history_series(Arena *arena, History *history, const char *name) {
    const int found = history_find_series(history, name);
    if (found >= 0)
        return found;
    PUSH(arena, history->series, (Series){text_format(arena, "%s", name)});
    while (LAST(history->series).values.count < history->steps.count)
        PUSH(arena, LAST(history->series).values, NAN);
    return history->series.count - 1;
}

static int add_column(Logbook *book, int series) {
    double *cells = device_allocate(book->solver->session->device, book->arena, LOG_ROWS * sizeof(double));
    PUSH(book->arena, book->columns, NEW_WITH(book->arena, LogColumn, series, cells));
    return book->columns.count - 1;
}

Logbook logbook_open(Arena *arena, Solver *solver, const Stage *stage) {
    const int64_t every = stage->log_every ? lower_integer(solver->lowering, stage->log_every, "log_every", 1) : 1;
    Logbook book = {arena, solver, history_of(solver, stage->name), .every = every, .last_loss = NAN};
    if (stage->minimize)
        logbook_column(&book, "loss");
    else if (stage->kind == STAGE_OPTIMISE)
        add_column(&book, -1);
    FOR_EACH_ADDRESS (const ExprItem *log, stage->logs)
        logbook_column(&book, log->name);
    return book;
}

int logbook_column(Logbook *book, const char *name) {
    const int series = history_series(book->solver->arena, book->history, name);
    for (int i = 0; i < book->columns.count; i++)
        if (book->columns.items[i]->series == series)
            return i;
    return add_column(book, series);
}

void *logbook_cell(Logbook *book, int column, const double *number) {
    assert(column < book->columns.count && book->rows < LOG_ROWS);
    LogColumn *log = book->columns.items[column];
    log->where[book->rows] = number ? ON_HOST : ON_DEVICE;
    log->numbers[book->rows] = number ? *number : NAN;
    return log->cells && !session_is_dry(book->solver->session) ? log->cells + book->rows : log->cells;
}

/* What was not logged at a step is NaN there. */
void logbook_fetch(Logbook *book) {
    assert(book->rows <= LOG_ROWS);
    Arena *arena = book->solver->arena;
    History *history = book->history;
    FOR_EACH (LogColumn *column, book->columns) {
        double cells[LOG_ROWS] = {0};
        device_download(book->solver->session->device, cells, column->cells, book->rows * (int64_t)sizeof *cells);
        for (int row = 0; row < book->rows; row++) {
            column->numbers[row] = column->where[row] == UNLOGGED    ? NAN
                                   : column->where[row] == ON_DEVICE ? cells[row]
                                                                     : column->numbers[row];
            column->where[row] = UNLOGGED;
        }
    }
    const int loss = history_find_series(history, "loss");
    for (int row = 0; row < book->rows; row++) {
        FOR_EACH (const LogColumn *column, book->columns)
            if (loss >= 0 && column->series == loss && !isnan(column->numbers[row]))
                book->last_loss = column->numbers[row];
        if ((book->first_step + row) % book->every != 0)
            continue;
        PUSH(arena, history->steps, book->first_step + row);
        FOR_EACH_ADDRESS (Series *series, history->series)
            PUSH(arena, series->values, NAN);
        FOR_EACH (const LogColumn *column, book->columns)
            if (column->series >= 0)
                LAST(history->series.items[column->series].values) = column->numbers[row];
    }
    book->first_step += book->rows;
    book->rows = 0;
}
