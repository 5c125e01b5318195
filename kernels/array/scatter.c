#include "array/scatter.h"

CPU_KERNEL(scatter_add, ScatterArgs) {
    int64_t elements = args->outer * args->places * args->inner;
#pragma omp parallel for schedule(guided) if (args->outer * (args->count + args->places) * args->inner > 16384)
    for (int64_t element = 0; element < elements; element++)
        ((real *)args->sums)[element] = (real)scatter_share(args, element, 0, 1);
}
