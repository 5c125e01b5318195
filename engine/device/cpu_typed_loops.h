/* Defines TYPED_LOOPS of cpu_loops.h. They are plain C, which the compiler vectorises for the including file's level.
 */
#include "device/cpu_loops.h"
#include "ir/scalar_helpers.h"

#include <string.h>

#define DEFINE_LOOP(name, Type, Result, value)                                                                         \
    static void name(int count, const void *first, const void *second, void *restrict out) {                           \
        typedef Type T;                                                                                                \
        for (int i = 0; i < count; i++) {                                                                              \
            __attribute__((unused)) const T a = ((const T *)first)[i];                                                 \
            __attribute__((unused)) const T b = ((const T *)second)[i];                                                \
            ((Result *)out)[i] = (Result)(value);                                                                      \
        }                                                                                                              \
    }

#define RESULT_ON_FLOATS T
#define RESULT_ON_NUMBERS T
#define RESULT_ON_BOOLEANS T
#define RESULT_COMPARISON uint8_t
#define DEFINE_FUNCTION(function, name, class, for_floats, for_integers)                                               \
    DEFINE_LOOP(function##_uint8_t, uint8_t, RESULT_##class, for_integers)                                             \
    DEFINE_LOOP(function##_int32_t, int32_t, RESULT_##class, for_integers)                                             \
    DEFINE_LOOP(function##_int64_t, int64_t, RESULT_##class, for_integers)                                             \
    DEFINE_LOOP(function##_float, float, RESULT_##class, for_floats)                                                   \
    DEFINE_LOOP(function##_double, double, RESULT_##class, for_floats)
SCALAR_FUNCTIONS(DEFINE_FUNCTION)

/* Random draws take remainders by powers of two, and no vector unit divides integers. */
static void mod_by_mask_or_division(int count, const void *first, const void *second, void *restrict out) {
    const int64_t *a = first;
    const int64_t *b = second;
    int64_t others = 0;
    for (int i = 0; i < count; i++) {
        ((int64_t *)out)[i] = a[i] & (b[i] - 1);
        others |= (b[i] & (b[i] - 1)) | (b[i] <= 0);
    }
    if (others)
        GP_MOD_int64_t(count, first, second, out);
}

#define DEFINE_CAST(From, dtype, Type, value) DEFINE_LOOP(From##_to_##Type, From, Type, value)
#define DEFINE_CASTS(dtype, Type) SCALAR_CASTS(DEFINE_CAST, dtype, Type)
REAL_DTYPES(DEFINE_CASTS)

#define DEFINE_SELECT(dtype, Type)                                                                                     \
    static void select_##Type(int count, const uint8_t *condition, const void *a, const void *b, void *restrict out) { \
        for (int i = 0; i < count; i++) {                                                                              \
            const Type if_true = ((const Type *)a)[i];                                                                 \
            const Type if_false = ((const Type *)b)[i];                                                                \
            ((Type *)out)[i] = condition[i] ? if_true : if_false;                                                      \
        }                                                                                                              \
    }
REAL_DTYPES(DEFINE_SELECT)

/* Only a known stride is vectorised. These are of a copy, a broadcast, a flip, and a part of complex numbers. */
#define MOVE(Type, from_step, to_step)                                                                                 \
    for (int64_t i = 0; i < count; i++)                                                                                \
        memcpy((Type *)to + i * (to_step), (const Type *)from + i * (from_step), sizeof(Type));
#define DEFINE_MOVE(dtype, Type)                                                                                       \
    static void move_##Type(int count, const void *from, int64_t from_stride, void *restrict to, int64_t to_stride) {  \
        if (to_stride == 1 && from_stride == 1)                                                                        \
            MOVE(Type, 1, 1)                                                                                           \
        else if (to_stride == 1 && from_stride == 0)                                                                   \
            MOVE(Type, 0, 1)                                                                                           \
        else if (to_stride == 1 && from_stride == -1)                                                                  \
            MOVE(Type, -1, 1)                                                                                          \
        else if (to_stride == 1 && from_stride == 2)                                                                   \
            MOVE(Type, 2, 1)                                                                                           \
        else                                                                                                           \
            MOVE(Type, from_stride, to_stride)                                                                         \
    }
REAL_DTYPES(DEFINE_MOVE)

/* As GP_ADD, GP_MINIMUM and GP_MAXIMUM, with the running value first. */
#define REDUCED_sum(a, b) ((a) + (b))
#define REDUCED_min(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))
#define REDUCED_max(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define DEFINE_REDUCE_EACH(name, Type, Wide)                                                                           \
    static void name##_each_##Type(int count, const void *values, void *restrict running) {                            \
        for (int i = 0; i < count; i++) {                                                                              \
            const Wide so_far = ((Wide *)running)[i];                                                                  \
            const Wide value = ((const Type *)values)[i];                                                              \
            ((Wide *)running)[i] = REDUCED_##name(so_far, value);                                                      \
        }                                                                                                              \
    }
#define DEFINE_REDUCE_ALL(name, Type, Result, start)                                                                   \
    static void name##_all_##Type(int count, const void *values, void *restrict running) {                             \
        Result result = (start);                                                                                       \
        for (int i = 0; i < count; i++)                                                                                \
            result = REDUCED_##name(result, ((const Type *)values)[i]);                                                \
        *(int64_t *)running = REDUCED_##name(*(int64_t *)running, result);                                             \
    }
#define DEFINE_REDUCTIONS(Type, Wide)                                                                                  \
    DEFINE_REDUCE_EACH(sum, Type, Wide)                                                                                \
    DEFINE_REDUCE_EACH(min, Type, Wide)                                                                                \
    DEFINE_REDUCE_EACH(max, Type, Wide)
#define DEFINE_FLOAT_REDUCTIONS(dtype, Type) DEFINE_REDUCTIONS(Type, double)
#define DEFINE_INTEGER_REDUCTIONS(dtype, Type)                                                                         \
    DEFINE_REDUCTIONS(Type, int64_t)                                                                                   \
    DEFINE_REDUCE_ALL(sum, Type, int64_t, 0)                                                                           \
    DEFINE_REDUCE_ALL(min, Type, Type, *(const Type *)values)                                                          \
    DEFINE_REDUCE_ALL(max, Type, Type, *(const Type *)values)
FLOAT_DTYPES(DEFINE_FLOAT_REDUCTIONS)
INTEGER_DTYPES(DEFINE_INTEGER_REDUCTIONS)

#define LIST_uint8_t(function, ...) [function] = function##_uint8_t,
#define LIST_int32_t(function, ...) [function] = function##_int32_t,
#define LIST_int64_t(function, ...) [function] = (function) == GP_MOD ? mod_by_mask_or_division : function##_int64_t,
#define LIST_float(function, ...) [function] = function##_float,
#define LIST_double(function, ...) [function] = function##_double,
#define LIST_CAST(From, dtype, Type, value) [dtype] = From##_to_##Type,
#define COMMON_LOOPS(Type)                                                                                             \
    .function = {SCALAR_FUNCTIONS(LIST_##Type)}, .cast_to = {SCALAR_CASTS(LIST_CAST, , Type)},                         \
    .select = select_##Type, .move = move_##Type, .reduce_each = {sum_each_##Type, min_each_##Type, max_each_##Type}
#define INTEGER_LOOPS(Type) COMMON_LOOPS(Type), .reduce_all = {sum_all_##Type, min_all_##Type, max_all_##Type}

static const TypedLoops TYPED_LOOPS[REAL_DTYPE_COUNT] = {
    [GP_BOOL] = {INTEGER_LOOPS(uint8_t)}, [GP_INT32] = {INTEGER_LOOPS(int32_t)}, [GP_INT64] = {INTEGER_LOOPS(int64_t)},
    [GP_FLOAT32] = {COMMON_LOOPS(float)}, [GP_FLOAT64] = {COMMON_LOOPS(double)},
};
