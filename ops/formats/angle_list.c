/* The lists of angles that go with MRC and TIFF stacks, as IMOD writes them or a spreadsheet saves them. */
#include "common/ports.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_LIST = 1 << 20, LONGEST_QUOTED = 40 };

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef struct {
    gp_graph *graph;
    TableBuilder angles; /* as they are written */
    int count;
    int numeric_lines, other_lines; /* by whether they start like a number */
    int bare_commas;                /* angles with a comma outside quotes */
    const char *first_angle;        /* as it is written */
    const char *header;             /* the last line before that, or its cell that names the angles */
    const char *comment;            /* the last before that which speaks of units, as numpy.savetxt writes a header */
    char separator;                 /* of the columns, if the header has several; else 0 */
    int column;
    int empty_line;    /* one whose cell is empty, or 0; that is no matter at the end */
    const char *stray; /* the first line that is no angle, header or comment */
    int stray_line;
} AngleList;

/* The plain character for a typeset or full-width one, and in `*length` its bytes. */
static char plain_form(const char *text, size_t *length) {
    static const char *const typeset[][2] = {{"\u2212", "-"}, {"\u2013", "-"}, {"\u00a0", " "}, {"\u00b0", " "}};
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0; i < sizeof typeset / sizeof *typeset; i++) {
        *length = strlen(typeset[i][0]);
        if (strncmp(text, typeset[i][0], *length) == 0)
            return typeset[i][1][0];
    }
    const bool is_full_width = bytes[0] == 0xef && bytes[1] == 0xbc && bytes[2] > 0x80; /* U+FF01 is "!" */
    *length = is_full_width ? 3 : 1;
    return (char)(is_full_width ? bytes[2] - 0x80 + ' ' : bytes[0]);
}

/* In plain characters, and without the empty cells that a spreadsheet adds. */
static char *tidied(gp_graph *graph, const char *line, size_t length) {
    char *cell = gp_allocate(graph, length + 1), *end = cell;
    for (size_t at = 0, taken = 0; at < length; at += taken)
        *end++ = plain_form(line + at, &taken);
    while (end > cell && strchr(" \t\r,;\x1a", end[-1]))
        *--end = 0;
    return cell + strspn(cell, " ");
}

/* NULL if the line has fewer. */
static const char *cell_at(gp_graph *graph, const char *line, char separator, int column) {
    bool quoted = false;
    for (const char *start = line, *c = line;; c++) {
        quoted ^= *c == '"';
        if (*c && (quoted || *c != separator))
            continue;
        if (column-- == 0)
            return tidied(graph, start, (size_t)(c - start));
        if (!*c)
            return NULL;
        start = c + 1;
    }
}

/* Whether a word of the text starts so, in either case. */
static bool has_word(const char *text, const char *start) {
    for (const char *c = text; *c; c++)
        if ((c == text || !isalpha((unsigned char)c[-1])) && strncasecmp(c, start, strlen(start)) == 0)
            return true;
    return false;
}

static bool names_angles(const char *text) {
    return has_word(text, "angle") || has_word(text, "theta") || has_word(text, "tilt") || has_word(text, "deg");
}

/* A header of several columns chooses the one that it names as angles, if there is just one. */
static void read_header(AngleList *list, const char *line) {
    const char *separator = strpbrk(line, ",;\t");
    const char *cell;
    int found = 0;
    for (int column = 0; separator && (cell = cell_at(list->graph, line, *separator, column)); column++) {
        if (names_angles(cell)) {
            found++;
            list->column = column;
            list->header = cell;
        }
    }
    list->separator = (char)(found == 1 ? *separator : 0);
    if (found != 1)
        list->header = line;
    if (names_angles(line)) { /* whatever came before was a title */
        list->stray = NULL;
        list->empty_line = 0;
    }
}

/* "approx. -60" and "(60)" may be first angles that someone has marked, where "Column1" and "0-180 deg" are headers. */
static bool could_be_angle(const char *header) {
    const char *digit = strpbrk(header, "0123456789");
    return digit && !(digit > header && (isalpha((unsigned char)digit[-1]) || digit[-1] == '_')) &&
           !digit[strspn(digit, "0123456789.,) \"")];
}

static bool is_quoted(const char *cell) {
    return cell[0] == '"' && strchr(cell + 1, '"') == cell + strlen(cell) - 1;
}

static bool parse_angle(gp_graph *graph, const char *cell, double *degrees) {
    char *number = (char *)gp_printf(graph, "%s", cell), *end;
    if (strchr(number, ','))
        *strchr(number, ',') = '.';
    *degrees = strtod(number, &end);
    return end != number && !end[strspn(end, " \t")] && !strpbrk(number, "xX") && isfinite(*degrees);
}

/* #DIV/0!, #N/A, #NAME? and their like in any language; or a number that did not fit its column. */
static bool is_spreadsheet_error(const char *cell, bool among_angles) {
    const size_t length = strlen(cell);
    if (strncmp(cell, "Err:", 4) == 0 || strcasecmp(cell, "N/A") == 0 || strcmp(cell, "NA") == 0)
        return true;
    if (cell[0] != '#' || length < 3 || strpbrk(cell, " \tabcdefghijklmnopqrstuvwxyz"))
        return false;
    if (strspn(cell, "#") == length)
        return among_angles;
    return strpbrk(cell, CAPITALS) && (among_angles || strpbrk(cell, "!?/") || length == 3);
}

