/* Copies dense rows into wider ones: one piece of a concatenation. */
#ifndef KERNELS_COPY_ROWS_H
#define KERNELS_COPY_ROWS_H

#include "common/kernel.h"

typedef struct {
    int64_t rows, row_bytes, out_row_bytes;
    const void *in;
    void *out;
} CopyRowsArgs;

DECLARE_UNTYPED_KERNEL(copy_rows, CopyRowsArgs)

#endif
