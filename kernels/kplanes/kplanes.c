#include "kplanes/kplanes.h"
#include "kplanes/cell.h"

#include <string.h>

enum { TILE = 32, WIDEST = 8 };

/* A few consecutive points on one rotation's planes. Finding their cells is vectorised across the points, and
 * the rest across channels. */
typedef struct {
    int64_t first, rotation;
    int count;
    int offset[PLANES][CORNERS][TILE]; /* of a corner's channels in its plane */
    real column_share[PLANES][TILE], row_share[PLANES][TILE];
    real column_slope[PLANES][TILE], row_slope[PLANES][TILE];
} Tile;

/* What one task of the backward pass adds to. */
typedef struct {
    real *planes;    /* [3, H, W, C], or NULL */
    double *weights; /* [C] */
    real *pulls;     /* [B, 4], the gradient by the rotated points; or NULL */
} Sums;

static inline int64_t plane_size(const KplanesArgs *k) {
    return k->height * k->width * k->channels;
}

GP_SHARED void locate(const KplanesArgs *k, Tile *restrict tile) {
    const real *points = (const real *)k->points + 3 * tile->first;
    const real *rotation = (const real *)k->rotations + 9 * tile->rotation;
    int count = tile->count, height = (int)k->height, width = (int)k->width, channels = (int)k->channels;
    real turned[3][TILE];
    for (int axis = 0; axis < 3; axis++)
        for (int64_t i = 0; i < count; i++)
            turned[axis][i] = rotated(rotation, axis, points[3 * i], points[3 * i + 1], points[3 * i + 2]);
    for (int p = 0; p < PLANES; p++) {
        const real *columns = turned[column_axis(p)], *rows = turned[row_axis(p)];
        for (int i = 0; i < count; i++) {
            Cell cell = {span_at(columns[i], width), span_at(rows[i], height)};
            for (int corner = 0; corner < CORNERS; corner++)
                tile->offset[p][corner][i] = corner_node(cell, corner, width) * channels;
            tile->column_share[p][i] = cell.column.share;
            tile->column_slope[p][i] = cell.column.slope;
            tile->row_share[p][i] = cell.row.share;
            tile->row_slope[p][i] = cell.row.slope;
        }
    }
}

/* `planes` points at a channel of the rotation's first plane. */
GP_SHARED Reading read_plane(const real *planes, int64_t size, const Tile *tile, int p, int i, int lane) {
    const real *at = planes + p * size + lane;
    return read_cell(at[tile->offset[p][0][i]], at[tile->offset[p][1][i]], at[tile->offset[p][2][i]],
                     at[tile->offset[p][3][i]], tile->column_share[p][i], tile->row_share[p][i]);
}

GP_SHARED real sum_lanes(const real x[WIDEST]) {
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
}

/* Calls function(lanes, channel, ...) for blocks of channels, so that `lanes` is a constant in each call. */
#define FOR_CHANNEL_BLOCKS(channels, function, ...)                                                                    \
    for (int64_t c = 0; c < (channels); c += (channels)-c >= WIDEST ? WIDEST : (channels)-c >= 4 ? 4 : 1)              \
    (channels) - c >= WIDEST ? function(WIDEST, c, __VA_ARGS__)                                                        \
    : (channels)-c >= 4      ? function(4, c, __VA_ARGS__)                                                             \
                             : function(1, c, __VA_ARGS__)

GP_SHARED void gather(int lanes, int64_t channel, const KplanesArgs *k, const Tile *tile, real sums[TILE][WIDEST]) {
    int64_t size = plane_size(k), feature = tile->rotation * k->channels + channel;
    const real *planes = (const real *)k->planes + PLANES * tile->rotation * size + channel;
    for (int i = 0; i < tile->count; i++) {
        real product[WIDEST];
        FOR_LANES (l, lanes)
            product[l] = read_plane(planes, size, tile, 0, i, l).value * read_plane(planes, size, tile, 1, i, l).value *
                         read_plane(planes, size, tile, 2, i, l).value;
        if (k->weights) {
            FOR_LANES (l, lanes)
                sums[i][l] += ((const real *)k->weights)[feature + l] * product[l];
        } else {
            memcpy((real *)k->result + (tile->first + i) * k->stride + feature, product, (size_t)lanes * sizeof(real));
        }
    }
}

