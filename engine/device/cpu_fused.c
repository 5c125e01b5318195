#include "device/cpu_fused.h"

#include "device/cpu.h"

enum { BLOCK = FUSED_CPU_BLOCK, REGISTER_BYTES = BLOCK * sizeof(Scalar) + 64 };

/* One thread's state. Blocks run along the axes [first_axis, end_axis); the others hold still. */
typedef struct {
    const Device *device;
    const FusedProgram *program;
    const FusedSchedule *schedule;
    const Scalar *arguments;
    Scalar *parts;
    int first_axis, end_axis;
    int64_t index[GP_MAX_RANK]; /* of the block's first point */
    int count;                  /* its points */
    char *memory;
    const void **registers;
} Machine;

static int64_t least(int64_t a, int64_t b) {
    return MIN(a, b);
}

/* Register `count` is a spare. */
static char *register_memory(const Machine *m, int i) {
    return m->memory + (int64_t)i * REGISTER_BYTES;
}

static void seek(const FusedProgram *program, int first_axis, int end_axis, int64_t point, int64_t *index) {
    for (int axis = end_axis - 1; axis > first_axis; axis--) {
        index[axis] = point % program->shape[axis];
        point /= program->shape[axis];
    }
    if (end_axis > first_axis)
        index[first_axis] = point;
}

/* Walks a block in runs along its last axis. */
typedef struct {
    int64_t index[GP_MAX_RANK], place, stride;
    int done, length;
} FusedRun;

static void begin_runs(const Machine *m, const FusedInstruction *instruction, FusedRun *run) {
    int last = m->end_axis - 1;
    run->place = instruction->offset;
    for (int axis = 0; axis < m->program->rank; axis++) {
        run->index[axis] = m->index[axis];
        run->place += m->index[axis] * instruction->stride[axis];
    }
    bool moves = last >= m->first_axis;
    run->stride = moves ? instruction->stride[last] : 0;
    run->length =
        moves && !instruction->uniform ? (int)least(m->count, m->program->shape[last] - m->index[last]) : m->count;
    run->done = 0;
}

static bool next_run(const Machine *m, const FusedInstruction *instruction, FusedRun *run) {
    run->done += run->length;
    if (run->done >= m->count)
        return false;
    int last = m->end_axis - 1;
    for (int axis = last;; axis--) {
        if (axis < last && ++run->index[axis] < m->program->shape[axis]) {
            run->place += instruction->stride[axis];
            break;
        }
        run->place -= (run->index[axis] - (axis < last)) * instruction->stride[axis];
        run->index[axis] = 0;
    }
    run->length = (int)least(m->count - run->done, m->program->shape[last]);
    return true;
}

/* Strides count elements. */
GP_VECTORISED static void move(int64_t size, int count, const void *from, int64_t from_stride, void *restrict to,
                               int64_t to_stride) {
#define MOVE(Type)                                                                                                     \
    for (int i = 0; i < count; i++)                                                                                    \
        memcpy((Type *)to + i * to_stride, (const Type *)from + i * from_stride, sizeof(Type));
    if (from_stride == 1 && to_stride == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 1)
        MOVE(uint8_t)
    else if (size == 4)
        MOVE(uint32_t)
    else
        MOVE(uint64_t)
}

static const void *load(const Machine *m, const FusedInstruction *instruction, char *out) {
    const char *data = m->arguments[instruction->argument].pointer;
    int64_t size = gp_dtype_size(instruction->dtype);
    FusedRun run;
    begin_runs(m, instruction, &run);
    if (run.length == m->count && run.stride == 1)
        return data + run.place * size;
    do
        move(size, run.length, data + run.place * size, run.stride, out + run.done * size, 1);
    while (next_run(m, instruction, &run));
    return out;
}

static void store(const Machine *m, const FusedInstruction *instruction) {
    char *data = m->arguments[instruction->argument].pointer;
    const char *values = m->registers[instruction->a];
    int64_t size = gp_dtype_size(instruction->dtype);
    FusedRun run;
    begin_runs(m, instruction, &run);
    do
        move(size, run.length, values + run.done * size, 1, data + run.place * size, run.stride);
    while (next_run(m, instruction, &run));
}

GP_VECTORISED static void positions(const Machine *m, const FusedInstruction *instruction, void *out) {
    int64_t *wide = (int64_t *)register_memory(m, m->program->count);
    FusedRun run;
    begin_runs(m, instruction, &run);
    do
        for (int i = 0; i < run.length; i++)
            wide[run.done + i] = run.place + i * run.stride;
    while (next_run(m, instruction, &run));
    scalar_cast(GP_INT64, instruction->dtype, m->count, wide, out);
}

