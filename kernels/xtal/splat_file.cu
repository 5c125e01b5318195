/* A lane for each term, whose roots and quotients in float64 make a long chain. */
#include "common/early.h"
#include "xtal/splat_file.h"

constexpr int ATOMS_A_WARP = WARP / TERMS, FILE_WARPS = 4;

/* Valid in the lane of the first term. */
static __device__ __forceinline__ float most_of_terms(float own) {
    float most = own;
    for (int k = 1; k < TERMS; k++)
        most = fmaxf(most, __shfl_down_sync(~0U, own, k));
    return most;
}

/* A round Gaussian whose variance is one square angstrom, in voxels. Any other is a multiple of it. */
struct UnitGaussian {
    double exponent[6], height, reach[3];
    float slack;
    bool separable;
};

static UnitGaussian unit_gaussian(const SplatArgs *splat) {
    const double identity[6] = {1, 1, 1, 0, 0, 0};
    double metric[6], adjugate[6];
    symmetric_transform(splat->to_voxels, identity, metric);
    const double determinant = symmetric_adjugate(metric, adjugate);
    UnitGaussian unit = {
        {}, 1 / sqrt(8 * PI * PI * PI), {}, float(covariance_slack(metric)), metric[4] == 0 && metric[5] == 0};
    for (int i = 0; i < 6; i++)
        unit.exponent[i] = adjugate[i] * (-LOG2_E / 2 / determinant);
    for (int i = 0; i < 3; i++)
        unit.reach[i] = splat->cutoff * sqrt(metric[i]);
    return unit;
}

/* As add_term, with one root in place of four roots and five quotients. */
static __device__ __forceinline__ bool add_round_term(const SplatArgs &splat, const UnitGaussian &unit, int64_t atom,
                                                      int k, Gaussian &term, Extent &extent) {
    const int64_t row = term_row(&splat.atoms, atom, k);
    const double amplitude = static_cast<const real *>(splat.atoms.ff_a)[row];
    const double b = static_cast<const real *>(splat.atoms.values.b)[atom];
    const double variance = (b + static_cast<const real *>(splat.atoms.ff_b)[row] + splat.blur) * U_PER_B;
    const double sharpness = amplitude == 0 ? 0 : rsqrt(variance), width = amplitude == 0 ? 0 : variance * sharpness;
    for (int i = 0; i < 6; i++)
        term.exponent[i] = real(unit.exponent[i] * (sharpness * sharpness));
    term.height = real(amplitude * unit.height * (sharpness * sharpness * sharpness));
    bool valid = isfinite(term.height);
    for (int i = 0; i < 3; i++) {
        term.reach[i] = real(unit.reach[i] * width);
        valid &= term.reach[i] < real(MOST_REACH);
    }
    widen_extent(&extent, &term, unit.slack);
    return valid;
}

template <bool ROUND>
static __global__ void __launch_bounds__(FILE_WARPS *WARP)
    file_atoms(const __grid_constant__ SplatArgs splat, const __grid_constant__ UnitGaussian unit) {
    await_last_kernel();
    const int lane = threadIdx.x % WARP, k = lane % TERMS;
    const int64_t index = thread_index() / WARP * ATOMS_A_WARP + lane / TERMS,
                  atom = lesser(index, splat.atoms.count - 1);
    const int widest[] = {__ldcg(splat.widest), __ldcg(splat.widest + 1), __ldcg(splat.widest + 2)};
    Blob blob = {{}, unit.separable};
    Extent extent = {};
    Gaussian term = {};
    bool valid;
    if (ROUND) {
        valid = add_round_term(splat, unit, atom, k, term, extent);
    } else {
        const Spread spread = atom_spread(&splat, atom);
        blob.separable = spread.separable;
        valid = add_term(&splat, atom, k, &spread, &term, &extent);
    }
    valid &= place_blob(&splat, atom, &blob, &extent);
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
    RoundAtom *round_atom = ROUND && sizeof(real) == 4 ? splat.round_atoms + atom : nullptr;
    if (round_atom)
        round_atom->terms[k] = {float(term.exponent[0]), float(blob.occ * term.height)};
    if (k > 0)
        return;
    for (int i = 0; i < 3; i++) {
        stored->voxel[i] = blob.voxel[i];
        stored->offset[i] = blob.offset[i];
        if (round_atom) {
            round_atom->voxel[i] = blob.voxel[i];
            round_atom->offset[i] = float(blob.offset[i]);
        }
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
    int32_t *link = &splat->shelves[bin].start;
    const bool claims = atomicCAS(link, 0, CLAIMED) == 0;
    Extent extent = splat->extents[atom];
    const Rank rank = rank_atom(splat, atom, bin);
    if (claims) {
        atomicExch(link, atomicAdd(splat->shelved, rank.all) + 1);
        splat->shelves[bin].count = rank.all;
    }
    int32_t start = CLAIMED;
    while (start < 0)
        start = *static_cast<volatile int32_t *>(link) - 1;
    extent.filed_before = int32_t(atom) + 1;
    splat->by_bin[start + rank.before] = extent;
}

/* A memset cannot start early. */
static __device__ void clear_word(const SplatArgs *splat, int64_t word) {
    reinterpret_cast<int2 *>(splat->widest)[word] = {};
}

DEFINE_EARLY_PASS(clear_word, SplatArgs)
DEFINE_EARLY_PASS(order_atom, SplatArgs)

CUDA_KERNEL(splat_file_atoms, SplatArgs) {
    clear_word_pass(stream, args, ((char *)args->extents - (char *)args->widest) / int64_t(sizeof(int2)));
    const unsigned blocks = unsigned(divide_up(args->atoms.count, FILE_WARPS * ATOMS_A_WARP));
    if (args->atoms.values.u)
        launch_early<file_atoms<false>>(stream, blocks, FILE_WARPS * WARP, 0, *args, UnitGaussian{});
    else
        launch_early<file_atoms<true>>(stream, blocks, FILE_WARPS * WARP, 0, *args, unit_gaussian(args));
    order_atom_pass(stream, args, args->atoms.count);
}
