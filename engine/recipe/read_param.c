#include "recipe/read_param.h"

#include "recipe/scalar.h"

const char *const PARAM_TYPE_NAMES[] = {"int",  "float", "bool",  "string", "path",
                                        "list", "slice", "range", "paths",  NULL};

/* The type that a list's members share: floats if they mix with integers, else strings if they differ. */
static ParamType shared_type(const Doc *list) {
    ParamType type = list->count ? scalar_apparent_type(list->items[0]) : PARAM_UNTYPED;
    for (int i = 1; i < list->count; i++) {
        ParamType next = scalar_apparent_type(list->items[i]);
        type = next == type ? type : next <= PARAM_FLOAT && type <= PARAM_FLOAT ? PARAM_FLOAT : PARAM_STRING;
    }
    return type;
}

static ParamType declared_type(Reader *reader, const Doc *doc, const ParamSpec *param) {
    const Doc *name = read_scalar(reader, doc, "type");
    int type = name ? text_find(PARAM_TYPE_NAMES, name->text) : -1;
    if (name && type < 0)
        report_mistake(reader->diagnostics, name->where, "there is no type '%s'%s", name->text,
                       guess_among(reader->arena, name->text, PARAM_TYPE_NAMES));
    if (type >= 0)
        return (ParamType)type;
    if (param->choices)
        return shared_type(param->choices);
    return param->each && param->preset && param->preset->kind == DOC_LIST ? shared_type(param->preset)
                                                                           : scalar_apparent_type(param->preset);
}

/* A bare default for a param of an included recipe changes only the default. */
ParamSpec read_param(Reader *reader, const Doc *doc, const ParamSpec *included) {
    if (doc->kind != DOC_MAP) {
        ParamSpec param = included ? *included : (ParamSpec){scalar_apparent_type(doc)};
        param.preset = doc;
        param.optional |= doc_is_null(doc);
        return param;
    }
    read_check_keys(reader, doc, "a param", PARAM_KEYS);
    ParamSpec param = {.help = read_text(reader, doc, "help"),
                       .environment = read_text(reader, doc, "env"),
                       .preset = doc_get(doc, "default"),
                       .min = read_scalar(reader, doc, "min"),
                       .max = read_scalar(reader, doc, "max")};
    if (read_is_list(reader, doc_get(doc, "choices"), "'choices'"))
        param.choices = doc_get(doc, "choices");
    const Doc *each = read_scalar(reader, doc, "each");
    const Doc *limits[] = {param.min, param.max};
    if (each && !scalar_to_flag(each->text, &param.each))
        report_mistake(reader->diagnostics, each->where, "'each' must be true or false");
    param.type = declared_type(reader, doc, &param);
    param.optional = param.preset && doc_is_null(param.preset);
    bool numeric = param.type <= PARAM_FLOAT || param.type == PARAM_LIST || param.type == PARAM_UNTYPED;
    for (int i = 0; i < COUNT_OF(limits); i++)
        if (limits[i] && (!numeric || !scalar_to_real(limits[i]->text, &(double){0})))
            report_mistake(reader->diagnostics, limits[i]->where,
                           numeric ? "a param's limit must be a number" : "only a number can have a limit");
    return param;
}
