/* The loops of cpu_loops.h for AVX2, which engine/CMakeLists.txt enables for this file. */
#define LANES 4
#define SLEEF(name, error) Sleef_cinz_##name##d4_##error##avx
#define INTRINSIC(name) _mm256_##name

#include "device/cpu_chain_loops.h"
#include "device/cpu_maths_loops.h"
#include "device/cpu_typed_loops.h"

const CpuLoops CPU_LOOPS_AVX2 = {TYPED_LOOPS, MATHS_LOOPS, &CHAIN_LOOPS};
