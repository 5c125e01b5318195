/* How both back ends divide a correlation.
 *
 * A tile is a rectangle of outputs at one z. A stage is a run of terms: several whole planes, or some rows of one, or a
 * part of a row. For a tile and a stage, the inputs are copied to a patch, with their padding and without their stride,
 * so that a term of the pixel (y, x) is at the term's offset + y pitch + x. The inner loops then know no settings. */
#ifndef KERNELS_CONV_TILING_H
#define KERNELS_CONV_TILING_H

#include "conv/conv.h"

enum { MOST_TERMS = 288 }; /* of a stage: 32 planes of 3 x 3 */

/* Along y or x. The patch has several combs of inputs, whose teeth are a stride apart. Tap t reads comb t % combs, from
 * tooth t / combs * shift on. */
typedef struct {
    int outputs, taps; /* of a tile, and of a stage */
    int combs, shift, teeth;
    int64_t tiles, stages; /* along the whole axis */
} Cover;

/* A patch is [planes, y.combs, x.combs, y.teeth, pitch], with plane_size numbers from one plane to the next. */
typedef struct {
    Cover y, x;
    int planes, pitch, plane_size;
    int terms; /* of a whole stage */
    int64_t tiles, stages;
    int offsets[MOST_TERMS];
} Tiling;

typedef struct {
    int height, width; /* of a tile */
    int most_terms;
    int room, room_per_term;     /* numbers: for the patch and what the terms need besides; it must hold one term */
    void (*pad)(Tiling *tiling); /* may raise the pitch, and sets plane_size; NULL leaves no gaps */
} TilingLimits;

typedef struct {
    int64_t member, group, z, y, x;
} Tile;

typedef struct {
    int64_t plane, y, x, term; /* the first of each */
    int planes, terms;
} Stage;

/* The size of the fewest equal pieces of at most `most`. */
static inline int even_piece(int64_t length, int64_t most) {
    return length > 0 ? (int)divide_up(length, divide_up(length, most)) : 1;
}

static inline Cover cover_axis(const ConvAxis *axis, int outputs, int64_t most_taps) {
    const ConvPeriod period = conv_period(axis);
    const int taps = even_piece(axis->taps, most_taps);
    Cover cover = {outputs, taps, taps, 0, outputs, divide_up(axis->out, outputs), divide_up(axis->taps, taps)};
    /* Taps share combs unless they lie so far apart that one each is less. */
    const int64_t teeth = outputs + (taps - 1) / period.taps * period.strides;
    if (period.taps * teeth < (int64_t)taps * outputs) {
        cover.combs = (int)period.taps;
        cover.shift = (int)period.strides;
        cover.teeth = (int)teeth;
    }
    return cover;
}

GP_SHARED int patch_rows(const Tiling *tiling) {
    return tiling->y.combs * tiling->x.combs * tiling->y.teeth;
}

/* Returns how many such planes fit. */
static inline int shape_plane(Tiling *tiling, const ConvArgs *conv, const TilingLimits *limits, int most_taps) {
    tiling->x = cover_axis(&conv->axes[CONV_X], limits->width, most_taps);
    tiling->y = cover_axis(&conv->axes[CONV_Y], limits->height, tiling->x.stages > 1 ? 1 : most_taps / tiling->x.taps);
    tiling->pitch = tiling->x.teeth;
    tiling->plane_size = patch_rows(tiling) * tiling->pitch;
    if (limits->pad)
        limits->pad(tiling);
    const int taps = tiling->y.taps * tiling->x.taps;
    return (int)lesser(limits->room / (tiling->plane_size + taps * limits->room_per_term), limits->most_terms / taps);
}

static inline int term_offset(const Tiling *tiling, int term) {
    const Cover *y = &tiling->y;
    const Cover *x = &tiling->x;
    const int tap_y = term / x->taps % y->taps;
    const int tap_x = term % x->taps;
    const int row = (tap_y % y->combs * x->combs + tap_x % x->combs) * y->teeth + tap_y / y->combs * y->shift;
    return term / x->taps / y->taps * tiling->plane_size + row * tiling->pitch + tap_x / x->combs * x->shift;
}

