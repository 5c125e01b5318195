/* Reads a recipe's files and sections, and merges their names. */
#include "recipe/recipe.h"

#include "core/path.h"
#include "core/shipped.h"
#include "recipe/read_param.h"
#include "recipe/read_stages.h"
#include "recipe/scalar.h"

#include <sys/stat.h>

enum { DEEPEST_INCLUDE = 32, MOST_FILES = 1024 };

static const char *const RESERVED[] = {"step", "steps", "epoch", "item", "pi", "true", "false", "null",
                                       "None", "and",   "or",    "not",  "if", "else", NULL};

static bool refuse_reserved(Reader *reader, const Doc *name) {
    const bool is_reserved = text_find(RESERVED, text_copy(reader->arena, name->text, strcspn(name->text, "."))) >= 0;
    if (is_reserved)
        report_mistake(reader->diagnostics, name->where, "'%s' is reserved; choose another name", name->text);
    return is_reserved;
}

/* Takes the place of a definition from an earlier file. NULL if the name cannot be used. */
static Definition *define(Reader *reader, Namespace *names, DefinitionKind kind, const Doc *name) {
    if (!read_check_name(reader, name, kind != DEFINES_ARGUMENT) || refuse_reserved(reader, name))
        return NULL;
    Definition *definition = table_get_text(&names->by_name, name->text);
    if (definition && definition->where.source == name->where.source) {
        report_mistake(reader->diagnostics, name->where, "'%s' is already defined on line %d", name->text,
                       location_line(definition->where));
        return NULL;
    }
    if (!definition) {
        definition = NEW(reader->arena, Definition);
        table_set_text(&names->by_name, name->text, definition);
        PUSH(reader->arena, names->all, definition);
    }
    definition->kind = kind;
    definition->name = name->text;
    definition->where = name->where;
    return definition;
}

static int file_order(const Reader *reader, const Definition *definition) {
    int order = reader->finished.count - 1;
    while (order > 0 && reader->finished.items[order] != definition->where.source)
        order--;
    return order;
}

static const char *prefix_of(Reader *reader, const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? text_copy(reader->arena, name, (size_t)(dot - name)) : NULL;
}

/* Where `a` and `a.b` are both defined, the later file's stands. */
static void settle_prefixes(Reader *reader, Namespace *names) {
    Table dropped = {.arena = reader->arena};
    FOR_EACH (const Definition *inner, names->all) {
        for (const char *prefix = prefix_of(reader, inner->name); prefix; prefix = prefix_of(reader, prefix)) {
            const Definition *outer = table_get_text(&names->by_name, prefix);
            if (outer && outer->where.source == inner->where.source)
                report_mistake(reader->diagnostics, inner->where,
                               "'%s' is already defined on line %d, so it cannot have members", prefix,
                               location_line(outer->where));
            if (outer)
                table_set_pointer(&dropped, file_order(reader, outer) < file_order(reader, inner) ? outer : inner,
                                  inner);
        }
    }
    int kept = 0;
    FOR_EACH (Definition *definition, names->all) {
        if (table_get_pointer(&dropped, definition))
            table_set_text(&names->by_name, definition->name, NULL);
        else
            names->all.items[kept++] = definition;
    }
    names->all.count = kept;
}

/* Numbers the definitions, and adds one for each dotted prefix. */
static void finish_namespace(Reader *reader, Namespace *names) {
    settle_prefixes(reader, names);
    for (int i = 0; i < names->all.count; i++) {
        Definition *member = names->all.items[i];
        member->index = i;
        const char *name = prefix_of(reader, member->name);
        Definition *prefix = name ? table_get_text(&names->by_name, name) : NULL;
        if (name && !prefix) {
            prefix = NEW_WITH(reader->arena, Definition, DEFINES_PREFIX, name, member->where);
            table_set_text(&names->by_name, name, prefix);
            PUSH(reader->arena, names->all, prefix);
        }
        if (prefix)
            PUSH(reader->arena, prefix->members, member);
    }
}

/* Reports a key that looks like a misspelling of `key`, or else that `key` is missing. */
static void report_missing(Reader *reader, const Doc *name, const Doc *map, const char *key) {
    for (int i = 0; i < map->count; i++) {
        Guess guess = {.typed = map->keys[i]->text};
        guess_offer(&guess, key);
        if (guess.nearest && guess.distance > 0) {
            report_mistake(reader->diagnostics, map->keys[i]->where, "'%s' has no key '%s'; did you mean '%s'?",
                           name->text, guess.typed, key);
            return;
        }
    }
    report_mistake(reader->diagnostics, name->where, "'%s' needs the key '%s'", name->text, key);
}

