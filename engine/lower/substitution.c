#include "lower/substitution.h"

#include "lower/lower.h"

const char *params_substitute(Lowering *lowering, const Doc *scalar, const char **directory) {
    if (doc_is_null(scalar))
        return NULL;
    Text text = {.arena = lowering->terms};
    *directory = scalar->where.source->directory;
    const char *rest = scalar->text;
    const char *literal = rest;
    for (const Definition *definition; (definition = params_find_in_text(lowering->model, scalar, &rest));
         literal = rest) {
        const Param *param = &lowering->point->params[definition->index];
        lower_name(lowering, definition->name);
        if (!param->text)
            return NULL;
        text_add_bytes(&text, literal, (size_t)(strstr(literal, "${") - literal));
        if (text.bytes.count == 0)
            *directory = param->directory;
        text_add(&text, "%s", param->text);
    }
    text_add(&text, "%s", literal);
    return text_string(&text);
}
