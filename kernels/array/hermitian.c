#include "array/hermitian.h"

CPU_KERNEL(make_hermitian, HermitianArgs) {
    int64_t rows = args->batch * args->depth * args->height;
#pragma omp parallel for if (rows > 8192)
    for (int64_t row = 0; row < rows; row++)
        make_row_hermitian(args, row);
}
