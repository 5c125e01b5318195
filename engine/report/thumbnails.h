/* A few small slices that stand for a tensor of any size. They are picked out as its elements go by. */
#ifndef REPORT_THUMBNAILS_H
#define REPORT_THUMBNAILS_H

#include "core/arena.h"
#include "gradpipe_op.h"

typedef enum { SHOW_AUTO, SHOW_VOLUME, SHOW_IMAGES, SHOW_MAP, SHOW_CURVE, SHOW_TABLE, SHOW_NOTHING } Show;

extern const char *const SHOW_NAMES[]; /* ends with NULL */

/* Sample (y, x) is element first + y row_step + x column_step of the flattened tensor. */
typedef struct {
    const char *title;     /* "[32, :, :]" */
    int64_t rows, columns; /* of the whole slice */
    int64_t first, row_step, column_step;
    int64_t height, width, taken; /* samples */
    void *samples;                /* in the tensor's dtype */
} Panel;

typedef struct Thumbnails {
    gp_type type;
    Show show; /* not SHOW_AUTO */
    VECTOR(Panel) panels;
    struct Thumbnails *slider; /* of a volume of several slices: some of them, evenly spread. It is sampled apart */
} Thumbnails;

int show_least_rank(Show show);
/* Its panels have no samples until thumbnails_sample gives them at most `side` each way. Images with `captions`, which
 * end with NULL and may be NULL, are shown in greater number. */
Thumbnails *thumbnails_create(Arena *arena, const gp_type *type, Show show, const char *const *captions);
void thumbnails_sample(Arena *arena, Thumbnails *thumbnails, int64_t side);
/* Elements [first, first + count). Successive calls must leave no gap. */
void thumbnails_feed(Thumbnails *thumbnails, int64_t first, int64_t count, const void *elements);

int thumbnails_picture_count(const Thumbnails *thumbnails); /* a complex panel makes two, and a table or a curve none */

static inline int64_t panel_element(const Panel *panel, int64_t sample) {
    return panel->first + sample / panel->width * panel->row_step + sample % panel->width * panel->column_step;
}

#endif
