#include "commands/sweep_table.h"

#include "core/text.h"

/* A spreadsheet would run a text that starts like a formula, even in quotes. */
const char *sweep_table_quoted(Arena *arena, const char *text) {
    Text cell = {.arena = arena};
    text_add(&cell, text[0] && strchr("=+-@\t\r", text[0]) ? "\"'" : "\"");
    for (; *text; text++)
        text_add_bytes(&cell, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    text_add(&cell, "\"");
    return text_string(&cell);
}

void sweep_table_add_column(SweepTable *table, Cells *columns, const char *name) {
    for (int i = 0; i < columns->count; i++)
        if (text_equal(columns->items[i], name))
            return;
    PUSH(table->arena, *columns, name);
}

SweepRow *sweep_table_row(SweepTable *table, const char *directory) {
    SweepRow *row = table_get_text(&table->by_directory, directory);
    if (!row) {
        const Table empty = {.arena = table->arena};
        row = NEW_WITH(table->arena, SweepRow, directory, NULL, empty, empty);
        table_set_text(&table->by_directory, directory, row);
        PUSH(table->arena, table->rows, row);
    }
    return row;
}

/* Moves `*text` past the line. */
static Cells split_line(Arena *arena, const char **text) {
    Cells cells = {0};
    bool quoted = false;
    for (const char *start = *text, *c = start;; c++) {
        quoted ^= *c == '"';
        if (*c && (quoted || (*c != ',' && *c != '\n')))
            continue;
        PUSH(arena, cells, text_copy(arena, start, (size_t)(c - start)));
        start = c + 1;
        if (*c != ',') {
            *text = *c ? start : c;
            return cells;
        }
    }
}

SweepTable sweep_table_parse(Arena *arena, const char *text) {
    SweepTable table = {arena, .by_directory = {.arena = arena}};
    const Cells names = split_line(arena, &text);
    int status = names.count - 1; /* a param may have that name too, but not an output, whose name is quoted */
    while (status > 0 && !text_equal(names.items[status], "status"))
        status--;
    for (int i = 0; i < names.count - 1; i++)
        if (i != status)
            sweep_table_add_column(&table, i < status ? &table.params : &table.results, names.items[i]);
    while (*text) {
        const Cells cells = split_line(arena, &text);
        if (cells.count != names.count)
            continue;
        SweepRow *row = sweep_table_row(&table, LAST(cells));
        row->status = cells.items[status];
        for (int i = 0; i < names.count - 1; i++)
            if (i != status)
                table_set_text(i < status ? &row->params : &row->results, names.items[i], cells.items[i]);
    }
    return table;
}

/* With `cells` NULL, the names themselves. */
static void add_cells(Text *text, const Cells *columns, const Table *cells) {
    for (int i = 0; i < columns->count; i++) {
        const char *cell = cells ? table_get_text(cells, columns->items[i]) : columns->items[i];
        text_add(text, "%s,", cell ? cell : "");
    }
}

const char *sweep_table_text(const SweepTable *table) {
    Text text = {.arena = table->arena};
    add_cells(&text, &table->params, NULL);
    text_add(&text, "status,");
    add_cells(&text, &table->results, NULL);
    text_add(&text, "directory\n");
    FOR_EACH (const SweepRow *row, table->rows) {
        add_cells(&text, &table->params, &row->params);
        text_add(&text, "%s,", row->status);
        add_cells(&text, &table->results, &row->results);
        text_add(&text, "%s\n", row->directory);
    }
    return text_string(&text);
}
