/* Each thread marches a small patch along the depth with two planes of it in registers, so the volume is read
 * from device memory once. It recomputes the flux of the row and column before its patch, which costs less than
 * waiting for its neighbours. If the volume is MOVING, two planes of its direction go along. */
#include "common/launch.cuh"
#include "tomo/tv.h"

namespace {

constexpr int ROWS = TV_CUDA_ROWS, COLUMNS = TV_CUDA_COLUMNS;

struct alignas(16) Quad {
    real at[COLUMNS];
};

/* One plane of a patch with a border of one voxel. */
struct Patch {
    real at[ROWS + 2][COLUMNS + 2];
};

/* Offsets within a plane. They are clamped, which makes a difference that leaves the volume 0. */
struct Offsets {
    int row[ROWS + 2], column[COLUMNS + 2];
};

template <bool ALIGNED>
__device__ __forceinline__ Patch load_patch(const real *__restrict__ plane, const Offsets &offsets) {
    Patch patch;
#pragma unroll
    for (int r = 0; r < ROWS + 2; r++) {
        const real *row = plane + offsets.row[r];
        Quad quad = {};
        if (ALIGNED)
            quad = *reinterpret_cast<const Quad *>(row + offsets.column[1]);
#pragma unroll
        for (int c = 0; c < COLUMNS + 2; c++)
            patch.at[r][c] = ALIGNED && c >= 1 && c <= COLUMNS ? quad.at[c - 1] : row[offsets.column[c]];
    }
    return patch;
}

template <bool ALIGNED>
__device__ __forceinline__ void store_quad(real *out, const Quad &quad, int room) {
    if (ALIGNED) {
        *reinterpret_cast<Quad *>(out) = quad;
    } else {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (c < room)
                out[c] = quad.at[c];
    }
}

__device__ __forceinline__ TvTriple step_at(const Patch &here, const Patch &deeper, int r, int c) {
    const real value = here.at[r][c];
    return {deeper.at[r][c] - value, here.at[r + 1][c] - value, here.at[r][c + 1] - value};
}

template <TvKind KIND, bool MOVING, bool GRADIENT, bool ALIGNED>
__device__ __forceinline__ void march(const TvArgs &tv, TvCorner corner, double sums[3]) {
    const int depth = int(tv.depth), height = int(tv.height), width = int(tv.width);
    const int top = int(corner.y), left = int(corner.x), first = int(corner.z);
    const int64_t plane = tv.height * tv.width;
    const real *volume = static_cast<const real *>(tv.volume) + corner.volume;
    const real *direction = MOVING ? static_cast<const real *>(tv.direction) + corner.volume : volume;
    const TvTriple weight = tv_weights(&tv);
    Offsets offsets;
#pragma unroll
    for (int r = 0; r < ROWS + 2; r++)
        offsets.row[r] = min(max(top + r - 1, 0), height - 1) * width;
#pragma unroll
    for (int c = 0; c < COLUMNS + 2; c++)
        offsets.column[c] = min(max(left + c - 1, 0), width - 1);

    real from_plane[ROWS][COLUMNS] = {};
    int z = max(first - GRADIENT, 0);
    Patch here = load_patch<ALIGNED>(volume + z * plane, offsets);
    Patch move_here = MOVING ? load_patch<ALIGNED>(direction + z * plane, offsets) : Patch{};
    for (; z < min(first + TV_CUDA_PLANES, depth); z++) {
        const Patch deeper = load_patch<ALIGNED>(volume + min(z + 1, depth - 1) * plane, offsets);
        const Patch move_deeper =
            MOVING ? load_patch<ALIGNED>(direction + min(z + 1, depth - 1) * plane, offsets) : Patch{};
        for (int r = 1; r <= ROWS && z + 2 <= min(first + TV_CUDA_PLANES, depth - 1); r++) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(volume + (z + 2) * plane + offsets.row[r] + left));
            if (MOVING)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(direction + (z + 2) * plane + offsets.row[r] + left));
        }
        real from_row[COLUMNS];
        TvTriple sum = {0, 0, 0};
