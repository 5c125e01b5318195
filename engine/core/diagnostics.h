/* Everything said to the user goes through here, with its place in a source file where it has one. */
#ifndef CORE_DIAGNOSTICS_H
#define CORE_DIAGNOSTICS_H

#include "core/table.h"
#include "core/text.h"

typedef struct {
    const char *name;      /* as shown in messages */
    const char *directory; /* that its relative paths start from; NULL for a shipped file */
    const char *text;      /* UTF-8 */
    int length;
} Source;

typedef struct {
    const Source *source; /* NULL: no place */
    int offset, length;   /* bytes */
} Location;

#define NOWHERE ((Location){0})

typedef struct {
    Arena *arena;
    const gp_listener *listener;
    gp_status status;        /* set by the first error */
    int errors;              /* repeats included */
    const char *first_error; /* as it was said */
    bool muted;              /* drops mistakes and warnings that a later pass will meet again */
    bool keeps_muted;        /* and then holds the last such error here */
    const char *last_muted;
    bool placeless; /* the recipe is not the user's, so places mean nothing */
    Text *warnings; /* gets the first warnings, each once; may be NULL */
    Text *notes;    /* likewise gets what report_finding says */
    Table said;     /* nothing with a place is said twice */
    Table found;    /* nor is a finding */
} Diagnostics;

Diagnostics *diagnostics_create(Arena *arena, const gp_listener *listener);
/* Adds it to the `warnings` or the `notes`, unless it is there already or they are full. */
void diagnostics_keep(Text *list, const char *message);

void report_mistake(Diagnostics *diagnostics, Location where, const char *format, ...) GP_PRINTF(3, 4);
void report_failure(Diagnostics *diagnostics, Location where, const char *format, ...) GP_PRINTF(3, 4);
void report_warning(Diagnostics *diagnostics, Location where, const char *format, ...) GP_PRINTF(3, 4);
void report_context(Diagnostics *diagnostics, Location where, const char *format, ...)
    GP_PRINTF(3, 4); /* of an error */
void report_note(Diagnostics *diagnostics, const char *format, ...) GP_PRINTF(2, 3);
/* A note on what a run found in its data or did to them. It is said once, and kept for the report. */
void report_finding(Diagnostics *diagnostics, const char *text);
/* Unwinds like an error, but is none, and nothing more is reported on the way. */
void report_stop(Diagnostics *diagnostics, const char *format, ...) GP_PRINTF(2, 3);
/* The command's own output, as opposed to messages about it. */
void report_output(Diagnostics *diagnostics, const char *text);
void report_exhaustion(const gp_listener *listener); /* which may be NULL; it takes no memory */

int location_line(Location where); /* from 1 */
Location location_of_line(const Source *source, int line);

#endif
