/* Stands in for an NVRTC of version 12.4 that knows only sm_75, and hands the work to the real one at REAL_NVRTC. */
#include <dlfcn.h>
#include <string.h>

enum { INVALID_OPTION = 5, MOST_OPTIONS = 16 };

int nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = 4;
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return 0;
}

int nvrtcGetSupportedArchs(int *architectures) {
    *architectures = 75;
    return 0;
}

static void *real(const char *name) {
    return dlsym(dlopen(REAL_NVRTC, RTLD_LAZY), name);
}

/* The PTX is made for PTX_TARGET, as kernels for sm_90 wait for each other in a way that any real NVRTC knows. */
int nvrtcCompileProgram(void *program, int count, const char *const *given) {
    const char *options[MOST_OPTIONS];
    for (int i = 0; i < count; i++) {
        if (strcmp(given[i], "--no-cache") == 0 || strncmp(given[i], "-arch=sm_", strlen("-arch=sm_")) == 0)
            return INVALID_OPTION;
        options[i] = strcmp(given[i], "-arch=compute_75") == 0 ? PTX_TARGET : given[i];
    }
    return ((int (*)(void *, int, const char **))real("nvrtcCompileProgram"))(program, count, options);
}

int nvrtcCreateProgram(void *program, char *source, char *name, int count, char **headers, char **names) {
    return ((__typeof__(nvrtcCreateProgram) *)real("nvrtcCreateProgram"))(program, source, name, count, headers, names);
}

int nvrtcDestroyProgram(void *program) {
    return ((__typeof__(nvrtcDestroyProgram) *)real("nvrtcDestroyProgram"))(program);
}

#define PASS_ON(name)                                                                                                  \
    int name(void *program, void *result) {                                                                            \
        return ((__typeof__(name) *)real(#name))(program, result);                                                     \
    }

PASS_ON(nvrtcGetPTXSize)
PASS_ON(nvrtcGetPTX)
PASS_ON(nvrtcGetCUBINSize)
PASS_ON(nvrtcGetCUBIN)
PASS_ON(nvrtcGetProgramLogSize)
PASS_ON(nvrtcGetProgramLog)
