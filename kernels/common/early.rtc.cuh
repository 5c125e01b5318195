/* For kernels that start up while the last one still runs: see gp_launch's starts_early, and early.h. */
#ifndef KERNELS_EARLY_RTC_CUH
#define KERNELS_EARLY_RTC_CUH

static __device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

static __device__ __forceinline__ void await_last_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

static __device__ __forceinline__ void follow_last_kernel() {
    let_next_kernel_start();
    await_last_kernel();
}

#endif
