#include "io/hdf5_links.h"

#include "core/path.h"

#include <limits.h>
#include <stdlib.h>

enum { MOST_LINKS = 16 }; /* on the way to one object, as in the library */

static const char *file_in(Arena *arena, const char *folder, const char *name) {
    const char *path = path_join(arena, folder, name);
    return path_is_file(path) ? path : NULL;
}

const char *hdf5_prefix_folder(Arena *arena, const Hdf5File *from, const char *prefix) {
    static const char ORIGIN[] = "${ORIGIN}";
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) != 0)
        return text_format(arena, "%s", prefix);
    const char *origin = path_directory(arena, from->name);
    return text_format(arena, "%s%s", origin[0] ? origin : ".", prefix + strlen(ORIGIN));
}

static const char *file_in_any(Arena *arena, const Hdf5File *from, const char *folders, const char *name) {
    const char *found = NULL;
    while (!found && folders && *folders) {
        const size_t length = strcspn(folders, ":");
        found = file_in(arena, hdf5_prefix_folder(arena, from, text_copy(arena, folders, length)), name);
        folders += length + (folders[length] == ':');
    }
    return found;
}

/* In the order that the documentation of H5Lcreate_external gives, and last beside the target of a symlink. */
const char *hdf5_find_file(Arena *arena, const Hdf5File *from, const char *name, const char *variable) {
    if (name[0] == '/' && path_is_file(name))
        return name;
    if (name[0] == '/')
        name = strrchr(name, '/') + 1;
    const char *found = file_in_any(arena, from, getenv(variable), name);
    if (!found)
        found = file_in(arena, path_directory(arena, from->name), name);
    if (!found)
        found = file_in(arena, NULL, name);
    char target[PATH_MAX];
    if (!found && realpath(from->name, target))
        found = file_in(arena, path_directory(arena, target), name);
    return found;
}

const Hdf5File *hdf5_open_linked(Arena *arena, const Hdf5File *from, const char *path, const char **why) {
    Hdf5File *file = hdf5_open(arena, path, why);
    if (file)
        *file = (Hdf5File){arena, file->name, file->id, from, from->note, from->context};
    return file;
}

void hdf5_note_files(const Hdf5File *file) {
    for (; file->linked_from && file->note; file = file->linked_from)
        file->note(file->context, file->name);
}

typedef struct {
    Arena *arena;
    int links;
} LinkWalk;

static Hdf5Object walk(LinkWalk *w, const Hdf5File *file, const char *group, const char *path);

static Hdf5Object broken(const char *why) {
    return (Hdf5Object){-1, .why = why, .broken = true};
}

static Hdf5Object follow_external(LinkWalk *w, const Hdf5File *from, const char *name, const char *path) {
    const char *target = text_format(w->arena, "links to %s in the file '%s',", path, name);
    const char *found = hdf5_find_file(w->arena, from, name, "HDF5_EXT_PREFIX");
    if (!found)
        return broken(text_format(w->arena, "%s which is missing", target));
    const char *why;
    const Hdf5File *file = hdf5_open_linked(w->arena, from, found, &why);
    if (!file)
        return broken(text_format(w->arena, "%s which cannot be opened: %s", target, why));
    const Hdf5Object object = walk(w, file, "", path);
    return object.why ? broken(text_format(w->arena, "%s where it %s", target, object.why)) : object;
}

/* `path` is that of the link, which lies in `group`. */
static Hdf5Object follow(LinkWalk *w, const Hdf5Object *group, const char *path, const H5L_info_t *link) {
    if (++w->links > MOST_LINKS)
        return broken("is in a loop of links");
    char *value = arena_alloc(w->arena, link->u.val_size + 2);
    const char *name, *target;
    if (H5Lget_val(group->file->id, path, value, link->u.val_size, H5P_DEFAULT) < 0)
        return broken("is a damaged link");
    if (link->type == H5L_TYPE_SOFT) {
        const Hdf5Object object = walk(w, group->file, value[0] == '/' ? "" : group->path, value);
        return object.why ? broken(text_format(w->arena, "links to %s, which %s", value, object.why)) : object;
    }
    if (link->type != H5L_TYPE_EXTERNAL || H5Lunpack_elink_val(value, link->u.val_size, NULL, &name, &target) < 0)
        return broken("is a damaged link");
    return follow_external(w, group->file, name, target);
}

/* Finds the object's file and path, but does not open it. The root's path is "". */
static Hdf5Object walk(LinkWalk *w, const Hdf5File *file, const char *group, const char *path) {
    Hdf5Object at = {-1, file, group};
    for (path += strspn(path, "/"); *path && !at.why; path += strspn(path, "/")) {
        const char *name = text_copy(w->arena, path, strcspn(path, "/"));
        path += strlen(name);
        if (text_equal(name, "."))
            continue;
        const char *member = text_format(w->arena, "%s/%s", at.path, name);
        H5L_info_t link;
        if (H5Lget_info(at.file->id, member, &link, H5P_DEFAULT) < 0)
            return (Hdf5Object){-1, .why = "is missing"};
        at = link.type == H5L_TYPE_HARD ? (Hdf5Object){-1, at.file, member} : follow(w, &at, member, &link);
    }
    at.broken &= !*path; /* what lies beyond a broken link is simply not there */
    return at;
}

Hdf5Object hdf5_find_object(Arena *arena, const Hdf5File *file, const char *path) {
    return walk(&(LinkWalk){arena}, file, "", path);
}

Hdf5Object hdf5_open_object(Arena *arena, const Hdf5File *file, const char *path) {
    Hdf5Object object = hdf5_find_object(arena, file, path);
    if (object.why)
        return object;
    object.id = hdf5_owned(arena, H5Oopen(object.file->id, object.path[0] ? object.path : "/", H5P_DEFAULT));
    return object.id < 0 ? broken(text_format(arena, "cannot be opened: %s", hdf5_last_error(arena))) : object;
}
