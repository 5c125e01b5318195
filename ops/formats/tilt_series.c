/* Tilt series in HDF5, and the lists of angles that go with MRC and TIFF stacks. */
#include "common/ports.h"
#include "formats/scan_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    int64_t count;
    const double *radians = scan_read_angles(call, file, angles, &count);
    gp_set_result(call, 1, reals_literal(graph, gp_precision(graph), radians, count, 0));
}

const gp_format TILT_SERIES = {
    .op = {"tilt_series", "An HDF5 file with /tilt_series and /tilt_angles.", .parameters = SCAN_SETTINGS,
           (const gp_output[]){{"data", "[A, H, W]"}, {"angles", "[A], in radians"}, {0}}},
    .container = GP_HDF5_FILE,
    .recognise = is_series,
    .read = read_series,
};

/* ---- A list of angles ---- */

enum { LONGEST_LIST = 1 << 20 };

/* The file as C text, without a byte-order mark. UTF-16 loses its zero bytes. NULL if it is not text. */
static char *text_of(gp_graph *graph, gp_file *file) {
    int64_t size, length = 0;
    const char *bytes = gp_file_bytes(file, &size);
    if (size > LONGEST_LIST)
        return NULL;
    const bool wide = size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    char *text = gp_allocate(graph, (size_t)size + 1);
    for (int64_t i = wide ? 2 : size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++) {
        if (!bytes[i] && !wide)
            return NULL;
        if (bytes[i])
            text[length++] = bytes[i];
    }
    return text;
}

typedef struct {
    Growing radians;
    int others, stray_line; /* lines that are no number; the first of them that is no header or comment */
} AngleList;

static bool parse_angle(char *line, double *degrees) {
    char *comma = strchr(line, ','), *end;
    if (comma)
        *comma = '.';
    *degrees = strtod(line, &end);
    return end != line && !end[strspn(end, " \t")] && isfinite(*degrees);
}

static AngleList parse_list(gp_graph *graph, char *text) {
    AngleList list = {{graph}};
    for (int number = 1; text && *text; number++) {
        char *line = text + strspn(text, " \t"), *end = line + strcspn(line, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != 0);
        *end = 0;
        double degrees;
        if (!line[0] || line[0] == '#')
            continue;
        if (parse_angle(line, &degrees)) {
            GROW(&list.radians, double, degrees *M_PI / 180);
            continue;
        }
        const bool header = list.radians.used == 0 && list.others == 0 && isalpha((unsigned char)line[0]);
        list.others++;
        list.stray_line = list.stray_line || header ? list.stray_line : number;
    }
    return list;
}

static bool is_list(gp_graph *graph, gp_file *file) {
    const AngleList list = parse_list(graph, text_of(graph, file));
    const char *extension = strrchr(gp_file_name(file), '.');
    return list.radians.used > (size_t)list.others * sizeof(double) ||
           (extension && strcasecmp(extension, ".tlt") == 0);
}

static void read_list(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const AngleList list = parse_list(graph, text_of(graph, file));
    if (list.stray_line)
        gp_fail(graph, "line %d of '%s' is not one angle", list.stray_line, gp_file_name(file));
    if (list.radians.used == 0)
        gp_fail(graph, "'%s' holds no angles", gp_file_name(file));
    gp_set_result(call, 0, grown_reals(&list.radians, gp_file_precision(file), 0));
}

const gp_format ANGLE_LIST = {
    .op = {"tlt",
           "A text file with one angle in degrees on each line, as IMOD's .tlt and .rawtlt. It may have a header line, "
           "# comments and decimal commas.",
           .parameters = (const gp_parameter[]){{0}}, (const gp_output[]){{"angles", "[A], in radians"}, {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_list,
    .read = read_list,
};
