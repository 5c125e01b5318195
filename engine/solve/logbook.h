/* The history of the steps that the host has not yet fetched. It collects on the device, so the loop never waits. */
#ifndef SOLVE_LOGBOOK_H
#define SOLVE_LOGBOOK_H

#include "solve/solver.h"

enum { LOG_ROWS = 1024 };

typedef struct {
    int series;    /* in the stage's history; -1 if it is not kept */
    double *cells; /* [LOG_ROWS], on the device */
    double numbers[LOG_ROWS];
    enum { UNLOGGED, ON_DEVICE, ON_HOST } where[LOG_ROWS];
} LogColumn;

typedef struct {
    Arena *arena;
    Solver *solver;
    History *history;
    VECTOR(LogColumn *) columns; /* an optimiser's loss first */
    int rows;                    /* complete ones; the next is being filled */
    int64_t first_step;          /* of row 0 */
    int64_t every;               /* the history keeps one step in so many */
    double last_loss;            /* NaN without one */
} Logbook;

/* Inside graph_try. It has a column for each of the stage's logs. Before those, an optimise stage has one for its loss,
 * or for what stands in for that. */
Logbook logbook_open(Arena *arena, Solver *solver, const Stage *stage);
int logbook_column(Logbook *book, const char *name);
/* Where this step's value goes on the device; or with `number` given, takes that. */
void *logbook_cell(Logbook *book, int column, const double *number);
void logbook_fetch(Logbook *book); /* waits for the device */

int history_find_series(const History *history, const char *name); /* or -1 */
/* These add one if there is none of that name. */
History *history_of(Solver *solver, const char *stage);
int history_series(Arena *arena, History *history, const char *name);

#endif
