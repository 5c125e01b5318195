#include "io/joined_array.h"

#include <stdlib.h>

typedef struct {
    Readable readable;
    const Readable *const *members;
    int64_t count;
} JoinedArray;

/* How many of a window's places along the first axis lie before `place`. */
static int64_t places_before(const Window *window, int64_t place) {
    const int64_t steps = place <= window->start[0] ? 0 : (place - window->start[0] - 1) / window->step[0] + 1;
    return MIN(steps, window->count[0]);
}

/* The parts of the request's pieces that lie in the member which begins at `first`. Returns how many. */
static int64_t parts_within(const ReadRequest *request, int64_t first, int64_t length, Piece *parts) {
    int64_t count = 0;
    for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
        const int64_t skipped = places_before(&piece->window, first);
        const int64_t taken = places_before(&piece->window, first + length) - skipped;
        if (taken == 0)
            continue;
        Piece *part = &parts[count++];
        *part = *piece;
        part->window.start[0] += skipped * piece->window.step[0] - first;
        part->window.count[0] = taken;
        part->to[0] += skipped;
    }
    return count;
}

/* Each member gets all its parts at once, so that its threads can share them. */
static bool read_pieces(const Readable *readable, ReadRequest *request) {
    const JoinedArray *array = (const JoinedArray *)readable;
    Piece *parts = malloc((size_t)(request->count + 1) * sizeof *parts);
    if (!parts)
        return request_fail(request, "out of memory");
    bool ok = true;
    for (int64_t i = 0, first = 0; ok && i < array->count; first += array->members[i++]->type.shape[0]) {
        const Readable *member = array->members[i];
        ReadRequest own = *request;
        own.packed &= readable->packing != UNPACKED;
        own.pieces = parts;
        own.count = parts_within(request, first, member->type.shape[0], parts);
        if (own.count > 0 && !member->read(member, &own))
            ok = request_fail(request, "%s: %s", member->name, own.why);
    }
    free(parts);
    return ok;
}

const Readable *joined_array(Arena *arena, const char *name, const Readable *const *members, int64_t count) {
    JoinedArray array = {*members[0], members, count};
    array.readable.name = name;
    array.readable.read = read_pieces;
    for (int64_t i = 1; i < count; i++) {
        array.readable.type.shape[0] += members[i]->type.shape[0];
        if (members[i]->packing != members[0]->packing)
            array.readable.packing = UNPACKED;
        if (members[i]->count_bits > array.readable.count_bits)
            array.readable.count_bits = members[i]->count_bits;
    }
    return arena_copy(arena, &array, sizeof array);
}
