#include "autodiff/second_order.h"

#include "autodiff/backward.h"
#include "autodiff/gradient.h"
#include "ir/bind.h"
#include "ir/call.h"
#include "ir/leaves.h"

#include <assert.h>

/* Which part of <g, J h> or <g, H[h, k]> a derivative node leaves open. */
typedef enum { TANGENT, SECOND_TANGENT, CURVATURE } Opening;

/* A derivative node's inputs are the call's, and then these. g is by output and the others by input; NULL is 0. */
typedef struct {
    const Node *call;
    gp_value *const *g, *const *h, *const *k;
} Operands;

static gp_value **no_values(const Node *call, int count) {
    return NEW_ARRAY(call->graph->scratch, gp_value *, count);
}

static bool any_of(const bool *flags, int count) {
    return memchr(flags, true, (size_t)count) != NULL;
}

static int newest_of(gp_value *const *values, int count, int newest) {
    for (int i = 0; values && i < count; i++)
        newest = values[i] ? MAX(values[i]->id, newest) : newest;
    return newest;
}

/* The inputs, with copies for the chosen ones, so that gradients by them are partial ones. */
static gp_value **set_apart(const Node *call, gp_value *const *inputs, const bool *chosen, int newest) {
    gp_value **apart = no_values(call, call->input_count);
    for (int i = 0; i < call->input_count; i++)
        apart[i] = chosen[i] ? graph_distinct(inputs[i], newest, i) : inputs[i];
    return apart;
}

static gp_value **only(const Node *call, gp_value *const *inputs, const bool *chosen) {
    gp_value **kept = no_values(call, call->input_count);
    for (int i = 0; i < call->input_count; i++)
        kept[i] = chosen[i] ? inputs[i] : NULL;
    return kept;
}

static const bool *given(const Node *call, gp_value *const *directions) {
    bool *moves = NEW_ARRAY(call->graph->scratch, bool, call->input_count);
    for (int i = 0; i < call->input_count; i++)
        moves[i] = directions[i] != NULL;
    return moves;
}

/* What one of the op's callbacks gives for each output, with these inputs in place of the call's. */
static gp_value **results_of(void (*callback)(gp_call *), Operands o, gp_value **inputs) {
    gp_call call = call_of_node(o.call);
    call.inputs = inputs;
    call.directions[0] = o.h;
    call.directions[1] = o.k;
    call.results = NEW_ARRAY(call.graph->scratch, Result, call.output_count);
    callback(&call);
    gp_value **values = no_values(o.call, call.output_count);
    for (int i = 0; i < call.output_count; i++)
        values[i] = call.results[i].same_as;
    return values;
}

void gp_tangent_of_linear(gp_call *call) {
    gp_value **inputs = arena_copy(call->graph->scratch, call->inputs, (size_t)call->input_count * sizeof(void *));
    for (int i = 0; i < call->input_count; i++) {
        if (!call->directions[0][i])
            continue;
        inputs[i] = call->directions[0][i];
        gp_value *terms = call_with_inputs(call, inputs)->outputs;
        inputs[i] = call->inputs[i];
        for (int j = 0; j < call->output_count; j++) {
            gp_value *sum = call->results[j].same_as;
            if (!op_output_is_hidden(call->op, j))
                gp_set_result(call, j, sum ? gp_add(sum, &terms[j]) : &terms[j]);
        }
    }
}

static gp_value **tangents_by_decomposition(Operands o, gp_value **inputs) {
    const Node *call = o.call;
    gp_value **apart = set_apart(call, inputs, given(call, o.h), newest_of(inputs, call->input_count, 0));
    gp_value **tangents = no_values(call, call->output_count);
    graph_jvp(results_of(call->second_order->decompose, o, apart), call->output_count, apart, o.h, call->input_count,
              tangents);
    return tangents;
}

static bool only_linear_ports_move(Operands o) {
    bool linear = true;
    for (int i = 0; i < o.call->input_count; i++)
        linear &= !o.h[i] || call_port_of(o.call, i)->linear;
    return linear;
}

/* Replaces the values, which are by output or by input as `opening` says, by those of a derivative node. */
static void enclose(Operands o, Opening opening, gp_value **values) {
    const Node *call = o.call;
    Graph *graph = call->graph;
    const int ins = call->input_count;
    const int outs = call->output_count;
    gp_value **inputs = no_values(call, 3 * ins + outs);
    Result *results = NEW_ARRAY(graph->scratch, Result, ins + outs);
    bool *present = NEW_ARRAY(graph->scratch, bool, ins + outs);
    int count = 0;
    for (int i = 0; i < ins; i++) {
        inputs[i] = call->inputs[i];
        inputs[ins + outs + i] = o.h[i];
        inputs[2 * ins + outs + i] = o.k ? o.k[i] : NULL;
    }
    for (int j = 0; opening == CURVATURE && j < outs; j++)
        inputs[ins + j] = o.g[j];
    for (int i = 0; i < (opening == CURVATURE ? ins : outs); i++)
        if ((present[i] = values[i] != NULL))
            results[count++] = (Result){values[i]->type, values[i]->weak, values[i]};
    if (count == 0)
        return;
    const Backward *detail = call_backward_detail(call, present, ins + outs);
    NodeKey key = {NODE_DERIVATIVE, opening, detail, call->op, inputs, 3 * ins + outs};
    gp_value *output = graph_add(graph, key, results, count)->outputs;
    for (int i = 0; i < ins + outs; i++)
        if (present[i])
            values[i] = output++;
}

