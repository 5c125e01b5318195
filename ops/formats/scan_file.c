#include "formats/scan_file.h"

#include "formats/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { DEGREES, RADIANS };

const gp_output SCAN_FIELDS[] = {{"data", "[A, Z, U] counts"},
                                 {"flats", "[F, Z, U]; F is 0 if there are none"},
                                 {"darks", "[K, Z, U]; K is 0 if there are none"},
                                 {"angles", "[A], in radians"},
                                 {"pixel_size", "in angstroms; 1 if the file does not give it with its units"},
                                 {0}};

const char *const SCAN_ANGLE_UNIT_NAMES[] = {[DEGREES] = "degrees", [RADIANS] = "radians", NULL};

const char *scan_find(const gp_call *call, gp_file *file, const char *group, const char *const *names) {
    for (; *names; names++) {
        const char *path = gp_printf(gp_graph_of(call), "%s/%s", group, *names);
        if (gp_file_entry(file, path) == GP_DATASET)
            return path;
    }
    return NULL;
}

gp_value *scan_frames(const gp_call *call, gp_file *file, const char *path) {
    gp_value *frames = gp_file_dataset(file, path);
    if (gp_type_of(frames)->rank != 3)
        gp_fail(gp_graph_of(call), "%s in %s must have shape [frames, rows, columns], not %s", path, gp_file_name(file),
                gp_shape_text(frames));
    return frames;
}

/* NULL if it has none. Older writers name the attribute in the singular. */
static const char *units_of(gp_file *file, const char *path) {
    const char *units = gp_file_text(file, path, "units");
    if (!units)
        units = gp_file_text(file, path, "unit");
    return units && units[strspn(units, " ")] ? units + strspn(units, " ") : NULL;
}

static int angle_units(const gp_call *call, gp_file *file, const char *path, double largest) {
    gp_graph *graph = gp_graph_of(call);
    const char *units = units_of(file, path);
    if (gp_given(call, SCAN_ANGLE_UNITS))
        return (int)gp_integer_setting(call, SCAN_ANGLE_UNITS);
    if (units && (strncasecmp(units, "deg", 3) == 0 || strcmp(units, "°") == 0))
        return DEGREES;
    if (units && strncasecmp(units, "rad", 3) == 0)
        return RADIANS;
    if (units)
        gp_fail(graph, "the angles in %s have the unknown units '%s'; if they are degrees or radians, set angle_units",
                path, units);
    if (largest > 2 * M_PI + 0.1)
        return DEGREES;
    gp_warn(
        graph,
        "the angles in %s have no units and reach only %.3g, so they are taken as radians; set angle_units to be sure",
        path, largest);
    return RADIANS;
}

double *scan_read_angles(const gp_call *call, gp_file *file, const char *path, int64_t *count) {
    gp_value *stored = gp_file_numbers(file, path);
    *count = gp_size(gp_type_of(stored));
    double *angles = gp_allocate(gp_graph_of(call), (size_t)*count * sizeof *angles), largest = 0;
    memcpy(angles, gp_known(stored), (size_t)*count * sizeof *angles);
    for (int64_t i = 0; i < *count; i++)
        largest = fmax(largest, fabs(angles[i]));
    double to_radians = angle_units(call, file, path, largest) == DEGREES ? M_PI / 180 : 1;
    for (int64_t i = 0; i < *count; i++)
        angles[i] *= to_radians;
    return angles;
}

void scan_set_angles(gp_call *call, const double *radians, int64_t count) {
    gp_graph *graph = gp_graph_of(call);
    gp_set_result(call, SCAN_ANGLES,
                  gp_cast(gp_literal(graph, &(gp_type){GP_FLOAT64, 1, {count}}, radians), gp_precision(graph)));
}

static double first_number(gp_file *file, const char *path) {
    gp_value *stored = gp_file_numbers(file, path);
    return gp_size(gp_type_of(stored)) > 0 ? *(const double *)gp_known(stored) : 0;
}

/* Writers leave 0 or NaN where they do not know the size. */
static const char *find_size(gp_file *file, const char *const *paths) {
    for (; *paths; paths++) {
        const bool is_number = gp_file_entry(file, *paths) == GP_DATASET && !gp_file_text(file, *paths, NULL);
        const double size = is_number ? first_number(file, *paths) : 0;
        if (size > 0 && isfinite(size))
            return *paths;
    }
    return NULL;
}

void scan_set_pixel_size(gp_call *call, gp_file *file, const char *const *paths) {
    gp_graph *graph = gp_graph_of(call);
    const char *path = find_size(file, paths);
    const char *given = gp_text_setting(call, SCAN_PIXEL_UNITS);
    const char *units = !path ? NULL : given ? given : units_of(file, path);
    const double angstroms = units ? angstroms_in(units) : 0;
    if (units && angstroms == 0)
        gp_refuse_guess(graph,
                        "the pixel size in %s has the unknown units '%s'; set pixel_units to a length, such as um",
                        path, units);
    if (path && !units)
        gp_note(graph, "the pixel size in %s has no units, so it is not used; pixel_units gives them", path);
    gp_set_result(call, SCAN_PIXEL_SIZE, gp_number(graph, angstroms > 0 ? angstroms * first_number(file, path) : 1));
}
