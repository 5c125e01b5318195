/* Both kernels go through a matrix a panel of columns at a time, so that most of the work is one product per panel. */
#include "array/lu.h"
#include "common/portable.h"

#include <float.h>

enum { PANEL = 32 };

/* The columns that one item takes: a few vectors on the CPU, and one on the GPU, whose threads then read side by side.
 */
#ifdef __CUDACC__
enum { SPAN = 1 };
#else
enum { SPAN = 16 };
#endif

typedef struct {
    LuArgs lu;
    gp_reporter reporter;
    gp_span panel;
    int64_t column; /* that is being eliminated */

    /* What a substitution changes: the columns from `first_column` on, of [batch, side, width]. */
    double *target;
    int64_t width, first_column;
    bool upwards; /* through U, and not downwards through L */
} Step;

GP_SHARED double *factors_row(const LuArgs *lu, int64_t member, int64_t row) {
    return lu->factors + (member * lu->side + row) * lu->side;
}

/* ---- Eliminating one column of a panel ---- */

/* Whether a pivot is no more than the rounding error of the terms that cancelled in it. Unlike a comparison with the
 * largest element, this does not depend on the units of the rows and columns. */
GP_SHARED bool is_lost(const LuArgs *lu, int64_t member, int64_t row, int64_t column) {
    const double *entries = factors_row(lu, member, row);
    double cancelled = 0;
    for (int64_t k = 0; k < column; k++)
        cancelled += fabs(entries[k] * factors_row(lu, member, k)[column]);
    return cancelled <= DBL_MAX && fabs(entries[column]) <= 2 * (double)lu->side * DBL_EPSILON * cancelled;
}

GP_SHARED void choose_pivot(const Step *step, int64_t member) {
    const LuArgs *lu = &step->lu;
    int64_t pivot = step->column;
    double largest = fabs(factors_row(lu, member, pivot)[step->column]);
    for (int64_t row = pivot + 1; row < lu->side; row++) {
        const double size = fabs(factors_row(lu, member, row)[step->column]);
        pivot = size > largest ? row : pivot;
        largest = size > largest ? size : largest;
    }
    if (is_lost(lu, member, pivot, step->column))
        gp_report(step->reporter, member);
    int64_t *order = lu->order + member * lu->side;
    const int64_t displaced = order[step->column];
    order[step->column] = order[pivot];
    order[pivot] = displaced;
    lu->pivots[member] = pivot;
}

GP_SHARED void swap_rows(const Step *step, int64_t item) {
    const LuArgs *lu = &step->lu;
    const int64_t member = item / lu->side;
    double *upper = factors_row(lu, member, step->column) + item % lu->side;
    double *lower = factors_row(lu, member, lu->pivots[member]) + item % lu->side;
    const double displaced = *upper;
    *upper = *lower;
    *lower = displaced;
}

GP_SHARED void eliminate(const Step *step, int64_t item) {
    const LuArgs *lu = &step->lu;
    if (item % lu->side <= step->column)
        return;
    const double *pivot = factors_row(lu, item / lu->side, step->column);
    double *row = factors_row(lu, item / lu->side, item % lu->side);
    const double multiple = row[step->column] / pivot[step->column];
    row[step->column] = multiple;
    for (int64_t column = step->column + 1; column < step->panel.end; column++)
        row[column] -= multiple * pivot[column];
}

/* ---- Substituting through a panel ---- */

GP_SHARED int64_t span_count(const Step *step) {
    return divide_up(step->width - step->first_column, SPAN);
}

GP_SHARED void subtract_multiples(double *to, const double *multiples, const double *from, int64_t pitch, gp_span rows,
                                  int64_t count) {
    double sums[SPAN] = {0};
    for (int64_t k = rows.first; k < rows.end; k++)
        for (int64_t i = 0; i < count; i++)
            sums[i] += multiples[k] * from[k * pitch + i];
    for (int64_t i = 0; i < count; i++)
        to[i] -= sums[i];
}

/* Takes from one span of a row of the target the factors' multiples of some other rows. */
GP_SHARED void reduce_row(const Step *step, int64_t member, int64_t row, int64_t span, gp_span others, bool divides) {
    const int64_t first = step->first_column + span * SPAN;
    const int64_t count = lesser(SPAN, step->width - first);
    const double *multiples = factors_row(&step->lu, member, row);
    double *top = step->target + member * step->lu.side * step->width + first;
    double *changed = top + row * step->width;
    if (count == SPAN) /* a constant, so that the sums stay in registers */
        subtract_multiples(changed, multiples, top, step->width, others, SPAN);
    else
        subtract_multiples(changed, multiples, top, step->width, others, count);
    for (int64_t i = 0; divides && i < count; i++)
        changed[i] /= multiples[row];
}

