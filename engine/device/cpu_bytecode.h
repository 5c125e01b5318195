/* What the CPU's interpreter works out once for a fused kernel: each instruction's loop, and where its register lies.
 */
#ifndef DEVICE_CPU_BYTECODE_H
#define DEVICE_CPU_BYTECODE_H

#include "core/arena.h"
#include "device/cpu_loops.h"
#include "device/fused.h"

/* For the FusedInstruction at the same index. */
typedef struct {
    BlockLoop *loop; /* of a function or a cast */
    int64_t offset;  /* of its register in a thread's memory. Registers share space, so that they stay in cache */
    int twin;        /* of a sine and a cosine of one angle, the first computes the other too; else -1 */
    int order;       /* its place among what runs for each block */
    int last_read;   /* the place of its last reader */
    bool spread;     /* it is uniform, but some loop reads it at every point */
} CpuInstruction;

typedef VECTOR(int) InstructionList;

/* One instruction; or several that also form a chain, which serves for a block of whole tiles. */
typedef struct {
    InstructionList instructions;
    VECTOR(ChainStep) chain;
    InstructionList stores; /* of the chain's results, one for each at most */
} CpuSegment;

typedef struct {
    CpuInstruction *code;
    VECTOR(CpuSegment) segments; /* what runs for each block, but for the stores */
    InstructionList stores;
    int64_t bytes; /* of the registers */
} CpuBytecode;

CpuBytecode *cpu_bytecode(Arena *arena, const FusedProgram *program, const CpuLoops *loops);

#endif
