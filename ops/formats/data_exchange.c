#include "formats/scan_file.h"

#include <inttypes.h>
#include <math.h>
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

static void read_angles(gp_call *call, gp_file *file, int64_t views) {
    gp_graph *graph = gp_graph_of(call);
    const char *given = gp_text_setting(call, SCAN_ANGLES_DATASET), *path = given ? given : "/exchange/theta";
    int64_t count = views;
    double *angles;
    if (given || gp_file_entry(file, path) != GP_NOTHING) {
        angles = scan_read_angles(call, file, path, &count);
    } else {
        gp_warn(graph, "%s has no %s, so its views are taken to run evenly from 0 to 180 degrees, both included",
                gp_file_name(file), path);
        angles = gp_allocate(graph, (size_t)views * sizeof *angles);
        for (int64_t view = 1; view < views; view++)
            angles[view] = M_PI * (double)view / (double)(views - 1);
    }
    if (count != views)
        gp_fail(graph, "%s has %" PRId64 " views, but %s has %" PRId64 " angles", gp_file_name(file), views, path,
                count);
    scan_set_angles(call, angles, count);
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
    static const char *const calibrations[] = {
        [SCAN_FLATS] = "/exchange/data_white", [SCAN_DARKS] = "/exchange/data_dark"};
    if (gp_given(call, SCAN_ENTRY))
        gp_fail(gp_graph_of(call), "%s is a Data Exchange file, which has no entries to choose among",
                gp_file_name(file));
    gp_value *data = by_view(file, DATA, scan_frames(call, file, DATA));
    gp_set_result(call, SCAN_DATA, data);
    for (int field = SCAN_FLATS; field <= SCAN_DARKS; field++)
        gp_set_result(
            call, field,
            by_view(file, calibrations[field], calibration(call, file, calibrations[field], gp_type_of(data))));
    read_angles(call, file, gp_type_of(data)->shape[0]);
    scan_set_pixel_size(call, file, pixel_sizes);
}

const gp_format DATA_EXCHANGE = {
    .op = {"data_exchange",
           "An X-ray scan in the Data Exchange layout: /exchange/data, data_white, data_dark and theta.",
           .parameters = (const gp_parameter[]){SCAN_SETTINGS, {0}}, .outputs = SCAN_FIELDS},
    .recognise = recognise,
    .read = read_scan,
};
