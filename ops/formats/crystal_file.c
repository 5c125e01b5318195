#include "formats/crystal_file.h"

#include "xtal/arguments.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

FileBytes file_bytes(const gp_file *file) {
    FileBytes bytes = {gp_file_name(file)};
    bytes.bytes = gp_file_bytes(file, &bytes.size);
    return bytes;
}

FileBytes file_text(gp_file *file) {
    FileBytes text = {gp_file_name(file)};
    const char *decoded = gp_file_decoded(file, &text.size);
    text.bytes = decoded ? decoded : "";
    return text;
}

/* The first character that is not blank, from `at` on. */
static int64_t skip_blanks(FileBytes file, int64_t at) {
    while (at < file.size && isspace((unsigned char)file.bytes[at]))
        at++;
    return at;
}

static int64_t next_line(FileBytes file, int64_t at) {
    const char *end = memchr(file.bytes + at, '\n', (size_t)(file.size - at));
    return end ? skip_blanks(file, end - file.bytes) : file.size;
}

static bool has_at(FileBytes file, int64_t at, const char *text) {
    return file.size - at >= (int64_t)strlen(text) && strncasecmp(file.bytes + at, text, strlen(text)) == 0;
}

bool file_is_cif(FileBytes file) {
    int64_t at = skip_blanks(file, 0);
    while (has_at(file, at, "#"))
        at = next_line(file, at);
    return has_at(file, at, "data_") || has_at(file, at, "global_");
}

bool file_has_line(FileBytes file, const char *start) {
    int64_t at = skip_blanks(file, 0);
    while (at < file.size && !has_at(file, at, start))
        at = next_line(file, at);
    return at < file.size;
}

void warn_each_line(gp_graph *graph, const char *about, const char *lines) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        gp_warn(graph, "%s: %.*s", about, (int)(end - lines), lines);
}

void set_crystal_results(gp_call *call, int cell_output, const Crystal *crystal) {
    gp_graph *graph = gp_graph_of(call);
    if (crystal->cell[0] > 0)
        gp_set_result(call, cell_output, reals_literal(graph, GP_FLOAT64, crystal->cell, 6, 0));
    if (crystal->symop_count > 0)
        gp_set_result(call, cell_output + 1,
                      gp_literal(graph, &(gp_type){GP_INT64, 3, {crystal->symop_count, 3, 4}}, crystal->symops));
}

const Crystal *crystal_of_ports(const gp_call *call, int cell_port) {
    if (!gp_given(call, cell_port) || !gp_given(call, cell_port + 1))
        return NULL;
    gp_graph *graph = gp_graph_of(call);
    Crystal *crystal = gp_allocate(graph, sizeof *crystal);
    expect_shape(call, cell_port, 1, (int64_t[]){6});
    memcpy(crystal->cell, gp_known(gp_cast(gp_port(call, cell_port), GP_FLOAT64)), sizeof crystal->cell);
    check_cell(graph, crystal->cell);
    crystal->symop_count = (int)expect_symops(call, cell_port + 1);
    memcpy(crystal->symops, gp_known(gp_port(call, cell_port + 1)),
           (size_t)crystal->symop_count * 12 * sizeof(int64_t));
    const char *why = crystal_check_group(crystal);
    if (why)
        gp_fail(graph, "%s", why);
    return crystal;
}

gp_value *radiation_flags(gp_graph *graph, unsigned radiations) {
    uint8_t flags[RADIATIONS];
    for (int kind = 0; kind < RADIATIONS; kind++)
        flags[kind] = radiations >> kind & 1;
    return gp_literal(graph, &(gp_type){GP_BOOL, 1, {RADIATIONS}}, flags);
}

gp_value *miller_indices(gp_graph *graph, const ReflectionTable *table) {
    int32_t *hkl = gp_allocate(graph, 3 * (size_t)table->rows * sizeof *hkl);
    for (int64_t i = 0; i < 3 * table->rows; i++)
        hkl[i] = (int32_t)table->values[i / 3 * table->columns + i % 3];
    return integers_literal(graph, hkl, table->rows, 3);
}
