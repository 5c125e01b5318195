#include "store/report.h"

#include "core/path.h"
#include "report/chart.h"
#include "report/figures.h"
#include "report/html.h"
#include "store/checkpoint.h"
#include "store/profile.h"
#include "store/report_graph.h"
#include "store/scalars.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* These keep the page under a few MB. A pixel takes at most 4/3 bytes. */
enum { MOST_SHOWN = 40, MOST_PIXELS = 1800000, LONGEST_SIDE = 640, MOST_CURVES = 60, MOST_SOURCES = 12 };
enum { MOST_SLIDER_PIXELS = 1200000 };
enum { BAR_LENGTH = 12, SLOWEST_KERNELS = 15 };

static bool is_shown(const OutputTensor *tensor) {
    return tensor->thumbnails->show != SHOW_NOTHING;
}

static int64_t side_for(double pixels, int pictures) {
    return (int64_t)fmin(sqrt(pixels / pictures), LONGEST_SIDE);
}

void report_prepare(RunDirectory *run_dir, const Outputs *outputs) {
    int shown = 0;
    int pictures = 1;
    int slides = 1;
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors) {
        if (is_shown(tensor) && ++shown > MOST_SHOWN)
            *tensor->thumbnails = (Thumbnails){.show = SHOW_NOTHING};
        pictures += thumbnails_picture_count(tensor->thumbnails);
        slides += tensor->thumbnails->slider ? tensor->thumbnails->slider->panels.count : 0;
    }
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors) {
        thumbnails_sample(run_dir->arena, tensor->thumbnails, side_for(MOST_PIXELS, pictures));
        if (tensor->thumbnails->slider)
            thumbnails_sample(run_dir->arena, tensor->thumbnails->slider, side_for(MOST_SLIDER_PIXELS, slides));
    }
}

static void add_results(RunDirectory *run_dir, Text *page, const Outputs *outputs) {
    Outputs shown = {0};
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors)
        if (tensor->show != SHOW_NOTHING)
            PUSH(page->arena, shown.tensors, *tensor);
    const Scalars scalars = outputs_scalars(run_dir, &shown);
    if (scalars.count == 0)
        return;
    html_element(page, "h2", "Results");
    HtmlTable table = html_table(page, "results");
    FOR_EACH_ADDRESS (const NamedScalar *scalar, scalars)
        HTML_ROW(&table, scalar->name, scalar->text);
    html_end_table(&table);
}

static void add_failure(const RunDirectory *run_dir, Text *page) {
    const char *error = run_dir->diagnostics->first_error;
    html_element(page, "h2", "The run failed");
    html_element(page, "pre class=\"warning\"", error ? error : "");
}

static void add_notes(const RunDirectory *run_dir, Text *page) {
    Text *notes = run_dir->diagnostics->notes;
    if (notes->bytes.count == 0)
        return;
    text_add(page, "<h2>Notes</h2><ul>\n");
    for (const char *line = text_string(notes); *line; line += strcspn(line, "\n") + 1)
        html_element(page, "li", text_copy(page->arena, line, strcspn(line, "\n")));
    text_add(page, "</ul>\n");
}

static void add_warnings(RunDirectory *run_dir, Text *page) {
    const Text *lists[] = {&run_dir->command->context->warnings, run_dir->diagnostics->warnings};
    if (lists[0]->bytes.count + lists[1]->bytes.count > 0)
        html_element(page, "h2", "Warnings");
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->bytes.count > 0)
            html_element(page, "pre class=\"warning\"", text_string(lists[i]));
}

