#include "ir/term.h"

#include "core/type.h"
#include "ir/bind.h"
#include "ir/call.h"
#include "ir/leaves.h"

#include <math.h>

const char *term_description(const Term *term) {
    static const char *const kinds[] = {"null",    "a tensor", "a text",   "a list",
                                        "a slice", "'...'",    "a record", "an HDF5 group"};
    return kinds[term->kind];
}

/* Lists of plain numbers, however long, become one literal. NULL for any other. */
static gp_value *list_of_numbers(Graph *graph, const Term *list) {
    gp_type type = {GP_INT64, 1, {list->count}};
    for (int i = 0; i < list->count; i++) {
        const gp_value *item = list->items[i].tensor;
        if (!item || item->node->kind != NODE_LITERAL || !item->weak || item->type.rank > 0 ||
            (item->type.dtype != GP_INT64 && item->type.dtype != GP_FLOAT64))
            return NULL;
        type.dtype = MAX(item->type.dtype, type.dtype);
    }
    Scalar *numbers = NEW_ARRAY(graph->scratch, Scalar, list->count);
    for (int i = 0; i < list->count; i++) {
        const gp_value *item = list->items[i].tensor;
        if (type.dtype == GP_INT64)
            numbers[i].i64 = element_as_integer(GP_INT64, literal_data(item), 0);
        else
            numbers[i].f64 = element_as_real(item->type.dtype, literal_data(item), 0);
    }
    return graph_literal(graph, &type, numbers, true);
}

/* Ahead of `stack`, which would blame its own port. */
static void check_items(Graph *graph, const Term *list, const char *what) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i].kind == TERM_LIST)
            check_items(graph, &list->items[i], what);
        else if (!list->items[i].tensor)
            term_tensor(graph, &list->items[i], gp_printf(graph, "each item of %s", what));
}

gp_value *term_tensor(Graph *graph, const Term *term, const char *what) {
    if (term->tensor)
        return term->tensor;
    if (term->kind == TERM_TEXT)
        gp_fail(graph, "%s must be a number or a tensor, not the text '%s'", what, term->text);
    if (term->kind != TERM_LIST)
        gp_fail(graph, "%s must be a number or a tensor, not %s", what, term_description(term));
    check_items(graph, term, what);
    gp_value *numbers = list_of_numbers(graph, term);
    return numbers ? numbers : call_op(graph, gp_find_op(graph, "stack"), &(Argument){.term = *term}, 1, NULL)->outputs;
}

static gp_value *real_scalar(Graph *graph, const Term *term, const char *what) {
    gp_value *value = term_tensor(graph, term, what);
    if (gp_size(&value->type) != 1 || gp_is_complex(value->type.dtype))
        gp_fail(graph, "%s must be one real number, not %s", what, type_text(graph->scratch, &value->type));
    return value;
}

double term_real(Graph *graph, const Term *term, const char *what) {
    gp_value *value = real_scalar(graph, term, what);
    return element_as_real(value->type.dtype, gp_known(value), 0);
}

static int64_t whole(gp_value *value, const void *data, int64_t index, const char *what) {
    double real = element_as_real(value->type.dtype, data, index);
    if (gp_is_inexact(value->type.dtype) && !(real == floor(real) && fabs(real) < 0x1p63))
        gp_fail(gp_owner(value), "%s must be a whole number, not %g", what, real);
    return element_as_integer(value->type.dtype, data, index);
}

int64_t term_integer(Graph *graph, const Term *term, const char *what) {
    gp_value *value = real_scalar(graph, term, what);
    return whole(value, gp_known(value), 0, what);
}

bool term_flag(Graph *graph, const Term *term, const char *what) {
    double real = term_real(graph, term, what);
    if (real != 0 && real != 1)
        gp_fail(graph, "%s must be true or false, not %g", what, real);
    return real == 1;
}

const int64_t *term_integers(Graph *graph, const Term *term, const char *what, int *count) {
    gp_value *value = term_tensor(graph, term, what);
    const int64_t longest = literal_data(value) ? INT32_MAX : LARGEST_ON_HOST; /* an op may pass on a table */
    if (value->type.rank > 1 || gp_is_complex(value->type.dtype) || gp_size(&value->type) > longest)
        gp_fail(graph, "%s must be a short list of whole numbers, not %s", what,
                type_text(graph->scratch, &value->type));
    *count = (int)gp_size(&value->type);
    const void *data = *count ? gp_known(value) : NULL;
    int64_t *integers = NEW_ARRAY(graph->scratch, int64_t, *count);
    for (int i = 0; i < *count; i++)
        integers[i] = whole(value, data, i, what);
    return graph_intern(graph, integers, (size_t)*count * sizeof *integers);
}

const double *term_reals(Graph *graph, const Term *term, const char *what, int *count) {
    gp_value *value = term_tensor(graph, term, what);
    if (value->type.rank > 1 || gp_is_complex(value->type.dtype) || gp_size(&value->type) > LARGEST_ON_HOST)
        gp_fail(graph, "%s must be a short list of real numbers, not %s", what,
                type_text(graph->scratch, &value->type));
    *count = (int)gp_size(&value->type);
    const void *data = *count ? gp_known(value) : NULL;
    double *reals = NEW_ARRAY(graph->scratch, double, *count);
    for (int i = 0; i < *count; i++)
        reals[i] = element_as_real(value->type.dtype, data, i);
    return graph_intern(graph, reals, (size_t)*count * sizeof *reals);
}

const char *const *term_texts(Graph *graph, const Term *term, const char *what, int *count) {
    *count = term->kind == TERM_LIST ? term->count : 1;
    const char **texts = NEW_ARRAY(graph->scratch, const char *, *count + 1);
    for (int i = 0; i < *count; i++) {
        const Term *item = term->kind == TERM_LIST ? &term->items[i] : term;
        if (item->kind != TERM_TEXT && !(item->tensor && item->tensor->type.dtype == GP_INT64))
            gp_fail(graph, "%s must be a list of words, but holds %s", what, term_description(item));
        texts[i] = graph_intern_text(
            graph, item->tensor ? gp_printf(graph, "%lld", (long long)term_integer(graph, item, what)) : item->text);
    }
    return graph_intern(graph, texts, (size_t)(*count + 1) * sizeof *texts);
}

Term term_of_call(Arena *arena, const Node *call) {
    Term term = {TERM_TENSOR, .tensor = call->outputs, .items = NEW_ARRAY(arena, Term, call->output_count),
                 .names = NEW_ARRAY(arena, const char *, call->output_count)};
    for (int i = 0; i < call->output_count; i++) {
        if (call->op->outputs && call->op->outputs[i].hidden)
            continue;
        term.names[term.count] = op_output_name(call->op, i);
        term.items[term.count++] = term_of(&call->outputs[i]);
    }
    if (term.count > 1)
        term.kind = TERM_RECORD;
    return term;
}
