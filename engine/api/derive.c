/* Makes programs of another's derivatives. */
#include "api/program.h"
#include "autodiff/gradient.h"
#include "ir/value_map.h"
#include "ir/walk.h"

typedef struct {
    const gp_program *parent;
    const bool *wrt, *seeded;
    void (*build)(void *derivation);
    gp_program *program;
} Derivation;

static Graph *graph_of(const Derivation *d) {
    return d->parent->family->session->graph;
}

/* The value whose memory an output has. */
static gp_value *stored(gp_value *output) {
    output = output->actual;
    while (output->node->kind == NODE_RESHAPE || output->node->kind == NODE_NOTICE)
        output = output->node->inputs[0]->actual;
    return output;
}

static void cut_short(gp_program *program, gp_value *value, gp_value *input) {
    table_set_pointer(&program->shortcuts, value, input);
    PUSH(program->family->arena, program->cut_short, value);
}

static gp_program *with_inputs_of(const gp_program *parent) {
    gp_program *program = program_begin(parent->family);
    for (int i = 0; i < parent->inputs.values.count; i++)
        program_add_input(program, &parent->inputs.values.items[i]->type, parent->inputs.described.items[i]);
    FOR_EACH (gp_value *value, parent->cut_short)
        cut_short(program, value, table_get_pointer(&parent->shortcuts, value));
    return program;
}

static gp_program *with_saved_outputs_of(const gp_program *parent) {
    gp_program *program = with_inputs_of(parent);
    for (int i = 0; i < parent->outputs.values.count; i++) {
        gp_value *output = parent->outputs.values.items[i];
        if (!parent->outputs.described.items[i].saved)
            continue;
        const gp_type *type = &stored(output)->type;
        gp_value *input = program_add_input(program, &output->type, (gp_operand){"saved"});
        cut_short(program, stored(output), gp_reshape(input, type->rank, type->shape)->actual);
    }
    return program;
}

/* The flagged operands' values, and NULL for the others. */
static gp_value **chosen(Graph *graph, const Operands *operands, const bool *flags) {
    gp_value **values = NEW_ARRAY(graph->scratch, gp_value *, operands->values.count);
    for (int i = 0; i < operands->values.count; i++) {
        const gp_operand *operand = &operands->described.items[i];
        if (flags ? !flags[i] : !operand->differentiable)
            continue;
        if (operand->constant || !operand->differentiable)
            gp_fail(graph, "'%s' has no derivative, as %s", operand->name,
                    operand->constant ? "its values are part of the plan" : "it is not a float that can change");
        values[i] = operands->values.items[i];
    }
    return values;
}

/* A new input for each of the values that is not NULL. */
static gp_value **add_seeds(gp_program *program, gp_value *const *values, int count, const char *name) {
    gp_value **seeds = NEW_ARRAY(program->family->session->graph->scratch, gp_value *, count);
    for (int i = 0; i < count; i++)
        if (values[i])
            seeds[i] = program_add_input(program, &values[i]->type, (gp_operand){name, .differentiable = true});
    return seeds;
}

static void add_derivatives(gp_program *program, const Operands *of, gp_value *const *wanted, gp_value *const *found) {
    for (int i = 0; i < of->values.count; i++)
        if (wanted[i])
            program_add_output(program, found[i] ? found[i] : gp_full(gp_owner(wanted[i]), &wanted[i]->type, 0),
                               (gp_operand){of->described.items[i].name, .differentiable = true});
}

static void build_vjp(void *context) {
    Derivation *d = context;
    const Operands *inputs = &d->parent->inputs;
    const Operands *outputs = &d->parent->outputs;
    gp_value **xs = chosen(graph_of(d), inputs, d->wrt);
    gp_value **ys = chosen(graph_of(d), outputs, d->seeded);
    gp_value **gradients = NEW_ARRAY(graph_of(d)->scratch, gp_value *, inputs->values.count);
    d->program = with_saved_outputs_of(d->parent);
    gp_value **cotangents = add_seeds(d->program, ys, outputs->values.count, "cotangent");
    graph_vjp(ys, cotangents, outputs->values.count, xs, inputs->values.count, gradients);
    add_derivatives(d->program, inputs, xs, gradients);
}

