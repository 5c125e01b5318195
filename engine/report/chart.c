#include "report/chart.h"

#include "report/html.h"

#include <math.h>

enum { BUCKETS = 300, HEIGHT = 1000, LOGARITHMIC_RATIO = 30 };

typedef struct {
    double low, high;
    bool logarithmic;
} Scale;

static Scale scale_of(const double *values, int64_t count) {
    Scale scale = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i])) {
            scale.low = fmin(scale.low, values[i]);
            scale.high = fmax(scale.high, values[i]);
        }
    scale.logarithmic = scale.low > 0 && scale.high > LOGARITHMIC_RATIO * scale.low;
    return scale;
}

static void add_point(Text *page, Scale s, const double *values, int64_t i, int64_t count) {
    const double fraction = s.low == s.high ? 0.5
                            : s.logarithmic ? (log(values[i]) - log(s.low)) / (log(s.high) - log(s.low))
                                            : (values[i] / 2 - s.low / 2) / (s.high / 2 - s.low / 2);
    text_add(page, "%.0f,%.0f ", count > 1 ? HEIGHT * (double)i / (double)(count - 1) : 0.5 * HEIGHT,
             HEIGHT * (1 - fraction));
}

/* Each bucket keeps its lowest and its highest point, so that no spike is lost. */
static void add_points(Text *page, Scale scale, const double *values, int64_t count) {
    for (int64_t bucket = 0; bucket < BUCKETS; bucket++) {
        int64_t lowest = -1;
        int64_t highest = -1;
        for (int64_t i = bucket * count / BUCKETS; i < (bucket + 1) * count / BUCKETS; i++) {
            lowest = isfinite(values[i]) && (lowest < 0 || values[i] < values[lowest]) ? i : lowest;
            highest = isfinite(values[i]) && (highest < 0 || values[i] > values[highest]) ? i : highest;
        }
        if (lowest < 0)
            continue;
        add_point(page, scale, values, MIN(lowest, highest), count);
        add_point(page, scale, values, MAX(highest, lowest), count);
    }
}

/* As many as tell the ends of the axis apart. */
static int digits_for(Scale scale) {
    const double ratio = fmax(fabs(scale.low), fabs(scale.high)) / (scale.high - scale.low);
    return scale.low < scale.high ? (int)fmin(fmax(log10(ratio) + 3, 3), 10) : 4;
}

void html_chart(Text *page, const char *title, const double *values, int64_t count, const char *const x_labels[2]) {
    const Scale scale = scale_of(values, count);
    text_add(page, "<figure class=\"chart\">");
    html_element(page, "figcaption", title);
    if (scale.low > scale.high) {
        text_add(page, "<p class=\"aside\">No finite values.</p></figure>\n");
        return;
    }
    const double middle = scale.logarithmic ? sqrt(scale.low) * sqrt(scale.high) : scale.low / 2 + scale.high / 2;
    const int digits = digits_for(scale);
    text_add(page, "<div class=\"y\"><span>%.*g</span><span>%.*g</span><span>%.*g</span></div>", digits, scale.high,
             digits, middle, digits, scale.low);
    text_add(page,
             "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\"><path d=\"M0,%dH%d\"/>"
             "<polyline points=\"",
             HEIGHT, HEIGHT, HEIGHT / 2, HEIGHT);
    add_points(page, scale, values, count);
    text_add(page, "\"/></svg><div class=\"x\">");
    html_element(page, "span", x_labels[0]);
    html_element(page, "span", scale.logarithmic ? "log scale" : "");
    html_element(page, "span", x_labels[1]);
    text_add(page, "</div></figure>\n");
}
