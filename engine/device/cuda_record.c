#include "device/cuda_record.h"

#include "device/cuda.h"

#include <cuda_runtime_api.h>

/* CUDA 13 added an argument to the functions that read and set a capture's dependencies. */
#if CUDART_VERSION >= 13000
#define WITH_EDGES(nodes, edges) nodes, edges
#else
#define WITH_EDGES(nodes, edges) nodes
#endif

struct CaptureDependencies {
    size_t count;
    const cudaGraphNode_t *nodes;
};

bool cuda_is_captured(Device *device) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cuda_check(device, cudaStreamIsCapturing(device->stream.cuda, &status), "asking about a stream");
    return status != cudaStreamCaptureStatusNone;
}

void cuda_begin_recording(Device *device) {
    device->recording = true;
    cuda_check(device, cudaStreamBeginCapture(device->stream.cuda, cudaStreamCaptureModeThreadLocal), "graph capture");
}

CaptureDependencies *cuda_capture_dependencies(Device *device, Arena *owner) {
    CaptureDependencies *capture_dependencies = NEW(owner, CaptureDependencies);
    enum cudaStreamCaptureStatus status;
    const cudaGraphNode_t *nodes = NULL;
    size_t count = 0;
    if (cuda_check(device,
                   cudaStreamGetCaptureInfo(device->stream.cuda, &status, NULL, NULL,
                                            WITH_EDGES(&nodes, &(const cudaGraphEdgeData *){NULL}), &count),
                   "graph capture") &&
        count > 0)
        *capture_dependencies = (CaptureDependencies){count, arena_copy(owner, nodes, count * sizeof(cudaGraphNode_t))};
    return capture_dependencies;
}

void cuda_record_after(Device *device, CaptureDependencies *const *dependencies, int count) {
    Arena *arena = arena_create(device->arena);
    VECTOR(cudaGraphNode_t) nodes = {0};
    Table seen = {.arena = arena};
    for (int i = 0; i < count; i++) {
        for (size_t k = 0; k < dependencies[i]->count; k++) {
            cudaGraphNode_t node = dependencies[i]->nodes[k];
            if (!table_get_pointer(&seen, node))
                PUSH(arena, nodes, node);
            table_set_pointer(&seen, node, node);
        }
    }
    cuda_check(device,
               cudaStreamUpdateCaptureDependencies(device->stream.cuda, WITH_EDGES(nodes.items, NULL),
                                                   (size_t)nodes.count, cudaStreamSetCaptureDependencies),
               "graph capture");
    arena_destroy(arena);
}

static void destroy_recording(void *recording) {
    cudaGraphExecDestroy(recording);
}

Recording *cuda_end_recording(Device *device, Arena *owner) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    device->recording = false;
    if (!cuda_check(device, cudaStreamEndCapture(device->stream.cuda, &graph), "graph capture"))
        return NULL;
    cuda_check(device, cudaGraphInstantiateWithFlags(&executable, graph, 0), "graph instantiation");
    cudaGraphDestroy(graph);
    if (executable)
        arena_defer(owner, destroy_recording, executable);
    return (Recording *)executable;
}

void cuda_replay(Device *device, Recording *recording) {
    if (!device->error)
        cuda_check(device, cudaGraphLaunch((cudaGraphExec_t)recording, device->stream.cuda), "a graph launch");
}