/* J h by output, and by `wanted` input the gradient of <g, J h>. Either may be NULL, if it is not asked for. */
static void along(Operands o, const bool *wanted, gp_value **tangents, gp_value **curvatures) {
    const Node *call = o.call;
    const int ins = call->input_count;
    const int outs = call->output_count;
    const int newest = newest_of(o.g, outs, newest_of(o.h, ins, call->outputs->id));
    gp_value **apart = set_apart(call, call->inputs, wanted, newest);
    const SecondOrder *rules = call->second_order;
    assert(rules->tangent || rules->decompose);
    const bool is_linear = rules->tangent && only_linear_ports_move(o);
    const bool is_kernel = !is_linear && !rules->decompose; /* the others can be differentiated as they stand */
    gp_value **moved =
        is_linear || is_kernel ? results_of(rules->tangent, o, apart) : tangents_by_decomposition(o, apart);
    if (curvatures)
        graph_vjp(moved, o.g, outs, only(call, apart, wanted), ins, curvatures);
    if (tangents)
        memcpy(tangents, moved, (size_t)outs * sizeof(void *));
    if (curvatures && is_kernel)
        enclose(o, CURVATURE, curvatures);
    if (tangents && is_kernel)
        enclose(o, TANGENT, tangents);
}

static void curvatures_along(const Node *call, gp_value *const *g, gp_value *const *h, const bool *wanted,
                             gp_value **curvatures) {
    if (any_of(wanted, call->input_count))
        along((Operands){call, g, h}, wanted, NULL, curvatures);
}

/* Of an op that gives one real number, H[h, k] is the product of k and a curvature. */
static gp_value *second_tangent_of_scalar(Operands o) {
    const Node *call = o.call;
    gp_value **ones = no_values(call, call->output_count);
    gp_value **curvatures = no_values(call, call->input_count);
    ones[0] = gp_full(call->graph, &call->outputs->type, 1);
    curvatures_along(call, ones, o.h, given(call, o.k), curvatures);
    gp_value *sum = gp_full(call->graph, &call->outputs->type, 0);
    for (int i = 0; i < call->input_count; i++)
        if (curvatures[i])
            sum = gp_add(sum,
                         gp_reduce(GP_SUM, gp_real(gp_multiply(gp_conj(o.k[i]), curvatures[i])), GP_ALL_AXES, false));
    return sum;
}

static bool gives_one_real(const Node *call) {
    bool one = gp_size(&call->outputs->type) == 1 && !gp_is_complex(call->outputs->type.dtype);
    for (int j = 1; j < call->output_count; j++)
        one &= op_output_is_hidden(call->op, j);
    return one;
}

static bool second_tangents(Operands o, gp_value **tangents) {
    const Node *call = o.call;
    if (call->second_order->second_tangent) {
        gp_value **results = results_of(call->second_order->second_tangent, o, call->inputs);
        memcpy(tangents, results, (size_t)call->output_count * sizeof(void *));
        enclose(o, SECOND_TANGENT, tangents);
    } else if (gives_one_real(call)) {
        tangents[0] = second_tangent_of_scalar(o);
    }
    return call->second_order->second_tangent || gives_one_real(call);
}

/* A node has outputs only for some inputs or outputs of its call. This puts their cotangents in those places. */
static gp_value **spread_out(const Node *node, gp_value *const *cotangents, int count) {
    const Backward *detail = node->detail;
    gp_value **spread = no_values(node, count);
    for (int i = 0; i < count; i++)
        if (detail->wanted[i])
            spread[i] = *cotangents++;
    return spread;
}

static bool through_backward(const Node *node, gp_value *const *cotangents, const bool *active, gp_value **gradients) {
    const Node *call = ((const Backward *)node->detail)->forward;
    const int ins = call->input_count;
    const int outs = call->output_count;
    gp_value **h = spread_out(node, cotangents, ins);
    memcpy(gradients + ins + 2 * (size_t)outs, h, (size_t)ins * sizeof(void *)); /* of what the kernel adds to */
    if (!any_of(active, ins) && !any_of(active + ins + outs, outs))
        return true;
    if (call->second_order)
        along((Operands){call, node->inputs + ins + outs, h}, active, gradients + ins + outs, gradients);
    return call->second_order != NULL;
}

static bool through_derivative(const Node *node, gp_value *const *cotangents, const bool *active,
                               gp_value **gradients) {
    const Node *call = ((const Backward *)node->detail)->forward;
    const int ins = call->input_count;
    const int outs = call->output_count;
    const int at_g = ins;
    const int at_h = at_g + outs;
    const int at_k = at_h + ins;
    gp_value **open = spread_out(node, cotangents, node->code == CURVATURE ? ins : outs);
    Operands o = {call, node->code == CURVATURE ? node->inputs + at_g : open, node->inputs + at_h,
                  node->code == CURVATURE ? open : node->inputs + at_k};
    if (node->code == TANGENT) {
        curvatures_along(call, o.g, o.h, active, gradients);
        if (any_of(active + at_h, ins))
            backward_schedule(call, backward_fill_cotangents(call, open), active + at_h, NULL, gradients + at_h);
        return true;
    }
    if (any_of(active, ins))
        return false;
    curvatures_along(call, o.g, o.k, active + at_h, gradients + at_h);
    curvatures_along(call, o.g, o.h, active + at_k, gradients + at_k);
    return !any_of(active + at_g, outs) || second_tangents(o, gradients + at_g);
}

bool second_order_gradients(const Node *node, gp_value *const *cotangents, const bool *active, gp_value **gradients) {
    return (node->kind == NODE_BACKWARD ? through_backward : through_derivative)(node, cotangents, active, gradients);
}
