#include "lower/lists.h"

#include "core/type.h"
#include "ir/index.h"

/* What the tensors of a list, however nested, have in common. */
typedef struct {
    const gp_value *strong; /* the first that is not weak */
    bool has_floats;
} Contents;

static bool is_like(const Term *a, const Term *b) {
    if (a->kind == TERM_LIST)
        return b->kind == TERM_LIST && a->count == b->count && a->count > 0 && is_like(a->items, b->items);
    return b->kind != TERM_LIST && a->tensor && b->tensor && type_same_shape(&a->tensor->type, &b->tensor->type);
}

/* Whether it makes a tensor without a change to any item's shape or precision. */
static bool stacks(const Term *term, Contents *contents) {
    if (term->kind == TERM_TENSOR) {
        const gp_value *item = term->tensor;
        contents->has_floats |= gp_is_inexact(item->type.dtype);
        contents->strong = contents->strong || item->weak ? contents->strong : item;
        return item->weak || item->type.dtype == contents->strong->type.dtype;
    }
    bool fits = term->kind == TERM_LIST && term->count > 0;
    for (int i = 0; fits && i < term->count; i++)
        fits = is_like(&term->items[i], term->items) && stacks(&term->items[i], contents);
    return fits;
}

bool list_may_be_differentiated(const Lowering *lowering, const Term *term) {
    Contents contents = {0};
    return term->kind == TERM_LIST && lowering->model->differentiates && !gp_repeats_guesses(lowering->graph) &&
           stacks(term, &contents) && contents.has_floats;
}

Term list_cut_from(Arena *arena, const Term *list, gp_value *whole) {
    if (list->kind != TERM_LIST)
        return term_of(whole);
    Term cut = {TERM_LIST, list->count, whole, .items = NEW_ARRAY(arena, Term, list->count)};
    for (int i = 0; i < list->count; i++) {
        Term index = term_of(gp_integer(gp_owner(whole), i));
        cut.items[i] = list_cut_from(arena, &list->items[i], term_index(whole, &index, 1));
    }
    return cut;
}
