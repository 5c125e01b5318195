#include "cli/events.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the valid UTF-8 character there, or 0. A path need not be UTF-8, but JSON must. */
static int character_length(const unsigned char *c) {
    const int length = c[0] < 0x80 ? 1 : c[0] < 0xc2 ? 0 : c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : c[0] < 0xf5 ? 4 : 0;
    for (int i = 1; i < length; i++)
        if ((c[i] & 0xc0) != 0x80)
            return 0;
    const int start = length > 2 ? c[0] << 8 | c[1] : 0xc280;
    const bool is_overlong = (start >= 0xe080 && start < 0xe0a0) || (start >= 0xf080 && start < 0xf090);
    const bool is_surrogate = start >= 0xeda0 && start < 0xee00;
    return is_overlong || is_surrogate || start >= 0xf490 ? 0 : length;
}

static void put_text(const char *key, const char *text) {
    printf(", \"%s\": \"", key);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        const int length = character_length(c);
        if (*c == '\n' || *c == '"' || *c == '\\')
            printf("\\%c", *c == '\n' ? 'n' : *c);
        else if (*c < ' ' || length == 0)
            printf("\\u%04x", length ? *c : 0xfffd);
        else
            printf("%.*s", length, (const char *)c);
        c += length ? length : 1;
    }
    putchar('"');
}

static void begin(const char *event) {
    printf("{\"event\": \"%s\"", event);
}

static void end(void) {
    puts("}");
    fflush(stdout);
}

static void print(void *context, const char *text) {
    begin("text");
    put_text("text", text);
    end();
}

static void message(void *context, gp_severity severity, const char *text) {
    begin(severity == GP_NOTE ? "note" : severity == GP_WARNING ? "warning" : "error");
    put_text("text", text);
    end();
}

static void important_message(void *context, gp_severity severity, const char *text) {
    if (severity != GP_NOTE)
        message(context, severity, text);
}

static void progress(void *context, const gp_progress *now) {
    begin("progress");
    put_text("stage", now->stage);
    put_text("units", now->units ? now->units : "steps");
    printf(", \"step\": %lld, \"steps\": %lld, \"seconds\": %.6g, \"finished\": %s", (long long)now->step,
           (long long)now->steps, now->seconds, now->finished ? "true" : "false");
    printf(!now->units && isfinite(now->loss) ? ", \"loss\": %.17g" : ", \"loss\": null", now->loss);
    end();
}

/* JSON has no NaN, infinity or complex number, so those stay text. */
static void scalar(void *context, const char *name, const char *number) {
    char *rest;
    const bool is_real = isfinite(strtod(number, &rest)) && !*rest;
    begin("result");
    put_text("name", name);
    if (is_real || strcmp(number, "true") == 0 || strcmp(number, "false") == 0)
        printf(", \"value\": %s", number);
    else
        put_text("value", number);
    end();
}

gp_listener events_listener(bool quiet) {
    return (gp_listener){NULL, print, quiet ? important_message : message, quiet ? NULL : progress, scalar};
}

void events_end(gp_status status) {
    begin("end");
    printf(", \"status\": %d", (int)status);
    end();
}
