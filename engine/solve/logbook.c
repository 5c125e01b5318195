#include "solve/logbook.h"

#include <assert.h>
#include <math.h>

Logbook logbook_open(Arena *arena, Solver *solver, const char *stage, int64_t every) {
    Logbook book = {arena, solver, .every = every, .last_loss = NAN};
    FOR_EACH (History *history, solver->histories)
        if (text_equal(history->stage, stage))
            book.history = history;
    if (!book.history) {
        book.history = NEW_WITH(solver->arena, History, stage);
        PUSH(solver->arena, solver->histories, book.history);
    }
    logbook_column(&book, "loss");
    return book;
}

int logbook_column(Logbook *book, const char *name) {
    History *history = book->history;
    for (int i = 0; i < book->columns.count; i++)
        if (text_equal(history->series.items[book->columns.items[i]->series].name, name))
            return i;
    LogColumn *column = NEW(book->arena, LogColumn);
    while (column->series < history->series.count && !text_equal(history->series.items[column->series].name, name))
        column->series++;
    if (column->series == history->series.count) {
        PUSH(book->solver->arena, history->series, (Series){text_format(book->solver->arena, "%s", name)});
        while (LAST(history->series).values.count < history->steps.count)
            PUSH(book->solver->arena, LAST(history->series).values, NAN);
    }
    column->cells = device_allocate(book->solver->session->device, book->arena, LOG_ROWS * sizeof(double));
    PUSH(book->arena, book->columns, column);
    return book->columns.count - 1;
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
    for (int row = 0; row < book->rows; row++) {
        book->last_loss = book->columns.items[0]->numbers[row];
        if ((book->first_step + row) % book->every != 0)
            continue;
        PUSH(arena, history->steps, book->first_step + row);
        FOR_EACH_ADDRESS (Series *series, history->series)
            PUSH(arena, series->values, NAN);
        for (int i = 0; i < book->columns.count; i++)
            LAST(history->series.items[book->columns.items[i]->series].values) = book->columns.items[i]->numbers[row];
    }
    book->first_step += book->rows;
    book->rows = 0;
}
