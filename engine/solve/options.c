#include "solve/options.h"

#include "core/path.h"
#include "core/shipped.h"
#include "exec/launch_run.h"
#include "ir/walk.h"
#include "lower/lower.h"
#include "lower/name_check.h"
#include "lower/substitution.h"

enum { LONGEST_LIST = 1024 };

const Source *optimiser_source(Lowering *lowering, const Stage *stage) {
    Graph *graph = lowering->graph;
    const char *directory;
    const char *name = params_substitute(lowering, stage->optimizer, &directory);
    const Definition *param = name ? table_get_text(&lowering->root.names->by_name, name) : NULL;
    const Source *shipped =
        name ? sources_shipped(lowering->model->sources, gp_printf(graph, "lua/%s.lua", name)) : NULL;
    if (!shipped && param && param->kind == DEFINES_PARAM) {
        name = lower_name(lowering, name).text;
        directory = lowering->point->params[param->index].directory;
        shipped = name ? sources_shipped(lowering->model->sources, gp_printf(graph, "lua/%s.lua", name)) : NULL;
    }
    graph->where = stage->optimizer->where;
    if (!name || !strpbrk(name, "./")) {
        if (!shipped)
            gp_fail(graph, "no optimiser named '%s' is shipped%s", name ? name : "null",
                    guess_among(graph->scratch, name ? name : "", shipped_names(graph->scratch, "lua/")));
        return shipped;
    }
    const Source *source =
        sources_load(lowering->model->sources, path_join(graph->scratch, directory, name), "script", graph->where);
    graph_require(graph, source);
    return source;
}

/* Beside the script, then beside the recipe; but a shipped script's own helpers cannot be displaced. */
const Source *optimiser_module(Lowering *lowering, const Source *script, const Stage *stage, const char *name,
                               Location asked_at) {
    Arena *arena = arena_create(lowering->arena);
    char *file = text_format(arena, "%s%s", name, text_ends_with(name, ".lua") ? "" : ".lua");
    file += strncmp(file, "./", 2) == 0 ? 2 : 0;
    for (char *c = file; !strchr(name, '/') && c < file + strlen(file) - 4; c++) /* lib.name, unless it is a path */
        if (*c == '.')
            *c = '/';
    const Source *shipped = sources_shipped(lowering->model->sources, text_format(arena, "lua/%s", file));
    const Source *found = NULL;
    const char *directories[] = {asked_at.source->directory, script->directory,
                                 stage->optimizer->where.source->directory, lowering->model->recipe->source->directory};
    for (int i = 0; i < COUNT_OF(directories) && !found && file[0] != '/' && file[0] != '~' &&
                    !(shipped && !asked_at.source->directory);
         i++)
        if (directories[i] && sources_has(lowering->model->sources, path_join(arena, directories[i], file)))
            found = sources_load(lowering->model->sources, path_join(arena, directories[i], file), "script", asked_at);
    arena_destroy(arena);
    return found ? found : shipped;
}

typedef struct {
    Lowering *lowering;
    Arena *arena;
    const Stage *stage;
    const Script *script;
    VECTOR(OptionValue) fixed, changing;
    VECTOR(Target) targets;
} OptionLowering;

static int find_option(const OptionLowering *l, const ExprItem *item) {
    const char *const *names = script_option_names(l->script);
    int option = text_find(names, item->name);
    l->lowering->graph->where = item->name_at;
    if (option < 0)
        gp_fail(l->lowering->graph, "optimiser '%s' has no option '%s'%s", l->stage->optimizer->text, item->name,
                guess_among(l->arena, item->name, names));
    return option;
}

static void check_names_among(const OptionLowering *l, const Bindings *options) {
    FOR_EACH_ADDRESS (const ExprItem *item, *options)
        if (script_option_kind(l->script, find_option(l, item)) != OPTION_TEXT)
            names_check_expression(l->lowering->model, item->value);
}

/* The kind of the script's default says how the text is read. Whole numbers stay integers. */
static void add_option(OptionLowering *l, const ExprItem *item, int variable) {
    Graph *graph = l->lowering->graph;
    OptionValue value = {find_option(l, item), variable};
    OptionKind kind = script_option_kind(l->script, value.option);
    Term term = lower_setting(l->lowering, kind == OPTION_TEXT ? &(gp_parameter){item->name, "", GP_TEXT} : NULL,
                              item->value, item->name);
    if (term.kind == TERM_NULL)
        return;
    /* What varies cannot be an option's value, so its name is meant, as for problem:value. */
    const bool is_name = item->value->kind == EXPR_NAME && term.tensor && (term.tensor->depends & ON_VARIABLE);
    if (kind == OPTION_TEXT && (term.kind == TERM_TEXT || is_name)) {
        value.text = is_name ? item->value->text : term.text;
        PUSH(l->arena, l->fixed, value);
        return;
    }
    gp_value *tensor = term_tensor(graph, &term, gp_printf(graph, "option '%s'", item->name));
    if (kind == OPTION_FLAG && !gp_is_inexact(tensor->type.dtype) && !(tensor->depends & VARYING) &&
        term_real(graph, &term, "it") <= 1)
        tensor = gp_cast(tensor, GP_BOOL);
    if (tensor->depends & ON_ITEM)
        gp_fail(graph, "an option may depend on constants and the step, but not on 'item'");
    if (tensor->depends & ON_VARIABLE)
        gp_fail(graph, "an option may depend on constants and the step, but not on a variable; at_start(...) gives its "
                       "value when the stage began");
    if (kind == OPTION_LIST && tensor->type.rank != 1)
        gp_fail(graph, "option '%s' must be a list", item->name);
    value.type = tensor->type;
    bool numbers = !gp_is_complex(tensor->type.dtype) &&
                   (kind == OPTION_LIST ? gp_size(&tensor->type) <= LONGEST_LIST : tensor->type.rank == 0);
    if (!numbers && (tensor->depends & ON_STEP))
        gp_fail(graph, "an option that depends on the step must be a real number");
    if (!numbers) {
        value.tensor = tensor;
    } else if ((tensor->depends & ON_STEP) && !session_is_dry(l->lowering->session)) {
        value.numbers = arena_alloc(l->arena, (size_t)type_bytes(&tensor->type));
        PUSH(l->arena, l->changing, value);
        PUSH(l->arena, l->targets, (Target){tensor});
        return;
    } else {
        value.numbers = gp_known(graph_at_start(tensor));
    }
    PUSH(l->arena, l->fixed, value);
}

