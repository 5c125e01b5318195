/* A fused program in a form that one precompiled GPU kernel can interpret. Small work that runs seldom is done this
 * way, since compiling a kernel takes as long as thousands of launches. The bits are those of the compiled kernel. */
#ifndef DEVICE_CUDA_INTERPRETER_H
#define DEVICE_CUDA_INTERPRETER_H

#include "device/fused.h"
#include "gradpipe_op.h"

enum { BYTECODE_WORDS = 480, BYTECODE_REGISTERS = 80, BYTECODE_RANK = 6 };

/* An instruction's first word. Its own words follow: a literal's value; a pointer, or a position's offset, then
 * strides; an index's length. */
typedef struct {
    uint8_t code, dtype, operand_dtype, function;
    uint8_t out, a, b, c; /* registers */
} Opcode;

typedef union {
    Opcode opcode;
    Scalar value;
} Word;

/* It travels as the kernel's argument, of at most 4 KiB. */
typedef struct {
    FusedSchedule schedule;
    int32_t rank, guarded;
    uint32_t shape[BYTECODE_RANK];
    int32_t length; /* the instructions' words. Each reduction then has three: opcode, pointer, identity */
    gp_fault *fault;
    const int32_t *halt;
    Scalar *parts;
    Word words[BYTECODE_WORDS];
} Bytecode;

#ifdef __cplusplus
extern "C" {
#endif
void cuda_run_bytecode(const gp_stream *stream, const Bytecode *bytecode);
#ifdef __cplusplus
}
#endif

#endif
