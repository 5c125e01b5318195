#include "core/readable.h"

#include <omp.h>
#include <stdio.h>

const char *readable_read(Arena *arena, const Readable *readable, const Window *window, void *out) {
    const Piece piece = {*window};
    Request request = {&piece, 1, .out = out, .threads = omp_get_max_threads()};
    memcpy(request.shape, window->count, sizeof request.shape);
    return readable->read(readable, &request) ? NULL : text_format(arena, "%s", request.why);
}

bool request_fail(Request *request, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request->why, sizeof request->why, format, arguments);
    va_end(arguments);
    return false;
}

bool box_next_row(int rank, const int64_t *count, int64_t *index) {
    for (int axis = rank - 2; axis >= 0; index[axis--] = 0)
        if (++index[axis] < count[axis])
            return true;
    return false;
}
