/* Tilt series in HDF5. */
#include "common/ports.h"
#include "formats/scan_file.h"

static const char IMAGES[] = "/tilt_series", ANGLES[] = "/tilt_angles";

static bool is_series(gp_graph *graph, gp_file *file) {
    return gp_file_rank(file, IMAGES) == 3;
}

static void read_series(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *images = gp_file_dataset(file, IMAGES);
    gp_set_result(call, 0, images);
    const char *angles = gp_given(call, SCAN_ANGLES_DATASET) ? gp_text_setting(call, SCAN_ANGLES_DATASET) : ANGLES;
    if (gp_file_entry(file, angles) != GP_DATASET) {
        gp_value *none = gp_full(graph, &(gp_type){gp_precision(graph), 1, {gp_type_of(images)->shape[0]}}, 0);
        gp_set_result(call, 1,
                      gp_notice(none, gp_integer(graph, 1), GP_ERROR,
                                gp_printf(graph, "%s has no dataset %s", gp_file_name(file), angles)));
        return;
    }
    const ScanAngles stored = scan_read_angles(call, file, angles);
    gp_value *radians = reals_literal(graph, gp_precision(graph), stored.radians, stored.count, 0);
    gp_set_result(call, 1, stored.doubt ? gp_notice(radians, gp_integer(graph, 1), GP_ERROR, stored.doubt) : radians);
}

const gp_format TILT_SERIES = {
    .op = {"tilt_series", "An HDF5 file with /tilt_series and /tilt_angles.",
           .parameters = (const gp_parameter[]){SCAN_ANGLE_SETTINGS, {0}},
           (const gp_output[]){{"data", "[A, H, W]"}, {"angles", "[A], in radians"}, {0}}},
    .container = GP_HDF5_FILE,
    .recognise = is_series,
    .read = read_series,
};
