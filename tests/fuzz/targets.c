#include "targets.h"

#include "core/path.h"
#include "gradpipe_op.h"
#include "io/chunk_filters.h"
#include "recipe/expression.h"
#include "recipe/source.h"

#include <stdlib.h>

static void hear(void *errors, gp_severity severity, const char *text) {
    *(int *)errors += severity == GP_ERROR && text[0];
}

/* It must end with an error message, or with none and success. */
void obey(gp_command command) {
    int errors = 0;
    const gp_job job = {command, "./" FUZZED_FILE, .device = "cpu", .threads = "1"};
    if ((gp_execute(gp_shipped_catalog(), &job, &(gp_listener){&errors, .message = hear}) == GP_DONE) != (errors == 0))
        abort();
}

static void fuzz_recipe(const uint8_t *data, size_t size) {
    if (path_write(FUZZED_FILE, data, size))
        obey(GP_CHECK);
}

/* Each reader has its own seeds, and so its own share of the time. */
static void fuzz_reader(const uint8_t *data, size_t size) {
    if (path_write(FUZZED_FILE, data, size))
        obey(GP_DESCRIBE_FILE);
}

static void check_places(const Expr *expr, int length) {
    if (expr->where.offset < 0 || expr->where.length < 0 || expr->where.offset + expr->where.length > length + 1)
        abort();
    for (int i = 0; i < expr->items.count; i++)
        check_places(expr_item(expr, i), length);
}

static void fuzz_expression(const uint8_t *data, size_t size) {
    jmp_buf exhausted;
    Arena *arena = arena_create_root(&exhausted);
    const Source *source = source_of_text(arena, "fuzzed", text_copy(arena, (const char *)data, size));
    check_places(expression_parse(arena, &(Doc){DOC_SCALAR, {source, 0, source->length}, source->text, .plain = true}),
                 source->length);
    arena_destroy(arena);
}

/* The first bytes choose the filter, its codec, the size of an element, and the room for the result. */
static void fuzz_chunk(const uint8_t *data, size_t size) {
    static const H5Z_filter_t filters[] = {FILTER_BITSHUFFLE, FILTER_LZ4, H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
    if (size < 3)
        return;
    const size_t room = (size_t)data[1] << 8 | data[2];
    uint8_t *out = malloc(room + !room);
    const unsigned element_size = 1 + data[0] / 16, codec = data[0] / 4 % 4;
    const Filter filter = {filters[data[0] % 4], {element_size, 0, element_size, 0, codec}};
    if (out && filter_undo(&filter, data + 3, size - 3, out, room) > room)
        abort();
    free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"recipe", "expression", "chunk", "hdf5", NULL};
    static void (*const targets[])(const uint8_t *, size_t) = {fuzz_recipe, fuzz_expression, fuzz_chunk, fuzz_hdf5};
    const char *name = getenv("GRADPIPE_FUZZ");
    const int found = name ? text_find(names, name) : -1;
    (found < 0 ? fuzz_reader : targets[found])(data, size);
    return 0;
}
