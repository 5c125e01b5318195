/* The master files of Dectris's detectors, whose frames are spread over the files that /entry/data links to. */
#include "common/ports.h"
#include "formats/scan_file.h"

#include <string.h>

enum { DATA, MASK, SATURATION };

#define DETAILS "/entry/instrument/detector/detectorSpecific"

static const char *link_path(gp_graph *graph, int64_t number) {
    return gp_printf(graph, "/entry/data/data_%06" PRId64, number);
}

static bool recognise(gp_graph *graph, gp_file *file) {
    return gp_file_entry(file, link_path(graph, 1)) != GP_NOTHING;
}

static int64_t count_links(gp_graph *graph, gp_file *file) {
    static const char prefix[] = "/entry/data/data_";
    int64_t links = 0;
    for (const char *const *member = gp_file_members(file, "/entry/data"); *member; member++)
        links += strncmp(*member, prefix, strlen(prefix)) == 0 && strlen(*member) == strlen(link_path(graph, 1));
    return links;
}

/* A master may link to more files than the scan filled. Any other that is missing fails as it is opened. */
static gp_value *read_frames(gp_graph *graph, gp_file *file) {
    const double planned = scan_number(file, DETAILS "/nimages") * fmax(scan_number(file, DETAILS "/ntrigger"), 1);
    const int64_t links = count_links(graph, file);
    const char **paths = gp_allocate(graph, (size_t)(links + 1) * sizeof *paths);
    int64_t frames = 0;
    for (int64_t i = 0; i < links; i++) {
        const char *path = link_path(graph, i + 1);
        if (i > 0 && (double)frames >= planned && gp_file_entry(file, path) == GP_BROKEN_LINK)
            break;
        frames += gp_type_of(gp_file_dataset(file, path))->shape[0];
        paths[i] = path;
    }
    return gp_file_joined(file, paths);
}

static void read_master(gp_call *call, gp_file *file) {
    gp_set_result(call, DATA, read_frames(gp_graph_of(call), file));
    const char *mask = scan_find(call, file, DETAILS, (const char *[]){"pixel_mask", NULL});
    mask = mask ? mask : scan_find(call, file, "/entry/instrument/detector", (const char *[]){"pixel_mask", NULL});
    if (mask)
        gp_set_result(call, MASK, gp_with_integer(GP_NOT_EQUAL, gp_file_dataset(file, mask), 0));
    const double cutoff = fmin(scan_number(file, "/entry/instrument/detector/saturation_value"),
                               scan_number(file, DETAILS "/countrate_correction_count_cutoff"));
    if (cutoff > 0)
        gp_set_result(call, SATURATION, gp_full(gp_graph_of(call), &(gp_type){GP_FLOAT64}, cutoff));
}

const gp_format DECTRIS = {
    .op = {"dectris", "A Dectris master file, whose /entry/data links to the frames as data_000001 and so on.",
           .parameters = (const gp_parameter[]){{0}},
           .outputs = (const gp_output[]){[DATA] = {"data", "[N, H, W]: the frames of all the links"},
                                          [MASK] = {"mask", "[H, W]: true where pixel_mask is not 0; or null"},
                                          [SATURATION] = {"saturation",
                                                          "the count from which on a reading is not trusted; or null"},
                                          {0}}},
    .recognise = recognise,
    .read = read_master,
};
