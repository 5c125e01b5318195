#include "array/copy_rows.h"

#include <string.h>

CPU_KERNEL(copy_rows, CopyRowsArgs) {
#pragma omp parallel for if (args->rows > 1 && args->rows * args->row_bytes > 1 << 20)
    for (int64_t row = 0; row < args->rows; row++)
        memcpy((char *)args->out + row * args->out_row_bytes, (const char *)args->in + row * args->row_bytes,
               (size_t)args->row_bytes);
}
