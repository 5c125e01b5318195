#include "comm/rank_group.h"

#include <unistd.h>

static void print(void *context, const char *text) {
    const RankGroup *group = context;
    if (group->speaks && group->outer->print)
        group->outer->print(group->outer->context, text);
}

static void say(const RankGroup *group, gp_severity severity, const char *text) {
    if (severity == GP_ERROR && group->world.rank > 0)
        text = text_format(group->held.arena, "rank %d: %s", group->world.rank, text);
    if (group->outer->message)
        group->outer->message(group->outer->context, severity, text);
}

static void message(void *context, gp_severity severity, const char *text) {
    RankGroup *group = context;
    if (group->speaks)
        say(group, severity, text);
    else if (severity == GP_ERROR)
        text_add(&group->held, "%s", text);
}

static void progress(void *context, const gp_progress *now) {
    const RankGroup *group = context;
    if (group->world.rank == 0 && group->outer->progress)
        group->outer->progress(group->outer->context, now);
}

static void scalar(void *context, const char *name, const char *number) {
    const RankGroup *group = context;
    if (group->speaks)
        group->outer->scalar(group->outer->context, name, number);
}

static void output(void *context, const gp_array *array) {
    const RankGroup *group = context;
    if (group->outer->output)
        group->outer->output(group->outer->context, array);
}

const char *rank_group_join(Arena *arena, RankGroup *group, const gp_listener *listener, bool wanted) {
    *group = (RankGroup){ranks_alone(),
                         {group, print, message, progress, listener->scalar ? scalar : NULL, output},
                         .outer = listener,
                         .held = {.arena = arena}};
    const char *why = wanted ? ranks_start(arena, &group->world) : NULL;
    group->speaks = group->world.rank == 0;
    return why;
}

void rank_group_leave(RankGroup *group, gp_status status) {
    const unsigned seconds_for_the_speaker = 3; /* to end this rank by a signal, if it has met the same error */
    if (status == GP_DONE || group->agreed) {
        ranks_end(&group->world, 0);
        return;
    }
    if (group->held.bytes.count > 0 && sleep(seconds_for_the_speaker) == 0)
        say(group, GP_ERROR, text_string(&group->held));
    ranks_end(&group->world, (int)status);
}
