#include "input/open.h"

#include "core/path.h"
#include "input/file.h"
#include "ir/bind.h"
#include "ir/call.h"

#include <assert.h>
#include <errno.h>
#include <sys/stat.h>

static void note_linked_file(void *context, const char *name) {
    const gp_file *file = context;
    input_log_note(file->inputs, file->root, name);
}

static const char *open_hdf5(gp_file *file) {
    const char *why = NULL;
    Hdf5File *hdf5 = hdf5_open(file->inputs->arena, file->name, &why);
    if (hdf5) {
        hdf5->note = note_linked_file;
        hdf5->context = file;
    }
    file->container = GP_HDF5_FILE;
    file->hdf5 = hdf5;
    return why;
}

static const char *open_plain(gp_file *file) {
    Arena *arena = file->inputs->arena;
    const char *why = plain_open(arena, file->name, &file->plain);
    file->container = GP_PLAIN_FILE;
    if (why)
        return why;
    file->recognised = netcdf_recognise(&file->plain);
    if (file->recognised)
        file->netcdf = netcdf_open(arena, file->name, &file->plain, &why);
    else
        file->npz = npz_open(arena, &file->plain, &why);
    return why;
}

static gp_file *new_file(InputLog *inputs, const char *root, const char *name, gp_dtype dtype, bool converts) {
    return NEW_WITH(inputs->arena, gp_file, text_format(inputs->arena, "%s", name),
                    text_format(inputs->arena, "%s", root), inputs, inputs->graph, .dtype = dtype, .converts = converts,
                    .datasets = {.arena = inputs->arena});
}

gp_file *file_open(InputLog *inputs, const char *root, const char *path, gp_dtype dtype, bool converts) {
    const char *key = gp_printf(inputs->graph, "%d %d %s\n%s", converts, dtype, root, path);
    gp_file *file = table_get_text(&inputs->opened, key);
    if (file)
        return file;
    file = new_file(inputs, root, path, dtype, converts);
    struct stat status;
    const char *why = NULL;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        file->container = GP_FOLDER;
    } else {
        input_log_note(inputs, root, path); /* first, so that no change between the two is missed */
        why = hdf5_recognise(path) ? open_hdf5(file) : open_plain(file);
    }
    if (why)
        gp_fail(inputs->graph, "cannot open '%s': %s%s", path, why,
                text_equal(why, strerror(EMFILE)) ? "; raise the limit with ulimit -n" : "");
    table_set_text(&inputs->opened, key, file);
    return file;
}

gp_file *gp_file_within(gp_file *folder, const char *path) {
    const char *whole = path_join(folder->graph->scratch, folder->name, path);
    if (!path_stays_inside(path) || !path_is_file(whole))
        return NULL;
    return file_open(folder->inputs, folder->root, whole, folder->dtype, folder->converts);
}

const gp_format *file_recognise(gp_file *file) {
    for (const gp_format *const *format = file->graph->catalog->formats; !file->recognised && *format && !file->format;
         format++)
        if ((*format)->read && (*format)->container == file->container && (*format)->recognise(file->graph, file))
            file->format = *format;
    file->recognised = true;
    return file->format;
}

void file_refuse_format(gp_file *file) {
    Graph *graph = file->graph;
    VECTOR(const char *) known = {0};
    for (const gp_format *const *format = graph->catalog->formats; *format; format++)
        if ((*format)->read && (*format)->container == file->container)
            PUSH(graph->scratch, known, (*format)->op.name);
    PUSH(graph->scratch, known, NULL);
    if (file->plain.size >= 4 && memcmp(file->plain.bytes, "\x89HDF", 4) == 0)
        gp_fail(graph, "cannot open '%s': it is a gzipped HDF5 file; unpack it first", file->name);
    gp_fail(graph, "cannot open '%s': it is not an HDF5 or NeXus file, and has none of these formats: %s", file->name,
            text_join(graph->scratch, known.items, ", "));
}

/* It is a file of its own to the reader of .npy files. */
gp_value *file_read_npz_member(gp_file *archive, const char *path) {
    assert(archive->npz);
    Graph *graph = archive->graph;
    gp_file *member = table_get_text(&archive->datasets, path);
    if (!member) {
        member = new_file(archive->inputs, archive->root, gp_printf(graph, "%s in %s", path, archive->name),
                          archive->dtype, archive->converts);
        member->container = GP_PLAIN_FILE;
        const char *why = npz_unpack(archive->npz, path, &member->plain);
        if (why || !file_recognise(member))
            gp_fail(graph, "cannot read %s: %s", member->name, why ? why : "it is not a .npy file");
        table_set_text(&archive->datasets, path, member);
    }
    gp_call call = call_bind(graph, &member->format->op, NULL, 0, NULL);
    member->format->read(&call, member);
    if (call.output_count == 0 || !call.results[0].same_as)
        gp_fail(graph, "cannot read %s: it is not a .npy file", member->name);
    return call.results[0].same_as;
}

gp_file *file_with_settings(gp_file *file, const gp_call *call) {
    InputLog *inputs = file->inputs;
    const char *key = gp_printf(inputs->graph, "%p %p", (void *)file, (const void *)call->bound);
    gp_file *own = table_get_text(&inputs->opened, key);
    if (!own) {
        own = arena_copy(inputs->arena, file, sizeof *file);
        own->datasets = (Table){.arena = inputs->arena};
        table_set_text(&inputs->opened, key, own);
    }
    return own;
}
