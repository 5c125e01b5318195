#include "gradpipe_kernel.h"
extern "C" {
#include "device/cuda_post.h"
}

enum { THREADS = 256, OUTPUTS = 16 /* for each launch */ };

struct Outputs {
    uint8_t *data[OUTPUTS];
    int64_t bytes[OUTPUTS];
};

/* One block, as it nearly always has nothing to do. */
static __global__ void __launch_bounds__(THREADS) post(const Posting p, const Outputs outputs) {
    const gp_fault fault = p.found->flags.fault;
    bool failed = fault.site != 0;
    if (failed && threadIdx.x == 0) {
        p.mailbox->flags.fault.element = fault.element;
        __threadfence_system();
        p.mailbox->flags.fault.site = fault.site;
    }
    for (int i = threadIdx.x; i < p.notice_count; i += THREADS) {
        if (p.found->counts[i] == 0)
            continue;
        p.mailbox->counts[i] = p.found->counts[i];
        failed |= p.are_errors[i];
    }
    if (!__syncthreads_or(failed))
        return;
    for (int output = 0; output < OUTPUTS; output++)
        for (int64_t i = threadIdx.x; i < outputs.bytes[output]; i += THREADS)
            outputs.data[output][i] = 0xff;
}

void cuda_post(Device *device, const Posting *posting) {
    for (int first = 0; first < posting->output_count && !device->error; first += OUTPUTS) {
        Outputs outputs = {};
        for (int i = 0; i < min(posting->output_count - first, int(OUTPUTS)); i++) {
            outputs.data[i] = static_cast<uint8_t *>(posting->outputs[first + i]);
            outputs.bytes[i] = posting->output_bytes[first + i];
        }
        post<<<1, THREADS, 0, static_cast<cudaStream_t>(device->stream.cuda)>>>(*posting, outputs);
    }
    device->ops->check_launches(device, "checking a run");
}
