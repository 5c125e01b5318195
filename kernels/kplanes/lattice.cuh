/* A weighted sum of features is triquadratic within each cell of a rotation's space, so its values at the nodes and
 * halfway between them determine it. Where points outnumber cells, the channels are summed once on that lattice, and
 * a point deals in 27 numbers rather than 12 for each channel. This is for float32 alone.
 *
 * Halfway, a plane is taken as the sum of its two nodes and not their mean; the basis functions make up for that. */
#ifndef KERNELS_KPLANES_LATTICE_CUH
#define KERNELS_KPLANES_LATTICE_CUH

#include "kplanes/fixed_point.cuh"

/* A lattice is [T, 2 n, n, n, 2, 2] for n nodes a side: z, then the nodes of y and x, then the halves of y and x. */
static inline __host__ __device__ int64_t lattice_size(const KplanesArgs &k) {
    return 8 * k.width * k.width * k.width;
}

void fill_lattice(const gp_stream *stream, const KplanesArgs &k, float *lattice);

/* The transpose: from a lattice's cotangent, the gradients of the planes and the weights. */
void contract_lattice(const gp_stream *stream, const KplanesArgs &k, const float *cotangent, float *halves);

/* These leave each rotation's weighted sums, or its pulls, in the workspace. Going backward, that must already hold the
 * cotangent's largest magnitude. */
void gather_by_lattice(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout);
void scatter_by_lattice(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout);

#endif
