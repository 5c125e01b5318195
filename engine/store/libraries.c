#include "store/libraries.h"

#include "core/text.h"

#include <fftw3.h>
#include <hdf5.h>
#include <lua.h>
#include <sleef.h>
#include <yaml.h>

const char *libraries_text(Arena *arena) {
    unsigned hdf5[3] = {0};
    H5get_libversion(&hdf5[0], &hdf5[1], &hdf5[2]);
    return text_format(arena, "HDF5 %u.%u.%u, %s, libyaml %s, %s, SLEEF %d.%d.%d", hdf5[0], hdf5[1], hdf5[2],
                       LUA_RELEASE, yaml_get_version_string(), fftw_version, SLEEF_VERSION_MAJOR, SLEEF_VERSION_MINOR,
                       SLEEF_VERSION_PATCHLEVEL);
}
