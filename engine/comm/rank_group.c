#include "comm/rank_group.h"

#include <unistd.h>

static void print(void *context, const char *text) {
    const Team *team = context;
    if (team->speaks && team->outer->print)
        team->outer->print(team->outer->context, text);
}

static void say(const Team *team, gp_severity severity, const char *text) {
    if (severity == GP_ERROR && team->world.rank > 0)
        text = text_format(team->held.arena, "rank %d: %s", team->world.rank, text);
    if (team->outer->message)
        team->outer->message(team->outer->context, severity, text);
}

static void message(void *context, gp_severity severity, const char *text) {
    Team *team = context;
    if (team->speaks)
        say(team, severity, text);
    else if (severity == GP_ERROR)
        text_add(&team->held, "%s", text);
}

static void progress(void *context, const gp_progress *now) {
    const Team *team = context;
    if (team->world.rank == 0 && team->outer->progress)
        team->outer->progress(team->outer->context, now);
}

static void scalar(void *context, const char *name, const char *number) {
    const Team *team = context;
    if (team->speaks)
        team->outer->scalar(team->outer->context, name, number);
}

static void output(void *context, const gp_array *array) {
    const Team *team = context;
    if (team->outer->output)
        team->outer->output(team->outer->context, array);
}

const char *team_join(Arena *arena, Team *team, const gp_listener *listener, bool wanted) {
    *team = (Team){ranks_alone(),
                   {team, print, message, progress, listener->scalar ? scalar : NULL, output},
                   .outer = listener,
                   .held = {.arena = arena}};
    const char *why = wanted ? ranks_start(arena, &team->world) : NULL;
    team->speaks = team->world.rank == 0;
    return why;
}

void team_leave(Team *team, gp_status status) {
    const unsigned seconds_for_the_speaker = 3; /* to end this rank by a signal, if it has met the same error */
    if (status == GP_DONE || team->agreed) {
        ranks_finish(&team->world);
        return;
    }
    if (team->held.bytes.count > 0 && sleep(seconds_for_the_speaker) == 0)
        say(team, GP_ERROR, text_string(&team->held));
    ranks_abort(&team->world, (int)status);
}
