/* Captures a launch as a CUDA graph, in which each step waits only for those whose memory it shares. Small kernels then
 * run side by side. */
#ifndef EXEC_CAPTURE_H
#define EXEC_CAPTURE_H

#include "exec/launch.h"

Recording *launch_capture(const Launch *launch, void *const *outputs);
void launch_capture_steps(const Launch *launch, void *const *outputs); /* into a recording that has begun */

#endif
