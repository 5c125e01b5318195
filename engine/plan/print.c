#include "plan/print.h"

static const char *node_title(Arena *arena, const Node *node) {
    const char *label = node->label ? node->label : "constant";
    return node->backward ? text_format(arena, "backward of %s", label) : label;
}

/* The distinct titles of a step's nodes. */
static const char *step_title(Arena *arena, const Step *step) {
    Text text = {.arena = arena};
    Table seen = {.arena = arena};
    for (int i = 0; i < step->nodes.count && seen.count <= 3; i++) {
        const char *title = node_title(arena, step->nodes.items[i]);
        if (table_get_text(&seen, title))
            continue;
        text_add(&text, "%s%s", seen.count ? ", " : "", seen.count < 3 ? title : "...");
        table_set_text(&seen, title, step);
    }
    return text_string(&text);
}

static const char *step_operations(Arena *arena, const Step *step, int most) {
    if (!step->kernel)
        return node_operation(step->nodes.items[0]);
    Text text = {.arena = arena};
    text_add(&text, "fused(");
    for (int i = 0; i < step->nodes.count && i < most; i++)
        text_add(&text, "%s%s", i ? " " : "", node_operation(step->nodes.items[i]));
    text_add(&text, "%s)", step->nodes.count > most ? " ..." : "");
    return text_string(&text);
}

const char *step_label(Arena *arena, const Step *step) {
    return text_format(arena, "%s: %s", step_title(arena, step), step_operations(arena, step, 4));
}

static bool is_read(const StepOperand *operand) {
    return operand->buffer && !operand->written;
}

void plan_print_text(const Plan *plan, Text *text) {
    Arena *arena = text->arena;
    for (int s = 0; s < plan->steps.count; s++) {
        const Step *step = plan->steps.items[s];
        text_add(text, "%5d  %s: %s ->", s + 1, step_title(arena, step),
                 step_operations(arena, step, step->nodes.count));
        for (int i = 0, shown = 0; i < step->operands.count; i++)
            if (step->operands.items[i].written)
                text_add(text, "%s %s", shown++ ? "," : "",
                         type_text(arena, &step->operands.items[i].buffer->value->type));
        text_add(text, "\n");
    }
    text_add(text, "       temporary memory: %s\n", text_of_bytes(arena, plan->scratch_bytes));
}

static const char *quoted(Arena *arena, const char *words) {
    Text text = {.arena = arena};
    for (; *words; words++)
        text_add(&text, "%s%c", *words == '"' || *words == '\\' ? "\\" : "", *words);
    return text_string(&text);
}

void plan_print_dot(const Plan *plan, const char *title, Text *text) {
    Arena *arena = text->arena;
    int cluster = text->bytes.count; /* unique within the output */
    Table sources = {.arena = arena};
    text_add(text, "  subgraph cluster_%d {\n    label=\"%s\";\n", cluster, quoted(arena, title));
    for (int s = 0; s < plan->steps.count; s++) {
        const Step *step = plan->steps.items[s];
        const char *name = text_format(arena, "step_%d_%d", cluster, s);
        text_add(text, "    %s [shape=box, style=filled, fillcolor=%s, label=\"%s\\n%s\"];\n", name,
                 LAST(step->nodes)->backward ? "mistyrose" : "lightblue", quoted(arena, step_title(arena, step)),
                 step_operations(arena, step, 12));
        FOR_EACH_ADDRESS (const StepOperand *operand, step->operands) {
            const Buffer *buffer = operand->buffer;
            if (is_read(operand) && !table_get_pointer(&sources, buffer)) {
                table_set_pointer(&sources, buffer, text_format(arena, "input_%d_%d", cluster, buffer->value->id));
                text_add(text, "    input_%d_%d [label=\"%s\"];\n", cluster, buffer->value->id,
                         quoted(arena, node_title(arena, buffer->value->node)));
            }
            if (is_read(operand))
                text_add(text, "    %s -> %s [label=\"%s\"];\n", (const char *)table_get_pointer(&sources, buffer),
                         name, type_shape_text(arena, &buffer->value->type));
            else if (buffer)
                table_set_pointer(&sources, buffer, name);
        }
    }
    text_add(text, "  }\n");
}
