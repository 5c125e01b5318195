#include "store/provenance.h"

#include "core/path.h"
#include "core/version.h"
#include "io/hdf5_own.h"
#include "store/input_facts.h"
#include "store/libraries.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* Where each kind is stored. A table has a column of names; otherwise each fact is a dataset of its own. */
static const struct {
    const char *group, *names, *texts, *noun;
} KINDS[FACT_KINDS] = {[FACTS_PLATFORM] = {"/provenance/platform", .noun = "the"},
                       [FACTS_SETTINGS] = {"/provenance/settings", .noun = "the"},
                       [FACTS_PARAMS] = {"/provenance/params", .noun = "param"},
                       [FACTS_SOURCES] = {"/provenance/sources", "path", "text", "the text of"},
                       [FACTS_INPUTS] = {"/provenance/inputs", "path", "hash", "the input"},
                       [FACTS_COMMAND] = {"/provenance/command"},
                       [FACTS_ASSIGNMENTS] = {"/provenance/assignments", "option", "value"},
                       [FACTS_ENVIRONMENT] = {"/provenance/environment", "name", "value"}};

static const char CHECKS[] = "checks", STRICT[] = "strict";

static const Fact *find(const Facts *facts, const char *name) {
    FOR_EACH_ADDRESS (const Fact *fact, *facts)
        if (text_equal(fact->name, name))
            return fact;
    return NULL;
}

const char *provenance_fact(const Provenance *provenance, FactKind kind, const char *name) {
    const Fact *fact = find(&provenance->facts[kind], name);
    return fact ? fact->text : NULL;
}

static void add(Arena *arena, Facts *facts, const char *name, const char *text) {
    if (text)
        PUSH(arena, *facts, (Fact){name, text});
}

bool provenance_guessed(const Provenance *provenance) {
    const char *checks = provenance_fact(provenance, FACTS_COMMAND, CHECKS);
    return provenance->facts[FACTS_SOURCES].count > 0 && !(checks && text_equal(checks, STRICT));
}

static void gather_params(Arena *arena, const Model *model, const SweepPoint *point, Facts *facts) {
    for (int i = 0; i < model->recipe->names.all.count; i++) {
        const Definition *definition = model->recipe->names.all.items[i];
        add(arena, &facts[FACTS_PARAMS], definition->name, params_recorded_text(model, definition, &point->params[i]));
        if (table_get_pointer(&model->used_environment, definition))
            add(arena, &facts[FACTS_ENVIRONMENT], definition->param.environment, point->params[i].inherited);
    }
}

static void gather_command(Arena *arena, const Command *command, const SweepPoint *point, Facts *facts) {
    const gp_job *job = command->job;
    add(arena, &facts[FACTS_COMMAND], "recipe", job->subject);
    add(arena, &facts[FACTS_COMMAND], "params_file", job->params_file);
    add(arena, &facts[FACTS_COMMAND], "variant", point->name);
    const char *began = command->model->inputs->began_in;
    add(arena, &facts[FACTS_COMMAND], "working_directory",
        began && access(began, X_OK) == 0 ? began : getcwd(arena_alloc(arena, PATH_MAX), PATH_MAX));
    for (const char *const *assignment = job->assignments; assignment && *assignment; assignment++)
        add(arena, &facts[FACTS_ASSIGNMENTS], "--set", *assignment);
    for (const char *const *assignment = job->sweeps; assignment && *assignment; assignment++)
        add(arena, &facts[FACTS_ASSIGNMENTS], "--over", *assignment);
    add(arena, &facts[FACTS_COMMAND], CHECKS, command->guesses ? "lenient" : STRICT);
}

static Provenance gather(Arena *arena, const Command *command, const SweepPoint *point, const Device *device,
                         bool sampled) {
    const Model *model = command->model;
    Provenance provenance = {0};
    Facts *facts = provenance.facts;
    add(arena, &facts[FACTS_PLATFORM], "version", gp_version());
    add(arena, &facts[FACTS_PLATFORM], "commit", BUILD_COMMIT);
    add(arena, &facts[FACTS_PLATFORM], "libraries", libraries_text(arena));
    add(arena, &facts[FACTS_PLATFORM], "device", device->stream.backend == GP_CPU ? "cpu" : device->name);
    add(arena, &facts[FACTS_PLATFORM], "cuda", device->versions);
    add(arena, &facts[FACTS_PLATFORM], "plugins", command->context->plugins);
    add(arena, &facts[FACTS_SETTINGS], "precision", DTYPE_NAMES[model->graph->precision]);
    add(arena, &facts[FACTS_SETTINGS], "unordered", command->job->unordered ? "true" : "false");
    add(arena, &facts[FACTS_SETTINGS], "seed", text_format(arena, "%lld", (long long)point->seed));
    gather_params(arena, model, point, facts);
    FOR_EACH_ADDRESS (const NamedSource *named, model->sources->all)
        add(arena, &facts[FACTS_SOURCES], named->key, named->source->text);
    facts[FACTS_INPUTS] = input_facts(arena, model->inputs, point, sampled);
    gather_command(arena, command, point, facts);
    return provenance;
}

