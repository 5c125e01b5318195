#include "ir/scalar.h"

#include "ir/scalar_helpers.h"

#define DESCRIBE(function, name, class, for_floats, for_integers)                                                      \
    [function] = {name, class, #for_floats, #for_integers},
const ScalarFunction SCALAR_FUNCTION[GP_FUNCTION_COUNT] = {SCALAR_FUNCTIONS(DESCRIBE)};

#define CASE(function, class, value)                                                                                   \
    case function:                                                                                                     \
        if ((class) == COMPARISON)                                                                                     \
            *(uint8_t *)out = (uint8_t)(value);                                                                        \
        else                                                                                                           \
            *(T *)out = (T)(value);                                                                                    \
        break;
#define FLOAT_CASE(function, name, class, for_floats, for_integers) CASE(function, class, for_floats)
#define INTEGER_CASE(function, name, class, for_floats, for_integers) CASE(function, class, for_integers)

#define DEFINE_APPLY(Type, CASES)                                                                                      \
    static void apply_##Type(gp_function function, Type a, Type b, void *out) {                                        \
        typedef Type T;                                                                                                \
        switch (function) {                                                                                            \
            SCALAR_FUNCTIONS(CASES)                                                                                    \
        case GP_FUNCTION_COUNT:                                                                                        \
            break;                                                                                                     \
        }                                                                                                              \
    }
#define DEFINE_FLOAT_APPLY(dtype, Type) DEFINE_APPLY(Type, FLOAT_CASE)
#define DEFINE_INTEGER_APPLY(dtype, Type) DEFINE_APPLY(Type, INTEGER_CASE)
FLOAT_DTYPES(DEFINE_FLOAT_APPLY)     /* NOLINT(bugprone-branch-clone): several functions have no value here */
INTEGER_DTYPES(DEFINE_INTEGER_APPLY) /* NOLINT(bugprone-branch-clone) */

void scalar_apply(gp_function function, gp_dtype dtype, const void *a, const void *b, void *out) {
#define APPLY(of, Type)                                                                                                \
    if (dtype == (of))                                                                                                 \
        apply_##Type(function, *(const Type *)a, *(const Type *)b, out);
    REAL_DTYPES(APPLY)
}

#define CAST_TO(From, dtype, Type, value)                                                                              \
    if (to == (dtype))                                                                                                 \
        *(Type *)out = (Type)(value);
#define CAST_FROM(dtype, From)                                                                                         \
    if (from == (dtype)) {                                                                                             \
        const From a = *(const From *)in;                                                                              \
        SCALAR_CASTS(CAST_TO, dtype, From)                                                                             \
    }

void scalar_cast(gp_dtype from, gp_dtype to, const void *in, void *out) {
    REAL_DTYPES(CAST_FROM)
}
