/* Scans in the Coherent X-ray Imaging format, as the specification at cxidb.org has it: in SI units, with z along the
 * beam and y up. */
#include "common/ports.h"
#include "formats/scan_file.h"
#include "formats/units.h"

#include <string.h>

enum { DATA, DARK, MASK, POSITIONS, WAVELENGTH, DISTANCE, PIXEL_SIZES };
enum { ENTRY };

typedef struct {
    gp_call *call;
    gp_graph *graph;
    gp_file *file;
    const char *entry;
} Cxi;

#define DETECTOR "instrument_1/detector_1/"
#define FIND(cxi, ...) scan_find((cxi)->call, (cxi)->file, (cxi)->entry, (const char *[]){__VA_ARGS__, NULL})

static bool recognise(gp_graph *graph, gp_file *file) {
    return gp_file_entry(file, "/entry_1/" DETECTOR "data") != GP_NOTHING ||
           gp_file_entry(file, "/entry_1/data_1/data") != GP_NOTHING;
}

/* A dataset's numbers in SI units. A `units` attribute overrides those; 0 stands for unknown ones. */
static double to_si(const Cxi *cxi, const char *path, double (*size_of)(const char *), const char *si_unit) {
    const char *units = gp_file_text(cxi->file, path, "units");
    return units && units[0] ? size_of(units) / size_of(si_unit) : 1;
}

/* NaN if there is none. */
static double metres_at(const Cxi *cxi, const char *path) {
    const double metres = path ? scan_number(cxi->file, path) * to_si(cxi, path, angstroms_in, "m") : NAN;
    return metres > 0 ? metres : NAN;
}

static void set_if_known(const Cxi *cxi, int field, double value) {
    if (isfinite(value))
        gp_set_result(cxi->call, field, gp_number(cxi->graph, value));
}

/* In angstroms. An energy that no photon has, as when eV are stored as joules, gives NaN. */
static double wavelength_of(const Cxi *cxi) {
    const double planck_times_c = 12398.419843; /* eV angstroms */
    const char *path = FIND(cxi, "instrument_1/source_1/energy", "sample_1/beam_1/incident_energy");
    const double joules = path ? scan_number(cxi->file, path) * to_si(cxi, path, electronvolts_in, "J") : NAN;
    const double electronvolts = joules * electronvolts_in("J");
    if (electronvolts > 0.1 && electronvolts < 1e7)
        return planck_times_c / electronvolts;
    return 1e10 * metres_at(cxi, FIND(cxi, "instrument_1/source_1/wavelength", "sample_1/beam_1/incident_wavelength"));
}

static double distance_of(const Cxi *cxi) {
    const double stated = metres_at(cxi, FIND(cxi, DETECTOR "distance"));
    const char *corner = FIND(cxi, DETECTOR "corner_position");
    gp_value *place = corner && isnan(stated) ? gp_file_numbers(cxi->file, corner) : NULL;
    if (!place || gp_size(gp_type_of(place)) != 3)
        return stated;
    const double z = ((const double *)gp_known(place))[2] * to_si(cxi, corner, angstroms_in, "m");
    return z > 0 ? z : NAN;
}

/* The steps from one row to the next, and from one column to the next: their directions, and their lengths. */
typedef struct {
    double directions[2][3], lengths[2];
} Basis;

/* The specification has [2, 3]; CDTools writes [3, 2], and some files have one for each frame. */
static Basis basis_of(const Cxi *cxi) {
    Basis basis = {
        {{0, -1, 0}, {-1, 0, 0}},
        {metres_at(cxi, FIND(cxi, DETECTOR "y_pixel_size")), metres_at(cxi, FIND(cxi, DETECTOR "x_pixel_size"))}};
    const char *path = FIND(cxi, DETECTOR "basis_vectors");
    if (!path)
        return basis;
    gp_value *stored = gp_file_numbers(cxi->file, path);
    const gp_type *type = gp_type_of(stored);
    if (type->rank < 2 || gp_size(type) == 0 || type->shape[type->rank - 2] * type->shape[type->rank - 1] != 6)
        gp_fail(cxi->graph, "%s must have shape [2, 3], not %s", path, gp_shape_text(stored));
    const double *numbers = gp_known(stored);
    const int64_t vector_step = type->shape[type->rank - 1] == 3 ? 3 : 1, part_step = vector_step == 3 ? 1 : 2;
    for (int axis = 0; axis < 2; axis++) {
        const double *vector = numbers + axis * vector_step;
        const double length = hypot(hypot(vector[0], vector[part_step]), vector[2 * part_step]);
        if (!(length > 0 && isfinite(length)))
            gp_fail(cxi->graph, "%s has a vector with no direction", path);
        for (int part = 0; part < 3; part++)
            basis.directions[axis][part] = vector[part * part_step] / length;
        if (isnan(basis.lengths[axis]))
            basis.lengths[axis] = length * to_si(cxi, path, angstroms_in, "m");
    }
    return basis;
}

