#include "cli/events.h"

#include <float.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>

/* A path need not be UTF-8, but JSON must. The conversion replaces what is not. */
static json_t *string_of(const char *text) {
    const int32_t room = 3 * (int32_t)strlen(text) + 1;
    char *valid = malloc((size_t)room);
    if (valid)
        ucnv_convert("UTF-8", "UTF-8", valid, room, text, -1, &(UErrorCode){U_ZERO_ERROR});
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

/* With `digits` 0, reals have all 17. */
static void emit(json_t *event, int digits) {
    json_dumpf(event, stdout, JSON_REAL_PRECISION(digits));
    json_decref(event);
    putchar('\n');
    fflush(stdout);
}

static void print(void *context, const char *text) {
    emit(json_pack("{s:s, s:o}", "event", "text", "text", string_of(text)), 0);
}

static void message(void *context, gp_severity severity, const char *text) {
    const char *event = severity == GP_NOTE ? "note" : severity == GP_WARNING ? "warning" : "error";
    emit(json_pack("{s:s, s:o}", "event", event, "text", string_of(text)), 0);
}

static void important_message(void *context, gp_severity severity, const char *text) {
    if (severity != GP_NOTE)
        message(context, severity, text);
}

static void progress(void *context, const gp_progress *now) {
    json_t *loss = now->units ? NULL : json_real(now->loss); /* NULL unless it is finite */
    emit(json_pack("{s:s, s:o, s:s, s:I, s:I, s:f, s:b, s:o?}", "event", "progress", "stage", string_of(now->stage),
                   "units", now->units ? now->units : "steps", "step", (json_int_t)now->step, "steps",
                   (json_int_t)now->steps, "seconds", now->seconds, "finished", now->finished, "loss", loss),
         0);
}

/* JSON has no NaN, infinity or complex number, so those stay text. A number keeps as many digits as it came with. */
static void scalar(void *context, const char *name, const char *number) {
    json_t *value = json_loads(number, JSON_DECODE_ANY, NULL);
    int digits = 0;
    for (const char *c = number + strspn(number, "-0."); *c && *c != 'e'; c++)
        digits += *c != '.';
    emit(json_pack("{s:s, s:o, s:o}", "event", "result", "name", string_of(name), "value",
                   value ? value : string_of(number)),
         digits < DBL_DECIMAL_DIG ? digits : 0);
}

gp_listener events_listener(bool quiet) {
    return (gp_listener){NULL, print, quiet ? important_message : message, quiet ? NULL : progress, scalar};
}

void events_end(gp_status status) {
    emit(json_pack("{s:s, s:i}", "event", "end", "status", (int)status), 0);
}