static inline void plan_tiling(Tiling *tiling, const ConvArgs *conv, const TilingLimits *limits) {
    int planes = 0;
    for (int most_taps = limits->most_terms; planes == 0; most_taps /= 2)
        planes = shape_plane(tiling, conv, limits, most_taps);
    const int64_t stages_of_plane = tiling->y.stages * tiling->x.stages;
    tiling->planes = stages_of_plane > 1 ? 1 : even_piece(conv_planes(conv), planes);
    tiling->terms = tiling->planes * tiling->y.taps * tiling->x.taps;
    tiling->tiles = conv->batch * conv->axes[CONV_Z].out * tiling->y.tiles * tiling->x.tiles;
    tiling->stages = divide_up(conv_planes(conv), tiling->planes) * stages_of_plane;
    for (int term = 0; term < MOST_TERMS; term++)
        tiling->offsets[term] = term < tiling->terms ? term_offset(tiling, term) : 0;
}

GP_SHARED Tile tile_at(const ConvArgs *conv, const Tiling *tiling, int64_t group, int64_t index) {
    const int64_t line = index / tiling->x.tiles;
    const int64_t image = line / tiling->y.tiles;
    const Tile tile = {image / conv->axes[CONV_Z].out, group, image % conv->axes[CONV_Z].out,
                       line % tiling->y.tiles * tiling->y.outputs, index % tiling->x.tiles * tiling->x.outputs};
    return tile;
}

GP_SHARED Stage stage_at(const ConvArgs *conv, const Tiling *tiling, int64_t index) {
    const int64_t height = conv->axes[CONV_Y].taps;
    const int64_t width = conv->axes[CONV_X].taps;
    const int64_t line = index / tiling->x.stages;
    Stage stage = {line / tiling->y.stages * tiling->planes, line % tiling->y.stages * tiling->y.taps,
                   index % tiling->x.stages * tiling->x.taps};
    stage.term = (stage.plane * height + stage.y) * width + stage.x;
    stage.planes = (int)lesser(tiling->planes, conv_planes(conv) - stage.plane);
    stage.terms =
        (int)(stage.planes * lesser(tiling->y.taps, height - stage.y) * lesser(tiling->x.taps, width - stage.x));
    return stage;
}

/* The input that an output reads through a tap. It may lie in the padding. */
GP_SHARED int64_t input_index(const ConvAxis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->before;
}

GP_SHARED bool is_inside(const ConvAxis *axis, int64_t input) {
    return (uint64_t)input < (uint64_t)axis->in;
}

/* Where a tile's plane starts in `in`; -1 if it lies in the padding. */
GP_SHARED int64_t plane_start(const ConvArgs *conv, const Tile *tile, int64_t plane) {
    const ConvAxis *depth = &conv->axes[CONV_Z];
    const int64_t channel = (tile->member * conv->groups + tile->group) * conv->inputs + plane / depth->taps;
    const int64_t z = input_index(depth, tile->z, plane % depth->taps);
    return is_inside(depth, z) ? (channel * depth->in + z) * conv->axes[CONV_Y].in * conv->axes[CONV_X].in : -1;
}

/* Where the pixel (y, x) of a tile is in `out`. */
GP_SHARED int64_t output_place(const ConvArgs *conv, const Tile *tile, int64_t output, int y, int x) {
    int64_t place = (tile->member * conv->groups + tile->group) * conv->outputs + output;
    place = subset_place(conv->axes[CONV_Z].of_out, place, tile->z);
    place = subset_place(conv->axes[CONV_Y].of_out, place, tile->y + y);
    return subset_place(conv->axes[CONV_X].of_out, place, tile->x + x);
}

/* A weight's gradient is summed in parts, each over a run of tiles. */
GP_SHARED gp_span tiles_of_part(const Tiling *tiling, int64_t part, int64_t parts) {
    const gp_span tiles = {tiling->tiles * part / parts, tiling->tiles * (part + 1) / parts};
    return tiles;
}

#endif
