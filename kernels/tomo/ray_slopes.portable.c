#include "tomo/ray_slopes.h"

#include "common/portable.h"
#include "tomo/joseph.h"

enum { LANES = 8 }; /* slices that share the work of finding a ray */

typedef struct {
    Pass pass;
    gp_reporter reporter;
} Slopes;

GP_SHARED void find_view(const Slopes *s, int64_t a) {
    s->pass.views[a] = make_view(&s->pass.p, a, s->reporter);
}

GP_SHARED real *slope_at(const ProjectArgs *p, int which, int64_t a, int64_t z, int64_t u) {
    return (real *)p->projections + ((which * p->views + a) * p->slices + z) * p->detector + u;
}

GP_SHARED real lever_of(const Ray *ray, int64_t line) {
    return (real)line - (real)(ray->lines - 1) / 2;
}

GP_SHARED void sum_ray(const Slopes *s, int64_t item) {
    const ProjectArgs *p = &s->pass.p;
    const int64_t u = item % p->detector;
    const int64_t a = item / p->detector % p->views;
    const int64_t first = item / (p->detector * p->views) * LANES;
    const Ray ray = make_ray(&s->pass, &s->pass.views[a], u);
    real sums[2][LANES] = {{0}};
    for (int64_t line = 0; line < ray.lines; line++) {
        int64_t low;
        real fraction;
        if (!locate(ray.start + (double)line * ray.slope, ray.length, &low, &fraction))
            continue;
        const int64_t i = ray.steep ? line : low;
        const int64_t j = ray.steep ? low : line;
        for (int l = 0; l < LANES; l++) {
            const real rise =
                volume_entry(p, first + l, i + !ray.steep, j + ray.steep) - volume_entry(p, first + l, i, j);
            sums[0][l] += rise;
            sums[1][l] += rise * lever_of(&ray, line);
        }
    }
    for (int l = 0; l < LANES; l++)
        for (int which = 0; which < 2 && first + l < p->slices; which++)
            *slope_at(p, which, a, first + l, u) = sums[which][l];
}

/* Each near ray is followed as sum_ray does, so that the two agree where a ray meets a voxel's very centre. */
GP_SHARED void sum_voxel(const Slopes *s, int64_t item) {
    const ProjectArgs *p = &s->pass.p;
    const int64_t j = item % p->width;
    const int64_t i = item / p->width % p->height;
    const int64_t first = item / (p->width * p->height) * LANES;
    real sums[LANES] = {0};
    for (int64_t a = 0; a < p->views; a++) {
        const View *view = &s->pass.views[a];
        const double column = view->origin + (double)i * view->per_row + (double)j * view->per_column;
        const int64_t nearest = (int64_t)floor(column + 0.5);
        for (int64_t u = greater(nearest - 1, 0); u < lesser(nearest + 2, p->detector); u++) {
            const Ray ray = make_ray(&s->pass, view, u);
            const int64_t line = ray.steep ? i : j;
            const int64_t own = ray.steep ? j : i;
            int64_t low;
            real fraction;
            if (!locate(ray.start + (double)line * ray.slope, ray.length, &low, &fraction) || own < low ||
                own > low + 1)
                continue;
            for (int l = 0; l < LANES; l++) {
                const int64_t z = lesser(first + l, p->slices - 1);
                const real rise = *slope_at(p, 0, a, z, u) + lever_of(&ray, line) * *slope_at(p, 1, a, z, u);
                sums[l] += own == low ? -rise : rise;
            }
        }
    }
    for (int l = 0; l < LANES; l++)
        store_voxel(p, first + l, i, j, sums[l]);
}

DEFINE_PASS(find_view, Slopes)
DEFINE_PASS(sum_ray, Slopes)
DEFINE_PASS(sum_voxel, Slopes)

static Slopes begin(const gp_stream *stream, const ProjectArgs *args) {
    Slopes s;
    memset(&s, 0, sizeof s);
    s.pass.p = *args;
    s.pass.views = (View *)args->workspace;
    s.reporter = stream->reporter;
    find_view_pass(stream, &s, args->views);
    return s;
}

PORTABLE_KERNEL(ray_slopes, ProjectArgs) {
    const Slopes s = begin(stream, args);
    sum_ray_pass(stream, &s, divide_up(args->slices, LANES) * args->views * args->detector);
}

PORTABLE_KERNEL(ray_slopes_transposed, ProjectArgs) {
    const Slopes s = begin(stream, args);
    sum_voxel_pass(stream, &s, divide_up(args->slices, LANES) * args->height * args->width);
}