GP_VECTORISED static void forward_tile(const KplanesArgs *k, int64_t rotation, int64_t first) {
    Tile tile;
    tile.first = first;
    tile.rotation = rotation;
    tile.count = (int)lesser(TILE, k->count - first);
    real sums[TILE][WIDEST] = {{0}};
    locate(k, &tile);
    FOR_CHANNEL_BLOCKS(k->channels, gather, k, &tile, sums);
    if (!k->weights)
        return;
    real *result = (real *)k->result + first;
    for (int i = 0; i < tile.count; i++)
        result[i] = (rotation > 0 || k->add_by_point ? result[i] : 0) + sum_lanes(sums[i]);
}

static void report_bad_point(const gp_stream *stream, const KplanesArgs *k) {
    const real *points = k->points;
    int64_t first = k->count;
#pragma omp parallel for reduction(min : first) if (k->count > 16384)
    for (int64_t i = 0; i < k->count; i++)
        if (!is_finite_point(points[3 * i], points[3 * i + 1], points[3 * i + 2]))
            first = lesser(first, i);
    if (first < k->count)
        gp_report(stream->reporter, first);
}

CPU_KERNEL(kplanes, KplanesArgs) {
    report_bad_point(stream, args);
#pragma omp parallel if (args->count > 1024)
    for (int64_t rotation = 0; rotation < args->rotation_count; rotation++) {
        /* A static schedule gives a thread the same points for every rotation, so none need wait. */
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < args->count; first += TILE)
            forward_tile(args, rotation, first);
    }
}

GP_SHARED void spread(int lanes, real *plane, const Tile *tile, int p, int i, const real *amounts) {
    for (int corner = 0; corner < CORNERS; corner++) {
        real *node = plane + tile->offset[p][corner][i];
        real share = corner_share(tile->column_share[p][i], tile->row_share[p][i], corner);
        FOR_LANES (l, lanes)
            node[l] += share * amounts[l];
    }
}

GP_SHARED void scatter(int lanes, int64_t channel, const KplanesArgs *k, const Tile *tile, Sums sums,
                       real pulls[3][TILE][WIDEST]) {
    int64_t size = plane_size(k), feature = tile->rotation * k->channels + channel;
    const real *planes = (const real *)k->planes + PLANES * tile->rotation * size + channel;
    const real *cotangent = k->cotangent;
    real by_weight[WIDEST] = {0};
    for (int i = 0; i < tile->count; i++) {
        real factor = k->weights ? cotangent[tile->first + i] : 1, by_read[PLANES][WIDEST];
        const real *row = k->weights ? (const real *)k->weights : cotangent + (tile->first + i) * k->stride;
        if (factor == 0)
            continue;
        FOR_LANES (l, lanes) {
            Reading a = read_plane(planes, size, tile, 0, i, l), b = read_plane(planes, size, tile, 1, i, l),
                    c = read_plane(planes, size, tile, 2, i, l);
            real g = factor * row[feature + l], ab = a.value * b.value, gc = g * c.value;
            real by_a = gc * b.value, by_b = gc * a.value, by_c = g * ab;
            by_read[0][l] = by_a;
            by_read[1][l] = by_b;
            by_read[2][l] = by_c;
            by_weight[l] += factor * (ab * c.value);
            pulls[0][i][l] += by_a * a.by_column * tile->column_slope[0][i] + by_b * b.by_row * tile->row_slope[1][i];
            pulls[1][i][l] += by_c * c.by_column * tile->column_slope[2][i] + by_a * a.by_row * tile->row_slope[0][i];
            pulls[2][i][l] += by_b * b.by_column * tile->column_slope[1][i] + by_c * c.by_row * tile->row_slope[2][i];
        }
        for (int p = 0; sums.planes && p < PLANES; p++)
            spread(lanes, sums.planes + p * size + channel, tile, p, i, by_read[p]);
    }
    for (int l = 0; l < lanes; l++)
        sums.weights[channel + l] += by_weight[l];
}

