#include "device/cpu.h"

#include "core/clock.h"
#include "core/host_memory.h"
#include "device/cpu_fft.h"
#include "device/cpu_fused.h"
#include "device/cpu_gemm.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

struct Event {
    double seconds;
};

static void *allocate(Device *device, int64_t bytes) {
    const size_t huge_page = 2 << 20;
    bool large = (size_t)bytes >= 4 * huge_page;
    void *data;
    if (posix_memalign(&data, large ? huge_page : 256, (size_t)bytes) != 0)
        return NULL;
    if (large) /* far fewer page faults and TLB misses */
        madvise(data, (size_t)bytes, MADV_HUGEPAGE);
    return data;
}

static void release(Device *device, void *data) {
    free(data);
}

static void fill(Device *device, void *data, int byte, int64_t bytes) {
    if (!device->error)
        memset(data, byte, (size_t)bytes);
}

static void copy(Device *device, void *to, const void *from, int64_t bytes) {
    if (!device->error && bytes > 0)
        host_memory_copy(to, from, bytes);
}

static void check_launches(Device *device, const char *what) {}

static Event *record_event(Device *device, Arena *owner) {
    return NEW_WITH(owner, Event, clock_seconds());
}

static double seconds_between(Device *device, Event *from, Event *to) {
    return to->seconds - from->seconds;
}

void cpu_reserve_thread_memory(Device *device, int64_t bytes) {
    Cpu *cpu = device->state;
    if (bytes <= cpu->thread_bytes)
        return;
    cpu->thread_bytes = (2 * bytes + 63) / 64 * 64;
    char *memory = arena_alloc(device->arena, (size_t)(cpu->thread_bytes * cpu->threads + 64));
    cpu->thread_memory = memory + (-(uintptr_t)memory & 63);
}

char *cpu_thread_memory(const Device *device) {
    const Cpu *cpu = device->state;
    return cpu->thread_memory + cpu->thread_bytes * omp_get_thread_num();
}

static void unpack(Device *device, const Unpacking *u) {
    const int64_t stored = u->packing == UNPACKED ? u->size : packed_size(u->packing, GP_INT32);
    const int64_t lines = u->outer * u->count;
#pragma omp parallel for if (lines * u->inner > 1 << 16)
    for (int64_t line = 0; line < lines; line++)
        unpack_row(u->packing, u->size, (const char *)u->pool + unpacking_source(u, line) * stored, 1, u->inner,
                   (char *)u->out + line * u->inner * u->size);
}

static CpuLoops widest_loops(void) {
#ifdef __x86_64__
    if (cpu_has_avx512())
        return CPU_LOOPS_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return CPU_LOOPS_AVX2;
#endif
    return CPU_LOOPS_PLAIN;
}

Device *device_open_cpu(Arena *arena) {
    static const DeviceOps ops = {.allocate = allocate,
                                  .release = release,
                                  .fill = fill,
                                  .copy = copy,
                                  .upload = copy,
                                  .download = copy,
                                  .unpack = unpack,
                                  .compile = cpu_compile,
                                  .launch = cpu_launch,
                                  .check_launches = check_launches,
                                  .record_event = record_event,
                                  .seconds_between = seconds_between,
                                  .fft_workspace = cpu_fft_workspace,
                                  .fft = cpu_fft,
                                  .gemm_workspace = cpu_gemm_workspace,
                                  .gemm = cpu_gemm};
    int threads = omp_get_max_threads();
    Device *device =
        device_create(arena, &ops, GP_CPU, text_format(arena, "cpu (%d thread%s)", threads, threads == 1 ? "" : "s"));
    device->state = NEW_WITH(device->arena, Cpu, threads, .loops = widest_loops());
    /* Linux grants more than it has and kills the process later, so refuse what cannot fit. */
    struct sysinfo machine;
    if (sysinfo(&machine) == 0)
        device->capacity = (int64_t)(machine.totalram + machine.totalswap) * machine.mem_unit;
    device_create_flags(device);
    return device;
}

Device *cpu_open_for_host(Arena *arena) {
    Device *device = device_open_cpu(arena);
    ((Cpu *)device->state)->loops.maths = NULL;
    return device;
}
