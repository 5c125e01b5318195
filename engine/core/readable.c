#include "core/readable.h"

#include "core/text.h"

#include <omp.h>
#include <stdio.h>

const char *readable_read(Arena *arena, const Readable *readable, const Window *window, void *out) {
    const Piece piece = {*window};
    ReadRequest request = {&piece, 1, .out = out, .threads = omp_get_max_threads()};
    memcpy(request.shape, window->count, sizeof request.shape);
    return readable->read(readable, &request) ? NULL : text_format(arena, "%s", request.why);
}

bool request_fail(ReadRequest *request, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request->why, sizeof request->why, format, arguments);
    va_end(arguments);
    return false;
}

void request_read_rows(const ReadRequest *request, const Readable *readable, RowReader read_row) {
    const gp_type *type = &readable->type;
    for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
        const Window *window = &piece->window;
        int64_t index[GP_MAX_RANK] = {0};
        do {
            int64_t from = 0;
            int64_t to = 0;
            for (int axis = 0; axis < type->rank; axis++) {
                from = from * type->shape[axis] + window->start[axis] + index[axis] * window->step[axis];
                to = to * request->shape[axis] + piece->to[axis] + index[axis];
            }
            read_row(readable, from, type->rank ? window->step[type->rank - 1] : 1,
                     type->rank ? window->count[type->rank - 1] : 1,
                     (char *)request->out + to * gp_dtype_size(type->dtype));
        } while (box_next_row(type->rank, window->count, index));
    }
}

bool box_next_row(int rank, const int64_t *count, int64_t *index) {
    for (int axis = rank - 2; axis >= 0; index[axis--] = 0)
        if (++index[axis] < count[axis])
            return true;
    return false;
}

Window window_of_all(const gp_type *type) {
    Window window = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        window.step[axis] = 1;
        window.count[axis] = type->shape[axis];
    }
    return window;
}