Provenance provenance_gather(Arena *arena, const Command *command, const SweepPoint *point, const Device *device) {
    return gather(arena, command, point, device, false);
}

Provenance provenance_sample(Arena *arena, const Command *command, const SweepPoint *point, const Device *device) {
    return gather(arena, command, point, device, true);
}

static void write_table(Arena *arena, Hdf5Writer *writer, FactKind kind, const Facts *facts) {
    const char **names = NEW_ARRAY(arena, const char *, facts->count),
               **texts = NEW_ARRAY(arena, const char *, facts->count);
    int64_t *bytes = NEW_ARRAY(arena, int64_t, facts->count);
    int64_t *stamps = NEW_ARRAY(arena, int64_t, facts->count);
    for (int i = 0; i < facts->count; i++) {
        names[i] = facts->items[i].name;
        texts[i] = facts->items[i].text;
        bytes[i] = facts->items[i].bytes;
        stamps[i] = facts->items[i].stamp;
    }
    hdf5_write_texts(writer, path_join(arena, KINDS[kind].group, KINDS[kind].names), names, facts->count);
    hdf5_write_texts(writer, path_join(arena, KINDS[kind].group, KINDS[kind].texts), texts, facts->count);
    if (kind != FACTS_INPUTS)
        return;
    const gp_type column = {GP_INT64, 1, {facts->count}};
    hdf5_write(writer, path_join(arena, KINDS[kind].group, "bytes"), &column, bytes);
    hdf5_write(writer, path_join(arena, KINDS[kind].group, "stamp"), &column, stamps);
}

void provenance_write(const Provenance *provenance, Arena *arena, Hdf5Writer *writer) {
    for (FactKind kind = 0; kind < FACT_KINDS; kind++) {
        const Facts *facts = &provenance->facts[kind];
        hdf5_write_group(writer, KINDS[kind].group);
        if (KINDS[kind].names)
            write_table(arena, writer, kind, facts);
        for (int i = 0; !KINDS[kind].names && i < facts->count; i++)
            hdf5_write_text(writer, path_join(arena, KINDS[kind].group, facts->items[i].name), facts->items[i].text);
    }
}

/* Zeros if the file has no such column. */
static const int64_t *read_column(Arena *arena, const Hdf5File *file, const char *name, int count) {
    gp_type type;
    const int64_t *column = hdf5_read_whole(file, arena, path_join(arena, KINDS[FACTS_INPUTS].group, name), &type);
    return column && type.dtype == GP_INT64 && gp_size(&type) >= count ? column : NEW_ARRAY(arena, int64_t, count);
}

static Facts read_facts(Arena *arena, const Hdf5File *file, FactKind kind) {
    const char *group = KINDS[kind].group;
    Facts facts = {0};
    if (!KINDS[kind].names) {
        for (const char *const *path = hdf5_members(file, arena, group); *path; path++)
            add(arena, &facts, strrchr(*path, '/') + 1, hdf5_text(file, arena, *path, NULL));
        return facts;
    }
    const char *const *names = hdf5_texts(file, arena, path_join(arena, group, KINDS[kind].names), NULL);
    const char *const *texts = hdf5_texts(file, arena, path_join(arena, group, KINDS[kind].texts), NULL);
    for (int i = 0; names && texts && names[i] && texts[i]; i++)
        add(arena, &facts, names[i], texts[i]);
    if (kind != FACTS_INPUTS)
        return facts;
    const int64_t *bytes = read_column(arena, file, "bytes", facts.count);
    const int64_t *stamps = read_column(arena, file, "stamp", facts.count);
    for (int i = 0; i < facts.count; i++) {
        facts.items[i].bytes = bytes[i];
        facts.items[i].stamp = stamps[i];
    }
    return facts;
}

