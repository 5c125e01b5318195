#include "core/version.h"

#include "gradpipe.h"

const char *gp_version(void) {
    return GRADPIPE_VERSION;
}
