#include "fit/template.h"
#include "common/portable.h"
#include "common/symmetric3.h"

enum { SHARES = 4, COPIES = 8 }; /* of an atom's planes; of a voxel, among the offsets from -(n - 1) to n - 1 */

/* The offsets about an atom. */
typedef struct {
    double centre[3], square_radius;
    int low[3], high[3];
} Ball;

GP_SHARED Ball ball_about(const TemplateArgs *args, int64_t atom, double radius) {
    Ball ball;
    ball.square_radius = radius * radius;
    for (int i = 0; i < 3; i++) {
        const double centre = ball.centre[i] = ((const real *)args->coords)[3 * atom + i],
                     most = args->grid.side[i] - 1;
        const bool valid = isfinite(centre) && radius >= 0;
        ball.low[i] = valid ? (int)fmin(fmax(floor((centre - radius) / args->spacing), -most), most + 1) : 1;
        ball.high[i] = valid ? (int)fmax(fmin(ceil((centre + radius) / args->spacing), most), -most - 1) : 0;
        if (!valid)
            gp_report(args->reporter, atom);
    }
    return ball;
}

/* The voxel's index, or -1 if it is outside the ball. */
GP_SHARED int ball_voxel(const TemplateArgs *args, const Ball *ball, Voxel u, double r[3], double *square) {
    *square = 0;
    for (int i = 0; i < 3; i++) {
        r[i] = args->spacing * u.at[i] - ball->centre[i];
        *square += r[i] * r[i];
        u.at[i] += u.at[i] < 0 ? args->grid.side[i] : 0;
    }
    return *square <= ball->square_radius ? grid_index(args->grid, u) : -1;
}

#define FOR_BALL(u, ball, first_plane, plane_step)                                                                     \
    for (u.at[2] = ball.low[2] + (first_plane); u.at[2] <= ball.high[2]; u.at[2] += (plane_step))                      \
        for (u.at[1] = ball.low[1]; u.at[1] <= ball.high[1]; u.at[1]++)                                                \
            for (u.at[0] = ball.low[0]; u.at[0] <= ball.high[0]; u.at[0]++)

GP_SHARED double scale_of(const TemplateArgs *args) {
    return fixed_scale(COPIES * (double)*(const real *)args->bound);
}

/* An atom's rates along a direction. At r from it, its Gaussian grows at the rate r . pull. */
typedef struct {
    double height, pull[3];
} Rates;

GP_SHARED Rates rates_of(const TemplateArgs *args, int direction, int64_t atom) {
    const real *coords = (const real *)args->directions[direction].coords;
    const real *heights = (const real *)args->directions[direction].heights;
    Rates rates = {heights ? (double)heights[atom] : 0, {0, 0, 0}};
    for (int i = 0; coords && i < 3; i++)
        rates.pull[i] = coords[3 * atom + i] / (args->width * args->width);
    return rates;
}

/* What stands for the height at r, in the derivative of this order. */
GP_SHARED double moving_height(const TemplateArgs *args, int order, double height, const Rates rates[2],
                               const double r[3]) {
    const double growth = dot3(r, rates[0].pull), first = rates[0].height + height * growth;
    if (order < 2)
        return order == 0 ? height : first;
    return first * dot3(r, rates[1].pull) + rates[1].height * growth -
           height * args->width * args->width * dot3(rates[0].pull, rates[1].pull);
}

GP_SHARED void add_derivative(const TemplateArgs *args, int64_t item, int order) {
    const Ball ball = ball_about(args, item / SHARES, GAUSSIAN_REACH * args->width);
    const Rates rates[2] = {rates_of(args, 0, item / SHARES), rates_of(args, 1, item / SHARES)};
    const double height = ((const real *)args->numbers)[item / SHARES], scale = scale_of(args);
    double r[3], square;
    Voxel u;
    FOR_BALL (u, ball, (int)(item % SHARES), SHARES) {
        const int voxel = ball_voxel(args, &ball, u, r, &square);
        if (voxel >= 0)
            add_fixed(&args->sums[voxel], moving_height(args, order, height, rates, r) * scale *
                                              exp(-square / (2 * args->width * args->width)));
    }
}

GP_SHARED void add_gaussian(const TemplateArgs *args, int64_t item) {
    add_derivative(args, item, 0);
}

GP_SHARED void add_tangent(const TemplateArgs *args, int64_t item) {
    add_derivative(args, item, 1);
}

GP_SHARED void add_second_tangent(const TemplateArgs *args, int64_t item) {
    add_derivative(args, item, 2);
}

GP_SHARED void unscale(const TemplateArgs *args, int64_t voxel) {
    ((real *)args->volume)[voxel] = (real)((double)args->sums[voxel] / scale_of(args));
}