static void add_outputs(Text *page, const Outputs *outputs) {
    html_element(page, "h2", "Outputs");
    text_add(page, "<div class=\"flow\">\n");
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors) {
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
    FOR_EACH_ADDRESS (OutputTensor *tensor, outputs->tensors)
        HTML_ROW(&table, tensor->path, type_text(page->arena, &tensor->value->type));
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

static void add_histories(const RunDirectory *run_dir, Text *page) {
    int curves = 0;
    for (int i = 0; i < run_dir->solver->histories.count && curves <= MOST_CURVES; i++) {
        const History *history = run_dir->solver->histories.items[i];
        if (history->steps.count == 0 || history->series.count == 0)
            continue;
        if (curves == 0)
            text_add(page, "<h2>Stages</h2><div class=\"flow\">\n");
        add_history(page, history, &curves);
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

static void add_times(RunDirectory *run_dir, Text *page) {
    html_element(page, "h2", "Where the time went");
    add_phase_times(page, run_dir->solver->phase_times.items, run_dir->solver->phase_times.count, 1, "s");
    const Session *session = run_dir->session;
    PhaseTimes kernels = {0};
    FOR_EACH (const Timing *timing, session->timings) {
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
    add_phase_times(page, kernels.items, MIN(kernels.count, SLOWEST_KERNELS), 1e-3, "ms");
}

static void add_provenance(RunDirectory *run_dir, Text *page) {
    static const char *const titles[] = {[FACTS_PLATFORM] = "Platform",      [FACTS_SETTINGS] = "Settings",
                                         [FACTS_PARAMS] = "Params",          [FACTS_INPUTS] = "Inputs and their hashes",
                                         [FACTS_COMMAND] = "Command",        [FACTS_ASSIGNMENTS] = "Options",
                                         [FACTS_ENVIRONMENT] = "Environment"};
    const Provenance provenance = run_directory_provenance(run_dir, page->arena);
    html_element(page, "h2", "Provenance");
    for (FactKind kind = 0; kind < FACT_KINDS; kind++) {
        const Facts *facts = &provenance.facts[kind];
        if (!titles[kind] || facts->count == 0)
            continue;
        html_element(page, "h3", titles[kind]);
        HtmlTable table = html_table(page, "facts");
        FOR_EACH_ADDRESS (const Fact *fact, *facts)
            HTML_ROW(&table, fact->name, fact->text);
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

static void add_heading(RunDirectory *run_dir, Text *page) {
    const Command *command = run_dir->command;
    const char *point = run_dir->point->name;
    const char *title = text_format(page->arena, "%s%s%s", path_stem(page->arena, command->job->subject),
                                    point ? ": " : "", point ? point : "");
    double seconds = 0;
    FOR_EACH_ADDRESS (const PhaseTime *phase, run_dir->solver->phase_times)
        seconds += phase->seconds;
    html_begin(page, title);
    html_element(page, "h1", title);
    if (command->model->recipe->description)
        html_element(page, "p", command->model->recipe->description);
    html_element(page, "p class=\"aside\"",
                 text_format(page->arena, "gradpipe %s on %s, in %.2f s%s, with a peak of %s", gp_version(),
                             run_dir->session->device->name, seconds,
                             run_dir->checkpoints->earlier.facts[FACTS_PLATFORM].count ? " since it was resumed" : "",
                             text_of_bytes(page->arena, run_dir->session->device->peak_bytes)));
}

const char *report_page(RunDirectory *run_dir, Arena *arena, const Outputs *outputs) {
    Text page = {.arena = arena};
    solver_end_phase(run_dir->solver, "writing");
    add_heading(run_dir, &page);
    if (outputs)
        add_results(run_dir, &page, outputs);
    else
        add_failure(run_dir, &page);
    add_notes(run_dir, &page);
    add_warnings(run_dir, &page);
    if (outputs)
        add_outputs(&page, outputs);
    add_histories(run_dir, &page);
    report_add_graph(run_dir, &page, outputs ? outputs : &(Outputs){0});
    add_times(run_dir, &page);
    add_provenance(run_dir, &page);
    html_end(&page);
    return text_string(&page);
}

const char *report_write(RunDirectory *run_dir, const Outputs *outputs, const char *path) {
    Arena *arena = arena_create(run_dir->arena);
    const char *page = report_page(run_dir, arena, outputs);
    const char *why = path_write(path, page, strlen(page)) ? NULL : strerror(errno);
    arena_destroy(arena);
    return why;
}
