/* The transpose for leaning views, on the CPU. A thread follows the rays through a box of voxels that is its own, as
 * the projection does. The boxes depend on the volume alone, and so does the order of each voxel's sum. */
#ifndef KERNELS_TOMO_CONE_BOXES_H
#define KERNELS_TOMO_CONE_BOXES_H

#include "tomo/cone_leaning.h"
#include "tomo/cone_stacks.h"

enum { BOX_SIDE = 24, BOX_PITCH = BOX_SIDE + 2 };

static const int BOX_STRIDES[] = {BOX_PITCH * BOX_PITCH, BOX_PITCH, 1};

typedef struct {
    int corner[3], sides[3];
    double sums[BOX_PITCH * BOX_PITCH * BOX_PITCH]; /* with a border of one, which is never read */
} Box;

/* The planes of a box, from `first` to `last`, in which a ray may be near it. */
static void cut_to_box(const ConeArgs *args, const Box *box, const ConeRay *ray, int *first, int *last) {
    const int axis = ray->axes[0];
    const double lever = box->corner[axis] - (double)middle_of(args->sides[axis]);
    double low = 0;
    double high = box->sides[axis] - 1;
    for (int k = 0; k < 2; k++) {
        const int other = ray->axes[k + 1];
        const double middle = box->corner[other] + CONE_VOLUME_BORDER + (double)middle_of(box->sides[other]);
        const double ahead = middle - (crossing_index(args, ray, k) + lever * ray->slope[k]);
        const double slope = fabs(ray->slope[k]) < 1e-9 ? 1e-9 : ray->slope[k];
        const double centre = ahead / slope;
        const double reach = (0.5 * box->sides[other] + 1) / fabs(slope);
        low = centre - reach > low ? centre - reach : low;
        high = centre + reach < high ? centre + reach : high;
    }
    *first = low <= high ? (int)low : 0;
    *last = low <= high ? (int)high : -1;
}

static void add_ray(const ConeArgs *args, Box *box, const ConeRay *ray, double pixel) {
    int first;
    int last;
    cut_to_box(args, box, ray, &first, &last);
    const int *axes = ray->axes;
    const int far = BOX_STRIDES[axes[1]];
    const int high = BOX_STRIDES[axes[2]];
    const real crossings[] = {crossing_index(args, ray, 0), crossing_index(args, ray, 1)};
    for (int plane = first; plane <= last; plane++) {
        const real lever = (real)(box->corner[axes[0]] + plane) - middle_of(args->sides[axes[0]]);
        real fractions[2];
        uint32_t index[2];
        for (int k = 0; k < 2; k++)
            index[k] = split_product(times_plus(lever, ray->slope[k], crossings[k]), 1, &fractions[k]) -
                       (uint32_t)(box->corner[axes[k + 1]] + CONE_VOLUME_BORDER - 1);
        if (index[0] > (uint32_t)box->sides[axes[1]] || index[1] > (uint32_t)box->sides[axes[2]])
            continue;
        double *sum = &box->sums[(plane + 1) * BOX_STRIDES[axes[0]] + (int)index[0] * far + (int)index[1] * high];
        const double far_share = pixel * fractions[0];
        const double near_share = pixel - far_share;
        sum[0] += near_share * (1 - fractions[1]);
        sum[high] += near_share * fractions[1];
        sum[far] += far_share * (1 - fractions[1]);
        sum[far + high] += far_share * fractions[1];
    }
}

static void add_shadow(const PackedView *v, Box *box) {
    const ConeArgs *args = v->args;
    real middle[3];
    real sway[3];
    for (int k = 0; k < 3; k++) {
        middle[k] = (real)box->corner[k] + middle_of(box->sides[k]) - middle_of(args->sides[k]);
        sway[k] = middle_of(box->sides[k]) + 1;
    }
    const PixelRange columns = near_pixels(v->view, TO_COLUMN, v->detector->columns, middle, sway);
    const PixelRange rows = near_pixels(v->view, TO_ROW, v->detector->rows, middle, sway);
    for (int column = columns.first; column <= columns.last; column++) {
        for (int row = rows.first; row <= rows.last; row++) {
            const ConeRay ray =
                cone_ray(v->view, (real)column - middle_of(args->columns), (real)row - middle_of(args->rows));
            add_ray(args, box, &ray, v->pixels[(int64_t)column * v->height + row + CONE_ROW_BORDER]);
        }
    }
}

static void empty_box(const ConeArgs *args, const Box *box) {
    for (int slice = 0; slice < box->sides[CONE_SLICES]; slice++) {
        for (int down = 0; down < box->sides[CONE_DOWN]; down++) {
            const int64_t index[] = {box->corner[0] + slice, box->corner[1] + down, box->corner[2]};
            const double *sums = &box->sums[((slice + 1) * BOX_PITCH + down + 1) * BOX_PITCH + 1];
            real *voxels = voxel_at(args, index, 0);
            for (int across = 0; across < box->sides[CONE_ACROSS]; across++)
                voxels[across] += (real)sums[across];
        }
    }
}

static void fill_box(const Gathering *g, int64_t item) {
    Box box = {0};
    for (int k = 2; k >= 0; k--) {
        const int64_t boxes = divide_up(g->args.sides[k], BOX_SIDE);
        box.corner[k] = (int)(item % boxes) * BOX_SIDE;
        box.sides[k] = (int)lesser(BOX_SIDE, g->args.sides[k] - box.corner[k]);
        item /= boxes;
    }
    PackedView v = first_view(g);
    for (int64_t left = g->count; left > 0; left--, next_view(&v))
        if (v.view->is_valid && !v.view->is_upright)
            add_shadow(&v, &box);
    empty_box(&g->args, &box);
}

DEFINE_PASS(fill_box, Gathering)

static void scatter_in_boxes(const gp_stream *stream, const Gathering *g) {
    int64_t boxes = g->census->leaning;
    for (int k = 0; k < 3; k++)
        boxes *= divide_up(g->args.sides[k], BOX_SIDE);
    fill_box_pass(stream, g, boxes);
}

#endif
