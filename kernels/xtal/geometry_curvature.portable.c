/* Each restraint's Hessian times a direction. With e its deviation and d the derivative of that, this is
 * (d (d . v) + e d') / sigma^2. The functions bend_* set `bend` to d', the rate of d as the atoms x move at v. */
#include "common/portable.h"
#include "xtal/measures.h"

typedef struct {
    double at[3], rate[3];
} Arm;

GP_SHARED Arm arm_between(Points x, Points v, int from, int to) {
    Arm arm;
    difference3(x[to], x[from], arm.at);
    difference3(v[to], v[from], arm.rate);
    return arm;
}

GP_SHARED Arm arm_cross(Arm a, Arm b) {
    Arm product;
    double other[3];
    cross3(a.at, b.at, product.at);
    cross3(a.rate, b.at, product.rate);
    cross3(a.at, b.rate, other);
    for (int i = 0; i < 3; i++)
        product.rate[i] += other[i];
    return product;
}

GP_SHARED double inverse_length(const double a[3]) {
    return inverse_or_zero(sqrt(dot3(a, a)));
}

/* The rate of the logarithm of its length. */
GP_SHARED double stretching(Arm a) {
    return dot3(a.at, a.rate) * inverse_or_zero(dot3(a.at, a.at));
}

/* If the atoms coincide and should, the energy is smooth although the distance is not. Then d is its limit along v. */
GP_SHARED void bend_distance(Points x, Points v, double deviation, Points d, Points bend) {
    const Arm u = arm_between(x, v, 0, 1);
    for (int i = 0; i < 3; i++) {
        bend[1][i] = (u.rate[i] - u.at[i] * stretching(u)) * inverse_length(u.at);
        bend[0][i] = -bend[1][i];
    }
    if (deviation == 0 && inverse_length(u.at) == 0)
        measure_distance(v, d);
}

/* Likewise if they are in line and should be. Nearly in line, e d' would be a quotient of two rounding errors. */
GP_SHARED void bend_angle(Points x, Points v, double deviation, Points d, Points bend) {
    const double negligible = 1e-7; /* radians */
    const Arm near = arm_between(x, v, 1, 0), far = arm_between(x, v, 1, 2);
    Arm normal = arm_cross(near, far);
    const double sine = sqrt(dot3(normal.at, normal.at)) * inverse_length(near.at) * inverse_length(far.at);
    const bool in_line = sine < negligible && fabs(deviation) < negligible * DEGREES;
    if (in_line)
        memcpy(normal.at, normal.rate, sizeof normal.at);
    for (int a = 0; a <= 2; a += 2) {
        const Arm arm = a == 0 ? near : far, turn = a == 0 ? arm_cross(near, normal) : arm_cross(normal, far);
        const double scale = DEGREES * inverse_length(normal.at) * inverse_or_zero(dot3(arm.at, arm.at));
        for (int i = 0; i < 3; i++) {
            d[a][i] = scale * turn.at[i];
            bend[a][i] = in_line ? 0 : scale * turn.rate[i] - d[a][i] * (stretching(normal) + 2 * stretching(arm));
        }
    }
    for (int i = 0; i < 3; i++) {
        d[1][i] = -d[0][i] - d[2][i];
        bend[1][i] = -bend[0][i] - bend[2][i];
    }
}

/* How far an arm goes along the axis, in lengths of that; and the rate of this. */
GP_SHARED double share_along(Arm arm, Arm axis, double *rate) {
    const double inverse = inverse_or_zero(dot3(axis.at, axis.at)), share = dot3(arm.at, axis.at) * inverse;
    *rate = (dot3(arm.rate, axis.at) + dot3(arm.at, axis.rate)) * inverse - 2 * share * stretching(axis);
    return share;
}

GP_SHARED void bend_torsion(Points x, Points v, Points d, Points bend) {
    const Arm first = arm_between(x, v, 0, 1), axis = arm_between(x, v, 1, 2), last = arm_between(x, v, 2, 3);
    for (int a = 0; a <= 3; a += 3) {
        const Arm normal = a == 0 ? arm_cross(axis, first) : arm_cross(axis, last);
        const double scale = DEGREES * sqrt(dot3(axis.at, axis.at)) * inverse_or_zero(dot3(normal.at, normal.at));
        for (int i = 0; i < 3; i++)
            bend[a][i] = scale * normal.rate[i] + d[a][i] * (stretching(axis) - 2 * stretching(normal));
    }
    double before_rate, after_rate;
    const double before = share_along(first, axis, &before_rate), after = share_along(last, axis, &after_rate);
    for (int i = 0; i < 3; i++) {
        const double lever = after * bend[3][i] + after_rate * d[3][i] - before * bend[0][i] - before_rate * d[0][i];
        bend[1][i] = lever - bend[0][i];
        bend[2][i] = -lever - bend[3][i];
    }
}

GP_SHARED void bend_volume(Points x, Points v, Points bend) {
    for (int a = 0; a < 3; a++) {
        const Arm face = arm_cross(arm_between(x, v, 0, (a + 1) % 3 + 1), arm_between(x, v, 0, (a + 2) % 3 + 1));
        for (int i = 0; i < 3; i++) {
            bend[a + 1][i] = face.rate[i];
            bend[0][i] -= face.rate[i];
        }
    }
}

