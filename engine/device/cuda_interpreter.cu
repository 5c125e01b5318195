/* Interprets bytecode. Points are shared out, and reductions ordered, exactly as in cuda_generate.c. */
extern "C" {
#include "device/cuda_interpreter.h"
}
#include "ir/scalar_helpers.h"

#include "device/cuda_prelude.cuh"

static_assert(sizeof(Bytecode) <= 4096, "a kernel's argument");

template <class T>
static __device__ T as(Scalar x) {
    T value;
    memcpy(&value, &x, sizeof value);
    return value;
}

template <class T>
static __device__ Scalar scalar_of(T value) {
    Scalar x;
    x.i64 = 0;
    memcpy(&x, &value, sizeof value);
    return x;
}

#define CASE(function, class, value)                                                                                   \
    case function:                                                                                                     \
        return (class) == COMPARISON ? scalar_of(uint8_t(value)) : scalar_of(T(value));
#define FLOAT_CASE(function, name, class, for_floats, for_integers) CASE(function, class, for_floats)
#define INTEGER_CASE(function, name, class, for_floats, for_integers) CASE(function, class, for_integers)

template <class T>
static __device__ Scalar on_floats(int function, T a, T b) {
    switch (function) { SCALAR_FUNCTIONS(FLOAT_CASE) }
    return {};
}

template <class T>
static __device__ Scalar on_integers(int function, T a, T b) {
    switch (function) { SCALAR_FUNCTIONS(INTEGER_CASE) }
    return {};
}

static __device__ __noinline__ Scalar apply(int function, int dtype, Scalar a, Scalar b) {
    switch (dtype) {
    case GP_FLOAT32:
        return on_floats(function, as<float>(a), as<float>(b));
    case GP_FLOAT64:
        return on_floats(function, as<double>(a), as<double>(b));
    case GP_BOOL:
        return on_integers(function, as<uint8_t>(a), as<uint8_t>(b));
    case GP_INT32:
        return on_integers(function, as<int32_t>(a), as<int32_t>(b));
    default:
        return on_integers(function, as<int64_t>(a), as<int64_t>(b));
    }
}

static __device__ __noinline__ Scalar cast(int from, int to, Scalar x) {
    const bool inexact = gp_is_inexact(gp_dtype(from));
    const double real = from == GP_FLOAT32 ? double(as<float>(x)) : as<double>(x);
    const int64_t whole = from == GP_BOOL ? as<uint8_t>(x) : from == GP_INT32 ? as<int32_t>(x) : as<int64_t>(x);
    switch (to) {
    case GP_BOOL:
        return scalar_of(uint8_t(inexact ? real != 0 : whole != 0));
    case GP_INT32:
        return scalar_of(int32_t(inexact ? real_to_integer(real, INT32_MAX) : whole));
    case GP_INT64:
        return scalar_of(inexact ? real_to_integer(real, INT64_MAX) : whole);
    case GP_FLOAT32:
        return scalar_of(inexact ? float(real) : float(whole));
    default:
        return scalar_of(inexact ? real : double(whole));
    }
}

static __device__ Scalar load(int dtype, const void *data, int64_t place) {
    return dtype == GP_BOOL                           ? scalar_of(static_cast<const uint8_t *>(data)[place])
           : dtype == GP_INT32 || dtype == GP_FLOAT32 ? scalar_of(static_cast<const int32_t *>(data)[place])
                                                      : scalar_of(static_cast<const int64_t *>(data)[place]);
}

static __device__ void store(int dtype, void *data, int64_t place, Scalar x) {
    if (dtype == GP_BOOL)
        static_cast<uint8_t *>(data)[place] = as<uint8_t>(x);
    else if (dtype == GP_INT32 || dtype == GP_FLOAT32)
        static_cast<int32_t *>(data)[place] = as<int32_t>(x);
    else
        static_cast<int64_t *>(data)[place] = as<int64_t>(x);
}

static __device__ int accumulator(Opcode op) {
    return gp_is_inexact(gp_dtype(op.dtype)) ? GP_FLOAT64 : GP_INT64;
}