/* Register `source` in another dtype, in the spare. */
static const void *converted(const Machine *m, int source, gp_dtype dtype) {
    if (m->program->code[source].dtype == dtype)
        return m->registers[source];
    void *spare = register_memory(m, m->program->count);
    scalar_cast(m->program->code[source].dtype, dtype, m->count, m->registers[source], spare);
    return spare;
}

static void take(const Machine *m, const FusedInstruction *instruction, void *out) {
    const int64_t *index = converted(m, instruction->a, GP_INT64);
    const void *data = m->arguments[instruction->argument].pointer;
#define TAKE(of, Type)                                                                                                 \
    for (int i = 0; instruction->dtype == (of) && i < m->count; i++)                                                   \
        ((Type *)out)[i] =                                                                                             \
            index[i] < 0 ? 0 : ((const Type *)data)[instruction->offset + instruction->stride[0] * index[i]];
    REAL_DTYPES(TAKE)
}

static void check_index(const Machine *m, const FusedInstruction *instruction, int64_t *out) {
    const int64_t *index = m->registers[instruction->a];
    const int64_t length = instruction->offset;
    gp_reporter reporter = {&m->device->flags->fault, *(const int32_t *)m->registers[instruction->b]};
    for (int i = 0; i < m->count; i++) {
        bool valid = index[i] >= -length && index[i] < length;
        out[i] = !valid ? 0 : index[i] < 0 ? index[i] + length : index[i];
        if (!valid)
            gp_report(reporter, index[i]);
    }
}

static void execute(Machine *m, int i) {
    const FusedInstruction *instruction = &m->program->code[i];
    const FusedInstruction *code = m->program->code;
    const void **r = m->registers;
    char *out = register_memory(m, i);
    int a = instruction->a;
    int b = instruction->b;
    r[i] = out;
    switch (instruction->code) {
    case FUSED_LITERAL:
        move(gp_dtype_size(instruction->dtype), m->count, &instruction->literal, 0, out, 1);
        break;
    case FUSED_NUMBER:
        move(gp_dtype_size(instruction->dtype), m->count, &m->arguments[instruction->argument], 0, out, 1);
        break;
    case FUSED_POSITION:
        positions(m, instruction, out);
        break;
    case FUSED_LOAD:
        r[i] = load(m, instruction, out);
        break;
    case FUSED_TAKE:
        take(m, instruction, out);
        break;
    case FUSED_CHECK_INDEX:
        check_index(m, instruction, (int64_t *)out);
        break;
    case FUSED_FUNCTION:
        scalar_apply(instruction->function, code[a].dtype, m->count, r[a], r[b < 0 ? a : b], out);
        break;
    case FUSED_CAST:
        scalar_cast(code[a].dtype, instruction->dtype, m->count, r[a], out);
        break;
    case FUSED_SELECT:
        scalar_select(instruction->dtype, m->count, r[a], r[b], r[instruction->c], out);
        break;
    case FUSED_STORE:
    case FUSED_REDUCE:
        break;
    }
}

/* A reduction's register holds its running values: one for each point of the block. */
static void accumulate(const Machine *m, int i) {
    const FusedInstruction *reduce = &m->program->code[i];
    gp_dtype wide = fused_accumulator(reduce);
    const void *values = converted(m, reduce->a, wide);
    void *result = register_memory(m, m->program->count + 1);
    scalar_apply(fused_combiner(reduce), wide, m->count, register_memory(m, i), values, result);
    memcpy(register_memory(m, i), result, (size_t)m->count * sizeof(Scalar));
}

static void run_block(Machine *m) {
    const FusedProgram *program = m->program;
    for (int i = 0; i < program->count; i++) {
        const FusedInstruction *instruction = &program->code[i];
        if (instruction->code == FUSED_REDUCE)
            accumulate(m, i);
        else if (!instruction->uniform)
            execute(m, i);
    }
    /* A loaded register may point into memory that another store overwrites. */
    for (int i = 0; i < program->count; i++) {
        int source = program->code[i].a;
        if (program->code[i].code == FUSED_STORE && m->registers[source] != register_memory(m, source))
            m->registers[source] = memcpy(register_memory(m, source), m->registers[source],
                                          (size_t)(m->count * gp_dtype_size(program->code[i].dtype)));
    }
    for (int i = 0; i < program->count; i++)
        if (program->code[i].code == FUSED_STORE)
            store(m, &program->code[i]);
}

static Scalar combine(const FusedInstruction *reduce, Scalar a, Scalar b) {
    Scalar result;
    scalar_apply(fused_combiner(reduce), fused_accumulator(reduce), 1, &a, &b, &result);
    return result;
}

/* By a tree; overwrites `values`. */
static Scalar fold(const Machine *m, const FusedInstruction *reduce, Scalar *values, int count) {
    void *spare = register_memory(m, m->program->count);
    while (count > 1) {
        int half = count / 2;
        count -= half;
        scalar_apply(fused_combiner(reduce), fused_accumulator(reduce), half, values, values + count, spare);
        memcpy(values, spare, (size_t)half * sizeof *values);
    }
    return values[0];
}

