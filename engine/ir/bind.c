#include "ir/bind.h"

#include "core/type.h"
#include "ir/call.h"
#include "ir/leaves.h"
#include "ir/rewrite.h"

#include <stdlib.h>

typedef struct {
    Graph *graph;
    const gp_op *op;
    Location where;
    struct Given {
        VECTOR(const Argument *) arguments; /* several only for a numbered port */
    } * given;
    Values inputs;
} Binder;

int op_find_parameter(const gp_op *op, const char *name, int *number) {
    *number = 0;
    for (int i = 0; op->parameters[i].name; i++) {
        const gp_parameter *parameter = &op->parameters[i];
        size_t length = strlen(parameter->name);
        if (strncmp(name, parameter->name, length) != 0)
            continue;
        const char *rest = name + length;
        if (parameter->kind != GP_PORT_NUMBERED && !rest[0])
            return i;
        size_t digits = rest[0] == '_' ? strspn(rest + 1, "0123456789") : 0;
        if (parameter->kind == GP_PORT_NUMBERED && digits >= 1 && digits <= 3 && !rest[1 + digits]) {
            *number = (int)strtol(rest + 1, NULL, 10);
            return i;
        }
    }
    return -1;
}

static void point_at(Binder *b, Location where) {
    b->graph->where = where.source ? where : b->where;
}

void op_refuse_name(Graph *graph, const gp_op *op, const char *name) {
    int count = op_parameter_count(op);
    const char **names = NEW_ARRAY(graph->scratch, const char *, count + 1);
    Guess guess = {.typed = name};
    const char *kind = "port or setting";
    for (int i = 0; i < count; i++) {
        const gp_parameter *parameter = &op->parameters[i];
        names[i] = parameter->kind == GP_PORT_NUMBERED ? gp_printf(graph, "%s_0", parameter->name) : parameter->name;
        guess_offer(&guess, names[i]);
        if (guess.nearest == names[i])
            kind = parameter_is_port(parameter) ? "port" : "setting";
    }
    graph->op_name = NULL;
    gp_fail(graph, "op '%s' has no %s '%s'%s", op->name, kind, name, guess_among(graph->scratch, name, names));
}

static void give(Binder *b, int place, int number, const Argument *argument) {
    struct Given *given = &b->given[place];
    while (given->arguments.count <= number)
        PUSH(b->graph->scratch, given->arguments, NULL);
    if (given->arguments.items[number])
        gp_fail(b->graph, "'%s' is given twice", b->op->parameters[place].name);
    given->arguments.items[number] = argument;
}

static void match(Binder *b, const Argument *arguments, int count) {
    const gp_parameter *parameters = b->op->parameters;
    for (int i = 0, next = 0; i < count; i++) {
        const Argument *argument = &arguments[i];
        point_at(b, argument->name ? argument->name_at : argument->value_at);
        int number = 0;
        int place = argument->name ? op_find_parameter(b->op, argument->name, &number) : next;
        if (place < 0)
            op_refuse_name(b->graph, b->op, argument->name);
        if (!argument->name) {
            if (!parameters[place].name)
                gp_fail(b->graph, "too many arguments: it takes %d", place);
            if (!parameter_is_port(&parameters[place]) && !parameters[place].positional)
                gp_fail(b->graph, "too many arguments by position; a setting is given by name, as in %s=...",
                        parameters[place].name);
            number = parameters[place].kind == GP_PORT_NUMBERED ? b->given[place].arguments.count : 0;
            next += parameters[place].kind != GP_PORT_NUMBERED;
        }
        if (argument->term.kind != TERM_NULL)
            give(b, place, number, argument);
    }
}

