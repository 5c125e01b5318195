#include "common/ports.h"
#include "formats/scan_file.h"

#include <string.h>

static const char DATA[] = "/exchange/data";

static bool recognise(gp_graph *graph, gp_file *file) {
    return gp_file_entry(file, DATA) != GP_NOTHING;
}

/* Flats or darks: a stack, a single frame, or none. */
static gp_value *calibration(const gp_call *call, gp_file *file, const char *path, const gp_type *data) {
    if (gp_file_entry(file, path) == GP_NOTHING)
        return gp_full(gp_graph_of(call), &(gp_type){data->dtype, 3, {0, data->shape[1], data->shape[2]}}, 0);
    gp_value *frames = gp_file_dataset(file, path);
    const gp_type *type = gp_type_of(frames);
    return type->rank == 2 ? gp_reshape(frames, 3, (int64_t[]){1, type->shape[0], type->shape[1]})
                           : scan_frames(call, file, path);
}

static void set_even_angles(gp_call *call, double first, double step, int64_t views) {
    double *angles = gp_allocate(gp_graph_of(call), (size_t)views * sizeof *angles);
    for (int64_t view = 0; view < views; view++)
        angles[view] = (first + step * (double)view) * M_PI / 180;
    scan_set_angles(call, angles, views);
}

/* tomoscan records the start and the step, in degrees, even where it fails to store the angles. */
static void deduce_angles(gp_call *call, gp_file *file, int64_t views) {
    gp_graph *graph = gp_graph_of(call);
    const double start = scan_number(file, "/process/acquisition/rotation/rotation_start");
    const double step = scan_number(file, "/process/acquisition/rotation/rotation_step");
    const double planned = scan_number(file, "/process/acquisition/rotation/num_angles");
    if (gp_repeats_guesses(graph)) {
        set_even_angles(call, 0, views > 1 ? 180 / (double)(views - 1) : 0, views);
    } else if (isfinite(start) && isfinite(step) && step != 0 && (isnan(planned) || planned == (double)views)) {
        gp_note(graph, "%s has no angles, so they come from its start of %g and its step of %g degrees",
                gp_file_name(file), start, step);
        set_even_angles(call, start, step, views);
    } else {
        gp_note(graph, "%s has no angles", gp_file_name(file));
    }
}

static void read_angles(gp_call *call, gp_file *file, int64_t views) {
    const char *given = gp_text_setting(call, SCAN_ANGLES_DATASET), *path = given ? given : "/exchange/theta";
    if (!given && gp_file_entry(file, path) == GP_NOTHING) {
        deduce_angles(call, file, views);
        return;
    }
    const ScanAngles angles = scan_read_angles(call, file, path);
    const char *why = angles.count == views
                          ? angles.doubt
                          : gp_printf(gp_graph_of(call), "%s has %" PRId64 " views, but %s has %" PRId64 " angles",
                                      gp_file_name(file), views, path, angles.count);
    if (why)
        scan_set_unusable_angles(call, views, why);
    else
        scan_set_angles(call, angles.radians, views);
}

/* Where it takes no darks, tomoscan stores one frame of zeros, and the true level apart. */
static gp_value *with_dark_level(gp_graph *graph, gp_file *file, gp_value *darks) {
    const double level = scan_number(file, "/process/acquisition/dark_fields/dark_field_value");
    gp_type type = *gp_type_of(darks);
    if (!(level > 0 && isfinite(level)) || type.shape[0] > 1 || gp_repeats_guesses(graph))
        return darks;
    if (type.shape[0] == 1) {
        /* A sample of the middle row tells, and costs nothing however large the frame is. */
        gp_value *sample = gp_slice(darks, 1, type.shape[1] / 2, 1, type.shape[1] > 0);
        if (*(const uint8_t *)gp_known(gp_with_integer(GP_NOT_EQUAL, sum_of(gp_unary(GP_ABS, sample)), 0)))
            return darks;
    }
    gp_note(graph, "%s has no measured darks, so its dark_field_value of %g is used", gp_file_name(file), level);
    type.dtype = gp_precision(graph);
    type.shape[0] = 1;
    return gp_full(graph, &type, level);
}

/* Some writers store sinograms, and say so in the attribute `axes`. */
static gp_value *by_view(gp_file *file, const char *path, gp_value *frames) {
    const char *axes = gp_file_text(file, path, "axes");
    return axes && strncmp(axes, "y:theta", 7) == 0 ? gp_transpose(frames, (int[]){1, 0, 2}) : frames;
}

static void read_scan(gp_call *call, gp_file *file) {
    static const char *const pixel_sizes[] = {"/measurement/instrument/objective/resolution",
                                              "/measurement/instrument/detection_system/objective/resolution",
                                              "/measurement/instrument/detector/actual_pixel_size_x",
                                              "/measurement/instrument/detector/pixel_size_x",
                                              "/measurement/instrument/detector/x_pixel_size",
                                              NULL};
    static const char *const energies[] = {"/measurement/instrument/monochromator/energy", NULL};
    static const char *const distances[] = {"/measurement/instrument/sample/detector_distance", NULL};
    static const char flats[] = "/exchange/data_white", darks[] = "/exchange/data_dark";
    if (gp_given(call, SCAN_ENTRY))
        gp_fail(gp_graph_of(call), "%s is a Data Exchange file, which has no entries to choose among",
                gp_file_name(file));
    gp_value *data = by_view(file, DATA, scan_frames(call, file, DATA));
    gp_set_result(call, SCAN_DATA, data);
    gp_set_result(call, SCAN_FLATS, by_view(file, flats, calibration(call, file, flats, gp_type_of(data))));
    gp_value *stored_darks = by_view(file, darks, calibration(call, file, darks, gp_type_of(data)));
    gp_set_result(call, SCAN_DARKS, with_dark_level(gp_graph_of(call), file, stored_darks));
    read_angles(call, file, gp_type_of(data)->shape[0]);
    scan_set_pixel_size(call, file, pixel_sizes);
    scan_set_energy(call, file, energies);
    scan_set_distance(call, file, distances);
}

const gp_format DATA_EXCHANGE = {
    .op = {"data_exchange",
           "An X-ray scan in the Data Exchange layout: /exchange/data, data_white, data_dark and theta.",
           .parameters = (const gp_parameter[]){SCAN_SETTINGS, {0}}, .outputs = SCAN_FIELDS},
    .recognise = recognise,
    .read = read_scan,
};