static void write_results(const Scalar *arguments, const FusedInstruction *reduce, int64_t first, int count,
                          const Scalar *values) {
    char *out = arguments[reduce->argument].pointer;
    scalar_cast(fused_accumulator(reduce), reduce->dtype, count, values, out + first * gp_dtype_size(reduce->dtype));
}

static void deliver(const Machine *m, int64_t part, int64_t first_kept, int width) {
    const FusedSchedule *schedule = m->schedule;
    for (int i = 0, reduction = 0; i < m->program->count; i++) {
        const FusedInstruction *reduce = &m->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        Scalar *values = (Scalar *)register_memory(m, i);
        int count = m->program->across ? width : 1;
        if (!m->program->across)
            values[0] = fold(m, reduce, values, width);
        if (schedule->parts == 1)
            write_results(m->arguments, reduce, first_kept, count, values);
        else
            memcpy(m->parts + (reduction * schedule->parts + part) * schedule->kept + first_kept, values,
                   (size_t)count * sizeof *values);
        reduction++;
    }
}

/* One part of one result, or across a block of results. */
static void run_task(Machine *m, int64_t task) {
    const FusedProgram *program = m->program;
    const FusedSchedule *schedule = m->schedule;
    int64_t part = task % schedule->parts;
    int64_t kept = task / schedule->parts * (program->across ? BLOCK : 1);
    int64_t start = part * schedule->part_length;
    int64_t end = least(start + schedule->part_length, schedule->reduced);
    int width = (int)least(BLOCK, program->across ? schedule->kept - kept : end - start);
    for (int i = 0; schedule->reductions && i < program->count; i++) {
        if (program->code[i].code == FUSED_REDUCE) {
            Scalar identity = fused_identity(&program->code[i]);
            move(sizeof identity, width, &identity, 0, register_memory(m, i), 1);
        }
    }
    seek(program, 0, program->kept_rank, kept, m->index);
    for (int64_t point = start; point < end; point += program->across ? 1 : BLOCK) {
        seek(program, program->kept_rank, program->rank, point, m->index);
        m->count = program->across ? width : (int)least(BLOCK, end - point);
        run_block(m);
    }
    if (schedule->reductions)
        deliver(m, part, kept, width);
}

static Machine start_machine(const Device *device, const Kernel *kernel, const Scalar *arguments, Scalar *parts) {
    const FusedProgram *program = kernel->program;
    Machine m = {.device = device,
                 .program = program,
                 .schedule = &kernel->schedule,
                 .arguments = arguments,
                 .parts = parts,
                 .first_axis = program->across ? 0 : program->kept_rank,
                 .end_axis = program->across ? program->kept_rank : program->rank,
                 .count = (int)least(BLOCK, program->across ? kernel->schedule.kept : kernel->schedule.reduced),
                 .memory = cpu_thread_memory(device)};
    m.registers = (const void **)register_memory(&m, program->count + 2);
    for (int i = 0; i < program->count; i++)
        if (program->code[i].uniform)
            execute(&m, i);
    return m;
}

static void join_parts(const Kernel *kernel, const Scalar *arguments, const Scalar *parts) {
    const FusedSchedule *schedule = &kernel->schedule;
    for (int i = 0; i < kernel->program->count; i++) {
        const FusedInstruction *reduce = &kernel->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        for (int64_t kept = 0; kept < schedule->kept; kept++) {
            Scalar result = parts[kept];
            for (int64_t part = 1; part < schedule->parts; part++)
                result = combine(reduce, result, parts[part * schedule->kept + kept]);
            write_results(arguments, reduce, kept, 1, &result);
        }
        parts += schedule->parts * schedule->kept;
    }
}

void cpu_compile(Device *device, Kernel *const *kernels, int count) {
    for (int i = 0; i < count; i++)
        cpu_reserve_thread_memory(device,
                                  (kernels[i]->program->count + 2) * (int64_t)(REGISTER_BYTES + sizeof(void *)));
}

void cpu_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace) {
    const FusedSchedule *schedule = &kernel->schedule;
    if (device->error || (kernel->program->guarded && device->flags->halt))
        return;
    int64_t tasks = schedule->parts * (kernel->program->across ? (schedule->kept + BLOCK - 1) / BLOCK : schedule->kept);
#pragma omp parallel if (tasks > 1 && schedule->kept * schedule->reduced > 32768)
    {
        Machine machine = start_machine(device, kernel, arguments, workspace);
#pragma omp for
        for (int64_t task = 0; task < tasks; task++)
            run_task(&machine, task);
    }
    if (schedule->parts > 1)
        join_parts(kernel, arguments, workspace);
}
