#include "cli/console.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 10, SECONDS_BETWEEN_LINES = 5 };

static void clear_bar(Console *console) {
    if (console->bar_shown)
        fputs("\r\033[K", stderr);
    console->bar_shown = false;
}

static void print(void *console, const char *text) {
    clear_bar(console);
    fputs(text, stdout);
    fflush(stdout);
}

static void message(void *context, gp_severity severity, const char *text) {
    Console *console = context;
    if (console->quiet && severity == GP_NOTE)
        return;
    clear_bar(console);
    fputs(text, stderr);
}

static void format_duration(char *text, size_t size, double seconds) {
    long whole = seconds < 1e9 ? (long)(seconds + 0.5) : 1000000000;
    if (seconds < 60)
        snprintf(text, size, "%.1f s", seconds);
    else
        snprintf(text, size, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}

static int terminal_width(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/* On a terminal one line is redrawn; a log gets a plain line every few seconds. */
static void progress(void *context, const gp_progress *now) {
    Console *console = context;
    if (!console->terminal && !now->finished && now->seconds < console->last_line + SECONDS_BETWEEN_LINES)
        return;
    console->last_line = now->finished ? 0 : now->seconds;
    double rate = now->seconds > 0 ? (double)(now->step - now->first) / now->seconds : 0;
    char bar[BAR_WIDTH + 4] = "";
    char duration[32];
    char count[128];
    char line[512];
    if (console->terminal) {
        int filled = now->steps > 0 ? (int)(BAR_WIDTH * (double)now->step / (double)now->steps) : BAR_WIDTH;
        snprintf(bar, sizeof bar, "[%-*.*s] ", BAR_WIDTH, filled, "##########");
    }
    format_duration(duration, sizeof duration,
                    now->finished || rate == 0 ? now->seconds : (double)(now->steps - now->step) / rate);
    if (now->units)
        snprintf(count, sizeof count, "%lld/%lld %s", (long long)now->step, (long long)now->steps, now->units);
    else if (isnan(now->loss)) /* it has none, or none yet */
        snprintf(count, sizeof count, "step %lld/%lld", (long long)now->step, (long long)now->steps);
    else
        snprintf(count, sizeof count, "step %lld/%lld, loss %.6g", (long long)now->step, (long long)now->steps,
                 now->loss);
    snprintf(line, sizeof line, "%.200s: %s%s, %.*f %s/s, %s%s", now->stage, bar, count, rate < 100 ? 2 : 0, rate,
             now->units ? now->units : "steps", duration, now->finished ? "" : " left");
    clear_bar(console);
    console->bar_shown = console->terminal && !now->finished;
    if (console->bar_shown)
        fprintf(stderr, "%.*s", terminal_width() - 1, line);
    else
        fprintf(stderr, "%s\n", line);
}

gp_listener console_listener(Console *console, bool quiet) {
    *console = (Console){.quiet = quiet, .terminal = isatty(STDERR_FILENO)};
    return (gp_listener){console, print, message, quiet ? NULL : progress};
}
