/* Offers the functions of libgradpipe to plugins, and none of the libraries that it needs. Each is an indirect
 * function, which the loader resolves to the real one. See publish_own_symbols in engine/commands/plugins.c. */
#include <dlfcn.h>

void *gradpipe_library; /* its handle */

#define OFFER(name)                                                                                                    \
    static void (*find_##name(void))(void) {                                                                           \
        return (void (*)(void))dlsym(gradpipe_library, #name);                                                         \
    }                                                                                                                  \
    void name(void) __attribute__((ifunc("find_" #name)));

#include "public_functions.h"
