#include "lower/arrays.h"

#include "io/memory_array.h"
#include "ir/leaves.h"
#include "lower/lower.h"
#include "lower/names.h"

#include <math.h>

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

static const Expr *setting_of(const InputSpec *spec, const char *name) {
    FOR_EACH_ADDRESS (const ExprItem *item, spec->settings)
        if (text_equal(item->name, name))
            return item->value;
    return NULL;
}

/* `units` is the input's setting, or NULL. The bounds are those of the readers of scans. */
static bool are_degrees(Lowering *lowering, const Expr *units, const char *name, gp_value *angles) {
    static const char *const UNITS[] = {"degrees", "radians", NULL};
    Graph *graph = lowering->graph;
    const bool is_word =
        units && units->kind == EXPR_NAME && !name_lookup(&lowering->root, units->text, &(Resolved){0});
    const Term said = !units    ? term_of(NULL)
                      : is_word ? (Term){TERM_TEXT, .text = units->text}
                                : lower(lowering, units, "angle_units");
    if (said.kind != TERM_NULL && (said.kind != TERM_TEXT || text_find(UNITS, said.text) < 0))
        gp_fail(graph, "'angle_units' must be degrees or radians");
    if (said.kind != TERM_NULL)
        return text_equal(said.text, "degrees");
    const double *values = gp_known(angles);
    double largest = 0;
    for (int64_t i = 0; i < gp_size(&angles->type); i++)
        largest = fmax(largest, fabs(values[i]));
    if (largest <= 2 * M_PI + 0.1)
        return false;
    if (largest < 90)
        gp_fail(graph, "the array '%s' reaches %.4g, so it may be degrees or several turns in radians; %s", name,
                largest, units ? "set angle_units" : "give radians within one turn");
    gp_note(graph, "the array '%s' reaches %.4g, so it is taken as degrees", name, largest);
    return true;
}

/* Every reader's field `angles` is in radians. Only an input that has their setting, or a shipped one, is sure to mean
 * that field; any other array is the recipe's own affair. */
static gp_value *in_readers_units(Lowering *lowering, const Definition *input, const char *name, gp_value *value) {
    const Expr *units = setting_of(&input->input, "angle_units");
    const bool is_shipped = !input->where.source->directory;
    if (!text_equal(name + strlen(input->name), ".angles") || !(units || is_shipped) ||
        gp_is_complex(value->type.dtype))
        return value;
    gp_value *angles = gp_cast(value, GP_FLOAT64);
    if (!are_degrees(lowering, units, name, angles))
        return value;
    return gp_binary(GP_MULTIPLY, angles, gp_number(lowering->graph, M_PI / 180));
}

/* As from a file, floats take the run's precision unless the input has a dtype. */
static Term term_of_array(Lowering *lowering, const Definition *input, int index) {
    Graph *graph = lowering->graph;
    const Readable *array = lowering->model->inputs->arrays.items[index];
    gp_value *value = in_readers_units(lowering, input, array->name, graph_read(graph, array));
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
