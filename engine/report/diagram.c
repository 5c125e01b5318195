#include "report/diagram.h"

#include "report/html.h"

#include <math.h>
#include <stdlib.h>

/* In pixels, but for the name's length. */
enum { LETTER = 7, PADDING = 14, GAP = 10, BOX_HEIGHT = 22, ROW_HEIGHT = 48, LONGEST_NAME = 24 };
enum { SWEEPS = 6, UNPLACED = -1, PLACING = -2 };

typedef struct {
    int row, width;
    double x;    /* of its middle; 0 is the page's */
    double pull; /* where its neighbours would have it */
} Place;

typedef struct {
    const DiagramBox *boxes;
    Place *places, **sorted;
    int count, rows;
    double reach; /* half the widest row */
} DiagramLayout;

/* An arrow that closes a cycle is ignored. */
static int row_of(DiagramLayout *l, int box) {
    Place *place = &l->places[box];
    if (place->row != UNPLACED)
        return place->row;
    int row = 0;
    place->row = PLACING;
    for (int i = 0; i < l->boxes[box].inputs.count; i++) {
        const int above = row_of(l, l->boxes[box].inputs.items[i]);
        row = above >= row ? above + 1 : row;
    }
    l->rows = row >= l->rows ? row + 1 : l->rows;
    return place->row = row;
}

/* Each box sinks to just above its first user, which shortens the arrows. */
static void sink(DiagramLayout *l) {
    for (int row = l->rows - 2; row >= 0; row--) {
        for (int box = 0; box < l->count; box++) {
            int first_user = l->rows;
            for (int user = 0; l->places[box].row == row && user < l->count; user++)
                for (int i = 0; i < l->boxes[user].inputs.count; i++)
                    if (l->boxes[user].inputs.items[i] == box && l->places[user].row < first_user)
                        first_user = l->places[user].row;
            if (first_user > row && first_user < l->rows)
                l->places[box].row = first_user - 1;
        }
    }
}

static int by_pull(const void *a, const void *b) {
    const Place *first = *(Place *const *)a;
    const Place *second = *(Place *const *)b;
    return first->pull != second->pull ? (first->pull > second->pull ? 1 : -1) : (first > second) - (first < second);
}

static double mean_of_neighbours(const DiagramLayout *l, int box) {
    double sum = 0;
    double count = 1e-9;
    for (int user = 0; user < l->count; user++) {
        for (int i = 0; i < l->boxes[user].inputs.count; i++) {
            const int input = l->boxes[user].inputs.items[i];
            if (input == box || user == box) {
                sum += l->places[input == box ? user : input].x;
                count++;
            }
        }
    }
    return sum / count;
}

static void arrange_row(DiagramLayout *l, int row) {
    int count = 0;
    double width = 0;
    for (int box = 0; box < l->count; box++) {
        if (l->places[box].row != row)
            continue;
        l->places[box].pull = mean_of_neighbours(l, box);
        l->sorted[count++] = &l->places[box];
        width += l->places[box].width + GAP;
    }
    qsort(l->sorted, (size_t)count, sizeof(Place *), by_pull);
    l->reach = fmax(l->reach, width / 2);
    double left = -width / 2;
    for (int i = 0; i < count; left += l->sorted[i++]->width + GAP)
        l->sorted[i]->x = left + 0.5 * (l->sorted[i]->width + GAP);
}

static void add_arrows(Text *page, const DiagramLayout *l, int box) {
    const Place *to = &l->places[box];
    for (int i = 0; i < l->boxes[box].inputs.count; i++) {
        const Place *from = &l->places[l->boxes[box].inputs.items[i]];
        const int top = from->row * ROW_HEIGHT + BOX_HEIGHT;
        const int bottom = to->row * ROW_HEIGHT;
        const int middle = (top + bottom) / 2;
        text_add(page, "<path d=\"M%.0f,%dC%.0f,%d %.0f,%d %.0f,%d\"/>", from->x, top, from->x, middle, to->x, middle,
                 to->x, bottom);
    }
}

static void add_box(Text *page, const DiagramLayout *l, int box) {
    const Place *place = &l->places[box];
    text_add(page, "<g class=\"%s\">", l->boxes[box].kind);
    html_element(page, "title", l->boxes[box].detail);
    add_arrows(page, l, box);
    text_add(page, "<rect x=\"%.0f\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/><text x=\"%.0f\" y=\"%d\">",
             place->x - 0.5 * place->width, place->row * ROW_HEIGHT, place->width, BOX_HEIGHT, place->x,
             place->row * ROW_HEIGHT + BOX_HEIGHT / 2);
    html_text(page, l->boxes[box].name, LONGEST_NAME);
    text_add(page, "</text></g>\n");
}

void html_diagram(Text *page, const DiagramBox *boxes, int count) {
    DiagramLayout l = {boxes, NEW_ARRAY(page->arena, Place, count), NEW_ARRAY(page->arena, Place *, count), count};
    for (int box = 0; box < count; box++)
        l.places[box] = (Place){UNPLACED, LETTER * (int)strnlen(boxes[box].name, LONGEST_NAME + 1) + PADDING};
    for (int box = 0; box < count; box++)
        row_of(&l, box);
    sink(&l);
    for (int i = 0; i < SWEEPS * l.rows; i++)
        arrange_row(&l, i % l.rows);
    const int height = (l.rows - 1) * ROW_HEIGHT + BOX_HEIGHT + 2;
    text_add(page,
             "<div class=\"scrolls\"><svg class=\"graph\" viewBox=\"%.0f -1 %.0f %d\" width=\"%.0f\" role=\"img\">\n",
             -l.reach, 2 * l.reach, height, 2 * l.reach);
    for (int row = l.rows - 1; row >= 0; row--) /* from the bottom, so that boxes cover the arrows that pass them */
        for (int box = 0; box < count; box++)
            if (l.places[box].row == row)
                add_box(page, &l, box);
    text_add(page, "</svg></div>\n");
}
