#include "store/report.h"

#include "core/path.h"
#include "report/html.h"
#include "store/checkpoint.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* These keep the page under a few MB. A pixel takes at most 4/3 bytes. */
enum { MOST_SHOWN = 40, MOST_PIXELS = 1800000, LONGEST_SIDE = 640, MOST_CURVES = 60, MOST_SOURCES = 12 };
enum { BAR_LENGTH = 12, SLOWEST_KERNELS = 15 };

static bool is_shown(const OutputTensor *tensor) {
    return tensor->thumbnails->show != SHOW_NOTHING;
}

void report_prepare(Run *run, const Outputs *outputs) {
    int shown = 0, pictures = 1;
    for (int i = 0; i < outputs->tensors.count; i++) {
        const OutputTensor *tensor = &outputs->tensors.items[i];
        if (is_shown(tensor) && ++shown > MOST_SHOWN)
            *tensor->thumbnails = (Thumbnails){.show = SHOW_NOTHING};
        pictures += thumbnails_picture_count(tensor->thumbnails);
    }
    for (int i = 0; i < outputs->tensors.count; i++)
        thumbnails_sample(run->arena, outputs->tensors.items[i].thumbnails,
                          (int64_t)fmin(sqrt((double)MOST_PIXELS / pictures), LONGEST_SIDE));
}

static void add_results(Run *run, Text *page, const Outputs *outputs) {
    Outputs shown = {0};
    for (int i = 0; i < outputs->tensors.count; i++)
        if (outputs->tensors.items[i].show != SHOW_NOTHING)
            PUSH(page->arena, shown.tensors, outputs->tensors.items[i]);
    const Scalars scalars = outputs_scalars(run, &shown);
    if (scalars.count == 0)
        return;
    html_element(page, "h2", "Results");
    HtmlTable table = html_table(page, "results");
    for (int i = 0; i < scalars.count; i++)
        HTML_ROW(&table, scalars.items[i].name, scalars.items[i].text);
    html_end_table(&table);
}

static void add_failure(const Run *run, Text *page) {
    const char *error = run->graph->diagnostics->first_error;
    html_element(page, "h2", "The run failed");
    html_element(page, "pre class=\"warning\"", error ? error : "");
}

static void add_notes(const Run *run, Text *page) {
    Text *notes = run->graph->diagnostics->notes;
    if (notes->bytes.count == 0)
        return;
    text_add(page, "<h2>Notes</h2><ul>\n");
    for (const char *line = text_string(notes); *line; line += strcspn(line, "\n") + 1)
        html_element(page, "li", text_copy(page->arena, line, strcspn(line, "\n")));
    text_add(page, "</ul>\n");
}

static void add_warnings(Run *run, Text *page) {
    const Text *lists[] = {&run->job->warnings, run->graph->diagnostics->warnings};
    if (lists[0]->bytes.count + lists[1]->bytes.count > 0)
        html_element(page, "h2", "Warnings");
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->bytes.count > 0)
            html_element(page, "pre class=\"warning\"", text_string(lists[i]));
}

static void add_outputs(Text *page, const Outputs *outputs) {
    html_element(page, "h2", "Outputs");
    text_add(page, "<div class=\"flow\">\n");
    for (int i = 0; i < outputs->tensors.count; i++) {
        const OutputTensor *tensor = &outputs->tensors.items[i];
        if (!is_shown(tensor))
            continue;
        text_add(page, "<section><h3>");
        html_text(page, tensor->path, 200);
        text_add(page, "<small>%s</small></h3>\n", type_text(page->arena, &tensor->value->type));
        html_thumbnails(page, tensor->thumbnails, tensor->headings, tensor->captions);
        text_add(page, "</section>\n");
    }
    text_add(page, "</div><details><summary>All outputs and files</summary>\n");
    HtmlTable table = html_table(page, "facts");
    for (int i = 0; i < outputs->tensors.count; i++)
        HTML_ROW(&table, outputs->tensors.items[i].path,
                 type_text(page->arena, &outputs->tensors.items[i].value->type));
    for (int i = 0; i < outputs->files.count; i++)
        HTML_ROW(&table, outputs->files.items[i].name, "file");
    html_end_table(&table);
    text_add(page, "</details>\n");
}

/* A repeated stage counts its steps from 0 each time. */
static void add_history(Text *page, const History *history, int *curves) {
    const int64_t *steps = history->steps.items;
    int rounds = 1;
    for (int i = 1; i < history->steps.count; i++)
        rounds += steps[i] <= steps[i - 1];
    const char *labels[] = {rounds > 1 ? "round 1" : text_format(page->arena, "step %lld", (long long)steps[0]),
                            text_format(page->arena, "%lld", rounds > 1 ? rounds : (long long)LAST(history->steps))};
    text_add(page, "<section>");
    html_element(page, "h3", history->stage);
    text_add(page, "<div class=\"flow\">\n");
    for (int i = 0; i < history->series.count && ++*curves <= MOST_CURVES; i++) {
        const Series *series = &history->series.items[i];
        html_chart(page, text_format(page->arena, "%s, ending at %.6g", series->name, LAST(series->values)),
                   series->values.items, series->values.count, labels);
    }
    text_add(page, "</div></section>\n");
}