static bool overrides(const Trained *listing, const char *name) {
    for (int i = 0; listing && i < listing->options.count; i++)
        if (text_equal(listing->options.items[i].name, name) && listing->options.items[i].value->kind != EXPR_NULL)
            return true;
    return false;
}

/* The host computes the options that change. A value from the stage's start, such as a counter, is on the device. */
static void lend_start_values(Session *session, Arena *arena, const Plan *plan) {
    FOR_EACH (gp_value *input, plan->inputs) {
        if (!slot_of(input) || slot_of(input)->kind != SLOT_START)
            continue;
        const void *data;
        graph_require(session->graph, session_fetch(session, input, &data) == BUILT);
        session_bind(session->peer, input, arena_copy(arena, data, (size_t)type_bytes(&input->type)), false);
    }
}

void options_lower(Options *options, Lowering *lowering, Arena *arena, const Stage *stage, const Script *script,
                   const Objective *objective) {
    OptionLowering l = {lowering, arena, stage, script};
    check_names_among(&l, &stage->options); /* first, as a mistake in one value would hide the names after it */
    for (int i = 0; i < stage->variables.count; i++) /* one whose `when` is false is not lowered */
        check_names_among(&l, &stage->variables.items[i].options);
    for (int variable = -1; variable < objective->variables.count; variable++) {
        const Trained *listing = variable < 0 ? NULL : objective->listings.items[variable];
        FOR_EACH_ADDRESS (const ExprItem *item, stage->options)
            if (!overrides(listing, item->name))
                add_option(&l, item, variable);
        for (int i = 0; listing && i < listing->options.count; i++)
            add_option(&l, &listing->options.items[i], variable);
    }

    *options = (Options){.changing = l.changing.count, .outputs = NEW_ARRAY(arena, void *, l.changing.count)};
    for (int i = 0; i < l.changing.count + l.fixed.count; i++)
        PUSH(arena, options->values, i < l.changing.count ? l.changing.items[i] : l.fixed.items[i - l.changing.count]);
    for (int i = 0; i < l.changing.count; i++)
        options->outputs[i] = (void *)l.changing.items[i].numbers;
    session_bind(lowering->session->peer, lowering->state->step, &lowering->state->step_now, true);
    if (l.changing.count == 0)
        return;
    options->launch = launch_require(arena, lowering->session->peer, l.targets.items, l.targets.count, PLAN_REPEATED);
    lend_start_values(lowering->session, arena, options->launch->plan);
}

bool options_update(Options *options) {
    return !options->launch ||
           (launch_run(options->launch, options->outputs) && session_finish(options->launch->session, NULL));
}

typedef struct {
    Lowering *lowering;
    const Stage *stage;
} Unrun;

static const Source *find_shipped_module(void *context, const char *name, Location asked_at) {
    const Unrun *u = context;
    return optimiser_module(u->lowering, asked_at.source, u->stage, name, asked_at);
}

static void check_unrun(void *context) {
    const Unrun *u = context;
    Lowering *lowering = u->lowering;
    const Stage *stage = u->stage;
    const char *name = stage->optimizer->text;
    if (strpbrk(name, "./$") || table_get_text(&lowering->root.names->by_name, name))
        return; /* it may be a file of the user's, which is not to be opened */
    Arena *arena = arena_create(lowering->graph->scratch);
    const ScriptHost host = {context, .block_names = (const char *[]){NULL}, .find_module = find_shipped_module};
    const OptionLowering l = {lowering, arena, stage,
                              script_load(arena, lowering->session, optimiser_source(lowering, stage), &host, 0)};
    graph_require(lowering->graph, l.script);
    check_names_among(&l, &stage->options);
    FOR_EACH_ADDRESS (Trained *listing, stage->variables)
        check_names_among(&l, &listing->options);
}

void options_check_unrun(Lowering *lowering, const Stage *stage) {
    for (int i = 0; i < stage->stages.count; i++)
        options_check_unrun(lowering, stage->stages.items[i]);
    if (stage->kind == STAGE_OPTIMISE)
        lowering_try(lowering, stage->where, check_unrun, &(Unrun){lowering, stage});
}
