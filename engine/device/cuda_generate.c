#include "device/cuda_generate.h"

#include "core/shipped.h"

#include <inttypes.h>

typedef struct {
    Text text;
    const FusedProgram *program;
    FusedSchedule schedule;
    bool wide;  /* indices need 64 bits */
    bool votes; /* see cuda_generate.h */
} Generator;

const char *const CUDA_PHASE_NAMES[CUDA_PHASES] = {"clear", "run", "join"};

#define C_TYPE(dtype, Type) [dtype] = #Type,
static const char *const C_TYPES[] = {REAL_DTYPES(C_TYPE)};

static bool needs_wide_indices(const FusedProgram *program, const FusedSchedule *schedule) {
    const int64_t limit = INT32_MAX / 2; /* leaves room for the points past the end */
    bool wide = schedule->kept * schedule->reduced > limit;
    for (int i = 0; i < program->count; i++) {
        const FusedInstruction *instruction = &program->code[i];
        int64_t reach = imaxabs(instruction->offset);
        for (int axis = 0; axis < program->rank && fused_has_place(instruction); axis++)
            reach += imaxabs(instruction->stride[axis]) * (program->shape[axis] - 1);
        wide = wide || reach > limit;
    }
    return wide;
}

static bool takes_votes(const FusedProgram *program, const FusedSchedule *schedule) {
    bool votes = schedule->reductions && schedule->kept == 1 && schedule->parts > 1;
    for (int i = 0; i < program->count; i++)
        votes &= program->code[i].code != FUSED_REDUCE || program->code[i].dtype == GP_BOOL;
    return votes;
}

/* Enough reads in flight to cover the latency. More would cost registers, and so threads. */
static int choose_unroll(const FusedProgram *program, const FusedSchedule *schedule) {
    int loads = 0;
    int gathers = 0;
    for (int i = 0; i < program->count; i++) {
        loads += program->code[i].code == FUSED_LOAD && !program->code[i].uniform;
        gathers += program->code[i].code == FUSED_TAKE && !program->code[i].uniform;
    }
    if (loads > 16 || program->count > 96 || schedule->reduced <= schedule->team)
        return 1;
    if (loads + gathers > 6)
        return 2;
    return loads <= 1 && program->count <= 16 && schedule->reduced >= 1 << 20 ? 8 : 4;
}

static const char *operand(Generator *g, int source) {
    return text_format(g->text.arena, g->program->code[source].uniform ? "r%d" : "r%d[k]", source);
}

static void print_pointer(Generator *g, const FusedInstruction *instruction) {
    text_add(&g->text, "((%s *)arguments.at[%d].pointer)", C_TYPES[instruction->dtype], instruction->argument);
}

static void print_place(Generator *g, const FusedInstruction *instruction) {
    text_add(&g->text, "(Index(%" PRId64 ")", instruction->offset);
    for (int axis = 0; axis < g->program->rank; axis++)
        if (instruction->stride[axis] != 0)
            text_add(&g->text, " + Index(%" PRId64 ") * x%d%s", instruction->stride[axis], axis,
                     axis < g->program->kept_rank ? "" : "[k]");
    text_add(&g->text, ")");
}

static void print_function(Generator *g, gp_function function, gp_dtype dtype) {
    const ScalarFunction *described = &SCALAR_FUNCTION[function];
    text_add(&g->text, "[](%s a, %s b) { return %s(%s); }", C_TYPES[dtype], C_TYPES[dtype],
             C_TYPES[scalar_result_dtype(function, dtype)],
             gp_is_inexact(dtype) ? described->for_floats : described->for_integers);
}

static void print_literal(Generator *g, gp_dtype dtype, Scalar value) {
    if (dtype == GP_FLOAT32)
        text_add(&g->text, "__int_as_float(%" PRId32 ")", value.i32);
    else if (dtype == GP_FLOAT64)
        text_add(&g->text, "__longlong_as_double(0x%" PRIx64 "ULL)", (uint64_t)value.i64);
    else
        text_add(&g->text, "int64_t(0x%" PRIx64 "ULL)", (uint64_t)element_as_integer(dtype, &value, 0));
}

static void print_cast(Generator *g, const FusedInstruction *instruction) {
    const char *a = operand(g, instruction->a);
    if (instruction->dtype == GP_BOOL)
        text_add(&g->text, "%s != 0", a);
    else if (gp_is_inexact(g->program->code[instruction->a].dtype) && !gp_is_inexact(instruction->dtype))
        text_add(&g->text, "real_to_integer(%s, %" PRId64 "LL)", a,
                 instruction->dtype == GP_INT32 ? INT32_MAX : INT64_MAX);
    else
        text_add(&g->text, "%s", a);
}

