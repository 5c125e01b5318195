#include "recipe/read_stages.h"

static const Expr *name_expression(Reader *reader, const Doc *name) {
    return read_check_name(reader, name, true) ? expression_parse(reader->arena, name) : NULL;
}

static void read_trained(Reader *reader, Stage *stage, const Doc *doc) {
    stage->lists_variables = !doc_is_null(doc);
    for (int i = 0; stage->lists_variables && i < (doc->kind == DOC_SCALAR ? 1 : doc->count); i++) {
        Trained trained = {name_expression(reader, doc->kind == DOC_MAP    ? doc->keys[i]
                                                   : doc->kind == DOC_LIST ? doc->items[i]
                                                                           : doc)};
        if (doc->kind == DOC_MAP && read_is_map(reader, doc->items[i], "a variable's options")) {
            trained.when = read_expression(reader, doc->items[i], "when");
            trained.options = read_bindings(reader, doc->items[i], ONLY_KEY("when"));
        }
        if (trained.name)
            PUSH(reader->arena, stage->variables, trained);
    }
}

/* A list of expressions, each named by its text, or a mapping from names to them. */
static void read_logs(Reader *reader, Stage *stage, const Doc *doc) {
    Table seen = {.arena = reader->arena};
    for (int i = 0; !doc_is_null(doc) && i < (doc->kind == DOC_SCALAR ? 1 : doc->count); i++) {
        const Doc *value = doc->kind == DOC_SCALAR ? doc : doc->items[i];
        const Doc *name = doc->kind == DOC_MAP ? doc->keys[i] : value;
        const Expr *minimize = stage->minimize;
        if (name->kind != DOC_SCALAR || !name->text[0] || strchr(name->text, '/') || text_equal(name->text, ".")) {
            report_mistake(reader->diagnostics, name->where,
                           "this cannot name a history; give it a name, as in log: {ratio: a / b}");
            continue;
        }
        const bool is_loss = minimize && text_equal(name->text, "loss");
        const bool built_in = text_equal(name->text, "step") ||
                              (is_loss && minimize->kind == EXPR_NAME && text_equal(minimize->text, "loss"));
        if (built_in && name == value)
            continue;
        if (built_in || is_loss || table_get_text(&seen, name->text))
            report_mistake(reader->diagnostics, name->where,
                           "the history already has '%s'; give this another name, as in log: {other: %s}", name->text,
                           name->text);
        table_set_text(&seen, name->text, name);
        PUSH(reader->arena, stage->logs, (ExprItem){expression_parse(reader->arena, value), name->text, name->where});
    }
}

static void read_batching(Reader *reader, Stage *stage, const Doc *doc) {
    stage->epochs = read_expression(reader, doc, "epochs");
    stage->items = read_expression(reader, doc, "items");
    stage->batch = read_expression(reader, doc, "batch");
    stage->shuffle = read_expression(reader, doc, "shuffle");
    if (stage->steps && stage->epochs)
        report_mistake(reader->diagnostics, stage->epochs->where, "a stage takes 'steps' or 'epochs', not both");
    stage->shards = read_expression(reader, doc, "shards");
    const Expr *needy = stage->batch ? stage->batch : stage->shuffle ? stage->shuffle : stage->shards;
    if (!stage->items && needy)
        report_mistake(reader->diagnostics, needy->where, "'%s' needs 'items', the indices to make batches of",
                       stage->batch     ? "batch"
                       : stage->shuffle ? "shuffle"
                                        : "shards");
    else if (stage->shards && !stage->minimize && stage->optimizer)
        report_mistake(reader->diagnostics, stage->shards->where, "'shards' divides a loss, and this stage has none");
}

static void read_until_and_logs(Reader *reader, Stage *stage, const Doc *doc) {
    stage->until = read_expression(reader, doc, "until");
    stage->log_every = read_expression(reader, doc, "log_every");
    read_logs(reader, stage, doc_get(doc, "log"));
}

/* What all stages that take steps have. */
static void read_loop(Reader *reader, Stage *stage, const Doc *doc) {
    stage->steps = read_expression(reader, doc, "steps");
    read_batching(reader, stage, doc);
    stage->preview = read_expression(reader, doc, "preview");
    stage->preview_seconds = read_expression(reader, doc, "preview_seconds");
    read_until_and_logs(reader, stage, doc);
}

static bool read_optimise(Reader *reader, Stage *stage, const Doc *doc) {
    bool sound = read_check_keys(reader, doc, "a stage", OPTIMISE_KEYS);
    stage->minimize = read_expression(reader, doc, "minimize");
    stage->optimizer = read_scalar(reader, doc, "optimizer");
    read_loop(reader, stage, doc);
    stage->may_rise = read_expression(reader, doc, "may_rise");
    if (read_is_map(reader, doc_get(doc, "options"), "'options'"))
        stage->options = read_bindings(reader, doc_get(doc, "options"), NULL);
    read_trained(reader, stage, doc_get(doc, "variables"));
    const char *missing = !stage->minimize && !stage->optimizer ? "'minimize' and 'optimizer', or 'assign'"
                          : !stage->minimize && !stage->lists_variables
                              ? "'minimize', or 'variables' if its script needs no loss"
                          : !stage->optimizer               ? "'optimizer'"
                          : !stage->steps && !stage->epochs ? "'steps' or 'epochs'"
                                                            : NULL;
    if (missing && sound)
        report_mistake(reader->diagnostics, stage->where, "this stage needs %s", missing);
    return !missing;
}

