/* Copies to shared memory that one thread starts, and that take no registers. They need compute capability 9. */
#ifndef KERNELS_SEARCH_COPIES_RTC_CUH
#define KERNELS_SEARCH_COPIES_RTC_CUH

#include "common/dft.rtc.cuh"

#if __CUDA_ARCH__ >= 900
constexpr bool HAS_BULK_COPIES = true;
#else
constexpr bool HAS_BULK_COPIES = false;
#endif

DFT_INLINE unsigned shared_address(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

/* What is read once should not displace anything from the L2 cache. */
DFT_INLINE unsigned long long evict_first() {
    unsigned long long policy = 0;
#if __CUDA_ARCH__ >= 900
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
#endif
    return policy;
}

DFT_INLINE void prefetch_bulk(const void *from, unsigned bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

/* One copy at a time. It lies in shared memory. Addresses and sizes are multiples of 16 bytes. */
struct BulkCopy {
    unsigned long long barrier;

    void open() {
#if __CUDA_ARCH__ >= 900
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n"
                     "fence.proxy.async.shared::cta;" ::"r"(shared_address(&barrier))
                     : "memory");
#endif
    }

    void start(void *to, const void *from, unsigned bytes) {
#if __CUDA_ARCH__ >= 900
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %3;\n"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                     " [%1], [%2], %3, [%0], %4;" ::"r"(shared_address(&barrier)),
                     "r"(shared_address(to)), "l"(from), "r"(bytes), "l"(evict_first())
                     : "memory");
#endif
    }

    /* For the copy of that number, counted from 0. */
    void wait(unsigned number) {
#if __CUDA_ARCH__ >= 900
        for (unsigned arrived = 0; !arrived;)
            asm volatile("{ .reg .pred p;\n"
                         "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(arrived)
                         : "r"(shared_address(&barrier)), "r"(number % 2)
                         : "memory");
#endif
    }
};

#endif
