#include "exec/feed.h"

#include "exec/prefetch.h"

#include <assert.h>

/* A copy of up to 64 KiB travels with its command, so it costs the device no more than a small kernel. */
enum { PAGE_PLACES = 8192 };

struct Feed {
    Arena *arena;
    Session *session;
    Batches batches;
    Prefetch *prefetch;
    gp_value *shard_start; /* within the batch; NULL without shards */
    void *shard_cell;

    /* Of a shuffle: the places of several steps' batches, [page_steps, batch size]. */
    int64_t page_steps, page_start;
    int64_t *page, *page_on_device;
};

static gp_value *places_on_device(Feed *feed, gp_value *counter, BatchKind kind) {
    const Batches *batches = &feed->batches;
    gp_value *row = gp_with_integer(GP_MOD, counter, feed->page ? feed->page_steps : batches_per_epoch(batches));
    gp_value *first = gp_with_integer(GP_MULTIPLY, row, batches->size);
    gp_value *places = gp_add(feed->shard_start ? gp_add(first, feed->shard_start) : first,
                              gp_positions(gp_owner(counter), &batches_item(batches, kind)->type, 0));
    gp_type page = {GP_INT64, 1, {feed->page_steps * batches->size}};
    return feed->page ? gp_take(session_new_slot(feed->session, &page, feed->page_on_device), places) : places;
}

/* A range is not worth storing. */
static gp_value *items_at(Session *session, const Batches *batches, gp_value *places) {
    gp_value *items = batches->items->actual;
    if (items->node->kind == NODE_IOTA)
        return places;
    graph_require(session->graph, session_compute(session, &items, 1));
    return gp_take(session_new_slot(session, &items->type, session_state(session, items)->data), places);
}

Feed *feed_create(Arena *arena, Session *session, Batches *batches, const Ranks *ranks, gp_value *counter,
                  int64_t steps, const Values *roots, Table *substitutions) {
    Prefetch *prefetch = prefetch_create(arena, session, batches, ranks, steps, roots, substitutions);
    Feed *feed = NEW_WITH(arena, Feed, arena, session, *batches, prefetch, .page_start = -1);
    if (batches->shuffled) {
        feed->page_steps = batches->size < PAGE_PLACES ? PAGE_PLACES / batches->size : 1;
        feed->page = NEW_ARRAY(arena, int64_t, feed->page_steps * batches->size);
        feed->page_on_device =
            device_allocate(session->device, arena, feed->page_steps * batches->size * (int64_t)sizeof(int64_t));
    }
    if (batches->shards) {
        feed->shard_cell = device_allocate(session->device, arena, sizeof(int64_t));
        feed->shard_start = session_new_slot(session, &(gp_type){GP_INT64}, feed->shard_cell);
    }
    for (int kind = 0; kind < batches_kinds(batches); kind++) {
        gp_value *item = batches_item(batches, kind);
        session_bind(session, item, NULL, true);
        table_set_pointer(substitutions, item,
                          items_at(session, batches, places_on_device(feed, counter, kind))->actual);
    }
    return feed;
}

static void turn_page(Feed *feed, int64_t start) {
    assert(start % feed->page_steps == 0);
    int64_t size = feed->batches.size;
    for (int64_t row = 0; row < feed->page_steps; row++)
        batches_places(&feed->batches, start + row, feed->page + row * size);
    device_upload(feed->session->device, feed->page_on_device, feed->page,
                  feed->page_steps * size * (int64_t)sizeof(int64_t));
    feed->page_start = start;
}

bool feed_advance(Feed *feed, int64_t step) {
    if (feed->page && feed->page_start != step - step % feed->page_steps)
        turn_page(feed, step - step % feed->page_steps);
    return !feed->prefetch || prefetch_advance(feed->prefetch, step);
}

bool feed_select(Feed *feed, int64_t step, int64_t shard) {
    const Shard chosen = batches_shard(&feed->batches, step, shard);
    if (feed->shard_cell)
        device_upload(feed->session->device, feed->shard_cell, &chosen.first, sizeof chosen.first);
    return !feed->prefetch || prefetch_unpack(feed->prefetch, step, chosen);
}

void feed_rewind(Feed *feed) {
    if (feed->prefetch)
        prefetch_rewind(feed->prefetch);
}

void feed_hold(Arena *arena, Session *session, const Batches *batches, int64_t step, Shard shard) {
    gp_value *item = batches_item(batches, shard.kind);
    int64_t *places = NEW_ARRAY(arena, int64_t, batches->size);
    batches_places(batches, step, places);
    gp_value *items = gp_take(batches->items, gp_literal(session->graph, &item->type, places + shard.first));
    void *data = device_allocate(session->device, arena, type_bytes(&item->type));
    graph_require(session->graph, session_check_device(session) && session_compute_into(session, items, data));
    session_bind(session, item, data, false);
}
