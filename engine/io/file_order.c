#include "io/file_order.h"

#include "core/path.h"
#include "core/type.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char DIGITS[] = "0123456789";

/* How the numbers in a set of names are written. */
typedef struct {
    size_t shared;     /* the length of what they all start with */
    bool has_decimals; /* a point between digits is a decimal one */
} Numbering;

typedef struct {
    const char *path;
    const Numbering *numbering;
} Name;

/* A point only separates two numbers if what follows it counts on, as in 1.9 and 1.10. */
static Numbering numbering_of(const FileList *files) {
    Numbering numbering = {strlen(files->items[0])};
    size_t shortest = SIZE_MAX;
    size_t longest_round = 0;
    FOR_EACH (const char *path, *files) {
        while (strncmp(path, files->items[0], numbering.shared) != 0)
            numbering.shared--;
        for (const char *point = strchr(path_name(path), '.'); point; point = strchr(point + 1, '.')) {
            const size_t digits = point > path && isdigit((unsigned char)point[-1]) ? strspn(point + 1, DIGITS) : 0;
            if (digits > 0 && digits < shortest)
                shortest = digits;
            if (digits > longest_round && point[digits] == '0')
                longest_round = digits;
        }
    }
    numbering.has_decimals = longest_round <= shortest;
    return numbering;
}

/* Moves `*at` past the number there, if there is one. A hyphen is a minus sign after a separator, or where some names
 * lack it. */
static bool take_number(const Name *name, const char **at, long double *number) {
    const char *start = *at;
    const bool may_be_signed =
        start == name->path || start == name->path + name->numbering->shared || !isalnum((unsigned char)start[-1]);
    const char *digits = start + (may_be_signed && (*start == '-' || *start == '+'));
    const char *end = digits + strspn(digits, DIGITS);
    if (end == digits)
        return false;
    if (name->numbering->has_decimals && *end == '.' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    char text[NAME_MAX + 1];
    snprintf(text, sizeof text, "%.*s", (int)(end - start), start);
    *number = strtold(text, NULL);
    *at = end;
    return true;
}

/* Of the first numbers in which two names differ. 0 if their text differs first, and `*text_order` is then strcmp's. */
static long double step_between(const Name *a, const Name *b, int *text_order) {
    const char *in_a = a->path;
    const char *in_b = b->path;
    while (*in_a && *in_b) {
        const char *after_a = in_a;
        const char *after_b = in_b;
        long double x, y;
        const bool are_numbers = take_number(a, &after_a, &x) && take_number(b, &after_b, &y);
        if (are_numbers && x != y)
            return y - x;
        if (!are_numbers && *in_a != *in_b)
            break;
        in_a = are_numbers ? after_a : in_a + 1;
        in_b = are_numbers ? after_b : in_b + 1;
    }
    *text_order = *in_a != *in_b ? strcmp(in_a, in_b) : strcmp(a->path, b->path);
    return 0;
}

/* strverscmp would put 02 before 1, and knows no signs or fractions, which tilt series have in their names. */
static int in_natural_order(const void *first, const void *second) {
    int text_order = 0;
    const long double step = step_between(first, second, &text_order);
    return step > 0 ? -1 : step < 0 ? 1 : text_order;
}

void file_list_sort(Arena *arena, FileList *files) {
    const Numbering numbering = numbering_of(files);
    Name *names = NEW_ARRAY(arena, Name, files->count);
    for (int i = 0; i < files->count; i++)
        names[i] = (Name){files->items[i], &numbering};
    qsort(names, (size_t)files->count, sizeof *names, in_natural_order);
    for (int i = 0; i < files->count; i++)
        files->items[i] = names[i].path;
}

/* How many usual steps make this one; 0 unless that is a whole number. */
static double multiple_of(double step, double usual) {
    return fabs(remainder(step, usual)) < 1e-6 * usual ? round(step / usual) : 0;
}

int file_list_after_gap(Arena *arena, const FileList *files) {
    const Numbering numbering = numbering_of(files);
    const int count = files->count - 1;
    if (count < 2)
        return 0;
    double *steps = NEW_ARRAY(arena, double, count);
    for (int i = 0; i < count; i++)
        steps[i] = (double)step_between(&(Name){files->items[i], &numbering}, &(Name){files->items[i + 1], &numbering},
                                        &(int){0});
    double *sorted = arena_copy(arena, steps, (size_t)count * sizeof *steps);
    qsort(sorted, (size_t)count, sizeof *sorted, reals_ascending);
    const double usual = sorted[(count - 1) / 2];
    int even = 0;
    int after_gap = 0;
    for (int i = 0; usual > 0 && i < count; i++) {
        even += multiple_of(steps[i], usual) == 1;
        if (!after_gap && multiple_of(steps[i], usual) > 1)
            after_gap = i + 1;
    }
    return 2 * even >= files->count ? after_gap : 0;
}