static void print_value(Generator *g, const FusedInstruction *instruction) {
    const char *a = instruction->a < 0 ? "" : operand(g, instruction->a);
    const char *b = instruction->b < 0 ? a : operand(g, instruction->b);
    switch (instruction->code) {
    case FUSED_LITERAL:
        print_literal(g, instruction->dtype, instruction->literal);
        break;
    case FUSED_NUMBER:
        text_add(&g->text, "arguments.at[%d].as_%s", instruction->argument, C_TYPES[instruction->dtype]);
        break;
    case FUSED_POSITION:
        print_place(g, instruction);
        break;
    case FUSED_LOAD:
        print_pointer(g, instruction);
        text_add(&g->text, "[");
        print_place(g, instruction);
        text_add(&g->text, "]");
        break;
    case FUSED_TAKE:
        text_add(&g->text, "%s < 0 ? 0 : ", a);
        print_pointer(g, instruction);
        text_add(&g->text, "[%" PRId64 " + %" PRId64 "LL * %s]", instruction->offset, instruction->stride[0], a);
        break;
    case FUSED_CHECK_INDEX:
        text_add(&g->text, "checked_index(%s, %" PRId64 "LL, %s, flags, %s)", a, instruction->offset,
                 instruction->uniform ? "true" : "inside[k]", b);
        break;
    case FUSED_FUNCTION:
        print_function(g, instruction->function, g->program->code[instruction->a].dtype);
        text_add(&g->text, "(%s, %s)", a, b);
        break;
    case FUSED_CAST:
        print_cast(g, instruction);
        break;
    case FUSED_SELECT:
        text_add(&g->text, "%s ? %s : %s", a, b, operand(g, instruction->c));
        break;
    case FUSED_STORE:
    case FUSED_REDUCE:
        break;
    }
}

static void print_instruction(Generator *g, int i) {
    const FusedInstruction *instruction = &g->program->code[i];
    const char *type = C_TYPES[instruction->dtype];
    if (instruction->code == FUSED_STORE) {
        text_add(&g->text, "EACH if (inside[k]) ");
        print_pointer(g, instruction);
        text_add(&g->text, "[");
        print_place(g, instruction);
        text_add(&g->text, "] = %s", operand(g, instruction->a));
    } else if (instruction->code == FUSED_REDUCE) {
        text_add(&g->text, "EACH if (inside[k]) r%d = combine%d(r%d, %s)", i, i, i, operand(g, instruction->a));
    } else {
        if (instruction->uniform)
            text_add(&g->text, "const %s r%d = ", type, i);
        else
            text_add(&g->text, "%s r%d[UNROLL]; EACH r%d[k] = ", type, i, i);
        print_value(g, instruction);
    }
    text_add(&g->text, ";\n");
}

/* Defines x<axis> for the axes [first, end), from `point`. */
static void print_indices(Generator *g, int first, int end, const char *point, bool unrolled) {
    int64_t inner = 1;
    for (int axis = end - 1; axis >= first; inner *= g->program->shape[axis--]) {
        if (unrolled)
            text_add(&g->text, "Index x%d[UNROLL]; EACH x%d[k]", axis, axis);
        else
            text_add(&g->text, "const Index x%d", axis);
        text_add(&g->text, " = %s / Count(%" PRId64 ")", point, inner);
        if (axis > first)
            text_add(&g->text, " %% Count(%" PRId64 ")", g->program->shape[axis]);
        text_add(&g->text, ";\n");
    }
}

/* Opens a kernel in which teams of `team` threads take `teams` tasks. Returns its blocks. */
static int64_t print_opening(Generator *g, CudaPhase phase, int team, int64_t teams) {
    text_add(
        &g->text,
        "extern \"C\" __global__ void __launch_bounds__(%d) %s(Flags *flags, Scalar *parts, Arguments arguments) {\n"
        "follow_last_kernel();\n"
        "const int TEAM = %d, lane = threadIdx.x %% TEAM;\n"
        "const Count task = Count(blockIdx.x) * (%d / TEAM) + threadIdx.x / TEAM;\n"
        "if (task >= %" PRId64 "LL%s) return;\n"
        "const Count kept = task %% KEPT, part = task / KEPT;\n",
        FUSED_CUDA_BLOCK, CUDA_PHASE_NAMES[phase], team, FUSED_CUDA_BLOCK, teams,
        g->program->guarded ? " || flags->halt" : "");
    for (int i = 0; i < g->program->count; i++) {
        const FusedInstruction *reduce = &g->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        text_add(&g->text, "auto combine%d = ", i);
        print_function(g, fused_combiner(reduce), fused_accumulator(reduce));
        text_add(&g->text, ";\n%s r%d = ", C_TYPES[fused_accumulator(reduce)], i);
        print_literal(g, fused_accumulator(reduce), fused_identity(reduce));
        text_add(&g->text, ";\n");
    }
    return (teams * team + FUSED_CUDA_BLOCK - 1) / FUSED_CUDA_BLOCK;
}

static const char *part_of(Generator *g, int reduction, const FusedInstruction *reduce, const char *part) {
    return text_format(g->text.arena, "parts[(%" PRId64 "LL + %s) * KEPT + kept].as_%s", reduction * g->schedule.parts,
                       part, C_TYPES[fused_accumulator(reduce)]);
}

