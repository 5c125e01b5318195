#include "sphere/attention_lanes.h"

GP_VECTORISED static void pack_ring(const AttentionArgs *a, int operand, int64_t ring) {
    for (int column = 0; column < lane_pitch(a); column += period(a))
        pack_lanes(a, operand, (Spot){ring, column}, (int)lesser(period(a), lane_pitch(a) - column));
}

static void pack(const AttentionArgs *a, int operand) {
#pragma omp parallel for
    for (int64_t ring = 0; ring < ring_count(a, side_of(a, operand)); ring++)
        pack_ring(a, operand, ring);
}

GP_VECTORISED static void run_task(const AttentionArgs *a, Pass pass, int64_t number) {
    switch (pass) {
    case FORWARD:
        attend_task(a, number);
        break;
    case TO_QUERIES:
        backward_task(a, TO_QUERIES, number);
        break;
    case TO_KEYS:
        backward_task(a, TO_KEYS, number);
        break;
    }
}

static void run_pass(const AttentionArgs *a, Pass pass) {
#pragma omp parallel for schedule(dynamic, 8)
    for (int64_t number = 0; number < task_count(a, pass); number++)
        run_task(a, pass, number);
}

CPU_KERNEL(attend, AttentionArgs) {
    for (int operand = QUERY; operand <= VALUE; operand++)
        pack(args, operand);
    run_pass(args, FORWARD);
}

CPU_KERNEL(attend_backward, AttentionArgs) {
    pack(args, COTANGENT);
    if (args->gradients[QUERY])
        run_pass(args, TO_QUERIES);
    if (args->gradients[KEY] || args->gradients[VALUE])
        run_pass(args, TO_KEYS);
}
