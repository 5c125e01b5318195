/* What the present GPU has. */
#ifndef KERNELS_ATTRIBUTES_CUH
#define KERNELS_ATTRIBUTES_CUH

static inline int device_attribute(cudaDeviceAttr attribute) {
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

#endif
