#include "ir/leaves.h"

#include "core/type.h"
#include "ir/layout.h"

gp_value *graph_literal(Graph *graph, const gp_type *type, const void *data, bool weak) {
    NodeKey key = {NODE_LITERAL, .detail = graph_intern(graph, data, (size_t)type_bytes(type))};
    return graph_primitive(graph, key, &(Result){*type, weak});
}

const void *literal_data(const gp_value *value) {
    const Node *node = value->actual->node;
    return node->kind == NODE_LITERAL ? node->detail : NULL;
}

gp_value *gp_literal(gp_graph *graph, const gp_type *type, const void *data) {
    return graph_literal(graph, type, data, false);
}

gp_value *gp_number(gp_graph *graph, double value) {
    return graph_literal(graph, &(gp_type){GP_FLOAT64}, &value, true);
}

gp_value *gp_integer(gp_graph *graph, int64_t value) {
    return graph_literal(graph, &(gp_type){GP_INT64}, &value, true);
}

gp_value *gp_integers(gp_graph *graph, const int64_t *values, int count) {
    return graph_literal(graph, &(gp_type){GP_INT64, 1, {count}}, values, true);
}

gp_value *gp_full(gp_graph *graph, const gp_type *type, double value) {
    return gp_broadcast(gp_cast(gp_number(graph, value), type->dtype), type->rank, type->shape);
}

gp_value *gp_positions(gp_graph *graph, const gp_type *type, int axis) {
    gp_value *iota = graph_primitive(graph, (NodeKey){NODE_IOTA}, &(Result){{type->dtype, 1, {type->shape[axis]}}});
    return graph_view(iota, type->rank, type->shape, &(AxisMap){axis, 0, 1});
}

gp_value *graph_slot_as(Graph *graph, Slot slot, const gp_type *type, bool weak) {
    NodeKey key = {NODE_SLOT, .detail = graph_intern(graph, &slot, sizeof slot)};
    return graph_primitive(graph, key, &(Result){*type, weak});
}

gp_value *graph_slot(Graph *graph, SlotKind kind, int index, const gp_type *type, bool weak) {
    return graph_slot_as(graph, (Slot){(int32_t)kind, index}, type, weak);
}

gp_value *graph_read(Graph *graph, const Readable *source) {
    const FileWindow reading = {source, window_of_all(&source->type)};
    NodeKey key = {NODE_READ, .detail = graph_intern(graph, &reading, sizeof reading)};
    return graph_primitive(graph, key, &(Result){source->type});
}

const void *gp_known(gp_value *constant) {
    Graph *graph = gp_owner(constant);
    const void *data = literal_data(constant);
    if (data)
        return data;
    graph_ask_for_constant(graph, constant);
    if (constant->depends & ON_ITEM)
        gp_fail(graph, "a constant is needed here, but this depends on 'item'");
    if (constant->depends & VARYING)
        gp_fail(graph,
                "a constant is needed here, but this depends on %s; at_start(...) gives its value when the stage began",
                constant->depends & ON_VARIABLE ? "a variable" : "the step");
    graph->knows_variables |= constant->depends || constant->actual->stage_local;
    Outcome outcome = graph->evaluate(graph->evaluator, constant->actual, &data);
    if (outcome != BUILT)
        graph_escape(graph, outcome);
    return data;
}

gp_value *graph_identity(gp_value *x, IdentityKind kind, const char *name) {
    Graph *graph = gp_owner(x);
    NodeKey key = {NODE_IDENTITY, kind, name ? graph_intern_text(graph, name) : NULL, NULL, &x, 1};
    return graph_primitive(graph, key, &(Result){x->type, x->weak, x});
}

gp_value *graph_distinct(gp_value *x, int newest, int number) {
    return graph_identity(x, IDENTITY_DISTINCT, gp_printf(gp_owner(x), "%d after %d", number, newest));
}

gp_value *gp_detach(gp_value *x) {
    return graph_identity(x, IDENTITY_DETACHED, NULL);
}

gp_value *gp_notice(gp_value *x, gp_value *count, gp_severity severity, const char *text) {
    Graph *graph = gp_owner(x);
    gp_value *inputs[] = {x, gp_cast(count, GP_INT64)};
    if (graph->op_name && severity != GP_NOTE)
        text = gp_printf(graph, "%s: %s", graph->op_name, text);
    NodeKey key = {NODE_NOTICE, severity, graph_intern_text(graph, text), NULL, inputs, 2};
    return graph_primitive(graph, key, &(Result){x->type, x->weak});
}