/* The mapping form builds the same tree as a call. NULL marks a node whose mistake has been reported. */
static const Expr *read_node(Reader *reader, const Doc *name, const Doc *doc) {
    if (doc->kind != DOC_MAP)
        return expression_parse(reader->arena, doc);
    const Doc *op = read_scalar(reader, doc, "op");
    if (!op) {
        report_missing(reader, name, doc, "op");
        return NULL;
    }
    Bindings bindings = read_bindings(reader, doc, ONLY_KEY("op"));
    return NEW_WITH(reader->arena, Expr, EXPR_CALL, op->where, op->text, .items = {bindings.items, bindings.count});
}

static void read_graph(Reader *reader, Namespace *names, const Doc *graph) {
    for (int i = 0, count = read_is_map(reader, graph, "'graph'") ? graph->count : 0; i < count; i++) {
        Definition *node = define(reader, names, DEFINES_NODE, graph->keys[i]);
        if (node)
            node->value = read_node(reader, graph->keys[i], graph->items[i]);
    }
}

static InputSpec read_input(Reader *reader, const Doc *name, const Doc *doc) {
    if (doc->kind == DOC_MAP && doc->count == (doc_get(doc, "dtype") != NULL))
        return (InputSpec){.dtype = read_expression(reader, doc, "dtype"), .is_array = true};
    if (doc->kind != DOC_MAP || !doc_get(doc, "file")) {
        report_missing(reader, name, doc->kind == DOC_MAP ? doc : &(Doc){DOC_MAP}, "file");
        return (InputSpec){0};
    }
    return (InputSpec){doc_get(doc, "file")->kind == DOC_SCALAR ? doc_get(doc, "file")
                                                                : read_scalar(reader, doc, "file"),
                       read_scalar(reader, doc, "dataset"), read_expression(reader, doc, "dtype"),
                       read_expression(reader, doc, "gaps"), read_bindings(reader, doc, INPUT_KEYS)};
}

static VariableSpec read_variable(Reader *reader, const Doc *name, const Doc *doc) {
    if (doc->kind != DOC_MAP) {
        report_mistake(reader->diagnostics, name->where,
                       "a variable must be a mapping, as in %s: {init: 0, shape: [3]}", name->text);
        return (VariableSpec){0};
    }
    if (!read_check_keys(reader, doc, "a variable", VARIABLE_KEYS))
        return (VariableSpec){0};
    if (doc_is_null(doc_get(doc, "init")))
        report_missing(reader, name, doc, "init");
    return (VariableSpec){read_expression(reader, doc, "init"), read_expression(reader, doc, "shape"),
                          read_expression(reader, doc, "dtype"), read_expression(reader, doc, "min"),
                          read_expression(reader, doc, "max")};
}

static void read_declarations(Reader *reader, const Doc *root, const char *key, DefinitionKind kind) {
    const Doc *section = doc_get(root, key);
    Namespace *names = &reader->recipe->names;
    for (int i = 0, count = read_is_map(reader, section, text_format(reader->arena, "'%s'", key)) ? section->count : 0;
         i < count; i++) {
        const Doc *name = section->keys[i];
        const Doc *doc = section->items[i];
        const Definition *earlier = table_get_text(&names->by_name, name->text);
        bool was_param = earlier && earlier->kind == DEFINES_PARAM;
        Definition *definition = define(reader, names, kind, name);
        if (definition && kind == DEFINES_PARAM)
            definition->param = read_param(reader, doc, was_param ? &definition->param : NULL);
        else if (definition && kind == DEFINES_INPUT)
            definition->input = read_input(reader, name, doc);
        else if (definition)
            definition->variable = read_variable(reader, name, doc);
    }
}

/* A list of names, or a mapping from names to {default, help}. */
static void read_arguments(Reader *reader, Block *block, const Doc *args) {
    bool described = args && args->kind == DOC_MAP;
    for (int i = 0, count = described || read_is_list(reader, args, "'args'") ? args->count : 0; i < count; i++) {
        Definition *argument =
            define(reader, &block->names, DEFINES_ARGUMENT, described ? args->keys[i] : args->items[i]);
        if (!argument || !described || !read_is_map(reader, args->items[i], "an argument"))
            continue;
        const Doc *preset = doc_get(args->items[i], "default");
        read_check_keys(reader, args->items[i], "an argument", ARGUMENT_KEYS);
        argument->value = preset ? expression_parse(reader->arena, preset) : NULL;
        argument->help = read_text(reader, args->items[i], "help");
        const Doc *flag = read_scalar(reader, args->items[i], "differentiable");
        bool differentiable = true;
        if (flag && !scalar_to_flag(flag->text, &differentiable))
            report_mistake(reader->diagnostics, flag->where, "'differentiable' must be true or false");
        argument->has_no_gradient = !differentiable;
    }
    block->argument_count = block->names.all.count;
}

