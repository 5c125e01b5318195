/* Follows scalar_helpers.h at the top of every generated kernel, and of the interpreter. */
#ifdef __CUDACC_RTC__
#define EACH _Pragma("unroll") for (int k = 0; k < UNROLL; k++)

struct Flags {
    int32_t site, padding;
    int64_t element;
    int32_t halt;
};

union Scalar {
    uint8_t as_uint8_t;
    int32_t as_int32_t;
    int64_t as_int64_t;
    float as_float;
    double as_double;
    void *pointer;
};
#endif

template <class Fault>
HELPER int64_t checked_index(int64_t index, int64_t length, bool inside, Fault *fault, int32_t site) {
    if (index >= -length && index < length)
        return index < 0 ? index + length : index;
    if (inside && atomicCAS(&fault->site, 0, site) == 0)
        fault->element = index;
    return 0;
}

/* Combines x over a team of 1, 32 or 256 threads, in a fixed order. Valid in its first thread. */
template <int TEAM, class T, class Combine>
HELPER T team_reduce(T x, Combine combine) {
    for (int offset = TEAM > 1 ? 16 : 0; offset > 0; offset /= 2)
        x = combine(x, __shfl_down_sync(~0U, x, offset));
    if (TEAM > 32) {
        __shared__ T of_warp[8];
        __syncthreads();
        if (threadIdx.x % 32 == 0)
            of_warp[threadIdx.x / 32] = x;
        __syncthreads();
        for (int warp = 1; warp < 8; warp++)
            x = combine(x, of_warp[warp]);
    }
    return x;
}
