#include "report/thumbnails.h"

#include "core/text.h"

enum {
    SHORT_AXIS = 8, /* holds components or channels, not pixels */
    LONGEST_LIST = 12,
    MOST_IMAGES = 6,
    MOST_CAPTIONED = 100,
    MOST_CURVES = 3,
    MOST_SLIDES = 25,
    CURVE_SAMPLES = 8192,
    TABLE_ROWS = 24,
    TABLE_COLUMNS = 16
};

const char *const SHOW_NAMES[] = {"auto", "volume", "images", "map", "curve", "table", "none", NULL};

/* The axes that are drawn, last first. */
typedef struct {
    int count, axes[GP_MAX_RANK];
} Axes;

int show_least_rank(Show show) {
    const int ranks[] = {[SHOW_VOLUME] = 3, [SHOW_IMAGES] = 2, [SHOW_MAP] = 2, 1, 1, [SHOW_NOTHING] = 0};
    return ranks[show];
}

static Axes axes_longer_than(const gp_type *type, int64_t length) {
    Axes found = {0};
    for (int axis = type->rank - 1; axis >= 0; axis--)
        if (type->shape[axis] > length)
            found.axes[found.count++] = axis;
    return found;
}

static Show guess(const gp_type *type, const Axes *a) {
    if (a->count == 0)
        return SHOW_NOTHING;
    if (type->shape[a->axes[0]] <= (a->count == 1 ? LONGEST_LIST : SHORT_AXIS))
        return SHOW_TABLE;
    if (a->count == 1 || type->shape[a->axes[1]] <= SHORT_AXIS)
        return SHOW_CURVE;
    return a->count == 3 && type->shape[a->axes[2]] > SHORT_AXIS ? SHOW_VOLUME : SHOW_IMAGES;
}

static int64_t stride_of(const gp_type *type, int axis) {
    int64_t stride = 1;
    while (++axis < type->rank)
        stride *= type->shape[axis];
    return stride;
}

/* The slice through element `first` along two axes; `down` is negative for a line. */
static void add_slice(Arena *arena, Thumbnails *thumbnails, int64_t first, int down, int across) {
    const gp_type *type = &thumbnails->type;
    Text title = {.arena = arena};
    for (int axis = 0; axis < type->rank; axis++) {
        text_add(&title, "%s", axis ? ", " : "[");
        if (axis == down || axis == across)
            text_add(&title, ":");
        else
            text_add(&title, "%lld", (long long)(first / stride_of(type, axis) % type->shape[axis]));
    }
    text_add(&title, "]");
    PUSH(arena, thumbnails->panels,
         (Panel){text_string(&title), down < 0 ? 1 : type->shape[down], type->shape[across], first,
                 down < 0 ? 0 : stride_of(type, down), stride_of(type, across)});
}

static void add_spread_slices(Arena *arena, Thumbnails *thumbnails, int most, int down, int across) {
    const gp_type *type = &thumbnails->type;
    const int64_t size = stride_of(type, (down < 0 ? across : down) - 1);
    const int64_t slices = gp_size(type) / size;
    const int64_t count = MIN(slices, most);
    for (int64_t i = 0; i < count; i++)
        add_slice(arena, thumbnails, i * slices / count * size, down, across);
}

static void add_images(Arena *arena, Thumbnails *thumbnails, const int *axes, const char *const *captions) {
    add_spread_slices(arena, thumbnails, captions ? MOST_CAPTIONED : MOST_IMAGES, axes[1], axes[0]);
    int64_t given = 0;
    while (captions && captions[given])
        given++;
    FOR_EACH_ADDRESS (Panel *panel, thumbnails->panels) {
        const int64_t image = panel->first / (panel->rows * panel->columns);
        if (image < given)
            panel->title = captions[image];
    }
}

