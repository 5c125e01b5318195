#include "array/eigh.h"

CPU_KERNEL(eigh, EighArgs) {
#pragma omp parallel for if (args->batch > 1)
    for (int64_t member = 0; member < args->batch; member++)
        diagonalise(args, member, 0, 1);
}
