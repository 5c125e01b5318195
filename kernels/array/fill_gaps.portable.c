#include "array/fill_gaps.h"
#include "common/portable.h"

/* The first element of a gap fills all of it. */
GP_SHARED void fill_gap(const FillGapsArgs *args, int64_t item) {
    const real *values = (const real *)args->values + item;
    const int64_t place = item / args->inner % args->length, step = args->inner;
    if (place > 0 && !isfinite(values[-step]))
        return;
    int64_t width = 1;
    while (place + width < args->length && !isfinite(values[width * step]))
        width++;
    const bool is_filled = width <= args->widest && width < args->length;
    const real before = !is_filled ? 0 : values[place > 0 ? -step : width * step];
    const real after = is_filled && place + width < args->length ? values[width * step] : before;
    for (int64_t i = 0; i < width; i++)
        ((real *)args->filled)[item + i * step] =
            is_filled ? before + (after - before) * (real)(i + 1) / (real)(width + 1) : values[i * step];
}

GP_SHARED void fill_gaps_item(const FillGapsArgs *args, int64_t item) {
    const real value = ((const real *)args->values)[item];
    if (isfinite(value))
        ((real *)args->filled)[item] = value;
    else
        fill_gap(args, item);
}

ITEM_KERNEL(fill_gaps, FillGapsArgs, args->outer * args->length * args->inner)
