/* A curve, as SVG that stretches, among labels that do not. */
#ifndef REPORT_CHART_H
#define REPORT_CHART_H

#include "core/text.h"

/* Evenly spaced values, between the two labels. What is not finite is passed over. */
void html_chart(Text *page, const char *title, const double *values, int64_t count, const char *const x_labels[2]);

#endif