static void add_input(Binder *b, const gp_parameter *port, const Term *term) {
    gp_value *value =
        term->tensor ? term->tensor : term_tensor(b->graph, term, gp_printf(b->graph, "'%s'", port->name));
    gp_dtype dtype = value->type.dtype;
    if (port->accepts == GP_FLOATS && gp_is_complex(dtype))
        gp_fail(b->graph, "'%s' must be real, not %s", port->name, DTYPE_NAMES[dtype]);
    if (port->accepts == GP_INDICES && gp_is_inexact(dtype))
        gp_fail(b->graph, "'%s' must hold integers, not %s; use astype(..., 'int64') only if they are whole numbers%s",
                port->name, DTYPE_NAMES[dtype],
                port->help && port->help[0] ? gp_printf(b->graph, " (%s: %s)", port->name, port->help) : "");
    /* As a literal, so that a node built from one content is never found for another. */
    if (port->constant && !literal_data(value))
        value = graph_literal(b->graph, &value->type, gp_known(value), value->weak);
    PUSH(b->graph->scratch, b->inputs, value);
}

static Bound bind_port(Binder *b, const gp_parameter *port, const struct Given *given) {
    int first = b->inputs.count;
    for (int i = 0; i < given->arguments.count; i++) {
        const Argument *argument = given->arguments.items[i];
        if (!argument)
            gp_fail(b->graph, "'%s_%d' is missing", port->name, i);
        point_at(b, argument->value_at);
        if (port->kind != GP_PORT_LIST)
            add_input(b, port, &argument->term);
        else if (argument->term.kind != TERM_LIST)
            gp_fail(b->graph, "'%s' must be a list, as in [a, b]", port->name);
        for (int k = 0; port->kind == GP_PORT_LIST && k < argument->term.count; k++)
            add_input(b, port, &argument->term.items[k]);
    }
    return (Bound){first, b->inputs.count - first, {0}};
}

static void check_range(Graph *graph, const gp_parameter *setting, double value) {
    if ((setting->min == 0 && setting->max == 0) || (value >= setting->min && value <= setting->max))
        return;
    if (value > setting->max)
        gp_fail(graph, "'%s' must be at most %g, not %g", setting->name, setting->max, value);
    gp_fail(graph, "'%s' must be at least %g, not %g", setting->name, setting->min, value);
}

static int64_t read_choice(Graph *graph, const gp_parameter *setting, const Term *term) {
    if (setting->numbered && term->kind == TERM_TENSOR && term->tensor->type.rank == 0) {
        const int64_t place = term_integer(graph, term, gp_printf(graph, "'%s'", setting->name));
        for (int64_t choice = 0; setting->choices[choice]; choice++)
            if (choice == place)
                return choice;
    }
    if (term->kind != TERM_TEXT)
        gp_fail(graph, "'%s' must be one of: %s", setting->name, text_join(graph->scratch, setting->choices, ", "));
    int choice = text_find(setting->choices, term->text);
    if (choice < 0)
        gp_fail(graph, "'%s' cannot be '%s'%s", setting->name, term->text,
                guess_among(graph->scratch, term->text, setting->choices));
    return choice;
}

static gp_file *file_of(Graph *graph, const Term *term, const char *what) {
    if (!term->file)
        gp_fail(graph, "%s must name one of the recipe's inputs, not %s", what, term_description(term));
    return term->file;
}

static gp_file *const *files_of(Graph *graph, const Term *term, const char *what, int32_t *count) {
    *count = term->kind == TERM_LIST ? term->count : 1;
    gp_file **files = NEW_ARRAY(graph->scratch, gp_file *, *count + 1);
    for (int i = 0; i < *count; i++)
        files[i] = file_of(graph, term->kind == TERM_LIST ? &term->items[i] : term, what);
    return graph_intern(graph, files, (size_t)(*count + 1) * sizeof(gp_file *));
}

