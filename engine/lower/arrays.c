/* Inputs and outputs in the memory of a program that embeds the engine. */
#include "io/fingerprint.h"
#include "io/memory_array.h"
#include "store/checkpoint.h"
#include "store/outputs.h"

static const char *flaw_of(const Job *job, const gp_array *array) {
    const Definition *input = table_get(&job->recipe->names.by_name, array->name, strlen(array->name));
    for (size_t length = strlen(array->name); !input && length > 0; length--)
        input = array->name[length - 1] == '.' ? table_get(&job->recipe->names.by_name, array->name, length - 1) : NULL;
    if (!input || input->kind != DEFINES_INPUT)
        return "names no input of the recipe";
    if (array->dtype > GP_COMPLEX128 || array->rank < 0 || array->rank > GP_MAX_RANK || (array->rank && !array->shape))
        return "has no valid dtype, rank and shape";
    const gp_type type = type_make(array->dtype, array->rank, array->shape);
    return !type_within_limits(&type)       ? "has a shape beyond the limits"
           : gp_size(&type) && !array->data ? "has no data"
                                            : NULL;
}

bool arrays_open(Job *job) {
    for (const gp_array *array = job->request->inputs; array && array->name; array++) {
        const char *flaw = flaw_of(job, array);
        if (flaw) {
            report_mistake(job->diagnostics, NOWHERE, "the array '%s' %s", array->name, flaw);
            return false;
        }
        PUSH(job->arena, job->arrays, memory_array(job->arena, array));
    }
    return true;
}

/* As from a file, floats take the run's precision unless the input has a dtype. */
static Term term_of_array(Run *run, const InputSpec *spec, int index) {
    Graph *graph = run->graph;
    const Readable *array = run->job->arrays.items[index];
    gp_dtype dtype = array->type.dtype;
    if (!lower_dtype(run, spec->dtype, &dtype) && gp_is_inexact(dtype))
        dtype = gp_is_complex(dtype) ? gp_complex_dtype(graph->precision) : graph->precision;
    if (gp_is_complex(array->type.dtype) && !gp_is_complex(dtype))
        gp_fail(graph, "the array '%s' is complex, and cannot be read as %s", array->name, DTYPE_NAMES[dtype]);
    return term_of(gp_cast(graph_read(graph, array), dtype));
}

bool arrays_replace(Run *run, const Definition *input, Term *term) {
    const int count = run->job->arrays.count;
    const size_t length = strlen(input->name);
    *term = (Term){TERM_RECORD, .items = NEW_ARRAY(run->terms, Term, count),
                   .names = NEW_ARRAY(run->terms, const char *, count)};
    for (int i = 0; i < count; i++) {
        const char *name = run->job->arrays.items[i]->name;
        if (text_equal(name, input->name)) {
            *term = term_of_array(run, &input->input, i);
            return true;
        }
        if (strncmp(name, input->name, length) == 0 && name[length] == '.')
            term->names[term->count] = name + length + 1,
            term->items[term->count++] = term_of_array(run, &input->input, i);
    }
    return term->count > 0;
}

void arrays_add_facts(Arena *arena, const Job *job, Facts *inputs) {
    for (int i = 0; i < job->arrays.count; i++) {
        const gp_array *array = &job->request->inputs[i];
        const int64_t bytes = type_bytes(&job->arrays.items[i]->type);
        PUSH(arena, *inputs,
             (Fact){text_format(arena, "array:%s", array->name), fingerprint_bytes(arena, array->data, bytes), bytes});
    }
}

bool arrays_run(Run *run, const bool *used) {
    const gp_listener *listener = run->graph->diagnostics->listener;
    Outputs outputs;
    run->checkpoints = checkpoints_create(run, NULL);
    if (!first_values_define(run, used) || !stages_run(run, &run->job->recipe->stages, stage_optimise) ||
        !outputs_lower(run, &outputs) || !outputs_compute(run, &outputs))
        return false;
    for (int i = 0; i < outputs.tensors.count; i++) {
        const OutputTensor *tensor = &outputs.tensors.items[i];
        const gp_type *type = &tensor->value->type;
        gp_array array = {outputs_full_name(run, tensor->path), type->dtype, type->rank, type->shape};
        if (session_fetch(run->session, tensor->value, &array.data) != BUILT)
            return false;
        if (listener->output)
            listener->output(listener->context, &array);
    }
    outputs_print(run, outputs_scalars(run, &outputs));
    return true;
}
