#include "core/debug.h"

#include <stdlib.h>
#include <string.h>

Debug debug_from_environment(void) {
    const char *words = getenv("GRADPIPE_DEBUG");
    const char *stop = words ? strstr(words, "stop=") : NULL;
    return words ? (Debug){strstr(words, "unfused"),
                           strstr(words, "eager"),
                           strstr(words, "poison"),
                           strstr(words, "compile"),
                           strstr(words, "uncached"),
                           strstr(words, "stream"),
                           stop ? strtoll(stop + strlen("stop="), NULL, 10) : 0}
                 : (Debug){0};
}
