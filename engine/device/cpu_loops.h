/* What the CPU's interpreter does to a block of points. There is a set of loops for each vector level, and all give
 * the same bits. */
#ifndef DEVICE_CPU_LOOPS_H
#define DEVICE_CPU_LOOPS_H

#include "ir/scalar.h"

enum { REAL_DTYPE_COUNT = GP_FLOAT64 + 1, REDUCTION_COUNT = GP_MAX + 1 };

/* A loop of one operand ignores `b`. `out` overlaps neither. */
typedef void BlockLoop(int count, const void *a, const void *b, void *restrict out);
typedef void SelectLoop(int count, const uint8_t *condition, const void *a, const void *b, void *restrict out);
/* Strides count elements. */
typedef void MoveLoop(int count, const void *from, int64_t from_stride, void *restrict to, int64_t to_stride);
/* Combines values with running ones of 64 bits. */
typedef void ReduceLoop(int count, const void *values, void *restrict running);
typedef void SineCosineLoop(int count, const void *angles, void *restrict sines, void *restrict cosines);

/* For operands of one dtype. */
typedef struct {
    BlockLoop *function[GP_FUNCTION_COUNT];
    BlockLoop *cast_to[REAL_DTYPE_COUNT];
    SelectLoop *select;
    MoveLoop *move;
    ReduceLoop *reduce_each[REDUCTION_COUNT]; /* each value with a running one of its own */
    ReduceLoop *reduce_all[REDUCTION_COUNT];  /* all with the first; NULL for floats, whose order matters */
} TypedLoops;

/* The transcendental functions in vectors. `function` of TypedLoops has the C library's. */
typedef struct {
    BlockLoop *function[GP_FUNCTION_COUNT]; /* NULL for the others */
    SineCosineLoop *sine_and_cosine;        /* with the bits that each has alone */
} MathsLoops;

/* A chain is a run of float arithmetic, as code for a machine whose accumulator holds a tile: a few vectors of a block.
 * These are added to a binary code if the accumulator is the second operand, and if the other is uniform. */
enum { CHAIN_REVERSED = 1, CHAIN_UNIFORM = 2, CHAIN_VARIANTS = 4 };

typedef enum {
    CHAIN_READ = 1,
    CHAIN_WRITE,
    CHAIN_NEGATIVE,
    CHAIN_ABS,
    CHAIN_SQRT,
    CHAIN_ADD,
    CHAIN_SUBTRACT = CHAIN_ADD + CHAIN_VARIANTS,
    CHAIN_MULTIPLY = CHAIN_SUBTRACT + CHAIN_VARIANTS,
    CHAIN_DIVIDE = CHAIN_MULTIPLY + CHAIN_VARIANTS,
    CHAIN_MINIMUM = CHAIN_DIVIDE + CHAIN_VARIANTS,
    CHAIN_MAXIMUM = CHAIN_MINIMUM + CHAIN_VARIANTS
} ChainCode;

/* 0 if it has none. */
static inline ChainCode chain_code(gp_function function) {
    static const ChainCode codes[GP_FUNCTION_COUNT] = {
        [GP_NEGATIVE] = CHAIN_NEGATIVE, [GP_ABS] = CHAIN_ABS,           [GP_SQRT] = CHAIN_SQRT,
        [GP_ADD] = CHAIN_ADD,           [GP_SUBTRACT] = CHAIN_SUBTRACT, [GP_MULTIPLY] = CHAIN_MULTIPLY,
        [GP_DIVIDE] = CHAIN_DIVIDE,     [GP_MINIMUM] = CHAIN_MINIMUM,   [GP_MAXIMUM] = CHAIN_MAXIMUM};
    return codes[function];
}

typedef struct {
    int code;
    int operand; /* a register */
} ChainStep;

typedef struct {
    int tile_bytes;
    /* By dtype, on the tile that is `offset` bytes into each register. */
    void (*run[REAL_DTYPE_COUNT])(const ChainStep *steps, int count, const void *const *registers, int64_t offset);
} ChainLoops;

typedef struct {
    const TypedLoops *typed;  /* by dtype */
    const MathsLoops *maths;  /* likewise; NULL leaves all to the C library */
    const ChainLoops *chains; /* may be NULL too */
} CpuLoops;

extern const CpuLoops CPU_LOOPS_PLAIN;
#ifdef __x86_64__
extern const CpuLoops CPU_LOOPS_AVX2, CPU_LOOPS_AVX512;

static inline bool cpu_has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

#endif
