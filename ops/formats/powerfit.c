/* The table of solutions that PowerFit writes. */
#include "common/ports.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { SOLUTIONS, DELIMITER };
enum { COLUMNS = 15 };

static const char *const HEADINGS[COLUMNS] = {"cc",  "Fish-z", "rel-z", "x",   "y",   "z",   "a11", "a12",
                                              "a13", "a21",    "a22",   "a23", "a31", "a32", "a33"};

static void check(gp_call *call) {
    expect_rows(call, SOLUTIONS, ANY_LENGTH, COLUMNS);
}

/* Row -1 is the heading. */
static void print_row(FILE *file, const char *delimiter, const double *values, int64_t row) {
    const int padded = !delimiter;
    if (row < 0)
        fprintf(file, "%-*s", 6 * padded, padded ? "#rank" : "rank");
    else
        fprintf(file, "%-*" PRId64, 6 * padded, row + 1);
    for (int column = 0; column < COLUMNS; column++) {
        const int width = padded * (column >= 3 && column < 6 ? 8 : 6);
        fputs(padded ? " " : delimiter, file);
        if (row < 0)
            fprintf(file, "%*s", width, HEADINGS[column]);
        else /* with no minus sign on a zero */
            fprintf(file, "%*.3f", width,
                    fabs(values[row * COLUMNS + column]) < 0.0005 ? 0 : values[row * COLUMNS + column]);
    }
    fputc('\n', file);
}

static const char *write_table(gp_call *call, const char *path) {
    const double *values = port_reals(call, SOLUTIONS);
    FILE *file = fopen(path, "w");
    if (!file)
        return strerror(errno);
    for (int64_t row = -1; row < port_type(call, SOLUTIONS)->shape[0]; row++)
        print_row(file, gp_text_setting(call, DELIMITER), values, row);
    const bool failed = ferror(file);
    return fclose(file) == 0 && !failed ? NULL : strerror(errno);
}

const gp_format POWERFIT_WRITER = {
    .op = {"powerfit", "PowerFit's table of solutions.",
           .parameters =
               (const gp_parameter[]){
                   [SOLUTIONS] = {"solutions", "[K, 15], as from peak_list", .accepts = GP_FLOATS},
                   [DELIMITER] = {"delimiter", "between columns, in place of aligning them", GP_TEXT, .optional = true},
                   {0}},
           .build = check},
    .extensions = (const char *const[]){".out", NULL},
    .write = write_table,
};
