/* What restraints measure. Each measure returns its value, and sets d[a] to its derivative by atom a. Where there is
 * none, as for atoms that coincide, that is 0. */
#ifndef KERNELS_MEASURES_H
#define KERNELS_MEASURES_H

#include "xtal/atoms.h"
#include "xtal/geometry.h"

#define DEGREES (180 / PI)

typedef double Points[4][3];

GP_SHARED double inverse_or_zero(double x) {
    return x > 1e-30 ? 1 / x : 0;
}

GP_SHARED double measure_distance(Points x, Points d) {
    double u[3];
    difference3(x[1], x[0], u);
    const double length = sqrt(dot3(u, u));
    for (int i = 0; i < 3; i++) {
        d[1][i] = u[i] * inverse_or_zero(length);
        d[0][i] = -d[1][i];
    }
    return length;
}

GP_SHARED double measure_angle(Points x, Points d) {
    double u[3], v[3], normal[3];
    difference3(x[0], x[1], u);
    difference3(x[2], x[1], v);
    cross3(u, v, normal);
    cross3(u, normal, d[0]);
    cross3(normal, v, d[2]);
    const double area = sqrt(dot3(normal, normal));
    for (int i = 0; i < 3; i++) {
        d[0][i] *= DEGREES * inverse_or_zero(area * dot3(u, u));
        d[2][i] *= DEGREES * inverse_or_zero(area * dot3(v, v));
        d[1][i] = -d[0][i] - d[2][i];
    }
    return DEGREES * atan2(area, dot3(u, v));
}

/* The derivatives are those of Blondel and Karplus, J. Comput. Chem. 17, 1132 (1996). */
GP_SHARED double measure_torsion(Points x, Points d) {
    double u[3], v[3], w[3], near[3], far[3];
    difference3(x[1], x[0], u);
    difference3(x[2], x[1], v);
    difference3(x[3], x[2], w);
    cross3(u, v, near);
    cross3(v, w, far);
    const double length = sqrt(dot3(v, v));
    const double before = dot3(u, v) * inverse_or_zero(dot3(v, v)), after = dot3(w, v) * inverse_or_zero(dot3(v, v));
    for (int i = 0; i < 3; i++) {
        d[0][i] = -DEGREES * length * near[i] * inverse_or_zero(dot3(near, near));
        d[3][i] = DEGREES * length * far[i] * inverse_or_zero(dot3(far, far));
        d[1][i] = after * d[3][i] - (1 + before) * d[0][i];
        d[2][i] = before * d[0][i] - (1 + after) * d[3][i];
    }
    return DEGREES * atan2(length * dot3(u, far), dot3(near, far));
}

GP_SHARED double measure_volume(Points x, Points d) {
    double arms[3][3];
    for (int a = 0; a < 3; a++)
        difference3(x[a + 1], x[0], arms[a]);
    for (int a = 0; a < 3; a++)
        cross3(arms[(a + 1) % 3], arms[(a + 2) % 3], d[a + 1]);
    for (int i = 0; i < 3; i++)
        d[0][i] = -d[1][i] - d[2][i] - d[3][i];
    return dot3(arms[0], d[1]);
}

GP_SHARED const real *contact_xform(const GeometryArgs *args, int64_t row) {
    return args->contact_xform ? (const real *)args->contact_xform + 12 * row : NULL;
}

GP_SHARED double measure_contact(const real *xform, Points x, Points d) {
    if (!xform)
        return measure_distance(x, d);
    const double own[3] = {x[1][0], x[1][1], x[1][2]};
    for (int64_t i = 0; i < 3; i++)
        x[1][i] = xform[4 * i] * own[0] + xform[4 * i + 1] * own[1] + xform[4 * i + 2] * own[2] + xform[4 * i + 3];
    const double distance = measure_distance(x, d);
    for (int i = 0; i < 3; i++)
        d[1][i] = -(xform[i] * d[0][0] + xform[4 + i] * d[0][1] + xform[8 + i] * d[0][2]);
    return distance;
}

/* `*sign` is set to -1 where the deviation falls as the measure rises. */
GP_SHARED double deviation(const GeometryArgs *args, int kind, int64_t row, const real *parameters, Points x, Points d,
                           double *sign) {
    const double ideal = parameters[0];
    if (kind == BOND)
        return measure_distance(x, d) - ideal;
    if (kind == ANGLE)
        return measure_angle(x, d) - ideal;
    if (kind == TORSION)
        return remainder(measure_torsion(x, d) - ideal, 360 / fmax((double)parameters[2], 1.0));
    if (kind == CHIRAL) {
        const double volume = measure_volume(x, d);
        *sign = parameters[2] == 1 && volume < 0 ? -1 : 1;
        return *sign * volume - ideal;
    }
    const double gap = measure_contact(contact_xform(args, row), x, d) - fabs(ideal);
    return gap > 0 && ideal >= 0 ? 0 : gap;
}

/* One restraint's place in the tables. */
typedef struct {
    int kind;
    int64_t row, begin, end; /* among its kind; its slots */
    const real *parameters;
} Restraint;

GP_SHARED Restraint restraint_at(const GeometryArgs *args, int64_t restraint) {
    int kind = BOND;
    while (restraint >= args->first[kind + 1])
        kind++;
    const int64_t row = restraint - args->first[kind];
    const Restraint found = {kind, row, args->slot_starts[restraint], args->slot_starts[restraint + 1],
                             (const real *)args->parameters[kind] + row * restraint_parameters(kind)};
    return found;
}

GP_SHARED void load_points(const void *slots, Restraint r, Points x) {
    for (int a = 0; a < 4; a++)
        if (r.begin + a < r.end)
            atom_position(slots, r.begin + a, x[a]);
}

GP_SHARED void mean_of_slots(const void *slots, Restraint r, double mean[3]) {
    double x[3];
    mean[0] = mean[1] = mean[2] = 0;
    for (int64_t slot = r.begin; slot < r.end; slot++) {
        atom_position(slots, slot, x);
        for (int i = 0; i < 3; i++)
            mean[i] += x[i] / (double)(r.end - r.begin);
    }
}

GP_SHARED void slot_offset(const void *slots, int64_t slot, const double from[3], double offset[3]) {
    atom_position(slots, slot, offset);
    difference3(offset, from, offset);
}

typedef struct {
    double centre[3], scatter[6], normal[3];
} Plane;

GP_SHARED Plane best_plane(const GeometryArgs *args, Restraint r) {
    Plane plane = {{0}, {0}, {0}};
    mean_of_slots(args->positions, r, plane.centre);
    for (int64_t slot = r.begin; slot < r.end; slot++) {
        double x[3];
        slot_offset(args->positions, slot, plane.centre, x);
        for (int i = 0; i < 3; i++)
            for (int j = i; j < 3; j++)
                plane.scatter[symmetric_place(i, j)] += x[i] * x[j];
    }
    symmetric_least_axis(plane.scatter, plane.normal);
    return plane;
}

#endif
