/* The loops of cpu_loops.h for AVX-512, which engine/CMakeLists.txt enables for this file. */
#define LANES 8
#define SLEEF(name, error) Sleef_cinz_##name##d8_##error##avx512fnofma
#define INTRINSIC(name) _mm512_##name

#include "device/cpu_chain_loops.h"
#include "device/cpu_maths_loops.h"
#include "device/cpu_typed_loops.h"

const CpuLoops CPU_LOOPS_AVX512 = {TYPED_LOOPS, MATHS_LOOPS, &CHAIN_LOOPS};
