#include "recipe/reader.h"

#include <ctype.h>

bool read_is_map(Reader *reader, const Doc *doc, const char *what) {
    if (!doc_is_null(doc) && doc->kind != DOC_MAP)
        report_mistake(reader->diagnostics, doc->where, "%s must be a mapping, with lines of 'key: value'", what);
    return doc && doc->kind == DOC_MAP;
}

bool read_is_list(Reader *reader, const Doc *doc, const char *what) {
    if (!doc_is_null(doc) && doc->kind != DOC_LIST)
        report_mistake(reader->diagnostics, doc->where,
                       "%s must be a list, as in [a, b] or with lines that start with '- '", what);
    return doc && doc->kind == DOC_LIST;
}

static const char *guess_key(Arena *arena, const char *typed, const Key *keys) {
    VECTOR(const char *) names = {0};
    do
        PUSH(arena, names, keys->name);
    while (keys++->name);
    return guess_among(arena, typed, names.items);
}

bool read_check_keys(Reader *reader, const Doc *map, const char *what, const Key *keys) {
    bool known = true;
    for (int i = 0; i < map->count; i++) {
        const char *key = map->keys[i]->text;
        if (keys_include(keys, key))
            continue;
        report_mistake(reader->diagnostics, map->keys[i]->where, "%s has no key '%s'%s", what, key,
                       strchr(key, ':') ? "; put a space after the colon" : guess_key(reader->arena, key, keys));
        known = false;
    }
    return known;
}

bool read_check_name(Reader *reader, const Doc *name, bool dotted) {
    bool valid = name->kind == DOC_SCALAR && (isalpha((unsigned char)name->text[0]) || name->text[0] == '_');
    for (const char *c = valid ? name->text : ""; *c; c++)
        valid = valid && (isalnum((unsigned char)*c) || *c == '_' || (dotted && *c == '.' && c[1] && c[1] != '.'));
    if (!valid)
        report_mistake(reader->diagnostics, name->where,
                       "a name is made of letters, digits and '_', and does not start with a digit");
    return valid;
}

const Doc *read_scalar(Reader *reader, const Doc *map, const char *key) {
    const Doc *doc = doc_get(map, key);
    if (doc && doc->kind != DOC_SCALAR)
        report_mistake(reader->diagnostics, doc->where,
                       "'%s' must be a single value; put double quotes round one that has brackets", key);
    return doc_is_null(doc) || doc->kind != DOC_SCALAR ? NULL : doc;
}

const char *read_text(Reader *reader, const Doc *map, const char *key) {
    const Doc *doc = read_scalar(reader, map, key);
    return doc ? doc->text : NULL;
}

const Expr *read_expression(Reader *reader, const Doc *map, const char *key) {
    const Doc *doc = doc_get(map, key);
    return doc_is_null(doc) ? NULL : expression_parse(reader->arena, doc);
}

Bindings read_bindings(Reader *reader, const Doc *map, const Key *except) {
    Bindings bindings = {0};
    for (int i = 0; i < map->count; i++)
        if (!except || !keys_include(except, map->keys[i]->text))
            PUSH(reader->arena, bindings,
                 (ExprItem){expression_parse(reader->arena, map->items[i]), map->keys[i]->text, map->keys[i]->where});
    return bindings;
}
