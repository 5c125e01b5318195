#include "io/file_order.h"

#include "core/path.h"

#include <ctype.h>
#include <limits.h>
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

/* strverscmp would put 02 before 1, and knows no signs or fractions, which tilt series have in their names. */
static int in_natural_order(const void *first, const void *second) {
    const Name *a = first;
    const Name *b = second;
    const char *in_a = a->path;
    const char *in_b = b->path;
    while (*in_a && *in_b) {
        const char *after_a = in_a;
        const char *after_b = in_b;
        long double x, y;
        const bool are_numbers = take_number(a, &after_a, &x) && take_number(b, &after_b, &y);
        if (are_numbers && x != y)
            return x < y ? -1 : 1;
        if (!are_numbers && *in_a != *in_b)
            break;
        in_a = are_numbers ? after_a : in_a + 1;
        in_b = are_numbers ? after_b : in_b + 1;
    }
    return *in_a != *in_b ? strcmp(in_a, in_b) : strcmp(a->path, b->path);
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

/* The number in which a name first differs from its neighbour's; -1 if they differ in anything else. */
static long long own_number(const char *name, const char *neighbour) {
    size_t at = 0;
    while (name[at] && name[at] == neighbour[at])
        at++;
    while (at > 0 && isdigit((unsigned char)name[at - 1]))
        at--;
    return isdigit((unsigned char)name[at]) ? strtoll(name + at, NULL, 10) : -1;
}

const char *file_list_after_gap(const FileList *files) {
    const char *after_gap = NULL;
    int consecutive = 0;
    for (int i = 1; i < files->count; i++) {
        const long long before = own_number(files->items[i - 1], files->items[i]);
        const long long number = own_number(files->items[i], files->items[i - 1]);
        consecutive += before >= 0 && number - 1 == before;
        if (!after_gap && before >= 0 && number - 1 > before)
            after_gap = files->items[i];
    }
    return 2 * consecutive >= files->count ? after_gap : NULL;
}
