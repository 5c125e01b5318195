#include "core/library.h"

#include "core/text.h"

#include <dlfcn.h>

const char *library_load(Arena *arena, const char *file, const char *fallback_directory, const char *const *names,
                         void *pointers) {
    void *library = dlopen(file, RTLD_LAZY);
    const char *why = library ? NULL : text_format(arena, "%s", dlerror());
    if (!library && fallback_directory)
        library = dlopen(text_format(arena, "%s/%s", fallback_directory, file), RTLD_LAZY);
    if (!library)
        return why;
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return text_format(arena, "%s has no %s", file, names[i]);
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}