/* measure_contact has put the second atom's copy in x. This goes on in that copy's frame, and turns `v` and `d` too. */
GP_SHARED void turn_to_copy(const real *xform, Points v, Points d) {
    const double own[3] = {v[1][0], v[1][1], v[1][2]};
    for (int64_t i = 0; i < 3; i++) {
        v[1][i] = xform[4 * i] * own[0] + xform[4 * i + 1] * own[1] + xform[4 * i + 2] * own[2];
        d[1][i] = -d[0][i];
    }
}

GP_SHARED void turn_from_copy(const real *xform, double product[3]) {
    const double copy[3] = {product[0], product[1], product[2]};
    for (int i = 0; i < 3; i++)
        product[i] = xform[i] * copy[0] + xform[4 + i] * copy[1] + xform[8 + i] * copy[2];
}

GP_SHARED void curve_points(const GeometryArgs *args, Restraint r, Points product) {
    Points x = {{0}}, v = {{0}}, d = {{0}}, bend = {{0}};
    load_points(args->positions, r, x);
    load_points(args->direction, r, v);
    double sign = 1, rate = 0;
    const double off = deviation(args, r.kind, r.row, r.parameters, x, d, &sign), sigma = r.parameters[1];
    if (r.kind == CONTACT && off == 0 && r.parameters[0] >= 0)
        return;
    const real *xform = r.kind == CONTACT ? contact_xform(args, r.row) : NULL;
    if (xform)
        turn_to_copy(xform, v, d);
    if (r.kind == ANGLE)
        bend_angle(x, v, off, d, bend);
    else if (r.kind == TORSION)
        bend_torsion(x, v, d, bend);
    else if (r.kind == CHIRAL)
        bend_volume(x, v, bend);
    else
        bend_distance(x, v, off, d, bend);
    for (int a = 0; a < 4; a++)
        rate += dot3(d[a], v[a]);
    for (int i = 0; i < 12; i++)
        product[i / 3][i % 3] = (d[i / 3][i % 3] * rate + sign * off * bend[i / 3][i % 3]) / (sigma * sigma);
    if (xform)
        turn_from_copy(xform, product[1]);
}

/* The normal n is an eigenvector of the scatter S, so it turns by the solution at right angles to n of
 * (S - eigenvalue) n' = -S' n. False if the atoms leave the plane free to turn, as when they are in line. */
GP_SHARED bool plane_turn(const GeometryArgs *args, Restraint r, const Plane *plane, const double drift[3],
                          double turn[3]) {
    const double *n = plane->normal, trace = plane->scatter[0] + plane->scatter[1] + plane->scatter[2];
    double x[3], v[3], torque[3] = {0, 0, 0}, stiffness[6], adjugate[6], least = 0;
    for (int64_t slot = r.begin; slot < r.end; slot++) {
        slot_offset(args->positions, slot, plane->centre, x);
        slot_offset(args->direction, slot, drift, v);
        least += dot3(x, n) * dot3(x, n);
        for (int i = 0; i < 3; i++)
            torque[i] -= v[i] * dot3(x, n) + x[i] * dot3(v, n);
    }
    for (int i = 0; i < 3; i++) /* with any stiffness along n, which makes it invertible */
        for (int j = i; j < 3; j++)
            stiffness[symmetric_place(i, j)] =
                plane->scatter[symmetric_place(i, j)] - (i == j) * least + trace * n[i] * n[j];
    const double determinant = symmetric_adjugate(stiffness, adjugate);
    symmetric_apply(adjugate, torque, turn);
    const double along = dot3(turn, n);
    for (int i = 0; i < 3; i++)
        turn[i] = (turn[i] - along * n[i]) / determinant;
    return determinant > 1e-14 * trace * trace * trace;
}

GP_SHARED void curve_plane(const GeometryArgs *args, Restraint r) {
    const Plane plane = best_plane(args, r);
    const double *n = plane.normal, sigma = r.parameters[0];
    double drift[3], turn[3], x[3], v[3];
    mean_of_slots(args->direction, r, drift);
    const bool is_fixed = plane_turn(args, r, &plane, drift, turn);
    for (int64_t slot = r.begin; slot < r.end; slot++) {
        slot_offset(args->positions, slot, plane.centre, x);
        slot_offset(args->direction, slot, drift, v);
        for (int i = 0; i < 3; i++) {
            const double product = (dot3(v, n) + dot3(x, turn)) * n[i] + dot3(x, n) * turn[i];
            ((real *)args->slopes)[3 * slot + i] = (real)(is_fixed ? product / (sigma * sigma) : 0);
        }
    }
}

GP_SHARED void geometry_curvature_item(const GeometryArgs *args, int64_t restraint) {
    const Restraint r = restraint_at(args, restraint);
    if (r.kind == PLANE) {
        curve_plane(args, r);
        return;
    }
    Points product = {{0}};
    curve_points(args, r, product);
    for (int i = 0; i < 12; i++)
        if (r.begin + i / 3 < r.end)
            ((real *)args->slopes)[3 * r.begin + i] = (real)product[i / 3][i % 3];
}

ITEM_KERNEL(geometry_curvature, GeometryArgs, args->first[RESTRAINT_KINDS])
