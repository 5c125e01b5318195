/* A lane for each term, whose roots and quotients in float64 make a long chain. */
#include "xtal/splat_file.h"

constexpr int ATOMS_A_WARP = WARP / TERMS, FILE_WARPS = 4;

/* Valid in the lane of the first term. */
static __device__ __forceinline__ float most_of_terms(float own) {
    float most = own;
    for (int k = 1; k < TERMS; k++)
        most = fmaxf(most, __shfl_down_sync(~0U, own, k));
    return most;
}

static __global__ void __launch_bounds__(FILE_WARPS *WARP) file_atoms(const __grid_constant__ SplatArgs splat) {
    const int lane = threadIdx.x % WARP, k = lane % TERMS;
    const int64_t index = thread_index() / WARP * ATOMS_A_WARP + lane / TERMS,
                  atom = lesser(index, splat.atoms.count - 1);
    const int widest[] = {__ldcg(splat.widest), __ldcg(splat.widest + 1), __ldcg(splat.widest + 2)};
    const Spread spread = atom_spread(&splat, atom);
    Blob blob = {{}, spread.separable};
    Extent extent = {};
    Gaussian term = {};
    const bool valid = place_blob(&splat, atom, &blob, &extent) & add_term(&splat, atom, k, &spread, &term, &extent);
    const bool faulty = __ballot_sync(~0U, !valid) >> (lane - k) & ((1 << TERMS) - 1);
    for (float &reach : extent.reach)
        reach = most_of_terms(reach);
    extent.slack = most_of_terms(extent.slack);
    if (lane >= ATOMS_A_WARP * TERMS || index != atom)
        return;
    if (faulty) {
        gp_report(splat.reporter, atom);
        blob = {};
        extent = {};
        term = {};
    }
    Blob *stored = static_cast<Blob *>(splat.blobs) + atom;
    stored->terms[k] = term;
    if (k > 0)
        return;
    for (int i = 0; i < 3; i++) {
        stored->voxel[i] = blob.voxel[i];
        stored->offset[i] = blob.offset[i];
        if (extent.reach[i] > float(widest[i]))
            atomicMax(splat.widest + i, int(ceilf(extent.reach[i])));
    }
    stored->separable = blob.separable;
    stored->occ = blob.occ;
    link_atom(&splat, atom, blob.voxel, extent);
}

/* Whichever atom of a bin comes first finds it a shelf. The others can wait for that, since its thread is running. */
static __device__ void order_atom(const SplatArgs *splat, int64_t atom) {
    constexpr int CLAIMED = -1;
    const int64_t bin = filed_under(splat, atom);
    int32_t *link = splat->shelved + 1 + bin;
    const bool claims = atomicCAS(link, 0, CLAIMED) == 0;
    Extent extent = splat->extents[atom];
    const Rank rank = rank_atom(splat, atom, bin);
    if (claims)
        atomicExch(link, atomicAdd(splat->shelved, rank.all) + 1);
    int32_t start = CLAIMED;
    while (start < 0)
        start = *static_cast<volatile int32_t *>(link) - 1;
    extent.filed_before = int32_t(atom) + 1;
    splat->by_bin[start + rank.before] = extent;
    splat->shelves[atom] = {start, rank.all};
}

DEFINE_PASS(order_atom, SplatArgs)

CUDA_KERNEL(splat_file_atoms, SplatArgs) {
    fill_bytes(stream, args->widest, 0, (char *)args->extents - (char *)args->widest);
    const unsigned blocks = unsigned(divide_up(args->atoms.count, FILE_WARPS * ATOMS_A_WARP));
    file_atoms<<<blocks, FILE_WARPS * WARP, 0, cuda_stream(stream)>>>(*args);
    order_atom_pass(stream, args, args->atoms.count);
}
