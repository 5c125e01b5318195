#include "xtal/splat_file.h"

GP_SHARED void file_atom(const SplatArgs *splat, int64_t atom) {
    const Spread spread = atom_spread(splat, atom);
    Blob blob = {.separable = spread.separable};
    Extent extent = {0};
    bool valid = place_blob(splat, atom, &blob, &extent);
    for (int k = 0; k < TERMS; k++)
        valid &= add_term(splat, atom, k, &spread, &blob.terms[k], &extent);
    if (!valid) {
        gp_report(splat->reporter, atom);
        memset(&blob, 0, sizeof blob);
        memset(&extent, 0, sizeof extent);
    }
    for (int i = 0; i < 3; i++)
        atomic_raise(&splat->widest[i], (int32_t)ceilf(extent.reach[i]));
    link_atom(splat, atom, blob.voxel, extent);
    ((Blob *)splat->blobs)[atom] = blob;
}

GP_SHARED void order_atom(const SplatArgs *splat, int64_t atom) {
    rank_atom(splat, atom, filed_under(splat, atom));
}

DEFINE_PASS(file_atom, SplatArgs)
DEFINE_PASS(order_atom, SplatArgs)

CPU_KERNEL(splat_file_atoms, SplatArgs) {
    fill_bytes(stream, args->widest, 0, (char *)args->extents - (char *)args->widest);
    file_atom_pass(stream, args, args->atoms.count);
    order_atom_pass(stream, args, args->atoms.count);
}
