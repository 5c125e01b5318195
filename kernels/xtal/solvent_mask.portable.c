#include "xtal/solvent_mask.h"
#include "common/portable.h"

enum { SHARES = 4 }; /* of the planes of an atom's copy */

typedef struct {
    double centre[3], radius; /* in voxels; in angstroms */
    int32_t low[3], high[3];
} Ball;

GP_SHARED void bound_ball(const SolventMaskArgs *args, Ball *ball) {
    for (int i = 0; i < 3; i++) {
        double reach = ball->radius * cell_fraction_per_length(&args->cell, i) * (double)args->grid[i] + 1e-9;
        ball->low[i] = (int32_t)ceil(ball->centre[i] - reach);
        ball->high[i] = (int32_t)floor(ball->centre[i] + reach);
    }
}

/* The z from `*first` to `*last` are within the ball, on the row at (x, y). Along z the square distance is a
 * parabola, and the matrix is triangular, so its last column is all that varies. */
GP_SHARED void ball_row(const SolventMaskArgs *args, const Ball *ball, int32_t x, int32_t y, int32_t *first,
                        int32_t *last) {
    const double fraction[3] = {(x - ball->centre[0]) / (double)args->grid[0],
                                (y - ball->centre[1]) / (double)args->grid[1], 0};
    double start[3], step[3];
    multiply_upper(args->cell.to_cartesian, fraction, start);
    for (int i = 0; i < 3; i++)
        step[i] = args->cell.to_cartesian[i][2] / (double)args->grid[2];
    const double nearest = -dot3(start, step) / dot3(step, step);
    const double room =
        nearest * nearest + (ball->radius * ball->radius - dot3(start, start)) / dot3(step, step) + 1e-12;
    const double half = room >= 0 ? sqrt(room) : -1;
    *first = (int32_t)ceil(ball->centre[2] + nearest - half);
    *last = (int32_t)floor(ball->centre[2] + nearest + half);
}

GP_SHARED int64_t row_start(const SolventMaskArgs *args, int32_t x, int32_t y) {
    return (wrapped_near(x, (int32_t)args->grid[0]) * args->grid[1] + wrapped_near(y, (int32_t)args->grid[1])) *
           args->grid[2];
}

/* Copies that overlap store the same byte, so their order does not matter. */
GP_SHARED void cover(const SolventMaskArgs *args, int64_t item) {
    const int64_t atom = item / SHARES / args->operators, op = item / SHARES % args->operators;
    const double radius = ((const real *)args->radius)[atom];
    double xyz[3], fraction[3];
    atom_position(args->xyz, atom, xyz);
    if (!(radius >= 0 && radius <= LARGEST_MASK_RADIUS && dot3(xyz, xyz) < 1e18)) {
        gp_report(args->reporter, atom);
        return;
    }
    Ball ball;
    multiply_upper(args->cell.to_fractional, xyz, fraction);
    symop_on_position(args->symops + op * SYMOP_SIZE, fraction, ball.centre);
    for (int i = 0; i < 3; i++)
        ball.centre[i] = (ball.centre[i] - floor(ball.centre[i])) * (double)args->grid[i];
    ball.radius = radius + args->probe;
    bound_ball(args, &ball);
    for (int32_t x = ball.low[0] + (int32_t)(item % SHARES); x <= ball.high[0] && radius > 0; x += SHARES) {
        for (int32_t y = ball.low[1], z, last; y <= ball.high[1]; y++) {
            uint8_t *row = args->covered + row_start(args, x, y);
            for (ball_row(args, &ball, x, y, &z, &last); z <= last; z++)
                row[wrapped_near(z, (int32_t)args->grid[2])] = 1;
        }
    }
}

/* A stretch of one row, which shares the work of finding the ball's rows. */
enum { STRETCH = 32 };

GP_SHARED void shrink(const SolventMaskArgs *args, int64_t item) {
    const int64_t stretches = divide_up(args->grid[2], STRETCH), row = item / stretches;
    const int32_t x = (int32_t)(row / args->grid[1]), y = (int32_t)(row % args->grid[1]);
    const int32_t begin = (int32_t)(item % stretches) * STRETCH,
                  count = (int32_t)lesser(STRETCH, args->grid[2] - begin);
    Ball ball = {{0, 0, 0}, args->shrink};
    bound_ball(args, &ball);
    uint32_t solvent = 0;
    for (int32_t dx = ball.low[0]; dx <= ball.high[0]; dx++) {
        for (int32_t dy = ball.low[1], first, last; dy <= ball.high[1]; dy++) {
            const uint8_t *covered = args->covered + row_start(args, x + dx, y + dy);
            ball_row(args, &ball, dx, dy, &first, &last);
            /* Voxel z of that row is within reach of those from z - last to z - first of this one. */
            for (int32_t z = first, until = -1; z < count + last && first <= last; z++) {
                if (!covered[wrapped_near(begin + z, (int32_t)args->grid[2])])
                    until = z - first;
                if (z >= last && z - last <= until)
                    solvent |= 1U << (z - last);
            }
        }
    }
    for (int32_t z = 0; z < count; z++)
        ((real *)args->mask)[row * args->grid[2] + begin + z] = (real)(solvent >> z & 1);
}

DEFINE_PASS(cover, SolventMaskArgs)
DEFINE_PASS(shrink, SolventMaskArgs)

PORTABLE_KERNEL(solvent_mask, SolventMaskArgs) {
    const int64_t rows = args->grid[0] * args->grid[1];
    fill_bytes(stream, args->covered, 0, rows * args->grid[2]);
    cover_pass(stream, args, args->atoms * args->operators * SHARES);
    shrink_pass(stream, args, rows * divide_up(args->grid[2], STRETCH));
}