static Bound bind_setting(Graph *graph, const gp_parameter *setting, const Term *term) {
    const char *what = gp_printf(graph, "'%s'", setting->name);
    Bound bound = {0, 1, {0}};
    switch (setting->kind) {
    case GP_INTEGER:
        check_range(graph, setting, (double)(bound.integer = term_integer(graph, term, what)));
        break;
    case GP_REAL:
        check_range(graph, setting, bound.real = term_real(graph, term, what));
        break;
    case GP_FLAG:
        bound.integer = term_flag(graph, term, what);
        break;
    case GP_CHOICE:
        bound.integer = read_choice(graph, setting, term);
        break;
    case GP_TEXT:
        if (term->kind != TERM_TEXT)
            gp_fail(graph, "%s must be a text, not %s", what, term_description(term));
        bound.text = graph_intern_text(graph, term->text);
        break;
    case GP_TEXTS:
        bound.texts = term_texts(graph, term, what, &bound.count);
        break;
    case GP_INPUT:
        bound.input = file_of(graph, term, what);
        break;
    case GP_INPUTS:
        bound.inputs = files_of(graph, term, what, &bound.count);
        break;
    case GP_REALS:
        bound.reals = term_reals(graph, term, what, &bound.count);
        for (int i = 0; i < bound.count; i++)
            check_range(graph, setting, bound.reals[i]);
        break;
    default:
        bound.integers = term_integers(graph, term, what, &bound.count);
        for (int i = 0; i < bound.count; i++)
            check_range(graph, setting, (double)bound.integers[i]);
    }
    return bound;
}

static Bound bind_preset(Graph *graph, const gp_parameter *setting) {
    Term term = {TERM_TEXT, .text = setting->preset};
    if (setting->kind != GP_CHOICE && setting->kind != GP_TEXT)
        term = term_of(gp_number(graph, text_equal(setting->preset, "true") ? 1 : strtod(setting->preset, NULL)));
    return bind_setting(graph, setting, &term);
}

static bool wants_floats(const gp_parameter *port) {
    return port->accepts != GP_ANY && port->accepts != GP_INDICES;
}

static void convert_ports(Binder *b, const Bound *bound) {
    const gp_parameter *ports = b->op->parameters;
    gp_dtype precision = GP_BOOL;
    for (int p = 0; ports[p].name; p++) {
        for (int i = 0; wants_floats(&ports[p]) && i < bound[p].count; i++) {
            const gp_value *input = b->inputs.items[bound[p].first + i];
            if (!input->weak && gp_real_dtype(input->type.dtype) > precision)
                precision = gp_real_dtype(input->type.dtype);
        }
    }
    if (!gp_is_inexact(precision))
        precision = b->graph->precision;
    for (int p = 0; ports[p].name; p++) {
        for (int i = 0; ports[p].accepts != GP_ANY && i < bound[p].count; i++) {
            gp_value **input = &b->inputs.items[bound[p].first + i];
            bool complex = ports[p].accepts == GP_COMPLEXES || gp_is_complex((*input)->type.dtype);
            *input = gp_cast(*input, !wants_floats(&ports[p]) ? GP_INT64
                                     : complex                ? gp_complex_dtype(precision)
                                                              : precision);
        }
    }
}

gp_call call_bind(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key) {
    int parameters = op_parameter_count(op);
    Binder b = {graph, op, graph->where, NEW_ARRAY(graph->scratch, struct Given, parameters)};
    match(&b, arguments, count);

    Bound *bound = NEW_ARRAY(graph->scratch, Bound, parameters);
    for (int p = 0; p < parameters; p++) {
        const gp_parameter *parameter = &op->parameters[p];
        const Argument *first = b.given[p].arguments.count ? b.given[p].arguments.items[0] : NULL;
        point_at(&b, first ? first->value_at : NOWHERE);
        if (b.given[p].arguments.count && parameter_is_port(parameter))
            bound[p] = bind_port(&b, parameter, &b.given[p]);
        else if (first)
            bound[p] = bind_setting(graph, parameter, &first->term);
        else if (parameter->preset)
            bound[p] = bind_preset(graph, parameter);
        else if (parameter->optional)
            bound[p].count = -1;
        else
            gp_fail(graph, "'%s' is needed: %s", parameter->name, parameter->help);
    }
    graph->where = b.where;
    if (b.inputs.items)
        convert_ports(&b, bound);
    if (op->random)
        PUSH(graph->scratch, b.inputs, random_key);

    int outputs = op_output_count(op);
    return (gp_call){.graph = graph,
                     .op = op,
                     .bound = graph_intern(graph, bound, (size_t)parameters * sizeof *bound),
                     .inputs = b.inputs.items,
                     .input_count = b.inputs.count,
                     .output_count = outputs,
                     .results = NEW_ARRAY(graph->scratch, Result, outputs)};
}