static void add_central_slices(Arena *arena, Thumbnails *thumbnails, const int *axes) {
    const gp_type *type = &thumbnails->type;
    for (int cut = 2; cut >= 0; cut--)
        add_slice(arena, thumbnails, type->shape[axes[cut]] / 2 * stride_of(type, axes[cut]), axes[cut == 2 ? 1 : 2],
                  axes[cut == 0 ? 1 : 0]);
}

static void add_slider(Arena *arena, Thumbnails *thumbnails, const int *axes) {
    const gp_type *type = &thumbnails->type;
    const int64_t slices = type->shape[axes[2]];
    const int64_t count = MIN(slices, MOST_SLIDES);
    if (count < 2)
        return;
    thumbnails->slider = NEW_WITH(arena, Thumbnails, *type, SHOW_VOLUME);
    for (int64_t i = 0; i < count; i++)
        add_slice(arena, thumbnails->slider, i * (slices - 1) / (count - 1) * stride_of(type, axes[2]), axes[1],
                  axes[0]);
}

Thumbnails *thumbnails_create(Arena *arena, const gp_type *type, Show show, const char *const *captions) {
    const Axes a = axes_longer_than(type, show == SHOW_AUTO);
    Thumbnails *thumbnails = NEW_WITH(arena, Thumbnails, *type,
                                      gp_size(type) == 0  ? SHOW_NOTHING
                                      : show == SHOW_AUTO ? guess(type, &a)
                                                          : show);
    if (thumbnails->show == SHOW_VOLUME) {
        add_central_slices(arena, thumbnails, a.axes);
        add_slider(arena, thumbnails, a.axes);
    } else if (thumbnails->show == SHOW_IMAGES || thumbnails->show == SHOW_MAP)
        add_images(arena, thumbnails, a.axes, captions);
    else if (thumbnails->show == SHOW_CURVE)
        add_spread_slices(arena, thumbnails, MOST_CURVES, -1, a.axes[0]);
    else if (thumbnails->show == SHOW_TABLE) {
        const int64_t columns = type->shape[a.axes[0]];
        PUSH(arena, thumbnails->panels, (Panel){"", gp_size(type) / columns, columns, 0, columns, 1});
    }
    return thumbnails;
}

/* Takes every nth element, so that at most `most` are left. Returns how many. */
static int64_t thin(int64_t length, int64_t most, int64_t *step) {
    const int64_t every = (length + most - 1) / most;
    *step *= every;
    return (length + every - 1) / every;
}

void thumbnails_sample(Arena *arena, Thumbnails *thumbnails, int64_t side) {
    FOR_EACH_ADDRESS (Panel *p, thumbnails->panels) {
        if (thumbnails->show == SHOW_TABLE) {
            p->height = MIN(p->rows, TABLE_ROWS);
            p->width = MIN(p->columns, TABLE_COLUMNS);
        } else {
            p->height = thin(p->rows, side, &p->row_step);
            p->width = thin(p->columns, thumbnails->show == SHOW_CURVE ? CURVE_SAMPLES : side, &p->column_step);
        }
        p->samples = arena_alloc(arena, (size_t)(p->height * p->width * gp_dtype_size(thumbnails->type.dtype)));
    }
}

void thumbnails_feed(Thumbnails *thumbnails, int64_t first, int64_t count, const void *elements) {
    const int64_t size = gp_dtype_size(thumbnails->type.dtype);
    FOR_EACH_ADDRESS (Panel *p, thumbnails->panels) {
        for (int64_t at; p->taken < p->height * p->width && (at = panel_element(p, p->taken) - first) < count;)
            memcpy((char *)p->samples + size * p->taken++, (const char *)elements + size * at, (size_t)size);
    }
    if (thumbnails->slider)
        thumbnails_feed(thumbnails->slider, first, count, elements);
}

int thumbnails_picture_count(const Thumbnails *thumbnails) {
    return thumbnails->show > SHOW_MAP ? 0 : thumbnails->panels.count * (gp_is_complex(thumbnails->type.dtype) ? 2 : 1);
}