static void add_histories(const Run *run, Text *page) {
    int curves = 0;
    for (int i = 0; i < run->histories.count && curves <= MOST_CURVES; i++) {
        if (run->histories.items[i]->steps.count == 0)
            continue;
        if (curves == 0)
            text_add(page, "<h2>Stages</h2><div class=\"flow\">\n");
        add_history(page, run->histories.items[i], &curves);
    }
    if (curves > 0)
        text_add(page, "</div>\n");
    if (curves > MOST_CURVES)
        html_element(page, "p class=\"aside\"", "The other curves are in " RESULT_NAME ".");
}

static void add_phase_times(Text *page, const PhaseTime *phase_times, int count, double unit, const char *unit_name) {
    double total = 1e-12;
    for (int i = 0; i < count; i++)
        total += phase_times[i].seconds;
    HtmlTable table = html_table(page, "times");
    for (int i = 0; i < count; i++) {
        Text bar = {.arena = page->arena};
        for (int k = 0; k < lround(BAR_LENGTH * phase_times[i].seconds / total); k++)
            text_add(&bar, "\u2588");
        HTML_ROW(&table, phase_times[i].name,
                 text_format(page->arena, "%.3f %s", phase_times[i].seconds / unit, unit_name), text_string(&bar));
    }
    html_end_table(&table);
}

static int slowest_first(const void *a, const void *b) {
    return reals_ascending(&((const PhaseTime *)b)->seconds, &((const PhaseTime *)a)->seconds);
}

static void add_times(Run *run, Text *page) {
    html_element(page, "h2", "Where the time went");
    add_phase_times(page, run->phase_times.items, run->phase_times.count, 1, "s");
    const Session *session = run->session;
    PhaseTimes kernels = {0};
    for (int i = 0; i < session->timings.count; i++) {
        const Timing *timing = session->timings.items[i];
        PUSH(page->arena, kernels,
             (PhaseTime){text_format(page->arena, "%s: %s", timing->phase, timing->label),
                         profile_median(page->arena, timing->seconds.items, timing->seconds.count)});
    }
    if (kernels.count == 0) {
        html_element(page, "p class=\"aside\"", "With --profile, the slowest kernels are listed too.");
        return;
    }
    qsort(kernels.items, (size_t)kernels.count, sizeof(PhaseTime), slowest_first);
    html_element(page, "h3", "The slowest kernels, for one launch");
    add_phase_times(page, kernels.items, kernels.count < SLOWEST_KERNELS ? kernels.count : SLOWEST_KERNELS, 1e-3, "ms");
}

static void add_provenance(Run *run, Text *page) {
    static const char *const titles[] = {[FACTS_PLATFORM] = "Platform",      [FACTS_SETTINGS] = "Settings",
                                         [FACTS_PARAMS] = "Params",          [FACTS_INPUTS] = "Inputs and their hashes",
                                         [FACTS_COMMAND] = "Command",        [FACTS_ASSIGNMENTS] = "Options",
                                         [FACTS_ENVIRONMENT] = "Environment"};
    Provenance provenance = provenance_gather(page->arena, run->job, run->point, run->session->device);
    provenance_inherit(&provenance, page->arena, &run->checkpoints->earlier);
    html_element(page, "h2", "Provenance");
    for (FactKind kind = 0; kind < FACT_KINDS; kind++) {
        const Facts *facts = &provenance.facts[kind];
        if (!titles[kind] || facts->count == 0)
            continue;
        html_element(page, "h3", titles[kind]);
        HtmlTable table = html_table(page, "facts");
        for (int i = 0; i < facts->count; i++)
            HTML_ROW(&table, facts->items[i].name, facts->items[i].text);
        html_end_table(&table);
    }
    html_element(page, "h3", "Recipes and scripts");
    const Facts *sources = &provenance.facts[FACTS_SOURCES];
    for (int i = 0; i < sources->count && i < MOST_SOURCES; i++) {
        text_add(page, "<details>");
        html_element(page, "summary", sources->items[i].name);
        html_element(page, "pre", sources->items[i].text);
        text_add(page, "</details>\n");
    }
}

static void add_heading(Run *run, Text *page) {
    const Job *job = run->job;
    const char *point = run->point->name;
    const char *title = text_format(page->arena, "%s%s%s", path_stem(page->arena, job->request->subject),
                                    point ? ": " : "", point ? point : "");
    double seconds = 0;
    for (int i = 0; i < run->phase_times.count; i++)
        seconds += run->phase_times.items[i].seconds;
    html_begin(page, title);
    html_element(page, "h1", title);
    if (job->recipe->description)
        html_element(page, "p", job->recipe->description);
    html_element(page, "p class=\"aside\"",
                 text_format(page->arena, "gradpipe %s on %s, in %.2f s%s, with a peak of %s", gp_version(),
                             run->session->device->name, seconds,
                             run->checkpoints->earlier.facts[FACTS_PLATFORM].count ? " since it was resumed" : "",
                             text_of_bytes(page->arena, run->session->device->peak_bytes)));
}

const char *report_write(Run *run, const Outputs *outputs, const char *path) {
    Text page = {.arena = arena_create(run->arena)};
    run_charge(run, "writing");
    add_heading(run, &page);
    if (outputs)
        add_results(run, &page, outputs);
    else
        add_failure(run, &page);
    add_notes(run, &page);
    add_warnings(run, &page);
    if (outputs)
        add_outputs(&page, outputs);
    add_histories(run, &page);
    report_add_graph(run, &page, outputs ? outputs : &(Outputs){0});
    add_times(run, &page);
    add_provenance(run, &page);
    html_end(&page);
    const char *why = path_write(path, page.bytes.items, (size_t)page.bytes.count) ? NULL : strerror(errno);
    arena_destroy(page.arena);
    return why;
}
