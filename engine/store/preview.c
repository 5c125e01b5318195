#include "store/preview.h"

#include "core/clock.h"
#include "exec/launch_run.h"
#include "lower/lower.h"
#include "report/png.h"
#include "store/directory.h"

#include <errno.h>

enum { SIDE = 512 };

static const double DEFAULT_SECONDS = 2;

typedef struct {
    Arena *arena;
    RunDirectory *run_dir;
    Thumbnails *thumbnails;
    Launch *launch;
    void **samples; /* of each panel, on the device */
    double interval, due;
    bool failed;
} Preview;

static gp_value *as_picture(RunDirectory *run_dir, const Term *term) {
    gp_value *value = gp_settle(term_tensor(run_dir->graph, term, "a preview"));
    if (value->depends & ON_ITEM)
        gp_fail(run_dir->graph, "a preview cannot depend on 'item'");
    if (value->type.rank < 2 || gp_size(&value->type) == 0)
        gp_fail(run_dir->graph, "a preview must be an image or a volume, not of shape %s", gp_shape_text(value));
    return value;
}

static gp_value *samples_of(gp_value *value, const Panel *panel) {
    Graph *graph = gp_owner(value);
    const gp_type grid = {GP_INT64, 2, {panel->height, panel->width}};
    gp_value *offset = gp_add(gp_with_integer(GP_MULTIPLY, gp_positions(graph, &grid, 0), panel->row_step),
                              gp_with_integer(GP_MULTIPLY, gp_positions(graph, &grid, 1), panel->column_step));
    return gp_take(value, gp_with_integer(GP_ADD, offset, panel->first));
}

void *preview_create(void *context, Arena *arena, const Stage *stage) {
    RunDirectory *run_dir = context;
    Preview *p = NEW_WITH(arena, Preview, arena, run_dir, .interval = DEFAULT_SECONDS);
    if (stage->preview_seconds) {
        const Term seconds = lower(run_dir->solver->lowering, stage->preview_seconds, "preview_seconds");
        p->interval = term_real(run_dir->graph, &seconds, "'preview_seconds'");
    }
    const Term term = lower(run_dir->solver->lowering, stage->preview, "preview");
    if (term.kind == TERM_NULL)
        return NULL;
    gp_value *value = as_picture(run_dir, &term);
    run_dir->has_preview = true;
    p->thumbnails = thumbnails_create(arena, &value->type, SHOW_AUTO, NULL);
    if (thumbnails_picture_count(p->thumbnails) == 0)
        p->thumbnails = thumbnails_create(arena, &value->type, SHOW_IMAGES, NULL);
    thumbnails_sample(arena, p->thumbnails, SIDE);
    const int count = p->thumbnails->panels.count;
    Target *targets = NEW_ARRAY(arena, Target, count);
    p->samples = NEW_ARRAY(arena, void *, count);
    for (int i = 0; i < count; i++) {
        targets[i].value = samples_of(value, &p->thumbnails->panels.items[i]);
        p->samples[i] = device_allocate(run_dir->session->device, arena, type_bytes(&targets[i].value->type));
    }
    p->launch = launch_require(arena, run_dir->session, targets, count, PLAN_REPEATED);
    return p;
}

/* A picture is not worth the run, so failing to write one is only a warning. */
static void draw(Preview *p) {
    Arena *arena = arena_create(p->arena);
    const Png png =
        png_side_by_side(arena, thumbnails_pictures(arena, p->thumbnails), thumbnails_picture_count(p->thumbnails));
    const char *why = png.bytes ? directory_write_preview(p->run_dir, png.bytes, png.length) : strerror(ENOMEM);
    p->failed = why;
    if (why)
        report_warning(p->run_dir->diagnostics, NOWHERE, "cannot write " PREVIEW_NAME ": %s", why);
    arena_destroy(arena);
}

bool preview_refresh(void *preview, bool finished) {
    Preview *p = preview;
    if (!p->run_dir->lock || p->failed || (!finished && clock_seconds() < p->due))
        return true;
    state_upload_step(p->run_dir->solver->state);
    if (!launch_run(p->launch, p->samples))
        return false;
    for (int i = 0; i < p->thumbnails->panels.count; i++) {
        const Panel *panel = &p->thumbnails->panels.items[i];
        device_download(p->run_dir->session->device, panel->samples, p->samples[i],
                        panel->height * panel->width * gp_dtype_size(p->thumbnails->type.dtype));
    }
    draw(p);
    p->due = clock_seconds() + p->interval;
    return session_check_device(p->run_dir->session);
}
