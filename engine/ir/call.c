#include "ir/call.h"

#include "core/type.h"

#include <assert.h>

int op_parameter_count(const gp_op *op) {
    int count = 0;
    while (op->parameters[count].name)
        count++;
    return count;
}

int op_output_count(const gp_op *op) {
    int count = !op->outputs;
    while (op->outputs && op->outputs[count].name)
        count++;
    return count;
}

const char *op_output_name(const gp_op *op, int output) {
    return op->outputs ? op->outputs[output].name : "result";
}

int call_parameter_of(const Node *call, int input) {
    assert(call->op);
    const Bound *bound = call->detail;
    for (int p = 0; call->op->parameters[p].name; p++)
        if (parameter_is_port(&call->op->parameters[p]) && input >= bound[p].first &&
            input < bound[p].first + bound[p].count)
            return p;
    return -1;
}

bool op_name_is_derivative(const char *name) {
    return text_find((const char *const[]){"grad", "vjp", "jvp", NULL}, name) >= 0;
}

const gp_parameter *call_port_of(const Node *call, int input) {
    return &call->op->parameters[call_parameter_of(call, input)];
}

const Backward *call_backward_detail(const Node *call, const bool *wanted, int count) {
    const size_t bytes = sizeof(Backward) + (size_t)count;
    Backward *backward = arena_alloc(call->graph->scratch, bytes);
    backward->forward = call;
    memcpy(backward->wanted, wanted, (size_t)count);
    return graph_intern(call->graph, backward, bytes);
}

gp_call call_of_node(const Node *node) {
    assert(node->kind == NODE_CALL || node->kind == NODE_BACKWARD);
    const Backward *backward = node->kind == NODE_BACKWARD ? node->detail : NULL;
    const Node *call = backward ? backward->forward : node;
    return (gp_call){.graph = call->graph,
                     .op = call->op,
                     .bound = call->detail,
                     .inputs = call->inputs,
                     .input_count = call->input_count,
                     .output_count = call->output_count,
                     .outputs = call->outputs,
                     .wanted = backward ? backward->wanted : NULL,
                     .backward = backward ? node : NULL};
}

gp_graph *gp_graph_of(const gp_call *call) {
    return call->graph;
}

const gp_op *gp_op_of(const gp_call *call) {
    return call->op;
}

bool gp_given(const gp_call *call, int parameter) {
    return call->bound[parameter].count >= 0;
}

int gp_count(const gp_call *call, int parameter) {
    return gp_given(call, parameter) ? call->bound[parameter].count : 0;
}

gp_value *gp_port_at(const gp_call *call, int parameter, int index) {
    return call->inputs[call->bound[parameter].first + index];
}

int64_t gp_integer_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].integer;
}

double gp_real_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].real;
}

const int64_t *gp_integers_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].integers;
}

const char *gp_text_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].text;
}

const double *gp_reals_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].reals;
}

const char *const *gp_texts_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].texts;
}

gp_file *gp_input_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].input;
}

gp_file *const *gp_inputs_setting(const gp_call *call, int parameter) {
    return call->bound[parameter].inputs;
}

gp_value *gp_random_key(const gp_call *call) {
    assert(call->op->random);
    return call->inputs[call->input_count - 1];
}

void gp_set_result(gp_call *call, int output, gp_value *value) {
    assert(output >= 0 && output < call->output_count);
    call->results[output] = (Result){value->type, value->weak, value};
}

void gp_set_type(gp_call *call, int output, const gp_type *type) {
    assert(output >= 0 && output < call->output_count);
    bool weak = call->op->host_evaluable;
    for (int i = 0; i < call->input_count; i++)
        weak &= call->inputs[i]->weak;
    call->results[output] = (Result){*type, weak, NULL};
}

gp_value *gp_result(const gp_call *call, int output) {
    return &call->outputs[output];
}

gp_value *gp_cotangent(const gp_call *call, int output) {
    call->heeded[output] = true;
    return call->cotangents[output];
}

void gp_set_decomposition(gp_call *call, void (*decompose)(gp_call *call)) {
    call->second_order.decompose = decompose;
}

void gp_set_tangent(gp_call *call, void (*tangent)(gp_call *call)) {
    call->second_order.tangent = tangent;
}

void gp_set_second_tangent(gp_call *call, void (*second_tangent)(gp_call *call)) {
    call->second_order.second_tangent = second_tangent;
}

gp_value *gp_direction(const gp_call *call, int parameter, int index) {
    return index < gp_count(call, parameter) ? call->directions[0][call->bound[parameter].first + index] : NULL;
}

gp_value *gp_second_direction(const gp_call *call, int parameter, int index) {
    return index < gp_count(call, parameter) ? call->directions[1][call->bound[parameter].first + index] : NULL;
}

void gp_set_gradient(gp_call *call, int parameter, int index, gp_value *value) {
    call->gradients[call->bound[parameter].first + index] = value;
}

bool gp_wanted(const gp_call *call, int parameter) {
    bool wanted = false;
    for (int i = 0; call->wanted && i < gp_count(call, parameter); i++)
        wanted |= call->wanted[call->bound[parameter].first + i];
    return wanted;
}

bool gp_is_backward(const gp_call *call) {
    return call->wanted != NULL;
}

const gp_stream *gp_stream_of(const gp_call *call) {
    return call->stream;
}

int64_t gp_merged_elements(const gp_call *call) {
    return call->merged_elements;
}

void *gp_workspace(const gp_call *call) {
    return call->workspace;
}

void *gp_port_data(const gp_call *call, int parameter, int index) {
    return index < gp_count(call, parameter) ? call->data[call->bound[parameter].first + index] : NULL;
}

const void *gp_written_row(const gp_call *call, int64_t row) {
    const gp_type *type = &gp_port(call, 0)->type;
    return call->row_of ? call->row_of(call->rows, row)
                        : (char *)gp_port_data(call, 0, 0) + row * (type_bytes(type) / type->shape[0]);
}

void *gp_output_data(const gp_call *call, int output) {
    const Node *backward = call->backward;
    if (backward && call->op->backward_gives_outputs)
        return call->data[backward->input_count + backward->output_count - call->output_count + output];
    return call->data[call->input_count + output];
}

const void *gp_cotangent_data(const gp_call *call, int output) {
    return call->backward ? call->data[call->input_count + call->output_count + output] : NULL;
}

void *gp_gradient_data(const gp_call *call, int parameter, int index) {
    int input = call->bound[parameter].first + index;
    if (!call->backward || index >= gp_count(call, parameter) || !call->wanted[input])
        return NULL;
    int place = call->backward->input_count;
    for (int i = 0; i < input; i++)
        place += call->wanted[i];
    return call->data[place];
}

bool gp_accumulating(const gp_call *call, int parameter) {
    return call->backward &&
           call->backward->inputs[call->input_count + 2 * call->output_count + call->bound[parameter].first];
}

/* A gp_file starts with its name, which is all that the graph knows of one. */
const char *gp_file_name(const gp_file *file) {
    return *(const char *const *)file;
}
