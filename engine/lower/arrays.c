#include "lower/arrays.h"

#include "io/memory_array.h"
#include "ir/leaves.h"
#include "lower/angles.h"
#include "lower/lower.h"

const char *array_type_flaw(const gp_array *array) {
    if (array->dtype > GP_COMPLEX128 || array->rank < 0 || array->rank > GP_MAX_RANK || (array->rank && !array->shape))
        return "has no valid dtype, rank and shape";
    const gp_type type = type_make(array->dtype, array->rank, array->shape);
    return type_within_limits(&type) ? NULL : "has a shape beyond the limits";
}

gp_dtype array_dtype_in(const Graph *graph, gp_dtype own) {
    return !gp_is_inexact(own) ? own : gp_is_complex(own) ? gp_complex_dtype(graph->precision) : graph->precision;
}

const Definition *array_input(const Model *model, const char *name) {
    const Definition *input = table_get_text(&model->recipe->names.by_name, name);
    for (size_t length = strlen(name); !input && length > 0; length--)
        input = name[length - 1] == '.' ? table_get(&model->recipe->names.by_name, name, length - 1) : NULL;
    return input && input->kind == DEFINES_INPUT ? input : NULL;
}

static const char *input_names(const Model *model) {
    Text names = {.arena = model->arena};
    FOR_EACH (const Definition *definition, model->recipe->names.all)
        if (definition->kind == DEFINES_INPUT)
            text_add(&names, "%s%s", names.bytes.count > 0 ? ", " : "", definition->name);
    return names.bytes.count > 0 ? text_string(&names) : "none";
}

static const char *flaw_of(const Model *model, const gp_array *array) {
    if (!array_input(model, array->name))
        return text_format(model->arena, "names no input of the recipe, which has %s", input_names(model));
    if (array_type_flaw(array))
        return array_type_flaw(array);
    const gp_type type = type_make(array->dtype, array->rank, array->shape);
    return gp_size(&type) && !array->data ? "has no data" : NULL;
}

bool arrays_open(Model *model) {
    for (const gp_array *array = model->inputs->given; array && array->name; array++) {
        const char *flaw = flaw_of(model, array);
        if (flaw) {
            report_mistake(model->diagnostics, NOWHERE, "the array '%s' %s", array->name, flaw);
            return false;
        }
        PUSH(model->arena, model->inputs->arrays, memory_array(model->arena, array));
    }
    return true;
}

/* As from a file, floats take the run's precision unless the input has a dtype. */
static Term term_of_array(Lowering *lowering, const Definition *input, int index) {
    Graph *graph = lowering->graph;
    const Readable *array = lowering->model->inputs->arrays.items[index];
    gp_value *value = graph_read(graph, array);
    if (angles_are_expected(input) && text_equal(array->name, gp_printf(graph, "%s.%s", input->name, ANGLES_FIELD)))
        value = angles_in_radians(lowering, input, gp_printf(graph, "the array '%s'", array->name), NULL, value);
    gp_dtype dtype = array_dtype_in(graph, value->type.dtype);
    lower_dtype(lowering, input->input.dtype, &dtype);
    if (gp_is_complex(array->type.dtype) && !gp_is_complex(dtype))
        gp_fail(graph, "the array '%s' is complex, and cannot be read as %s", array->name, DTYPE_NAMES[dtype]);
    return term_of(gp_cast(value, dtype));
}

bool arrays_replace(Lowering *lowering, const Definition *input, Term *term) {
    const int count = lowering->model->inputs->arrays.count;
    const size_t length = strlen(input->name);
    *term = (Term){TERM_RECORD, .items = NEW_ARRAY(lowering->terms, Term, count),
                   .names = NEW_ARRAY(lowering->terms, const char *, count)};
    for (int i = 0; i < count; i++) {
        const char *name = lowering->model->inputs->arrays.items[i]->name;
        if (text_equal(name, input->name)) {
            *term = term_of_array(lowering, input, i);
            return true;
        }
        if (strncmp(name, input->name, length) == 0 && name[length] == '.') {
            term->names[term->count] = name + length + 1;
            term->items[term->count++] = term_of_array(lowering, input, i);
        }
    }
    return term->count > 0;
}