GP_SHARED void solve_panel(const Step *step, int64_t item) {
    const gp_span panel = step->panel;
    for (int64_t done = 0; done < panel.end - panel.first; done++) {
        const int64_t row = step->upwards ? panel.end - 1 - done : panel.first + done;
        const int64_t first_solved = step->upwards ? row + 1 : panel.first;
        const gp_span solved = {first_solved, first_solved + done};
        reduce_row(step, item / span_count(step), row, item % span_count(step), solved, step->upwards);
    }
}

GP_SHARED int64_t rows_beyond(const Step *step) {
    return step->upwards ? step->panel.first : step->lu.side - step->panel.end;
}

GP_SHARED void update_beyond(const Step *step, int64_t item) {
    const int64_t line = item / span_count(step);
    const int64_t row = line % rows_beyond(step) + (step->upwards ? 0 : step->panel.end);
    reduce_row(step, line / rows_beyond(step), row, item % span_count(step), step->panel, false);
}

/* ---- The kernels ---- */

GP_SHARED void copy_matrix(const LuArgs *lu, int64_t item) {
    lu->factors[item] = lu->given[item];
    if (item < lu->batch * lu->side)
        lu->order[item] = item % lu->side;
}

GP_SHARED void copy_in_order(const LuArgs *lu, int64_t item) {
    const int64_t line = item / lu->columns;
    const int64_t source = line - line % lu->side + lu->order[line];
    lu->solution[item] = lu->given[source * lu->columns + item % lu->columns];
}

/* A matrix of one panel is too little work to divide. */
GP_SHARED void factor_small(const Step *shared, int64_t member) {
    Step step = *shared;
    const int64_t side = step.lu.side;
    step.panel.end = side;
    for (step.column = 0; step.column < side; step.column++) {
        choose_pivot(&step, member);
        for (int64_t i = 0; i < side; i++)
            swap_rows(&step, member * side + i);
        for (int64_t i = 0; i < side; i++)
            eliminate(&step, member * side + i);
    }
}

DEFINE_PASS(choose_pivot, Step)
DEFINE_PASS(swap_rows, Step)
DEFINE_PASS(eliminate, Step)
DEFINE_PASS(solve_panel, Step)
DEFINE_PASS(update_beyond, Step)
DEFINE_PASS(factor_small, Step)
DEFINE_PASS(copy_matrix, LuArgs)
DEFINE_PASS(copy_in_order, LuArgs)

static gp_span panel_at(const LuArgs *lu, int64_t place) {
    const gp_span panel = {place * PANEL, lesser((place + 1) * PANEL, lu->side)};
    return panel;
}

static void substitute(const gp_stream *stream, const Step *step) {
    solve_panel_pass(stream, step, step->lu.batch * span_count(step));
    update_beyond_pass(stream, step, step->lu.batch * rows_beyond(step) * span_count(step));
}

PORTABLE_KERNEL(lu_factor, LuArgs) {
    Step step = {*args, stream->reporter, {0, 0}, 0, args->factors, args->side};
    copy_matrix_pass(stream, args, args->batch * args->side * args->side);
    if (args->side <= PANEL) {
        factor_small_pass(stream, &step, args->batch);
        return;
    }
    for (int64_t place = 0; place < divide_up(args->side, PANEL); place++) {
        step.panel = panel_at(args, place);
        for (step.column = step.panel.first; step.column < step.panel.end; step.column++) {
            choose_pivot_pass(stream, &step, args->batch);
            swap_rows_pass(stream, &step, args->batch * args->side);
            eliminate_pass(stream, &step, args->batch * args->side);
        }
        step.first_column = step.panel.end;
        substitute(stream, &step);
    }
}

PORTABLE_KERNEL(lu_solve, LuArgs) {
    Step step = {*args, stream->reporter, {0, 0}, 0, args->solution, args->columns};
    const int64_t panels = divide_up(args->side, PANEL);
    copy_in_order_pass(stream, args, args->batch * args->side * args->columns);
    for (int64_t place = 0; place < panels; place++) {
        step.panel = panel_at(args, place);
        substitute(stream, &step);
    }
    step.upwards = true;
    for (int64_t place = panels - 1; place >= 0; place--) {
        step.panel = panel_at(args, place);
        substitute(stream, &step);
    }
}
