#include "device/cpu_fft.h"

#include "device/cpu.h"
#include "device/cpu_prime_fft.h"

#include <fftw3.h>
#include <pthread.h>

/* Transforms along the middle axis of [outer, length, inner]. */
typedef struct {
    gp_fft_kind kind;
    bool is_double;
    int64_t outer, length, inner;
    int64_t in_length, out_length, in_size, out_size; /* elements in a line, and their bytes */
    int64_t lines;                                    /* taken at a time */
    int64_t out_offset, work_offset;                  /* in a thread's memory */
    void *plan;                                       /* FFTW's, unless there is the next */
    const PrimeFft *prime;
} AxisPass;

typedef struct {
    int count;
    AxisPass passes[3];
} FftwPlan;

static void destroy_plans(void *resource) {
    FftwPlan *plan = resource;
    for (AxisPass *pass = plan->passes; pass < plan->passes + plan->count; pass++) {
        if (pass->is_double)
            fftw_destroy_plan(pass->plan);
        else
            fftwf_destroy_plan(pass->plan);
    }
}

static void *plan_lines(const AxisPass *pass, void *in, void *out) {
    fftw_iodim64 line = {pass->length, 1, 1};
    fftw_iodim64 batch = {pass->lines, pass->in_length, pass->out_length};
    int sign = pass->kind == GP_FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
#define PLAN(fftw)                                                                                                     \
    (pass->kind == GP_FFT_FROM_REAL ? fftw##_plan_guru64_dft_r2c(1, &line, 1, &batch, in, out, FFTW_ESTIMATE)          \
     : pass->kind == GP_FFT_TO_REAL ? fftw##_plan_guru64_dft_c2r(1, &line, 1, &batch, in, out, FFTW_ESTIMATE)          \
                                    : fftw##_plan_guru64_dft(1, &line, 1, &batch, in, out, sign, FFTW_ESTIMATE))
    return pass->is_double ? (void *)PLAN(fftw) : (void *)PLAN(fftwf);
}

static void transform_lines(const AxisPass *pass, void *in, void *out) {
#define EXECUTE(fftw)                                                                                                  \
    (pass->kind == GP_FFT_FROM_REAL ? fftw##_execute_dft_r2c(pass->plan, in, out)                                      \
     : pass->kind == GP_FFT_TO_REAL ? fftw##_execute_dft_c2r(pass->plan, in, out)                                      \
                                    : fftw##_execute_dft(pass->plan, in, out))
    pass->is_double ? EXECUTE(fftw) : EXECUTE(fftwf);
}

static AxisPass plan_axis(Device *device, const gp_fft *fft, int axis) {
    bool real = fft->kind == GP_FFT_FROM_REAL || fft->kind == GP_FFT_TO_REAL;
    bool last = axis == fft->rank - 1;
    AxisPass pass = {.kind = fft->kind,
                     .is_double = fft->precision == GP_FLOAT64,
                     .outer = fft->batch,
                     .length = fft->shape[axis],
                     .inner = 1};
    if (real && !last)
        pass.kind = fft->kind == GP_FFT_FROM_REAL ? GP_FFT_FORWARD : GP_FFT_INVERSE;
    for (int other = 0; other < axis; other++)
        pass.outer *= fft->shape[other];
    for (int other = axis + 1; other < fft->rank; other++)
        pass.inner *= real && other == fft->rank - 1 ? fft->shape[other] / 2 + 1 : fft->shape[other];

    pass.in_length = pass.kind == GP_FFT_TO_REAL ? pass.length / 2 + 1 : pass.length;
    pass.out_length = pass.kind == GP_FFT_FROM_REAL ? pass.length / 2 + 1 : pass.length;
    pass.in_size = gp_dtype_size(fft->precision) * (pass.kind == GP_FFT_FROM_REAL ? 1 : 2);
    pass.out_size = gp_dtype_size(fft->precision) * (pass.kind == GP_FFT_TO_REAL ? 1 : 2);
    pass.lines = pass.length <= 16384 && pass.outer * pass.inner >= 8 ? 8 : 1;
    pass.out_offset = (pass.lines * pass.in_length * pass.in_size + 63) / 64 * 64;
    pass.work_offset = pass.out_offset + (pass.lines * pass.out_length * pass.out_size + 63) / 64 * 64;
    pass.prime = prime_fft_plan(device->arena, pass.kind, fft->precision, pass.length);
    cpu_reserve_thread_memory(device, pass.work_offset + (pass.prime ? prime_fft_workspace(pass.prime) : 0));
    if (pass.prime)
        return pass;
    char *memory = cpu_thread_memory(device);
    pass.plan = plan_lines(&pass, memory, memory + pass.out_offset);
    if (!pass.plan)
        device_fail(device, "FFTW cannot plan a transform of length %lld", (long long)pass.length);
    return pass;
}

/* FFTW's own lock, as the host's threads may plan too. */
static void guard_planner(void) {
    fftw_make_planner_thread_safe();
    fftwf_make_planner_thread_safe();
}

int64_t cpu_fft_workspace(Device *device, const gp_fft *fft) {
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, guard_planner);
    TableEntry *entry = table_entry(&device->fft_plans, fft, sizeof *fft);
    if (entry->value)
        return 0;
    FftwPlan *plan = entry->value = NEW(device->arena, FftwPlan);
    arena_defer(device->arena, destroy_plans, plan);
    /* The real axis comes first on the way in, and last on the way out. */
    for (; plan->count < fft->rank; plan->count++)
        plan->passes[plan->count] =
            plan_axis(device, fft, fft->kind == GP_FFT_TO_REAL ? plan->count : (int)fft->rank - 1 - plan->count);
    return 0;
}

/* Between lines [first, first + count) of an array and a thread's dense copy of them. */
static void exchange(const AxisPass *pass, char *array, char *dense, int64_t first, int64_t count, bool gather) {
    int64_t length = gather ? pass->in_length : pass->out_length;
    int64_t size = gather ? pass->in_size : pass->out_size;
    if (pass->inner == 1) {
        array += first * length * size;
        memcpy(gather ? dense : array, gather ? array : dense, (size_t)(count * length * size));
        return;
    }
    char *starts[8];
    for (int64_t line = 0; line < count; line++)
        starts[line] =
            array + ((first + line) / pass->inner * length * pass->inner + (first + line) % pass->inner) * size;
    for (int64_t i = 0; i < length; i++) {
        for (int64_t line = 0; line < count; line++) {
            char *spread = starts[line] + i * pass->inner * size;
            char *packed = dense + (line * length + i) * size;
            if (size == 8) /* these lines are complex */
                memcpy(gather ? packed : spread, gather ? spread : packed, 8);
            else
                memcpy(gather ? packed : spread, gather ? spread : packed, 16);
        }
    }
}

static void run_pass(const Device *device, const AxisPass *pass, char *in, char *out) {
    const int64_t lines = pass->outer * pass->inner;
#pragma omp parallel for schedule(dynamic, lines / pass->lines / 128 + 1) if (lines * pass->length > 8192)
    for (int64_t first = 0; first < lines; first += pass->lines) {
        char *memory = cpu_thread_memory(device);
        int64_t count = MIN(lines - first, pass->lines);
        exchange(pass, in, memory, first, count, true);
        if (pass->prime)
            prime_fft_run(pass->prime, count, memory, memory + pass->out_offset, memory + pass->work_offset);
        else
            transform_lines(pass, memory, memory + pass->out_offset);
        exchange(pass, out, memory + pass->out_offset, first, count, false);
    }
}

void cpu_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace) {
    const FftwPlan *plan = table_get(&device->fft_plans, fft, sizeof *fft);
    for (int i = 0; i < plan->count; i++) {
        void *to = fft->kind == GP_FFT_TO_REAL && i < plan->count - 1 ? in : out;
        run_pass(device, &plan->passes[i], in, to);
        in = to;
    }
}
