#include "device/cpu_fused.h"

#include "device/cpu.h"
#include "device/cpu_bytecode.h"
#include "device/cpu_lookahead.h"

enum { BLOCK = FUSED_CPU_BLOCK, SPARE_BYTES = BLOCK * sizeof(Scalar) };

/* One thread's state. Blocks run along the axes [first_axis, end_axis); the others hold still. */
typedef struct {
    const Device *device;
    const CpuLoops *loops;
    const FusedProgram *program;
    const CpuBytecode *bytecode;
    const FusedSchedule *schedule;
    const Scalar *arguments;
    Scalar *parts;
    int first_axis, end_axis;
    int64_t index[GP_MAX_RANK]; /* of the block's first point */
    int count;                  /* its points */
    char *memory;
    int64_t *spare; /* a block of them */
    const void **registers;
    bool *is_direct; /* by store: whether a chain may write to its array */
    Lookahead lookahead;
} Machine;

static int64_t least(int64_t a, int64_t b) {
    return MIN(a, b);
}

static char *register_memory(const Machine *m, int i) {
    return m->memory + m->bytecode->code[i].offset;
}

static void fill_block(const Machine *m, gp_dtype dtype, int count, const void *number, void *out) {
    m->loops->typed[dtype].move(count, number, 0, out, 1);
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

/* Where the block lies in an array, if it lies there without gaps. */
static char *dense_block(const Machine *m, const FusedInstruction *access) {
    const int last = m->end_axis - 1;
    if (last < m->first_axis || access->stride[last] != 1 || m->index[last] + m->count > m->program->shape[last])
        return NULL;
    int64_t place = access->offset;
    for (int axis = 0; axis < m->program->rank; axis++)
        place += m->index[axis] * access->stride[axis];
    return (char *)m->arguments[access->argument].pointer + place * gp_dtype_size(access->dtype);
}

static const void *load(const Machine *m, const FusedInstruction *instruction, char *out) {
    const char *dense = dense_block(m, instruction);
    if (dense)
        return dense;
    const char *data = m->arguments[instruction->argument].pointer;
    int64_t size = gp_dtype_size(instruction->dtype);
    FusedRun run;
    begin_runs(m, instruction, &run);
    do
        m->loops->typed[instruction->dtype].move(run.length, data + run.place * size, run.stride, out + run.done * size,
                                                 1);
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
        m->loops->typed[instruction->dtype].move(run.length, values + run.done * size, 1, data + run.place * size,
                                                 run.stride);
    while (next_run(m, instruction, &run));
}

GP_VECTORISED static void positions(const Machine *m, const FusedInstruction *instruction, void *out) {
    int64_t *wide = m->spare;
    FusedRun run;
    begin_runs(m, instruction, &run);
    do
        for (int i = 0; i < run.length; i++)
            wide[run.done + i] = run.place + i * run.stride;
    while (next_run(m, instruction, &run));
    m->loops->typed[GP_INT64].cast_to[instruction->dtype](m->count, wide, wide, out);
}

static const int64_t *as_indices(const Machine *m, int source) {
    const gp_dtype dtype = m->program->code[source].dtype;
    if (dtype == GP_INT64)
        return m->registers[source];
    m->loops->typed[dtype].cast_to[GP_INT64](m->count, m->registers[source], m->registers[source], m->spare);
    return m->spare;
}

static void take(const Machine *m, const FusedInstruction *instruction, void *out) {
    const int64_t *index = as_indices(m, instruction->a);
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

/* A reduction's register holds its running values: one for each point of the block, unless one is enough. */
static ReduceLoop *loop_into_one(const Machine *m, const FusedInstruction *reduce) {
    return m->program->across ? NULL : m->loops->typed[m->program->code[reduce->a].dtype].reduce_all[reduce->function];
}

static void accumulate(const Machine *m, const FusedInstruction *reduce, void *running) {
    ReduceLoop *loop = loop_into_one(m, reduce);
    loop = loop ? loop : m->loops->typed[m->program->code[reduce->a].dtype].reduce_each[reduce->function];
    loop(m->count, m->registers[reduce->a], running);
}

static void compute_twins(const Machine *m, int first, int second) {
    const FusedInstruction *instruction = &m->program->code[first];
    const bool sine_first = instruction->function == GP_SIN;
    m->loops->maths[instruction->dtype].sine_and_cosine(m->count, m->registers[instruction->a],
                                                        register_memory(m, sine_first ? first : second),
                                                        register_memory(m, sine_first ? second : first));
}

static void execute(const Machine *m, int i) {
    const FusedInstruction *instruction = &m->program->code[i];
    const CpuInstruction *own = &m->bytecode->code[i];
    const void **r = m->registers;
    char *out = register_memory(m, i);
    int a = instruction->a;
    int b = instruction->b;
    switch (instruction->code) {
    case FUSED_LITERAL:
        fill_block(m, instruction->dtype, m->count, &instruction->literal, out);
        break;
    case FUSED_NUMBER:
        fill_block(m, instruction->dtype, m->count, &m->arguments[instruction->argument], out);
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
    case FUSED_CAST:
        if (own->twin >= 0)
            compute_twins(m, i, own->twin);
        else
            own->loop(m->count, r[a], r[b < 0 ? a : b], out);
        break;
    case FUSED_SELECT:
        m->loops->typed[instruction->dtype].select(m->count, r[a], r[b], r[instruction->c], out);
        break;
    case FUSED_REDUCE:
        accumulate(m, instruction, out);
        break;
    case FUSED_STORE:
        break;
    }
}

/* A load may only point to its data, so no time passes in it. */
static int turns_of(const Machine *m, const CpuSegment *segment) {
    const FusedInstruction *first = &m->program->code[segment->instructions.items[0]];
    if (segment->chain.count == 0)
        return first->code != FUSED_LOAD;
    return (int)(BLOCK * gp_dtype_size(first->dtype) / m->loops->chains->tile_bytes);
}

/* Points a stored register at its array, if the block is dense there, so that it need not be copied. */
static void redirect(const Machine *m, const FusedInstruction *store) {
    const char *dense = dense_block(m, store);
    if (dense)
        m->registers[store->a] = dense;
}

static void run_segment(Machine *m, const CpuSegment *segment) {
    const FusedInstruction *first = &m->program->code[segment->instructions.items[0]];
    const ChainLoops *chains = m->loops->chains;
    const int64_t bytes = m->count * gp_dtype_size(first->dtype);
    if (segment->chain.count > 0 && (bytes & (chains->tile_bytes - 1)) == 0) {
        FOR_EACH (int i, segment->stores)
            if (m->is_direct[i])
                redirect(m, &m->program->code[i]);
        for (int64_t offset = 0; offset < bytes; offset += chains->tile_bytes) {
            lookahead_fetch(&m->lookahead);
            chains->run[first->dtype](segment->chain.items, segment->chain.count, m->registers, offset);
        }
        return;
    }
    FOR_EACH (int i, segment->instructions) {
        if (first->code != FUSED_LOAD)
            lookahead_fetch(&m->lookahead);
        execute(m, i);
    }
}

static void run_stores(Machine *m) {
    const FusedInstruction *code = m->program->code;
    /* A loaded register may point into memory that another store overwrites. */
    FOR_EACH (int i, m->bytecode->stores) {
        const int source = code[i].a;
        if (code[source].code == FUSED_LOAD && m->registers[source] != register_memory(m, source))
            m->registers[source] = memcpy(register_memory(m, source), m->registers[source],
                                          (size_t)(m->count * gp_dtype_size(code[i].dtype)));
    }
    FOR_EACH (int i, m->bytecode->stores) {
        if (!m->is_direct[i])
            lookahead_fetch(&m->lookahead);
        if (!m->is_direct[i] || m->registers[code[i].a] == register_memory(m, code[i].a))
            store(m, &code[i]);
    }
    FOR_EACH (int i, m->bytecode->stores)
        m->registers[code[i].a] = register_memory(m, code[i].a);
}

static void run_block(Machine *m) {
    lookahead_aim(&m->lookahead, m->index, m->count);
    FOR_EACH_ADDRESS (const CpuSegment *segment, m->bytecode->segments)
        run_segment(m, segment);
    run_stores(m);
}

static void combine(const CpuLoops *loops, const FusedInstruction *reduce, int count, const Scalar *values,
                    Scalar *running) {
    loops->typed[fused_accumulator(reduce)].reduce_each[reduce->function](count, values, running);
}

/* By a tree, into the first. */
static void fold(const Machine *m, const FusedInstruction *reduce, Scalar *values, int count) {
    while (count > 1) {
        int half = count / 2;
        count -= half;
        combine(m->loops, reduce, half, values + count, values);
    }
}

static void write_results(const CpuLoops *loops, const Scalar *arguments, const FusedInstruction *reduce, int64_t first,
                          int count, const Scalar *values) {
    char *out = arguments[reduce->argument].pointer;
    BlockLoop *cast = loops->typed[fused_accumulator(reduce)].cast_to[reduce->dtype];
    cast(count, values, values, out + first * gp_dtype_size(reduce->dtype));
}

static void deliver(const Machine *m, int64_t part, int64_t first_kept, int width) {
    const FusedSchedule *schedule = m->schedule;
    for (int i = 0, reduction = 0; i < m->program->count; i++) {
        const FusedInstruction *reduce = &m->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        Scalar *values = (Scalar *)register_memory(m, i);
        int count = m->program->across ? width : 1;
        if (!m->program->across && !loop_into_one(m, reduce))
            fold(m, reduce, values, width);
        if (schedule->parts == 1)
            write_results(m->loops, m->arguments, reduce, first_kept, count, values);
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
            fill_block(m, GP_INT64, loop_into_one(m, &program->code[i]) ? 1 : width, &identity, register_memory(m, i));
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

/* Each is computed for one point, and then copied to the others if a loop wants it there. */
static void compute_uniform(Machine *m) {
    const int points = (int)least(BLOCK, m->program->across ? m->schedule->kept : m->schedule->reduced);
    m->count = 1;
    for (int i = 0; i < m->program->count; i++) {
        const FusedInstruction *instruction = &m->program->code[i];
        if (instruction->uniform)
            execute(m, i);
        char *number = register_memory(m, i);
        if (m->bytecode->code[i].spread)
            fill_block(m, instruction->dtype, points - 1, number, number + gp_dtype_size(instruction->dtype));
    }
}

/* An output may have the memory of an input, which must then have been read for the last time. */
static bool can_store_early(const Machine *m, const FusedInstruction *store) {
    for (int i = 0; i < m->program->count; i++) {
        const FusedInstruction *read = &m->program->code[i];
        if ((read->code == FUSED_LOAD || read->code == FUSED_TAKE) &&
            m->arguments[read->argument].pointer == m->arguments[store->argument].pointer &&
            m->bytecode->code[i].last_read > m->bytecode->code[store->a].order)
            return false;
    }
    return m->end_axis > m->first_axis && store->stride[m->end_axis - 1] == 1;
}

/* Returns how many times a block calls lookahead_fetch. */
static int choose_direct_stores(Machine *m) {
    int turns = m->bytecode->stores.count;
    memset(m->is_direct, 0, (size_t)m->program->count);
    FOR_EACH_ADDRESS (const CpuSegment *segment, m->bytecode->segments) {
        turns += turns_of(m, segment);
        FOR_EACH (int i, segment->stores) {
            m->is_direct[i] = can_store_early(m, &m->program->code[i]);
            turns -= m->is_direct[i];
        }
    }
    return turns;
}

static Machine start_machine(const Device *device, const Kernel *kernel, const Scalar *arguments, Scalar *parts) {
    const FusedProgram *program = kernel->program;
    Machine m = {.device = device,
                 .loops = &((const Cpu *)device->state)->loops,
                 .program = program,
                 .bytecode = kernel->compiled,
                 .schedule = &kernel->schedule,
                 .arguments = arguments,
                 .parts = parts,
                 .first_axis = program->across ? 0 : program->kept_rank,
                 .end_axis = program->across ? program->kept_rank : program->rank,
                 .memory = cpu_thread_memory(device)};
    m.spare = (int64_t *)(m.memory + m.bytecode->bytes);
    m.registers = (const void **)(m.spare + BLOCK);
    for (int i = 0; i < program->count; i++)
        m.registers[i] = register_memory(&m, i);
    m.is_direct = (bool *)(m.registers + program->count);
    lookahead_start(&m.lookahead, kernel, arguments, choose_direct_stores(&m));
    compute_uniform(&m);
    return m;
}

static void join_parts(const CpuLoops *loops, const Kernel *kernel, const Scalar *arguments, Scalar *parts) {
    const FusedSchedule *schedule = &kernel->schedule;
    const int kept = (int)schedule->kept; /* many results are never divided into parts */
    for (int i = 0; i < kernel->program->count; i++) {
        const FusedInstruction *reduce = &kernel->program->code[i];
        if (reduce->code != FUSED_REDUCE)
            continue;
        for (int64_t part = 1; part < schedule->parts; part++)
            combine(loops, reduce, kept, parts + part * kept, parts);
        write_results(loops, arguments, reduce, 0, kept, parts);
        parts += schedule->parts * kept;
    }
}

void cpu_compile(Device *device, Kernel *const *kernels, int count) {
    for (int i = 0; i < count; i++) {
        const FusedProgram *program = kernels[i]->program;
        if (kernels[i]->compiled)
            continue;
        CpuBytecode *bytecode = cpu_bytecode(device->arena, program, &((const Cpu *)device->state)->loops);
        cpu_reserve_thread_memory(device,
                                  bytecode->bytes + SPARE_BYTES + program->count * (int64_t)(sizeof(void *) + 1));
        kernels[i]->compiled = bytecode;
    }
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
        join_parts(&((const Cpu *)device->state)->loops, kernel, arguments, workspace);
}
