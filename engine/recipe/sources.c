#include "recipe/sources.h"

#include "core/path.h"
#include "core/shipped.h"
#include "recipe/source.h"

#define SHIPPED_PREFIX "shipped:"

Sources *sources_create(Arena *arena, Diagnostics *diagnostics) {
    return NEW_WITH(arena, Sources, arena, diagnostics, {.arena = arena}, .replaced = {.arena = arena});
}

static const Source *remember(Sources *sources, const char *key, const Source *source) {
    if (source) {
        table_set_text(&sources->by_key, key, source);
        PUSH(sources->arena, sources->all, (NamedSource){text_format(sources->arena, "%s", key), source});
    }
    return source;
}

void sources_provide(Sources *sources, const char *path, const char *text) {
    const Source source = {path, path_directory(sources->arena, path), text, (int)strnlen(text, LARGEST_SOURCE + 1)};
    if (source.length > LARGEST_SOURCE)
        report_mistake(sources->diagnostics, NOWHERE, "the recipe '%s' is beyond the limit of 16 MiB", path);
    else
        remember(sources, path, arena_copy(sources->arena, &source, sizeof source));
}

void sources_restore(Sources *sources, const char *key, const char *text) {
    /* One file may be recorded under two paths. Sharing the text is what marks them as one. */
    FOR_EACH_ADDRESS (const NamedSource *named, sources->all)
        if (text_equal(named->source->text, text))
            text = named->source->text;
    size_t prefix = strncmp(key, SHIPPED_PREFIX, strlen(SHIPPED_PREFIX)) == 0 ? strlen(SHIPPED_PREFIX) : 0;
    Source source = {key + prefix, prefix ? NULL : path_directory(sources->arena, key), text, (int)strlen(text)};
    remember(sources, key, arena_copy(sources->arena, &source, sizeof source));
    sources->recorded = true;
}

void sources_replace_shipped(Sources *sources, const char *key, const char *text) {
    if (strncmp(key, SHIPPED_PREFIX, strlen(SHIPPED_PREFIX)) != 0)
        return;
    const Source source = {text_format(sources->arena, "%s", key + strlen(SHIPPED_PREFIX)), NULL,
                           text_format(sources->arena, "%s", text), (int)strlen(text)};
    table_set_text(&sources->replaced, key, arena_copy(sources->arena, &source, sizeof source));
}

bool sources_has(const Sources *sources, const char *path) {
    return table_get_text(&sources->by_key, path) || (!sources->recorded && path_is_file(path));
}

const Source *sources_load(Sources *sources, const char *path, const char *what, Location named_at) {
    const Source *source = table_get_text(&sources->by_key, path);
    if (source)
        return source;
    if (!sources->recorded)
        return remember(sources, path, source_load(sources->arena, sources->diagnostics, path, what, named_at));
    report_mistake(sources->diagnostics, named_at, "the %s '%s' was not part of the recorded run", what, path);
    return NULL;
}

const Source *sources_shipped(Sources *sources, const char *name) {
    const char *key = text_format(sources->arena, SHIPPED_PREFIX "%s", name);
    const Source *source = table_get_text(&sources->by_key, key);
    const Source *replacement = table_get_text(&sources->replaced, key);
    return source ? source : remember(sources, key, replacement ? replacement : shipped_file(name));
}
