/* NeXus tomography: one stack of frames, with an `image_key` that says what each is. Beamlines name their groups
 * freely, so the layout is found from that key. */
#include "formats/scan_file.h"

#include <inttypes.h>
#include <string.h>

enum { PROJECTION_KEY, FLAT_KEY, DARK_KEY, IGNORED_KEY };
enum { DEEPEST_KEY = 5 }; /* /entry/subentry/instrument/detector/image_key */

static const char *last_name(const char *path) {
    return strrchr(path, '/') + 1;
}

static const char *parent_of(gp_graph *graph, const char *path) {
    return gp_printf(graph, "%.*s", (int)(last_name(path) - 1 - path), path);
}

static const char *entry_of(gp_graph *graph, const char *key) {
    return gp_printf(graph, "%.*s", (int)(strstr(key, "/instrument/") - key), key);
}

static const char *frames_of(gp_graph *graph, gp_file *file, const char *key) {
    const char *own = gp_printf(graph, "%s/data", parent_of(graph, key));
    const char *linked = gp_printf(graph, "%s/data/data", entry_of(graph, key));
    return gp_file_entry(file, own) == GP_NOTHING && gp_file_entry(file, linked) == GP_DATASET ? linked : own;
}

typedef struct {
    const char *key;
    int merit;
    const char *rival; /* the key of another that is as good, or NULL */
} Detector;

/* Motor encoders and the like can have keys too. The camera is the one with a stack of images; failing that,
 * one whose link is broken, so that the error names the missing file. */
static void consider(gp_graph *graph, gp_file *file, const char *key, Detector *best) {
    const char *frames = frames_of(graph, file, key);
    int merit = gp_file_rank(file, frames) == 3 ? 3 : gp_file_entry(file, frames) == GP_BROKEN_LINK ? 2 : 1;
    if (merit > best->merit)
        *best = (Detector){key, merit};
    else if (merit == best->merit && merit == 2)
        best->key = key;
    else if (merit == best->merit && !best->rival && !gp_file_is_same(file, frames, frames_of(graph, file, best->key)))
        best->rival = key;
}

/* Considers the image keys exactly `depth` names below `group`. */
static void search(gp_graph *graph, gp_file *file, const char *group, int depth, Detector *best) {
    for (const char *const *member = gp_file_members(file, group); *member; member++) {
        if (depth > 1 && gp_file_entry(file, *member) == GP_GROUP)
            search(graph, file, *member, depth - 1, best);
        else if (depth == 1 && strcmp(last_name(*member), "image_key") == 0 && strstr(*member, "/instrument/"))
            consider(graph, file, *member, best);
    }
}

static Detector find_detector(gp_graph *graph, gp_file *file) {
    Detector best = {0};
    for (int depth = DEEPEST_KEY - 1; depth <= DEEPEST_KEY && best.merit < 3; depth++)
        search(graph, file, "/", depth, &best);
    return best;
}

/* `entry` may name the scan's group, or go on down to its detector's. */
static Detector find_chosen_detector(gp_graph *graph, gp_file *file, const char *entry) {
    const char *group = gp_printf(graph, "/%s", entry + (entry[0] == '/'));
    Detector best = {0};
    for (int depth = 1; depth < DEEPEST_KEY && best.merit < 3; depth++)
        search(graph, file, group, depth, &best);
    if (!best.key)
        gp_fail(graph, "%s has no scan in the entry '%s'; it has one in '%s'", gp_file_name(file), entry,
                entry_of(graph, find_detector(graph, file).key) + 1);
    return best;
}

static void refuse_rivals(gp_graph *graph, gp_file *file, const Detector *camera) {
    const bool in_one_entry = strcmp(entry_of(graph, camera->key), entry_of(graph, camera->rival)) == 0;
    const char *(*const group_of)(gp_graph *, const char *) = in_one_entry ? parent_of : entry_of;
    gp_refuse_guess(graph, "%s holds several scans or detectors, such as '%s' and '%s'; set entry to one of them",
                    gp_file_name(file), group_of(graph, camera->key) + 1, group_of(graph, camera->rival) + 1);
}

/* Behind a lens, or in a cone beam, a pixel of the detector covers less of the sample. */
static void read_pixel_size(gp_call *call, gp_file *file, const char *entry, const char *detector) {
    gp_graph *graph = gp_graph_of(call);
    const char *const paths[] = {gp_printf(graph, "%s/sample/x_pixel_size", entry),
                                 gp_printf(graph, "%s/x_magnified_pixel_size", detector),
                                 gp_printf(graph, "%s/x_pixel_size", detector), NULL};
    scan_set_pixel_size(call, file, paths);
}

static void read_optics(gp_call *call, gp_file *file, const char *entry, const char *detector) {
    gp_graph *graph = gp_graph_of(call);
    const char *const energies[] = {gp_printf(graph, "%s/instrument/beam/incident_energy", entry),
                                    gp_printf(graph, "%s/beam/incident_energy", entry),
                                    gp_printf(graph, "%s/instrument/monochromator/energy", entry), NULL};
    scan_set_energy(call, file, energies);
    scan_set_distance(call, file, (const char *[]){gp_printf(graph, "%s/distance", detector), NULL});
}

