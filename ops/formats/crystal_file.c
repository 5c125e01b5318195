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

gp_value *reals_literal(gp_graph *graph, gp_dtype dtype, const double *values, int64_t rows, int64_t columns) {
    gp_type type = {dtype, columns ? 2 : 1, {rows, columns}};
    if (dtype == GP_FLOAT64)
        return gp_literal(graph, &type, values ? values : &(double){0});
    float *narrow = gp_allocate(graph, (size_t)gp_size(&type) * sizeof *narrow);
    for (int64_t i = 0; i < gp_size(&type); i++)
        narrow[i] = (float)values[i];
    return gp_literal(graph, &type, narrow);
}

gp_value *integers_literal(gp_graph *graph, const int32_t *values, int64_t rows, int64_t columns) {
    return gp_literal(graph, &(gp_type){GP_INT32, columns ? 2 : 1, {rows, columns}}, values ? values : &(int32_t){0});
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

const double *port_reals(const gp_call *call, int port) {
    if (!gp_given(call, port))
        return NULL;
    const gp_type *type = gp_type_of(gp_port(call, port));
    if (gp_real_dtype(type->dtype) == GP_FLOAT64)
        return gp_port_data(call, port, 0);
    int64_t count = gp_size(type) * (gp_is_complex(type->dtype) ? 2 : 1);
    const float *narrow = gp_port_data(call, port, 0);
    double *wide = gp_allocate(gp_graph_of(call), (size_t)count * sizeof *wide);
    for (int64_t i = 0; i < count; i++)
        wide[i] = narrow[i];
    return wide;
}
