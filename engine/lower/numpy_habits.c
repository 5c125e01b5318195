#include "lower/numpy_habits.h"

static const char *const INSTEAD[][2] = {{"T", "transpose(x)"},
                                         {"append", "concatenate([a, b])"},
                                         {"arcsin", "pi / 2 - arccos(x)"},
                                         {"arctan", "arctan2(x, 1)"},
                                         {"argmin", "argmax(-x)"},
                                         {"all", "min(x)"},
                                         {"any", "max(x)"},
                                         {"array", "a list, as in [1, 2, 3]"},
                                         {"convolve", "conv(x, weight), which does not flip the weight"},
                                         {"dot", "a @ b"},
                                         {"einsum", "@, or sum(a * b, axis=...)"},
                                         {"expand_dims", "x[:, None]"},
                                         {"fft2", "fft(x, axes=[-2, -1])"},
                                         {"fftn", "fft(x)"},
                                         {"flatten", "reshape(x, [-1])"},
                                         {"hypot", "sqrt(a^2 + b^2)"},
                                         {"ifft2", "ifft(x, axes=[-2, -1])"},
                                         {"ifftn", "ifft(x)"},
                                         {"isnan", "x != x"},
                                         {"log10", "log(x) / log(10)"},
                                         {"log2", "log(x) / log(2)"},
                                         {"meshgrid", "x and y[:, None], which broadcast"},
                                         {"ndim", "size(shape(x))"},
                                         {"ones_like", "ones(shape(x))"},
                                         {"outer", "a[:, None] * b"},
                                         {"prod", "exp(sum(log(x)))"},
                                         {"ravel", "reshape(x, [-1])"},
                                         {"square", "x^2"},
                                         {"squeeze", "x[0], or reshape"},
                                         {"var", "std(x)^2"}};

const char *numpy_habit(Graph *graph, const char *name, bool is_field) {
    const char *dot = strrchr(name, '.');
    const char *last = dot ? dot + 1 : name;
    for (int i = 0; i < COUNT_OF(INSTEAD); i++)
        if (text_equal(INSTEAD[i][0], last))
            return gp_printf(graph, "; write %s", INSTEAD[i][1]);
    return (dot || is_field) && graph_find_op(graph, last) ? gp_printf(graph, "; it is a function: write %s(x)", last)
                                                           : NULL;
}