static bool recognise(gp_graph *graph, gp_file *file) {
    return find_detector(graph, file).key != NULL;
}

/* Without the standard's rotation_angle: a readback named like one, in the data group named after the detector. */
static const char *find_angles(const gp_call *call, gp_file *file, const char *entry, const char *detector) {
    static const char *const standard[] = {"sample/rotation_angle", "data/rotation_angle", NULL};
    const char *found = scan_find(call, file, entry, standard);
    if (found)
        return found;
    for (const char *const *member =
             gp_file_members(file, gp_printf(gp_graph_of(call), "%s/%s", entry, last_name(detector)));
         *member; member++) {
        const char *name = last_name(*member);
        bool named = (strstr(name, "theta") || strstr(name, "rot") || strstr(name, "angle")) && !strstr(name, "_set");
        if (!named || gp_file_entry(file, *member) != GP_DATASET)
            continue;
        if (found)
            gp_fail(gp_graph_of(call), "both %s and %s could be the angles; set angles_dataset to one of them", found,
                    *member);
        found = *member;
    }
    if (!found)
        gp_note(gp_graph_of(call), "%s has no %s/sample/rotation_angle; angles_dataset can say where its angles are",
                gp_file_name(file), entry);
    return found;
}

/* The places of the frames with one key, and in `*count` how many. */
static int64_t *frames_with(gp_value *keys, int key, int64_t *count) {
    int64_t total = gp_size(gp_type_of(keys)), *frames = gp_allocate(gp_owner(keys), (size_t)total * sizeof *frames);
    const double *known = gp_known(keys);
    *count = 0;
    for (int64_t frame = 0; frame < total; frame++) {
        if (!(known[frame] >= -1 && known[frame] <= IGNORED_KEY)) /* -1 marks an alignment view */
            gp_fail(gp_owner(keys), "frame %" PRId64 " has the image_key %g, which is not 0, 1, 2 or 3", frame,
                    known[frame]);
        if (known[frame] == key)
            frames[(*count)++] = frame;
    }
    return frames;
}

static void read_angles(gp_call *call, gp_file *file, const char *path, gp_value *keys) {
    int64_t views, *frames = frames_with(keys, PROJECTION_KEY, &views);
    const int64_t total = gp_size(gp_type_of(keys));
    const ScanAngles angles = scan_read_angles(call, file, path);
    const char *why = angles.count == views || angles.count == total
                          ? angles.doubt
                          : gp_printf(gp_graph_of(call), "%s has %" PRId64 " angles, for %" PRId64 " frames", path,
                                      angles.count, total);
    if (why) {
        scan_set_unusable_angles(call, views, why);
        return;
    }
    for (int64_t view = 0; view < views && angles.count != views; view++)
        angles.radians[view] = angles.radians[frames[view]];
    scan_set_angles(call, angles.radians, views);
}

static void read_scan(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const char *chosen = gp_text_setting(call, SCAN_ENTRY);
    const Detector camera = chosen ? find_chosen_detector(graph, file, chosen) : find_detector(graph, file);
    if (!camera.key)
        gp_fail(graph, "%s has no detector with an image_key", gp_file_name(file));
    const char *key = camera.key, *detector = parent_of(graph, key), *entry = entry_of(graph, key),
               *data = frames_of(graph, file, key);
    if (camera.rival)
        refuse_rivals(graph, file, &camera);
    /* Where present, this marks the views taken only for alignment, which image_key calls projections. */
    const char *finer = scan_find(call, file, detector, (const char *[]){"image_key_control", NULL});

    gp_value *keys = gp_file_numbers(file, finer ? finer : key), *all = scan_frames(call, file, data);
    if (gp_size(gp_type_of(keys)) != gp_type_of(all)->shape[0])
        gp_fail(graph, "%s has shape %s, but %s has shape %s", data, gp_shape_text(all), key, gp_shape_text(keys));
    static const int fields[] = {[PROJECTION_KEY] = SCAN_DATA, [FLAT_KEY] = SCAN_FLATS, [DARK_KEY] = SCAN_DARKS};
    for (int kind = PROJECTION_KEY; kind <= DARK_KEY; kind++) {
        int64_t count, *frames = frames_with(keys, kind, &count);
        gp_set_result(call, fields[kind], gp_file_frames(file, data, frames, count));
    }
    const char *angles = gp_text_setting(call, SCAN_ANGLES_DATASET);
    angles = angles ? angles : find_angles(call, file, entry, detector);
    if (angles)
        read_angles(call, file, angles, keys);
    read_pixel_size(call, file, entry, detector);
    read_optics(call, file, entry, detector);
}

const gp_format NXTOMO = {
    .op = {"nxtomo", "An X-ray scan in the NeXus NXtomo layout. Frames are told apart by the detector's image_key.",
           .parameters = (const gp_parameter[]){SCAN_SETTINGS, {0}}, .outputs = SCAN_FIELDS},
    .recognise = recognise,
    .read = read_scan,
};