Provenance provenance_read(Arena *arena, const Hdf5File *file) {
    Provenance provenance;
    for (FactKind kind = 0; kind < FACT_KINDS; kind++)
        provenance.facts[kind] = read_facts(arena, file, kind);
    return provenance;
}

/* An input may have many thousands of files. */
typedef struct {
    Table by_name, by_text;
} Index;

static Index index_of(Arena *arena, const Facts *facts) {
    Index index = {{.arena = arena}, {.arena = arena}};
    FOR_EACH_ADDRESS (const Fact *fact, *facts) {
        table_set_text(&index.by_name, fact->name, fact);
        table_set_text(&index.by_text, fact->text, fact);
    }
    return index;
}

static void inherit_files(Facts *now, Arena *arena, const Facts *earlier) {
    const Index index = index_of(arena, now);
    Facts added = {0};
    FOR_EACH_ADDRESS (const Fact *fact, *earlier) {
        Fact *same = table_get_text(&index.by_name, fact->name);
        if (same && text_starts_with(same->text, FINGERPRINT_UNHASHED) &&
            text_starts_with(fact->text, FINGERPRINT_WHOLE))
            same->text = fact->text; /* resuming has shown that it still holds */
        if (!same && !table_get_text(&index.by_text, fact->text))
            PUSH(arena, added, *fact);
    }
    for (int i = 0; i < added.count; i++)
        PUSH(arena, *now, added.items[i]);
}

void provenance_inherit(Provenance *provenance, Arena *arena, const Provenance *earlier) {
    for (FactKind kind = FACTS_SOURCES; kind <= FACTS_INPUTS; kind++)
        inherit_files(&provenance->facts[kind], arena, &earlier->facts[kind]);
}

static bool is_same_file(Arena *arena, FactKind kind, const Fact *earlier, Fact *now) {
    return kind == FACTS_INPUTS ? input_file_is_same(arena, earlier, now) : text_equal(earlier->text, now->text);
}

static bool has_moved(Arena *arena, FactKind kind, const Facts *before, const Index *index, Fact *now) {
    if (table_get_text(&index->by_text, now->text))
        return true;
    FOR_EACH_ADDRESS (const Fact *earlier, *before)
        if (earlier->bytes == now->bytes && is_same_file(arena, kind, earlier, now))
            return true;
    return false;
}

static void add_file_differences(Text *lines, FactKind kind, const Facts *before, const Facts *now) {
    enum { MOST_LISTED = 20 };
    Arena *arena = lines->arena;
    const Index index = index_of(arena, before);
    for (int i = 0, listed = 0; i < now->count && listed < MOST_LISTED; i++) {
        Fact fact = now->items[i];
        const Fact *earlier = table_get_text(&index.by_name, fact.name);
        if (earlier ? is_same_file(arena, kind, earlier, &fact) : has_moved(arena, kind, before, &index, &fact))
            continue;
        const bool only_time =
            earlier && earlier->bytes == fact.bytes && text_starts_with(earlier->text, FINGERPRINT_UNHASHED);
        text_add(lines, "  %s '%s' %s\n", KINDS[kind].noun, fact.name,
                 only_time ? "has another modification time, and that run ended before it had hashed the file"
                 : earlier ? "has changed"
                           : "is new");
        listed++;
    }
}

static void add_value_differences(Text *lines, FactKind kind, const Facts *before, const Facts *now) {
    const char *quote = kind == FACTS_PARAMS ? "'" : "";
    for (int i = 0; i < now->count + before->count; i++) {
        const char *name = i < now->count ? now->items[i].name : before->items[i - now->count].name;
        const Fact *was = find(before, name);
        const Fact *is = find(now, name);
        if (!is || (i < now->count && !(was && text_equal(was->text, is->text))))
            text_add(lines, "  %s %s%s%s was %s, and is %s\n", KINDS[kind].noun, quote, name, quote,
                     was ? was->text : "not set", is ? is->text : "not set");
    }
}

const char *provenance_differences(Arena *arena, const Provenance *before, const Provenance *now, FactKind first,
                                   FactKind last) {
    Text lines = {.arena = arena};
    for (FactKind kind = first; kind <= last; kind++) {
        if (KINDS[kind].names)
            add_file_differences(&lines, kind, &before->facts[kind], &now->facts[kind]);
        else
            add_value_differences(&lines, kind, &before->facts[kind], &now->facts[kind]);
    }
    return text_string(&lines);
}