GP_VECTORISED static void backward_tile(const KplanesArgs *k, int64_t rotation, int64_t first, int count, Sums sums) {
    Tile tile;
    tile.first = first;
    tile.rotation = rotation;
    tile.count = count;
    real pulls[3][TILE][WIDEST] = {{{0}}};
    locate(k, &tile);
    FOR_CHANNEL_BLOCKS(k->channels, scatter, k, &tile, sums, pulls);
    for (int axis = 0; sums.pulls && axis < 3; axis++)
        for (int i = 0; i < count; i++)
            sums.pulls[4 * (first + i) + axis] = sum_lanes(pulls[axis][i]);
}

/* The first slice adds to the gradient itself. */
static real *slice_planes(const KplanesArgs *k, KplanesLayout layout, int64_t slice) {
    int64_t size = PLANES * k->rotation_count * plane_size(k);
    return slice == 0 ? k->plane_gradient : (real *)((char *)k->workspace + layout.plane_sums) + (slice - 1) * size;
}

static void backward_task(const KplanesArgs *k, KplanesLayout layout, int64_t task) {
    int64_t slices = kplanes_slices(k), rotation = task / slices, slice = task % slices;
    int64_t first = k->count * slice / slices, end = k->count * (slice + 1) / slices;
    char *workspace = k->workspace;
    real *by_rotation = (real *)(workspace + layout.by_rotation);
    Sums sums = {NULL, (double *)(workspace + layout.weight_sums) + task * k->channels, NULL};
    memset(sums.weights, 0, (size_t)k->channels * sizeof(double));
    if (k->plane_gradient) {
        sums.planes = slice_planes(k, layout, slice) + PLANES * rotation * plane_size(k);
        memset(sums.planes, 0, PLANES * (size_t)plane_size(k) * sizeof(real));
    }
    if (k->point_gradient || k->rotation_gradient)
        sums.pulls = by_rotation + 4 * rotation * k->count;
    for (int64_t i = first; i < end; i += TILE)
        backward_tile(k, rotation, i, (int)lesser(TILE, end - i), sums);

    double terms[9] = {0};
    for (int64_t i = first; k->rotation_gradient && i < end; i++)
        kplanes_add_rotation_terms(k, by_rotation, rotation, i, terms);
    memcpy((double *)(workspace + layout.rotation_sums) + 9 * task, terms, sizeof terms);
}

static void add_slices(const KplanesArgs *k, KplanesLayout layout, int64_t plane) {
    int64_t size = plane_size(k);
    real *restrict gradient = (real *)k->plane_gradient + plane * size;
    for (int64_t slice = 1; slice < kplanes_slices(k); slice++) {
        const real *more = slice_planes(k, layout, slice) + plane * size;
        for (int64_t i = 0; i < size; i++)
            gradient[i] += more[i];
    }
}

static void finish_weights(const KplanesArgs *k, const double *sums) {
    int64_t slices = kplanes_slices(k);
    for (int64_t feature = 0; feature < k->rotation_count * k->channels; feature++) {
        double sum = 0;
        for (int64_t slice = 0; slice < slices; slice++)
            sum += sums[(feature / k->channels * slices + slice) * k->channels + feature % k->channels];
        ((real *)k->weight_gradient)[feature] = (real)sum;
    }
}

CPU_KERNEL(kplanes_backward, KplanesArgs) {
    report_bad_point(stream, args);
    KplanesLayout layout = kplanes_layout_for(stream, args);
    const char *workspace = args->workspace;
    int64_t slices = kplanes_slices(args), rotations = args->rotation_count;
#pragma omp parallel if (args->count > 1024)
    {
#pragma omp for schedule(dynamic)
        for (int64_t task = 0; task < rotations * slices; task++)
            backward_task(args, layout, task);
#pragma omp for nowait
        for (int64_t plane = 0; plane < (args->plane_gradient ? PLANES * rotations : 0); plane++)
            add_slices(args, layout, plane);
#pragma omp for nowait
        for (int64_t i = 0; i < (args->point_gradient ? args->count : 0); i++)
            kplanes_point_gradient(args, (const real *)(workspace + layout.by_rotation), i);
    }
    for (int64_t i = 0; args->rotation_gradient && i < 9 * rotations; i++)
        kplanes_rotation_gradient(args, (const double *)(workspace + layout.rotation_sums), slices, i);
    if (args->weight_gradient)
        finish_weights(args, (const double *)(workspace + layout.weight_sums));
}
