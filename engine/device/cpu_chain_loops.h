/* Defines the ChainLoops of cpu_loops.h. The accumulator stays in the processor's registers, so a step costs one load
 * for each vector, where a loop over a block costs two and a store. It needs the same macros as cpu_maths_loops.h. */
#include "device/cpu_maths_loops.h"

enum { TILE_VECTORS = 8, TILE_BYTES = TILE_VECTORS * sizeof(Doubles) };

typedef float Floats __attribute__((vector_size(sizeof(Doubles))));
typedef int32_t FloatMask __attribute__((vector_size(sizeof(Floats))));

#define FOR_TILE _Pragma("GCC unroll 16") for (int v = 0; v < TILE_VECTORS; v++)

#define UNARY_CASE(code, value)                                                                                        \
    case code:                                                                                                         \
        FOR_TILE {                                                                                                     \
            const Vector a = tile[v];                                                                                  \
            tile[v] = (Vector)(value);                                                                                 \
        }                                                                                                              \
        break;
#define BINARY_CASE(code, first, second, value)                                                                        \
    case code:                                                                                                         \
        FOR_TILE {                                                                                                     \
            const Vector a = first;                                                                                    \
            const Vector b = second;                                                                                   \
            tile[v] = (Vector)(value);                                                                                 \
        }                                                                                                              \
        break;
#define BINARY_CASES(code, value)                                                                                      \
    BINARY_CASE(code, tile[v], operand[v], value)                                                                      \
    BINARY_CASE(code + CHAIN_REVERSED, operand[v], tile[v], value)                                                     \
    BINARY_CASE(code + CHAIN_UNIFORM, tile[v], *uniform, value)                                                        \
    BINARY_CASE(code + CHAIN_UNIFORM + CHAIN_REVERSED, *uniform, tile[v], value)
#define FIRST_WHERE(condition) (((Bits)a & (condition)) | ((Bits)b & ~(condition)))

#define DEFINE_CHAIN(Type, Vectors, Masks, suffix)                                                                     \
    static void chain_##Type(const ChainStep *steps, int count, const void *const *registers, int64_t offset) {        \
        typedef Vectors Vector;                                                                                        \
        typedef Vectors Unaligned __attribute__((aligned(sizeof(Type)), may_alias));                                   \
        typedef Masks Bits;                                                                                            \
        const Bits sign = (Bits)(-(Vector){0});                                                                        \
        Vector tile[TILE_VECTORS] = {{0}};                                                                             \
        for (const ChainStep *step = steps; step < steps + count; step++) {                                            \
            const Unaligned *uniform = registers[step->operand];                                                       \
            Unaligned *operand = (Unaligned *)((char *)uniform + offset);                                              \
            switch (step->code) {                                                                                      \
            case CHAIN_READ:                                                                                           \
                FOR_TILE tile[v] = operand[v];                                                                         \
                break;                                                                                                 \
            case CHAIN_WRITE:                                                                                          \
                FOR_TILE operand[v] = tile[v];                                                                         \
                break;                                                                                                 \
                UNARY_CASE(CHAIN_NEGATIVE, -a)                                                                         \
                UNARY_CASE(CHAIN_ABS, (Bits)a & ~sign)                                                                 \
                UNARY_CASE(CHAIN_SQRT, INTRINSIC(sqrt_##suffix)(a))                                                    \
                BINARY_CASES(CHAIN_ADD, a + b)                                                                         \
                BINARY_CASES(CHAIN_SUBTRACT, a - b)                                                                    \
                BINARY_CASES(CHAIN_MULTIPLY, (a) * (b))                                                                \
                BINARY_CASES(CHAIN_DIVIDE, a / b)                                                                      \
                BINARY_CASES(CHAIN_MINIMUM, FIRST_WHERE((a < b) | (a != a)))                                           \
                BINARY_CASES(CHAIN_MAXIMUM, FIRST_WHERE((a > b) | (a != a)))                                           \
            default:                                                                                                   \
                __builtin_unreachable();                                                                               \
            }                                                                                                          \
        }                                                                                                              \
    }
DEFINE_CHAIN(float, Floats, FloatMask, ps)
DEFINE_CHAIN(double, Doubles, Mask, pd)

static const ChainLoops CHAIN_LOOPS = {TILE_BYTES, {[GP_FLOAT32] = chain_float, [GP_FLOAT64] = chain_double}};
