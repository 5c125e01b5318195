#include "device/cpu_bytecode.h"

enum { CACHE_LINE = 64, MOST_OPERANDS = 3 };

/* What is known of an instruction's register while the bytecode is made. */
typedef struct {
    int readers;       /* reads for each block */
    bool left_to_twin; /* an earlier instruction computes it */
    bool is_pending;   /* it is in the chain that is being gathered */
} RegisterUse;

typedef struct {
    Arena *arena, *scratch;
    const FusedProgram *program;
    const CpuLoops *loops;
    CpuBytecode *bytecode;
    RegisterUse *uses;
    InstructionList pending;
    int ordered;
    VECTOR(int64_t) free[sizeof(Scalar) + 1]; /* registers that are no longer read, by the size of an element */
} Assembler;

static int operand_of(const FusedInstruction *instruction, int k) {
    return k == 0 ? instruction->a : k == 1 ? instruction->b : instruction->c;
}

static bool is_sine_or_cosine(const FusedInstruction *instruction) {
    return instruction->code == FUSED_FUNCTION && (instruction->function == GP_SIN || instruction->function == GP_COS);
}

static void find_twin(Assembler *as, int first) {
    const FusedInstruction *own = &as->program->code[first];
    for (int i = first + 1; i < as->program->count; i++) {
        const FusedInstruction *other = &as->program->code[i];
        if (is_sine_or_cosine(other) && other->a == own->a && other->function != own->function &&
            !as->uses[i].left_to_twin) {
            as->bytecode->code[first].twin = i;
            as->uses[i].left_to_twin = true;
            return;
        }
    }
}

static BlockLoop *loop_of(const Assembler *as, const FusedInstruction *instruction) {
    if (instruction->code != FUSED_CAST && instruction->code != FUSED_FUNCTION)
        return NULL;
    const gp_dtype dtype = as->program->code[instruction->a].dtype;
    if (instruction->code == FUSED_CAST)
        return as->loops->typed[dtype].cast_to[instruction->dtype];
    BlockLoop *in_vectors = as->loops->maths ? as->loops->maths[dtype].function[instruction->function] : NULL;
    return in_vectors ? in_vectors : as->loops->typed[dtype].function[instruction->function];
}

static void choose_loops_and_count_reads(Assembler *as) {
    for (int i = 0; i < as->program->count; i++) {
        const FusedInstruction *instruction = &as->program->code[i];
        as->bytecode->code[i] = (CpuInstruction){loop_of(as, instruction), .twin = -1};
        if (instruction->uniform || as->uses[i].left_to_twin)
            continue;
        if (as->loops->maths && is_sine_or_cosine(instruction))
            find_twin(as, i);
        for (int k = 0; k < MOST_OPERANDS; k++) {
            const int read = operand_of(instruction, k);
            if (read < 0)
                continue;
            as->uses[read].readers++;
            as->bytecode->code[read].spread = as->program->code[read].uniform;
        }
    }
}

/* A result is written to its register unless the next instruction is its only reader. */
static void write_chain(const Assembler *as, CpuSegment *segment) {
    const FusedInstruction *code = as->program->code;
    int held = -1;
    FOR_EACH (int i, segment->instructions) {
        const int a = code[i].a;
        const int b = code[i].b < 0 ? a : code[i].b;
        const bool reads_held = a == held || b == held;
        if (held >= 0 && as->uses[held].readers > reads_held)
            PUSH(as->arena, segment->chain, (ChainStep){CHAIN_WRITE, held});
        const bool reversed = reads_held ? a != held : code[a].uniform;
        if (!reads_held)
            PUSH(as->arena, segment->chain, (ChainStep){CHAIN_READ, reversed ? b : a});
        const int other = reversed ? a : b;
        const int variant = (reversed ? CHAIN_REVERSED : 0) + (code[other].uniform ? CHAIN_UNIFORM : 0);
        PUSH(as->arena, segment->chain, (ChainStep){(int)chain_code((gp_function)code[i].function) + variant, other});
        held = i;
    }
    PUSH(as->arena, segment->chain, (ChainStep){CHAIN_WRITE, held});
}

static void close_chain(Assembler *as) {
    CpuSegment segment = {as->pending};
    if (as->pending.count > 1)
        write_chain(as, &segment);
    if (as->pending.count > 0)
        PUSH(as->arena, as->bytecode->segments, segment);
    FOR_EACH (int i, as->pending)
        as->uses[i].is_pending = false;
    as->pending = (InstructionList){0};
}