static bool read_iterate(Reader *reader, Stage *stage, const Doc *doc) {
    bool sound = read_check_keys(reader, doc, "an assign stage", ITERATE_KEYS);
    read_loop(reader, stage, doc);
    if (sound && !stage->steps && !stage->epochs)
        report_mistake(reader->diagnostics, stage->where, "this stage needs 'steps' or 'epochs'");
    return stage->steps || stage->epochs;
}

static bool read_assign(Reader *reader, Stage *stage, const Doc *doc) {
    read_check_keys(reader, doc, "an assign stage", ITERATE_KEYS); /* so that a misspelt 'steps' is guessed */
    return true;
}

static Stages read_inner_stages(Reader *reader, const Stage *outer, const Doc *doc) {
    Stages stages = read_stages(reader, doc_get(doc, "stages"), outer->name);
    FOR_EACH (const Stage *stage, stages) {
        if (stage->kind != STAGE_SPLIT)
            continue;
        report_mistake(reader->diagnostics, stage->where, "a split stage cannot be inside another stage");
        return (Stages){0};
    }
    return stages;
}

static bool read_split(Reader *reader, Stage *stage, const Doc *doc) {
    const bool sound = read_check_keys(reader, doc, "a split stage", SPLIT_KEYS);
    const Doc *name = read_scalar(reader, doc, "split");
    stage->split = name ? name_expression(reader, name) : NULL;
    stage->batch = read_expression(reader, doc, "batch");
    stage->stages = read_inner_stages(reader, stage, doc);
    if (read_is_map(reader, doc_get(doc, "keep"), "'keep'"))
        stage->keep = read_bindings(reader, doc_get(doc, "keep"), NULL);
    const bool is_whole = name && doc_get(doc, "batch") && stage->keep.count > 0;
    if (sound && !is_whole)
        report_mistake(reader->diagnostics, stage->where, "this stage needs 'split', 'batch' and 'keep'");
    return is_whole && stage->split && stage->split->kind == EXPR_NAME;
}

static bool read_repeat(Reader *reader, Stage *stage, const Doc *doc) {
    bool sound = read_check_keys(reader, doc, "a repeat stage", REPEAT_KEYS);
    stage->repeat = read_expression(reader, doc, "repeat");
    const Doc *counter = read_scalar(reader, doc, "counter");
    if (counter && read_check_name(reader, counter, false)) {
        stage->counter = counter;
        PUSH(reader->arena, reader->recipe->counters, counter);
    }
    read_until_and_logs(reader, stage, doc);
    stage->stages = read_inner_stages(reader, stage, doc);
    if (sound && (!stage->repeat || !doc_get(doc, "stages")))
        report_mistake(reader->diagnostics, stage->where, "this stage needs both 'repeat' and 'stages'");
    return stage->repeat;
}

static bool (*const READERS[])(Reader *reader, Stage *stage, const Doc *doc) = {[STAGE_OPTIMISE] = read_optimise,
                                                                                [STAGE_ITERATE] = read_iterate,
                                                                                [STAGE_ASSIGN] = read_assign,
                                                                                [STAGE_REPEAT] = read_repeat,
                                                                                [STAGE_SPLIT] = read_split};

static StageKind kind_of(const Doc *doc) {
    if (doc_get(doc, "split") || doc_get(doc, "keep"))
        return STAGE_SPLIT;
    if (doc_get(doc, "repeat") || doc_get(doc, "stages"))
        return STAGE_REPEAT;
    if (doc_get(doc, "minimize") || doc_get(doc, "optimizer") || !doc_get(doc, "assign"))
        return STAGE_OPTIMISE;
    for (const Key *key = ITERATE_KEYS; key->name; key++)
        if (doc_get(doc, key->name) && !keys_include(ASSIGN_KEYS, key->name))
            return STAGE_ITERATE;
    return STAGE_ASSIGN;
}

static void read_name(Reader *reader, Stage *stage, const Doc *doc) {
    const Doc *name = read_scalar(reader, doc, "name");
    if (name)
        stage->name = name->text;
    if (name && (!name->text[0] || strchr(name->text, '/') || text_equal(name->text, ".")))
        report_mistake(reader->diagnostics, name->where, "a stage's name cannot be empty or hold '/'");
    else if (table_get_text(&reader->stage_names, stage->name))
        report_mistake(reader->diagnostics, name ? name->where : stage->where, "another stage is named '%s'",
                       stage->name);
    table_set_text(&reader->stage_names, stage->name, stage);
}

Stages read_stages(Reader *reader, const Doc *list, const char *prefix) {
    Stages stages = {0};
    for (int i = 0, count = read_is_list(reader, list, "'stages'") ? list->count : 0; i < count; i++) {
        const Doc *doc = list->items[i];
        if (doc->kind != DOC_MAP || doc->count == 0) {
            report_mistake(reader->diagnostics, doc->where,
                           "a stage must be a mapping with 'minimize', 'assign' or 'repeat'");
            continue;
        }
        Stage *stage = NEW_WITH(reader->arena, Stage, kind_of(doc), text_format(reader->arena, "%s_%d", prefix, i + 1),
                                doc->keys[0]->where, read_expression(reader, doc, "when"));
        read_name(reader, stage, doc);
        if (read_is_map(reader, doc_get(doc, "assign"), "'assign'"))
            stage->assignments = read_bindings(reader, doc_get(doc, "assign"), NULL);
        if (READERS[stage->kind](reader, stage, doc))
            PUSH(reader->arena, stages, stage);
    }
    return stages;
}
