#include "common/portable.h"
#include "xtal/measures.h"

/* The plane is a minimum of the energy, so its own movement adds nothing to the slopes. */
GP_SHARED double plane_energy(const GeometryArgs *args, Restraint r) {
    const Plane plane = best_plane(args, r);
    const double sigma = r.parameters[0];
    double x[3], energy = 0;
    for (int64_t slot = r.begin; slot < r.end; slot++) {
        slot_offset(args->positions, slot, plane.centre, x);
        const double z = dot3(x, plane.normal) / sigma;
        for (int i = 0; i < 3; i++)
            ((real *)args->slopes)[3 * slot + i] = (real)(z * plane.normal[i] / sigma);
        energy += z * z / 2;
    }
    return energy;
}

GP_SHARED void restrain(const GeometryArgs *args, int64_t restraint) {
    const Restraint r = restraint_at(args, restraint);
    if (r.kind == PLANE) {
        ((real *)args->energies)[restraint] = (real)plane_energy(args, r);
        return;
    }
    Points x = {{0}}, d = {{0}};
    load_points(args->positions, r, x);
    double sign = 1;
    const double z = deviation(args, r.kind, r.row, r.parameters, x, d, &sign) / r.parameters[1];
    ((real *)args->energies)[restraint] = (real)(z * z / 2);
    for (int i = 0; i < 12; i++)
        if (r.begin + i / 3 < r.end)
            ((real *)args->slopes)[3 * r.begin + i] = (real)(sign * z / r.parameters[1] * d[i / 3][i % 3]);
}

DEFINE_PASS(restrain, GeometryArgs)

PORTABLE_KERNEL(geometry, GeometryArgs) {
    restrain_pass(stream, args, args->first[RESTRAINT_KINDS]);
}
