/* What the readers of X-ray scans share: their fields, their settings, and units. */
#ifndef OPS_FORMATS_SCAN_FILE_H
#define OPS_FORMATS_SCAN_FILE_H

#include "gradpipe_op.h"

enum { SCAN_DATA, SCAN_FLATS, SCAN_DARKS, SCAN_ANGLES, SCAN_PIXEL_SIZE, SCAN_ENERGY, SCAN_DISTANCE };
enum { SCAN_ANGLES_DATASET, SCAN_ANGLE_UNITS, SCAN_PIXEL_UNITS, SCAN_ENTRY };

typedef struct {
    double *radians;
    int64_t count;
    const char *doubt; /* why they cannot be used, or NULL */
} ScanAngles;

extern const gp_output SCAN_FIELDS[];
extern const char *const SCAN_ANGLE_UNIT_NAMES[];

#define SCAN_ANGLE_SETTINGS                                                                                            \
    {"angles_dataset", "where the angles are, if not in the usual place", GP_TEXT, .optional = true}, {                \
        "angle_units", "overrides the file's", GP_CHOICE, .optional = true, .choices = SCAN_ANGLE_UNIT_NAMES           \
    }
#define SCAN_SETTINGS                                                                                                  \
    SCAN_ANGLE_SETTINGS,                                                                                               \
        {"pixel_units", "of the pixel size, such as um; overrides the file's", GP_TEXT, .optional = true}, {           \
        "entry", "the group that holds the scan, in a file of several", GP_TEXT, .optional = true                      \
    }

/* The first of `names`, which ends with NULL, that is a dataset under `group`; or NULL. */
const char *scan_find(const gp_call *call, gp_file *file, const char *group, const char *const *names);
/* A dataset that must be [frames, rows, columns]. */
gp_value *scan_frames(const gp_call *call, gp_file *file, const char *path);
ScanAngles scan_read_angles(const gp_call *call, gp_file *file, const char *path);
void scan_set_angles(gp_call *call, const double *radians, int64_t count);
/* Using the angles is then an error, but a recipe that gets them elsewhere can still read the scan. */
void scan_set_unusable_angles(gp_call *call, int64_t views, const char *why);
/* NaN unless the path holds a number. */
double scan_number(gp_file *file, const char *path);
/* Each from the first of `paths`, which ends with NULL, that holds a positive number. */
void scan_set_pixel_size(gp_call *call, gp_file *file, const char *const *paths);
void scan_set_energy(gp_call *call, gp_file *file, const char *const *paths);
void scan_set_distance(gp_call *call, gp_file *file, const char *const *paths);

#endif
