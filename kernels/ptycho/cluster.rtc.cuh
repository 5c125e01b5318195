/* Barriers and shared memory for a cluster of BLOCKS blocks. A cluster of one needs no GPU that has clusters. */
#ifndef KERNELS_CLUSTER_RTC_CUH
#define KERNELS_CLUSTER_RTC_CUH

inline int block_rank() {
    return blockIdx.x % BLOCKS;
}

inline unsigned shared_address(const void *place) {
    return unsigned(__cvta_generic_to_shared(place));
}

#if BLOCKS > 1

#define CLUSTER_DIMENSIONS __cluster_dims__(BLOCKS, 1, 1)

static __shared__ unsigned long long deliveries; /* a barrier that counts the bytes sent to this block */

inline void wait_for_cluster() {
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

inline void meet_cluster() {
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
    wait_for_cluster();
}

/* The first half of a meeting, at which the others need only what the block wrote to its own shared memory. */
inline void arrive_at_cluster() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed.aligned;" ::
                     : "memory");
#else
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
#endif
}

inline void open_cluster() {
    if (threadIdx.x == 0)
        asm volatile(
            "mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&deliveries))
            : "memory");
    meet_cluster();
}

/* A barrier for the block, which also waits until so many bytes have been sent to it. Unlike a meeting, it does not
 * wait for stores to device memory. `parity` starts at 0. */
inline void wait_for_deliveries(unsigned bytes, unsigned &parity) {
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&deliveries)), "r"(bytes)
                     : "memory");
        for (int done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.s32 "
                         "%0, 1, 0, p; }"
                         : "=r"(done)
                         : "r"(shared_address(&deliveries)), "r"(parity)
                         : "memory");
    }
    parity ^= 1;
    __syncthreads();
}

/* The same place in the shared memory of one of the blocks. Its address is half as long as a pointer. */
struct Remote {
    const unsigned address, barrier;

    Remote(void *own, int rank) : address(in_block(own, rank)), barrier(in_block(&deliveries, rank)) {}

    template <int INDEX>
    float2 load() const {
        float2 z;
        asm volatile("ld.shared::cluster.v2.f32 {%0, %1}, [%2 + %3];"
                     : "=f"(z.x), "=f"(z.y)
                     : "r"(address), "n"(8 * INDEX)
                     : "memory");
        return z;
    }

    template <int INDEX>
    void send(float2 z) const {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%2 + %3], {%0, %1}, [%4];" ::"f"(z.x),
            "f"(z.y), "r"(address), "n"(8 * INDEX), "r"(barrier)
            : "memory");
    }

    void store(int number) const {
        asm volatile("st.shared::cluster.s32 [%1], %0;" ::"r"(number), "r"(address) : "memory");
    }

  private:
    static unsigned in_block(const void *own, int rank) {
        unsigned mapped;
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(shared_address(own)), "r"(rank));
        return mapped;
    }
};

#else

#define CLUSTER_DIMENSIONS

inline void meet_cluster() {
    __syncthreads();
}

inline void arrive_at_cluster() {
    __syncthreads();
}

inline void wait_for_cluster() {}

inline void open_cluster() {}

inline void wait_for_deliveries(unsigned, unsigned &) {
    __syncthreads();
}

struct Remote {
    void *const place;

    Remote(void *own, int) : place(own) {}

    template <int INDEX>
    float2 load() const {
        return static_cast<float2 *>(place)[INDEX];
    }

    template <int INDEX>
    void send(float2 z) const {
        static_cast<float2 *>(place)[INDEX] = z;
    }

    void store(int number) const {
        *static_cast<int *>(place) = number;
    }
};

#endif
#endif
