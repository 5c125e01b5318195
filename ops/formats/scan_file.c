#include "formats/scan_file.h"

#include "formats/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { DEGREES, RADIANS, UNCLEAR };

const gp_output SCAN_FIELDS[] = {{"data", "[A, Z, U] counts"},
                                 {"flats", "[F, Z, U]; F is 0 if there are none"},
                                 {"darks", "[K, Z, U]; K is 0 if there are none"},
                                 {"angles", "[A], in radians; null if the file has none"},
                                 {"pixel_size", "in angstroms; 1 if the file does not give it with its units"},
                                 {"energy", "of the beam, in keV; null if the file does not give it with its units"},
                                 {"distance", "from the sample to the detector, in metres; likewise"},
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

typedef struct {
    double largest, span, step; /* the step is the mean one */
} Sweep;

/* Whether it covers a whole number of `unit`, with its last angle or up to the one that would follow. */
static bool covers_multiple(const Sweep *sweep, double unit, double tolerance) {
    const double ends[] = {sweep->span, sweep->span + sweep->step};
    for (int i = 0; i < 2; i++)
        if (ends[i] > unit / 2 && fabs(remainder(ends[i], unit)) <= tolerance)
            return true;
    return false;
}

/* Both standards have degrees, but some writers store radians. Those show as numbers that are round only in degrees,
 * or that nearly fill a half or a whole turn. Other small angles could be either. */
static int evident_units(const Sweep *sweep) {
    const double rounding = 5e-7 * sweep->largest; /* of a few operations in float32 */
    const bool is_round = covers_multiple(sweep, 0.1, rounding);
    if (sweep->largest > 2 * M_PI + 0.1)
        return !is_round && covers_multiple(sweep, M_PI, rounding) ? RADIANS : DEGREES;
    if (sweep->largest == 0)
        return RADIANS;
    const bool fills_turn = covers_multiple(sweep, M_PI, is_round ? 0.01 : 0.1);
    return fills_turn || (!is_round && covers_multiple(sweep, M_PI / 180, rounding)) ? RADIANS : UNCLEAR;
}

static int angle_units(const gp_call *call, gp_file *file, const char *path, const Sweep *sweep) {
    gp_graph *graph = gp_graph_of(call);
    const char *units = units_of(file, path);
    const double largest = sweep->largest;
    if (gp_given(call, SCAN_ANGLE_UNITS))
        return (int)gp_integer_setting(call, SCAN_ANGLE_UNITS);
    if (units && (strncasecmp(units, "deg", 3) == 0 || strcmp(units, "°") == 0))
        return DEGREES;
    if (units && strncasecmp(units, "rad", 3) == 0 && largest >= 90 && largest < 361)
        gp_refuse_guess(graph, "the angles in %s are said to be radians, but reach %.4g as degrees do; set angle_units",
                        path, largest);
    if (units && strncasecmp(units, "rad", 3) == 0)
        return RADIANS;
    if (units)
        gp_fail(graph, "the angles in %s have the unknown units '%s'; if they are degrees or radians, set angle_units",
                path, units);
    if (gp_repeats_guesses(graph))
        return largest > 2 * M_PI + 0.1 ? DEGREES : RADIANS;
    return evident_units(sweep);
}

ScanAngles scan_read_angles(const gp_call *call, gp_file *file, const char *path) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *stored = gp_file_numbers(file, path);
    const int64_t count = gp_size(gp_type_of(stored));
    ScanAngles angles = {gp_allocate(graph, (size_t)count * sizeof(double)), count};
    memcpy(angles.radians, gp_known(stored), (size_t)count * sizeof(double));
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        low = fmin(low, angles.radians[i]);
        high = fmax(high, angles.radians[i]);
    }
    const Sweep sweep = {fmax(0, fmax(-low, high)), high - low, (high - low) / fmax((double)count - 1, 1)};
    const int units = angle_units(call, file, path, &sweep);
    if (units == UNCLEAR)
        angles.doubt = gp_printf(graph,
                                 "the angles in %s have no units and reach only %.3g, so they may be degrees or "
                                 "radians; set angle_units",
                                 path, sweep.largest);
    for (int64_t i = 0; units == DEGREES && i < count; i++)
        angles.radians[i] *= M_PI / 180;
    return angles;
}

void scan_set_angles(gp_call *call, const double *radians, int64_t count) {
    gp_graph *graph = gp_graph_of(call);
    gp_set_result(call, SCAN_ANGLES,
                  gp_cast(gp_literal(graph, &(gp_type){GP_FLOAT64, 1, {count}}, radians), gp_precision(graph)));
}

void scan_set_unusable_angles(gp_call *call, int64_t views, const char *why) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *zeros = gp_full(graph, &(gp_type){gp_precision(graph), 1, {views}}, 0);
    gp_set_result(call, SCAN_ANGLES, gp_notice(zeros, gp_integer(graph, 1), GP_ERROR, why));
}

double scan_number(gp_file *file, const char *path) {
    if (gp_file_entry(file, path) != GP_DATASET || gp_file_text(file, path, NULL))
        return NAN;
    gp_value *stored = gp_file_numbers(file, path);
    return gp_size(gp_type_of(stored)) > 0 ? *(const double *)gp_known(stored) : NAN;
}

/* Writers leave 0 or NaN where they do not know a measure. */
static const char *find_measure(gp_file *file, const char *const *paths) {
    for (; *paths; paths++) {
        const double measure = scan_number(file, *paths);
        if (measure > 0 && isfinite(measure))
            return *paths;
    }
    return NULL;
}

void scan_set_pixel_size(gp_call *call, gp_file *file, const char *const *paths) {
    gp_graph *graph = gp_graph_of(call);
    const char *path = find_measure(file, paths);
    const char *given = gp_text_setting(call, SCAN_PIXEL_UNITS);
    const char *units = !path ? NULL : given ? given : units_of(file, path);
    const double angstroms = units ? angstroms_in(units) : 0;
    if (units && angstroms == 0)
        gp_refuse_guess(graph,
                        "the pixel size in %s has the unknown units '%s'; set pixel_units to a length, such as um",
                        path, units);
    if (path && !units)
        gp_note(graph, "the pixel size in %s has no units, so it is not used; pixel_units gives them", path);
    gp_set_result(call, SCAN_PIXEL_SIZE, gp_number(graph, angstroms > 0 ? angstroms * scan_number(file, path) : 1));
}

/* Without known units it stays null. */
static void set_measure(gp_call *call, int field, gp_file *file, const char *const *paths,
                        double (*size_of)(const char *unit), const char *wanted_unit) {
    const char *path = find_measure(file, paths), *units = path ? units_of(file, path) : NULL;
    const double factor = units ? size_of(units) / size_of(wanted_unit) : 0;
    if (factor > 0)
        gp_set_result(call, field, gp_number(gp_graph_of(call), factor * scan_number(file, path)));
}

void scan_set_energy(gp_call *call, gp_file *file, const char *const *paths) {
    set_measure(call, SCAN_ENERGY, file, paths, electronvolts_in, "keV");
}

void scan_set_distance(gp_call *call, gp_file *file, const char *const *paths) {
    set_measure(call, SCAN_DISTANCE, file, paths, angstroms_in, "m");
}