GP_SHARED void gaussian_gradients_item(const TemplateArgs *args, int64_t atom) {
    const Ball ball = ball_about(args, atom, GAUSSIAN_REACH * args->width);
    const double variance = args->width * args->width;
    double r[3], square, total = 0, pull[3] = {0, 0, 0};
    Voxel u;
    FOR_BALL (u, ball, 0, 1) {
        const int voxel = ball_voxel(args, &ball, u, r, &square);
        const double value = voxel < 0 ? 0 : ((const real *)args->volume)[voxel] * exp(-square / (2 * variance));
        total += value;
        for (int i = 0; i < 3; i++)
            pull[i] += value * r[i];
    }
    for (int i = 0; args->coords_gradient && i < 3; i++)
        ((real *)args->coords_gradient)[3 * atom + i] =
            (real)(((const real *)args->numbers)[atom] * pull[i] / variance);
    if (args->heights_gradient)
        ((real *)args->heights_gradient)[atom] = (real)total;
}

GP_SHARED void gaussian_curvatures_item(const TemplateArgs *args, int64_t atom) {
    const Ball ball = ball_about(args, atom, GAUSSIAN_REACH * args->width);
    const Rates rates = rates_of(args, 0, atom);
    const double variance = args->width * args->width, height = ((const real *)args->numbers)[atom];
    double r[3], square, by_height = 0, by_coords[3] = {0, 0, 0};
    Voxel u;
    FOR_BALL (u, ball, 0, 1) {
        const int voxel = ball_voxel(args, &ball, u, r, &square);
        const double value = voxel < 0 ? 0 : ((const real *)args->volume)[voxel] * exp(-square / (2 * variance));
        const double growth = dot3(r, rates.pull);
        by_height += value * growth;
        for (int i = 0; i < 3; i++)
            by_coords[i] += value * ((rates.height + height * growth) * r[i] / variance - height * rates.pull[i]);
    }
    for (int i = 0; args->coords_gradient && i < 3; i++)
        ((real *)args->coords_gradient)[3 * atom + i] = (real)by_coords[i];
    if (args->heights_gradient)
        ((real *)args->heights_gradient)[atom] = (real)by_height;
}

/* Balls that overlap store the same number, so their order does not matter. */
GP_SHARED void fill_ball(const TemplateArgs *args, int64_t item) {
    const Ball ball = ball_about(args, item / SHARES, ((const real *)args->numbers)[item / SHARES]);
    double r[3], square;
    Voxel u;
    FOR_BALL (u, ball, (int)(item % SHARES), SHARES) {
        const int voxel = ball_voxel(args, &ball, u, r, &square);
        if (voxel >= 0)
            ((real *)args->volume)[voxel] = 1;
    }
}

DEFINE_PASS(add_gaussian, TemplateArgs)
DEFINE_PASS(add_tangent, TemplateArgs)
DEFINE_PASS(add_second_tangent, TemplateArgs)
DEFINE_PASS(unscale, TemplateArgs)
DEFINE_PASS(fill_ball, TemplateArgs)
ITEM_KERNEL(gaussian_gradients, TemplateArgs, args->atoms)
ITEM_KERNEL(gaussian_curvatures, TemplateArgs, args->atoms)

static void draw(const gp_stream *stream, const TemplateArgs *args,
                 void (*add)(const gp_stream *, const TemplateArgs *, int64_t)) {
    fill_bytes(stream, args->sums, 0, grid_voxels(args->grid) * (int64_t)sizeof *args->sums);
    add(stream, args, args->atoms * SHARES);
    unscale_pass(stream, args, grid_voxels(args->grid));
}

PORTABLE_KERNEL(draw_gaussians, TemplateArgs) {
    draw(stream, args, add_gaussian_pass);
}

PORTABLE_KERNEL(draw_tangent, TemplateArgs) {
    draw(stream, args, add_tangent_pass);
}

PORTABLE_KERNEL(draw_second_tangent, TemplateArgs) {
    draw(stream, args, add_second_tangent_pass);
}

PORTABLE_KERNEL(draw_balls, TemplateArgs) {
    fill_bytes(stream, args->volume, 0, grid_voxels(args->grid) * (int64_t)sizeof(real));
    fill_ball_pass(stream, args, args->atoms * SHARES);
}

/* The city-block distance is separable: along each axis in turn, a sweep each way. A periodic one goes round twice. */
GP_SHARED void sweep_line(const DepthArgs *args, int64_t line) {
    const int *side = args->grid.side, length = side[args->axis];
    const int64_t stride = args->axis == 0 ? 1 : args->axis == 1 ? side[0] : side[0] * side[1];
    const int64_t start = line / stride * stride * length + line % stride;
    real *depth = (real *)args->depth + start;
    for (int i = 0; i < length && args->axis == 0; i++)
        depth[i] = ((const real *)args->mask)[start + i] > 0 ? (real)INFINITY : 0;
    for (int backward = 0; backward < 2; backward++) {
        real carried = args->periodic ? (real)INFINITY : 0;
        for (int step = 0; step < length * (1 + args->periodic); step++) {
            real *here = depth + (backward ? length - 1 - step % length : step % length) * stride;
            *here = carried = *here < carried + 1 ? *here : carried + 1;
        }
    }
}

DEFINE_PASS(sweep_line, DepthArgs)

PORTABLE_KERNEL(mask_depth, DepthArgs) {
    DepthArgs along = *args;
    for (along.axis = 0; along.axis < 3; along.axis++)
        sweep_line_pass(stream, &along, grid_voxels(args->grid) / args->grid.side[along.axis]);
}
