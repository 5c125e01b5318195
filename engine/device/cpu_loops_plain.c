/* The loops of cpu_loops.h for any processor. */
#include "device/cpu_typed_loops.h"

#ifdef __x86_64__
#define LANES 2
#define SLEEF(name, error) Sleef_cinz_##name##d2_##error##sse2
#define INTRINSIC(name) _mm_##name

#include "device/cpu_chain_loops.h"
#include "device/cpu_maths_loops.h"

const CpuLoops CPU_LOOPS_PLAIN = {TYPED_LOOPS, MATHS_LOOPS, &CHAIN_LOOPS};
#else
const CpuLoops CPU_LOOPS_PLAIN = {TYPED_LOOPS};
#endif
