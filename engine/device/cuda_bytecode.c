#include "device/cuda_bytecode.h"

#include "device/cuda_interpreter.h"

#include <math.h>

enum { MOST_INSTRUCTIONS = BYTECODE_WORDS, MOST_POINTS = 1 << 28 };

/* Rough figures for an H100: one thread's time for an instruction, the whole GPU's rate, and NVRTC's time. */
static const double INSTRUCTION_SECONDS = 1e-7, INSTRUCTIONS_A_SECOND = 1e11, COMPILE_SECONDS = 0.04;

typedef struct {
    const FusedProgram *program;
    const Scalar *arguments; /* NULL while only measuring */
    Bytecode *bytecode;
    int words;
    int last_use[MOST_INSTRUCTIONS], held_until[BYTECODE_REGISTERS];
    uint8_t registers[MOST_INSTRUCTIONS];
} Assembler;

static void put(Assembler *a, Word word) {
    if (a->words++ < BYTECODE_WORDS)
        a->bytecode->words[a->words - 1] = word;
}

static void put_integer(Assembler *a, int64_t value) {
    put(a, (Word){.value.i64 = value});
}

static void put_pointer(Assembler *a, const FusedInstruction *instruction, int64_t offset) {
    put_integer(a, a->arguments ? a->arguments[instruction->argument].i64 + offset * gp_dtype_size(instruction->dtype)
                                : 0);
}

static void put_operands(Assembler *a, const FusedInstruction *instruction) {
    if (instruction->code == FUSED_LITERAL)
        put(a, (Word){.value = instruction->literal});
    else if (instruction->code == FUSED_NUMBER)
        put(a, (Word){.value = a->arguments ? a->arguments[instruction->argument] : (Scalar){0}});
    else if (instruction->code == FUSED_POSITION || instruction->code == FUSED_CHECK_INDEX)
        put_integer(a, instruction->offset);
    else if (fused_has_place(instruction) || instruction->code == FUSED_TAKE)
        put_pointer(a, instruction, instruction->offset);
    const int strides = fused_has_place(instruction) ? a->program->rank : instruction->code == FUSED_TAKE;
    for (int axis = 0; axis < strides; axis++)
        put_integer(a, instruction->stride[axis]);
}

/* A reduction's register lives from point to point, so nothing else may ever use it. */
static bool assign_registers(Assembler *a) {
    const FusedProgram *program = a->program;
    int reserved = 0;
    for (int i = 0; i < program->count; i++) {
        const int32_t operands[] = {i, program->code[i].a, program->code[i].b, program->code[i].c};
        for (int k = 0; k < COUNT_OF(operands); k++)
            if (operands[k] >= 0)
                a->last_use[operands[k]] = i;
        if (program->code[i].code == FUSED_REDUCE)
            a->registers[i] = (uint8_t)reserved++;
    }
    for (int i = 0; i < program->count; i++) {
        if (program->code[i].code == FUSED_REDUCE)
            continue;
        int unused = reserved;
        while (unused < BYTECODE_REGISTERS && a->held_until[unused] > i)
            unused++;
        if (unused >= BYTECODE_REGISTERS)
            return false;
        a->registers[i] = (uint8_t)unused;
        a->held_until[unused] = a->last_use[i];
    }
    return reserved <= BYTECODE_REGISTERS;
}

static Word opcode_of(const Assembler *a, int i) {
    const FusedInstruction *own = &a->program->code[i];
    const int first = own->a < 0 ? i : own->a;
    const int second = own->b < 0 ? first : own->b;
    const gp_function function = own->code == FUSED_REDUCE ? fused_combiner(own) : (gp_function)own->function;
    return (Word){.opcode = {(uint8_t)own->code, (uint8_t)own->dtype, (uint8_t)a->program->code[first].dtype,
                             (uint8_t)function, a->registers[i], a->registers[first], a->registers[second],
                             a->registers[own->c < 0 ? i : own->c]}};
}

/* False if it does not fit. */
static bool assemble(const Kernel *kernel, const Scalar *arguments, Bytecode *bytecode) {
    const FusedProgram *program = kernel->program;
    Assembler a = {program, arguments, bytecode};
    if (program->count > MOST_INSTRUCTIONS || program->rank > BYTECODE_RANK ||
        kernel->schedule.kept * kernel->schedule.reduced > MOST_POINTS || !assign_registers(&a))
        return false;
    *bytecode = (Bytecode){kernel->schedule, program->rank, program->guarded};
    for (int axis = 0; axis < program->rank; axis++)
        bytecode->shape[axis] = (uint32_t)program->shape[axis];
    for (int i = 0; i < program->count; i++) {
        put(&a, opcode_of(&a, i));
        put_operands(&a, &program->code[i]);
    }
    bytecode->length = a.words;
    for (int i = 0; i < program->count; i++) {
        if (program->code[i].code != FUSED_REDUCE)
            continue;
        put(&a, opcode_of(&a, i));
        put_pointer(&a, &program->code[i], 0);
        put(&a, (Word){.value = fused_identity(&program->code[i])});
    }
    if (!bytecode->schedule.reductions) { /* a point for each thread */
        bytecode->schedule.part_length = bytecode->schedule.team;
        bytecode->schedule.parts = (bytecode->schedule.reduced - 1) / bytecode->schedule.team + 1;
    }
    return a.words <= BYTECODE_WORDS;
}

bool cuda_worth_interpreting(const Kernel *kernel, int64_t launches) {
    Bytecode bytecode;
    if (!assemble(kernel, NULL, &bytecode))
        return false;
    const FusedSchedule *s = &bytecode.schedule;
    const double in_turn = ceil(fmin((double)s->part_length, (double)s->reduced) / s->team);
    const double seconds = in_turn * INSTRUCTION_SECONDS + (double)(s->kept * s->reduced) / INSTRUCTIONS_A_SECOND;
    return (double)launches * kernel->program->count * seconds < COMPILE_SECONDS;
}

void cuda_interpret(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace) {
    Bytecode bytecode;
    if (device->error || !assemble(kernel, arguments, &bytecode))
        return;
    bytecode.fault = &device->flags->fault;
    bytecode.halt = &device->flags->halt;
    bytecode.parts = workspace;
    cuda_run_bytecode(&device->stream, &bytecode);
    device->ops->check_launches(device, "an interpreted kernel");
}