static bool can_chain(const Assembler *as, const FusedInstruction *instruction) {
    return as->loops->chains && instruction->code == FUSED_FUNCTION && gp_is_inexact(instruction->dtype) &&
           chain_code((gp_function)instruction->function);
}

static bool reads_pending(const Assembler *as, const FusedInstruction *instruction) {
    for (int k = 0; k < MOST_OPERANDS; k++)
        if (operand_of(instruction, k) >= 0 && as->uses[operand_of(instruction, k)].is_pending)
            return true;
    return false;
}

/* Other instructions go ahead of a chain where they can, so that it grows long. */
static void form_segments(Assembler *as) {
    for (int i = 0; i < as->program->count; i++) {
        const FusedInstruction *instruction = &as->program->code[i];
        if (instruction->uniform || as->uses[i].left_to_twin)
            continue;
        if (instruction->code == FUSED_STORE) {
            PUSH(as->arena, as->bytecode->stores, i);
        } else if (can_chain(as, instruction)) {
            if (as->pending.count > 0 && as->program->code[LAST(as->pending)].dtype != instruction->dtype)
                close_chain(as);
            PUSH(as->arena, as->pending, i);
            as->uses[i].is_pending = true;
        } else {
            if (reads_pending(as, instruction))
                close_chain(as);
            PUSH(as->arena, as->bytecode->segments, (CpuSegment){{arena_copy(as->arena, &i, sizeof i), 1, 1}});
        }
    }
    close_chain(as);
}

static void allocate_register(Assembler *as, int i) {
    const FusedInstruction *instruction = &as->program->code[i];
    CpuInstruction *own = &as->bytecode->code[i];
    const bool reduces = instruction->code == FUSED_REDUCE;
    const int64_t size = gp_dtype_size(reduces ? fused_accumulator(instruction) : instruction->dtype);
    if (!reduces && !instruction->uniform && as->free[size].count > 0) {
        own->offset = as->free[size].items[--as->free[size].count];
        return;
    }
    own->offset = as->bytecode->bytes;
    as->bytecode->bytes += instruction->uniform && !own->spread ? CACHE_LINE : size * FUSED_CPU_BLOCK;
}

/* Stores come last, so what they read is never freed. */
static void allocate_and_free(Assembler *as, int i) {
    const FusedInstruction *code = as->program->code;
    allocate_register(as, i);
    if (as->bytecode->code[i].twin >= 0)
        allocate_register(as, as->bytecode->code[i].twin);
    for (int k = 0; k < MOST_OPERANDS; k++) {
        const int read = operand_of(&code[i], k);
        if (read >= 0 && !code[read].uniform && --as->uses[read].readers == 0)
            PUSH(as->scratch, as->free[gp_dtype_size(code[read].dtype)], as->bytecode->code[read].offset);
    }
}

static void put_in_order(Assembler *as, int i) {
    CpuInstruction *code = as->bytecode->code;
    code[i].order = code[i].last_read = as->ordered++;
    for (int k = 0; k < MOST_OPERANDS; k++)
        if (operand_of(&as->program->code[i], k) >= 0)
            code[operand_of(&as->program->code[i], k)].last_read = code[i].order;
}

static void list_stores_of_chain(const Assembler *as, CpuSegment *segment) {
    FOR_EACH (int i, segment->instructions) {
        FOR_EACH (int store, as->bytecode->stores) {
            if (as->program->code[store].a == i) {
                PUSH(as->arena, segment->stores, store);
                break;
            }
        }
    }
}

CpuBytecode *cpu_bytecode(Arena *arena, const FusedProgram *program, const CpuLoops *loops) {
    CpuBytecode *bytecode = NEW_WITH(arena, CpuBytecode, NEW_ARRAY(arena, CpuInstruction, program->count));
    Arena *scratch = arena_create(arena);
    Assembler as = {arena, scratch, program, loops, bytecode, NEW_ARRAY(scratch, RegisterUse, program->count)};
    choose_loops_and_count_reads(&as);
    form_segments(&as);
    FOR_EACH_ADDRESS (CpuSegment *segment, bytecode->segments) {
        FOR_EACH (int i, segment->instructions) {
            allocate_and_free(&as, i);
            put_in_order(&as, i);
        }
        if (segment->chain.count > 0)
            list_stores_of_chain(&as, segment);
    }
    FOR_EACH (int i, bytecode->stores)
        put_in_order(&as, i);
    for (int i = 0; i < program->count; i++)
        if (program->code[i].uniform)
            allocate_register(&as, i);
    arena_destroy(scratch);
    return bytecode;
}
