#include "solve/rounds.h"

#include "core/type.h"
#include "ir/leaves.h"
#include "lower/lower.h"
#include "lower/repetition.h"
#include "solve/logbook.h"

/* The counter is a slot, like a variable's value at the start of a stage. So every round has the same graph and the
 * same kernels, and what a round computes from it goes when the round ends. */
struct Rounds {
    Arena *arena;
    Solver *solver;
    const Stage *stage;
    int64_t round;
    void *counter; /* on the device; NULL if there is none */
    Logbook book;  /* has no history if there are no logs */
    bool reached;
    bool outer_repeats;
};

static void create_counter(Rounds *rounds) {
    Solver *solver = rounds->solver;
    State *state = solver->state;
    const Doc *name = rounds->stage->counter;
    solver->graph->where = name->where;
    FOR_EACH_ADDRESS (const RoundCounter *outer, state->counters)
        if (text_equal(outer->name, name->text))
            gp_fail(solver->graph, "'%s' already counts an outer repeat; give this counter another name", name->text);
    /* Negative indices keep these apart from the variables'. */
    gp_value *slot = graph_slot(solver->graph, SLOT_START, -1 - state->counters.count, &(gp_type){GP_INT64}, true);
    rounds->counter = device_allocate(solver->session->device, rounds->arena, sizeof(int64_t));
    graph_require(solver->graph, session_check_device(solver->session));
    session_bind(solver->session, slot, rounds->counter, false);
    PUSH(solver->arena, state->counters, (RoundCounter){name->text, slot});
}

static void prepare(void *context) {
    Rounds *rounds = context;
    if (rounds->stage->logs.count > 0)
        rounds->book = logbook_open(rounds->arena, rounds->solver, rounds->stage);
    if (rounds->stage->counter)
        create_counter(rounds);
}

Rounds *rounds_begin(Solver *solver, const Stage *repeat, int64_t first, int64_t count) {
    Arena *arena = arena_create(solver->arena);
    Rounds *rounds = NEW_WITH(arena, Rounds, arena, solver, repeat, .outer_repeats = solver->state->repeats);
    if (lowering_try(solver->lowering, repeat->where, prepare, rounds) != BUILT)
        return NULL;
    rounds->book.first_step = first;
    solver->state->repeats |= count > 1;
    return rounds;
}

void rounds_enter(Rounds *rounds, int64_t round) {
    rounds->round = round;
    if (rounds->counter)
        device_upload(rounds->solver->session->device, rounds->counter, &round, sizeof round);
}

static void add_number(Rounds *rounds, Values *numbers, const Expr *expr, const char *label) {
    Solver *solver = rounds->solver;
    gp_value *number = lower_scalar(solver->lowering, expr, label);
    repetition_refuse_step(solver->lowering, number, gp_printf(solver->graph, "'%s'", label));
    PUSH(solver->graph->scratch, *numbers, number);
}

static double fetch(Session *session, gp_value *number) {
    const void *data;
    const Outcome outcome = session_fetch(session, number, &data);
    if (outcome != BUILT)
        graph_escape(session->graph, outcome);
    return element_as_real(number->type.dtype, data, 0);
}

/* One plan computes the logs and `until`, so that they share their work. */
static void review(void *context) {
    Rounds *rounds = context;
    Solver *solver = rounds->solver;
    const Stage *stage = rounds->stage;
    const int logs = rounds->book.history && rounds->round % rounds->book.every == 0 ? stage->logs.count : 0;
    Values numbers = {0};
    for (int i = 0; i < logs; i++)
        add_number(rounds, &numbers, stage->logs.items[i].value, stage->logs.items[i].name);
    if (stage->until)
        add_number(rounds, &numbers, stage->until, "until");
    repetition_keep_constants(solver->lowering, numbers.items, numbers.count);
    graph_require(solver->graph, session_compute(solver->session, numbers.items, numbers.count));
    rounds->reached = stage->until && fetch(solver->session, LAST(numbers)) != 0;
    if (!rounds->book.history || session_is_dry(solver->session))
        return;
    for (int i = 0; i < logs; i++)
        logbook_cell(&rounds->book, i, &(double){fetch(solver->session, numbers.items[i])});
    rounds->book.rows = 1;
    logbook_fetch(&rounds->book);
}

bool rounds_leave(Rounds *rounds, bool *reached) {
    Solver *solver = rounds->solver;
    const Stage *stage = rounds->stage;
    *reached = false;
    if (!stage->until && stage->logs.count == 0)
        return true;
    PartialResults *partials = solver->session->partials;
    solver->session->partials = NULL; /* a checkpoint here would lead back into the stage that has just ended */
    lowering_begin_stage(solver->lowering);
    const Outcome outcome = lowering_try(solver->lowering, stage->where, review, rounds);
    solver->session->partials = partials;
    *reached = rounds->reached;
    return outcome != BUILD_FAILED;
}

void rounds_end(Rounds *rounds) {
    State *state = rounds->solver->state;
    state->counters.count -= rounds->stage->counter != NULL;
    state->repeats = rounds->outer_repeats;
    arena_destroy(rounds->arena);
}