static void read_block(Reader *reader, const Doc *name, const Doc *doc) {
    Block *block = table_get_text(&reader->recipe->blocks_by_name, name->text);
    if (!block) {
        block = NEW(reader->arena, Block);
        table_set_text(&reader->recipe->blocks_by_name, name->text, block);
        PUSH(reader->arena, reader->recipe->blocks, block);
    }
    *block =
        (Block){name->text, .where = name->where, .names.by_name.arena = reader->arena, .shipped = reader->library};
    if (doc->kind != DOC_MAP) {
        report_mistake(reader->diagnostics, name->where, "a block must be a mapping with 'args', 'graph' and 'result'");
        return;
    }
    if (read_check_keys(reader, doc, "a block", BLOCK_KEYS) && !doc_get(doc, "result"))
        report_missing(reader, name, doc, "result");
    block->help = read_text(reader, doc, "help");
    block->example = read_text(reader, doc, "example");
    read_arguments(reader, block, doc_get(doc, "args"));
    read_graph(reader, &block->names, doc_get(doc, "graph"));
    block->result = doc_get(doc, "result") ? read_node(reader, name, doc_get(doc, "result")) : NULL;
    finish_namespace(reader, &block->names);
}

static void read_output(Reader *reader, const Doc *name, const Doc *doc) {
    Output output = {name->text, name->where};
    if (doc->kind != DOC_MAP) {
        output.value = expression_parse(reader->arena, doc);
    } else if (doc_get(doc, "value")) {
        output.value = expression_parse(reader->arena, doc_get(doc, "value"));
        output.when = read_expression(reader, doc, "when");
        output.like = read_expression(reader, doc, "like");
        output.compressed = read_expression(reader, doc, "compressed");
        output.file = read_scalar(reader, doc, "file");
        output.format = read_scalar(reader, doc, "format");
        output.show = read_scalar(reader, doc, "show");
        output.headings = read_expression(reader, doc, "headings");
        output.captions = read_expression(reader, doc, "captions");
        output.ports = read_bindings(reader, doc, OUTPUT_KEYS);
    } else {
        report_missing(reader, name, doc, "value");
        return;
    }
    Recipe *recipe = reader->recipe;
    const int *place = table_get_text(&reader->output_places, name->text);
    if (place) {
        recipe->outputs.items[*place] = output;
        return;
    }
    table_set_text(&reader->output_places, name->text, arena_copy(reader->arena, &recipe->outputs.count, sizeof(int)));
    PUSH(reader->arena, recipe->outputs, output);
}

static void read_named(Reader *reader, const Doc *root, const char *key,
                       void (*read)(Reader *, const Doc *, const Doc *)) {
    const Doc *section = doc_get(root, key);
    for (int i = 0, count = read_is_map(reader, section, text_format(reader->arena, "'%s'", key)) ? section->count : 0;
         i < count; i++)
        if (read_check_name(reader, section->keys[i], read == read_output))
            read(reader, section->keys[i], section->items[i]);
}

static bool read_file(Reader *reader, const Source *source);

/* A bare name means a shipped recipe, unless (on the command line) only a file has it. The parts of shipped
 * recipes have names such as scan/axis. */
static const Source *find_recipe(Reader *reader, const char *name, const char *directory, Location named_at) {
    const char *path = path_join(reader->arena, directory, name);
    const char *shipped_path = text_format(reader->arena, "pipelines/%s.yaml", name);
    const bool is_part = named_at.source && shipped_file(shipped_path) && !sources_has(reader->sources, path);
    if ((strpbrk(name, "./") && !is_part) || (!named_at.source && table_get_text(&reader->sources->by_key, path)))
        return sources_load(reader->sources, path, "recipe", named_at);
    const Source *shipped = sources_shipped(reader->sources, shipped_path);
    if (!shipped && !named_at.source && sources_has(reader->sources, path))
        return sources_load(reader->sources, path, "recipe", named_at);
    if (!shipped)
        report_mistake(reader->diagnostics, named_at, "no recipe named '%s' is shipped%s", name,
                       guess_among(reader->arena, name, shipped_names(reader->arena, "pipelines/")));
    return shipped;
}

