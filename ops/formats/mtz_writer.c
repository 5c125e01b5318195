#include "formats/crystal_file.h"
#include "xtal/arguments.h"

#include <string.h>

enum { VALUE, HKL, CELL, SYMOPS, LABELS, LIKE, LAW, FREE, KEEP_CALCULATED };
enum { LONGEST_LABEL = 27 }; /* which leaves room for "PHI" */

/* Coot opens a file's maps by these pairs. */
static const char *phase_label(gp_graph *graph, const char *label) {
    static const char *const pairs[][2] = {
        {"FWT", "PHWT"}, {"DELFWT", "PHDELWT"}, {"FAN", "PHAN"}, {"FC", "PHIC"}, {"FC_ALL", "PHIC_ALL"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (strcmp(label, pairs[i][0]) == 0)
            return pairs[i][1];
    return gp_printf(graph, "PHI%s", label);
}

static void check(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int count = gp_count(call, LABELS);
    const char *const *labels = gp_texts_setting(call, LABELS);
    const int64_t rows = expect_hkl(call, HKL);
    expect_shape(call, VALUE, count == 1 && port_type(call, VALUE)->rank == 1 ? 1 : 2, (int64_t[]){rows, count});
    crystal_of_ports(call, CELL);
    const ReflectionTable *like = reflections_setting(call, LIKE);
    if (!like && (gp_given(call, LAW) || gp_given(call, FREE)))
        gp_fail(graph, "'law' and 'new_free' apply to the reflections of 'like', which is not given");
    expect_rows(call, LAW, 3, 3);
    expect_rows(call, FREE, like ? like->unique_count : 0, 0);
    for (int i = 0; i < count; i++) {
        bool repeated = strlen(labels[i]) == 1 && strchr("HKL", labels[i][0]);
        for (int k = 0; k < i; k++)
            repeated |= strcmp(labels[i], labels[k]) == 0;
        if (repeated || !labels[i][0] || strlen(labels[i]) > LONGEST_LABEL || strpbrk(labels[i], " \t\n"))
            gp_fail(graph, "'%s' cannot label a column: a label is used once, and has 1 to %d characters and no space",
                    labels[i], LONGEST_LABEL);
    }
}

static const char *write_mtz(gp_call *call, const char *path) {
    gp_graph *graph = gp_graph_of(call);
    const int parts = gp_is_complex(port_type(call, VALUE)->dtype) ? 2 : 1, width = 3 + parts * gp_count(call, LABELS);
    const int64_t rows = port_type(call, HKL)->shape[0], *hkl = gp_port_data(call, HKL, 0);
    const char **labels = gp_allocate(graph, (size_t)width * sizeof *labels);
    char *types = gp_allocate(graph, (size_t)width + 1);
    for (int column = 0; column < width; column++) {
        const char *label =
            column < 3 ? (const char *[]){"H", "K", "L"}[column] : gp_texts_setting(call, LABELS)[(column - 3) / parts];
        const bool is_phase = column >= 3 && (column - 3) % parts == 1;
        labels[column] = is_phase ? phase_label(graph, label) : label;
        types[column] = "HRFP"[column < 3 ? 0 : parts + is_phase];
    }
    float *values = gp_allocate(graph, (size_t)(rows * width) * sizeof *values);
    const double *next = port_reals(call, VALUE);
    for (float *row = values; row < values + rows * width; row += width) {
        for (int column = 0; column < 3; column++)
            row[column] = (float)*hkl++;
        for (int column = 3; column < width; column += parts, next += parts) {
            row[column] = (float)(parts == 2 ? hypot(next[0], next[1]) : next[0]);
            if (parts == 2)
                row[column + 1] = (float)(atan2(next[1], next[0]) * 180 / PI);
        }
    }
    const ReflectionTable added = {rows, width, labels, types, values, *crystal_of_ports(call, CELL)};
    const ReflectionChanges changes = {port_reals(call, LAW), gp_port_data(call, FREE, 0),
                                       !gp_integer_setting(call, KEEP_CALCULATED)};
    return reflections_write(reflections_setting(call, LIKE), &changes, &added, path);
}

const gp_format MTZ_WRITER = {
    .op = {"mtz", "Reflections in the MTZ format.",
           .parameters =
               (const gp_parameter[]){
                   [VALUE] = {"value", "[H] or [H, K]; a complex column is written as amplitude and phase",
                              .accepts = GP_FLOATS_OR_COMPLEX},
                   [HKL] = HKL_PORT,
                   CRYSTAL_PORTS(false),
                   [LABELS] = {"labels", "one for each column; a phase's follows from its amplitude's", GP_TEXTS},
                   [LIKE] = {"like", "an input whose reflections and columns are kept", GP_INPUT, .optional = true},
                   [LAW] = {"law", "[3, 3]: reindexes that input, as its hkl @ law", .optional = true,
                            .accepts = GP_FLOATS},
                   [FREE] = {"new_free",
                             "1 for each of that input's reflections that is free; written as FreeR_flag, where 0 is",
                             .optional = true, .accepts = GP_INDICES},
                   [KEEP_CALCULATED] = {"keep_calculated",
                                        "false drops that input's phases, their amplitudes and their weights", GP_FLAG,
                                        .preset = "true"},
                   {0}},
           .build = check},
    .extensions = (const char *const[]){".mtz", NULL},
    .write = write_mtz,
};
