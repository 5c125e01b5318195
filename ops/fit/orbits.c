#include "fit/orbits.h"

#include <stdlib.h>
#include <string.h>

enum { FLIPS = 8, KEY_STEPS = 1 << 14 };

/* A rotation, as an image of a base. */
typedef struct {
    int16_t key[3][3];     /* the same for all images of one rotation, but where an element is at the edge of a step */
    int index, base_index; /* in the list */
    int base, frame, flips;
} Member;

static bool frame_fits(Grid grid, int frame) {
    const int *axes = FRAME_AXES[frame];
    return grid.side[axes[0]] == grid.side[0] && grid.side[axes[1]] == grid.side[1];
}

static void make_key(Grid grid, const double *rotation, int16_t key[3][3]) {
    int16_t rows[3][3], turned[3][3];
    for (int row = 0; row < 3; row++) {
        for (int i = 0, sign = 0; i < 3; i++) {
            const long steps = lrint(rotation[3 * row + i] * KEY_STEPS);
            sign = sign ? sign : (steps > 0) - (steps < 0);
            rows[row][i] = (int16_t)(sign * steps);
        }
    }
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        for (int row = 0; row < 3; row++)
            memcpy(turned[row], rows[FRAME_AXES[frame][row]], sizeof turned[row]);
        if (frame == 0 || (frame_fits(grid, frame) && memcmp(turned, key, sizeof turned) > 0))
            memcpy(key, turned, sizeof turned);
    }
}

/* Row a of the rotation is row FRAME_AXES[frame][a] of the base, negated if that axis is flipped. */
static bool relate(Grid grid, const double *rotation, const double *base, double tolerance, Member *member) {
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        bool matches = frame_fits(grid, frame);
        int flips = 0;
        for (int64_t row = 0; row < 3 && matches; row++) {
            const double *own = rotation + 3 * row, *other = base + 3 * (int64_t)FRAME_AXES[frame][row];
            const double sign = own[0] * other[0] + own[1] * other[1] + own[2] * other[2] < 0 ? -1 : 1;
            for (int i = 0; i < 3; i++)
                matches &= fabs(own[i] - sign * other[i]) <= tolerance;
            flips |= (sign < 0) << FRAME_AXES[frame][row];
        }
        if (matches) {
            member->frame = frame;
            member->flips = flips;
            return true;
        }
    }
    return false;
}

static int by_key(const void *a, const void *b) {
    const Member *first = a, *second = b;
    const int order = memcmp(first->key, second->key, sizeof first->key);
    return order ? order : first->index - second->index;
}

static int task_of(const Member *member, int pairs) {
    return (member->frame * pairs + member->base / 2) * FLIPS + member->flips;
}

/* The first of each orbit is its base, so that an arbitrary list needs neither frames nor flips. Returns how many. */
static int find_bases(gp_graph *graph, Grid grid, const double *rotations, int count, double tolerance,
                      Member *members) {
    Member *sorted = gp_allocate(graph, (size_t)count * sizeof *sorted);
    for (int i = 0; i < count; i++) {
        sorted[i].index = sorted[i].base_index = i;
        make_key(grid, rotations + 9 * (int64_t)i, sorted[i].key);
    }
    qsort(sorted, (size_t)count, sizeof *sorted, by_key);
    for (Member *member = sorted, *first = sorted; member < sorted + count; member++) {
        first = memcmp(member->key, first->key, sizeof first->key) == 0 ? first : member;
        if (relate(grid, rotations + 9 * (int64_t)member->index, rotations + 9 * (int64_t)first->index, tolerance,
                   member))
            member->base_index = first->index;
        members[member->index] = *member;
    }
    int bases = 0;
    for (int i = 0; i < count; i++)
        members[i].base = members[i].base_index == i ? bases++ : members[members[i].base_index].base;
    return bases;
}

/* The spare half of the last pair becomes a flipped copy of its base, and takes over the members that this brings to
 * the same tasks as others. Returns the flips. */
static int share_base(Member *members, int count, int base) {
    int flips = 0;
    for (const Member *member = members; member < members + count && !flips; member++)
        flips = member->base == base && member->frame == 0 ? member->flips : 0;
    const int deciding_flip = flips & -flips;
    for (Member *member = members; member < members + count; member++) {
        if (member->base == base && member->flips & deciding_flip) {
            member->base++;
            member->flips ^= flips;
        }
    }
    return flips;
}

Schedule schedule_rotations(gp_graph *graph, Grid grid, const double *rotations, int count, double tolerance) {
    Member *members = gp_allocate(graph, (size_t)count * sizeof *members);
    const int bases = find_bases(graph, grid, rotations, count, tolerance, members);
    const int spare_flips = bases % 2 ? share_base(members, count, bases - 1) : 0;
    Schedule s = {(bases + 1) / 2};
    const int groups = MOST_FRAMES * s.pairs;
    s.bases = gp_allocate(graph, (size_t)s.pairs * 18 * sizeof *s.bases);
    s.starts = gp_allocate(graph, ((size_t)groups + 1) * sizeof *s.starts);
    s.tasks = gp_allocate(graph, (size_t)count * sizeof *s.tasks);
    int(*links)[2] = gp_allocate(graph, (size_t)groups * FLIPS * sizeof *links); /* indices, counted from 1 */
    for (int i = count - 1; i >= 0; i--) { /* so that of duplicates the first stays */
        links[task_of(&members[i], s.pairs)][members[i].base % 2] = i + 1;
        if (members[i].base_index == i)
            memcpy(s.bases + 9 * (int64_t)members[i].base, rotations + 9 * (int64_t)i, 9 * sizeof *s.bases);
    }
    double *last_pair = s.bases + 18 * (int64_t)(s.pairs - 1);
    for (int i = 0; i < 9 && bases % 2; i++)
        last_pair[9 + i] = spare_flips >> i / 3 & 1 ? -last_pair[i] : last_pair[i];
    for (int group = 0; group < groups; s.starts[++group] = s.task_count)
        for (int flips = 0; flips < FLIPS; flips++, links++)
            if ((*links)[0] || (*links)[1])
                s.tasks[s.task_count++] =
                    (SearchTask){group / s.pairs, group % s.pairs, flips, {(*links)[0] - 1, (*links)[1] - 1}};
    return s;
}
