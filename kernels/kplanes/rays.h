/* Sample points along the rays of a tilt series, and the gradient of each view's pose.
 *
 * A point is turned three times, and is linear in its depth z. So a ray's share of the gradient needs only two
 * sums over its samples: that of their cotangents, and that of their cotangents times z. */
#ifndef KERNELS_RAYS_H
#define KERNELS_RAYS_H

#include "common/kernel.h"

enum { POSE_TILT, POSE_Z1, POSE_Z3, POSE_COLUMN, POSE_ROW, POSE_TERMS };

typedef struct {
    int64_t count, views, size, samples;       /* B, A, N, S */
    const int64_t *pixels;                     /* [B, 3]: view, row, column */
    const void *angles[3];                     /* [A] each, in degrees: tilt, z1, z3 */
    const void *shifts;                        /* [A, 2]: column, row */
    void *points;                              /* [B, S, 3] */
    const void *cotangent;                     /* like the points */
    void *angle_gradients[3], *shift_gradient; /* NULL if not wanted */
    double *terms;                             /* workspace for the backward pass: [B, POSE_TERMS] */
} RaysArgs;

DECLARE_KERNEL(rays, RaysArgs)
DECLARE_KERNEL(rays_backward, RaysArgs)

#ifdef REAL_BITS

#define RADIANS_A_DEGREE 0.017453292519943295

typedef struct {
    double x, y, z;
} Vector;

typedef struct {
    double cos, sin;
} Turn;

typedef struct {
    Turn turns[3];
    Vector origin, direction; /* a point is origin + z direction */
} Ray;

GP_SHARED Vector about_z(Vector v, double cosine, double sine) {
    Vector turned = {v.x * cosine - v.y * sine, v.x * sine + v.y * cosine, v.z};
    return turned;
}

GP_SHARED Vector about_x(Vector v, double cosine, double sine) {
    Vector turned = {v.x, v.y * cosine - v.z * sine, v.y * sine + v.z * cosine};
    return turned;
}

GP_SHARED Vector into_object(const Turn *turns, Vector v) {
    v = about_x(about_z(v, turns[POSE_Z3].cos, -turns[POSE_Z3].sin), turns[POSE_TILT].cos, turns[POSE_TILT].sin);
    return about_z(v, turns[POSE_Z1].cos, -turns[POSE_Z1].sin);
}

GP_SHARED bool ray_has_view(const RaysArgs *r, int64_t ray) {
    return r->pixels[3 * ray] >= 0 && r->pixels[3 * ray] < r->views;
}

/* A ray with no such view takes the first: the caller reports it. */
GP_SHARED Ray ray_at(const RaysArgs *r, int64_t ray) {
    const int64_t *pixel = r->pixels + 3 * ray, view = ray_has_view(r, ray) ? pixel[0] : 0;
    const real *shift = (const real *)r->shifts + 2 * view;
    Ray found;
    for (int i = 0; i < 3; i++) {
        double angle = ((const real *)r->angles[i])[view] * RADIANS_A_DEGREE;
        found.turns[i].cos = cos(angle);
        found.turns[i].sin = sin(angle);
    }
    double last = (double)(r->size - 1);
    Vector start = {2 * ((double)pixel[2] - shift[0]) / last - 1, 2 * ((double)pixel[1] - shift[1]) / last - 1, 0};
    Vector beam = {0, 0, 1};
    found.origin = into_object(found.turns, start);
    found.direction = into_object(found.turns, beam);
    return found;
}

GP_SHARED double ray_depth(const RaysArgs *r, int64_t sample) {
    return (double)(2 * sample) / (double)(r->samples - 1) - 1;
}

GP_SHARED void ray_store_point(const RaysArgs *r, const Ray *ray, int64_t index, int64_t sample) {
    real *point = (real *)r->points + 3 * (index * r->samples + sample);
    double z = ray_depth(r, sample);
    point[0] = (real)(ray->origin.x + z * ray->direction.x);
    point[1] = (real)(ray->origin.y + z * ray->direction.y);
    point[2] = (real)(ray->origin.z + z * ray->direction.z);
}

/* sums: the cotangent's three coordinates, then the same times z. */
GP_SHARED void ray_add_cotangent(const RaysArgs *r, int64_t index, int64_t sample, double sums[6]) {
    const real *cotangent = (const real *)r->cotangent + 3 * (index * r->samples + sample);
    double z = ray_depth(r, sample);
    for (int j = 0; j < 3; j++) {
        sums[j] += cotangent[j];
        sums[3 + j] += z * cotangent[j];
    }
}

GP_SHARED double dot(Vector a, Vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

/* A turn's gradient is the torque about its axis, as that lies in the object. */
GP_SHARED void ray_store_terms(const RaysArgs *r, int64_t index, const double sums[6]) {
    Ray ray = ray_at(r, index);
    Vector o = ray.origin, d = ray.direction, force = {sums[0], sums[1], sums[2]}, m = {sums[3], sums[4], sums[5]};
    Vector torque = {o.y * force.z - o.z * force.y + d.y * m.z - d.z * m.y,
                     o.z * force.x - o.x * force.z + d.z * m.x - d.x * m.z,
                     o.x * force.y - o.y * force.x + d.x * m.y - d.y * m.x};
    Vector across = {1, 0, 0}, down = {0, 1, 0};
    Vector tilt_axis = about_z(across, ray.turns[POSE_Z1].cos, -ray.turns[POSE_Z1].sin);
    double *terms = r->terms + POSE_TERMS * index, by_shift = -2 / (double)(r->size - 1);
    terms[POSE_TILT] = RADIANS_A_DEGREE * dot(torque, tilt_axis);
    terms[POSE_Z1] = -RADIANS_A_DEGREE * torque.z;
    terms[POSE_Z3] = -RADIANS_A_DEGREE * dot(torque, d);
    terms[POSE_COLUMN] = by_shift * dot(force, into_object(ray.turns, across));
    terms[POSE_ROW] = by_shift * dot(force, into_object(ray.turns, down));
}

GP_SHARED void rays_store_gradient(const RaysArgs *r, int64_t view, int term, double sum) {
    if (term < POSE_COLUMN && r->angle_gradients[term])
        ((real *)r->angle_gradients[term])[view] = (real)sum;
    if (term >= POSE_COLUMN && r->shift_gradient)
        ((real *)r->shift_gradient)[2 * view + term - POSE_COLUMN] = (real)sum;
}

#endif
#endif
