#include "autodiff/backward.h"

#include "ir/call.h"

#include <assert.h>

gp_value **backward_fill_cotangents(const Node *call, gp_value **cotangents) {
    for (int j = 0; j < call->output_count; j++)
        if (!cotangents[j] && gp_is_inexact(call->outputs[j].type.dtype) && !op_output_is_hidden(call->op, j))
            cotangents[j] = gp_full(call->graph, &call->outputs[j].type, 0);
    return cotangents;
}

void backward_schedule(const Node *call, gp_value *const *cotangents, const bool *wanted, gp_value *const *sums,
                       gp_value **gradients) {
    assert(call->op->backward);
    Graph *graph = call->graph;
    const gp_op *op = call->op;
    const int ins = call->input_count;
    const int outs = call->output_count;
    int wanted_count = 0;
    int count = 0;
    gp_value **inputs = NEW_ARRAY(graph->scratch, gp_value *, 2 * (ins + outs));
    Result *results = NEW_ARRAY(graph->scratch, Result, ins + outs);
    for (int i = 0; i < ins; i++)
        wanted_count += wanted[i];
    for (int i = 0; i < ins; i++) {
        inputs[i] = call_port_of(call, i)->linear && wanted_count == wanted[i] ? NULL : call->inputs[i];
        inputs[ins + 2 * outs + i] = sums ? sums[i] : NULL;
        if (wanted[i])
            results[count++].type = call->inputs[i]->type;
    }
    for (int i = 0; i < outs; i++) {
        inputs[ins + i] = op->outputs && op->outputs[i].saved ? &call->outputs[i] : NULL;
        inputs[ins + outs + i] = cotangents[i];
        if (op->backward_gives_outputs)
            results[count++].type = call->outputs[i].type;
    }

    NodeKey key = {NODE_BACKWARD, 0, call_backward_detail(call, wanted, ins), op, inputs, 2 * (ins + outs)};
    gp_value *gradient = graph_add(graph, key, results, count)->outputs;
    for (int i = 0; i < ins; i++)
        if (wanted[i])
            gradients[i] = gradient++;
}
