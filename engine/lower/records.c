#include "lower/records.h"

#include "core/type.h"
#include "input/file.h"
#include "ir/leaves.h"
#include "lower/numpy_habits.h"

enum { DEEPEST = 32 };

Term term_field(Graph *graph, const Term *record, const char *name) {
    const char **names = NEW_ARRAY(graph->scratch, const char *, record->count + 1);
    for (int i = 0; record->names && i < record->count; i++)
        if (text_equal(names[i] = record->names[i], name))
            return record->items[i];
    if (record->file && file_has_member(record->file, record->text, name))
        return file_member(record->file, record->text, name);
    const char *habit = record->tensor ? numpy_habit(graph, name, true) : NULL;
    if (habit)
        gp_fail(graph, "a tensor has no field '%s'%s", name, habit);
    if (!names[0] && !record->file)
        gp_fail(graph, "this is %s, so it has no field '%s'", term_description(record), name);
    const bool lists_file = record->kind == TERM_GROUP || !names[0];
    gp_fail(
        graph, "%s has no field '%s'%s", record->file ? gp_file_name(record->file) : "this", name,
        guess_among(graph->scratch, name, lists_file ? file_member_names(record->file, record->text, false) : names));
}

static Term expand(Graph *graph, Arena *arena, const Term *term, int depth) {
    if (term->kind != TERM_GROUP && term->kind != TERM_RECORD)
        return term->kind == TERM_TENSOR ? term_of(term->tensor) : *term;
    if (depth > DEEPEST)
        gp_fail(graph, "a record is nested beyond the limit of %d; does a group link to itself?", DEEPEST);
    const char *const *names = term->kind == TERM_GROUP ? file_member_names(term->file, term->text, true) : term->names;
    Term record = {TERM_RECORD, term->kind == TERM_GROUP ? 0 : term->count};
    while (term->kind == TERM_GROUP && names[record.count])
        record.count++;
    record.items = NEW_ARRAY(arena, Term, record.count);
    record.names = NEW_ARRAY(arena, const char *, record.count);
    for (int i = 0; i < record.count; i++) {
        Term member = term->kind == TERM_GROUP ? term_field(graph, term, names[i]) : term->items[i];
        record.items[i] = expand(graph, arena, &member, depth + 1);
        record.names[i] = text_format(arena, "%s", names[i]);
    }
    return record;
}

Term term_expanded(Graph *graph, Arena *arena, const Term *term) {
    return expand(graph, arena, term, 0);
}

static void add_leaves(Arena *arena, Leaves *leaves, Term *term, const char *path, char separator) {
    if (term->kind != TERM_RECORD)
        PUSH(arena, *leaves, (Leaf){path, term});
    for (int i = 0; term->kind == TERM_RECORD && i < term->count; i++)
        add_leaves(arena, leaves, &term->items[i], text_format(arena, "%s%c%s", path, separator, term->names[i]),
                   separator);
}

Leaves term_leaves(Arena *arena, Term *expanded, char separator) {
    Leaves leaves = {0};
    add_leaves(arena, &leaves, expanded, "", separator);
    return leaves;
}

const char *term_shapes(Arena *arena, const Term *term) {
    if (term->kind == TERM_TENSOR && term->tensor->weak && term->tensor->type.rank == 0 && literal_data(term->tensor))
        return element_text(arena, term->tensor->type.dtype, literal_data(term->tensor), 0);
    if (term->kind == TERM_TENSOR)
        return type_text(arena, &term->tensor->type);
    if (term->kind != TERM_RECORD)
        return term->kind == TERM_TEXT ? text_format(arena, "'%s'", term->text) : term_description(term);
    Text text = {.arena = arena};
    for (int i = 0; i < term->count; i++)
        text_add(&text, "%s%s: %s", i ? ", " : "", term->names[i], term_shapes(arena, &term->items[i]));
    return text_format(arena, "{%s}", text_string(&text));
}
