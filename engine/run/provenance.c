#include "run/provenance.h"

#include "core/path.h"
#include "io/fingerprint.h"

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

struct DataFile {
    const char *root;
    Fact fact;
};

void provenance_note_file(Job *job, const char *root, const char *path) {
    const char *key = gp_printf(job->graph, "file\n%s\n%s", root, path);
    if (table_get_text(&job->noted, key))
        return;
    struct DataFile *file = NEW(job->arena, struct DataFile);
    *file = (struct DataFile){text_format(job->arena, "%s", root), {text_format(job->arena, "%s", path)}};
    table_set_text(&job->noted, key, file);
    PUSH(job->arena, job->data_files, file);
}

bool provenance_reads(const Job *job, const char *path) {
    for (int i = 0; i < job->data_files.count; i++)
        if (path_is_same_file(job->data_files.items[i]->fact.name, path))
            return true;
    return false;
}

static const char *input_key(Arena *arena, const Variant *variant, const char *root) {
    return text_format(arena, "input\n%s\n%s", variant->name ? variant->name : "", root);
}

void provenance_note_input(Run *run, const char *root) {
    table_set_text(&run->job->noted, input_key(run->graph->scratch, run->variant, root), run->job);
}

const char *provenance_getenv(Job *job, const char *variable) {
    const char *value = job->original ? provenance_fact(job->original, FACTS_ENVIRONMENT, variable) : getenv(variable);
    if (value) {
        PUSH(job->arena, job->environment, variable);
        PUSH(job->arena, job->environment, value);
    }
    return value;
}