static void build_jvp(void *context) {
    Derivation *d = context;
    const Operands *inputs = &d->parent->inputs;
    const Operands *outputs = &d->parent->outputs;
    gp_value **xs = chosen(graph_of(d), inputs, d->wrt);
    gp_value **ys = chosen(graph_of(d), outputs, NULL);
    gp_value **tangents = NEW_ARRAY(graph_of(d)->scratch, gp_value *, outputs->values.count);
    d->program = with_saved_outputs_of(d->parent);
    gp_value **directions = add_seeds(d->program, xs, inputs->values.count, "direction");
    graph_jvp(ys, outputs->values.count, xs, directions, inputs->values.count, tangents);
    add_derivatives(d->program, outputs, ys, tangents);
}

/* ---- What a forward pass saves ---- */

typedef struct {
    const gp_program *forward;
    ValueMap costly; /* what it computes in a kernel or a reduction. Arithmetic between those is cheaper to redo */
} Saving;

static void follow_computed(void *context, gp_value *value, Arena *arena, Values *next) {
    const Saving *saving = context;
    if (!table_get_pointer(&saving->forward->shortcuts, value) && !value_map_get(&saving->costly, value))
        follow_actual_inputs(NULL, value, arena, next);
}

static Values computed_for(Saving *saving, const gp_program *program) {
    Values roots = {0};
    FOR_EACH (const gp_value *output, program->outputs.values)
        PUSH(saving->costly.arena, roots, output->actual);
    return graph_walk(saving->costly.arena, roots.items, roots.count, follow_computed, saving);
}

static void find_costly(Saving *saving) {
    const Values computed = computed_for(saving, saving->forward);
    FOR_EACH (gp_value *value, computed) {
        const Node *node = value->node;
        if (!session_is_live(saving->forward->family->session, value) ||
            table_get_pointer(&saving->forward->shortcuts, value))
            continue;
        for (int i = 0; i < node->output_count && (node_is_kernel(node) || node->kind == NODE_REDUCE); i++)
            value_map_set(&saving->costly, &node->outputs[i], value);
    }
}

static void save(gp_program *program, gp_value *value) {
    for (int i = 0; i < program->outputs.values.count; i++) {
        if (stored(program->outputs.values.items[i]) == value) {
            program->outputs.described.items[i].saved = true;
            return;
        }
    }
    program_add_output(program, value, (gp_operand){"saved", .saved = true, .hidden = true});
}

static void build_saving(void *context) {
    Derivation *d = context;
    const gp_program *parent = d->parent;
    Saving saving = {parent, {.arena = graph_of(d)->scratch}};
    build_vjp(d);
    find_costly(&saving);
    const Values needed = computed_for(&saving, d->program);
    d->program = with_inputs_of(parent);
    for (int i = 0; i < parent->outputs.values.count; i++)
        program_add_output(d->program, parent->outputs.values.items[i], parent->outputs.described.items[i]);
    FOR_EACH (gp_value *value, needed)
        if (value_map_get(&saving.costly, value))
            save(d->program, value);
}

/* ---- The entries ---- */

static void derive_alone(void *context, Arena *arena) {
    Derivation *d = context;
    family_borrow_files(d->parent->family, arena);
    if (graph_try(graph_of(d), d->build, d) == BUILT)
        program_plan(d->program);
}

static gp_status derive(Derivation d, const gp_listener *listener, gp_program **derived) {
    const gp_status status = family_work(d.parent->family, listener, derive_alone, &d);
    *derived = status == GP_DONE ? d.program : NULL;
    return status;
}

gp_status gp_program_saving(const gp_program *program, const bool *wrt, const gp_listener *listener,
                            gp_program **saving) {
    return derive((Derivation){program, wrt, .build = build_saving}, listener, saving);
}

gp_status gp_program_vjp(const gp_program *program, const bool *wrt, const bool *seeded, const gp_listener *listener,
                         gp_program **vjp) {
    return derive((Derivation){program, wrt, seeded, build_vjp}, listener, vjp);
}

gp_status gp_program_jvp(const gp_program *program, const bool *wrt, const gp_listener *listener, gp_program **jvp) {
    return derive((Derivation){program, wrt, .build = build_jvp}, listener, jvp);
}
