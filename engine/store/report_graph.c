#include "store/report_graph.h"

#include "lower/uses.h"
#include "report/diagram.h"
#include "report/html.h"

enum { MOST_BOXES = 250, MOST_INPUTS = 16 };

typedef struct {
    const RunDirectory *run_dir;
    Arena *arena;
    VECTOR(DiagramBox) boxes;
    Table places; /* of the definitions' boxes, by name up to the first dot */
} Drawing;

static const int *place_of(const Drawing *d, const Definition *definition) {
    return table_get(&d->places, definition->name, strcspn(definition->name, "."));
}

static void add_definition(Drawing *d, const Definition *definition, const char *shape) {
    static const char *const kinds[] = {[DEFINES_INPUT] = "input", [DEFINES_VARIABLE] = "variable", "node"};
    const char *name = text_copy(d->arena, definition->name, strcspn(definition->name, "."));
    const Doc *written = definition->kind == DEFINES_NODE && definition->value ? definition->value->written : NULL;
    table_set_text(&d->places, name, arena_copy(d->arena, &d->boxes.count, sizeof(int)));
    PUSH(d->arena, d->boxes,
         (DiagramBox){name, text_format(d->arena, "%s: %s\n%s", definition->name, shape, written ? written->text : ""),
                      kinds[definition->kind]});
}

static void connect(Drawing *d, int to, const Expr *expr) {
    Definitions used = {0};
    uses_find(d->run_dir->model->recipe, expr, &(Table){.arena = d->arena}, &used);
    FOR_EACH (const Definition *definition, used) {
        const int *from = place_of(d, definition);
        DiagramBox *box = &d->boxes.items[to];
        bool wanted = from && *from != to && box->inputs.count < MOST_INPUTS;
        for (int k = 0; wanted && k < box->inputs.count; k++)
            wanted = box->inputs.items[k] != *from;
        if (wanted)
            PUSH(d->arena, box->inputs, *from);
    }
}

/* One that takes from no box would say nothing. */
static void add_end(Drawing *d, const char *kind, const char *name, const Expr *expr) {
    if (!expr || d->boxes.count > MOST_BOXES)
        return;
    PUSH(d->arena, d->boxes, (DiagramBox){name, expr->written ? expr->written->text : name, kind});
    connect(d, d->boxes.count - 1, expr);
    d->boxes.count -= LAST(d->boxes).inputs.count == 0;
}

static void add_stages(Drawing *d, const Stages *stages) {
    FOR_EACH (const Stage *stage, *stages) {
        add_stages(d, &stage->stages);
        const Bindings *assigned = &stage->assignments;
        const Expr assignments = {EXPR_LIST, stage->where, .items = {assigned->items, assigned->count}};
        FOR_EACH (History *history, d->run_dir->solver->histories)
            if (text_equal(history->stage, stage->name))
                add_end(d, "stage", stage->name, stage->minimize ? stage->minimize : &assignments);
    }
}

static bool is_drawn(const RunDirectory *run_dir, const Definition *definition) {
    return run_dir->solver->lowering->shapes[definition->index] && definition->kind >= DEFINES_INPUT &&
           definition->kind <= DEFINES_NODE;
}

void report_add_graph(RunDirectory *run_dir, Text *page, const Outputs *outputs) {
    const Recipe *recipe = run_dir->model->recipe;
    Definition *const *all = recipe->names.all.items;
    Drawing d = {run_dir, page->arena, .places = {.arena = page->arena}};
    for (int i = 0; i < recipe->names.all.count && d.boxes.count <= MOST_BOXES; i++)
        if (is_drawn(run_dir, all[i]) && !place_of(&d, all[i]))
            add_definition(&d, all[i], run_dir->solver->lowering->shapes[i]);
    for (int i = 0; i < recipe->names.all.count && d.boxes.count <= MOST_BOXES; i++)
        if (is_drawn(run_dir, all[i]) && all[i]->kind != DEFINES_INPUT)
            connect(&d, *place_of(&d, all[i]), all[i]->kind == DEFINES_NODE ? all[i]->value : all[i]->variable.init);
    add_stages(&d, &recipe->stages);
    for (int i = 0; i < outputs->tensors.count; i++) {
        const Output *output = outputs->tensors.items[i].output;
        if (i == 0 || output != outputs->tensors.items[i - 1].output)
            add_end(&d, "output", output->name, output->value);
    }
    if (d.boxes.count == 0)
        return;
    html_element(page, "h2", "Graph");
    if (d.boxes.count > MOST_BOXES) {
        html_element(page, "p class=\"aside\"", "It is too large to draw here; see gradpipe graph --dot.");
        return;
    }
    text_add(page, "<p class=\"key\"><span class=\"input\">input</span> <span class=\"variable\">variable</span> "
                   "<span class=\"stage\">stage</span> <span class=\"output\">output</span></p>\n");
    html_diagram(page, d.boxes.items, d.boxes.count);
}
