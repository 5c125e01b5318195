#define _GNU_SOURCE /* NOLINT: for dladdr */
#include "commands/plugins.h"

#include "core/path.h"
#include "lower/names.h"
#include "report/png_format.h"
#include "store/netcdf_writer.h"

#include <dlfcn.h>

typedef struct {
    Context *context;
    const Model *model;
    VECTOR(const gp_op *const *) families;
    VECTOR(const gp_format *) formats;
    Table names;
} Merging;

/* A plugin finds the gp_ functions among the global symbols, which they are not if this library was itself loaded
 * with dlopen. To make it global would put its HDF5 in the place of any that the host loads later. So a library that
 * needs no other stands in for it: packaging/plugin_symbols.c. */
static void publish_own_symbols(Arena *arena) {
    Dl_info own;
    if (dlsym(dlopen(NULL, RTLD_LAZY), "gp_execute") || !dladdr(&PNG_WRITER, &own))
        return;
    const char *path = path_join(arena, path_directory(arena, own.dli_fname), "libgradpipe_symbols.so");
    void *symbols = dlopen(path, RTLD_NOW);
    if (!symbols)
        return;
    *(void **)dlsym(symbols, "gradpipe_library") = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

/* It stays loaded, as CUDA keeps pointers into it. */
static const gp_plugin *load(Context *context, const char *path, const char **why) {
    void *library = dlopen(
        strchr(path, '/') ? path_join(context->arena, NULL, path) : path_join(context->arena, ".", path), RTLD_NOW);
    const gp_plugin *plugin = library ? dlsym(library, "gradpipe_plugin") : NULL;
    *why = !library  ? text_format(context->arena, "%s", dlerror())
           : !plugin ? "it is not a gradpipe plugin, as it has no GP_PLUGIN"
           : plugin->interface != GP_INTERFACE_VERSION
               ? text_format(context->arena,
                             "it was built for interface version %d, and this gradpipe has %d; build it again",
                             plugin->interface, GP_INTERFACE_VERSION)
               : NULL;
    return *why ? NULL : plugin;
}

/* What would otherwise show only as a crash. */
static const char *flaw_of(const gp_op *op, bool is_format) {
    if (!op->name || !op->help || !op->parameters)
        return "needs a name, help and a list of parameters";
    if (!op->build && !is_format)
        return "needs `build`";
    for (const gp_parameter *p = op->parameters; p->name; p++) {
        if (!p->help || (p->kind == GP_CHOICE) != (p->choices != NULL))
            return "needs help for each parameter, and `choices` for just those that are a GP_CHOICE";
        if (p->differentiable && op->forward && !op->backward && !op->gradient)
            return "has a differentiable port, but neither `backward` nor `gradient`";
    }
    for (const gp_output *output = op->outputs; output && output->name; output++)
        if (!output->help && !output->hidden)
            return "needs help for each output";
    return NULL;
}

static const char *add_ops(Merging *m, const gp_plugin *plugin, const char *path) {
    for (const gp_op *const *op = plugin->ops; op && *op; op++) {
        const char *flaw = flaw_of(*op, false);
        if (!flaw && (table_get_text(&m->names, (*op)->name) || name_is_shipped(m->model, (*op)->name)))
            flaw = "has a name that is taken";
        if (flaw)
            return text_format(m->context->arena, "its op '%s' %s", (*op)->name ? (*op)->name : "", flaw);
        table_set_text(&m->names, (*op)->name, *op);
        if ((*op)->forward && !plugin->has_cuda)
            m->context->cpu_plugin = path;
    }
    if (plugin->ops)
        PUSH(m->context->arena, m->families, plugin->ops);
    return NULL;
}

static const char *add_formats(Merging *m, const gp_plugin *plugin) {
    for (const gp_format *const *each = plugin->formats; each && *each; each++) {
        const gp_format *format = *each;
        const char *flaw = flaw_of(&format->op, true);
        if (!flaw &&
            (format->read ? !format->recognise || !format->op.outputs
                          : !format->write || !format->extensions || !format->extensions[0] || !format->op.build))
            flaw = "needs `read` with `recognise` and fields, or `write` with `extensions` and `build`";
        if (flaw)
            return text_format(m->context->arena, "its format '%s' %s", format->op.name ? format->op.name : "", flaw);
        PUSH(m->context->arena, m->formats, format);
    }
    return NULL;
}

static void add_plugin(Merging *m, const char *path) {
    Context *context = m->context;
    const char *why;
    publish_own_symbols(context->arena);
    const gp_plugin *plugin = load(context, path, &why);
    if (plugin && table_get(&m->names, &plugin, sizeof(void *))) /* it was named twice */
        return;
    if (!plugin || (why = add_ops(m, plugin, path)) || (why = add_formats(m, plugin))) {
        report_mistake(context->diagnostics, NOWHERE, "cannot load the plugin '%s': %s", path, why);
        return;
    }
    table_set_pointer(&m->names, plugin, plugin);
    context->plugins = text_format(context->arena, "%s%s%s (%s)", context->plugins ? context->plugins : "",
                                   context->plugins ? ", " : "", path_stem(context->arena, path),
                                   fingerprint_sample(context->arena, path_join(context->arena, NULL, path)));
}

const gp_catalog *plugins_load(Context *context, const Model *model, const char *const *paths,
                               const gp_catalog *given) {
    Merging m = {context, model, .names = {.arena = context->arena}};
    for (const gp_op *const *const *family = given->families; *family; family++) {
        PUSH(context->arena, m.families, *family);
        for (const gp_op *const *op = *family; paths && *op; op++)
            table_set_text(&m.names, (*op)->name, *op);
    }
    for (const char *const *path = paths; path && *path; path++)
        add_plugin(&m, *path);
    for (const gp_format *const *format = given->formats; *format; format++)
        PUSH(context->arena, m.formats, *format);
    PUSH(context->arena, m.formats, &NETCDF_WRITER);
    PUSH(context->arena, m.formats, &PNG_WRITER);
    PUSH(context->arena, m.families, NULL);
    PUSH(context->arena, m.formats, NULL);
    return context->diagnostics->errors ? NULL
                                        : NEW_WITH(context->arena, gp_catalog, m.families.items, m.formats.items);
}
