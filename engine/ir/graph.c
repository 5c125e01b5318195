#include "ir/graph.h"

#include "core/type.h"
#include "ir/counts.h"
#include "ir/scalar.h"

#include <assert.h>

Graph *graph_create(Arena *arena, Diagnostics *diagnostics, const gp_catalog *catalog, gp_dtype precision) {
    Graph *graph =
        NEW_WITH(arena, Graph, .arena = arena, .diagnostics = diagnostics, .catalog = catalog, .precision = precision);
    graph->interned.arena = graph->computed.arena = graph->details.arena = graph->ops.arena = arena;
    for (const gp_op *const *const *family = catalog->families; *family; family++)
        for (const gp_op *const *op = *family; *op; op++)
            table_set_text(&graph->ops, (*op)->name, *op);
    return graph;
}

const gp_op *graph_find_op(const Graph *graph, const char *name) {
    return table_get_text(&graph->ops, name);
}

void graph_offer_ops(const Graph *graph, Guess *guess) {
    for (const gp_op *const *const *family = graph->catalog->families; *family; family++)
        for (const gp_op *const *op = *family; *op; op++)
            guess_offer(guess, (*op)->name);
}

const gp_op *gp_find_op(gp_graph *graph, const char *name) {
    const gp_op *op = graph_find_op(graph, name);
    if (!op)
        gp_fail(graph, "this build has no op '%s'", name);
    return op;
}

Attribution graph_attribution(const Graph *graph) {
    return (Attribution){graph->where, graph->label, graph->op_name, graph->origin, graph->backward};
}

void graph_attribute(Graph *graph, const Attribution *attribution) {
    graph->where = attribution->where;
    graph->label = attribution->label;
    graph->op_name = attribution->op_name;
    graph->origin = attribution->origin;
    graph->backward = attribution->backward;
}

Outcome graph_try(Graph *graph, void (*build)(void *context), void *context) {
    jmp_buf escape;
    jmp_buf *const outer = graph->escape;
    const Attribution attribution = graph_attribution(graph);
    if (!outer)
        graph->scratch = arena_create(graph->arena);
    graph->escape = &escape;

    Outcome outcome;
    switch (setjmp(escape)) {
    case BUILT:
        build(context);
        outcome = BUILT;
        break;
    case BUILD_UNKNOWN:
        outcome = BUILD_UNKNOWN;
        break;
    default:
        outcome = BUILD_FAILED;
        break;
    }

    graph->escape = outer;
    graph_attribute(graph, &attribution);
    if (!outer) {
        arena_destroy(graph->scratch);
        graph->scratch = NULL;
    }
    return outcome;
}

void graph_escape(Graph *graph, Outcome outcome) {
    assert(graph->escape && outcome != BUILT); /* only inside graph_try */
    longjmp(*graph->escape, (int)outcome);
}

void graph_ask_for_constant(Graph *graph, gp_value *value) {
    if (!graph->asked_for || !(value->depends & VARYING))
        return;
    PUSH(graph->arena, *graph->asked_for, value->actual);
    graph_escape(graph, BUILD_UNKNOWN);
}

GP_PRINTF(2, 0) static const char *in_context(Graph *graph, const char *format, va_list arguments) {
    const char *message = text_format_list(graph->scratch, format, arguments);
    return graph->op_name ? gp_printf(graph, "%s: %s", graph->op_name, message) : message;
}

void gp_fail(gp_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_mistake(graph->diagnostics, graph->where, "%s", in_context(graph, format, arguments));
    va_end(arguments);
    graph_escape(graph, BUILD_FAILED);
}

void graph_remark(Graph *graph, Remark remark, bool keep) {
    if (remark.is_warning)
        report_warning(graph->diagnostics, graph->where, "%s", remark.text);
    else
        report_finding(graph->diagnostics, remark.text);
    if (keep)
        PUSH(graph->arena, graph->remarks, remark);
}

void gp_warn(gp_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = graph_intern_text(graph, in_context(graph, format, arguments));
    va_end(arguments);
    graph_remark(graph, (Remark){text, true}, graph->op_name != NULL);
}

void gp_refuse_guess(gp_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *doubt = text_format_list(graph->scratch, format, arguments);
    va_end(arguments);
    if (!graph->guesses)
        gp_fail(graph, "%s", doubt);
    gp_warn(graph, "%s (it is read as the stored run read it)", doubt);
}

bool gp_repeats_guesses(const gp_graph *graph) {
    return graph->guesses;
}

void gp_note(gp_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *note = text_format_list(graph->scratch, format, arguments);
    va_end(arguments);
    graph_remark(graph, (Remark){graph_intern_text(graph, note), false}, graph->op_name != NULL);
}

void *gp_allocate(gp_graph *graph, size_t bytes) {
    return arena_alloc(graph->scratch, bytes);
}

const char *gp_printf(gp_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_format_list(graph->scratch, format, arguments);
    va_end(arguments);
    return text;
}

const char *gp_shape_text(const gp_value *value) {
    return type_shape_text(gp_owner(value)->scratch, &value->type);
}

