/* Makes the first program of a family, from an expression. */
#include "api/program.h"
#include "commands/setup.h"
#include "ir/leaves.h"
#include "ir/walk.h"
#include "lower/arrays.h"
#include "lower/name_check.h"
#include "lower/records.h"
#include "lower/scope.h"
#include "recipe/source.h"

typedef struct {
    Family *family;
    const gp_catalog *catalog;
    const gp_signature *signature;
    Lowering *lowering;
    const Expr *expression;
    int array_count;
    const void **fetched; /* by input: its values, if they are needed */
    gp_program *program;
} Creation;

static const char *kept_text(Arena *arena, const char *text) {
    return text ? text_format(arena, "%s", text) : NULL;
}

static const char *const *kept_texts(Arena *arena, const char *const *texts) {
    VECTOR(const char *) kept = {0};
    for (; texts && *texts; texts++)
        PUSH(arena, kept, kept_text(arena, *texts));
    PUSH(arena, kept, NULL);
    return kept.items;
}

/* Messages about derivatives still quote the recipe, so its texts are copied. */
static const gp_job *job_of(Arena *arena, const gp_signature *signature) {
    static const gp_array no_inputs[1]; /* with these, a param needs a value only if it is used */
    return NEW_WITH(arena, gp_job, .subject = signature->recipe ? kept_text(arena, signature->recipe) : "call.yaml",
                    .recipe_text = signature->recipe ? kept_text(arena, signature->recipe_text) : "gradpipe: 1",
                    .assignments = kept_texts(arena, signature->assignments), .plugins = signature->plugins,
                    .device = signature->device ? signature->device : "cpu", .precision = signature->precision,
                    .seed = signature->seed, .unordered = signature->unordered, .inputs = no_inputs);
}

static const Expr *parsed(Arena *arena, const char *text) {
    const Source *source = source_of_text(arena, "call", kept_text(arena, text));
    return expression_parse(arena, NEW_WITH(arena, Doc, DOC_SCALAR, {source, 0, source->length}, source->text, true));
}

static bool has_inputs(const Recipe *recipe) {
    FOR_EACH (const Definition *definition, recipe->names.all)
        if (definition->kind == DEFINES_INPUT)
            return true;
    return false;
}

static bool open_session(Creation *c) {
    Family *family = c->family;
    Arena *arena = family->arena;
    Context *context = NEW_WITH(arena, Context, arena, &family->diagnostics, debug_from_environment());
    family->eager = context->debug.eager;
    context->debug.eager = true; /* a collect would be recorded anew for each call's memory */
    Command command = {context, NEW(arena, Model), job_of(arena, c->signature)};
    if (!setup_model(&command, c->catalog) || !setup_recipe(&command))
        return false;
    const SweepPoints points = params_read(command.model, command.job);
    if (points.count > 1)
        report_mistake(context->diagnostics, NOWHERE, "these params make %d runs; give each one value", points.count);
    names_check(command.model);
    const DeviceChoice choice = setup_choose_device(&command);
    Device *device = context->diagnostics->errors ? NULL : setup_open_device(&command, choice, 0);
    if (!device)
        return false;
    family->session = session_create(arena, command.model->graph, device, context->debug);
    command.model->graph->has_caller = true;
    family->reads_files = has_inputs(command.model->recipe);
    c->lowering = lowering_create(arena, command.model, family->session, points.items);
    return true;
}

static gp_value *value_of(Creation *c, const gp_array *array) {
    Graph *graph = c->lowering->graph;
    if (array_type_flaw(array))
        gp_fail(graph, "the array '%s' %s", array->name, array_type_flaw(array));
    const gp_type type = type_make(array->dtype, array->rank, array->shape);
    if (array->data)
        return gp_cast(gp_literal(graph, &type, array->data), array_dtype_in(graph, type.dtype));
    const void *fetched = c->fetched[c->program->inputs.values.count];
    gp_value *slot =
        program_add_input(c->program, &type, (gp_operand){array->name, .differentiable = true, .constant = fetched});
    return fetched ? gp_literal(graph, &type, fetched) : slot;
}

