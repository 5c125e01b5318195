#include "lower/near_misses.h"

enum { MOST_SUSPECTS = 100 };

typedef struct {
    Arena *arena;
    Table seen;
    VECTOR(const char *) words;
} Mentions;

static void mention(Mentions *m, const char *start, size_t length) {
    TableEntry *entry = table_entry(&m->seen, start, length);
    if (!entry->value)
        PUSH(m->arena, m->words, entry->value = text_copy(m->arena, start, length));
}

/* Every word of a recipe but the names of its definitions, comments and help included, which errs on the quiet side. */
static void add_words(Mentions *m, const Source *source, const Table *definitions) {
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    for (const char *word = source->text; *(word += strcspn(word, LETTERS)); word += strspn(word, LETTERS))
        if (!table_get_pointer(definitions, word))
            mention(m, word, strspn(word, LETTERS));
}

static const char *near_miss(const Model *model, const Mentions *m, const Definition *unused) {
    Guess guess = {.typed = unused->name};
    for (int i = 0; i < m->words.count; i++) {
        const Definition *other = table_get_text(&model->recipe->names.by_name, m->words.items[i]);
        if (other ? other->where.source != unused->where.source
                  : table_get_text(&model->bare_words, m->words.items[i]) != NULL)
            guess_offer(&guess, m->words.items[i]);
    }
    return guess.distance == 1 ? guess.nearest : NULL;
}

void near_misses_refuse(Model *model) {
    const Namespace *names = &model->recipe->names;
    if (gp_repeats_guesses(model->graph) || (model->sources->all.count == 1 && model->bare_words.count == 0))
        return;
    Arena *arena = arena_create(model->arena);
    Mentions m = {arena, {.arena = arena}};
    Table definitions = {.arena = arena};
    FOR_EACH (Definition *definition, names->all) {
        const Location where = definition->where;
        if (where.source)
            table_set_pointer(&definitions,
                              where.source->text + where.offset + (where.source->text[where.offset] == '"'), model);
    }
    FOR_EACH_ADDRESS (const NamedSource *named, model->sources->all)
        add_words(&m, named->source, &definitions);
    for (int i = 0, suspects = 0; i < names->all.count && suspects < MOST_SUSPECTS; i++) {
        const Definition *definition = names->all.items[i];
        if (definition->where.source != model->recipe->source || strchr(definition->name, '.') ||
            table_get_text(&m.seen, definition->name))
            continue;
        const char *meant = near_miss(model, &m, definition);
        if (meant)
            report_mistake(model->diagnostics, definition->where,
                           "nothing uses '%s'; did you mean '%s'? If not, remove it, or mention it in a comment",
                           definition->name, meant);
        suspects++;
    }
    arena_destroy(arena);
}
