#include "array/cumsum.h"

CPU_KERNEL(cumsum, CumsumArgs) {
    int64_t tasks = cumsum_tasks(args), lines = args->outer * args->inner;
#pragma omp parallel if (lines * args->length > 32768)
    {
#pragma omp for
        for (int64_t task = 0; task < tasks; task++)
            cumsum_task(args, task, false);
#pragma omp for
        for (int64_t line = 0; line < lines; line++)
            cumsum_line(args, line);
#pragma omp for
        for (int64_t task = 0; task < tasks; task++)
            cumsum_task(args, task, true);
    }
}
