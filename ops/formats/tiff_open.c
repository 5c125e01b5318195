/* Opens TIFF files without libtiff's messages. Its handlers for the whole process are the host's to set. */
#include "common/kernel.h"
#include "formats/tiff.h"

#include <string.h>

static int say_nothing(TIFF *tiff, void *data, const char *module, const char *format, va_list arguments) {
    return true;
}

static TIFFOpenOptions *quiet_options(void) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (options) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, say_nothing, NULL);
        TIFFOpenOptionsSetWarningHandlerExtR(options, say_nothing, NULL);
    }
    return options;
}

static tmsize_t read_bytes(thandle_t handle, void *out, tmsize_t wanted) {
    TiffCursor *cursor = handle;
    const int64_t left = cursor->at < 0 || cursor->at > cursor->size ? 0 : cursor->size - cursor->at;
    const int64_t count = lesser(wanted, left);
    if (count > 0)
        memcpy(out, cursor->bytes + cursor->at, (size_t)count);
    cursor->at += count;
    return count;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffCursor *cursor = handle;
    cursor->at = (int64_t)(offset + (toff_t)(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? cursor->at : cursor->size));
    return (toff_t)cursor->at;
}

static toff_t size_of(thandle_t handle) {
    return (toff_t)((TiffCursor *)handle)->size;
}

static int leave_open(thandle_t handle) {
    return 0;
}

TIFF *tiff_open(TiffCursor *cursor, const char *mode) {
    TIFFOpenOptions *options = quiet_options();
    TIFF *tiff =
        TIFFClientOpenExt("", mode, cursor, read_bytes, read_bytes, seek, leave_open, size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}

TIFF *tiff_create(const char *path, const char *mode) {
    TIFFOpenOptions *options = quiet_options();
    TIFF *tiff = TIFFOpenExt(path, mode, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}
