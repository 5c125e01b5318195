/* A picture that a stage redraws as it runs. The device picks out the samples, so only they reach the host. */
#include "core/clock.h"
#include "core/path.h"
#include "report/picture.h"
#include "store/directory.h"
#include "store/report.h"

#include <errno.h>

enum { SIDE = 512 };

static const double DEFAULT_SECONDS = 2;

struct Preview {
    Arena *arena;
    Run *run;
    Thumbnails *thumbnails;
    Plan *plan;
    void **samples; /* of each panel, on the device */
    double interval, due;
    bool failed;
};

static gp_value *as_picture(Run *run, const Term *term) {
    gp_value *value = gp_settle(term_tensor(run->graph, term, "a preview"));
    if (value->depends & ON_ITEM)
        gp_fail(run->graph, "a preview cannot depend on 'item'");
    if (value->type.rank < 2 || gp_size(&value->type) == 0)
        gp_fail(run->graph, "a preview must be an image or a volume, not of shape %s", gp_shape_text(value));
    return value;
}

static gp_value *samples_of(gp_value *value, const Panel *panel) {
    Graph *graph = gp_owner(value);
    const gp_type grid = {GP_INT64, 2, {panel->height, panel->width}};
    gp_value *offset = gp_add(gp_with_integer(GP_MULTIPLY, gp_positions(graph, &grid, 0), panel->row_step),
                              gp_with_integer(GP_MULTIPLY, gp_positions(graph, &grid, 1), panel->column_step));
    return gp_take(value, gp_with_integer(GP_ADD, offset, panel->first));
}

Preview *preview_create(Arena *arena, Run *run, const Stage *stage) {
    Preview *p = arena_copy(arena, &(Preview){arena, run, .interval = DEFAULT_SECONDS}, sizeof *p);
    if (stage->preview_seconds) {
        const Term seconds = lower(run, stage->preview_seconds, "preview_seconds");
        p->interval = term_real(run->graph, &seconds, "'preview_seconds'");
    }
    const Term term = lower(run, stage->preview, "preview");
    if (term.kind == TERM_NULL)
        return NULL;
    gp_value *value = as_picture(run, &term);
    run->has_preview = true;
    p->thumbnails = thumbnails_create(arena, &value->type, SHOW_AUTO, NULL);
    if (thumbnails_picture_count(p->thumbnails) == 0)
        p->thumbnails = thumbnails_create(arena, &value->type, SHOW_IMAGES, NULL);
    thumbnails_sample(arena, p->thumbnails, SIDE);
    const int count = p->thumbnails->panels.count;
    Target *targets = NEW_ARRAY(arena, Target, count);
    p->samples = NEW_ARRAY(arena, void *, count);
    for (int i = 0; i < count; i++) {
        targets[i].value = samples_of(value, &p->thumbnails->panels.items[i]);
        p->samples[i] = device_allocate(run->session->device, arena, type_bytes(&targets[i].value->type));
    }
    if (!(p->plan = plan_create(arena, run->session, targets, count, PLAN_REPEATED)) ||
        !session_check_device(run->session))
        graph_escape(run->graph, BUILD_FAILED);
    return p;
}

/* A picture is not worth the run, so failing to write one is only a warning. */
static void draw(Preview *p) {
    Arena *arena = arena_create(p->arena);
    const Png png =
        png_side_by_side(arena, thumbnails_pictures(arena, p->thumbnails), thumbnails_picture_count(p->thumbnails));
    const char *why = png.bytes ? directory_write_preview(p->run, png.bytes, png.length) : strerror(ENOMEM);
    p->failed = why;
    if (why)
        report_warning(p->run->graph->diagnostics, NOWHERE, "cannot write " PREVIEW_NAME ": %s", why);
    arena_destroy(arena);
}

bool preview_refresh(Preview *p, bool finished) {
    Device *device = p->run->session->device;
    if (!p->run->lock || p->failed || (!finished && clock_seconds() < p->due))
        return true;
    run_upload_step(p->run);
    if (!plan_run(p->plan, p->samples))
        return false;
    for (int i = 0; i < p->thumbnails->panels.count; i++) {
        const Panel *panel = &p->thumbnails->panels.items[i];
        device->ops->download(device, panel->samples, p->samples[i],
                              panel->height * panel->width * gp_dtype_size(p->thumbnails->type.dtype));
    }
    draw(p);
    p->due = clock_seconds() + p->interval;
    return session_check_device(p->run->session);
}