static bool same_file(const Source *a, const Source *b) {
    struct stat first, second;
    return a->text == b->text ||
           (a->directory && b->directory && stat(a->name, &first) == 0 && stat(b->name, &second) == 0 &&
            first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static bool read_include(Reader *reader, const Doc *name) {
    const char *why = name->kind != DOC_SCALAR ? "an include must be a path, or the name of a shipped recipe"
                      : reader->including.count > DEEPEST_INCLUDE ? "includes are nested beyond the limit of 32"
                      : reader->finished.count > MOST_FILES       ? "includes are beyond the limit of 1024 files"
                                                                  : NULL;
    const Source *source = why ? NULL : find_recipe(reader, name->text, name->where.source->directory, name->where);
    for (int i = 0; source && i < reader->including.count; i++)
        if (same_file(source, reader->including.items[i]))
            why = text_format(reader->arena, "this include makes a cycle: %s includes itself", source->name);
    if (why)
        report_mistake(reader->diagnostics, name->where, "%s", why);
    if (!source || why)
        return false;
    /* Reading a file again would undo what has been redefined since. */
    for (int i = 0; i < reader->finished.count; i++)
        if (same_file(source, reader->finished.items[i]))
            return true;
    return read_file(reader, source);
}

static bool read_version(Reader *reader, const Doc *root, bool keys_known) {
    const Doc *version = root->kind == DOC_MAP ? read_scalar(reader, root, "gradpipe") : NULL;
    if (!version && keys_known)
        report_mistake(reader->diagnostics, root->where, "a recipe is a mapping that starts with 'gradpipe: 1'");
    else if (version && !text_equal(version->text, "1"))
        report_mistake(reader->diagnostics, version->where, "this gradpipe reads recipes of format version 1, not '%s'",
                       version->text);
    return version && text_equal(version->text, "1");
}

static bool read_file(Reader *reader, const Source *source) {
    const Doc *root = document_parse(reader->arena, reader->diagnostics, source);
    if (!root)
        return false;
    bool keys_known = root->kind != DOC_MAP || read_check_keys(reader, root, "a recipe", RECIPE_KEYS);
    if (!read_version(reader, root, keys_known))
        return false;
    const Doc *includes = doc_get(root, "include");
    PUSH(reader->arena, reader->including, source);
    for (int i = 0; !doc_is_null(includes) && i < (includes->kind == DOC_LIST ? includes->count : 1); i++)
        if (!read_include(reader, includes->kind == DOC_LIST ? includes->items[i] : includes))
            return false;
    reader->including.count--;
    PUSH(reader->arena, reader->finished, source);

    Recipe *recipe = reader->recipe;
    const char *description = read_text(reader, root, "description");
    const Doc *seed = read_scalar(reader, root, "seed");
    recipe->description = description ? description : recipe->description;
    const char *advice = read_text(reader, root, "memory_advice");
    recipe->memory_advice = advice ? advice : recipe->memory_advice;
    recipe->seed = seed ? seed : recipe->seed;
    read_declarations(reader, root, "params", DEFINES_PARAM);
    read_declarations(reader, root, "inputs", DEFINES_INPUT);
    read_declarations(reader, root, "variables", DEFINES_VARIABLE);
    read_named(reader, root, "blocks", read_block);
    read_graph(reader, &recipe->names, doc_get(root, "graph"));
    if (doc_get(root, "stages")) {
        reader->stage_names = (Table){.arena = reader->arena};
        recipe->counters.count = 0;
        recipe->stages = read_stages(reader, doc_get(root, "stages"), "stage");
    }
    read_named(reader, root, "outputs", read_output);
    return keys_known; /* the names in a misspelt section would all seem undefined */
}

static Reader begin(Arena *arena, Diagnostics *diagnostics) {
    Reader reader = {arena, diagnostics, NEW(arena, Recipe), .output_places = {.arena = arena}};
    reader.recipe->names.by_name.arena = reader.recipe->blocks_by_name.arena = arena;
    return reader;
}

static void check_counters(Reader *reader) {
    FOR_EACH (const Doc *counter, reader->recipe->counters) {
        const Definition *other = table_get_text(&reader->recipe->names.by_name, counter->text);
        if (!refuse_reserved(reader, counter) && other)
            report_mistake(reader->diagnostics, counter->where,
                           "'%s' is already defined on line %d of %s; give the counter another name", counter->text,
                           location_line(other->where), other->where.source->name);
    }
}

Recipe *recipe_load(Sources *sources, const char *name) {
    Reader reader = begin(sources->arena, sources->diagnostics);
    reader.sources = sources;
    reader.recipe->source = find_recipe(&reader, name, NULL, NOWHERE);
    if (!reader.recipe->source || !read_file(&reader, reader.recipe->source))
        return NULL;
    finish_namespace(&reader, &reader.recipe->names);
    check_counters(&reader);
    return reader.recipe;
}

Recipe *recipe_load_library(Arena *arena, Diagnostics *diagnostics) {
    Reader reader = begin(arena, diagnostics);
    reader.library = true;
    for (const char *const *name = shipped_names(arena, "pipelines/lib/"); *name; name++)
        read_file(&reader, shipped_file(text_format(arena, "pipelines/lib/%s.yaml", *name)));
    return reader.recipe;
}