/* Finishes each reduction within the team, and stores it as a part or as the result. */
static void print_closing(Generator *g, bool joining) {
    for (int i = 0, reduction = 0; i < g->program->count; i++) {
        const FusedInstruction *reduce = &g->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        if (joining)
            text_add(&g->text, "for (int p = lane; p < %" PRId64 "; p += TEAM) r%d = combine%d(r%d, %s);\n",
                     g->schedule.parts, i, i, i, part_of(g, reduction, reduce, "p"));
        text_add(&g->text, "r%d = team_reduce<TEAM>(r%d, combine%d);\nif (lane == 0) ", i, i, i);
        if (joining || g->schedule.parts == 1) {
            print_pointer(g, reduce);
            text_add(&g->text, "[kept] = r%d;\n", i);
        } else {
            text_add(&g->text, "%s = r%d;\n", part_of(g, reduction, reduce, "part"), i);
        }
        reduction++;
    }
    text_add(&g->text, "}\n");
}

/* Sets each result to what it is if no point objects, or else has a thread that found one overturn that. The thread
 * looks first, since stores to one address would queue. */
static void print_votes(Generator *g, bool clearing) {
    for (int i = 0; i < g->program->count; i++) {
        const FusedInstruction *reduce = &g->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        const int decisive = reduce->function == GP_MAX;
        text_add(&g->text, "uint8_t &result%d = *", i);
        print_pointer(g, reduce);
        if (clearing)
            text_add(&g->text, ";\nresult%d = %d;\n", i, !decisive);
        else
            text_add(&g->text, ";\nif (r%d == %d && result%d != %d) result%d = %d;\n", i, decisive, i, decisive, i,
                     decisive);
    }
    text_add(&g->text, "}\n");
}

static void print_points(Generator *g) {
    const FusedProgram *program = g->program;
    print_indices(g, 0, program->kept_rank, "kept", false);
    for (int i = 0; i < program->count; i++)
        if (program->code[i].uniform)
            print_instruction(g, i);
    text_add(&g->text,
             "const Count length = %" PRId64 ", end = min(part * length + length, Count(%" PRId64 "));\n"
             "#pragma unroll 1\n"
             "for (Count first = part * length + lane; first < end; first += TEAM * UNROLL) {\n"
             "bool inside[UNROLL]; EACH inside[k] = first + k * TEAM < end;\n"
             "Count point[UNROLL]; EACH point[k] = min(first + k * TEAM, end - 1);\n",
             g->schedule.part_length, g->schedule.reduced);
    print_indices(g, program->kept_rank, program->rank, "point[k]", true);
    /* Loads first: division and roots hide branches that the compiler will not move a load across. */
    bool early = choose_unroll(program, &g->schedule) > 1;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < program->count; i++)
            if (!program->code[i].uniform && (early && program->code[i].code == FUSED_LOAD) == (pass == 0))
                print_instruction(g, i);
    text_add(&g->text, "%s}\n", g->schedule.reductions && !g->votes ? "" : "break;\n");
}

CudaSource cuda_generate(Arena *arena, const Kernel *kernel) {
    Generator g = {{.arena = arena}, kernel->program, kernel->schedule};
    g.wide = needs_wide_indices(g.program, &g.schedule);
    g.votes = takes_votes(g.program, &g.schedule);
    FusedSchedule *schedule = &g.schedule;
    int unroll = choose_unroll(g.program, schedule);
    if (!schedule->reductions || g.votes) {
        schedule->part_length = (int64_t)unroll * schedule->team;
        schedule->parts = (schedule->reduced + schedule->part_length - 1) / schedule->part_length;
    }
    text_add(&g.text, "%s%s%s", shipped_file("engine/ir/scalar_helpers.h")->text,
             shipped_file("kernels/common/early.rtc.cuh")->text, shipped_file("engine/device/cuda_prelude.cuh")->text);
    text_add(&g.text,
             "typedef int%d_t Index;\ntypedef uint%d_t Count;\nconst int UNROLL = %d;\nconst Count KEPT = %" PRId64
             ";\n"
             "struct Arguments { Scalar at[%d]; };\n",
             g.wide ? 64 : 32, g.wide ? 64 : 32, unroll, schedule->kept, g.program->arguments);

    CudaSource generated = {0};
    if (g.votes) {
        generated.blocks[CUDA_CLEAR] = print_opening(&g, CUDA_CLEAR, 1, 1);
        print_votes(&g, true);
    }
    generated.blocks[CUDA_RUN] = print_opening(&g, CUDA_RUN, schedule->team, schedule->kept * schedule->parts);
    print_points(&g);
    (g.votes ? print_votes : print_closing)(&g, false);
    if (schedule->reductions && schedule->parts > 1 && !g.votes) {
        generated.blocks[CUDA_JOIN] = print_opening(&g, CUDA_JOIN, fused_joining_team(schedule), schedule->kept);
        print_closing(&g, true);
    }
    generated.source = text_string(&g.text);
    return generated;
}