/* "name.field" adds a field to a record. */
static void define(Creation *c, Scope *scope, Namespace *names, const gp_array *array) {
    Arena *arena = c->lowering->graph->scratch;
    const char *field = strchr(array->name, '.');
    const char *name = text_copy(arena, array->name, strcspn(array->name, "."));
    Definition *definition = table_get_text(&names->by_name, name);
    if (definition && (!field || !scope->lowered[definition->index].term.names))
        gp_fail(c->lowering->graph, "'%s' is given twice", name);
    if (!definition) {
        definition = NEW_WITH(arena, Definition, DEFINES_ARGUMENT, name, .index = names->all.count);
        table_set_text(&names->by_name, name, definition);
        PUSH(arena, names->all, definition);
    }
    Lowered *lowered = &scope->lowered[definition->index];
    const Term term = term_of(value_of(c, array));
    if (lowered->state == WAITING)
        *lowered = (Lowered){!field ? term
                                    : (Term){TERM_RECORD, .items = NEW_ARRAY(arena, Term, c->array_count),
                                             .names = NEW_ARRAY(arena, const char *, c->array_count)},
                             LOWERED};
    if (field) {
        lowered->term.names[lowered->term.count] = field + 1;
        lowered->term.items[lowered->term.count++] = term;
    }
}

static void add_outputs(Creation *c, const Term *result) {
    Graph *graph = c->lowering->graph;
    Term expanded = term_expanded(graph, graph->scratch, result);
    const Leaves leaves = term_leaves(graph->scratch, &expanded, '.');
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves)
        if (leaf->term->kind != TERM_NULL)
            program_add_output(c->program, term_tensor(graph, leaf->term, "the result"),
                               (gp_operand){leaf->path + (leaf->path[0] == '.'), .differentiable = true});
}

static void lower_call(void *context) {
    Creation *c = context;
    Lowering *lowering = c->lowering;
    Arena *arena = lowering->graph->scratch;
    Namespace names = {.by_name = {.arena = arena}};
    Scope scope = {&names, NEW_ARRAY(arena, Lowered, c->array_count), &lowering->root,
                   .random_key = lowering->point->seed};
    c->program = program_begin(c->family);
    for (int i = 0; i < c->array_count; i++)
        define(c, &scope, &names, &c->signature->arrays[i]);
    lowering->assigns_again = true; /* so a draw needs a key */
    Frame frame = frame_for(lowering, &scope, c->expression->kind == EXPR_CALL ? c->expression->text : "result");
    const Term result = lower_in_frame(&frame, c->expression);
    add_outputs(c, &result);
}

/* The inputs that these values are made from become constants. Returns whether there are any. */
static bool fetch_sources(Creation *c, Arena *arena, const Values *asked_for) {
    const gp_signature *signature = c->signature;
    const Values sources = graph_walk(arena, asked_for->items, asked_for->count, follow_actual_inputs, NULL);
    bool any = false;
    FOR_EACH (const gp_value *source, sources) {
        const Slot *slot = slot_of(source);
        if (!slot || slot->kind != SLOT_ARGUMENT)
            continue;
        c->fetched[slot->index] = signature->fetch ? signature->fetch(signature->context, slot->index) : NULL;
        if (!c->fetched[slot->index])
            report_mistake(&c->family->diagnostics, NOWHERE, "planning needs the values of '%s'; give it as a constant",
                           c->program->inputs.described.items[slot->index].name);
        any = true;
    }
    return any;
}

/* Only lowering can tell which inputs must be constants, so it starts again for each that it meets. */
static bool lower_until_known(Creation *c, Arena *arena) {
    Graph *graph = c->lowering->graph;
    for (bool may_ask = true; c->family->diagnostics.errors == 0;) {
        Values asked_for = {0};
        graph->asked_for = may_ask ? &asked_for : NULL;
        lowering_forget_nodes(c->lowering);
        const Outcome outcome = lowering_try(c->lowering, NOWHERE, lower_call, c);
        graph->asked_for = NULL;
        if (outcome != BUILD_UNKNOWN || !may_ask)
            return outcome == BUILT;
        may_ask = fetch_sources(c, arena, &asked_for);
    }
    return false;
}

static void create(void *context, Arena *arena) {
    Creation *c = context;
    const gp_signature *signature = c->signature;
    if (!signature->expression || strlen(signature->expression) > LARGEST_SOURCE) {
        report_mistake(&c->family->diagnostics, NOWHERE, "a program needs an expression, of at most 16 MiB");
        return;
    }
    if (!open_session(c))
        return;
    family_borrow_files(c->family, arena);
    while (signature->arrays && signature->arrays[c->array_count].name)
        c->array_count++;
    c->fetched = NEW_ARRAY(arena, const void *, c->array_count);
    c->expression = parsed(c->family->arena, signature->expression);
    if (lower_until_known(c, arena))
        program_plan(c->program);
}

gp_status gp_program_create(const gp_catalog *catalog, const gp_signature *signature, const gp_listener *listener,
                            gp_program **program) {
    Creation c = {family_create(listener), catalog, signature};
    const gp_status status = c.family ? family_work(c.family, listener, create, &c) : GP_FAILED;
    if (c.family && status != GP_DONE)
        family_destroy(c.family);
    *program = status == GP_DONE ? c.program : NULL;
    return status;
}