static const Fact *find(const Facts *facts, const char *name) {
    for (int i = 0; i < facts->count; i++)
        if (text_equal(facts->items[i].name, name))
            return &facts->items[i];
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

static void gather_inputs(Arena *arena, Job *job, const Variant *variant, Facts *inputs) {
    for (int i = 0; i < job->data_files.count; i++) {
        Fact *fact = &job->data_files.items[i]->fact;
        if (!table_get_text(&job->noted, input_key(arena, variant, job->data_files.items[i]->root)) ||
            find(inputs, fact->name))
            continue;
        if (!fact->text)
            fact->text = fingerprint_file(job->arena, fact->name, &fact->bytes);
        PUSH(arena, *inputs, *fact);
    }
}

static void gather_command(Arena *arena, const Job *job, const Variant *variant, Facts *facts) {
    const gp_job *request = job->request;
    add(arena, &facts[FACTS_COMMAND], "recipe", request->subject);
    add(arena, &facts[FACTS_COMMAND], "params_file", request->params_file);
    add(arena, &facts[FACTS_COMMAND], "variant", variant->name);
    const char *began = job->original ? provenance_fact(job->original, FACTS_COMMAND, "working_directory") : NULL;
    add(arena, &facts[FACTS_COMMAND], "working_directory",
        began && access(began, X_OK) == 0 ? began : getcwd(arena_alloc(arena, PATH_MAX), PATH_MAX));
    for (const char *const *assignment = request->assignments; assignment && *assignment; assignment++)
        add(arena, &facts[FACTS_ASSIGNMENTS], "--set", *assignment);
    for (const char *const *assignment = request->sweeps; assignment && *assignment; assignment++)
        add(arena, &facts[FACTS_ASSIGNMENTS], "--over", *assignment);
    for (int i = 0; i < job->environment.count; i += 2)
        add(arena, &facts[FACTS_ENVIRONMENT], job->environment.items[i], job->environment.items[i + 1]);
}

Provenance provenance_gather(Arena *arena, Job *job, const Variant *variant, const Device *device) {
    Provenance provenance = {0};
    Facts *facts = provenance.facts;
    add(arena, &facts[FACTS_PLATFORM], "version", gp_version());
    add(arena, &facts[FACTS_PLATFORM], "commit", BUILD_COMMIT);
    add(arena, &facts[FACTS_PLATFORM], "libraries", describe_libraries(arena));
    add(arena, &facts[FACTS_PLATFORM], "device", device->stream.backend == GP_CPU ? "cpu" : device->name);
    add(arena, &facts[FACTS_PLATFORM], "cuda", device->versions);
    add(arena, &facts[FACTS_PLATFORM], "plugins", job->plugins);
    add(arena, &facts[FACTS_SETTINGS], "precision", DTYPE_NAMES[job->graph->precision]);
    add(arena, &facts[FACTS_SETTINGS], "unordered", job->request->unordered ? "true" : "false");
    add(arena, &facts[FACTS_SETTINGS], "seed", text_format(arena, "%lld", (long long)job->seed));
    for (int i = 0; i < job->recipe->names.all.count; i++)
        add(arena, &facts[FACTS_PARAMS], job->recipe->names.all.items[i]->name, variant->params[i].text);
    for (int i = 0; i < job->sources->all.count; i++)
        add(arena, &facts[FACTS_SOURCES], job->sources->all.items[i].key, job->sources->all.items[i].source->text);
    gather_inputs(arena, job, variant, &facts[FACTS_INPUTS]);
    arrays_add_facts(arena, job, &facts[FACTS_INPUTS]);
    gather_command(arena, job, variant, facts);
    return provenance;
}

static void write_table(Arena *arena, Hdf5Writer *writer, FactKind kind, const Facts *facts) {
    const char **names = NEW_ARRAY(arena, const char *, facts->count),
               **texts = NEW_ARRAY(arena, const char *, facts->count);
    int64_t *bytes = NEW_ARRAY(arena, int64_t, facts->count);
    for (int i = 0; i < facts->count; i++)
        names[i] = facts->items[i].name, texts[i] = facts->items[i].text, bytes[i] = facts->items[i].bytes;
    hdf5_write_texts(writer, path_join(arena, KINDS[kind].group, KINDS[kind].names), names, facts->count);
    hdf5_write_texts(writer, path_join(arena, KINDS[kind].group, KINDS[kind].texts), texts, facts->count);
    if (kind == FACTS_INPUTS)
        hdf5_write(writer, path_join(arena, KINDS[kind].group, "bytes"), &(gp_type){GP_INT64, 1, {facts->count}},
                   bytes);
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
    gp_type type;
    const int64_t *bytes =
        kind == FACTS_INPUTS ? hdf5_read_whole(file, arena, path_join(arena, group, "bytes"), &type) : NULL;
    for (int i = 0; bytes && type.dtype == GP_INT64 && i < facts.count && i < gp_size(&type); i++)
        facts.items[i].bytes = bytes[i];
    return facts;
}

Provenance provenance_read(Arena *arena, const Hdf5File *file) {
    Provenance provenance;
    for (FactKind kind = 0; kind < FACT_KINDS; kind++)
        provenance.facts[kind] = read_facts(arena, file, kind);
    return provenance;
}

static bool holds_text(const Facts *facts, const char *text) {
    for (int i = 0; i < facts->count; i++)
        if (text_equal(facts->items[i].text, text))
            return true;
    return false;
}

void provenance_inherit(Provenance *provenance, Arena *arena, const Provenance *earlier) {
    for (FactKind kind = FACTS_SOURCES; kind <= FACTS_INPUTS; kind++)
        for (int i = 0; i < earlier->facts[kind].count; i++)
            if (!holds_text(&provenance->facts[kind], earlier->facts[kind].items[i].text))
                PUSH(arena, provenance->facts[kind], earlier->facts[kind].items[i]);
}

static void add_file_differences(Text *lines, const char *noun, const Facts *before, const Facts *now) {
    for (const Fact *fact = now->items; fact < now->items + now->count; fact++) {
        const Fact *earlier = find(before, fact->name);
        if (earlier ? !text_equal(earlier->text, fact->text) : !holds_text(before, fact->text))
            text_add(lines, "  %s '%s' %s\n", noun, fact->name, earlier ? "has changed" : "is new");
    }
}

static void add_value_differences(Text *lines, FactKind kind, const Facts *before, const Facts *now) {
    const char *quote = kind == FACTS_PARAMS ? "'" : "";
    for (int i = 0; i < now->count + before->count; i++) {
        const char *name = i < now->count ? now->items[i].name : before->items[i - now->count].name;
        const Fact *was = find(before, name), *is = find(now, name);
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
            add_file_differences(&lines, KINDS[kind].noun, &before->facts[kind], &now->facts[kind]);
        else
            add_value_differences(&lines, kind, &before->facts[kind], &now->facts[kind]);
    }
    return text_string(&lines);
}