/* `is_nested` if another op is being built, which then has this one's remarks too. */
static Node *build_call(gp_call *call, bool is_nested) {
    Graph *graph = call->graph;
    NodeKey key = {NODE_CALL, 0, call->bound, call->op, call->inputs, call->input_count};
    Node *node = graph_find(graph, key);
    for (int i = 0; node && i < node->remark_count; i++) /* it may have been built while messages were muted */
        graph_remark(graph, graph->remarks.items[node->first_remark + i], is_nested);
    if (node)
        return node;
    const int first_remark = graph->remarks.count;
    call->op->build(call);
    node = graph_add(graph, key, call->results, call->output_count);
    node->first_remark = first_remark;
    node->remark_count = graph->remarks.count - first_remark;
    if (call->second_order.decompose || call->second_order.tangent)
        node->second_order = arena_copy(graph->arena, &call->second_order, sizeof call->second_order);
    return node;
}

Node *call_with_inputs(const gp_call *like, gp_value **inputs) {
    gp_call call = {like->graph,
                    like->op,
                    like->bound,
                    inputs,
                    like->input_count,
                    like->output_count,
                    NEW_ARRAY(like->graph->scratch, Result, like->output_count)};
    return build_call(&call, like->graph->op_name != NULL);
}

static void note_fixed(Node *call, const char *name, const Term *term) {
    for (int i = 0; term->kind == TERM_LIST && i < term->count; i++)
        note_fixed(call, name, &term->items[i]);
    bool is_new = term->tensor && term->tensor->named && gp_is_inexact(term->tensor->type.dtype);
    for (const FixedArgument *fixed = call->fixed; is_new && fixed; fixed = fixed->next)
        is_new = fixed->value != term->tensor;
    if (is_new)
        call->fixed = NEW_WITH(call->graph->arena, FixedArgument, term->tensor, name, call->fixed);
}

static void note_fixed_arguments(Node *call, const Argument *arguments, int count) {
    for (int i = 0, next = 0; i < count; i++) {
        const int place = arguments[i].name ? op_find_parameter(call->op, arguments[i].name, &(int){0}) : next;
        const gp_parameter *parameter = &call->op->parameters[place];
        next += !arguments[i].name && parameter->kind != GP_PORT_NUMBERED;
        if (parameter->kind == GP_REAL || parameter->kind == GP_REALS || parameter->constant)
            note_fixed(call, parameter->name, &arguments[i].term);
    }
}

Node *call_op(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key) {
    const char *caller = graph->op_name;
    if (!caller) {
        graph->op_name = op->name;
        graph->knows_variables = false;
    }
    gp_call call = call_bind(graph, op, arguments, count, random_key);
    Node *node = call_rewritten(build_call(&call, caller != NULL));
    if (!caller && !graph->backward)
        note_fixed_arguments(node, arguments, count);
    graph->op_name = caller;
    graph->knows_variables &= caller != NULL;
    return node;
}

gp_value *gp_apply(gp_graph *graph, const gp_op *op, gp_value *const *arguments, int count) {
    Argument *named = NEW_ARRAY(graph->scratch, Argument, count + 1);
    int used = 0;
    for (; op->parameters[used].name && used <= count; used++) {
        const gp_parameter *parameter = &op->parameters[used];
        named[used] = (Argument){parameter->name, term_of(used < count ? arguments[used] : NULL)};
        if (parameter->kind == GP_CHOICE && named[used].term.tensor) {
            int64_t choice = term_integer(graph, &named[used].term, parameter->name);
            named[used].term = (Term){TERM_TEXT, .text = parameter->choices[choice]};
        } else if (parameter->kind == GP_PORT_LIST && !parameter[1].name) {
            named[used].term = (Term){TERM_LIST, count - used, .items = NEW_ARRAY(graph->scratch, Term, count - used)};
            for (int i = used; i < count; i++)
                named[used].term.items[i - used] = term_of(arguments[i]);
        }
    }
    return call_op(graph, op, named, used, NULL)->outputs;
}

gp_value *gp_other_output(gp_value *first, int output) {
    return &first->node->outputs[output];
}