#pragma unroll
        for (int r = 0; r <= ROWS; r++) {
            const int y = top + r - 1;
            real from_column;
            Quad out;
#pragma unroll
            for (int c = 0; c <= COLUMNS; c++) {
                const int x = left + c - 1;
                TvTriple step = step_at(here, deeper, r, c);
                TvTriple term;
                bool whole = z + 1 < depth && y + 1 < height && x + 1 < width;
                TvTriple flux = MOVING ? tv_flux_change(KIND, step, step_at(move_here, move_deeper, r, c), whole,
                                                        real(tv.eps), weight, &term)
                                       : tv_flux(KIND, step, whole, real(tv.eps), weight, &term);
                if (r > 0 && c > 0) {
                    out.at[c - 1] =
                        (from_plane[r - 1][c - 1] - flux.d) + (from_row[c - 1] - flux.h) + (from_column - flux.w);
                    from_plane[r - 1][c - 1] = flux.d;
                    if (y < height && (ALIGNED || x < width)) {
                        sum.d += term.d;
                        sum.h += term.h;
                        sum.w += term.w;
                    }
                }
                if (c > 0)
                    from_row[c - 1] = flux.h;
                from_column = flux.w;
            }
            if (GRADIENT && r > 0 && z >= first && y < height)
                store_quad<ALIGNED>(static_cast<real *>(tv.gradient) + corner.volume + z * plane + offsets.row[r] +
                                        left,
                                    out, width - left);
        }
        if (z >= first) {
            sums[0] += sum.d;
            sums[1] += sum.h;
            sums[2] += sum.w;
        }
        here = deeper;
        move_here = move_deeper;
    }
}

template <TvKind KIND, bool MOVING, bool GRADIENT, bool ALIGNED>
__global__ void __launch_bounds__(TV_CUDA_BLOCK) march_patches(TvArgs tv) {
    double sums[3] = {};
    if (thread_index() < tv_boxes(&tv, TV_CUDA_PLANES, ROWS, COLUMNS))
        march<KIND, MOVING, GRADIENT, ALIGNED>(tv, tv_corner(&tv, thread_index(), TV_CUDA_PLANES, ROWS, COLUMNS), sums);
#pragma unroll
    for (int k = 0; k < tv_terms(KIND); k++) {
        double sum = block_sum(sums[k]);
        if (threadIdx.x == 0)
            static_cast<double *>(tv.workspace)[3 * int64_t(blockIdx.x) + k] = sum;
    }
}

/* One block a term. */
__global__ void sum_parts(TvArgs tv, int64_t parts) {
    double sum = 0;
    for (int64_t part = threadIdx.x; part < parts; part += blockDim.x)
        sum += static_cast<const double *>(tv.workspace)[3 * part + blockIdx.x];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        static_cast<real *>(tv.loss)[blockIdx.x] = real(sum * tv_scale(&tv));
}

template <TvKind KIND, bool MOVING>
auto choose_pass(const TvArgs *tv) {
    if (tv->width % COLUMNS == 0)
        return tv->gradient ? march_patches<KIND, MOVING, true, true> : march_patches<KIND, MOVING, false, true>;
    return tv->gradient ? march_patches<KIND, MOVING, true, false> : march_patches<KIND, MOVING, false, false>;
}

template <TvKind KIND>
auto choose_kernel(const TvArgs *tv) {
    return tv->direction ? choose_pass<KIND, true>(tv) : choose_pass<KIND, false>(tv);
}

} // namespace

CUDA_KERNEL(tv, TvArgs) {
    int64_t parts = tv_parts(GP_CUDA, args);
    auto kernel = args->kind == TV_ISO  ? choose_kernel<TV_ISO>(args)
                  : args->kind == TV_SQ ? choose_kernel<TV_SQ>(args)
                                        : choose_kernel<TV_L1>(args);
    if (parts > 0)
        kernel<<<unsigned(parts), TV_CUDA_BLOCK, 0, cuda_stream(stream)>>>(*args);
    sum_parts<<<tv_terms(args->kind), 1024, 0, cuda_stream(stream)>>>(*args, parts);
}