const gp_type *gp_type_of(const gp_value *value) {
    return &value->type;
}

gp_graph *gp_owner(const gp_value *value) {
    return value->node->graph;
}

gp_dtype gp_precision(const gp_graph *graph) {
    return graph->precision;
}

const void *graph_intern(Graph *graph, const void *detail, size_t bytes) {
    return table_entry(&graph->details, detail, bytes)->key;
}

const char *graph_intern_text(Graph *graph, const char *text) {
    return graph_intern(graph, text, strlen(text));
}

/* `typed` is the result, for nodes whose key does not imply it. */
static TableEntry *find_entry(Graph *graph, Table *table, NodeKey key, const Result *typed) {
    uint64_t few[64];
    int rank = typed ? typed->type.rank : 0;
    int count = 0;
    uint64_t *words = 4 + rank + key.input_count <= COUNT_OF(few)
                          ? few
                          : NEW_ARRAY(graph->scratch, uint64_t, 4 + rank + key.input_count);
    words[count++] = key.kind | rank << 8 | (typed ? typed->type.dtype << 16 | typed->weak << 24 : 0);
    words[count++] = (uint64_t)key.code;
    words[count++] = (uintptr_t)key.detail;
    words[count++] = (uintptr_t)key.op;
    for (int axis = 0; axis < rank; axis++)
        words[count++] = (uint64_t)typed->type.shape[axis];
    for (int i = 0; i < key.input_count; i++)
        words[count++] = (uintptr_t)key.inputs[i];
    return table_entry(table, words, (size_t)count * sizeof *words);
}

bool node_is_simple_arithmetic(const Node *node) {
    if (node->kind != NODE_FUNCTION)
        return node_is_elementwise(node) && node->kind != NODE_TAKE && node->kind != NODE_CHECK_INDEX;
    gp_function function = (gp_function)node->code;
    if (function == GP_FLOOR_DIVIDE || function == GP_MOD)
        return !gp_is_inexact(node->outputs->type.dtype);
    return function <= GP_SQRT || (function >= GP_FLOOR && function <= GP_DIVIDE) ||
           (function >= GP_MINIMUM && function <= GP_OR);
}

static int inline_cost(const Node *node) {
    if (node->kind == NODE_IOTA)
        return 1;
    if (node->kind == NODE_VIEW && gp_size(&node->outputs->type) > gp_size(&node->inputs[0]->type))
        return 1;
    if (node->kind != NODE_VIEW && !node_is_simple_arithmetic(node))
        return 0;
    int cost = 1;
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]->actual->inline_cost)
            return 0;
        cost += node->inputs[i]->actual->inline_cost;
    }
    return cost <= MOST_INLINE_COST ? cost : 0;
}

/* Works out what a value that is really computed inherits from its node's inputs. */
static void inherit(gp_value *value) {
    enum { LARGEST_SETTING = 64 }; /* smaller literals are shared by unrelated nodes */
    static const uint8_t of_slot[] = {
        [SLOT_VARIABLE] = ON_VARIABLE, [SLOT_START] = ON_START,       [SLOT_STEP] = ON_STEP,      [SLOT_ITEM] = ON_ITEM,
        [SLOT_LOOP] = ON_VARIABLE,     [SLOT_ARGUMENT] = ON_VARIABLE, [SLOT_NUMBER] = ON_VARIABLE};
    const Node *node = value->node;
    value->depends = node->kind == NODE_SLOT ? of_slot[slot_of(value)->kind] : 0;
    if (node->kind == NODE_READ || node->kind == NODE_FILE_GATHER) /* a FileGather starts with its FileWindow */
        value->depends = ((const FileWindow *)node->detail)->source->is_computed ? ON_START : 0;
    value->on_host = node->kind != NODE_SLOT && (node->op ? node->op->host_evaluable : !node_is_kernel(node)) &&
                     gp_size(&value->type) <= LARGEST_ON_HOST;
    value->stage_local =
        node->kind == NODE_LITERAL && node->graph->knows_variables && gp_size(&value->type) > LARGEST_SETTING;
    value->inline_cost = inline_cost(node);
    value->count_bound = counts_bound(value);
    for (int i = 0; i < node->input_count; i++) {
        assert(node->inputs[i] || node->kind == NODE_BACKWARD);
        if (!node->inputs[i])
            continue;
        assert(node->inputs[i]->node->id < node->id); /* ids are a topological order */
        gp_value *input = node->inputs[i]->actual;
        assert(input->actual == input);
        value->depends |= input->depends;
        value->on_host &= input->on_host;
        value->stage_local |= input->stage_local;
        input->uses += value == node->outputs;
    }
}