static bool starts_like_number(const char *cell) {
    char *end;
    (void)strtod(cell, &end);
    return end != cell && (!isalpha((unsigned char)cell[0]) || !*end); /* "nan" does, and "info" does not */
}

static void note_stray(AngleList *list, const char *line, int number) {
    if (!list->stray) {
        list->stray = line;
        list->stray_line = number;
    }
}

static void add_angle(AngleList *list, double angle, const char *cell) {
    APPEND(&list->angles, double, angle);
    if (list->count++ == 0)
        list->first_angle = cell;
    list->bare_commas += !is_quoted(cell) && !list->separator && strchr(cell, ',');
    if (list->empty_line)
        note_stray(list, "", list->empty_line);
}

static void add_line(AngleList *list, const char *line, int number) {
    gp_graph *graph = list->graph;
    const char *start = line + strspn(line, "\t");
    if (start[0] == '#' && list->count == 0 &&
        (has_word(start, "rad") || has_word(start, "mrad") || has_word(start, "deg")))
        list->comment = start;
    if (!start[0] || (start[0] == '#' && !is_spreadsheet_error(start, list->count > 0)) ||
        strncmp(start, "```", 3) == 0)
        return;
    const char *written = list->separator ? cell_at(graph, line, list->separator, list->column) : start;
    const char *cell = !written ? "" : is_quoted(written) ? tidied(graph, written + 1, strlen(written) - 2) : written;
    const bool is_numeric = starts_like_number(cell + strspn(cell, "\",;"));
    list->numeric_lines += is_numeric;
    list->other_lines += !is_numeric;
    double angle;
    if (parse_angle(graph, cell, &angle))
        add_angle(list, angle, written);
    else if (!cell[0])
        list->empty_line = number;
    else if (list->count > 0 || is_numeric || is_spreadsheet_error(cell, false))
        note_stray(list, line, number);
    else
        read_header(list, start);
}

static AngleList parse_list(gp_graph *graph, gp_file *file) {
    AngleList list = {graph, {graph}, .header = "", .comment = ""};
    int64_t size;
    gp_file_bytes(file, &size);
    const char *text = size <= LONGEST_LIST ? gp_file_decoded(file, &size) : NULL;
    if (text && strlen(text) < (size_t)size)
        return list;
    for (int number = 1; text && *text; number++) {
        const size_t length = strcspn(text, "\n");
        add_line(&list, tidied(graph, text, length), number);
        text += length + (text[length] == '\n');
    }
    return list;
}

static bool is_list(gp_graph *graph, gp_file *file) {
    const AngleList list = parse_list(graph, file);
    const char *extension = strrchr(gp_file_name(file), '.');
    return (list.numeric_lines > 0 && list.numeric_lines >= list.other_lines) ||
           (extension && (strcasecmp(extension, ".tlt") == 0 || strcasecmp(extension, ".rawtlt") == 0));
}

/* 0 for degrees. A remark such as "converted from radians" is told from a unit by the numbers' size. */
static double radians_in_unit(const AngleList *list) {
    const char *units = has_word(list->header, "rad") || has_word(list->header, "mrad") || has_word(list->header, "deg")
                            ? list->header
                            : list->comment;
    const double said = has_word(units, "deg")    ? 0
                        : has_word(units, "mrad") ? 1e-3
                                                  : has_word(units, "rad") && !has_word(units, "radio");
    for (int i = 0; i < list->count; i++)
        if (fabs(((const double *)list->angles.data)[i]) * said > 4 * M_PI)
            return 0;
    return said;
}

static void read_list(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const AngleList list = parse_list(graph, file);
    if (list.stray)
        gp_fail(graph,
                "line %d of '%s' is not one angle: '%.*s'; give one number of degrees on each line, or name their "
                "column 'angle' in a header",
                list.stray_line, gp_file_name(file), LONGEST_QUOTED, list.stray);
    if (list.count == 0)
        gp_fail(graph, "'%s' holds no angles, or is beyond the limit of 1 MiB", gp_file_name(file));
    if (list.bare_commas == list.count)
        gp_refuse_guess(graph,
                        "'%s' is ambiguous: each line, such as '%.*s', could have a decimal comma or two columns; save "
                        "the angles alone, with decimal points",
                        gp_file_name(file), LONGEST_QUOTED, list.first_angle);
    if (could_be_angle(list.header))
        gp_refuse_guess(graph,
                        "'%.*s' in '%s' could be a title or the first angle; start it with #, or leave only the number",
                        LONGEST_QUOTED, list.header, gp_file_name(file));
    double *angles = (double *)list.angles.data;
    const double unit = radians_in_unit(&list);
    for (int i = 0; i < list.count; i++)
        angles[i] = unit > 0 ? angles[i] * unit : angles[i] * M_PI / 180;
    gp_set_result(call, 0, table_reals(&list.angles, gp_file_precision(file), 0));
}

const gp_format ANGLE_LIST = {
    .op = {"tlt",
           "A text file with one angle in degrees on each line, as IMOD's .tlt and .rawtlt. It may have a header, "
           "# comments and quoted values. A header that names the angles' column allows others beside it.",
           .parameters = (const gp_parameter[]){{0}}, (const gp_output[]){{"angles", "[A], in radians"}, {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_list,
    .read = read_list,
};
