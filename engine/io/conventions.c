#include "io/conventions.h"

#include "core/type.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* ---- Reading the attributes ---- */

static double default_fill(const Attributes *attributes, bool is_float) {
    const int spared = attributes->bits == 64; /* the 64-bit types' values lie one further from the end */
    if (is_float)
        return 0x1.ep122;
    return attributes->is_signed ? 1 + spared - ldexp(1, attributes->bits - 1)
                                 : ldexp(1, attributes->bits) - 1 - spared;
}

/* An attribute's numbers as the variable would store them. Fractions cannot be meant for integers. */
static int stored_numbers(const Attributes *attributes, const Conventions *c, bool is_float, const char *name,
                          double *values) {
    const int count = attributes->numbers(attributes->variable, name, values);
    for (int i = 0; i < count; i++) {
        if (!is_float && values[i] != floor(values[i]))
            return 0;
        if (is_float && attributes->bits == 32)
            values[i] = (float)values[i];
        if (values[i] < 0)
            values[i] += c->wrap;
    }
    return count;
}

static double first_number(const Attributes *attributes, const char *name, double otherwise) {
    double values[MOST_ATTRIBUTE_NUMBERS];
    return attributes->numbers(attributes->variable, name, values) ? values[0] : otherwise;
}

static void read_valid_range(const Attributes *attributes, Conventions *c, bool is_float) {
    double values[MOST_ATTRIBUTE_NUMBERS];
    if (stored_numbers(attributes, c, is_float, "valid_range", values) == 2) {
        c->least = values[0];
        c->greatest = values[1];
        return;
    }
    if (stored_numbers(attributes, c, is_float, "valid_min", values))
        c->least = values[0];
    if (stored_numbers(attributes, c, is_float, "valid_max", values))
        c->greatest = values[0];
}

static int add_missing(const Attributes *attributes, Conventions *c, bool is_float, const char *name) {
    double values[MOST_ATTRIBUTE_NUMBERS];
    const int count = stored_numbers(attributes, c, is_float, name, values);
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            c->missing[c->missing_count++] = values[i];
    return count;
}

Conventions conventions_read(const Attributes *attributes, gp_dtype dtype, bool as_floats) {
    const bool is_float = gp_is_inexact(dtype);
    Conventions c = {attributes->is_signed && attributes->marked_unsigned ? ldexp(1, attributes->bits) : 0,
                     .least = -INFINITY, .greatest = INFINITY, .scale = first_number(attributes, "scale_factor", 1),
                     .offset = first_number(attributes, "add_offset", 0)};
    read_valid_range(attributes, &c, is_float);
    const bool has_fill = add_missing(attributes, &c, is_float, "_FillValue");
    add_missing(attributes, &c, is_float, "missing_value");
    c.change_values = c.scale != 1 || c.offset != 0 || c.wrap != 0 || c.missing_count > 0 || isfinite(c.least) ||
                      isfinite(c.greatest);
    /* Bytes have too few values to spare one. */
    if (attributes->is_netcdf && !has_fill && attributes->bits > 8) {
        c.missing[c.missing_count++] = default_fill(attributes, is_float) + c.wrap;
        c.change_values |= is_float || as_floats;
    }
    return c;
}

/* ---- Applying them ---- */

typedef struct {
    Readable readable;
    const Readable *stored;
    Conventions conventions;
} Unpacked;

static double unpack(const Conventions *c, double stored) {
    if (stored < 0)
        stored += c->wrap;
    for (int i = 0; i < c->missing_count; i++)
        if (stored == c->missing[i])
            return NAN;
    return stored < c->least || stored > c->greatest ? NAN : stored * c->scale + c->offset;
}

static bool unpack_all(const Unpacked *u, const void *stored, int64_t count, ReadRequest *request) {
    const gp_dtype from = u->stored->type.dtype;
    const gp_dtype to = u->readable.type.dtype;
    for (int64_t i = 0; i < count; i++) {
        const double value = unpack(&u->conventions, element_as_real(from, stored, i));
        if (!u->conventions.change_values && isnan(value))
            return request_fail(request,
                                "it holds %.0f, netCDF's mark for what was never written; give the input a dtype such "
                                "as float32, and such values are NaN",
                                u->conventions.missing[0]);
        if (to == GP_FLOAT32 && isfinite(value) && fabs(value) > FLT_MAX)
            return request_fail(request, "it holds numbers beyond the range of float32; give the input a wider dtype");
        if (u->conventions.change_values)
            element_store_real(to, request->out, i, value);
    }
    return true;
}

static bool read_unpacked(const Readable *readable, ReadRequest *request) {
    const Unpacked *u = (const Unpacked *)readable;
    const gp_type whole = type_make(u->stored->type.dtype, readable->type.rank, request->shape);
    const bool in_place = gp_dtype_size(whole.dtype) == gp_dtype_size(readable->type.dtype);
    void *out = request->out;
    void *stored = in_place ? out : malloc((size_t)type_bytes(&whole) + 1);
    if (!stored)
        return request_fail(request, "there is not enough memory to unpack it");
    request->out = stored;
    request->packed = false;
    bool ok = u->stored->read(u->stored, request);
    request->out = out;
    ok = ok && unpack_all(u, stored, gp_size(&whole), request);
    if (!in_place)
        free(stored);
    return ok;
}

const Readable *conventions_apply(Arena *arena, const Readable *stored, const Conventions *conventions,
                                  gp_dtype precision) {
    if (!conventions->change_values && conventions->missing_count == 0)
        return stored;
    Unpacked u = {*stored, stored, *conventions};
    u.readable.packing = UNPACKED;
    u.readable.read = read_unpacked;
    if (conventions->change_values) {
        u.readable.type.dtype = precision;
        u.readable.count_bits = 0;
    }
    return arena_copy(arena, &u, sizeof u);
}