/* The translations are the sample's, so the beam moves over it the other way. */
static void read_positions(const Cxi *cxi, const Basis *basis) {
    const char *path = FIND(cxi, "sample_1/geometry_1/translation", "data_1/translation", DETECTOR "translation");
    gp_value *stored = path ? gp_file_numbers(cxi->file, path) : NULL;
    const gp_type *type = stored ? gp_type_of(stored) : NULL;
    if (!type || type->rank < 2 || gp_size(type) == 0)
        return;
    const bool by_frame = type->shape[type->rank - 1] == 3;
    const double *translations = gp_known(stored), metres = to_si(cxi, path, angstroms_in, "m");
    if (metres == 0 || (!by_frame && type->shape[0] != 3))
        return;
    const int64_t count = gp_size(type) / 3;
    double *positions = gp_allocate(cxi->graph, 2 * (size_t)count * sizeof *positions);
    for (int64_t frame = 0; frame < count; frame++)
        for (int axis = 0; axis < 2; axis++)
            for (int part = 0; part < 3; part++)
                positions[2 * frame + axis] -= metres * basis->directions[axis][part] *
                                               translations[by_frame ? 3 * frame + part : part * count + frame];
    gp_set_result(cxi->call, POSITIONS, reals_literal(cxi->graph, GP_FLOAT64, positions, count, 2));
}

/* Two bits say only that a pixel has signal, or lies in the support. Any other marks a fault. */
static gp_value *bad_pixels(gp_value *mask) {
    static const int64_t harmless[] = {0x1000, 0x10000};
    gp_value *bits = gp_cast(mask, GP_INT64);
    for (int i = 0; i < 2; i++) {
        gp_value *is_set = gp_with_integer(GP_MOD, gp_with_integer(GP_FLOOR_DIVIDE, bits, harmless[i]), 2);
        bits = gp_subtract(bits, gp_with_integer(GP_MULTIPLY, is_set, harmless[i]));
    }
    return gp_with_integer(GP_NOT_EQUAL, bits, 0);
}

/* Modules lie along an axis of their own, or are detectors whose patterns have one shape. */
static bool has_modules(const Cxi *cxi, const char *data, gp_value *frames) {
    const char *axes = data ? gp_file_text(cxi->file, data, "axes") : NULL;
    const bool are_named = (axes && strstr(axes, "module_identifier")) || FIND(cxi, DETECTOR "module_identifier");
    const gp_type *type = gp_type_of(frames);
    if (are_named && type->rank > 3 && type->shape[type->rank - 3] > 1)
        return true;
    const char *second = FIND(cxi, "instrument_1/detector_2/data");
    return second && strcmp(gp_shape_text(gp_file_dataset(cxi->file, second)), gp_shape_text(frames)) == 0;
}

static void read_cxi(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const char *chosen = gp_text_setting(call, ENTRY);
    const Cxi cxi = {call, graph, file, chosen ? gp_printf(graph, "/%s", chosen + (chosen[0] == '/')) : "/entry_1"};
    const char *data = FIND(&cxi, DETECTOR "data", "data_1/data");
    gp_value *frames = gp_file_dataset(file, data ? data : gp_printf(graph, "%s/data_1/data", cxi.entry));
    if (!chosen && gp_file_entry(file, "/entry_2") == GP_GROUP)
        frames = gp_notice(
            frames, gp_integer(graph, 1), GP_ERROR,
            gp_printf(graph, "%s has several entries; set entry to one, such as entry_1", gp_file_name(file)));
    if (has_modules(&cxi, data, frames))
        frames = gp_notice(frames, gp_integer(graph, 1), GP_ERROR,
                           gp_printf(graph,
                                     "the detector of %s has several modules; assemble them into one image for "
                                     "each pattern, or name one module's dataset",
                                     gp_file_name(file)));
    gp_set_result(call, DATA, frames);
    const char *dark = FIND(&cxi, DETECTOR "data_dark"), *mask = FIND(&cxi, DETECTOR "mask");
    if (dark)
        gp_set_result(call, DARK, gp_file_dataset(file, dark));
    if (mask)
        gp_set_result(call, MASK, bad_pixels(gp_file_dataset(file, mask)));
    const Basis basis = basis_of(&cxi);
    read_positions(&cxi, &basis);
    set_if_known(&cxi, WAVELENGTH, wavelength_of(&cxi));
    set_if_known(&cxi, DISTANCE, distance_of(&cxi));
    if (basis.lengths[0] > 0 && basis.lengths[1] > 0)
        gp_set_result(call, PIXEL_SIZES, reals_literal(graph, GP_FLOAT64, basis.lengths, 2, 0));
}

const gp_format CXI = {
    .op = {"cxi", "A scan in a Coherent X-ray Imaging file. Fields that it lacks are null.",
           .parameters =
               (const gp_parameter[]){
                   [ENTRY] = {"entry", "such as entry_2, in a file of several", GP_TEXT, .optional = true}, {0}},
           .outputs =
               (const gp_output[]){
                   [DATA] = {"data", "[..., H, W] counts"},
                   [DARK] = {"dark", "[..., H, W], with the shutter closed"},
                   [MASK] = {"mask", "[H, W]: true for bad pixels"},
                   [POSITIONS] = {"positions", "[N, 2] float64: the beam's place on the sample, in metres along the "
                                               "detector's rows and columns"},
                   [WAVELENGTH] = {"wavelength", "in angstroms"},
                   [DISTANCE] = {"distance", "from the sample to the detector, in metres"},
                   [PIXEL_SIZES] = {"pixel_sizes",
                                    "[2]: the detector's, from row to row and column to column, in metres"},
                   {0}}},
    .recognise = recognise,
    .read = read_cxi,
};
