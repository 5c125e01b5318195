#include "recipe/scalar.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static bool is_plain_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && errno == 0;
}

bool scalar_to_real(const char *text, double *value) {
    bool is_signed = text[0] == '-' || text[0] == '+';
    if (strcasecmp(text + is_signed, ".inf") == 0 || strcasecmp(text + is_signed, "inf") == 0) {
        *value = text[0] == '-' ? -INFINITY : INFINITY;
        return true;
    }
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value) && !strpbrk(text, "xX");
}

bool scalar_to_integer(const char *text, int64_t *value) {
    double real;
    if (is_plain_integer(text, value))
        return true;
    if (!scalar_to_real(text, &real) || real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

bool scalar_to_flag(const char *text, bool *value) {
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        *value = i % 2;
        if (strcasecmp(text, spellings[i]) == 0)
            return true;
    }
    return false;
}

ParamType scalar_apparent_type(const Doc *doc) {
    int64_t integer;
    double real;
    if (doc_is_null(doc))
        return PARAM_UNTYPED;
    if (doc->kind != DOC_SCALAR)
        return PARAM_LIST;
    if (!doc->plain)
        return PARAM_STRING;
    if (strcasecmp(doc->text, "true") == 0 || strcasecmp(doc->text, "false") == 0)
        return PARAM_BOOL;
    return is_plain_integer(doc->text, &integer) ? PARAM_INT
           : scalar_to_real(doc->text, &real)    ? PARAM_FLOAT
                                                 : PARAM_STRING;
}
