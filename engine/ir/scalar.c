#include "ir/scalar.h"

#include "ir/scalar_helpers.h"

#define DESCRIBE(function, name, class, for_floats, for_integers)                                                      \
    [function] = {name, class, #for_floats, #for_integers},
const ScalarFunction SCALAR_FUNCTION[GP_FUNCTION_COUNT] = {SCALAR_FUNCTIONS(DESCRIBE)};

#define LOOP(function, class, value)                                                                                   \
    case function:                                                                                                     \
        for (int i = 0; i < count; i++) {                                                                              \
            __attribute__((unused)) T a = first[i], b = second[i];                                                     \
            if ((class) == COMPARISON)                                                                                 \
                ((uint8_t *)out)[i] = (uint8_t)(value);                                                                \
            else                                                                                                       \
                ((T *)out)[i] = (T)(value);                                                                            \
        }                                                                                                              \
        break;
#define FLOAT_LOOP(function, name, class, for_floats, for_integers) LOOP(function, class, for_floats)
#define INTEGER_LOOP(function, name, class, for_floats, for_integers) LOOP(function, class, for_integers)

#define DEFINE_APPLY(Type, LOOPS)                                                                                      \
    GP_VECTORISED static void apply_##Type(gp_function function, int count, const Type *first, const Type *second,     \
                                           void *restrict out) {                                                       \
        typedef Type T;                                                                                                \
        switch (function) {                                                                                            \
            SCALAR_FUNCTIONS(LOOPS)                                                                                    \
        case GP_FUNCTION_COUNT:                                                                                        \
            break;                                                                                                     \
        }                                                                                                              \
    }
#define DEFINE_FLOAT_APPLY(dtype, Type) DEFINE_APPLY(Type, FLOAT_LOOP)
#define DEFINE_INTEGER_APPLY(dtype, Type) DEFINE_APPLY(Type, INTEGER_LOOP)
FLOAT_DTYPES(DEFINE_FLOAT_APPLY)     /* NOLINT(bugprone-branch-clone): several functions have no value here */
INTEGER_DTYPES(DEFINE_INTEGER_APPLY) /* NOLINT(bugprone-branch-clone) */

void scalar_apply(gp_function function, gp_dtype dtype, int count, const void *a, const void *b, void *out) {
#define APPLY(of, Type)                                                                                                \
    if (dtype == (of))                                                                                                 \
        apply_##Type(function, count, a, b, out);
    REAL_DTYPES(APPLY)
}

#define CAST_LOOP(Type, value)                                                                                         \
    for (int i = 0; i < count; i++)                                                                                    \
        ((Type *)out)[i] = (Type)(value);

#define DEFINE_CAST(from, From)                                                                                        \
    GP_VECTORISED static void cast_##From(gp_dtype to, int count, const From *in, void *restrict out) {                \
        switch (to) {                                                                                                  \
        case GP_BOOL:                                                                                                  \
            CAST_LOOP(uint8_t, in[i] != 0) break;                                                                      \
        case GP_INT32:                                                                                                 \
            CAST_LOOP(int32_t, gp_is_inexact(from) ? real_to_integer((double)in[i], INT32_MAX) : (int64_t)in[i])       \
            break;                                                                                                     \
        case GP_INT64:                                                                                                 \
            CAST_LOOP(int64_t, gp_is_inexact(from) ? real_to_integer((double)in[i], INT64_MAX) : (int64_t)in[i])       \
            break;                                                                                                     \
        case GP_FLOAT32:                                                                                               \
            CAST_LOOP(float, in[i]) break;                                                                             \
        default:                                                                                                       \
            CAST_LOOP(double, in[i]) break;                                                                            \
        }                                                                                                              \
    }
REAL_DTYPES(DEFINE_CAST)

void scalar_cast(gp_dtype from, gp_dtype to, int count, const void *in, void *out) {
#define CAST(of, Type)                                                                                                 \
    if (from == (of))                                                                                                  \
        cast_##Type(to, count, in, out);
    REAL_DTYPES(CAST)
}

GP_VECTORISED void scalar_select(gp_dtype dtype, int count, const uint8_t *condition, const void *a, const void *b,
                                 void *restrict out) {
#define SELECT(of, Type)                                                                                               \
    for (int i = 0; dtype == (of) && i < count; i++) {                                                                 \
        Type if_true = ((const Type *)a)[i], if_false = ((const Type *)b)[i];                                          \
        ((Type *)out)[i] = condition[i] ? if_true : if_false;                                                          \
    }
    REAL_DTYPES(SELECT)
}
