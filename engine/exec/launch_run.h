/* Runs a launch: step by step, or as a replay of its CUDA graph. */
#ifndef EXEC_LAUNCH_RUN_H
#define EXEC_LAUNCH_RUN_H

#include "exec/launch.h"

/* Queues the plan. Outputs must overlap no input, except as their targets said. False after reporting an error. */
bool launch_run(Launch *launch, void *const *outputs);
bool launch_report_notices(Launch *launch);                          /* of the last run; waits for it */
bool notice_report(Arena *arena, const Node *notice, int64_t count); /* false if it is an error */

/* The parts of launch_run that capturing and programs need. They report no error of the device. */
void *launch_address(const Launch *launch, const Buffer *buffer, void *const *outputs);
bool launch_run_step(const Launch *launch, int index, void *const *outputs);
bool launch_run_steps(const Launch *launch, void *const *outputs);

#endif
