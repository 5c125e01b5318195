/* Products on tensor cores at float32 accuracy, in two instructions.
 *
 * A number is split into `high`, which TF32 holds exactly, and the rest. One TF32 product takes high x high. The cross
 * terms are 2^11 times smaller, so bfloat16 is enough for them, and one product of twice the depth takes both.
 * Tensor cores round their sums towards zero, so a long sum must be gathered outside them.
 *
 * A lane is (g, t) = (lane / 4, lane % 4). Of the 16 x 8 left matrix it holds (g, t), (g + 8, t), (g, t + 4) and
 * (g + 8, t + 4); of the 8 x 8 right one (t, g) and (t + 4, g); of the product (g, 2t), (g, 2t + 1), and those of
 * row g + 8. */
#ifndef KERNELS_SPLIT_MMA_CUH
#define KERNELS_SPLIT_MMA_CUH

#include "common/launch.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define AMPERE_ASM(...) asm(__VA_ARGS__)
#define AMPERE_ASM_VOLATILE(...) asm volatile(__VA_ARGS__)
#else
#define AMPERE_ASM(...) __trap()
#define AMPERE_ASM_VOLATILE(...) __trap()
#endif

/* Whether the code that this GPU got for a kernel has these instructions. */
template <class Kernel>
static bool has_tensor_cores(Kernel kernel) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess && attributes.ptxVersion >= 80;
}

/* What a TF32 product sees of x: it ignores the last 13 bits. */
static __device__ __forceinline__ float high_part(float x) {
    return __uint_as_float(__float_as_uint(x) & 0xffffe000U);
}

static __device__ __forceinline__ uint32_t bfloat16_pair(float first, float second) {
    uint32_t pair = 0;
    AMPERE_ASM("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

struct Left {
    uint32_t high[4], cross[4];

    Left() = default;
    __device__ __forceinline__ Left(float a0, float a1, float a2, float a3) {
        const float a[] = {a0, a1, a2, a3};
        for (int i = 0; i < 4; i++) {
            high[i] = __float_as_uint(a[i]);
            cross[i] = bfloat16_pair(a[i], a[i] - high_part(a[i]));
        }
    }
};

struct Right {
    uint32_t high[2], cross[2];

    Right() = default;
    __device__ __forceinline__ Right(float b0, float b1) {
        const float b[] = {b0, b1};
        for (int i = 0; i < 2; i++) {
            const float top = high_part(b[i]);
            high[i] = __float_as_uint(b[i]);
            cross[i] = bfloat16_pair(b[i] - top, top);
        }
    }
};

#define MMA(shape_and_types, c, a, b)                                                                                  \
    AMPERE_ASM("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"  \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                        \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

static __device__ __forceinline__ void add_high_terms(float (&sums)[4], const Left &a, const Right &b) {
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", sums, a.high, b.high);
}

static __device__ __forceinline__ void add_cross_terms(float (&sums)[4], const Left &a, const Right &b) {
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", sums, a.cross, b.cross);
}

static __device__ __forceinline__ void add_product(float (&sums)[4], const Left &a, const Right &b) {
    float product[4] = {};
    add_cross_terms(product, a, b);
    add_high_terms(product, a, b);
    for (int i = 0; i < 4; i++)
        sums[i] += product[i];
}

/* Lanes 8i to 8i + 7 each name a row of four floats in shared memory, of which x[i] gets element (g, t). */
static __device__ __forceinline__ void load_fragments(float (&x)[4], const float *row) {
    uint32_t bits[4] = {};
    AMPERE_ASM_VOLATILE("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                        : "=r"(bits[0]), "=r"(bits[1]), "=r"(bits[2]), "=r"(bits[3])
                        : "r"(uint32_t(__cvta_generic_to_shared(row)))
                        : "memory");
    for (int i = 0; i < 4; i++)
        x[i] = __uint_as_float(bits[i]);
}

/* Starts copying two floats to shared memory: the first `count` of them, and zeros for the rest. */
static __device__ __forceinline__ void copy_pair(float *shared, const float *global, int count) {
    AMPERE_ASM_VOLATILE(
        "cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(uint32_t(__cvta_generic_to_shared(shared))), "l"(global),
        "r"(4 * count)
        : "memory");
}

static __device__ __forceinline__ void commit_copies() {
    AMPERE_ASM_VOLATILE("cp.async.commit_group;" ::: "memory");
}

template <int STILL_PENDING>
static __device__ __forceinline__ void await_copies() {
    AMPERE_ASM_VOLATILE("cp.async.wait_group %0;" ::"n"(STILL_PENDING) : "memory");
}

#endif