static TableEntry *computation_of(Graph *graph, const Node *node) {
    gp_value **actuals = NEW_ARRAY(graph->scratch, gp_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        actuals[i] = node->inputs[i] ? node->inputs[i]->actual : NULL;
    const NodeKey key = {node->kind, node->code, node->detail, node->op, actuals, node->input_count};
    return find_entry(graph, &graph->computed, key, &(Result){node->outputs->type, node->outputs->weak});
}

/* An earlier node that computes the same as the newest, or NULL. Copies would otherwise double the work that follows
 * them. Graphs without copies never ask, and so have no index to pay for. */
static const Node *find_twin(Graph *graph) {
    for (; graph->indexed < graph->nodes.count - 1; graph->indexed++) {
        Node *node = graph->nodes.items[graph->indexed];
        TableEntry *entry =
            node->input_count > 0 && node->outputs->actual == node->outputs ? computation_of(graph, node) : NULL;
        if (entry && !entry->value)
            entry->value = node;
    }
    return computation_of(graph, LAST(graph->nodes))->value;
}

static Node *create_node(Graph *graph, NodeKey key, const Result *results, int count) {
    for (int i = 0; i < count; i++)
        if (!type_within_limits(&results[i].type))
            gp_fail(graph, "a tensor of shape %s is beyond the limit of 2^40 elements, or has a negative length",
                    type_shape_text(graph->scratch, &results[i].type));
    Node *node = NEW_WITH(
        graph->arena, Node, .kind = key.kind, .id = graph->nodes.count, .input_count = key.input_count,
        .output_count = count, .code = key.code, .detail = key.detail, .op = key.op,
        .inputs = arena_copy(graph->arena, key.inputs, (size_t)key.input_count * sizeof(void *)),
        .outputs = NEW_ARRAY(graph->arena, gp_value, count), .graph = graph, .where = graph->where,
        .label = graph->label, .origin = graph->origin ? graph->origin : graph->op_name, .backward = graph->backward);
    PUSH(graph->arena, graph->nodes, node);
    bool named = key.kind == NODE_IDENTITY;
    graph->has_copies |= named && key.code >= IDENTITY_ARGUMENT;
    for (int i = 0; i < key.input_count; i++)
        named |= key.inputs[i] && key.inputs[i]->named;
    for (int i = 0; i < count; i++) {
        const gp_type *type = &results[i].type;
        node->outputs[i] = (gp_value){.type = type_make(type->dtype, type->rank, type->shape),
                                      .node = node,
                                      .same_as = results[i].same_as,
                                      .id = graph->values.count,
                                      .weak = results[i].weak,
                                      .named = named};
        PUSH(graph->arena, graph->values, &node->outputs[i]);
    }
    const Node *twin = graph->has_copies && key.input_count > 0 && !results->same_as ? find_twin(graph) : NULL;
    for (gp_value *value = node->outputs; value < node->outputs + count; value++) {
        const gp_value *equal = value->same_as || !twin ? value->same_as : &twin->outputs[value - node->outputs];
        value->actual = equal ? equal->actual : value;
        if (equal)
            value->depends = equal->depends;
        else
            inherit(value);
    }
    return node;
}

gp_value *graph_primitive(Graph *graph, NodeKey key, const Result *result) {
    assert(!key.op);
    TableEntry *entry = find_entry(graph, &graph->interned, key, result);
    if (!entry->value)
        entry->value = create_node(graph, key, result, 1);
    return ((Node *)entry->value)->outputs;
}

Node *graph_find(Graph *graph, NodeKey key) {
    return find_entry(graph, &graph->interned, key, NULL)->value;
}

Node *graph_add(Graph *graph, NodeKey key, const Result *results, int count) {
    assert(key.op);
    TableEntry *entry = find_entry(graph, &graph->interned, key, NULL);
    if (!entry->value)
        entry->value = create_node(graph, key, results, count);
    return entry->value;
}

const char *node_operation(const Node *node) {
    static const char *const kinds[] = {[NODE_LITERAL] = "constant", [NODE_SLOT] = "variable",
                                        [NODE_READ] = "read",        [NODE_FILE_GATHER] = "read",
                                        [NODE_IOTA] = "arange",      [NODE_CAST] = "astype",
                                        [NODE_SELECT] = "where",     [NODE_CHECK_INDEX] = "check_index",
                                        [NODE_COMPLEX] = "complex",  [NODE_TAKE] = "take",
                                        [NODE_VIEW] = "view",        [NODE_RESHAPE] = "reshape",
                                        [NODE_NOTICE] = "notice",    [NODE_COLLECT] = "collect",
                                        [NODE_IDENTITY] = "same",    [NODE_COLLECTED] = "collect",
                                        [NODE_EMBED] = "embed",      [NODE_SOLUTION] = "solve"};
    static const char *const reductions[] = {[GP_SUM] = "sum", [GP_MIN] = "min", [GP_MAX] = "max"};
    switch (node->kind) {
    case NODE_FUNCTION:
        return SCALAR_FUNCTION[node->code].name;
    case NODE_PART:
        return node->code ? "imag" : "real";
    case NODE_REDUCE:
        return reductions[(Reduce){.code = node->code}.reduction];
    case NODE_CALL:
    case NODE_BACKWARD:
    case NODE_DERIVATIVE:
        return node->op->name;
    default:
        return kinds[node->kind];
    }
}