static __device__ void run_point(const Bytecode &code, uint32_t point, Scalar *r) {
    uint32_t index[BYTECODE_RANK];
#pragma unroll
    for (int axis = BYTECODE_RANK - 1; axis >= 0; axis--)
        if (axis < code.rank) {
            index[axis] = point % code.shape[axis];
            point /= code.shape[axis];
        }
    for (int at = 0; at < code.length;) {
        const Opcode op = code.words[at++].opcode;
        auto next = [&] { return code.words[at++].value; };
        auto place = [&] {
            int64_t sum = 0;
#pragma unroll
            for (int axis = 0; axis < BYTECODE_RANK; axis++)
                if (axis < code.rank)
                    sum += next().i64 * index[axis];
            return sum;
        };
        const bool has_word = op.code <= FUSED_CHECK_INDEX || op.code == FUSED_STORE;
        const Scalar word = has_word ? next() : Scalar{};
        switch (op.code) {
        case FUSED_POSITION:
            r[op.out] = cast(GP_INT64, op.dtype, scalar_of(word.i64 + place()));
            break;
        case FUSED_LOAD:
            r[op.out] = load(op.dtype, word.pointer, place());
            break;
        case FUSED_TAKE: {
            const int64_t picked = cast(op.operand_dtype, GP_INT64, r[op.a]).i64;
            const int64_t stride = next().i64;
            r[op.out] = picked < 0 ? scalar_of(int64_t(0)) : load(op.dtype, word.pointer, stride * picked);
            break;
        }
        case FUSED_CHECK_INDEX:
            r[op.out].i64 = checked_index(r[op.a].i64, word.i64, true, code.fault, r[op.b].i32);
            break;
        case FUSED_FUNCTION:
            r[op.out] = apply(op.function, op.operand_dtype, r[op.a], r[op.b]);
            break;
        case FUSED_CAST:
            r[op.out] = cast(op.operand_dtype, op.dtype, r[op.a]);
            break;
        case FUSED_SELECT:
            r[op.out] = r[op.a].b ? r[op.b] : r[op.c];
            break;
        case FUSED_STORE:
            store(op.dtype, word.pointer, place(), r[op.a]);
            break;
        case FUSED_REDUCE:
            r[op.out] =
                apply(op.function, accumulator(op), r[op.out], cast(op.operand_dtype, accumulator(op), r[op.a]));
            break;
        default:
            r[op.out] = word;
            break;
        }
    }
}

static __device__ Scalar over_team(int team, Opcode op, Scalar x) {
    auto combine = [op](long long a, long long b) -> long long {
        return apply(op.function, accumulator(op), scalar_of(a), scalar_of(b)).i64;
    };
    const long long bits = x.i64;
    return team == 1
               ? x
               : scalar_of(team == 32 ? team_reduce<32>(bits, combine) : team_reduce<FUSED_CUDA_BLOCK>(bits, combine));
}

/* Runs a part of a result's points or, if `joining`, combines its parts. */
static __global__ void __launch_bounds__(FUSED_CUDA_BLOCK)
    interpret(const __grid_constant__ Bytecode code, int team, bool joining) {
    const FusedSchedule &s = code.schedule;
    const uint32_t lane = threadIdx.x % team;
    const uint32_t task = blockIdx.x * (FUSED_CUDA_BLOCK / team) + threadIdx.x / team;
    const uint32_t kept = task % uint32_t(s.kept);
    const uint32_t part = task / uint32_t(s.kept);
    if (part >= (joining ? 1 : s.parts) || (code.guarded && *code.halt))
        return;
    Scalar r[BYTECODE_REGISTERS];
    for (int i = 0; i < s.reductions; i++)
        r[i] = code.words[code.length + 3 * i + 2].value;
    const int64_t end = joining ? 0 : min((part + 1) * s.part_length, s.reduced);
    for (int64_t point = part * s.part_length + lane; point < end; point += team)
        run_point(code, uint32_t(kept * s.reduced + point), r);
    for (int i = 0; i < s.reductions; i++) {
        const Opcode op = code.words[code.length + 3 * i].opcode;
        Scalar *parts = code.parts + i * s.parts * s.kept + kept;
        Scalar total = r[i];
        for (int64_t p = lane; joining && p < s.parts; p += team)
            total = apply(op.function, accumulator(op), total, parts[p * s.kept]);
        total = over_team(team, op, total);
        if (lane == 0 && !joining && s.parts > 1)
            parts[part * s.kept] = total;
        else if (lane == 0)
            store(op.dtype, code.words[code.length + 3 * i + 1].value.pointer, kept,
                  cast(accumulator(op), op.dtype, total));
    }
}

void cuda_run_bytecode(const gp_stream *stream, const Bytecode *code) {
    const FusedSchedule &s = code->schedule;
    auto launch = [&](int64_t tasks, int team, bool joining) {
        const unsigned blocks = unsigned((tasks * team + FUSED_CUDA_BLOCK - 1) / FUSED_CUDA_BLOCK);
        interpret<<<blocks, FUSED_CUDA_BLOCK, 0, static_cast<cudaStream_t>(stream->cuda)>>>(*code, team, joining);
    };
    launch(s.kept * s.parts, s.team, false);
    if (s.reductions && s.parts > 1)
        launch(s.kept, fused_joining_team(&s), true);
}
